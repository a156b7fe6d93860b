import sys
import tracemalloc

import numpy as np
import pytest

import liegroup_ode as lo
from liegroup_ode.stepping import progress


@lo.flow
def clock(t, y):
    return 1.0


@clock.invariant
def bumps(t, y):
    """Not conserved at all: each entry has one narrow peak of known height."""
    return np.array([1.0, 2.0]) * np.exp(-(((y - np.array([300.25, 7000.5])) / 0.5) ** 2))


@pytest.mark.parametrize(
    "output", [{}, {"save": "log"}, {"save": "final"}, {"t_eval": [5000, 8000]}]
)
def test_a_peak_between_saved_points_is_not_missed(output):
    sol = lo.solve(clock, (0, 8000), 0.0, method="euler", dt=0.25, **output)
    assert sol.observed["bumps"].max() < 1
    np.testing.assert_array_equal(sol.max_drift["bumps"], [1, 2])
    windows = sol.peak_drift["bumps"]
    np.testing.assert_array_equal(windows.max(axis=0), [1, 2])
    np.testing.assert_array_equal(windows.argmax(axis=0), np.searchsorted(sol.t, [300.25, 7000.5]))


def test_thinning_adaptive_output_keeps_the_peaks():
    options = {"method": "rk23", "max_step": 0.25}
    every, thinned = (lo.solve(clock, (0, 8000), 0.0, save=x, **options) for x in ("steps", "auto"))
    assert 1400 < len(thinned.t) < 2900 < len(every.t)
    kept = np.searchsorted(every.t, thinned.t)
    assert len(set(np.diff(kept[:-1]))) == 1 and kept[-1] == len(every.t) - 1
    expected = np.maximum.reduceat(every.peak_drift["bumps"], np.r_[0, kept[:-1] + 1])
    np.testing.assert_array_equal(thinned.peak_drift["bumps"], expected)


def test_log_rows_are_evenly_spaced_in_the_logarithm():
    t = lo.solve(clock, (5, 5 + 1e6), 0.0, method="euler", dt=1.0, save="log").t - 5
    assert t[:3].tolist() == [0, 1, 2] and t[-1] == 1e6
    np.testing.assert_allclose(np.diff(np.log10(t[t > 1e3][:-1])), 1 / 50, rtol=0.03)


def test_time_and_state_do_not_drift_and_memory_does_not_grow():
    def solve(steps):
        return lo.solve(clock, (0, 0.1 * steps), 0.0, method="euler", dt=0.1)

    solve(1)
    tracemalloc.start()
    sol = solve(10**7)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6 and sol.stats.steps == 10**7
    np.testing.assert_array_equal(sol.t, 0.1 * np.arange(0, 10**7 + 1, 5000))
    np.testing.assert_allclose(sol.y, sol.t, rtol=3e-16)


def test_without_the_monitor_there_are_no_peaks():
    sol = lo.solve(clock, (0, 1), 0.0, dt=0.25, monitor=False)
    assert (sol.max_defect, sol.max_drift, sol.peak_defect, sol.peak_drift) == (None,) * 4
    assert sol.observed["bumps"].shape == (5, 2)


@pytest.mark.parametrize(
    ("wanted", "terminal", "shown"),
    [(None, False, False), (None, True, True), (True, False, True), (False, True, False)],
)
def test_progress_shows_in_a_terminal_and_not_in_a_log(
    wanted, terminal, shown, capsys, monkeypatch
):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    lo.solve(clock, (0, 1e7), 0.0, method="euler", dt=1.0, progress=wanted)
    assert ("clock: " in capsys.readouterr().err) == shown
