"""`solve_ivp` against SciPy's own."""

import inspect
import math
import pickle

import numpy as np
import pytest
import scipy.integrate
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from solve_cases import J, decay, linear, oscillator

import liegroup_ode as lo

EXPLICIT, IMPLICIT = ["RK23", "RK45", "DOP853"], ["Radau", "BDF", "LSODA"]
explicit = pytest.mark.parametrize("method", EXPLICIT)
every_method = pytest.mark.parametrize("method", EXPLICIT + IMPLICIT)


def lorenz(t, state, sigma=10, rho=28, beta=8 / 3):
    x, y, z = state
    return [sigma * (y - x), x * (rho - z) - y, x * y - beta * z]


def event(function, **attributes):
    vars(function).update(attributes)
    return function


def impure(function):
    calls = []

    def logged(t, y, *args):
        calls.append(t)
        return function(t, y, *args)

    logged.calls = calls
    return logged


def same_as_scipy(backend, *arguments, **options):
    """Rounding in an error estimate moves the steps, by far more than it moves the solution."""
    ours = lo.solve_ivp(*arguments, **options)
    theirs = scipy.integrate.solve_ivp(*arguments, **options)
    assert ours.backend == backend, ours.reason
    assert type(ours) is type(theirs)
    assert set(ours) == {*theirs, "backend", "reason"}
    for name in ("status", "success", "message", "njev", "nlu"):
        assert ours[name] == theirs[name]
    pairs = [(ours.t, theirs.t), (ours.y, theirs.y)]
    for name in ("t_events", "y_events"):
        assert (ours[name] is None) == (theirs[name] is None)
        pairs += zip(ours[name] or (), theirs[name] or (), strict=True)
    for found, wanted in pairs:
        assert (type(found), np.shape(found)) == (type(wanted), np.shape(wanted))
        assert np.asarray(found).dtype == np.asarray(wanted).dtype
        assert_allclose(found, wanted, rtol=1e-7, atol=1e-7)
    return ours, theirs


def test_the_signature_is_scipys():
    ours, theirs = (
        [(p.name, p.kind, p.default) for p in inspect.signature(f).parameters.values()]
        for f in (lo.solve_ivp, scipy.integrate.solve_ivp)
    )
    assert ours == theirs


@explicit
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"rtol": 1e-6, "atol": [1e-9, 1e-3, 1e-6]},
        {"first_step": 0.5, "max_step": 0.05},
        {"args": [10, 20, 2]},
        {"vectorized": True},
    ],
)
def test_the_steps_are_scipys(method, options):
    ours, theirs = same_as_scipy("unrolled", lorenz, (0, 2), [1, 1, 1], method, **options)
    assert ours.nfev == theirs.nfev


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.sampled_from(EXPLICIT), st.floats(-3, 3), st.integers(2, 6))
def test_random_linear_systems(seed, method, end, digits):
    rng = np.random.default_rng(seed)
    matrix, y0, span = rng.standard_normal((3, 3)), rng.standard_normal(3), (0.5, round(end, 2))
    ours = lo.solve_ivp(linear, span, y0, method, args=(matrix,), rtol=10.0**-digits)
    theirs = scipy.integrate.solve_ivp(linear, span, y0, method, args=(matrix,), rtol=10.0**-digits)
    assert (ours.nfev, ours.y.shape) == (theirs.nfev, theirs.y.shape)
    assert_allclose(ours.y[:, -1], theirs.y[:, -1], rtol=1e-8, atol=1e-10)


@explicit
@pytest.mark.parametrize("end", [10, -10])
@pytest.mark.parametrize("y0", [[1, 0], [1j, 2]])
def test_events_output_args_and_complex_states_run_compiled(method, end, y0):
    events = [
        event(lambda t, y, m: y[0].real - 0.3, direction=-1),
        event(lambda t, y, m: y[1].real + 0.2, terminal=3),
        event(lambda t, y, m: t - 99, terminal=None),
    ]
    ours, theirs = same_as_scipy(
        "unrolled", linear, (0, end), y0, method, np.arange(0, end, end // 10), True, events,
        args=(J,),
    )  # fmt: skip
    assert ours.status == 1
    assert isinstance(ours.sol, scipy.integrate.OdeSolution)
    assert_allclose(ours.sol.ts, theirs.sol.ts, rtol=1e-7)
    assert_allclose([ours.sol.t_min, ours.sol.t_max], [theirs.sol.t_min, theirs.sol.t_max])
    times = end * np.array([0.31, 0, -1e-5, 0.05, 0.6])  # unsorted, and one before the start
    for sol in (ours.sol, pickle.loads(pickle.dumps(ours)).sol):
        assert_allclose(sol(times), theirs.sol(times), atol=1e-9)
        assert_allclose(sol(times[0]), theirs.sol(times[0]), atol=1e-9)
    piece, wanted = ours.sol.interpolants[-1], theirs.sol.interpolants[-1]
    inside = np.linspace(wanted.t_old, wanted.t, 4)
    assert_allclose(piece(inside), wanted(inside), atol=1e-9)


@explicit
@pytest.mark.parametrize("direction", [-1, 0, 1])
def test_a_root_at_the_start_follows_scipys_rule(method, direction):
    ground = event(lambda t, y: y[0], terminal=True, direction=direction)
    same_as_scipy(
        "unrolled", lambda t, y: [y[1], -np.sin(y[0])], (0, 9), [0, 1], method, events=ground
    )


def test_an_infinite_span_with_an_event():
    half = event(lambda t, y: y[0] - 0.5, terminal=True)
    same_as_scipy("unrolled", decay, (0, np.inf), [1], events=half)
    same_as_scipy("unrolled", decay, (0, np.inf), [1], events=half, t_eval=[0.1, 5])
    same_as_scipy("unrolled", decay, (0, np.inf), [1], events=half, t_eval=[4, 5])


def test_a_branch_runs_under_numba():
    def switched(t, y):
        if t < 1:
            return -y
        return y

    same_as_scipy("numba", switched, (0, 2), [1.0])


def test_a_declared_flow_is_a_plain_function():
    same_as_scipy("unrolled", lo.flows.lorenz, (0, 1), [1, 1, 1], args=(10, 28, 8 / 3))


@pytest.mark.parametrize("method", IMPLICIT)
@pytest.mark.parametrize("jac", [None, lambda t, y, matrix: matrix])
def test_implicit_methods_get_a_compiled_field(method, jac):
    stiff = np.array([[-1000.0, 1], [0, -1]])
    same_as_scipy("scipy+unrolled", linear, (0, 1), [1, 1], method, args=(stiff,), jac=jac)


def test_bdf_on_a_compiled_complex_field():
    same_as_scipy("scipy+unrolled", decay, (0, 1), [1j, 2], "BDF", args=(2 + 1j,))


@every_method
def test_a_function_with_side_effects_sees_scipys_calls_and_no_others(method):
    ours, theirs = impure(oscillator), impure(oscillator)
    found = lo.solve_ivp(ours, (0, 3), [1, 0], method)
    wanted = scipy.integrate.solve_ivp(theirs, (0, 3), [1, 0], method)
    assert (found.backend, found.nfev, ours.calls) == ("scipy", wanted.nfev, theirs.calls)
    assert_array_equal(found.y, wanted.y)


def test_a_counter_among_the_args_and_printing(capsys):
    def counting(t, y, count):
        count[0] += 1
        return -y

    def printing(t, y):
        print(t)
        return -y

    count = np.zeros(1)
    assert lo.solve_ivp(counting, (0, 1), [1], args=(count,)).nfev == count[0]
    assert lo.solve_ivp(printing, (0, 1), [1]).nfev == len(capsys.readouterr().out.split())


@pytest.mark.parametrize("method", ["RK45", "Radau"])
def test_an_event_may_change_what_the_field_reads(method):
    def run(solve_ivp):
        rate = np.ones(1)

        def switch(t, y):
            rate[0] = 1 + (t > 0.5)
            return 1.0

        return solve_ivp(lambda t, y: -rate * y, (0, 3), [1], method, events=switch).y

    assert_array_equal(run(lo.solve_ivp), run(scipy.integrate.solve_ivp))


def test_a_solver_class_of_the_users():
    class Cautious(scipy.integrate.RK45):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, max_step=0.1, **options)

    same_as_scipy("scipy", decay, (0, 1), [1], Cautious)
    same_as_scipy("unrolled", decay, (0, 1), [1], scipy.integrate.RK45)


@pytest.mark.parametrize(
    "changes",
    [
        {"method": "rk45"}, {"t_span": (0, 1, 2)}, {"y0": 1.0}, {"y0": [[1.0]]}, {"y0": [np.nan]},
        {"args": 2.0}, {"args": (1, 2)}, {"t_eval": [2]}, {"t_eval": [0.5, 0.5]}, {"t_eval": 0.5},
        {"t_eval": [[0.5]]}, {"first_step": 0}, {"first_step": 2}, {"max_step": 0}, {"atol": -1},
        {"atol": [1, 1]}, {"y0": [1, 1], "atol": [1]}, {"y0": [1j], "method": "Radau"},
        {"events": event(lambda t, y: t, terminal=-1)}, {"fun": lambda t, y: y[3]},
        {"fun": lambda t, y: [1, 2]}, {"fun": None},
    ],
)  # fmt: skip
def test_errors_are_scipys(changes):
    arguments = {"fun": decay, "t_span": (0, 1), "y0": [1.0]} | changes
    with pytest.raises((ValueError, TypeError, IndexError)) as theirs:
        scipy.integrate.solve_ivp(**arguments)
    with pytest.raises(theirs.type) as ours:
        lo.solve_ivp(**arguments)
    assert str(ours.value) == str(theirs.value)


@pytest.mark.parametrize("method", ["RK45", "Radau"])
def test_a_late_error_in_the_function_is_raised(method):
    with pytest.raises(ValueError, match="math domain error|nonnegative"):
        lo.solve_ivp(lambda t, y: [math.sqrt(1 - t)], (0, 2), [0], method)


@pytest.mark.parametrize(("name", "value"), [("rtol", 1e-20), ("jac", None)])
def test_warnings_are_scipys(name, value):
    with pytest.warns(UserWarning, match=name) as caught:
        result = lo.solve_ivp(decay, (0, 1), [1], **{name: value})
    assert (len(caught), result.backend) == (1, "unrolled")


@explicit
def test_blow_up(method):
    arguments = (lambda t, y: y * y, (0, 2), [1], method)
    ours, theirs = lo.solve_ivp(*arguments), scipy.integrate.solve_ivp(*arguments)
    assert (ours.status, ours.success, ours.message) == (-1, False, theirs.message)
    assert ours.t[-1] == pytest.approx(theirs.t[-1], abs=1e-9)


@every_method
@pytest.mark.parametrize("wrap", [lambda f: f, impure], ids=["pure", "impure"])
class TestWhereSciPyIsWrong:
    def test_an_empty_span_has_its_row(self, method, wrap):
        result = lo.solve_ivp(wrap(decay), (3, 3), [2], method, t_eval=[3])
        assert (result.success, result.t.tolist(), result.y.tolist()) == (True, [3], [[2]])

    def test_t_eval_may_end_a_rounding_late(self, method, wrap):
        times = 0.1 * np.arange(4)
        result = lo.solve_ivp(wrap(decay), (0, 0.3), [1], method, t_eval=times)
        assert_array_equal(result.t, times)
        assert_allclose(result.y[0], np.exp(-times), rtol=2e-3)

    def test_a_field_that_is_nan_at_once_fails(self, method, wrap):
        result = lo.solve_ivp(wrap(decay), (0, 1), [1], method, args=(np.nan,))
        assert (result.status, result.t.tolist(), result.y.tolist()) == (-1, [0], [[1]])

    def test_a_complex_field_is_not_cut_to_its_real_part(self, method, wrap):
        arguments = wrap(decay), (0, np.pi / 2), [1.0], method
        if method in ("Radau", "LSODA"):
            with pytest.raises(ValueError, match="complex"):
                lo.solve_ivp(*arguments, args=(-1j,))
        else:
            assert_allclose(lo.solve_ivp(*arguments, args=(-1j,)).y[:, -1], [1j], atol=1e-2)

    def test_a_short_result_is_not_broadcast(self, method, wrap):
        with pytest.raises(ValueError, match="shape"):
            lo.solve_ivp(wrap(lambda t, y: y[:1]), (0, 1), np.ones(3), method)
        with pytest.raises(TypeError, match="None"):
            lo.solve_ivp(wrap(lambda t, y: None), (0, 1), np.ones(3), method)

    def test_a_field_may_refill_a_buffer_or_overwrite_its_state(self, method, wrap):
        buffer, y0 = np.empty(1), np.ones(1)

        def refilling(t, y):
            buffer[:] = -y
            return buffer

        def negating(t, y):
            y *= -1
            return y

        wanted = scipy.integrate.solve_ivp(decay, (0, 1), y0, method).y[0, -1]
        for field in (refilling, negating):
            assert lo.solve_ivp(wrap(field), (0, 1), y0, method).y[0, -1] == pytest.approx(wanted)
        assert y0[0] == 1


def steady(t, y):
    return [1]


@every_method
@pytest.mark.parametrize("wrap", [lambda f: f, impure], ids=["pure", "impure"])
def test_two_roots_inside_one_step(method, wrap):
    result = lo.solve_ivp(
        wrap(steady), (0, 10), [0], method, events=lambda t, y: (y[0] - 4) * (y[0] - 4.1)
    )
    assert_allclose(result.t_events[0], [4, 4.1])


@every_method
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("t_eval", [None, [1, 4.05, 9]])
def test_the_search_inside_steps_leaves_scipys_steps_alone(method, sign, t_eval):
    events = [lambda t, y: (abs(y[0]) - 4) * (abs(y[0]) - 4.1), lambda t, y: np.cos(5 * t)]
    arguments = (0, 10 * sign), [0], method, t_eval and sign * np.array(t_eval), True
    ours = lo.solve_ivp(impure(steady), *arguments, events)
    theirs = scipy.integrate.solve_ivp(steady, *arguments)
    assert_allclose(sign * ours.t_events[0], [4, 4.1])
    assert_allclose(sign * ours.y_events[1][:, 0], (np.arange(16) + 0.5) * np.pi / 5)
    assert (ours.nfev, ours.sol.side) == (theirs.nfev, theirs.sol.side)
    assert_array_equal(ours.t, theirs.t)
    assert_array_equal(ours.sol.ts, theirs.sol.ts)
    assert_allclose(ours.y, theirs.y, rtol=1e-14)
    assert_array_equal(ours.sol(ours.t), theirs.sol(ours.t))


@every_method
@pytest.mark.parametrize(
    ("rules", "roots"),
    [({"terminal": 1}, [4]), ({"terminal": 2}, [4, 4.1]), ({"terminal": 1, "direction": 1}, [4.1])],
)
def test_a_root_inside_a_step_ends_a_run_of_scipys(method, rules, roots):
    dip = event(lambda t, y: (y[0] - 4) * (y[0] - 4.1), **rules)
    result = lo.solve_ivp(impure(steady), (0, 10), [0], method, None, True, dip)
    steps = scipy.integrate.solve_ivp(steady, (0, 10), [0], method).t
    assert result.status == 1
    assert_allclose(result.t_events[0], roots)
    assert_allclose(result.t, [*steps[steps < roots[-1]], roots[-1]])
    assert_array_equal(result.sol.ts, result.t)


@pytest.mark.parametrize("method", IMPLICIT)
def test_ordinary_events_and_failures_under_implicit_methods_are_scipys(method):
    same_as_scipy("scipy+unrolled", linear, (0, 9), [1, 0], method, None, True,
                  lambda t, y, m: y[0] - 0.3, args=(J,))  # fmt: skip
    if method != "LSODA":  # which never returns from a blow-up
        result = lo.solve_ivp(lambda t, y: y * y, (0, 2), [1], method, events=lambda t, y: y[0] - 2)
        assert result.status == -1
        assert_allclose(result.t_events[0], [0.5], atol=1e-2)


def test_an_event_with_side_effects_sees_scipys_calls_and_no_others():
    ours, theirs = impure(lambda t, y: y[0]), impure(lambda t, y: y[0])
    lo.solve_ivp(impure(oscillator), (0, 9), [1, 0], "BDF", events=ours)
    scipy.integrate.solve_ivp(oscillator, (0, 9), [1, 0], "BDF", events=theirs)
    assert ours.calls == theirs.calls


def test_dense_output_of_a_run_that_fails_at_its_start():
    result = lo.solve_ivp(decay, (0, 1), [2], dense_output=True, args=(np.nan,))
    assert (result.status, result.sol(0).tolist()) == (-1, [2])


def test_the_first_step_of_rk23_avoids_its_blind_spot():
    result = lo.solve_ivp(decay, (0, 1e-12), [1], "RK23", args=(1e12,), rtol=1e-6, atol=1e-9)
    assert result.y[0, -1] == pytest.approx(np.exp(-1), rel=1e-5)


@pytest.mark.parametrize("wrap", [lambda f: f, impure], ids=["compiled", "handed over"])
def test_a_late_write_to_the_state_changes_nothing_outside_the_function(wrap):
    def clamping(t, y):
        y[y < 0] = 0
        return -1 - 0 * y

    sol = lo.solve_ivp(wrap(clamping), (0, 3), [2.0], max_step=0.1)
    assert_allclose(sol.y[0], 2 - sol.t, atol=1e-12)


def test_many_roots_in_long_steps_that_scipy_takes():
    sol = lo.solve_ivp(
        impure(lambda t, y: [1.0]), (0, 3000), [1.0], events=lambda t, y: np.sin(y[0])
    )
    assert_allclose(sol.t_events[0] + 1, np.pi * np.arange(1, 3001 / np.pi), rtol=1e-10)


def test_a_side_effect_that_only_later_arguments_reach_sees_scipys_calls():
    def counting(t, y, k, calls):
        if k > 0:
            calls[0] += 1
        return -y

    for k in (0.0, 1.0):
        calls = np.zeros(1)
        sol = lo.solve_ivp(counting, (0, 1), [1.0], args=(k, calls))
    assert calls[0] == sol.nfev
