"""Methods that users build, the registry, and what each family refuses."""

from fractions import Fraction

import numpy as np
import pytest
from geometry_cases import case, flat, scipy_reference
from order_measurement import BACKWARD, FORWARD, assert_orders, posed
from scipy.integrate import solve_ivp
from scipy.linalg import expm

import liegroup_ode as lo
from liegroup_ode.methods import registry

SO = lo.SpecialOrthogonal()
J = np.array([[0.0, -1.0], [1.0, 0.0]])
THIRD = Fraction(1, 3)
THREE_EIGHTHS = lo.Tableau([[THIRD], [-THIRD, 1], [1, -1, 1]], np.array([1, 3, 3, 1]) / 8, None, 4)
# The strong-stability-preserving method of order 3, with Heun's method embedded.
SSP = {"a": [[0, 0, 0], [1, 0, 0], [0.25, 0.25, 0]], "b": [1 / 6, 1 / 6, 2 / 3], "c": [0, 1, 0.5]}
SSP_PAIR = lo.Tableau(**SSP, order=3, b_error=[0.5, 0.5, 0])


@lo.method(order=2)
def ralston(f, t, y, h):
    k = f(t, y)
    return y + h * (k + 3 * f(t + 2 * h / 3, y + 2 * h / 3 * k)) / 4


@pytest.mark.parametrize(
    "method",
    [lo.RungeKutta(THREE_EIGHTHS), lo.RKMK(THREE_EIGHTHS), lo.RKMK(SSP_PAIR, chart="cayley"),
     lo.Projected(lo.RungeKutta(THREE_EIGHTHS)), ralston, lo.Projected(ralston)],
    ids=repr,
)  # fmt: skip
def test_orders_of_methods_that_users_build(method):
    for span in (FORWARD, BACKWARD):
        problem, exact = posed(method, "St(5,3) body", span)
        assert_orders(problem, method, exact)
    sol = problem.solve(method=method, dt=0.1, t_eval=[1.03])
    assert sol.stats.backend == "unrolled"
    assert (max(sol.max_defect, *sol.defect) < 1e-14) == method.keeps_manifold


@pytest.mark.parametrize("kind", [lo.RungeKutta, lo.RKMK])
def test_a_users_pair_follows_the_tolerance(kind):
    problem, exact = posed("rk4", "SO(3) body", FORWARD)
    as_difference = lo.Tableau(**SSP, order=3, b_error=[1 / 3, 1 / 3, -2 / 3])
    for tolerance in (1e-4, 1e-7, 1e-10):
        for tableau in (SSP_PAIR, as_difference):
            sol = problem.solve(method=kind(tableau), rtol=tolerance, atol=tolerance)
            assert tolerance / 30 < abs(flat(sol.final) - exact(2.0)).max() < 30 * tolerance


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"b": [0.5, 0.25, 0.2]}, "b sums to 0.95"),
        ({"b": []}, "b sums to 0"),
        ({"b": [0.5, 0.5, np.nan]}, "b must be"),
        ({"b": [0.5, 0.5, 1j]}, "b must be"),
        ({"c": [0, 1, 0.4]}, "row 2 of a sums to 0.5"),
        ({"c": [0, 1]}, "c has 2 entries"),
        ({"c": "abc"}, "c must be"),
        ({"a": np.eye(3)}, "explicit"),
        ({"a": [[1]]}, "3 x 3"),
        ({"order": 2.5}, "order"),
        ({"b_error": SSP["b"]}, "must differ"),
        ({"b_error": [0.5, 0.4, 0]}, "b_error"),
        ({"b_error": [0.5, 0.5, 0], "error_order": -1}, "error_order"),
    ],
)
def test_a_bad_tableau_is_refused(changes, cause):
    with pytest.raises(ValueError, match=cause):
        lo.Tableau(**(SSP | {"order": 3} | changes))


@pytest.mark.parametrize(
    ("build", "error", "cause"),
    [
        (lambda: lo.RKMK("rk4"), TypeError, "Tableau"),
        (lambda: lo.RKMK(SSP_PAIR, chart="log"), ValueError, "chart"),
        (lambda: lo.Projected("scipy:RK45"), ValueError, "cannot be projected"),
        (lambda: lo.get_method("rkmk5"), ValueError, "did you mean"),
        (lambda: lo.get_method("rk4:cayley"), ValueError, "takes ':project'"),
        (lambda: lo.get_method(SSP_PAIR), TypeError, "wrap a tableau"),
        (lambda: lo.method(order=0)(ralston.step), ValueError, "order"),
        (lambda: lo.method(order=1)(lambda t, y: y), TypeError, r"\(f, t, y, h\)"),
        (lambda: lo.Splitting([abs], order=3), ValueError, "2, 4 or 6"),
        (lambda: lo.Splitting([]), TypeError, "sequence of functions"),
        (lambda: lo.register_method("rk4", ralston), ValueError, "must be new"),
        (lambda: lo.register_method("a:b", ralston), ValueError, "colon"),
        (lambda: lo.register_method("mine", SSP_PAIR), TypeError, "a name and a method"),
    ],
)
def test_a_bad_method_is_refused(build, error, cause):
    with pytest.raises(error, match=cause):
        build()


@pytest.fixture
def own_registry(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    monkeypatch.setattr(registry, "_resolved", {})


def test_registered_methods_take_suffixes_and_can_be_replaced(own_registry):
    problem = case("SO(3) body").problem(FORWARD)
    for tableau in (THREE_EIGHTHS, SSP_PAIR):
        lo.register_method("mine", lo.RKMK(tableau))
        by_name = problem.solve(method="mine:cayley", dt=0.1)
        assert (by_name.y == problem.solve(method=lo.RKMK(tableau, "cayley"), dt=0.1).y).all()
    assert lo.register_method(ralston) is lo.get_method("ralston")
    assert lo.method_names()[-2:] == ["mine", "ralston"]


def test_a_second_name_does_not_rename_the_first(own_registry):
    original = lo.get_method("gauss4")
    assert lo.register_method("alias", original).name == "alias"
    assert original.name == "gauss4"
    assert lo.get_method("gauss4") is original


def test_classical_methods_drift_as_theory_says():
    problem = lo.Problem(lambda t, y: J @ y, (0, 10), np.eye(2), manifold=SO, dt=0.1)
    y = problem.solve(method="euler").final
    assert y.T @ y == pytest.approx(1.01**100 * np.eye(2))
    y = problem.replace(t_span=(0, 1000)).solve(method="rk4").final
    assert y.T @ y - np.eye(2) == pytest.approx(-1.38706e-4 * np.eye(2), abs=1e-9)


@pytest.mark.parametrize(
    ("method", "name", "cause"),
    [
        ("rkmk4:cayley", "SU(3) spatial", "Cayley transform leaves"),
        ("rk4:project", "Iso(5)", "has none"),
        ("isospectral4", "SO(3) body", "is for Isospectral"),
        ("magnus4", "SO(3) body", "linear=True"),
    ],
)
def test_a_method_that_does_not_fit_the_problem(method, name, cause):
    with pytest.raises(ValueError, match=cause):
        case(name).problem(FORWARD).solve(method=method, dt=0.1)


def test_the_exponential_chart_warns_on_a_tall_frame_and_the_default_avoids_it():
    problem = lo.Problem(lambda t, y: 0 * y, FORWARD, np.eye(65, 2), manifold=lo.Stiefel())
    assert (problem.solve(dt=1).final == problem.y0).all()
    with pytest.warns(UserWarning, match="':cayley' and the method 'cf4'"):
        problem.solve(method="rkmk2", dt=1)
    with pytest.raises(ValueError, match="5000 x 5000"):
        problem.replace(y0=np.eye(5000, 2)).solve(method="rkmk2", dt=1)


@pytest.mark.parametrize("method", ["implicit_midpoint", "gauss4", "gauss6", "gauss4:project"])
def test_an_implicit_solve_that_does_not_converge_fails(method):
    def stiffening(t, y):
        return np.where(t < 1, -1.0, -200.0) * y

    with pytest.raises(lo.IntegrationError, match="converge") as failure:
        lo.solve(stiffening, (0, 2), [1.0], method=method, dt=0.1)
    good = failure.value.solution
    assert good.t[-1] == pytest.approx(1)
    assert good.final == pytest.approx(np.exp(-1), 1e-2)


@pytest.mark.parametrize("method", ["isospectral_midpoint", "isospectral4"])
def test_an_isospectral_solve_that_does_not_converge_fails(method):
    with pytest.raises(lo.IntegrationError, match="converge"):
        case("Iso(5)").problem((0, 50)).solve(method=method, dt=5)


@pytest.mark.parametrize("size", [0.0, 1e-200, 1e200])
def test_gauss_converges_at_any_scale(size):
    sol = lo.solve(lambda t, y: J @ y, (0, 1), [size, 0], method="gauss6", dt=0.01)
    assert sol.final == pytest.approx(size * expm(J)[:, 0], rel=1e-13, abs=0)


@pytest.mark.parametrize(
    "rate",
    [lambda t, y: y[0, 1], lambda t, y: y[0, 0], lambda t, y: np.sin(t) * y[0, 1]],
    ids=["plainly", "to second order", "only later"],
)
@pytest.mark.parametrize("span", [(0, 0.3), (0, -5)])
def test_magnus_refuses_a_generator_that_depends_on_the_state(rate, span):
    geometry = {"manifold": SO, "generator": "spatial", "linear": True}
    with pytest.raises(ValueError, match="declared linear"):
        lo.solve(lambda t, y: rate(t, y) * J, span, np.eye(2), method="magnus4", dt=0.1, **geometry)


@pytest.mark.parametrize("manifold", [None, SO])
def test_magnus_needs_a_generator(manifold):
    options = {"manifold": manifold, "linear": True, "method": "magnus6", "dt": 0.1}
    with pytest.raises(ValueError, match="returns its generator"):
        lo.solve(lambda t, y: J @ y, FORWARD, np.eye(2), **options)


# A driven pendulum with a drift that changes in time, as fields and as exact maps.


def pendulum(t, y):
    return np.array([y[1] * (2 + np.cos(t)), np.cos(2 * t) - np.sin(y[0])])


def drift(t, y):
    return np.array([y[1] * (2 + np.cos(t)), 0.0])


def kick(t, y):
    return np.array([0.0, np.cos(2 * t) - np.sin(y[0])])


def drift_map(t, y, h):
    return np.array([y[0] + y[1] * (2 * h + np.sin(t + h) - np.sin(t)), y[1]])


def kick_map(t, y, dt):
    return np.array([y[0], y[1] + (np.sin(2 * (t + dt)) - np.sin(2 * t)) / 2 - dt * np.sin(y[0])])


@pytest.mark.parametrize("order", [2, 4, 6])
@pytest.mark.parametrize(
    "pieces",
    [(kick, drift), (kick_map, drift_map), (drift_map, kick)],
    ids=["fields", "maps", "both"],
)
def test_orders_of_splitting(pieces, order):
    y0 = np.array([1.0, 0.3])
    for span in (FORWARD, BACKWARD):
        exact = scipy_reference(pendulum, span, y0)
        assert_orders(lo.Problem(pendulum, span, y0), lo.Splitting(pieces, order), exact)


def spin_chain(t, s):
    return np.cross(s, (1 + np.sin(t) / 2) * (np.roll(s, 1, axis=0) + np.roll(s, -1, axis=0)))


def sites(parity, generator):
    mask = (np.arange(6) % 2 == parity)[:, None] * 1.0

    def turn(t, s):
        return lo.hat(
            -mask * (1 + np.sin(t) / 2) * (np.roll(s, 1, axis=0) + np.roll(s, -1, axis=0))
        )

    if generator:
        return lo.Flow(turn, lo.Sphere(), generator)
    return lambda t, s: mask * spin_chain(t, s)


@pytest.mark.parametrize("order", [2, 4, 6])
def test_even_and_odd_spins(order):
    y0, method = (
        lo.Sphere().random((6, 3), 0),
        lo.Splitting([sites(i, "spatial") for i in (0, 1)], order),
    )
    problem = lo.Problem(spin_chain, FORWARD, y0, manifold=lo.Sphere())
    assert_orders(problem, method, scipy_reference(spin_chain, FORWARD, y0))
    assert problem.solve(method=method, dt=0.1, t_eval=[1.0]).max_defect < 1e-14


def test_spins_need_their_generator_since_the_least_lift_is_not_frozen():
    method = lo.Splitting([sites(i, None) for i in (0, 1)])
    with pytest.raises(ValueError, match="piece 0 .* changes along its own motion"):
        lo.solve(
            spin_chain,
            FORWARD,
            lo.Sphere().random((6, 3), 0),
            manifold=lo.Sphere(),
            method=method,
            dt=0.1,
        )


@pytest.mark.parametrize(
    ("pieces", "cause"),
    [
        ([kick], "do not add up"),
        ([kick, drift, drift], "do not add up"),
        ([kick_map], "do not add up"),
        ([kick, drift_map, drift_map], "do not add up"),
        ([pendulum], "changes along its own motion"),
    ],
)
def test_a_splitting_of_another_flow_is_refused(pieces, cause):
    with pytest.raises(ValueError, match=cause):
        lo.solve(pendulum, FORWARD, [1.0, 0.3], method=lo.Splitting(pieces), dt=0.1)


@pytest.mark.parametrize("y0", [[0.0, 0.0], [np.pi / 2, 0.0], [1e-100, 0.0], [1e9, 1.0]])
@pytest.mark.parametrize("t0", [0.0, 1e6])
def test_a_sound_splitting_raises_no_alarm(y0, t0):
    problem = lo.Problem(pendulum, (t0, t0 + 0.1), y0, dt=0.01)
    for pieces in [(kick, drift), (kick_map, drift_map)]:
        end = problem.solve(method=lo.Splitting(pieces, 4)).final
        assert end == pytest.approx(problem.solve(method="rk4").final, rel=1e-6, abs=1e-6)


def test_no_alarm_for_a_piece_that_is_at_rest_up_to_rounding():
    def flow(t, s, axis):
        return (s @ axis) * lo.hat(axis)

    geometry = {"manifold": lo.Sphere(), "generator": "spatial", "method": lo.Splitting([flow])}
    for axis in lo.Sphere().random((10, 3), 0):
        sol = lo.solve(flow, FORWARD, axis, args=3 * axis, dt=0.1, **geometry)
        assert sol.final == pytest.approx(axis, abs=1e-13)


@pytest.mark.parametrize("large", [1e6, 1e12])
def test_an_implicit_step_converges_in_small_entries_beside_a_large_one(large):
    def field(t, y):
        return np.array([np.sin(y[0] / large + t) * large, y[2], -y[1]])

    options = {"method": "implicit_midpoint", "dt": 1.5}
    sol = lo.solve(field, (0, 30), [large, 1e-3, 0], **options)
    angle = 40 * np.arctan(0.75)
    assert sol.final[1:] == pytest.approx([1e-3 * np.cos(angle), -1e-3 * np.sin(angle)], abs=1e-13)


def test_an_iteration_that_diverges_in_a_small_entry_fails():
    with pytest.raises(lo.IntegrationError, match="did not converge"):
        lo.solve(
            lambda t, y: [0, -30 * y[1]], (0, 0.1), [1e18, 1], method="implicit_midpoint", dt=0.1
        )


def test_a_splitting_is_checked_again_once_the_state_has_left_rest():
    def forced(t, y):
        return np.array([y[1], np.sin(t) - y[0] - 0.3 * y[1]])

    undamped = [lambda t, y: np.array([0, np.sin(t) - y[0]]), lambda t, y: np.array([y[1], 0])]
    with pytest.raises(lo.IntegrationError, match="do not add up"):
        lo.solve(forced, (0, 10), [0.0, 0.0], method=lo.Splitting(undamped), dt=0.1)


def test_no_alarm_as_a_splitting_comes_to_rest():
    def spring(t, y):
        return np.array([y[1], -3.3 * (y[0] - 0.7) - y[1]])

    def friction(t, y, h):
        return np.array([y[0], y[1] * np.exp(-h)])

    pieces = [lambda t, y: np.array([0, 3.3 * 0.7 - 3.3 * y[0]]), lambda t, y: np.array([y[1], 0])]
    method = lo.Splitting([*pieces, friction])
    assert lo.solve(spring, (0, 2000), [0, 0], method=method, dt=0.1).final[0] == pytest.approx(0.7)


@pytest.mark.parametrize("order", [4, 6])
def test_exact_maps_stay_on_their_side_of_a_stop(order):
    def switched(t, y, h):
        return y + h * np.where(t < 1, 1.0, 3.0)

    method, field = lo.Splitting([switched], order), lambda t, y: np.where(t < 1, 1.0, 3.0)
    sol = lo.solve(field, (0, 2), 0.0, method=method, dt=0.3, tstops=[1])
    assert sol.final == pytest.approx(4, abs=1e-13)


@pytest.mark.parametrize("order", [4, 6])
def test_the_order_of_a_composition_of_maps(order):
    def kick(t, y, h):
        return y + np.array([0, np.sin(t + h) - np.sin(t) - h * np.sin(y[0])])

    def field(t, y):
        return np.array([y[1], np.cos(t) - np.sin(y[0])])

    problem = lo.Problem(field, (0, 3), [1.0, 0.5])
    method = lo.Splitting([kick, lambda t, y: np.array([y[1], 0])], order)
    true = solve_ivp(field, (0, 3), [1.0, 0.5], "DOP853", rtol=3e-14, atol=1e-15).y[:, -1]
    errors = [abs(problem.solve(method=method, dt=3 / n).final - true).max() for n in (10, 20, 40)]
    assert -np.diff(np.log2(errors)) == pytest.approx(order, abs=0.2)


def test_no_alarm_where_a_splitting_ends_on_a_jump_or_sticks():
    u = lo.Signal([0, 0.4, 1], [1.0, -2.0, 5.0], kind="hold")

    def pushed(t, y, h):
        assert 0 <= t + h <= 1
        return y + h * u(t + h / 2)

    sol = lo.solve(lambda t, y: u(t), (0, 1), 1.0, method=lo.Splitting([pushed]), dt=0.1)
    assert sol.final == pytest.approx(0.2)

    def kick(t, y):
        return np.array([0, -y[0] - 0.1 * np.sign(y[1])])

    def drift(t, y):
        return np.array([y[1], 0])

    options = {"method": lo.Splitting([kick, drift]), "dt": 0.01}
    sol = lo.solve(lambda t, y: kick(t, y) + drift(t, y), (0, 40), [1.0, 0.5], **options)
    assert abs(sol.final[0]) < 0.1
