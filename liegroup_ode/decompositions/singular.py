"""The singular value decomposition by the WH4 flow.

The flow carries a block of columns towards the leading singular subspaces. Between stretches of
steps, the SVD of the small A* Z B turns the block into estimates of singular vectors. Those that
have converged are taken out of Z, so that the step grows as the remaining values shrink.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..flows.checks import as_matrix, column_count, unit_scale
from ..flows.svd import wh4
from ..manifolds.algebra import adjoint
from ..manifolds.base import gaussian
from ..stepping.records import EPSILON
from .stopping import ConvergenceWarning, check_stopping
from .stretches import Stretches

STRETCH = 40
STEP = 0.8  # in units of 1 / s_1, which is the limit for complex matrices
SPARE_COLUMNS = 6  # with them the pace is set by a wider gap than s_p - s_(p+1)
WIDEST_BLOCK = 24  # at first; a step costs the cube of the width
PATIENCE = 1600  # steps without a new triplet, after which the block is doubled


@dataclass(frozen=True)
class SVD:
    """The result of `svd`. It unpacks as ``U, s, Vh``.

    Attributes
    ----------
    U, s, Vh : ndarray, shapes (m, p), (p,) and (p, n)
        As from `numpy.linalg.svd`.
    residual : float
        The largest |Z v - s u| or |Z* u - s v| among the triplets, over the largest s.
    converged : bool
    iterations : int
        Steps of the flow.
    """

    U: np.ndarray
    s: np.ndarray
    Vh: np.ndarray
    residual: float
    converged: bool
    iterations: int

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter((self.U, self.s, self.Vh))


def _residuals(Z: np.ndarray, U: np.ndarray, s: np.ndarray, V: np.ndarray) -> np.ndarray:
    left, right = Z @ V - U * s, adjoint(adjoint(U) @ Z) - V * s
    return np.maximum(np.linalg.norm(left, axis=0), np.linalg.norm(right, axis=0))


def _beside(found: np.ndarray, block: np.ndarray) -> np.ndarray:
    """Orthonormal columns for the block that are orthogonal to `found`, whatever its rank."""
    return np.linalg.qr(np.hstack([found, block]))[0][:, found.shape[1] :]


class Search:
    """The triplets found so far in a tall matrix, what is left of it, and the block at work."""

    def __init__(self, Z: np.ndarray, guesses: np.ndarray, width: int) -> None:
        self.rest, self.rng, self.width = Z.copy(), np.random.default_rng(0), width
        self.U, self.s, self.V = Z[:, :0], np.zeros(0), guesses[:, :0]
        self.waiting = guesses  # right vectors, best first, from which the block is filled
        self.stretches = Stretches(wh4, STRETCH)
        self.norm = self._estimate_norm()

    def _estimate_norm(self) -> float:
        """The largest singular value of the rest, from below, by a few power iterations."""
        v = gaussian((self.rest.shape[1], 2), self.rng, self.rest.dtype)
        for _ in range(8):
            v = np.linalg.qr(adjoint(adjoint(self.rest @ v) @ self.rest))[0]
        return float(np.linalg.norm(self.rest @ v, 2))

    def estimate(self, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The best triplets whose right vectors lie in a block of this width."""
        n = self.rest.shape[1]
        width = min(width, n - len(self.s))
        fresh = gaussian((n, max(width - self.waiting.shape[1], 0)), self.rng, self.rest.dtype)
        B = _beside(self.V, np.hstack([self.waiting[:, :width], fresh]))
        image = self.rest @ B
        A = _beside(self.U, image)
        left, s, right = np.linalg.svd(adjoint(A) @ image)
        A, B = A @ left, B @ adjoint(right)
        self.waiting = np.hstack([B, self.waiting[:, width:]])
        self.norm = max(self.norm, s[0])
        return A, s, B

    def accept(self, A: np.ndarray, s: np.ndarray, B: np.ndarray) -> None:
        self.U, self.s, self.V = (
            np.hstack([self.U, A]),
            np.append(self.s, s),
            np.hstack([self.V, B]),
        )
        self.waiting = self.waiting[:, len(s) :]
        self.rest -= A @ (adjoint(A) @ self.rest)
        self.rest -= (self.rest @ B) @ adjoint(B)
        self.norm = self._estimate_norm()

    def flow(self, A: np.ndarray, B: np.ndarray, steps: int) -> None:
        args = (self.rest * (STEP / self.norm),)  # scaling Z sets the step
        self.waiting[:, : self.width] = self.stretches.advance((A, B), args, steps)[1]

    def widen(self) -> None:
        self.width, self.stretches = 2 * self.width, Stretches(wh4, STRETCH)


def _find(search: Search, p: int, tol: float, budget: int) -> tuple[int, bool]:
    """Accept triplets until the p leading ones are among them. It gives the steps, and success."""
    taken = idle = 0
    while len(search.s) < search.rest.shape[1]:
        A, s, B = search.estimate(search.width)
        residuals = _residuals(search.rest, A, s, B)
        slack = tol * max(search.norm, search.s.max(initial=0.0))
        if len(search.s) >= p:
            # A start may hold exact triplets that do not lead, so look at what is left.
            margin = np.sort(search.s)[-p] - search.norm
            if margin >= -slack and residuals[0] <= max(margin / 30, slack):
                break
        ready = int(np.cumprod(residuals <= slack).sum())
        if len(s) + len(search.s) == search.rest.shape[1]:  # the block spans all that is left
            ready = len(s)
        if ready:
            search.accept(A[:, :ready], s[:ready], B[:, :ready])
            idle = 0
        elif taken == budget:
            if len(search.s) < p:
                search.accept(*search.estimate(max(p - len(search.s), search.width)))
            return taken, False
        elif idle >= PATIENCE:  # a cluster of values is wider than the block
            search.widen()
            idle = 0
        else:
            steps = min(STRETCH, budget - taken)
            search.flow(A, B, steps)
            taken, idle = taken + steps, idle + steps
    return taken, True


def _start_frames(start: Any, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    if not isinstance(start, (SVD, tuple, list)) or len(tuple(start)) not in (2, 3):
        raise TypeError("start must be an earlier result, (U, s, Vh) or (U, Vh)")
    U, *_, Vh = start
    U, Vh = as_matrix(U, "the U of start"), as_matrix(Vh, "the Vh of start")
    if (len(U), Vh.shape[1]) != shape:
        raise ValueError(
            f"start has U of shape {U.shape} and Vh of shape {Vh.shape}, which do not fit Z of "
            f"shape {shape}"
        )
    count = min(U.shape[1], len(Vh), *shape)
    return U[:, :count], adjoint(Vh[:count])


def svd(
    Z: ArrayLike,
    p: int | None = None,
    *,
    start: Any = None,
    tol: float = 1e-12,
    max_iterations: int = 200_000,
) -> SVD:
    """The p leading singular values and vectors of Z, by the WH4 flow (Fiori 2003, eq. 3).

    For one decomposition of a dense matrix `numpy.linalg.svd` is faster, and needs no compiling.
    This is for following a few triplets of a matrix that changes.

    Parameters
    ----------
    Z : array_like, shape (m, n)
        Real or complex, of any shape, rank and scale.
    p : int, optional
        By default as many as `start` has, or else min(m, n).
    start : SVD, (U, s, Vh) or (U, Vh), optional
        The decomposition of a nearby matrix. The new vectors keep its signs or phases.
    tol : float
        The bound on the result's ``residual``; rounding sets a floor near 1e-14.
    max_iterations : int
        The most steps of the flow.

    Returns
    -------
    SVD

    Warns
    -----
    ConvergenceWarning
        If the result's ``converged`` is false.

    Examples
    --------
    >>> svd([[3, 0], [4, 5]]).s.round(9)
    array([6.70820393, 2.23606798])
    """
    given = as_matrix(Z)
    check_stopping(tol, max_iterations)
    if start is None:
        old_U, old_V, default = given[:, :0], given.T[:, :0], min(given.shape)
    else:
        old_U, old_V = _start_frames(start, given.shape)
        default = old_V.shape[1]
    p = column_count(default if p is None else p, given.shape)
    scale, is_wide = unit_scale(given), given.shape[0] < given.shape[1]
    scaled = given / scale
    tall, guesses = (adjoint(scaled), old_U) if is_wide else (scaled, old_V)
    if not np.iscomplexobj(tall):
        guesses = guesses.real

    width = max(min(p + SPARE_COLUMNS, WIDEST_BLOCK, tall.shape[1] // 2), 1)
    search = Search(tall, guesses[:, :p].astype(tall.dtype), width)
    # Each accepted triplet leaves its error in the rest of the matrix.
    each = max(tol / (2 * np.sqrt(p)), 4 * EPSILON * np.sqrt(len(tall)))
    taken, converged = _find(search, p, each, max_iterations)

    order = np.argsort(-search.s, kind="stable")[:p]
    U, s, V = search.U[:, order], search.s[order], search.V[:, order]
    U, V = (V, U) if is_wide else (U, V)
    kept = min(p, old_V.shape[1])
    overlaps = np.sum(V[:, :kept].conj() * old_V[:, :kept], axis=0)
    phases = np.sign(overlaps if np.iscomplexobj(V) else overlaps.real)
    for vectors in (U, V):
        vectors[:, :kept] *= np.where(phases == 0, 1, phases)
    residual = float(_residuals(scaled, U, s, V).max() / (s[0] or 1.0))
    if not converged:
        warnings.warn(
            f"svd did not converge in {taken} steps (residual {residual:.1e}, tol={tol:g}); raise "
            f"max_iterations or tol",
            ConvergenceWarning,
            stacklevel=2,
        )
    return SVD(U, s * scale, adjoint(V), residual, converged, taken)
