"""The three back ends give the same solutions, at any size and for any kind of function."""

import warnings

import numba
import numpy as np
import pytest
from kernels import Compiled, random
from scipy.linalg import expm

import liegroup_ode as lo
from liegroup_ode.jit import tree_leaves

BACKENDS = ["unrolled", "numba", "python"]


def assert_agree(function, y0, *args, **options):
    finals = []
    for backend in BACKENDS:
        solution = lo.solve(function, (0, 1), y0, args=args, dt=0.05, backend=backend, **options)
        assert solution.stats.backend == backend
        finals.append(np.concatenate([np.ravel(x) for x in tree_leaves(solution.final)]))
    np.testing.assert_allclose(finals[:2], [finals[2]] * 2, rtol=0, atol=1e-13)
    return solution.final


def test_scalars():
    assert assert_agree(lambda t, y, k: -k * y, 1.0, 2) == pytest.approx(np.exp(-2), rel=1e-5)
    assert assert_agree(lambda t, y: 1j * y, 1.0) == pytest.approx(np.exp(1j), rel=1e-6)


def test_lists_tuples_and_mixed_parts():
    def f(t, y):
        x, z, pair, M = y
        return -x, 1j * x * z, [pair[1], -pair[0]], ((0, t), (M[0, 1], 1))

    assert_agree(f, (1.0, 1j, np.array([1.0, 0.0]), np.eye(2)))
    assert_agree(lambda t, y: np.array([y[1], -y[0]]), (1.0, 0.0))


@pytest.mark.parametrize("kind", "fc")
def test_wh2(kind):
    y0 = np.eye(8, 3), np.eye(6, 3)
    assert_agree(lo.flows.wh2, y0, random(8, 6, kind=kind) / 3, method="rk4")


def test_a_real_matrix_times_a_complex_state():
    A, y0 = random(4, 4) / 2, random(4, kind="c")
    np.testing.assert_allclose(assert_agree(lambda t, y: A @ y, y0), expm(A) @ y0, atol=1e-5)


def test_products_and_norms_under_numba():
    def f(t, y, R, N):
        X, z = y
        return (
            np.dot(R, z), R.dot(z), z @ R.T, np.dot(t, t), N @ R, R[::2, ::-1] @ R.T, z @ z,
            np.vdot(z, R[0]), X.mT @ R, X @ z, np.matmul(R, X[0].conj().T), z[0].conjugate(),
            np.linalg.norm(z), np.linalg.norm(R, axis=-1, keepdims=True), R[:, :1] @ R[:1],
            np.linalg.solve(R, z),
        )  # fmt: skip

    def state(seed):
        return random(2, 5, 5, kind="c", seed=seed), random(5, kind="c", seed=seed)

    compiled = Compiled(f, state(0), random(5, 5), np.eye(3, 5, dtype=int), backend="numba")
    compiled.check_everywhere(state)


def test_hat_vee_and_signals():
    u = lo.Signal([0, 0.5, 1], [[0, 1, 0], [1, 0, 2], [0, 0, 1]])

    def f(t, y, gain):
        return gain(t) * lo.vee(lo.hat(y) @ lo.hat(u(t)))

    assert_agree(f, np.array([1.0, 2.0, 3.0]), lo.Signal([0, 0.25], [1, -1], "hold"))


def test_the_package_name_does_not_hide_numpy():
    def f(t, y):
        return np.linalg.solve(np.eye(3) - lo.hat(y), y + t)

    assert Compiled(f, np.ones(3)).backend == "unrolled"


def test_a_flow_of_the_catalogue_by_its_full_name():
    y = np.eye(4, 2), np.eye(3, 2)
    compiled = Compiled(
        lambda t, y, Z: lo.flows.wh2(t, y, 2 * Z), y, random(4, 3), backend="unrolled"
    )
    compiled.check(0.0, (random(4, 2), random(3, 2)))


def _cube(y):
    return y * y * y


@numba.njit
def _jitted(t, y, k):
    return -k * y


@lo.flow
def _inner(t, y, k):
    return _jitted(t, y, k) - _cube(y)


def test_functions_and_flows_call_each_other():
    outer = lo.Flow(lambda t, y, k: _inner(t, y, k) + t)
    assert_agree(outer, 1.0, 2.0)
    for function in (_jitted, lo.Flow(_jitted)):
        solution = lo.solve(function, (0, 1), 1.0, args=2.0, dt=0.05)
        assert solution.stats.backend == "unrolled"
        assert solution.final == pytest.approx(np.exp(-2), rel=1e-5)


def test_a_flow_inside_a_users_numba_code():
    @numba.njit
    def twice(given, y):
        return _inner(0.0, y, 2.0) + given(0.0, y, 1.0)

    assert twice(_inner, 2.0) == _inner(0.0, 2.0, 2.0) + _inner(0.0, 2.0, 1.0) == -22


def dense(t, y):
    n = len(y)
    A = np.outer(y, y) / n + np.diag(2 + np.sin(np.arange(n)))
    return np.linalg.solve(A, np.roll(y, 1)) - np.einsum("ij,j", A, y) + np.cumsum(y) / n


def stencil(t, y):
    out = np.zeros_like(y)
    for i in range(1, len(y) - 1):
        for j in range(len(y)):
            out[i] += (y[i - 1] - 2 * y[i] + y[i + 1]) * y[j] / len(y)
    return out


@pytest.mark.parametrize(("function", "at_400"), [(dense, "unrolled"), (stencil, "numba")])
def test_what_runs_at_4_runs_at_400(function, at_400):
    for n, backend in ((4, "unrolled"), (400, at_400)):
        y0 = random(n)
        solution = lo.solve(function, (0, 0.1), y0, method="euler", dt=0.1)
        assert solution.stats.backend == backend
        np.testing.assert_allclose(solution.final, y0 + 0.1 * function(0, y0), atol=1e-12)


@pytest.mark.parametrize("backend", BACKENDS)
def test_ensembles_on_threads(backend):
    scale, ks = 2.0, np.arange(1, 10)

    def f(t, y, k):
        return -np.sqrt(k) * y / scale

    runs = lo.solve_ensemble(
        f, (0, 1), 1.0, args=(lo.Batch(ks),), dt=0.01, backend=backend, workers=2
    )
    np.testing.assert_allclose(runs.final, np.exp(-np.sqrt(ks) / 2), rtol=1e-8)


def test_a_batch_after_an_object():
    class Gain:
        k, unused = 2.0, np.ones(3)

        def apply(self, y):
            return self.k * y

    runs = lo.solve_ensemble(
        lambda t, y, gain, k: -k * gain(y),
        (0, 1),
        1.0,
        args=(Gain().apply, lo.Batch([1, 2])),
        dt=1e-3,
    )
    np.testing.assert_allclose(runs.final, np.exp([-2, -4]))


def test_a_declared_flow_in_python_warns_once():
    @lo.flow
    def guarded(t, y):
        return np.nan_to_num(-y)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for y0 in (1.0, 2.0, np.ones(3)):
            assert lo.solve(guarded, (0, 1), y0, dt=0.1).stats.backend == "python"
        lo.solve(lambda t, y: np.nan_to_num(-y), (0, 1), 1.0, dt=0.1)
    (message,) = [str(warning.message) for warning in caught]
    assert "guarded" in message and "nan_to_num" in message and len(message) < 100


@lo.method(order=2)
def own_heun(f, t, y, h):
    slope = f(t, y)
    return y + h / 2 * (slope + f(t + h, y + h * slope))


@lo.method(order=1)
def own_backward_euler(f, t, y, h):
    guess = y
    for _ in range(50):
        guess, old = y + h * f(t + h, guess), guess
        if abs(guess - old) < 1e-14:
            break
    return guess


def decay(t, y, k):
    return -k * y


@pytest.mark.parametrize("backend", [None, "numba", "python"])
def test_a_step_function(backend):
    for k in (2, 2.5):
        solution = lo.solve(decay, (0, 1), 1.0, args=k, method=own_heun, dt=0.1, backend=backend)
        assert solution.final == pytest.approx((1 - k / 10 + k * k / 200) ** 10, rel=1e-14)
        assert solution.stats.backend == (backend or "unrolled")
        assert solution.stats.evaluations == 20


def test_a_step_function_that_branches():
    times = []

    def counted(t, y):
        times.append(t)
        return -2.5 * y

    y = 1.0
    for i in range(10):
        y = own_backward_euler(counted, i / 10, y, 0.1)
    solution = lo.solve(decay, (0, 1), 1.0, args=2.5, method=own_backward_euler, dt=0.1)
    assert (solution.stats.backend, solution.stats.evaluations) == ("numba", len(times))
    assert solution.final == pytest.approx(1.25**-10, rel=1e-12)


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_exact_map_takes_its_step_after_the_state(backend):
    method = lo.Splitting([lambda t, y, h, k: y * np.exp(-k * h)])
    solution = lo.solve(decay, (0, 1), 1.0, args=2, method=method, dt=0.1, backend=backend)
    assert solution.final == pytest.approx(np.exp(-2), rel=1e-14)


def test_a_step_function_with_parts_and_args():
    @lo.method(order=1)
    def step(f, t, y, h, k):
        p = y[1] + h * f(t, y)[1]
        return y[0] + h * (k if t < 0.45 else 1) * f(t, (y[0], p))[0], p

    def f(t, y, k):
        return (y[1], -k * y[0]) if t >= 0 else y

    for k in (2, 2.5):
        y = y0 = np.array([1.0, 2.0]), np.zeros(2)
        for i in range(10):
            y = step(lambda t, y, k=k: f(t, y, k), i / 10, y, 0.1, k)
        solution = lo.solve(f, (0, 1), y0, args=k, method=step, dt=0.1)
        assert (solution.stats.backend, solution.stats.evaluations) == ("numba", 20)
        np.testing.assert_allclose(solution.final, y, rtol=1e-13)
