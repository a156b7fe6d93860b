"""Sampled inputs of a field."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .jit.tracing.lookups import clipped_row, piece_index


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
