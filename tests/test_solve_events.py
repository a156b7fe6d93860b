"""Events and steady states."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from solve_cases import (
    J,
    accurate,
    constant,
    controls,
    decay,
    given_generator,
    oscillator,
    rotation,
)

import liegroup_ode as lo


def falling(t, y):
    return np.array([y[1], -2.0])


def position(t, y):
    return y[0]


def close_roots(t, y, rate):
    return (y - 4) * (y - 4.1)


def at_half(t, y):
    return t - 0.5


@controls
def test_two_roots_inside_one_step(method):
    sol = lo.solve(constant, (0, 10), 0.0, args=1.0, events=close_roots, **accurate(method, 3.0))
    assert_allclose(sol.t_events[0], [4, 4.1], rtol=1e-9)
    assert_allclose(sol.y_events[0], [4, 4.1], rtol=1e-9)


@controls
@pytest.mark.parametrize("direction", [-1, 0])
def test_a_root_at_the_start_does_not_count(method, direction):
    landing = lo.Event(position, terminal=True, direction=direction)
    sol = lo.solve(falling, (0, 10), [0, 3], events=landing, **accurate(method, 0.07))
    assert (sol.status, sol.success) == ("event", True)
    assert sol.t[-1] == sol.t_final == sol.t_events[0][0] == pytest.approx(3, rel=1e-6)
    assert_allclose(sol.final, [0, -3], atol=1e-6)
    assert_array_equal(sol.y[-1], sol.final)


@controls
def test_an_event_before_the_first_output(method):
    landing = lo.Event(position, terminal=True, direction=-1)
    sol = lo.solve(falling, (0, 10), [0, 3], events=landing, t_eval=[4, 5], **accurate(method))
    assert (sol.t.shape, sol.y.shape, sol.defect.shape) == ((0,), (0, 2), (0,))
    assert_allclose(sol.t_events[0], [3], rtol=1e-6)
    assert_allclose(sol.y_events[0], [[0, -3]], atol=1e-6)


@pytest.mark.parametrize("terminal", [False, True])
def test_a_root_on_a_step_boundary_is_one_event(terminal):
    sol = lo.solve(decay, (0, 1), 1.0, dt=0.25, events=lo.Event(at_half, terminal))
    assert sol.t_events[0].tolist() == [0.5]
    assert sol.t.tolist() == [0, 0.25, 0.5, 0.75, 1][: 3 if terminal else 5]


@controls
def test_a_root_on_a_stop_is_one_event(method):
    sol = lo.solve(decay, (0, 1), 1.0, tstops=[0.5], events=at_half, **accurate(method))
    assert_allclose(sol.t_events[0], [0.5], rtol=1e-14)
    assert (np.diff(sol.t) > 0).all()


@controls
@pytest.mark.parametrize("sign", [1, -1])
def test_direction_is_that_of_the_run(method, sign):
    events = [lo.Event(position, direction=d) for d in (0, 1, -1)]
    sol = lo.solve(oscillator, (0, sign * 9), [1, 0], events=events, **accurate(method))
    roots = sign * np.pi * np.array([0.5, 1.5, 2.5])
    for found, wanted in zip(sol.t_events, (roots, roots[1:2], roots[::2]), strict=True):
        assert_allclose(found, wanted, rtol=1e-6)


def test_terminal_may_be_a_count():
    sol = lo.solve(oscillator, (0, 100), [1, 0], events=lo.Event(position, terminal=3))
    assert len(sol.t_events[0]) == 3
    assert sol.t_final == pytest.approx(2.5 * np.pi, rel=1e-7)


def test_nothing_after_a_terminal_root_is_reported():
    events = [lambda t, y: t - 0.7, lo.Event(at_half, terminal=True), lambda t, y: t - 0.2]
    sol = lo.solve(decay, (0, 1), 1.0, dt=1, events=events, t_eval=[0.4, 0.6], dense_output=True)
    assert [len(times) for times in sol.t_events] == [0, 1, 1]
    assert sol.t.tolist() == [0.4]
    with pytest.raises(ValueError, match="solved"):
        sol(0.6)


def test_thousands_of_roots():
    sol = lo.solve(oscillator, (0, 3000 * np.pi), [1, 0], events=position, rtol=1e-10)
    assert_allclose(sol.t_events[0], np.pi * (np.arange(3000) + 0.5), rtol=1e-8)


def test_attributes_of_a_bare_function_are_read():
    def rising(t, y):
        return y[0]

    rising.terminal, rising.direction = True, 1
    sol = lo.solve(oscillator, (0, 10), [1, 0], events=rising)
    assert sol.t_final == pytest.approx(1.5 * np.pi, rel=1e-7)


@pytest.mark.parametrize("options", [{"method": "rkmk853"}, {"method": "cf4", "dt": 0.5}])
def test_the_state_at_an_event_is_on_the_manifold(options):
    sol = lo.solve(
        given_generator, (0, 3), np.eye(2), args=J, manifold=lo.SpecialOrthogonal(),
        generator="spatial", events=lambda t, y, omega: y[0, 0] - 0.5, **options,
    )  # fmt: skip
    (state,) = sol.y_events[0]
    assert_allclose(sol.t_events[0], [np.pi / 3], rtol=1e-6)
    assert_allclose(state, rotation(np.pi / 3), atol=1e-14)


@pytest.mark.parametrize("event", [lambda t, y: y, lambda t, y: None, lambda t, y: 1j * t, 3.0])
def test_an_event_must_give_one_real_number(event):
    with pytest.raises((TypeError, ValueError), match="event"):
        lo.solve(oscillator, (0, 1), [1, 0], events=event)


@controls
def test_steady_from_the_start(method):
    sol = lo.solve(constant, (0, 1e6), 7.0, args=0.0, steady_state=1e-9, **accurate(method))
    assert (sol.status, sol.success, sol.final) == ("steady_state", True, 7)
    assert sol.stats.steps == 3  # the calm steps that it waits for


@controls
def test_steady_state_of_a_decay(method):
    sol = lo.solve(decay, (0, 100), 1.0, steady_state=1e-4, **accurate(method))
    assert sol.status == "steady_state"
    assert 1e-5 < sol.final <= 1e-4
    assert sol.t[-1] == sol.t_final


def test_a_state_that_keeps_moving_is_not_steady():
    assert lo.solve(oscillator, (0, 50), [1, 0], steady_state=1e-3).status == "success"


def test_a_root_just_before_the_event_is_undefined():
    event = lo.Event(lambda t, y: np.sqrt(1.5 - y) - 0.5, terminal=True)
    assert lo.solve(lambda t, y: 1.0, (0, 2), 0.0, events=event).t_final == pytest.approx(1.25)


def test_a_comparison_is_no_event():
    with pytest.raises(TypeError, match="changes sign"):
        lo.solve(lambda t, y: 1.0, (0, 2), 0.0, events=lambda t, y: y > 1)


@pytest.mark.parametrize("options", [{}, {"dt": 1e-5}])
def test_a_start_from_rest_is_no_steady_state(options):
    sol = lo.solve(lambda t, y: -t * y * y, (0, 10), 1.0, steady_state=1e-4, **options)
    assert sol.final == pytest.approx(1 / 51, rel=1e-6)


@pytest.mark.parametrize("steps", [{}, {"dt": 5e3}, {"method": "scipy:LSODA"}], ids=str)
def test_thousands_of_roots_in_a_few_long_steps(steps):
    sol = lo.solve(constant, (0, 2e4), 0.0, args=1.0, events=lambda t, y, k: np.sin(y), **steps)
    assert_allclose(sol.t_events[0], np.pi * np.arange(1, 2e4 / np.pi), rtol=1e-10)


def test_an_event_that_is_all_rounding_ends_promptly():
    def noise(t, y):
        return np.sin(t) ** 2 + np.cos(t) ** 2 - 1

    assert lo.solve(decay, (0, 10), 1.0, events=noise).success


@pytest.mark.parametrize("bounce", [1.0, 0.3])
def test_a_run_goes_on_from_an_event_in_either_direction(bounce):
    t, y, ground = 0.0, [0.7, 0.0], lo.Event(position, terminal=True)
    flights = []
    for _ in range(6):
        sol = lo.solve(falling, (t, 100), y, events=ground)
        flights.append(sol.t_final - t)
        t, y = sol.t_final, sol.final * [1, -bounce]
    assert_allclose(flights[1:], 2 * 0.7**0.5 * bounce ** np.arange(1, 6), rtol=1e-7)


def test_the_peaks_end_at_a_terminal_event():
    flow = lo.Flow(lambda t, y: 1 + 0 * y)
    flow.invariant(lambda t, y: y)
    sol = lo.solve(flow, (0, 10), 0.0, dt=2, events=lo.Event(lambda t, y: y - 2.5, terminal=True))
    assert list(sol.max_drift.values()) == [pytest.approx(2.5)]
