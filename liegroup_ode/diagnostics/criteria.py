"""The three criteria of Hori and Manton (sec. 2), as functions of M_k = U* A_k U.

Each has one parameter: the weights of the matrices, or the diagonals of the constant C_k.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..flows.checks import as_matrix
from ..flows.joint_diagonalization import diagonals, jd_likelihood, jd_linear, jd_off, off_squares


def _gaps(d: np.ndarray) -> np.ndarray:
    return d[:, :, None] - d[:, None, :]


class Criterion(ABC):
    flow: Any

    def schedule(self, M: np.ndarray, parameter: np.ndarray) -> np.ndarray:
        """The diagonals of the C_k."""
        return self.flow.schedule(0.0, M, parameter)

    @abstractmethod
    def value(self, M: np.ndarray, parameter: np.ndarray) -> Any:
        """The criterion; M may have leading axes."""

    @abstractmethod
    def schedule_change(self, M: np.ndarray, dM: np.ndarray, parameter: np.ndarray) -> np.ndarray:
        """The derivative of `schedule` along dM."""

    @abstractmethod
    def curvatures(self, d: np.ndarray, parameter: np.ndarray) -> np.ndarray:
        """The Hessian entries H_ij at an exact diagonalizer with these diagonals (sec. 3)."""


class Off(Criterion):
    flow = jd_off

    def value(self, M: np.ndarray, parameter: np.ndarray) -> Any:
        return off_squares(M) @ parameter

    def schedule_change(self, M: np.ndarray, dM: np.ndarray, parameter: np.ndarray) -> np.ndarray:
        return self.schedule(dM, parameter)

    def curvatures(self, d: np.ndarray, parameter: np.ndarray) -> np.ndarray:
        return 4 * np.tensordot(parameter, np.abs(_gaps(d)) ** 2, 1)


class Likelihood(Criterion):
    flow = jd_likelihood

    def value(self, M: np.ndarray, parameter: np.ndarray) -> Any:
        # The Cholesky factor of the correlations has rows of length 1. Summing their squares off
        # the diagonal keeps the digits that a difference of log-determinants loses near zero.
        roots = np.sqrt(diagonals(M).real)
        factor = np.linalg.cholesky(M / (roots[..., :, None] * roots[..., None, :]))
        below = np.sum(np.abs(np.tril(factor, -1)) ** 2, axis=-1)
        return np.log1p(below / diagonals(factor).real ** 2).sum(axis=-1) @ parameter

    def schedule_change(self, M: np.ndarray, dM: np.ndarray, parameter: np.ndarray) -> np.ndarray:
        return -self.schedule(M, parameter) * diagonals(dM).real / diagonals(M).real

    def curvatures(self, d: np.ndarray, parameter: np.ndarray) -> np.ndarray:
        return -2 * np.tensordot(parameter, _gaps(d.real) * _gaps(1 / d.real), 1)


class Linear(Criterion):
    flow = jd_linear

    def value(self, M: np.ndarray, parameter: np.ndarray) -> Any:
        return -np.sum(parameter * diagonals(M).real, axis=(-2, -1))

    def schedule_change(self, M: np.ndarray, dM: np.ndarray, parameter: np.ndarray) -> np.ndarray:
        return np.zeros_like(parameter)

    def curvatures(self, d: np.ndarray, parameter: np.ndarray) -> np.ndarray:
        return 2 * np.sum(_gaps(parameter) * _gaps(d.real), axis=0)


CRITERIA = {"off": Off(), "likelihood": Likelihood(), "linear": Linear()}


def two_phase_diagonals(eigenvalues: ArrayLike, weights: ArrayLike = 1.0) -> np.ndarray:
    """Diagonals of the C_k with which the linear flow is no slower where eigenvalues are close.

    Each C_k is ordered like its matrix, and rises between neighbours i and j by
    ``|d_i - d_j| / sum_k (d_i - d_j)^2``, which gives their plane a curvature near 2.

    Parameters
    ----------
    eigenvalues : array_like, shape (K, n)
        The real diagonals of the nearly diagonal matrices.
    weights : array_like, shape (K,), optional

    Returns
    -------
    ndarray, shape (K, n)
    """
    d = as_matrix(eigenvalues, "eigenvalues").real
    w = np.broadcast_to(weights, len(d))
    separations = np.tensordot(w, _gaps(d) ** 2, 1)
    separations = np.maximum(separations, 1e-6 * separations.max() or 1.0)
    order = np.argsort(d, axis=1)
    rises = w[:, None] * np.diff(np.sort(d, axis=1)) / separations[order[:, :-1], order[:, 1:]]
    C = np.zeros_like(d)
    np.put_along_axis(C, order[:, 1:], np.cumsum(rises, axis=1), axis=1)
    return C
