"""Show SciPy the roots of an event that lie between two ends of a step with the same sign.

SciPy looks for one root a step. So a step that holds several is handed to it in pieces, on that
step's own interpolant, and the cuts are taken out of the result again. The steps do not change.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.integrate import BDF, LSODA, DenseOutput, OdeSolution, OdeSolver
from scipy.integrate._ivp.ivp import OdeResult

from ..stepping.events import INNER, MAX_SAMPLES, SAME_TIME, may_hide_roots, next_end, next_reach
from .call import Call
from .screening import is_pure

Sample = tuple[float, list[float]]  # a time, and the value of each event there


class RootSearch:
    """For one call. An event with a side effect is left out: it must not see extra calls."""

    def __init__(self, call: Call) -> None:
        self.call, self.events = call, [g for g in call.events or () if is_pure(call, g)]
        self.cuts: list[float] = []
        self.reach = 0.0

    def solver(self) -> type[OdeSolver]:
        """The class to give SciPy as its method."""
        if not self.events:
            return self.call.solver
        return type("Cutting", (_CuttingSolver,), {"search": self})

    def without_cuts(self, result: OdeResult) -> OdeResult:
        if self.cuts and self.call.t_eval is None:
            kept = self._are_ends(result.t)
            result.t, result.y = result.t[kept], result.y[:, kept]
        if self.events and result.sol is not None:
            kept = self._are_ends(result.sol.ts)
            steps = [result.sol.interpolants[i] for i in np.flatnonzero(kept[1:])]
            is_multistep = self.call.solver in (BDF, LSODA)
            result.sol = OdeSolution(result.sol.ts[kept], steps, alt_segment=is_multistep)
        return result

    def _are_ends(self, times: np.ndarray) -> np.ndarray:
        return np.append(~np.isin(times[:-1], self.cuts), True)

    def cut(self, step: DenseOutput) -> list[float]:
        """Times that leave each event at most one root between neighbours, the earliest last."""
        with np.errstate(all="ignore"):
            samples = self._scan(step)
        times = {t for k in range(len(self.events)) for t in _between_roots(samples, k)}
        self.cuts += times
        return sorted(times, reverse=bool(step.t > step.t_old))

    def _scan(self, step: DenseOutput) -> list[Sample]:
        """Sample the step in order, as the compiled loop does: see `stepping.events`."""
        self.reach = self.reach or abs(step.t - step.t_old)
        done: list[Sample] = []
        start = step.t_old
        while start != step.t:
            stop = next_end(start, step.t, self.reach)
            done[-1:], start = self._scan_stretch(step, start, stop), stop
        return done

    def _scan_stretch(self, step: DenseOutput, start: float, stop: float) -> list[Sample]:
        left, right, *inner = self._samples(step, (start, stop, *_inner(start, stop)))
        done, ahead, samples, longest = [left], [right], 0, 0.0
        while ahead:
            left, right = done[-1], ahead[-1]
            a, b = left[0], right[0]
            if samples < MAX_SAMPLES and abs(b - a) > SAME_TIME * max(abs(a), abs(b)):
                (first, second), inner = inner or self._samples(step, _inner(a, b)), []
                samples += 2
                if any(map(may_hide_roots, left[1], first[1], second[1], right[1])):
                    ahead += second, first
                    continue
            done.append(ahead.pop())
            longest = max(longest, abs(b - a))
        self.reach = next_reach(self.reach, abs(stop - start), longest, samples)
        return done

    def _samples(self, step: DenseOutput, times: Sequence[float]) -> list[Sample]:
        return [
            (t, [_value(g, t, y, self.call.args) for g in self.events])
            for t, y in zip(times, step(np.array(times)).T, strict=True)
        ]


def _value(event: Callable[..., Any], t: float, y: np.ndarray, args: tuple[Any, ...]) -> float:
    try:
        return float(np.asarray(event(t, y.copy(), *args)).item())
    except (ArithmeticError, TypeError, ValueError):  # SciPy might never have asked for this point
        return math.nan


def _inner(a: float, b: float) -> list[float]:
    return [a + share * (b - a) for share in INNER]


def _between_roots(samples: list[Sample], k: int) -> list[float]:
    """SciPy would count a zero on both sides of a cut, so only the step's ends may be zeros."""
    if len(samples) <= 2:
        return []
    first, *inside, last = ((t, np.sign(values[k])) for t, values in samples)
    signs = [first, *(sample for sample in inside if abs(sample[1]) == 1), last]
    return [t for (_, before), (t, after) in pairwise(signs) if abs(after - before) > 0][:-1]


class _CuttingSolver(OdeSolver):
    """The call's solver as `scipy.integrate.solve_ivp` uses it, stopping also at each cut."""

    search: RootSearch

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self.whole = self.search.call.solver(*arguments, **options)
        self.t, self.direction = self.whole.t, self.whole.direction
        self.stops: list[float] = []

    nfev = property(lambda self: self.whole.nfev)
    njev = property(lambda self: self.whole.njev)
    nlu = property(lambda self: self.whole.nlu)

    def step(self) -> str | None:
        whole = self.whole
        if not self.stops:
            message = whole.step()
            if whole.status == "failed":
                self.status = whole.status
                return message
            self.interpolant = whole.dense_output()
            self.stops = [whole.t, *self.search.cut(self.interpolant)]
        self.t_old, self.t = self.t, self.stops.pop()
        self.y = self.interpolant(self.t) if self.stops else whole.y
        self.status = "running" if self.stops else whole.status
        return None

    def dense_output(self) -> DenseOutput:
        return self.interpolant
