"""Sampled inputs of a field, and the stops that they bring."""

from __future__ import annotations

import gc
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .jit.backends import allowed
from .jit.backends.snapshot import FOREIGN_PACKAGES
from .jit.tracing.functions import clipped_row, heard_reads, piece_index

MAX_SEARCHED = 20_000  # objects, nearest first


class Signal:
    """Sampled data that a field calls as ``u(t)``, whether it is captured or among the ``args``.

    Steps land on the sample times, so its jumps and kinks cost no order. Before the first sample
    and after the last it keeps that sample's value.

    Parameters
    ----------
    t : array_like, shape (n,)
        Increasing times.
    values : array_like, shape (n, ...)
        Real or complex.
    kind : {"linear", "hold", "cubic"}
        "hold" keeps ``values[i]`` from ``t[i]`` up to ``t[i + 1]``; "cubic" is SciPy's
        not-a-knot spline.
    """

    def __init__(self, t: ArrayLike, values: ArrayLike, kind: str = "linear") -> None:
        times, samples = np.array(t, dtype=float), np.asarray(values)
        if times.ndim != 1 or len(times) < 1 + (kind != "hold") or not np.isfinite(times).all():
            raise ValueError("t must be a sequence of finite times, two or more unless kind='hold'")
        if (np.diff(times) <= 0).any():
            raise ValueError("t must be strictly increasing")
        if samples.shape[:1] != times.shape or samples.dtype.kind not in "biufc":
            raise ValueError(f"values must have one number or array for each of {len(times)} times")
        if not np.isfinite(samples).all():
            raise ValueError("values must be finite")
        samples = samples.astype(complex if samples.dtype.kind == "c" else float)
        self.t, self.kind = times, kind
        # Coefficients of the polynomial from each sample on, highest power first.
        self.pieces = np.ascontiguousarray(np.moveaxis(_pieces(times, samples, kind), 0, 1))
        self.t.flags.writeable = self.pieces.flags.writeable = False

    def __call__(self, t: Any) -> Any:
        index = piece_index(self.t, t)
        since = np.maximum(t - clipped_row(self.t, index), 0.0)
        piece = clipped_row(self.pieces, index)
        value = piece[0] * 1.0
        for k in range(1, len(piece)):
            value = value * since + piece[k]
        return value

    def sample(self, times: ArrayLike) -> np.ndarray:
        """The values at many times, for a plot."""
        return np.array([self(t) for t in np.asarray(times, dtype=float)])


def signals_within(*roots: Any) -> list[Signal]:
    """The signals that a function in Python can reach, through objects of any kind."""
    found: list[Signal] = []
    seen: set[int] = set()
    pending = deque(roots)
    while pending and len(seen) < MAX_SEARCHED:
        value = pending.popleft()
        package = value.__module__ if isinstance(value, (FunctionType, type)) else ""
        foreign = str(package).partition(".")[0] in FOREIGN_PACKAGES
        if foreign or id(value) in seen or isinstance(value, ModuleType):
            continue
        seen.add(id(value))
        if isinstance(value, Signal):
            found.append(value)
        elif isinstance(value, FunctionType):
            names, attributes, _ = allowed.usage(value.__code__)
            named = [value.__globals__.get(name) for name in names]
            modules = [vars(x) for x in named if isinstance(x, ModuleType)]
            pending += [*named, *(module.get(name) for module in modules for name in attributes)]
            pending += [value.__closure__, value.__defaults__, value.__kwdefaults__]
        else:
            pending += gc.get_referents(value)
    return found


def _pieces(times: np.ndarray, samples: np.ndarray, kind: str) -> np.ndarray:
    if kind == "hold":
        return samples[None]
    if kind == "linear":
        slopes = (np.diff(samples, axis=0).T / np.diff(times)).T
        inner = np.stack([slopes, samples[:-1]])
    elif kind == "cubic":
        from scipy.interpolate import CubicSpline

        inner = CubicSpline(times, samples).c
    else:
        raise ValueError(f"kind must be 'hold', 'linear' or 'cubic', not {kind!r}")
    last = np.zeros_like(inner[:, :1])
    last[-1, 0] = samples[-1]
    return np.concatenate([inner, last], axis=1)


def sample_times(
    signals: Sequence[Signal],
    evaluate: Callable[[float, Any], None],
    points: Sequence[tuple[float, Any]],
) -> list[np.ndarray]:
    """When the field reaches the signals' samples. It may read them at a time like (t - 1) / 2.

    `evaluate(t, y)` calls the field; `points` begins with the two ends of the span.
    """
    reads: dict[tuple[int, int], list[tuple[float, float]]] = {}  # by signal, and its n-th call
    for t, y in points:
        heard: list[tuple[int, float]] = []
        token = heard_reads.set(heard)
        try:
            with suppress(Exception), np.errstate(all="ignore"):  # a point outside its domain
                evaluate(t, y)
        finally:
            heard_reads.reset(token)
        for i, (table, time) in enumerate(heard):
            earlier = sum(other == table for other, _ in heard[:i])
            reads.setdefault((table, earlier), []).append((t, time))
    tables = {id(signal.t): signal.t for signal in signals}
    stops = [times for key, times in tables.items() if (key, 0) not in reads]
    for (key, _), pairs in reads.items():
        if key in tables:
            stops.append(_reached_at(tables[key], *np.array(pairs).T))
    return stops


def _reached_at(samples: np.ndarray, t: np.ndarray, read: np.ndarray) -> np.ndarray:
    if (read == t).all():
        return samples
    if (read == read[0]).all() or t[1] == t[0]:
        return samples[:0]
    rate = (read[1] - read[0]) / (t[1] - t[0])
    rate = 1.0 if abs(rate - 1) < 1e-12 else rate
    if rate and np.allclose(read, read[0] + rate * (t - t[0]), 0, 1e-9 * np.abs(read).max()):
        return t[0] + (samples - read[0]) / rate
    warnings.warn(
        "a Signal is read at a time that is not of the form a * t + b, so steps cannot land on "
        "its samples and may pass over a short pulse; give tstops or max_step",
        stacklevel=2,
    )
    return samples[:0]
