"""What the structure-preserving methods keep over long runs, and how their rounding errors grow."""

import numpy as np
import pytest
from geometry_cases import case, frames, star
from order_measurement import applies, variants

import liegroup_ode as lo

INERTIA = np.array([1.0, 2.0, 3.5])
MUNTHE_KAAS = [method for method in variants() if method.endswith((":exp", ":cayley"))]
LIE_METHODS = [*MUNTHE_KAAS, "cg3", "cf4", "magnus4", "magnus6"]
OTHER_CHARTS = [
    "St(4,3) scaled", "St(12,2) complex scaled", "SU(2)", "SU(3) spatial", "SO(5) body", "S^2",
    "TS^2 spatial", "SE(3) body",
]  # fmt: skip


@pytest.mark.parametrize(
    ("method", "name"),
    [(method, "SO(3) body") for method in LIE_METHODS]
    + [(m, name) for name in OTHER_CHARTS for m in ("rkmk4:cayley", "cf4") if applies(m, name)],
)
def test_defect_over_1e5_steps_of_a_driven_flow(method, name):
    problem = case(name).problem((0, 5000), lo.get_method(method).needs_linear_flow)
    sol = problem.solve(method=method, dt=0.05)
    assert sol.stats.steps == 100_000
    assert sol.max_defect < 1e-12
    assert np.ptp(sol.y[-100:], axis=0).max() > 0.1  # it has not settled


def heavy_top_generator(t, y):
    return -np.stack([y[0] / INERTIA, np.array([0.0, 0.0, 1.0])])


def heavy_top_field(t, y):
    w = y[0] / INERTIA
    return np.stack([np.cross(y[0], w) + np.cross(y[1], [0.0, 0.0, 1.0]), np.cross(y[1], w)])


@pytest.mark.parametrize(
    ("method", "generator"),
    [("rkmk4", "spatial"), ("rkmk4:cayley", None), ("cf4", "spatial"), ("gauss4", None)],
)
def test_heavy_top_keeps_its_casimirs_over_1e6_steps(method, generator):
    y0 = np.array([[0.4, -1.0, 0.7], [0.6, 0.0, 0.8]])
    flow = heavy_top_generator if generator else heavy_top_field
    geometry = {"manifold": lo.CoadjointSE3(), "generator": generator}
    sol = lo.solve(flow, (0, 2e4), y0, method=method, dt=0.02, **geometry)
    pi, gamma = sol.y[:, 0], sol.y[:, 1]
    assert sol.stats.steps == 10**6
    assert sol.max_defect < 1e-12
    assert abs(np.sum(gamma**2, axis=1) - 1).max() < 1e-12
    assert abs(np.sum(pi * gamma, axis=1) - y0[0] @ y0[1]).max() < 1e-12


@pytest.mark.parametrize("method", ["isospectral_midpoint", "isospectral4", "rkmk4"])
def test_spectrum_over_1e6_steps(method):
    ring = np.roll(np.eye(4), 1, axis=1)

    def periodic_toda(t, y):
        return y * (ring - ring.T)

    y0 = np.diag([0.5, -0.3, 0.9, -1.0]) + (ring + ring.T) * 0.6
    geometry = {"manifold": lo.Isospectral(), "generator": "spatial"}
    sol = lo.solve(periodic_toda, (0, 2e4), y0, method=method, dt=0.02, **geometry)
    assert np.ptp(sol.y[-100:, 0, 0]) > 0.1
    assert sol.stats.steps == 10**6
    assert abs(np.linalg.eigvalsh(sol.y) - np.linalg.eigvalsh(sol.y[0])).max() < 1e-12
    assert sol.max_defect < 1e-12


def free_body(t, m):
    return lo.hat(-m / INERTIA)


def about_axis(i):
    axis = np.eye(3)[i]
    return lambda t, m: lo.hat(-axis * m / INERTIA)


def energy_error(m):
    energy = np.sum(m**2 / INERTIA, axis=-1)
    return energy - energy[..., :1]


def axis_splitting(order):
    return lo.Splitting([about_axis(i) for i in range(3)], order)


def growth_of_energy_error(problem, method, energy):
    """The largest error in the last tenth of the run, over that in the first."""
    values = energy(problem.solve(method=method).y)
    errors = np.array_split(abs(values - values[0]), 10)
    assert errors[0].max() < 1e-2
    return errors[-1].max() / errors[0].max()


@pytest.mark.parametrize("order", [2, 4, 6])
def test_energy_of_the_rigid_body_is_bounded_under_splitting(order):
    geometry = {"manifold": lo.Sphere(), "generator": "spatial", "dt": 0.3}
    problem = lo.Problem(free_body, (0, 3e4), [0.6, 0.0, 0.8], **geometry)
    assert growth_of_energy_error(problem, axis_splitting(order), energy_error) < 1.1
    assert growth_of_energy_error(problem, "rkmk4", energy_error) > 5


@pytest.mark.parametrize("method", ["implicit_midpoint", "gauss4", "gauss6"])
def test_a_quartic_energy_is_bounded_under_gauss(method):
    def flow(t, m):
        return np.cross(m, m**3 / INERTIA)

    def energy(m):
        return np.sum(m**4 / INERTIA, axis=-1)

    problem = lo.Problem(flow, (0, 3e4), [0.6, 0.48, 0.64], manifold=lo.Sphere(), dt=0.3)
    assert growth_of_energy_error(problem, method, energy) < 1.1
    assert growth_of_energy_error(problem, "rkmk4", energy) > 5


def isospectral_body(t, w):
    return -lo.hat(lo.vee(w) / INERTIA)


def growth_exponent(errors, t):
    """Of the root mean square over the members, from a hundredth of the run to its end."""
    late = t >= t[-1] / 100
    return np.polyfit(np.log(t[late]), np.log(np.sqrt(np.mean(errors**2, axis=0))[late]), 1)[0]


@pytest.mark.parametrize(
    "method",
    ["gauss4", "gauss6", "implicit_midpoint", "rkmk4:exp", "rkmk4:cayley", "cf4", axis_splitting(4),
     "isospectral_midpoint", "isospectral4"],
    ids=str,
)  # fmt: skip
def test_rounding_errors_grow_as_the_square_root_of_time(method):
    """Brouwer's law. An error of one sign, however small, would grow with exponent 1."""
    m0, times = lo.Sphere().random((24, 3), 0), 0.25 * np.r_[0, np.geomspace(1e3, 1e5, 9).round()]
    is_matrix = str(method).startswith("isospectral")
    flow, y0, manifold = (
        (isospectral_body, lo.hat(m0), lo.Isospectral())
        if is_matrix
        else (free_body, m0, lo.Sphere())
    )
    runs = lo.solve_ensemble(
        flow, (0, times[-1]), lo.Batch(y0), manifold=manifold, generator="spatial", method=method,
        dt=0.25, t_eval=times, monitor=False, workers=1,
    )  # fmt: skip
    m = (lo.vee(runs.y) if is_matrix else runs.y).astype(np.longdouble)
    is_gauss = str(method).startswith(("gauss", "implicit"))
    kept = np.sum(m**2 / (INERTIA if is_gauss else 1), axis=-1)
    errors = (kept - kept[:, :1]).astype(float)
    assert abs(errors).max() < 1e-13
    assert growth_exponent(errors, times) == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize(
    ("method", "manifold", "shape", "dtype", "generator"),
    [
        ("magnus4", lo.SpecialUnitary(), (3, 3), complex, "spatial"),
        ("cf4", lo.Stiefel(), (9, 2), float, None),
        ("rkmk4:cayley", lo.Stiefel(), (9, 2), float, None),
    ],
)
def test_matrix_charts_round_without_bias(method, manifold, shape, dtype, generator):
    """The low-rank forms work with Y* Y, whose entries are so near 0 and 1 that they invite one."""
    times = 0.25 * np.r_[0, np.geomspace(300, 3e4, 9).round()]
    problem = frames(manifold, shape, dtype, generator).problem((0, times[-1]), method == "magnus4")
    run = problem.prepare(method=method, dt=0.25, t_eval=times)
    y = np.array([run(y0=y0).y for y0 in manifold.random((24, *shape), 0, dtype)], np.clongdouble)
    gram = star(y) @ y
    errors = np.linalg.norm((gram - gram[:, :1]).astype(complex), axis=(2, 3))
    assert errors.max() < 5e-14
    assert growth_exponent(errors, times) == pytest.approx(0.5, abs=0.15)
