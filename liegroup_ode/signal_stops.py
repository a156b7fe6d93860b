"""The times at which a field reaches the samples of its signals, found by listening to it.

It may read a signal at any function of time: `u((t - 1) / 2)`, `u(t % 3)`, or only in one branch.
So the span is split until each read is linear in t, or nearly so, or far from every sample.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .jit import tree_map
from .jit.tracing.lookups import heard_reads
from .signals import Signal
from .stepping.records import EPSILON

Span = tuple[float, float]

GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly
PROBES, MANY_PROBES = 2, 128  # inside the span, to begin with
FAR_STATES = (1.0, -1.0, 1e6, -1e6)  # from the start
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


class _Track:
    """One read of a signal with these samples, at the times t."""

    def __init__(self, samples: np.ndarray, t: np.ndarray, read: np.ndarray) -> None:
        self.samples, self.t, self.read = samples, t, read
        rate = (read[-1] - read[0]) / (t[-1] - t[0])
        self.rate = 1.0 if abs(rate - 1) < 1e-12 else rate
        self.bend = np.abs(read - read[0] - self.rate * (t - t[0])).max()
        self.noise = 8 * EPSILON * (np.abs(read).max() + abs(self.rate) * np.abs(t).max())
        self.is_linear = self.bend <= self.noise

    @property
    def blur(self) -> float:
        return 2 * self.noise / abs(self.rate)

    def samples_within(self, margin: float) -> np.ndarray:
        ends = self.read.min() - margin, self.read.max() + margin
        return self.samples[slice(*np.searchsorted(self.samples, ends))]

    def is_resolved(self, slopes: np.ndarray) -> bool:
        """Nearly linear, or out of the samples' reach. `slopes` are from inside the stretch."""
        length = abs(self.t[-1] - self.t[0])
        wander = self.bend + np.abs(slopes - self.rate).max() * length / 4
        nearly_linear = wander <= NEARLY_LINEAR * abs(self.rate) * length
        return self.is_linear or nearly_linear or not len(self.samples_within(4 * wander))


class _TooManyCalls(Exception):
    pass


class _Search:
    def __init__(
        self, signals: Sequence[Signal], field: Callable[..., Any], y: Any, span: Span
    ) -> None:
        self.span, self.scale = span, 1e-3 * abs(span[1] - span[0])  # the scale of times near zero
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

    def search(self, may_branch: bool) -> None:
        first, last = map(self.probe, self.span)
        rests = any(a == b for a, b in zip(first.reads, last.reads, strict=False))
        self._scan(first, last, MANY_PROBES if may_branch or rests else PROBES)

    def _rounding(self, first: _Probe, last: _Probe) -> float:
        return 4 * EPSILON * max(abs(first.t), abs(last.t), self.scale)

    def _scan(self, first: _Probe, last: _Probe, count: int = PROBES) -> None:
        length, rounding = last.t - first.t, self._rounding(first, last)
        if abs(length) <= rounding:  # a jump in a read, or a branch
            self.found.append(Stops(np.array([last.t]), 4 * rounding))
            return
        shares = sorted(k * GOLDEN % 1 for k in range(1, count + 1))
        probes = [first, *(self.probe(first.t + share * length) for share in shares), last]
        slopes = None
        if all(probe.tables == first.tables for probe in probes):
            t, reads = np.array([x.t for x in probes]), np.array([x.reads for x in probes]).T
            tracks = [
                _Track(self.tables[key], t, x) for key, x in zip(first.tables, reads, strict=True)
            ]
            # A sawtooth can look like a line at any few points, but not also close to them.
            if not all(track.is_linear for track in tracks):
                slopes = np.array([self._slopes(x, length) for x in probes[1:3]])
            if slopes is None or all(map(_Track.is_resolved, tracks, slopes.T)):
                self.found += [self._stops(i, track) for i, track in enumerate(tracks)]
                return
        if count == PROBES and (
            slopes is None or np.allclose(slopes[0], slopes[1], rtol=1e-3, atol=0)
        ):
            probes[1:-1] = self._bracket(first, last, 0 if slopes is None else slopes[0])
        for pair in pairwise(probes):
            if pair[0] is not pair[1]:
                self._scan(*pair)

    def _slopes(self, at: _Probe, length: float) -> np.ndarray:
        step = max(1e-7 * abs(length), 1e4 * self._rounding(at, at))
        near = self.probe(at.t + math.copysign(step, sum(self.span) / 2 - at.t))
        if near.tables != at.tables:
            return np.full(len(at.reads), np.inf)
        return np.subtract(near.reads, at.reads) / (near.t - at.t)

    def _bracket(self, first: _Probe, last: _Probe, slopes: Any) -> tuple[_Probe, _Probe]:
        """The two sides of a branch, or of a jump between lines with these slopes, by bisection."""

        def gap(a: _Probe, b: _Probe) -> float:
            if a.tables != b.tables:
                return math.inf
            return np.abs(np.subtract(b.reads, a.reads) - slopes * (b.t - a.t)).sum()

        while abs(last.t - first.t) > self._rounding(first, last):
            middle = self.probe((first.t + last.t) / 2)
            in_first_half = gap(first, middle) > gap(middle, last)
            first, last = (first, middle) if in_first_half else (middle, last)
        return first, last

    def _stops(self, i: int, track: _Track) -> Stops:
        t, read, near = track.t, track.read, track.samples_within(track.noise)
        if (read == t).all():
            return Stops(near)
        if np.ptp(read) <= track.noise:
            return Stops(t[:0])
        if track.is_linear:
            return Stops(t[0] + (near - read[0]) / track.rate, track.blur)
        passed = near[(near - read[0]) * (near - read[-1]) <= 0]
        if not len(passed):
            return Stops(passed)
        return Stops(
            np.array([self._root(i, x, t[0], t[-1], track.blur) for x in passed]), track.blur
        )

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
    span: Span,
    points: Sequence[tuple[float, Any]],
    may_branch: bool,
) -> Stops:
    """`points` holds the start, and then a time with another state."""
    (_, y0), (t, other) = points
    search = _Search(signals, field, y0, span)
    problem = ""
    try:
        search.search(may_branch)
        here, there = search.probe(t), search.probe(t, other)
        if here.tables == there.tables and here.reads != there.reads:
            problem = "the state"
        for shift in FAR_STATES if may_branch else ():  # a read may lie in a branch on the state
            unheard, search.y = len(search.unheard), tree_map(partial(np.add, shift), y0)
            if unheard and search.probe(t).tables and len(search.unheard) < unheard:
                search.search(may_branch)
    except _TooManyCalls:
        problem = "t in too intricate a way"
    if problem:
        warnings.warn(
            f"a Signal is read at a time that depends on {problem}, so steps cannot land on its "
            "samples and may pass over a short pulse; give tstops or max_step",
            stacklevel=2,
        )
    return merged([*search.found, *(Stops(search.tables[key]) for key in search.unheard)])
