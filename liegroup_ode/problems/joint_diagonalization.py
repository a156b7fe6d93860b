"""The joint-diagonalization flows of Hori and Manton, on their two problems or on any matrices.

The paper gives no start, step or end time: those of its problems are ours.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ..definition import Flow
from ..flows import joint_diagonalization as flows
from ..flows.checks import as_matrices, criterion_parameter
from ..problem import Problem

__all__ = ["jd_likelihood", "jd_linear", "jd_off"]

# The diagonals of the targets (sec. 4). In B the last two eigenvalues are close in both.
PAPER_PROBLEMS: dict[str, list[list[float]]] = {
    "A": [[1, 2, 3, 4, 5], [5, 4, 3, 2, 1]],
    "B": [[1, 2, 3, 4, 4.1], [5, 4, 3, 2, 1.9]],
}
PAPER_STEP = 0.001

# For other matrices, in units of a bound on the flow's fastest time. The step limit is 2.
STEP = 0.2
HORIZON = 400.0


def _targets(matrices: ArrayLike | str) -> np.ndarray:
    if not isinstance(matrices, str):
        return as_matrices(matrices)
    if matrices not in PAPER_PROBLEMS:
        raise ValueError(f"matrices must be 'A', 'B' or an array, not {matrices!r}")
    return np.array([np.diag(row) for row in PAPER_PROBLEMS[matrices]], dtype=float)


def _start(n: int) -> np.ndarray:
    """exp(0.05 K), for the skew K with ones above its diagonal."""
    upper = np.triu(np.ones((n, n)), 1)
    angles, vectors = np.linalg.eigh(0.05j * (upper - upper.T))
    return ((vectors * np.exp(-1j * angles)) @ vectors.conj().T).real


def _spreads(targets: np.ndarray) -> np.ndarray:
    """For each matrix, a bound on the difference of two diagonal entries in any basis."""
    n = targets.shape[-1]
    means = flows.diagonals(targets).mean(axis=1)
    return 2 * np.linalg.norm(targets - means[:, None, None] * np.eye(n), 2, axis=(1, 2))


def _problem(
    flow: Flow, args: tuple[np.ndarray, np.ndarray], rate: float, paper_end: float | None
) -> Problem:
    if not np.isfinite(rate):
        raise ValueError("the matrices are too large for this flow: scale them down")
    rate = rate or 1.0
    end, dt = (paper_end, PAPER_STEP) if paper_end else (HORIZON / rate, STEP / rate)
    return Problem(flow, (0.0, end), _start(args[0].shape[-1]).astype(args[0].dtype), args, dt=dt)


def jd_off(matrices: ArrayLike | str = "A", weights: ArrayLike | None = None) -> Problem:
    """Joint diagonalization by the off criterion (Hori and Manton, Fig. 1).

    Parameters
    ----------
    matrices : "A", "B" or array_like, shape (K, n, n)
        One of the paper's problems, or any square matrices.
    weights : array_like, shape (K,), optional
    """
    targets = _targets(matrices)
    w = criterion_parameter("off", targets, weights, None)
    with np.errstate(over="ignore"):
        rate = 2 * w @ _spreads(targets) ** 2
    is_paper = isinstance(matrices, str) and weights is None
    return _problem(flows.jd_off, (targets, w), rate, 5.0 if is_paper else None)


def jd_likelihood(matrices: ArrayLike | str = "A", weights: ArrayLike | None = None) -> Problem:
    """Joint diagonalization by the log-likelihood criterion (Hori and Manton, Fig. 2).

    Parameters
    ----------
    matrices : "A", "B" or array_like, shape (K, n, n)
        One of the paper's problems, or Hermitian positive definite matrices.
    weights : array_like, shape (K,), optional
        The sample sizes n_k; ones by default.
    """
    targets = _targets(matrices)
    w = criterion_parameter("likelihood", targets, weights, None)
    rate = w @ np.linalg.cond(targets)
    is_paper = isinstance(matrices, str) and weights is None
    return _problem(flows.jd_likelihood, (targets, w), rate, 20.0 if is_paper else None)


def jd_linear(matrices: ArrayLike | str = "A", C: ArrayLike | None = None) -> Problem:
    """Joint diagonalization by the linear criterion (Hori and Manton, Figs. 3 and 4).

    Parameters
    ----------
    matrices : "A", "B" or array_like, shape (K, n, n)
        One of the paper's problems, or any square matrices.
    C : array_like, shape (K, n), optional
        The diagonals of the C_k. By default (1, ..., n) and (n, ..., 1) in turn, as in Fig. 3.
    """
    targets = _targets(matrices)
    if C is None:
        ranks = np.arange(1.0, targets.shape[-1] + 1)
        C = [ranks[:: (-1) ** k] for k in range(len(targets))]
    rows = criterion_parameter("linear", targets, None, C)
    rate = np.ptp(rows, axis=1) @ _spreads(targets)
    is_paper = isinstance(matrices, str) and rate * PAPER_STEP <= STEP
    return _problem(flows.jd_linear, (targets, rows), rate, 5.0 if is_paper else None)
