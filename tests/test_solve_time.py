"""Spans, grids, values that are not finite, and step control."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from solve_cases import ADAPTIVE, SCIPY, accurate, adaptive, constant, controls, decay

import liegroup_ode as lo

SPECIALISED = ("magnus", "isospectral")
GENERAL = [name for name in lo.method_names() if not name.startswith(SPECIALISED)]


@pytest.mark.parametrize("method", sorted({*GENERAL, *SCIPY}))
def test_backward(method):
    dt = 1e-6 ** (1 / min(lo.get_method(method).order, 4)) / 10
    dt = max(dt, 5e-7)
    sol = lo.solve(decay, (2, 0), 1.0, t_eval=[2, 1, 0], **accurate(method, dt))
    assert_array_equal(sol.t, [2, 1, 0])
    assert_allclose(sol.y, [1, 2.718281828, 7.389056099], rtol=1e-6)


@controls
@pytest.mark.parametrize("output", [{"t_eval": [3]}, {}, {"save": "steps"}, {"save": "log"}])
def test_empty_span_gives_the_start(method, output):
    sol = lo.solve(decay, (3, 3), 0.7, **output, **accurate(method))
    assert sol.success
    assert (sol.t.tolist(), sol.y.tolist(), sol.final, sol.stats.steps) == ([3], [0.7], 0.7, 0)


def test_the_last_step_is_the_short_one():
    sol = lo.solve(constant, (0, 1), 0.0, args=1.0, dt=0.3)
    assert_array_equal(sol.t, [0, 0.3, 2 * 0.3, 3 * 0.3, 1])
    assert sol.final == pytest.approx(1, abs=1e-15)


@pytest.mark.parametrize(("end", "dt", "steps"), [(1, 0.1, 10), (2.1, 0.3, 7), (0.3, 0.1, 3)])
def test_no_sliver_and_no_lost_step(end, dt, steps):
    sol = lo.solve(constant, (0, end), 0.0, args=1.0, dt=dt)
    assert (sol.stats.steps, len(sol.t), sol.t[-1]) == (steps, steps + 1, end)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(-999, 999), st.integers(1, 99), st.integers(1, 300), st.sampled_from([1, -1]))
def test_decimal_grids_have_the_steps_that_they_show(start, step, steps, sign):
    span = start / 100, (start + sign * step * steps) / 100
    sol = lo.solve(constant, span, 0.0, args=1.0, dt=step / 100)
    assert (sol.stats.steps, sol.t[-1]) == (steps, span[1])
    assert sol.final == pytest.approx(span[1] - span[0], rel=1e-12)


@controls
def test_t_eval_may_end_a_rounding_late(method):
    times = 0.1 * np.arange(4)
    sol = lo.solve(decay, (0, 0.3), 1.0, t_eval=times, **accurate(method))
    assert_array_equal(sol.t, times)
    assert_allclose(sol.y, np.exp(-times), rtol=1e-6)
    with pytest.raises(ValueError, match="t_eval"):
        lo.solve(decay, (0, 0.3), 1.0, t_eval=[0.31], **accurate(method))


@pytest.mark.parametrize("method", ["rk4", "gauss4", "rk23", *ADAPTIVE])
def test_tiny_time_scale(method):
    sol = lo.solve(decay, (0, 1e-12), 1.0, args=1e12, **accurate(method, 1e-14))
    assert sol.final == pytest.approx(0.367879441, rel=1e-6)
    assert lo.get_method(method).adaptive or sol.stats.steps == 100


@controls
def test_late_start(method):
    sol = lo.solve(decay, (1e9, 1e9 + 1), 1.0, **accurate(method, 1e-3))
    assert sol.final == pytest.approx(0.367879441, rel=1e-6)


def test_a_step_that_cannot_advance_the_time_is_refused():
    with pytest.raises(ValueError, match="dt"):
        lo.solve(decay, (1e17, 1e17 + 1000), 1.0, dt=1)


@adaptive
def test_adaptive_steps_that_cannot_advance_the_time(method):
    sol = lo.solve(decay, (1e17, 1e17 + 1000), 1.0, on_failure="return", **accurate(method))
    assert sol.status == "step_too_small" or abs(sol.final) < 1e-9


@controls
@pytest.mark.parametrize("span", [(0, 1e-5), (1e-5, 0)])
def test_the_field_is_never_called_outside_the_span(method, span):
    times = []

    def watched(t, y):
        times.append(t)
        return -y

    assert lo.solve(watched, span, 1.0, **accurate(method, 3e-6)).success
    assert min(times) >= 0
    assert max(times) <= 1e-5


@pytest.mark.parametrize(
    ("span", "options", "name"),
    [
        ((0, 1, 2), {}, "t_span"),
        ((0, np.nan), {}, "t_span"),
        ((0, np.inf), {}, "t_span"),
        (1.0, {}, "t_span"),
        ((0, 1), {"dt": 0}, "dt"),
        ((0, 1), {"dt": np.nan}, "dt"),
        ((0, 1), {"dt": -0.1}, "dt"),
        ((0, 1), {"method": "rk4"}, "dt"),
    ],
)
def test_bad_spans_and_steps(span, options, name):
    with pytest.raises(ValueError, match=name):
        lo.solve(decay, span, 1.0, **options)


@controls
@pytest.mark.parametrize("y0", [[1, np.inf], [np.nan, 1]])
def test_a_start_that_is_not_finite_is_refused(method, y0):
    with pytest.raises(ValueError, match="y0"):
        lo.solve(decay, (0, 1), y0, **accurate(method))


@controls
def test_a_field_that_is_nan_at_once_fails_at_once(method):
    sol = lo.solve(constant, (0, 1), 2.0, args=np.nan, on_failure="return", **accurate(method))
    assert (sol.status, sol.success, sol.t_final, sol.final) == ("not_finite", False, 0, 2)
    assert sol.stats.evaluations < 200


def three_halves(t, y):
    return -y * np.sqrt(y)


@adaptive
def test_a_nan_trial_is_rejected(method):
    sol = lo.solve(three_halves, (0, 20), 1.0, first_step=10, **accurate(method))
    assert sol.final == pytest.approx(1 / 121, rel=1e-6)


def square(t, y):
    return y * y


@adaptive
def test_blow_up_fails_and_keeps_the_good_part(method):
    with pytest.raises(lo.IntegrationError) as caught:
        lo.solve(square, (0, 2), 1.0, method=method, rtol=1e-5)
    error, sol = caught.value, caught.value.solution
    assert error.t == pytest.approx(1, abs=1e-3)
    assert error.status == sol.status in ("step_too_small", "not_finite")
    assert not sol.success
    assert sol.message in str(error)
    assert np.isfinite(sol.y).all()
    assert sol.t[-1] == sol.t_final
    early = sol.t < 0.9
    assert_allclose(sol.y[early], 1 / (1 - sol.t[early]), rtol=1e-2)


@adaptive
def test_an_error_estimate_of_zero(method):
    sol = lo.solve(constant, (0, 10), 7.0, args=0.0, method=method)
    assert (sol.t_final, sol.final) == (10, 7)
    sol = lo.solve(constant, (0, 10), 0.0, args=1.0, method=method)
    assert sol.t[1] > 0
    assert sol.final == pytest.approx(10, rel=1e-10)


@controls
def test_step_budget(method):
    sol = lo.solve(decay, (0, 100), 1.0, max_steps=5, on_failure="return", **accurate(method))
    assert (sol.status, sol.success) == ("max_steps", False)
    assert sol.stats.steps + sol.stats.rejected == 5
    assert "max_steps" in sol.message
    assert 0 < sol.t_final < 100
    assert sol.final == pytest.approx(np.exp(-sol.t_final), rel=1e-6)


def test_rejected_steps_count_against_the_budget():
    sol = lo.solve(
        decay, (0, 100), 1.0, method="rk45", first_step=100, max_steps=2, on_failure="return"
    )
    assert (sol.status, sol.stats.steps, sol.stats.rejected) == ("max_steps", 0, 2)


def test_a_budget_that_just_suffices():
    assert lo.solve(decay, (0, 1), 1.0, dt=0.1, max_steps=10).success


def pulse(t, y):
    return np.where((t >= 50) & (t < 50.1), 10.0, 0.0)


@controls
def test_stops_find_a_short_pulse(method):
    sol = lo.solve(pulse, (0, 100), 0.0, tstops=[50, 50.1], **accurate(method, 7.0))
    assert sol.final == pytest.approx(1, abs=1e-10)


@adaptive
def test_max_step_finds_a_short_pulse(method):
    sol = lo.solve(pulse, (45, 55), 0.0, method=method, max_step=0.04, save="steps", atol=1e-9)
    assert sol.final == pytest.approx(1, abs=1e-5)
    assert np.diff(sol.t).max() <= 0.04 + 1e-13


@pytest.mark.parametrize("method", ["rk45", "dop853", "vern8"])
@pytest.mark.parametrize("centre", [13.0, 50.0, 71.3, 94.0])
def test_steps_do_not_leap_over_a_bump_after_a_quiet_start(method, centre):
    def kicked(t, y, centre):
        return np.array([y[1], np.exp(-((t - centre) ** 2))])

    sol = lo.solve(kicked, (0, 100), [0.0, 1.0], args=centre, method=method)
    assert sol.final[1] == pytest.approx(1 + np.pi**0.5, rel=1e-6)


def test_a_small_part_has_error_control_of_its_own():
    sol = lo.solve(lambda t, y: (0 * y[0], 30j * y[1]), (0, 1), (1.0, 1e-6j))
    assert sol.final[1] == pytest.approx(1e-6j * np.exp(30j), rel=1e-6, abs=0)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_step_control_for_huge_and_tiny_complex_states(size):
    sol = lo.solve(lambda t, y: (3 + 30j) * y, (0, 10), size + 0j)
    assert sol.final / size == pytest.approx(np.exp(30 + 300j), rel=1e-5)


def test_tolerances_beside_a_fixed_step_warn():
    with pytest.warns(UserWarning, match="no effect with dt"):
        lo.solve(decay, (0, 1), 1.0, dt=0.1, rtol=1e-12)


def test_the_tolerance_of_a_tiny_start_recovers_as_it_grows():
    def tracking(t, y):
        return np.array([np.cos(t), 100 * (y[0] - np.sin(t)) - y[1]])

    sol = lo.solve(tracking, (0, 100), [0.0, 1e-12], max_steps=10_000)
    assert_allclose(sol.final, [np.sin(100), 0], atol=1e-6)
