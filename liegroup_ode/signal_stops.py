"""The times at which a field reaches the samples of its signals, found by listening to it.

It may read a signal at any function of time: `u((t - 1) / 2)`, `u(t % 3)`, or only in one branch.
So the span is split until each read is linear in t, or nearly so, or far from every sample.
"""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .jit.tracing.lookups import heard_reads
from .signals import Signal
from .stepping.records import EPSILON

GOLDEN = (5**0.5 - 1) / 2  # its multiples hide no period
PROBES, PROBES_OF_BRANCHES = 2, 128  # inside the span, to begin with
MAX_CALLS = 200_000
NEARLY_LINEAR = 1 / 32


class Stops(NamedTuple):
    times: np.ndarray | None = None
    blur: float = 0.0  # how far rounding may have moved them

    def equals(self, other: "Stops") -> bool:
        return np.array_equal(self.times, other.times)  # type: ignore[arg-type]


NO_STOPS = Stops()


def merged(found: Sequence[Stops]) -> Stops:
    """Stops within each other's blur become one."""
    arrays = [stops.times for stops in found if stops.times is not None]
    if not arrays:
        return NO_STOPS
    times, blur = np.unique(np.concatenate(arrays)), max(stops.blur for stops in found)
    return Stops(times[np.diff(times, prepend=-np.inf) > blur / 4], blur)


class _Probe(NamedTuple):
    t: float
    tables: tuple[int, ...]  # the signal of each read, by the id of its times
    reads: tuple[float, ...]


class _TooManyCalls(Exception):
    pass


class _Search:
    def __init__(
        self, signals: Sequence[Signal], field: Callable[..., Any], y: Any, length: float
    ) -> None:
        self.scale = 1e-3 * length  # of times near zero
        self.tables, self.field, self.y = {id(x.t): x.t for x in signals}, field, y
        self.unheard, self.calls = set(self.tables), 0
        self.found: list[Stops] = []

    def probe(self, t: float, y: Any = None) -> _Probe:
        self.calls += 1
        if self.calls > MAX_CALLS:
            raise _TooManyCalls
        heard: list[tuple[int, float]] = []
        token = heard_reads.set(heard)
        try:
            with suppress(Exception):  # a point outside its domain
                self.field(t, self.y if y is None else y)
        finally:
            heard_reads.reset(token)
        heard = [(table, read) for table, read in heard if table in self.tables and read == read]
        self.unheard.difference_update(table for table, _ in heard)
        return _Probe(t, tuple(x for x, _ in heard), tuple(x for _, x in heard))

    def scan(self, first: _Probe, last: _Probe, count: int) -> None:
        length = last.t - first.t
        rounding = 4 * EPSILON * max(abs(first.t), abs(last.t), self.scale)
        if abs(length) <= rounding:  # a jump in a read, or a branch
            self.found.append(Stops(np.array([last.t]), 4 * rounding))
            return
        shares = sorted(k * GOLDEN % 1 for k in range(1, count + 1))
        probes = [first, *(self.probe(first.t + share * length) for share in shares), last]
        if all(probe.tables == first.tables for probe in probes):
            reads = zip(*(probe.reads for probe in probes), strict=True)
            times = np.array([probe.t for probe in probes])
            plans = [self._plan(first.tables, i, times, np.array(x)) for i, x in enumerate(reads)]
            if None not in plans:
                self.found += [plan() for plan in plans if plan]
                return
        for pair in pairwise(probes):
            self.scan(*pair, PROBES)

    def _plan(
        self, tables: tuple[int, ...], i: int, t: np.ndarray, read: np.ndarray
    ) -> Callable[[], Stops] | None:
        """How to find when read i passes the samples, or None if the stretch must be split."""
        samples, change = self.tables[tables[i]], read[-1] - read[0]
        rate = change / (t[-1] - t[0])
        rate = 1.0 if abs(rate - 1) < 1e-12 else rate
        bend = np.abs(read - read[0] - rate * (t - t[0])).max()
        noise = 8 * EPSILON * (np.abs(read).max() + abs(rate) * np.abs(t).max())
        margin = noise + (2 * bend if bend > noise else 0)
        near = samples[slice(*np.searchsorted(samples, (read.min() - margin, read.max() + margin)))]
        if not len(near) or np.ptp(read) <= noise:
            return lambda: Stops(samples[:0])
        if (read == t).all():
            return lambda: Stops(near)
        if bend > max(noise, NEARLY_LINEAR * abs(change)):
            return None
        blur = 2 * noise / abs(rate)
        if bend <= noise:
            return lambda: Stops(t[0] + (near - read[0]) / rate, blur)
        passed = near[(near - read[0]) * (near - read[-1]) <= 0]
        return lambda: Stops(np.array([self._root(i, x, t[0], t[-1], blur) for x in passed]), blur)

    def _root(self, i: int, sample: float, a: float, b: float, blur: float) -> float:
        from scipy.optimize import brentq

        def gap(t: float) -> float:
            reads = self.probe(t).reads
            return reads[i] - sample if i < len(reads) else 0.0

        return brentq(gap, a, b, xtol=blur / 4, disp=False)


@np.errstate(all="ignore")
def signal_stops(
    signals: Sequence[Signal],
    field: Callable[[float, Any], Any],
    span: tuple[float, float],
    points: Sequence[tuple[float, Any]],
    may_branch: bool,
) -> Stops:
    """`points` holds the start, and then a time with another state."""
    (_, y0), (t, other) = points
    search = _Search(signals, field, y0, abs(span[1] - span[0]))
    try:
        first, last = map(search.probe, span)
        search.scan(first, last, PROBES_OF_BRANCHES if may_branch else PROBES)
        here, there = search.probe(t), search.probe(t, other)
        problem = "the state" * (here.tables == there.tables and here.reads != there.reads)
    except _TooManyCalls:
        problem = "t in too intricate a way"
    if problem:
        warnings.warn(
            f"a Signal is read at a time that depends on {problem}, so steps cannot land on its "
            "samples and may pass over a short pulse; give tstops or max_step",
            stacklevel=2,
        )
    return merged([*search.found, *(Stops(search.tables[key]) for key in search.unheard)])
