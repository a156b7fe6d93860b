"""The SVD flows of Fiori (2003). Each increases 2 Re tr(W A* Z B), with W = I for the WH flows.

Their state is (A, B). Oja's flow and its Riccati flow are WH3 in other variables. All of them
take real or complex data.
"""

from collections.abc import Callable

import numpy as np

from ..definition import Flow, Function, flow
from ..manifolds import Stiefel, Unitary
from ..manifolds.algebra import Array

Pair = tuple[Array, Array]
FRAMES = (Stiefel(), Stiefel())


@flow(manifold=FRAMES)
def wh2(t: float, y: Pair, Z: Array) -> Pair:
    """Weingessel-Hornik flow for the leading singular subspaces (Fiori 2003, eq. 1)."""
    A, B = y
    ZA = Z.conj().T @ A
    S = ZA.conj().T @ B
    return Z @ B - A @ S.conj().T, ZA - B @ S


@flow(manifold=(Stiefel(scale=2**-0.5), Stiefel(scale=2**-0.5)))
def wh3(t: float, y: Pair, Z: Array) -> Pair:
    """WH4 on frames with A* A = B* B = I / 2 (Fiori 2003, eq. 4)."""
    A, B = y
    ZA = Z.conj().T @ A
    S = ZA.conj().T @ B
    T = S + S.conj().T
    return Z @ B - A @ T, ZA - B @ T


@flow(manifold=FRAMES)
def wh4(t: float, y: Pair, Z: Array) -> Pair:
    """WH2 with the Hermitian part of A* Z B (Fiori 2003, eq. 3)."""
    A, B = y
    ZA = Z.conj().T @ A
    S = ZA.conj().T @ B
    T = (S + S.conj().T) / 2
    return Z @ B - A @ T, ZA - B @ T


@flow(manifold=(Unitary(), Unitary()), generator="body")
def hm_body(t: float, y: Pair, Z: Array, W: Array) -> Pair:
    """Helmke-Moore flow for the full SVD, in body form (Fiori 2003, eq. 8, negated)."""
    A, B = y
    S = A.conj().T @ (Z @ B)
    SW, WS = S @ W, W @ S
    return SW - SW.conj().T, WS.conj().T - WS


@flow(manifold=(Unitary(), Unitary()))
def hm_ambient(t: float, y: Pair, Z: Array, W: Array) -> Pair:
    """The same flow in ambient form; they differ off the manifold (eq. 17, negated)."""
    A, B = y
    ZB = Z @ B
    S = A.conj().T @ ZB
    return ZB @ W - A @ (S @ W).conj().T, Z.conj().T @ (A @ W.conj().T) - B @ (W @ S)


@flow(manifold=FRAMES)
def hm_thin(t: float, y: Pair, Z: Array, W: Array) -> Pair:
    """HM for the p leading singular triplets, with a diagonal p x p W (in place of eq. 10)."""
    A, B = y
    ZA = Z.conj().T @ A
    S = ZA.conj().T @ B
    return (Z @ B) @ W - A @ (W @ S.conj().T), ZA @ W - B @ (W @ S)


@flow(manifold=Stiefel())
def oja(t: float, M: Array, C: Array) -> Array:
    """Oja's flow M' = (I - M M*) C M, for the leading eigenspace of a Hermitian C."""
    CM = C @ M
    return CM - M @ (M.conj().T @ CM)


@flow
def riccati(t: float, P: Array, C: Array) -> Array:
    """The Riccati flow P' = C P + P C - 2 P C P of the projector P = M M* of Oja's flow."""
    CP = C @ P
    return CP + P @ C - 2 * P @ CP


def _records_objective(*flows: Flow) -> Callable[[Function], Function]:
    """Record a function under the name that all these flows share."""

    def record(function: Function) -> Function:
        for each in flows:
            each.observables["objective"] = function
        return function

    return record


@_records_objective(wh2, wh3, wh4)
def subspace_objective(t: float, y: Pair, Z: Array) -> float:
    """Re tr(A* Z B); at the maximum, the sum of the leading singular values (half, for WH3)."""
    return np.sum(y[0].conj() * (Z @ y[1])).real


@_records_objective(hm_body, hm_ambient, hm_thin)
def weighted_objective(t: float, y: Pair, Z: Array, W: Array) -> float:
    """Phi = 2 Re tr(W A* Z B)."""
    return 2 * np.sum(y[0].conj() * (Z @ y[1] @ W)).real


@_records_objective(oja)
def frame_objective(t: float, M: Array, C: Array) -> float:
    """tr(M* C M)."""
    return np.sum(M.conj() * (C @ M)).real


@_records_objective(riccati)
def projector_objective(t: float, P: Array, C: Array) -> float:
    """tr(C P)."""
    return np.sum(C.T * P).real
