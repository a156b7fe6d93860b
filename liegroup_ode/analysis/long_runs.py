"""How the defect and the invariants drift over a long run."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..ensemble import solve_ensemble
from ..inputs import Batch
from ..jit import Tree, tree_map
from ..methods import Method
from ..options import positive
from ..problem import Problem
from .drawing import Panel, colour, curves
from .growth import crossing_time, fit_growth
from .perturbations import nearby_starts, own_size
from .reference import Error, Reference
from .study import Study, failure_notes, settings_of
from .subject import Methods, Subject, sweep
from .trials import Row, Setting, failure, refusal, trial

FLAT = "euler rk4 gauss4"
CURVED = "euler rk4 lie_euler rkmk4"
WORK, STEPS = 1.5e8, (2000, 10**6)  # the default run has WORK / size^2 steps, within these bounds
SUMMARY = ["law", "exponent", "rate", "uncertainty", "peak", "final", "crossing", "status"]
Curve = tuple[np.ndarray, np.ndarray, float]  # elapsed times, peaks of each member, own size


def _long_runs(
    subject: Subject, starts: list[Tree], truth: Reference | None, setting: Setting
) -> tuple[dict[str, Curve], Row]:
    problem, options = subject.problem, setting.options(subject)
    options.pop("max_steps", None)  # the user asked for a long run
    try:
        runs = solve_ensemble(
            problem.flow, problem.t_span, tree_map(lambda *x: Batch(np.stack(x)), *starts),
            args=problem.args, method=setting.method, tstops=problem.tstops, save="log",
            save_states=False, on_failure="return", **options,
        )  # fmt: skip
    except Exception as error:
        return {}, refusal(error)
    t, found = abs(runs.t - subject.t0), {}
    if subject.space.curved:
        found["defect"] = t, np.array(runs.peak_defect), 1.0
    for name, peaks in (runs.peak_drift or {}).items():
        size = own_size(subject, problem.flow.invariants[name])
        found[name] = t, peaks.reshape(*peaks.shape[:2], -1).max(axis=2), size
    if truth is not None and (path := trial(truth, setting).curves):
        found["error"] = abs(path["t"] - subject.t0), path["error"][None], 1.0
    failed = np.flatnonzero(~runs.success)
    if not len(failed):
        return found, {"status": "ok", "message": ""}
    first = runs[failed[0]]
    message = f"{len(failed)} of {len(runs)} runs stopped; {first.message}"
    return found, failure(first) | {"message": message}


def _spread(t: np.ndarray, peaks: np.ndarray) -> pd.DataFrame:
    members = pd.DataFrame(peaks)
    columns = {"t": t, "drift": members.median(), "low": members.min(), "high": members.max()}
    return pd.DataFrame(columns).query("t > 0").dropna()


def _panel(frame: pd.DataFrame, quantity: str) -> Panel:
    def draw(ax: Any) -> None:
        rows = frame[frame["quantity"] == quantity]
        label = quantity if quantity in ("defect", "error") else f"drift of {quantity}"
        curves(rows, "t", "drift", ("elapsed time", label), markers=False)(ax)
        ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
        for method, x in rows[(rows["low"] > 0) & (rows["high"] < 1e100)].groupby("method"):
            ax.fill_between(
                x["t"], x["low"], x["high"], color=colour(str(method)), alpha=0.15, lw=0
            )

    return draw


def _advice(rows: pd.DataFrame, tolerance: float, horizon: float) -> str:
    finished = rows[rows["status"] == "ok"].groupby("method", sort=False)
    methods = finished.agg(crossing=("crossing", "min"), peak=("peak", "max"))
    if methods.empty:
        return "No method finished the run. Try a smaller dt or a shorter horizon."
    best = methods.sort_values(["crossing", "peak"], ascending=[False, True]).iloc[0]
    if best["peak"] > tolerance:
        return (
            f"Every method drifts past {tolerance:g} within the run. {methods['peak'].idxmin()} "
            f"drifts least, by {methods['peak'].min():.1e}; use a smaller dt to do better."
        )
    future = "none of its drifts grows"
    if math.isfinite(best["crossing"]):
        future = f"by the fitted laws it would until t = {best['crossing']:.2g}"
    return (
        f"{best.name} stays within {tolerance:g} over the whole run of {horizon:.4g}, and {future}."
    )


def drift(
    problem: Problem,
    methods: Methods = None,
    *,
    dt: float | None = None,
    rtol: float = 1e-6,
    horizon: float | None = None,
    starts: Any = None,
    tolerance: float = 1e-6,
    seed: int = 0,
    reference: Any = None,
    error: Error = None,
    executor: Any = None,
) -> Study:
    """Follow the defect and each invariant over a long run, and name the law of their growth.

    Parameters
    ----------
    problem, methods, dt, rtol, executor
        As for `compare`.
    horizon : float, optional
        The length of the runs. By default a million steps for a tiny state and fewer for a larger
        one, but at least the problem's span.
    starts : int or list of states, optional
        The problem's start and others about 1% from it on the manifold, or exactly these. By
        default 32 for a tiny state, and otherwise 8.
    tolerance : float
        The drift whose time of crossing is wanted.
    seed : int
        For the starts.
    reference, error
        As for `compare`. With either, the error from the problem's start is followed too; so it
        is for a flow with no manifold and no invariant.

    Returns
    -------
    Study
        `frame` has the median `drift` of the ensemble over time, between `low` and `high`.
        `summary`, indexed by method and quantity, has the `law` ("bounded", "square root",
        "linear", "faster than linear", "exponential", "saturated" or "self-correcting"), its
        `exponent` or `rate` with their `uncertainty`, the `peak` and `final` drift, and the elapsed
        time of `crossing`, which is extrapolated if it lies beyond the horizon.
    """
    given, tolerance = Subject(problem, dt), positive("tolerance", tolerance)
    rtol, steps = positive("rtol", rtol), float(np.clip(WORK / given.size**2, *STEPS))
    # With nothing else to follow it is the error, and a computed reference does not last long.
    only_error = not (given.space.curved or problem.flow.invariants)
    usual = given.length if only_error else max(given.length, round(steps) * given.dt)
    horizon = usual if horizon is None else positive("horizon", horizon)
    span = given.t0, given.t0 + given.direction * horizon
    subject = Subject(problem.replace(t_span=span), given.dt)
    chosen: list[Method] = subject.methods(methods, FLAT, CURVED)
    states, truth = nearby_starts(subject, starts, seed), None
    if reference is not None or error is not None or only_error:
        if reference is not None and not callable(reference):
            raise TypeError("for drift, reference must be a function of time")
        times = given.t0 + given.direction * np.geomspace(min(given.dt, horizon / 10), horizon, 200)
        truth = Reference(subject, reference, error, times)
    settings = [Setting(m, rtol=rtol) if m.adaptive else Setting(m, given.dt) for m in chosen]
    results = sweep(partial(_long_runs, subject, states, truth), settings, executor, "drift")

    frames, rows = [], []
    for method, (found, ending) in zip(chosen, results, strict=True):
        if not found:
            rows.append({"method": method.name, "quantity": "all", "law": "undecided"} | ending)
        for quantity, (t, peaks, size) in found.items():
            names, growth = (
                {"method": method.name, "quantity": quantity},
                fit_growth(t, peaks, size),
            )
            frames.append(curve := _spread(t, peaks).assign(**names))
            when = crossing_time(
                curve["t"].to_numpy(), curve["drift"].to_numpy(), growth, tolerance
            )
            final = curve["drift"].iloc[-1] if ending["status"] == "ok" else math.nan
            sizes = {"peak": curve["drift"].max(), "final": final, "crossing": when}
            rows.append(names | growth._asdict() | sizes | ending)
    if not frames:
        raise ValueError(f"no method could run: {results[0][1]['message']}")
    frame = pd.concat(frames, ignore_index=True)[
        ["method", "quantity", "t", "drift", "low", "high"]
    ]
    table = pd.DataFrame(rows)
    more = {"rtol": rtol, "starts": len(states), "seed": seed, "tolerance": tolerance}
    return Study(
        "drift",
        settings_of(subject, chosen, **more, **(truth.settings if truth else {})),
        frame,
        table.set_index(["method", "quantity"])[SUMMARY],
        _advice(table, tolerance, horizon),
        (truth.notes if truth else []) + failure_notes(table, ("diverged", "failed", "refused")),
        panels={name: _panel(frame, name) for name in frame["quantity"].unique()},
    )
