"""One run of one method as a row of a table; and ladders of such runs."""

import math
import traceback
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..fingerprint import PACKAGE
from ..methods import Method
from ..solution import Solution
from .reference import Reference, states_of
from .subject import LARGE, Subject

Row = dict[str, Any]

BLOWN_UP = 1e3  # times the size of the true solution
ADAPTIVE_STEPS = 2 * 10**6
TIMING_SECONDS, TIMING_REPEATS = 0.02, 20


class Setting(NamedTuple):
    """A method with its step, or with its tolerance."""

    method: Method
    dt: float = math.nan
    rtol: float = math.nan

    def options(self, subject: Subject) -> dict[str, Any]:
        if math.isnan(self.rtol):
            return {"dt": self.dt}
        return subject.tolerances(self.rtol) | {"max_steps": ADAPTIVE_STEPS}


class Trial(NamedTuple):
    setting: Setting
    row: Row
    curves: dict[str, np.ndarray]  # at the reference's times, as far as the run came


def refusal(error: Exception) -> Row:
    """A method that does not fit the problem, or user code that raised, perhaps at this dt only."""
    is_ours = traceback.extract_tb(error.__traceback__)[-1].filename.startswith(PACKAGE)
    status = "refused" if is_ours and isinstance(error, (ValueError, TypeError)) else "failed"
    return {"status": status, "message": str(error).partition("\n")[0] or type(error).__name__}


def failure(run: Solution) -> Row:
    status = "diverged" if run.status in ("not_finite", "step_too_small") else "failed"
    return {"status": status, "message": run.message}


def outcome(reference: Reference, run: Solution) -> Row:
    if not run.success:
        return failure(run)
    if not reference.distance(run.final, reference.states[-1]) < BLOWN_UP:
        return {"status": "diverged", "message": "the state grew far beyond the true solution"}
    return {"status": "ok", "message": ""}


def trial(reference: Reference, setting: Setting) -> Trial:
    """Error, defect and drift. All such runs share their options, so a method compiles once."""
    row: Row = {"method": setting.method.name, "dt": setting.dt, "rtol": setting.rtol}
    row |= dict.fromkeys(("error", "final_error", "max_defect", "final_defect"), math.nan)
    row |= {f"drift_{name}": math.nan for name in reference.subject.problem.flow.invariants}
    row["steps"], options = math.nan, setting.options(reference.subject)
    try:
        run = reference.subject.solve(setting.method, t_eval=reference.times, **options)
    except Exception as error:
        return Trial(setting, row | refusal(error), {})
    row |= outcome(reference, run)
    errors = reference.errors(states_of(run))
    drifts = {
        f"drift_{name}": np.max(peaks, axis=tuple(range(1, peaks.ndim)))
        for name, peaks in (run.peak_drift or {}).items()
    }
    if row["status"] == "ok" and np.isnan(errors).any():
        row |= {"status": "failed", "message": "error(y, y_reference) gave NaN"}
    if row["status"] == "ok":
        row["steps"] = run.stats.steps
        row |= {"error": errors.max(), "final_error": errors[-1]}
        row |= {"max_defect": float(run.max_defect), "final_defect": float(run.final_defect)}
        row |= {f"drift_{name}": np.max(peak) for name, peak in (run.max_drift or {}).items()}
    curves = {"t": run.t, "error": errors, "defect": np.array(run.peak_defect), **drifts}
    return Trial(setting, row, curves)


def cost(reference: Reference, done: Trial) -> Row:
    """The best time of a bare run, without compilation, output or monitors."""
    if done.row["status"] != "ok":
        return dict.fromkeys(("evaluations", "seconds"), math.nan)
    run = reference.subject.problem.prepare(
        method=done.setting.method, save="final", monitor=False, on_failure="return",
        progress=False, **done.setting.options(reference.subject),
    )  # fmt: skip
    times: list[float] = []
    while sum(times) < TIMING_SECONDS and len(times) < TIMING_REPEATS:
        stats = run().stats
        times.append(stats.run_seconds)
    return {"evaluations": stats.evaluations, "seconds": min(times)}


def descend(reference: Reference, settings: Iterable[Setting], to_floor: bool) -> list[Trial]:
    """Ever finer runs, until the method is refused or (`to_floor`) only rounding is left."""
    trials = []
    for setting in settings:
        trials.append(trial(reference, setting)._replace(curves={}))
        row = trials[-1].row
        if row["status"] == "refused" or (to_floor and row["error"] <= 3 * reference.floor):
            break
    return trials


def step_ladder(reference: Reference, method: Method, ratio: float, depth: int = 64) -> list[Trial]:
    """Steps around the problem's own, from too coarse down to rounding or to a limit of work."""
    subject = reference.subject
    finest = subject.dt / (depth if subject.size < LARGE else 2)
    top = min(8 * subject.dt, subject.length / 4)
    count = max(math.floor(math.log(top / finest, ratio) + 1e-9), 3) + 1

    def rung(k: int) -> Setting:
        return Setting(method, top / ratio**k)

    trials, k = descend(reference, map(rung, range(count)), True), -1
    # A method of high order may be near rounding already at the top.
    while trials[0].row["error"] < 1e-4 and rung(k).dt <= subject.length / 4:
        trials, k = descend(reference, [rung(k)], False) + trials, k - 1
    return trials
