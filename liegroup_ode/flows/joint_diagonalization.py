"""The gradient flows of Hori and Manton for joint diagonalization, on O(n) or U(n).

They are one flow, dU/dt = U skew(sum_k [M_k, C_k]) with M_k = U* A_k U, and differ in the
schedule that gives the diagonal matrices C_k.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..definition import Flow, flow
from ..manifolds import Unitary
from ..manifolds.algebra import Array, skew, squared_norm


def transformed(U: Array, matrices: Array) -> Array:
    """M_k = U* A_k U."""
    return U.conj().mT @ matrices @ U


def diagonals(M: Array) -> Array:
    return np.diagonal(M, 0, -2, -1)


def off_squares(M: Array) -> Array:
    """The squared norm of each matrix without its diagonal."""
    return squared_norm(M * (1 - np.eye(M.shape[-1])), axis=(-2, -1))


def descent(M: Array, C: Array) -> Array:
    """skew(sum_k [M_k, C_k]), where row k of C is the diagonal of C_k."""
    return skew(np.sum(M * (C[:, None, :] - C[:, :, None]), axis=0))


def scheduled_flow(schedule: Callable[..., Array]) -> Flow:
    """Make a joint-diagonalization flow of ``schedule(t, M, *parameters)``, under its name.

    Parameters
    ----------
    schedule : callable
        From the matrices M_k = U* A_k U, of shape (K, n, n), it gives the diagonals of the C_k,
        of shape (K, n).

    Returns
    -------
    Flow
        Its state is U, its ``args`` are ``(matrices, *parameters)``, and it records "off".
    """

    def generator(t: float, U: Array, matrices: Array, *parameters: Any) -> Array:
        M = transformed(U, matrices)
        return descent(M, schedule(t, M, *parameters))

    def off(t: float, U: Array, matrices: Array, *parameters: Any) -> float:
        return np.sum(off_squares(transformed(U, matrices)))

    generator.__name__ = getattr(schedule, "__name__", type(schedule).__name__)
    generator.__doc__ = schedule.__doc__
    declared = flow(generator, manifold=Unitary(), generator="body")
    declared.observable(off)
    declared.schedule = schedule
    return declared


@scheduled_flow
def jd_off(t: float, M: Array, weights: Array) -> Array:
    """Descent of the weighted squares off the diagonals (Hori and Manton, sec. 2.1)."""
    return 2 * weights[:, None] * diagonals(M).conj()


@scheduled_flow
def jd_likelihood(t: float, M: Array, weights: Array) -> Array:
    """Descent of sum_k n_k (logdet D_k - logdet M_k) (Hori and Manton, sec. 2.2)."""
    return -weights[:, None] / diagonals(M).real


@scheduled_flow
def jd_linear(t: float, M: Array, C: Array) -> Array:
    """Descent of -Re sum_k tr(C_k M_k), for constant C_k (Hori and Manton, sec. 2.3)."""
    return C
