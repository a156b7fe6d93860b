import itertools

import numpy as np
import pytest
from paper_cases import close, gaussian, haar, value
from scipy.linalg import expm

import liegroup_ode as lo
from liegroup_ode import diagnostics as dg

both_fields = pytest.mark.parametrize("dtype", [float, complex])
flows, W = lo.flows, np.diag([3.0, 2.0, 1.0])


def setting(dtype):
    rng = np.random.default_rng(1)
    return haar(rng, 6, 3, dtype), haar(rng, 4, 3, dtype), gaussian(rng, (6, 4), dtype)


@both_fields
def test_the_manifolds_are_invariant(dtype):
    A, B, Z = setting(dtype)
    for name in ("wh2", "wh3", "wh4", "hm_thin", "hm_ambient"):
        problem = getattr(lo.problems, name)(Z)
        for Y, dY in zip(problem.y0, problem.flow(0, problem.y0, *problem.args), strict=True):
            close(Y.conj().T @ dY + dY.conj().T @ Y, 0, 1e-13)


@both_fields
def test_steady_states(dtype):
    Z = setting(dtype)[2]
    U, _, Vh = np.linalg.svd(Z)
    K = haar(np.random.default_rng(2), 3, 3, dtype)
    A, B = U[:, [0, 1, 3]], Vh.conj().T[:, [0, 1, 3]] * [1, -1, 1]
    close(np.vstack(flows.hm_thin(0, (A, B), Z, W)), 0, 1e-13)
    for flow, scale in ((flows.wh2, 1), (flows.wh4, 1), (flows.wh3, 2**-0.5)):
        close(np.vstack(flow(0, (scale * A @ K, scale * B @ K), Z)), 0, 1e-13)


@both_fields
def test_the_flows_are_one_another(dtype):
    A, B, Z = setting(dtype)
    close(
        np.vstack(flows.hm_thin(0, (A, B), Z, np.eye(3))), np.vstack(flows.wh2(0, (A, B), Z)), 1e-13
    )
    wh3, M, C = np.vstack(flows.wh3(0, (A, B), Z)), np.vstack([A, B]), lo.problems.oja(Z).args[0]
    close(wh3 * 2**0.5, np.vstack(flows.wh4(0, (A * 2**0.5, B * 2**0.5), Z)), 1e-13)
    close(wh3, flows.oja(0, M, C), 1e-13)
    close(flows.riccati(0, M @ M.conj().T, C), wh3 @ M.conj().T + M @ wh3.conj().T, 1e-13)
    full = lo.problems.hm_body(Z)
    body, ambient = (f(0, full.y0, *full.args) for f in (flows.hm_body, flows.hm_ambient))
    for Y, omega, dY in zip(full.y0, body, ambient, strict=True):
        close(Y @ omega, dY, 1e-13)


@both_fields
@pytest.mark.parametrize("name", ["wh2", "hm_thin", "hm_ambient"])
def test_the_lyapunov_identity(name, dtype):
    problem = getattr(lo.problems, name)(setting(dtype)[2])
    (A, B), args = problem.y0, problem.args
    dA, dB = problem.flow(0, (A, B), *args)
    after, before = (dg.lyapunov(A + h * dA, B + h * dB, *args) for h in (0.5, -0.5))
    assert dg.lyapunov_rate(A, B, *args) == pytest.approx(after - before, rel=1e-12)  # a quadratic


def test_measures_at_the_optimum():
    Z = value("Z")
    U, s, Vh = np.linalg.svd(Z)
    A, B, w = U[:, :3], Vh[:3].T, np.diag(W)
    close(
        [*dg.vector_errors(-A, B, Z), dg.off_diagonality(A, B, Z, w), dg.lyapunov(A, B, Z, w)],
        0,
        1e-13,
    )
    close(dg.rayleigh_quotient(A, B, Z, W), w @ s[:3] / 3, 1e-13)


@both_fields
@pytest.mark.parametrize("name", ["wh2", "wh3", "wh4", "hm_thin", "hm_ambient"])
@pytest.mark.parametrize("p", [1, 3])
def test_eulers_step_limit_is_that_of_the_jacobian(name, p, dtype):
    Z = setting(dtype)[2]
    options = {} if name == "hm_ambient" else {"p": p}
    problem = getattr(lo.problems, name)(Z, **options)
    U, _, Vh = np.linalg.svd(Z)
    A, B = (x[:, : y.shape[1]] for x, y in zip((U, Vh.conj().T), problem.y0, strict=True))
    x = np.append(A, B).view(float) * (2**-0.5 if name == "wh3" else 1)

    def field(x):
        a, b = np.split(x.view(dtype), [A.size])
        y = a.reshape(A.shape), b.reshape(B.shape)
        return np.append(*problem.flow(0, y, *problem.args)).view(float)

    jacobian = [(field(x + e) - field(x - e)) / 2e-6 for e in 1e-6 * np.eye(len(x))]
    limit = 2 / np.abs(np.linalg.eigvals(jacobian)).max()
    assert dg.svd_step_limit(name, Z, **options) == pytest.approx(limit, rel=1e-6)


def test_step_limits_of_the_printed_matrix():
    for key, limit in value("step_limits").items():
        close(dg.svd_step_limit(key[:3], value("Z"), key[4:]), limit, 1e-14)


@both_fields
@pytest.mark.parametrize("criterion", ["off", "likelihood", "linear"])
def test_gradients_and_hessians_against_differences(criterion, dtype):
    rng = np.random.default_rng(3)
    G, U, d = gaussian(rng, (2, 3, 3), dtype), haar(rng, 3, 3, dtype), rng.uniform(1, 3, (2, 3))
    matrices = G @ G.conj().mT + np.eye(3) if criterion == "likelihood" else G
    options = {"C": rng.normal(size=(2, 3))} if criterion == "linear" else {"weights": [1, 2.5]}
    units, e = (1, 1j) if dtype is complex else (1,), np.eye(3)
    halves = [
        u * np.outer(e[i], e[j]) for u in units for i, j in itertools.combinations(range(3), 2)
    ]
    basis, h = [x - x.conj().T for x in halves], 1e-4

    def phi(T):
        return dg.criterion_value(U @ expm(h * T), matrices, criterion, **options)

    gradient = dg.criterion_gradient(U, matrices, criterion, **options)
    slopes = [(phi(T) - phi(-T)) / (2 * h) for T in basis]
    close([np.vdot(gradient, T).real for T in basis], slopes, 1e-5)
    mixed = [[phi(S + T) - phi(S - T) - phi(T - S) + phi(-S - T) for S in basis] for T in basis]
    close(
        dg.criterion_hessian(U, matrices, criterion, **options), np.divide(mixed, 4 * h * h), 1e-4
    )
    exact = U, (U * d[:, None]) @ U.conj().T, criterion
    pairs = np.tile(dg.pair_curvatures(*exact, **options)[np.triu_indices(3, 1)], len(units))
    close(dg.criterion_hessian(*exact, **options), np.diag(pairs), 1e-12)


def test_kinds_of_critical_point():
    def kind(matrix):
        return dg.critical_point(np.eye(len(matrix)), matrix).kind

    assert kind([[1, 0], [0, 2]]) == "minimum"
    assert kind([[2, 1], [1, 2]]) == "maximum"
    assert kind([[2, 1, 0], [1, 2, 0], [0, 0, 9]]) == "saddle"
    assert kind(np.diag([1, 1, 2])) == "degenerate"
    assert kind([[1, 1], [1, 2]]) == "not critical"


def test_a_users_schedule():
    from liegroup_ode.flows.joint_diagonalization import scheduled_flow

    @scheduled_flow
    def ramp(t, M, C):
        return 2 * t * C

    del lo.definition.REGISTRY["ramp"]
    problem = lo.problems.jd_linear().replace(t_span=(0, 1))
    ramped, constant = (
        x.solve(method="dop853").final for x in (problem.replace(flow=ramp), problem)
    )
    close(ramped, constant, 1e-7)


def test_the_logarithm_at_a_half_turn_and_next_to_the_identity():
    assert dg.distance_from_identity(np.diag([-1.0, -1, 1])) == pytest.approx(np.pi * 2**0.5)
    assert dg.distance_from_identity(np.diag([1 + 1e-13, 1, 1])) == pytest.approx(1e-13, 1e-2, 0)
