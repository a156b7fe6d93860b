"""The coefficients of explicit Runge-Kutta methods."""

from __future__ import annotations

import json
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .base import positive_integer

SUM_TOLERANCE = 1e-11


class Interpolant(NamedTuple):
    """y(t + theta h) = y + h sum_ij weights[i, j] theta^(j + 1) k_i.

    The slopes k are the stages, then the slope at the step's end, then the extra stages (a, c).
    """

    order: int
    a: list[list[float]]
    c: list[float]
    weights: list[list[float]]


class Tableau:
    """An explicit Runge-Kutta tableau.

    Parameters
    ----------
    a : array_like
        Strictly lower triangular: a square matrix, or its rows up to the diagonal (the empty
        first row may be left out).
    b : array_like
    c : array_like or None
        The row sums of `a`, if None.
    order : int
        The order that it is meant to have; `analysis.convergence` measures the real one.
    b_error : array_like, optional
        Makes it an adaptive pair: the weights of the embedded method, or their difference from
        `b`. One further entry may weigh the slope at the end of the step.
    error_order : int, optional
        The order of the embedded method; ``order - 1`` by default.
    name, citation : str, optional
    b_error_coarse : array_like, optional
        A second estimate, of lower order, to blend with the first as DOP853 does.
    dense : Interpolant, optional
        Without one, output between the steps comes from a partial step.
    """

    def __init__(
        self,
        a: Any,
        b: ArrayLike,
        c: ArrayLike | None,
        order: int,
        b_error: ArrayLike | None = None,
        *,
        error_order: int | None = None,
        name: str = "tableau",
        citation: str = "",
        b_error_coarse: ArrayLike | None = None,
        dense: Interpolant | None = None,
    ) -> None:
        self.order = positive_integer("order", order)
        self.name, self.citation, self.dense = name, citation, dense
        self.b = _vector("b", b)
        _require_sum("b", self.b, 1)
        self.stages = len(self.b)
        self.a = _lower_triangle(a, self.stages)
        self.c = _vector("c", self.a.sum(axis=1) if c is None else c, self.stages)
        for i, row in enumerate(self.a):
            _require_sum(f"row {i} of a", row, self.c[i], f"c[{i}] = ")
        self.errors = tuple(self._difference(e) for e in (b_error, b_error_coarse) if e is not None)
        error_order = max(self.order - 1, 1) if error_order is None else error_order
        self.error_order = positive_integer("error_order", error_order) if self.errors else None
        arrays = (self.a, self.b, self.c, *self.errors)
        self.key = (self.order, self.error_order, repr(dense), *(x.tobytes() for x in arrays))
        for array in arrays:
            array.flags.writeable = False

    def _difference(self, given: ArrayLike) -> np.ndarray:
        weights = _vector("b_error", given)
        weights = np.append(weights, 0) if len(weights) == self.stages else weights
        weights = _vector("b_error", weights, self.stages + 1)
        if weights.sum() > 0.5:
            weights = weights - np.append(self.b, 0)
        _require_sum("b_error, as a difference from b,", weights, 0)
        if not weights.any():
            raise ValueError("b_error must differ from b, or it estimates no error")
        return weights


def _vector(name: str, values: Any, length: int | None = None) -> np.ndarray:
    try:
        vector = np.array(values, dtype=complex)
    except (TypeError, ValueError):
        vector = np.array(np.nan)
    if vector.ndim != 1 or not np.isfinite(vector).all() or vector.imag.any():
        raise ValueError(f"{name} must be a sequence of finite real numbers")
    if length is not None and len(vector) != length:
        raise ValueError(f"{name} has {len(vector)} entries, but b implies {length}")
    return vector.real.copy()


def _lower_triangle(rows: Any, stages: int) -> np.ndarray:
    if not np.iterable(rows):
        raise TypeError(f"a must be a matrix or a list of rows, not {rows!r:.60}")
    rows = [_vector("each row of a", row) for row in rows]
    rows = [np.zeros(0), *rows] if len(rows) == stages - 1 else rows
    if len(rows) != stages or any(len(row) > stages for row in rows):
        raise ValueError(f"a must be {stages} x {stages}, since b has {stages} entries")
    matrix = np.array([np.pad(row, (0, stages - len(row))) for row in rows])
    if np.triu(matrix).any():
        raise ValueError("a must be strictly lower triangular: only explicit tableaux are taken")
    return matrix


def _require_sum(name: str, values: np.ndarray, wanted: float, label: str = "") -> None:
    if abs(values.sum() - wanted) > SUM_TOLERANCE * max(1, np.abs(values).sum()):
        raise ValueError(f"{name} sums to {values.sum():.16g}, not to {label}{wanted:.16g}")


@cache
def stored(name: str) -> Tableau:
    """One of the tableaux that ship as data."""
    record = json.loads((files(__package__) / "tableaux" / f"{name}.json").read_text())
    dense = record.pop("dense", None)
    return Tableau(**record, name=name, dense=dense and Interpolant(**dense))
