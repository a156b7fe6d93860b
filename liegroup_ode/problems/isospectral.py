"""Eigenvalue problems as flows, with a step and a horizon scaled to the matrix."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ..flows import isospectral as flows
from ..problem import Problem
from ._inputs import count, hermitian, numbers

__all__ = ["brockett", "toda"]

# In units of the flow's fastest time.
STEP = 0.1
HORIZON = 100.0


def _start(matrix: ArrayLike | None, n: int) -> tuple[np.ndarray, float]:
    """The matrix, and the width of its spectrum."""
    if matrix is None:
        n = count("n", n, 2)
        matrix = 2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1)
    start = hermitian("matrix", matrix)
    return start, float(np.ptp(np.linalg.eigvalsh(start)))


def toda(matrix: ArrayLike | None = None, n: int = 4) -> Problem:
    """The Toda flow from a Hermitian matrix; by default the n x n tridiagonal (-1, 2, -1)."""
    start, width = _start(matrix, n)
    rate = width or 1.0
    return Problem(flows.toda, (0.0, HORIZON / rate), start, dt=STEP / rate)


def brockett(
    matrix: ArrayLike | None = None, weights: ArrayLike | None = None, n: int = 4
) -> Problem:
    """Brockett's flow from the same matrices as `toda`, with weights (1, ..., n) by default."""
    start, width = _start(matrix, n)
    size = len(start)
    diagonal = numbers("weights", np.arange(1, size + 1) if weights is None else weights, (size,))
    rate = width * float(np.ptp(diagonal)) or 1.0
    horizon = HORIZON * max(size - 1, 1) / rate  # neighbouring weights part that much slower
    return Problem(flows.brockett, (0.0, horizon), start, (diagonal,), dt=STEP / rate)
