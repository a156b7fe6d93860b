"""Things that users pass to a solve: events, sampled signals and batches."""

import gc
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .jit.backends.allowed import usage
from .jit.backends.snapshot import FOREIGN_PACKAGES
from .jit.tracing.functions import clipped_row

MAX_SEARCHED = 20_000  # objects, nearest first


@dataclass(frozen=True)
class Event:
    """The roots of a scalar ``function(t, y, *args)``, found in ``sol.t_events``.

    The inside of each step is searched too. A root at the initial time does not count.

    Parameters
    ----------
    function : callable
    terminal : bool or int
        End the run at the first root, or at the n-th.
    direction : float
        Count only roots where the function rises (positive) or falls (negative) as the run goes.
    """

    function: Callable[..., Any]
    terminal: bool | int = False
    direction: float = 0

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"an event must be a function g(t, y, *args), not {self.function!r}")
        if self.terminal < 0 or self.terminal != int(self.terminal):
            raise ValueError(f"terminal must be a bool or a count, not {self.terminal!r}")
        if np.isnan(self.direction):
            raise ValueError("direction must be negative, zero or positive, not NaN")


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
        index = np.searchsorted(self.t, t, side="right") - 1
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
            names, attributes, _ = usage(value.__code__)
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


class Batch:
    """One value for each member of an ensemble, along the first axis.

    It may stand for ``y0``, for a part of it, or for one of the ``args``. Several are zipped.
    """

    def __init__(self, values: ArrayLike) -> None:
        try:
            self.values = np.asarray(values)
        except ValueError:
            raise ValueError("a Batch needs values of one shape") from None
        if self.values.dtype.kind not in "biufc":
            raise TypeError(f"a Batch holds numbers or arrays, not {self.values.dtype}")
        if self.values.ndim == 0 or len(self.values) == 0:
            raise ValueError("a Batch needs a sequence of one or more values")

    def __len__(self) -> int:
        return len(self.values)
