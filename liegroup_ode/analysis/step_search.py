"""Searches for a method's largest step: from the start, and at an equilibrium."""

import math
from collections.abc import Callable

import numpy as np

from ..methods import Method
from ..solution import Solution
from .equilibria import peak_speed, speed
from .perturbations import random_tangent
from .reference import Reference, states_of
from .subject import LARGE
from .trials import Row, outcome, refusal

RATIO, BISECTIONS = 2**0.5, 6
BEYOND = 6  # steps tried past the first bad one, to show what follows
STILL = 1e-3  # of the peak speed
PERTURBATION, GROWTH, LOCAL_STEPS = 1e-7, 100, 1000


def _boundary(good: float, bad: float, is_good: Callable[[float], bool], rounds: int) -> float:
    for _ in range(rounds):
        middle = math.sqrt(good * bad)
        good, bad = (middle, bad) if is_good(middle) else (good, middle)
    return good


class Judge:
    """Calls a run right, wrong or diverged.

    A flow that settles is judged by where it ends: the run must come to rest with the true
    observables, since it may rightly end elsewhere on a set of equivalent equilibria. Any other
    flow is judged by its error along the path.
    """

    def __init__(self, reference: Reference, settles: bool, allowed: float) -> None:
        self.reference, self.settles, self.allowed = reference, settles, allowed
        self.subject = subject = reference.subject
        self.targets: dict[str, tuple[np.ndarray, float]] = {}
        if not settles:
            return
        end = reference.states[-1]
        self.at_rest = STILL * peak_speed(reference) + 3 * speed(subject, subject.pack(end))
        args = subject.problem.args
        for name, function in subject.problem.flow.observables.items():
            first = np.asarray(function(subject.t0, subject.start.value, *args), dtype=complex)
            last = np.asarray(function(subject.t1, end, *args), dtype=complex)
            if size := max(abs(first).max(), abs(last).max()):
                self.targets[name] = last, size

    def _run(self, method: Method, dt: float) -> Solution:
        subject = self.subject
        if not self.settles:
            return subject.solve(method, dt=dt, t_eval=self.reference.times)
        # Whole steps only: a short last one would damp the very oscillation that is looked for.
        end = subject.t0 + subject.direction * dt * math.ceil(subject.length / dt - 1e-9)
        return subject.solve(
            method, None, (subject.t0, end), dt=dt, save="final", check_start=False
        )

    def _error(self, run: Solution) -> float:
        reference = self.reference
        if not self.settles:
            return float(reference.errors(states_of(run)).max())
        if reference.measure or not self.targets:
            measure = reference.measure or reference.distance
            return float(abs(measure(run.final, reference.states[-1])))
        misses = [
            abs(run.observed[k][-1] - x).max() / size for k, (x, size) in self.targets.items()
        ]
        return float(np.max(misses))

    def __call__(self, method: Method, dt: float) -> Row:
        row: Row = {"method": method.name, "dt": dt, "status": "", "error": math.nan}
        row["final_defect"] = math.nan
        try:
            run = self._run(method, dt)
        except Exception as error:
            return row | refusal(error)
        row |= outcome(self.reference, run)
        if row["status"] != "ok":
            return row
        row |= {"error": self._error(run), "final_defect": float(run.final_defect)}
        seen = {k: x[-1] for k, x in run.observed.items() if k in self.targets and x.ndim == 1}
        row |= {f"final_{name}": value for name, value in seen.items()}
        faults = [
            f"its {name.removeprefix('final_')} is above {self.allowed:g}"
            for name in ("error", "final_defect")
            if not row[name] <= self.allowed
        ]
        if self.settles and not speed(self.subject, self.subject.pack(run.final)) <= self.at_rest:
            faults.append("it does not come to rest")
        return row | {"status": "wrong" if faults else "right", "message": "; ".join(faults)}


def search_from_start(judge: Judge, method: Method, dts: list[float] | None) -> list[Row]:
    """The verdicts on `dts`, or on steps that close in on the first bad one; smallest first."""
    subject, tried = judge.subject, {}

    def status(dt: float) -> str:
        if dt not in tried:
            tried[dt] = judge(method, dt)
        return tried[dt]["status"]

    def climb(step: float, passes: Callable[[float], bool], rungs: float) -> float:
        """Up to the first step that does not pass, which is returned; then close in on it."""
        while (step := step * RATIO) <= subject.length and (rungs := rungs - 1) >= 0:
            if not passes(step):
                _boundary(step / RATIO, step, passes, BISECTIONS)
                break
        return step

    if dts:
        return [judge(method, dt) for dt in dts[::-1]]
    step = start = min(subject.dt, subject.length / 4)
    finest = start / (256 if subject.size < LARGE else 8)
    while status(step) not in ("right", "refused") and step > finest:
        step /= 2
    if status(step) == "right":
        step = climb(step, lambda dt: status(dt) == "right", math.inf)
    if step <= subject.length and status(step) == "wrong":
        rungs = BEYOND if method.keeps_manifold else 4 * BEYOND
        step = climb(step, lambda dt: status(dt) != "diverged", rungs)
    if step <= subject.length and status(step) == "diverged":
        status(step * RATIO)
    return [tried[dt] for dt in sorted(tried)]


def largest_right(rows: list[Row]) -> float:
    """The largest step up to which every one tried was right."""
    largest = math.nan
    for row in rows:
        if row["status"] != "right":
            break
        largest = row["dt"]
    return largest


def measure_local_limit(
    reference: Reference, method: Method, rest: np.ndarray, safe: float, seed: int
) -> float:
    """The step beyond which a perturbation of the equilibrium grows. `safe` is a small step."""
    subject, rng = reference.subject, np.random.default_rng(seed)
    tangent = method.keeps_manifold
    push = random_tangent(subject, rest, rng) if tangent else rng.standard_normal(subject.size)
    size = PERTURBATION * max(reference.scales)
    start = subject.unpack(rest + size * push / np.linalg.norm(push))

    def is_stable(dt: float) -> bool:
        # Below `safe` the time stays the same, or a mode that truly grows would have none to do so.
        span = subject.t1, subject.t1 + subject.direction * LOCAL_STEPS * max(dt, safe)
        run = subject.solve(method, start, span, dt=dt, save="final", check_start=False)
        with np.errstate(all="ignore"):
            distance = np.linalg.norm(subject.pack(run.final) - rest)
        return run.success and bool(distance < GROWTH * size)

    good = next((safe / 2**k for k in range(5) if is_stable(safe / 2**k)), 0.0)
    if not good:
        return 0.0
    for _ in range(12):
        if not is_stable(2 * good):
            return _boundary(good, 2 * good, is_stable, BISECTIONS + 2)
        good *= 2
    return math.inf
