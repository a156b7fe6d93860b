"""The largest step that each method can take."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..methods import Method
from ..options import positive
from ..problem import Problem
from .amplification import largest_step, stability_function
from .equilibria import Spectrum, linearise, peak_speed, settle, speed
from .reference import Error, Reference
from .stability_figures import map_panel, region_panel, steps_panel
from .step_search import Judge, largest_right, measure_local_limit, search_from_start
from .study import Study, failure_notes, settings_of
from .subject import Methods, Subject, positive_values, sweep
from .trials import Row

FLAT = "euler heun rk4"
CURVED = "euler heun rk4 lie_euler rkmk4"
MAP_STEPS = 24
MARGIN = 0.8
ATTRACTION = {
    "attracts": "The manifold attracts there: a classical method's defect dies out.",
    "attracts in part": "The manifold attracts in some directions only: part of a classical "
    "method's defect stays for good.",
    "neutral": "The manifold neither attracts nor repels there: a classical method's defect stays.",
    "repels": "The manifold repels there: a classical method leaves it at any step.",
}


def _limits(
    judge: Judge,
    dts: list[float] | None,
    rest: np.ndarray | None,
    spectrum: Spectrum | None,
    seed: int,
    method: Method,
) -> tuple[list[Row], Row]:
    rows = search_from_start(judge, method, dts)
    found: Row = {"method": method.name, "from_start": largest_right(rows)}
    diverged = (row["dt"] for row in rows if row["status"] == "diverged")
    found["diverges_at"] = min(diverged, default=math.nan)
    found |= dict.fromkeys(("measured", "predicted", "along", "across", "real_interval"), math.nan)
    if all(row["status"] in ("refused", "failed") for row in rows):
        return rows, found
    if rest is not None and spectrum is not None:
        safe = 0.3 / spectrum.radius if spectrum.radius else judge.subject.dt
        found["measured"] = measure_local_limit(judge.reference, method, rest, safe, seed)
    try:
        factor = stability_function(method)
        found["real_interval"] = largest_step(factor, np.array([-1.0]))
    except Exception:  # a splitting or a step function may be tied to its own flow
        return rows, found
    if spectrum is not None:
        found["along"] = largest_step(factor, spectrum.active(spectrum.along))
        if len(spectrum.across) and not method.keeps_manifold:
            found["across"] = largest_step(factor, spectrum.active(spectrum.across))
        found["predicted"] = float(np.fmin(found["along"], found["across"]))
    return rows, found


def _read_over(over: Any) -> tuple[str, list[tuple[float, Subject]]]:
    try:
        name, values, make = over
        numbers = [(float(value), value) for value in values]
    except (TypeError, ValueError):
        numbers = []
    if not numbers or not callable(make):
        raise ValueError("over must be (name, numbers, a function from one number to a Problem)")
    return str(name), [(number, Subject(make(value))) for number, value in numbers]


def _map_rows(
    methods: list[Method], dts: Any, error: Error, allowed: float, item: tuple[float, Subject]
) -> list[Row]:
    reference = Reference(item[1], None, error)
    judge = Judge(reference, settle(reference) is not None, allowed)
    return [{"value": item[0]} | judge(method, dt) for method in methods for dt in dts]


def _advice(summary: pd.DataFrame, frame: pd.DataFrame) -> str:
    limits = summary[["from_start", "measured"]].min(axis=1)[summary["from_start"].notna()]
    if not (limits > 0).any():
        return (
            "No method was right and stable at any step tried. Try a smaller dt or a shorter span."
        )
    best = limits.idxmax()
    advice = (
        f"{best} allows the largest step, {limits[best]:.4g}; stay under "
        f"{MARGIN * limits[best]:.3g} to leave a margin."
    )
    wrong = frame[(frame["status"] == "wrong") & (frame["final_defect"].between(1e-300, 1e-10))]
    if len(wrong):
        names = ", ".join(wrong["method"].unique())
        advice += f" Past the limit a run can end on the manifold and still be wrong ({names})."
    return advice


def stability(
    problem: Problem,
    methods: Methods = None,
    *,
    dt: float | None = None,
    dts: Any = None,
    allowed: float = 0.05,
    over: Any = None,
    equilibrium: Any = None,
    seed: int = 0,
    reference: Any = None,
    error: Error = None,
    executor: Any = None,
) -> Study:
    """Find each method's largest good step, from the start and at the equilibrium.

    A run is "right" if its error and final defect are within `allowed`. Where the flow settles,
    it must also come to rest, and its error is by default that of the final observables, or with
    none that of the final state. Otherwise it is "wrong", or "diverged".

    Parameters
    ----------
    problem, methods, reference, error, executor
        As for `compare`. Every method takes fixed steps here.
    dt : float, optional
        Where the search begins; the problem's step by default.
    dts : array_like, optional
        Try exactly these steps from the start.
    allowed : float
    over : (name, values, function), optional
        Also map the verdicts over the step and one parameter: ``function(value)`` is a Problem.
    equilibrium : state, optional
        Where to find the local limits. By default, where the flow settles, if it does.
    seed : int
        For the perturbation.

    Returns
    -------
    Study
        `frame` has each step tried, with its verdict as `status`. `summary` has `from_start`, up
        to which every step was right, and the first that `diverges_at`; the local limit `measured`
        with a perturbation of 1e-7; the one `predicted` from the modes `along` and `across` the
        manifold; the method's `real_interval`; and whether the `manifold` attracts. `tables` has
        the "spectrum" and the "map".
    """
    subject, allowed = Subject(problem, dt), positive("allowed", allowed)
    chosen = subject.methods(methods, FLAT, CURVED)
    dts = None if dts is None else positive_values("dts", dts)
    parameter, family = ("", []) if over is None else _read_over(over)
    truth = Reference(subject, reference, error)
    rest = settle(truth)
    judge = Judge(truth, rest is not None, allowed)
    if equilibrium is not None:
        rest = subject.pack(subject.state("equilibrium", equilibrium))
        if not speed(subject, rest) <= 1e-8 * peak_speed(truth):
            raise ValueError(
                f"equilibrium is not one: the field there is {speed(subject, rest):.3g}"
            )
    spectrum = None if rest is None else linearise(subject, rest, max(truth.scales))

    results = sweep(
        partial(_limits, judge, dts, rest, spectrum, seed), chosen, executor, "stability"
    )
    frame = pd.DataFrame([row for rows, _ in results for row in rows])
    frame["message"] = frame.pop("message")
    summary = pd.DataFrame([found for _, found in results]).set_index("method")
    panels, tables = {"steps": steps_panel(frame, summary)}, {}
    notes = truth.notes + failure_notes(frame, ("failed", "refused"))
    if spectrum is None:
        notes.append("The flow does not settle, so there is no local limit to give.")
    else:
        if subject.space.curved:
            summary["manifold"] = spectrum.attraction
        notes.append(
            f"At the equilibrium the fastest rate is {spectrum.radius:.5g}. "
            + ATTRACTION.get(spectrum.attraction, "")
        )
        modes = np.concatenate(spectrum)
        kinds = ["along"] * len(spectrum.along) + ["across"] * len(spectrum.across)
        tables["spectrum"] = pd.DataFrame({"mode": kinds, "real": modes.real, "imag": modes.imag})
        for method, (_, found) in zip(chosen, results, strict=True):
            if not math.isnan(found["predicted"]):
                step = found["predicted"] if 0 < found["predicted"] < math.inf else subject.dt
                panels[f"region {method.name}"] = region_panel(
                    method.name, stability_function(method), spectrum, step, found["real_interval"]
                )
    if family:
        middle = summary["from_start"].fillna(subject.dt)
        steps = dts or np.geomspace(middle.min() / 8, middle.max() * 8, MAP_STEPS).tolist()
        maps = sweep(partial(_map_rows, chosen, steps, error, allowed), family, executor, "map")
        tables["map"] = grid = pd.DataFrame([row for rows in maps for row in rows])
        panels |= {f"map {m.name}": map_panel(grid, m.name, parameter) for m in chosen}
    settings = settings_of(subject, chosen, dts=dts, allowed=allowed, seed=seed, **truth.settings)
    if judge.settles:
        by_observables = judge.targets and error is None
        settings["error"] = (
            f"of the final {', '.join(judge.targets) if by_observables else 'state'}"
        )
    return Study(
        "stability", settings, frame, summary, _advice(summary, frame), notes, tables, panels
    )
