"""Accuracy against cost: each method at one setting, or over a range of them."""

from functools import partial
from typing import Any

import pandas as pd

from ..methods import Method
from ..options import positive
from ..problem import Problem
from ..stepping.progress import Progress
from .drawing import curves
from .reference import Error, Reference
from .study import ACCURACY, DEFECT, Goal, Study, failure_notes, settings_of
from .subject import LARGE, Methods, Subject, positive_values, sweep
from .trials import Setting, Trial, cost, descend, step_ladder, trial

FLAT = "euler heun rk4 rk45 dop853 scipy:RK45"
CURVED = "euler rk4 rk4:project scipy:RK45 lie_euler rkmk4"
RANGED_CURVED = "euler rk4 dop853 scipy:RK45 lie_euler rkmk4 rkmk45"
RTOLS = [10.0**-k for k in range(3, 13)]


def timed_frame(reference: Reference, trials: list[Trial]) -> pd.DataFrame:
    """The rows of these trials with their costs, timed one at a time."""
    rows = []
    with Progress(None, "timing") as progress:
        for i, done in enumerate(trials):
            progress.show(i / len(trials))
            last = {name: done.row[name] for name in ("status", "message")}
            first = {name: value for name, value in done.row.items() if name not in last}
            rows.append(first | cost(reference, done) | last)
    return pd.DataFrame(rows)


def compare(
    problem: Problem,
    methods: Methods = None,
    *,
    dt: float | None = None,
    rtol: float = 1e-6,
    reference: Any = None,
    error: Error = None,
    accuracy: float = ACCURACY,
    defect: float = DEFECT,
    executor: Any = None,
) -> Study:
    """Run each method once, and measure its error, defect, drift and cost.

    Parameters
    ----------
    problem : Problem
    methods : list of str or Method, optional
        By default, classical and Lie-group methods that suit the problem.
    dt : float, optional
        The step of the fixed-step methods; the problem's own by default.
    rtol : float
        The tolerance of the adaptive ones. Their atol is rtol / 100 of the start's largest entry.
    reference : callable, Solution or state, optional
        The true solution: a function of time, a run with dense output, or the final state. By
        default it is computed, and checked against a second run at another tolerance.
    error : callable, optional
        ``error(y, y_reference)`` gives a number. By default it is the Frobenius distance, relative
        to the largest size of the true solution; for a state of several parts, the largest.
    accuracy, defect : float
        The recommendation names the cheapest run whose error and peak defect are under these.
    executor : Executor or dask.distributed.Client, optional
        Where the untimed runs go; by default, to threads. Timed runs go one at a time, here.

    Returns
    -------
    Study
        `frame` has a row for each method: `error` (the largest along the path), `final_error`,
        `max_defect`, `final_defect`, ``drift_NAME`` for each invariant, `steps`, `evaluations`,
        `seconds` (without compilation), `status` and `message`. ``tables["curves"]`` has error,
        defect and drift over time.
    """
    subject, goal, rtol = Subject(problem, dt), Goal(accuracy, defect), positive("rtol", rtol)
    chosen, curved = subject.methods(methods, FLAT, CURVED), subject.space.curved
    truth = Reference(subject, reference, error)
    settings = [Setting(m, rtol=rtol) if m.adaptive else Setting(m, subject.dt) for m in chosen]
    trials = sweep(partial(trial, truth), settings, executor, "compare")
    frame = timed_frame(truth, trials)

    drifts = [f"drift_{name}" for name in problem.flow.invariants]
    paths = pd.concat(
        pd.DataFrame(done.curves, columns=["t", "error", "defect", *drifts], dtype=float).assign(
            method=done.row["method"]
        )
        for done in trials
    ).reset_index(drop=True)
    labels = {"defect": "defect (distance from the manifold)"} if curved else {}
    labels |= {"error": "error"} | {name: name.replace("_", " of ", 1) for name in drifts}
    panels = {y: curves(paths, "t", y, ("time", text), False, False) for y, text in labels.items()}
    hidden = ["message", "steps", "final_error"] + ["max_defect", "final_defect"] * (not curved)
    return Study(
        "compare",
        settings_of(subject, chosen, rtol=rtol, **vars(goal), **truth.settings),
        frame,
        frame.drop(columns=hidden).set_index("method"),
        goal.advice(frame, "seconds", curved),
        truth.notes + failure_notes(frame, ("diverged", "failed", "refused")),
        {"curves": paths},
        panels,
    )


def _range_of(reference: Reference, dts: Any, rtols: Any, method: Method) -> list[Trial]:
    if method.adaptive:
        usual = RTOLS if reference.subject.size < LARGE else RTOLS[::2]
        return descend(reference, [Setting(method, rtol=x) for x in rtols or usual], not rtols)
    if dts:
        return descend(reference, [Setting(method, dt) for dt in dts], False)
    return step_ladder(reference, method, 2.0, depth=16)


def work_precision(
    problem: Problem,
    methods: Methods = None,
    *,
    dt: float | None = None,
    dts: Any = None,
    rtols: Any = None,
    reference: Any = None,
    error: Error = None,
    accuracy: float = ACCURACY,
    defect: float = DEFECT,
    executor: Any = None,
) -> Study:
    """Error and defect against time and evaluations, for fixed-step and adaptive methods together.

    Parameters
    ----------
    problem, methods, reference, error, accuracy, defect, executor
        As for `compare`.
    dt : float, optional
        The default steps halve from 8 dt to dt / 16. The problem's own by default.
    dts, rtols : array_like, optional
        The steps of the fixed-step methods, and the tolerances (1e-3 to 1e-12) of the others.

    Returns
    -------
    Study
        `frame` has a row for each run, with the columns of `compare`. `summary` has each method's
        fastest run that met the goal, or failing that (`meets_goal` false) its most accurate.
    """
    subject, goal = Subject(problem, dt), Goal(accuracy, defect)
    chosen, curved = subject.methods(methods, FLAT, RANGED_CURVED), subject.space.curved
    dts = None if dts is None else positive_values("dts", dts)
    rtols = None if rtols is None else positive_values("rtols", rtols)
    truth = Reference(subject, reference, error)
    ranges = sweep(partial(_range_of, truth, dts, rtols), chosen, executor, "work-precision")
    frame = timed_frame(truth, [done for trials in ranges for done in trials])

    met, best = goal.met(frame), []
    for name, runs in frame.groupby("method", sort=False):
        costs = met["seconds"][met["method"] == name]
        best.append((costs if len(costs) else runs["error"].fillna(float("inf"))).idxmin())
    shown = ["method", "dt", "rtol", "error", *["max_defect"] * curved, "evaluations", "seconds"]
    summary = frame.loc[best, shown].assign(meets_goal=[i in met.index for i in best])
    measures = {"error": "error"} | ({"max_defect": "peak defect"} if curved else {})
    panels = {
        f"{y.removeprefix('max_')}_{x}": curves(frame, x, y, (x, text))
        for y, text in measures.items()
        for x in ("seconds", "evaluations")
    }
    return Study(
        "work_precision",
        settings_of(subject, chosen, dts=dts, rtols=rtols, **vars(goal), **truth.settings),
        frame,
        summary.set_index("method"),
        goal.advice(frame, "seconds", curved),
        truth.notes + failure_notes(frame, ("failed", "refused")),
        panels=panels,
    )
