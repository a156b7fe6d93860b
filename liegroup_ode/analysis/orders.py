"""The order of convergence, measured."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..methods import Method
from ..problem import Problem
from .drawing import Panel, colour, curves
from .reference import TIGHT, Error, Reference
from .study import ACCURACY, DEFECT, Goal, Study, failure_notes, settings_of
from .subject import LARGE, Methods, Subject, positive_values, sweep
from .trials import Setting, Trial, descend, step_ladder

FLAT = "euler heun rk4 rk45"
CURVED = "euler heun rk4 lie_euler rkmk2 rkmk4"

ABOVE_FLOOR = 30  # the floor then shifts an error by 3% at most
FLAT_SLOPE = 0.4  # of a stretch on which the error no longer falls
TAIL = 6  # points, in which such a stretch is looked for
STRAIGHT = 0.05  # how far log(error) may lie from the fitted line
MIN_POINTS = 3
SURE = 0.005  # a standard error of the order that needs no improving
SAME_ORDER = 0.5  # a fault in a method costs a whole order
DEFECT_FLOOR = 1e-14


class Fit(NamedTuple):
    order: float
    uncertainty: float
    used: np.ndarray  # positions in the arrays that were fitted
    stall: float = 0.0  # the level at which the error stopped falling, if above the floor


def fit_order(dts: np.ndarray, errors: np.ndarray, floor: float) -> Fit:
    """The slope of the finest straight stretch above the floor. `dts` must decrease."""
    usable = np.flatnonzero(np.isfinite(errors) & (errors > ABOVE_FLOOR * floor))
    x, y = np.log(dts[usable]), np.log(errors[usable])
    tails, stall = range(2, min(len(usable), TAIL) + 1), 0.0
    if any(np.polyfit(x[-n:], y[-n:], 1)[0] < FLAT_SLOPE for n in tails):
        # A floor of its own, such as a loose reference.
        above = y > y[-2:].max() + math.log(ABOVE_FLOOR)
        if above.sum() >= MIN_POINTS:
            usable, x, y, stall = usable[above], x[above], y[above], math.exp(y[-1])
    if len(usable) < MIN_POINTS:
        return Fit(math.nan, math.nan, usable[:0])

    def line(count: int) -> tuple[float, np.ndarray]:
        slope, offset = np.polyfit(x[-count:], y[-count:], 1)
        return slope, y[-count:] - slope * x[-count:] - offset

    def spread(count: int) -> float:
        residuals = line(count)[1]
        return math.sqrt(residuals @ residuals / (count - 2) / (count * x[-count:].var()))

    bends = {n: abs(line(n)[1]).max() for n in range(MIN_POINTS, len(usable) + 1)}
    count = max(n for n, bend in bends.items() if bend <= max(STRAIGHT, 2 * bends[MIN_POINTS]))
    # On a stretch that still bends, leaving out the coarsest point makes the slope surer.
    while count > MIN_POINTS and spread(count - 1) < 0.8 * spread(count) > SURE:
        count -= 1
    return Fit(line(count)[0], spread(count), usable[-count:], stall)


def _verdict(method: Method, fit: Fit, runs: pd.DataFrame, floor: float) -> str:
    if runs["error"].isna().all():
        return str(runs["status"].iloc[-1])
    if math.isnan(fit.order):
        return "exact to rounding" if runs["error"].max() <= ABOVE_FLOOR * floor else "undecided"
    if abs(fit.order - method.order) <= SAME_ORDER:
        return "as declared"
    if fit.uncertainty > SAME_ORDER / 2:
        return "undecided"
    return "below declared" if fit.order < method.order else "above declared"


def _ladder(reference: Reference, dts: list[float] | None, method: Method) -> list[Trial]:
    if dts:
        return descend(reference, [Setting(method, dt) for dt in dts], False)
    close = method.order > 2 and reference.subject.size < LARGE  # its straight stretch is short
    return step_ladder(reference, method, 2 ** (1 / math.ceil(method.order / 3)) if close else 2.0)


def _error_panel(frame: pd.DataFrame, summary: pd.DataFrame) -> Panel:
    def draw(ax: Any) -> None:
        curves(frame, "dt", "error", ("step", "error (wide line: fitted range)"))(ax)
        ax.margins(x=0.1)
        for method in summary["order"].dropna().sort_values().index:
            runs = frame[frame["fitted"] & (frame["method"] == method)]
            shade = colour(str(method))
            ax.plot(runs["dt"], runs["error"], color=shade, linewidth=6, alpha=0.25)
            ax.annotate(
                f"{summary['order'][method]:.2f}", (runs["dt"].iloc[-1], runs["error"].iloc[-1]),
                ((-22, 7), (4, -12))[len(ax.texts) % 2], textcoords="offset points",
                color=shade, fontsize="small",
            )  # fmt: skip

    return draw


def convergence(
    problem: Problem,
    methods: Methods = None,
    *,
    dt: float | None = None,
    dts: Any = None,
    reference: Any = None,
    error: Error = None,
    accuracy: float = ACCURACY,
    defect: float = DEFECT,
    executor: Any = None,
) -> Study:
    """Error and defect against the step, with the order fitted on the asymptotic range.

    Every method takes fixed steps here, an adaptive pair too.

    Parameters
    ----------
    problem, methods, reference, error, accuracy, defect, executor
        As for `compare`.
    dt : float, optional
        The default steps fall from 8 dt to dt / 64, or to rounding. The problem's own by default.
    dts : array_like, optional
        Exactly these steps.

    Returns
    -------
    Study
        `frame` has a row for each run; `fitted` marks the asymptotic range. `summary` has the
        `declared` and the measured `order`, its standard error `uncertainty`, the `points` fitted,
        the `defect_order` where the defect is above rounding, and a `verdict`.
    """
    subject, goal = Subject(problem, dt), Goal(accuracy, defect)
    chosen, curved = subject.methods(methods, FLAT, CURVED), subject.space.curved
    dts = None if dts is None else positive_values("dts", dts)
    truth = Reference(subject, reference, error)
    ladders = sweep(partial(_ladder, truth, dts), chosen, executor, "convergence")

    frames, rows, notes = [], [], truth.notes.copy()
    for method, trials in zip(chosen, ladders, strict=True):
        runs = pd.DataFrame([done.row for done in trials]).drop(columns="rtol")
        steps = runs["dt"].to_numpy()
        fit = fit_order(steps, runs["error"].to_numpy(), truth.floor)
        if fit.stall > TIGHT:
            notes.append(
                f"The error of {method.name} stops falling at {fit.stall:.1e}, and its order is "
                "fitted above that: the reference is loose, or the method is not consistent."
            )
        frames.append(runs.assign(fitted=runs.index.isin(fit.used)))
        rows.append({
            "method": method.name, "declared": method.order, "order": fit.order,
            "uncertainty": fit.uncertainty, "points": len(fit.used),
            "defect_order": fit_order(steps, runs["max_defect"].to_numpy(), DEFECT_FLOOR).order,
            "verdict": _verdict(method, fit, runs, truth.floor),
        })  # fmt: skip
    frame, summary = pd.concat(frames, ignore_index=True), pd.DataFrame(rows).set_index("method")

    warnings = [
        f"{row.Index} shows order {row.order:.2f}, not {row.declared}: check its coefficients, "
        "that the flow is smooth, and that the steps are small enough. "
        for row in summary[summary["verdict"] == "below declared"].itertuples()
    ]
    panels = {"error": _error_panel(frame, summary)}
    if curved:
        panels["defect"] = curves(frame, "dt", "max_defect", ("step", "peak defect"))
    return Study(
        "convergence",
        settings_of(subject, chosen, dts=dts, **vars(goal), **truth.settings),
        frame,
        summary,
        "".join(warnings) + goal.advice(frame, "steps", curved),
        notes + failure_notes(frame, ("failed", "refused")),
        panels=panels,
    )
