"""The built-in manifolds: points, projections, large angles, and the checks of start and field."""

import numpy as np
import pytest
from geometry_cases import case, star
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.linalg import expm, polar

import liegroup_ode as lo
from liegroup_ode.manifolds import matrix_functions

SO = lo.SpecialOrthogonal()
J = np.array([[0.0, -1.0], [1.0, 0.0]])
quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)
vectors = arrays(float, 3, elements=st.floats(-10, 10))


def constant(t, y, omega):
    return omega


def at_rest(t, y):
    return 0 * y


def is_frame(y, scale=1):
    return np.allclose(star(y) @ y, scale**2 * np.eye(y.shape[-1]), rtol=0, atol=1e-13)


def is_special(y):
    return is_frame(y) and np.allclose(np.linalg.det(y), 1, rtol=0, atol=1e-13)


POINTS = [
    (lo.Orthogonal(), (4, 4), float, is_frame),
    (SO, (3, 3), float, is_special),
    (lo.Unitary(), (3, 3), complex, is_frame),
    (lo.SpecialUnitary(), (3, 3), complex, is_special),
    (lo.Stiefel(3), (5, 2), float, lambda y: is_frame(y, 3)),
    (lo.Sphere(), (4,), float, lambda y: is_frame(y[..., None])),
    (lo.SpecialEuclidean(), (4, 4), float,
     lambda y: is_special(y[..., :3, :3]) and (y[..., 3, :] == [0, 0, 0, 1]).all()),
    (lo.TangentSphere(), (2, 3), float,
     lambda y: np.allclose(y @ y[..., 0, :, None], [[1], [0]], rtol=0, atol=1e-13)),
    (lo.Isospectral(), (3, 3), float, lambda y: (y == y.mT).all()),
    (lo.CoadjointSE3(), (2, 3), float, lambda y: np.isfinite(y).all()),
    (lo.Euclidean(), (2,), float, lambda y: np.isfinite(y).all()),
]  # fmt: skip


@pytest.mark.parametrize(("manifold", "shape", "dtype", "holds"), POINTS)
@pytest.mark.parametrize("lead", [(), (2, 5)])
def test_random_points(manifold, shape, dtype, holds, lead):
    y = manifold.random(lead + shape, 7)
    assert (y.shape, y.dtype) == (lead + shape, dtype)
    assert holds(y)
    start = [y] * isinstance(manifold, lo.Orbit)
    assert np.max(manifold.defect(y, *start)) < 1e-13
    assert (y == manifold.random(lead + shape, np.random.default_rng(7))).all()
    assert (y != manifold.random(lead + shape, 8)).any()
    if manifold.defines("project"):
        assert manifold.project(y) == pytest.approx(y, abs=1e-13)


@pytest.mark.parametrize(
    "manifold", [lo.Orthogonal(), SO, lo.Unitary(), lo.SpecialUnitary()], ids=repr
)
def test_random_group_elements_have_the_moments_of_haar_measure(manifold):
    traces = np.trace(manifold.random((3000, 3, 3), 0), axis1=1, axis2=2)
    assert abs(traces.mean()) < 0.06
    assert np.mean(abs(traces) ** 2) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("manifold", "shape", "dtype", "cause"),
    [
        (SO, (3, 3), complex, "it is real"),
        (SO, (3, 2), None, "square"),
        (SO, 3, None, "2 axes"),
        (lo.Stiefel(), (2, 3), None, "as many rows"),
        (lo.TangentSphere(), (3, 2), None, r"shape \(2, 3\)"),
        (lo.SpecialEuclidean(), (3, 4), None, "square"),
        (lo.Isospectral(), (3, 4), None, "square"),
    ],
)
def test_shapes_that_hold_no_point(manifold, shape, dtype, cause):
    with pytest.raises(ValueError, match=cause):
        manifold.random(shape, 0, dtype)
    with pytest.raises(ValueError, match=f"y0 does not fit.*{cause}"):
        lo.solve(at_rest, (0, 1), np.ones(shape, dtype), manifold=manifold)


def test_the_scale_of_a_frame_is_a_positive_number():
    for scale in (0, -1, np.inf, np.nan):
        with pytest.raises(ValueError, match="scale"):
            lo.Stiefel(scale)
    with pytest.raises(TypeError, match="shape comes from y0"):
        lo.Stiefel((5, 2))


def test_nearest_points():
    assert SO.project(np.diag([3.0, 2, -1])) == pytest.approx(np.eye(3))
    assert lo.Orthogonal().project(np.diag([3.0, 2, -1])) == pytest.approx(np.diag([1, 1, -1]))
    assert lo.Sphere().project([1, 2, 2]) == pytest.approx(np.array([1, 2, 2]) / 3)
    x = lo.Euclidean().random((6, 3), 0, complex)
    assert lo.Stiefel(2).project(x) == pytest.approx(2 * polar(x)[0])
    assert lo.Stiefel(2).restore(x) == pytest.approx(2 * polar(x)[0])
    assert lo.Unitary().defect(1j * np.eye(3)) == 0


@quick
@given(vectors, vectors)
def test_hat_is_the_cross_product_and_vee_undoes_it(w, v):
    assert lo.hat(w) @ v == pytest.approx(np.cross(w, v), abs=1e-12)
    assert lo.vee(lo.hat(w) + np.outer(v, v)) == pytest.approx(w, abs=1e-12)


def test_hat_and_vee_take_lists_stacks_and_complex_numbers():
    assert lo.hat([1, 2, 3]).tolist() == [[0, -3, 2], [3, 0, -1], [-2, 1, 0]]
    w = lo.Euclidean().random((4, 2, 3), 0, complex)
    assert (lo.hat(w)[3, 1] == lo.hat(w[3, 1])).all()
    assert (lo.vee(lo.hat(w)) == w).all()
    for function, value in [
        (lo.hat, 1.0),
        (lo.hat, [1, 2]),
        (lo.vee, np.eye(4)),
        (lo.vee, [1, 2, 3]),
    ]:
        with pytest.raises(ValueError, match="needs"):
            function(value)


@pytest.mark.parametrize("backend", ["unrolled", "numba"])
def test_hat_and_vee_compile(backend):
    def flow(t, w):
        return lo.vee(lo.hat(w).T)

    sol = lo.solve(flow, (0, 1), [1.0, 2.0, 3.0], backend=backend)
    assert sol.final == pytest.approx(np.exp(-1) * np.array([1, 2, 3]))


@quick
@given(st.integers(1, 7), st.floats(-12, 1), st.sampled_from([float, complex]), st.integers(0, 99))
def test_matrix_functions_against_scipy(n, exponent, dtype, seed):
    x, identity = 10**exponent * lo.Euclidean().random((n, n), seed, dtype) / n, np.eye(n)
    phi = expm(np.block([[x, identity], [0 * x, 0 * x]]))[:n, n:]
    assert np.linalg.norm(matrix_functions.phi1(x) - phi) < 1e-12 * np.linalg.norm(phi)
    assert np.linalg.norm(matrix_functions.expm1(x) - x @ phi) < 1e-12 * np.linalg.norm(x @ phi)
    u = x - star(x)
    assert matrix_functions.skew_expm1(u) == pytest.approx(expm(u) - identity, abs=1e-12)
    cayley = np.linalg.solve(identity - u / 2, identity + u / 2)
    assert matrix_functions.skew_cayley1(u) == pytest.approx(cayley - identity, abs=1e-12)


def test_one_step_in_each_chart():
    problem = lo.Problem(constant, (0, 1), np.eye(2), J, manifold=SO, generator="spatial", dt=1)
    assert problem.solve(method="lie_euler").final == pytest.approx(expm(J), abs=1e-15)
    cayley = problem.solve(method="lie_euler:cayley").final
    assert cayley == pytest.approx(np.array([[0.6, -0.8], [0.8, 0.6]]), abs=1e-15)


@pytest.mark.parametrize(
    ("generator", "end"),
    [("spatial", [[0, 0, 1], [1, 0, 0], [0, 1, 0]]), ("body", [[0, -1, 0], [0, 0, -1], [1, 0, 0]])],
)
def test_the_side_of_the_generator(generator, end):
    y0, omega = expm(lo.hat([np.pi / 2, 0, 0])), lo.hat([0, 0, 1])
    sol = lo.solve(constant, (0, np.pi / 2), y0, args=omega, manifold=SO, generator=generator, dt=2)
    assert sol.final == pytest.approx(np.array(end), abs=1e-14)


ANGLES = [0, 1e-200, 1e-9, 0.5, np.pi, 2 * np.pi, 1e3, 1e6]


@pytest.mark.parametrize(
    ("n", "dtype"), [(2, float), (3, float), (2, complex), (5, float), (12, complex)]
)
@pytest.mark.parametrize("method", ["lie_euler", "lie_euler:cayley"])
def test_large_angles_in_one_step(n, dtype, method):
    x = lo.Euclidean().random((n, n), 0, dtype)
    omega = (x - star(x)) / np.linalg.norm(x - star(x), 2)
    rates, axes = np.linalg.eigh(-1j * omega)
    geometry = {"manifold": lo.Unitary(), "generator": "spatial", "method": method, "dt": 1}
    for angle in ANGLES:
        turned = angle * rates if method == "lie_euler" else 2 * np.arctan(angle * rates / 2)
        sol = lo.solve(constant, (0, 1), np.eye(n, dtype=dtype), args=angle * omega, **geometry)
        rounding = 1e-14 * max(angle, 1)  # that of the angle itself
        assert abs(sol.final - axes * np.exp(1j * turned) @ star(axes)).max() < rounding
        assert sol.max_defect < rounding


@pytest.mark.parametrize("method", ["lie_euler", "lie_euler:cayley"])
@pytest.mark.parametrize("shape", [(9, 2), (4, 3), (3, 1)])
def test_large_angles_in_low_rank_form(method, shape):
    y, x = lo.Stiefel().random(shape, 0), lo.Euclidean().random((shape[0], shape[0]), 1)
    v, identity = (x - x.T) @ y / np.linalg.norm(x), np.eye(len(y))
    half = (identity - y @ y.T / 2) @ v @ y.T
    rates, axes = np.linalg.eigh(-1j * (half - half.T))
    options = {"manifold": lo.Stiefel(), "method": method, "dt": 1, "check_start": False}
    for angle in ANGLES:
        turned = angle * rates if method == "lie_euler" else 2 * np.arctan(angle * rates / 2)
        sol = lo.solve(constant, (0, 1), y, args=angle * v, **options)
        rounding = 1e-14 * max(angle, 1)
        assert abs(sol.final - axes * np.exp(1j * turned) @ star(axes) @ y).max() < rounding
        assert sol.max_defect < rounding


def test_a_far_translation_does_not_spoil_the_rotation():
    twist = np.block([[lo.hat([0, 0, 3.0]), np.array([[1e12], [0], [2e12]])], [np.zeros((1, 4))]])
    geometry = {"manifold": lo.SpecialEuclidean(), "generator": "body"}
    end = lo.solve(constant, (0, 1), np.eye(4), args=twist, dt=1, **geometry).final
    assert end[:3, :3] == pytest.approx(expm(twist[:3, :3]), abs=1e-14)
    assert end[:3, 3] == pytest.approx(
        1e12 * np.array([np.sin(3) / 3, (1 - np.cos(3)) / 3, 2]), 1e-13
    )


@pytest.mark.parametrize("method", ["lie_euler", "rkmk4:cayley", "rk4:project"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_generator_that_is_not_finite_fails_promptly(method, bad):
    omega = np.where(np.eye(4) == 0, bad, 0) * np.sign(np.subtract.outer(range(4), range(4)))
    with pytest.raises(lo.IntegrationError):
        lo.solve(
            constant,
            (0, 1),
            np.eye(4),
            args=omega,
            manifold=SO,
            generator="body",
            method=method,
            dt=0.5,
        )


@pytest.mark.parametrize(
    ("manifold", "y0", "cause"),
    [
        (SO, 2 * np.eye(2), "defect is 4.24"),
        (SO, np.diag([1.0, -1.0]), "determinant"),
        (SO, np.diag([-1.0] + [1.0] * 11), "determinant"),
        (lo.SpecialUnitary(), 1j * np.eye(2), "defect is 2"),
        (lo.Stiefel(2), np.eye(3, 2), "defect"),
        (lo.Sphere(), [[1.0, 0], [0, 1.001]], "defect is 0.002"),
        (lo.SpecialEuclidean(), np.diag([1.0, 1, 2]), "defect is 1"),
        (lo.SpecialEuclidean(), np.diag([1.0, -1, 1]), "determinant"),
        (lo.TangentSphere(), [[1.0, 0, 0], [0.5, 1, 0]], "defect is 0.5"),
    ],
)
def test_a_start_off_the_manifold_is_refused(manifold, y0, cause):
    with pytest.raises(ValueError, match=f"y0 is not on.*{cause}"):
        lo.solve(at_rest, (0, 1), y0, manifold=manifold, method="euler", dt=1)


@pytest.mark.parametrize("manifold", [lo.Orthogonal(), lo.Stiefel()], ids=repr)
def test_a_reflection_stays_one(manifold):
    y0 = np.diag([1.0, -1.0])
    sol = lo.solve(constant, (0, 3), y0, args=J, manifold=manifold, generator="spatial")
    assert np.linalg.det(sol.y) == pytest.approx(-1)


def leaking(flow):
    def field(t, y, data, onset, size):
        leak = (t * size >= onset) * y
        return size * (flow(t * size, y, data, 1.0) + 0.01 * leak)

    return field


LEAKS = [
    "SO(3)",
    "SO(3) body",
    "St(4,3) scaled",
    "64 S^2",
    "SU(2)",
    "SE(3)",
    "se(3)*",
    "5 TS^2",
    "Iso(5)",
]


@pytest.mark.parametrize("name", LEAKS)
def test_a_field_that_leaves_the_manifold_is_caught_at_any_speed(name):
    given, cause = case(name), "not tangent|not in the Lie algebra"
    options = {"manifold": given.manifold, "generator": given.generator, "method": "lie_euler"}

    def run(onset, size):
        args = given.data, onset, size
        return lo.solve(
            leaking(given.flow), (0, 1 / size), given.y0, args=args, dt=0.01 / size, **options
        )

    for size in (1.0, 1e-200, 1e200):
        with pytest.raises(ValueError, match=cause):
            run(0.0, size)
        with pytest.raises(lo.IntegrationError, match=cause):
            run(0.5, size)
        assert run(2.0, size).final == pytest.approx(run(2.0, 1.0).final, abs=1e-12)


def test_a_generator_with_a_trace_leaves_the_special_unitary_group():
    geometry = {"manifold": lo.SpecialUnitary(), "generator": "spatial"}
    with pytest.raises(ValueError, match="Lie algebra"):
        lo.solve(constant, (0, 1), np.eye(2), args=1j * np.eye(2), **geometry)


def oja(t, y, a):
    return a @ y - y @ (y.T @ a @ y)


@pytest.mark.parametrize("size", [1e-150, 1.0, 1e150])
@pytest.mark.parametrize("p", [2, 6])
def test_no_alarm_at_an_equilibrium_where_the_field_is_all_rounding(size, p):
    a = lo.Isospectral().random((6, 6), 0)
    y0 = np.linalg.eigh(a)[1][:, -p:]
    sol = lo.solve(oja, (0, 5 / size), y0, args=a * size, manifold=lo.Stiefel(), dt=0.1 / size)
    assert sol.final == pytest.approx(y0, abs=1e-12)


def test_no_alarm_as_a_flow_settles():
    a = np.diag([5.0, 4, 1, 0.5, 0.1])
    sol = lo.solve(
        oja, (0, 100), lo.Stiefel().random((5, 2), 0), args=a, manifold=lo.Stiefel(), dt=0.05
    )
    assert abs(sol.final[2:]).max() < 1e-13


@pytest.mark.parametrize("size", [1e-170, 1e170])
@pytest.mark.parametrize("kind", ["frame", "spectrum"])
def test_huge_and_tiny_states(kind, size):
    omega = lo.hat([1.0, 2.0, 3.0])
    turn, y0 = expm(omega), lo.Stiefel().random((3, 2 if kind == "frame" else 3), 0)
    if kind == "frame":
        sol = lo.solve(
            lambda t, y: omega @ y, (0, 1), size * y0, manifold=lo.Stiefel(size), dt=1e-3
        )
    else:
        geometry = {"manifold": lo.Isospectral(), "generator": "spatial"}
        sol = lo.solve(constant, (0, 1), size * y0, args=omega, dt=1e-3, **geometry)
        assert sol.max_defect < 1e-13 * size
    assert sol.final / size == pytest.approx(
        turn @ y0 @ (np.eye(2) if kind == "frame" else turn.T), abs=1e-9
    )


def test_a_coadjoint_orbit_without_gravity_is_a_sphere():
    def flow(t, y):
        return np.cross(np.array([0.0, 0.0, 1.0]), y)

    sol = lo.solve(flow, (0, 1), [[1.0, 0, 2], [0, 0, 0]], manifold=lo.CoadjointSE3())
    assert sol.final == pytest.approx(np.array([[np.cos(1), np.sin(1), 2], [0, 0, 0]]), abs=1e-7)


def test_the_defect_of_an_orbit_measures_drift():
    def toda(t, y):
        return np.triu(y, 1) - np.tril(y, -1)

    y0 = lo.Isospectral().random((4, 4), 0)
    sol = lo.solve(
        toda, (0, 2), y0, manifold=lo.Isospectral(), generator="spatial", method="euler", dt=0.01
    )
    drift = np.linalg.norm(np.linalg.eigvalsh(sol.final) - np.linalg.eigvalsh(y0))
    assert drift / 5 < sol.defect[-1] < 5 * drift


@pytest.mark.parametrize(
    ("manifold", "y0", "generator"),
    [(lo.Isospectral(), np.eye(2), None), (lo.Sphere(), [1.0, 0], "body")],
)
def test_generators_that_a_manifold_does_not_have(manifold, y0, generator):
    with pytest.raises(ValueError, match="generator must be"):
        lo.solve(at_rest, (0, 1), y0, manifold=manifold, generator=generator)


def test_the_defect_of_an_orbit_is_that_of_each_copy():
    orbit, start = lo.Isospectral(), np.diag([1.0, 2.0, 4.0])
    turned = [q @ start @ q.T for q in SO.random((4, 3, 3), 0)]
    found = orbit.defect(np.stack([*turned, 2 * start]), start)
    assert found[:4].max() < 1e-13 and found[4] == orbit.defect(2 * start, start) > 1
    with pytest.raises(TypeError, match=r"defect\(y, start\)"):
        orbit.defect(start)


def test_projection_at_any_scale_and_of_what_has_none():
    for size in (1e-200, 1e200):
        assert lo.Sphere().project([3 * size, 4 * size]) == pytest.approx([0.6, 0.8])
    for manifold, y, cause in [
        (lo.Sphere(), np.zeros(3), "zero vector"),
        (SO, 1j * np.eye(2), "it is real"),
        (lo.Stiefel(), np.ones((2, 3)), "as many rows"),
    ]:
        with pytest.raises(ValueError, match=cause):
            manifold.project(y)
    with pytest.raises(NotImplementedError, match="no projection"):
        lo.Isospectral().project(np.eye(2))


@pytest.mark.parametrize("generator", [None, "spatial"])
@pytest.mark.parametrize(
    "steps", [{"max_step": 0.1}, {"dt": 0.01}, {"dt": 0.01, "method": "cf4"}], ids=str
)
def test_a_field_that_leaves_the_manifold_only_for_a_while(steps, generator):
    def leaking(t, y):
        omega = J - np.where((t > 50) & (t < 51), 0.1, 0.0) * np.eye(2)
        return omega if generator else omega @ y

    with pytest.raises(lo.IntegrationError, match="off by") as caught:
        lo.solve(leaking, (0, 100), np.eye(2), manifold=SO, generator=generator, **steps)
    assert caught.value.status == "not_tangent" and 50 < caught.value.t < 50.3
