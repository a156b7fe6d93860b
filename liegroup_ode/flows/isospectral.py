"""Flows that diagonalize a symmetric or Hermitian matrix and keep its eigenvalues."""

from typing import Any

import numpy as np

from ..definition import flow
from ..manifolds import Isospectral
from ..manifolds.algebra import Array


@flow(manifold=Isospectral(), generator="spatial")
def toda(t: float, L: Array) -> Array:
    """L' = [B, L], where B is L's strict upper part minus its strict lower part.

    The diagonal ends in descending order (Moser 1975).
    """
    upper = np.triu(L, 1)
    return upper - upper.conj().T


@flow(manifold=Isospectral(), generator="spatial")
def brockett(t: float, H: Array, weights: Array) -> Array:
    """H' = [H, [H, N]], N = diag(weights). The diagonal ends ordered like N (Brockett 1991)."""
    upper = np.triu((weights[:, None] - weights) * H, 1)
    return upper - upper.conj().T


@brockett.observable
def alignment(t: float, H: Array, weights: Array) -> float:
    """trace(N H), of which the flow is the gradient ascent."""
    return weights @ np.diag(H).real


@toda.invariant
@brockett.invariant
def trace(t: float, L: Array, *args: Any) -> float:
    return np.trace(L).real


@toda.invariant
@brockett.invariant
def frobenius_norm(t: float, L: Array, *args: Any) -> float:
    return np.sqrt(np.vdot(L, L).real)


@toda.observable
@brockett.observable
def off_diagonal(t: float, L: Array, *args: Any) -> Array:
    return np.linalg.norm(L - np.diag(np.diag(L)))
