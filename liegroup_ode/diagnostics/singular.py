"""Measures of the state (A, B) of an SVD flow on Z (Fiori 2003).

A, B and Z may have leading axes, which broadcast. For WH3, pass sqrt(2) A and sqrt(2) B.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..manifolds import Stiefel
from ..manifolds.algebra import adjoint, norm, squared_norm


def _arrays(A: ArrayLike, B: ArrayLike, Z: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    a, b, z = np.asarray(A), np.asarray(B), np.asarray(Z)
    if min(a.ndim, b.ndim, z.ndim) < 2 or z.shape[-2:] != (a.shape[-2], b.shape[-2]):
        raise ValueError(
            f"for Z of shape (m, n), A must have m rows and B n rows; their shapes are {z.shape}, "
            f"{a.shape} and {b.shape}"
        )
    return a, b, z


def _weighted(
    A: ArrayLike, B: ArrayLike, Z: ArrayLike, W: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray]:
    """S = A* Z B, and W as a matrix of the shape of S*."""
    a, b, z = _arrays(A, B, Z)
    shape = b.shape[-1], a.shape[-1]
    w = np.ones(min(shape)) if W is None else np.asarray(W)
    if w.shape == (min(shape),):
        w = np.eye(shape[0], len(w)) * w @ np.eye(len(w), shape[1])
    if w.shape != shape:
        raise ValueError(f"W must have shape {shape} or {(min(shape),)}, not {w.shape}")
    return adjoint(a) @ z @ b, w


def _singular_frames(Z: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    U, _, Vh = np.linalg.svd(Z, full_matrices=False)
    return U[..., :count], adjoint(Vh)[..., :count]


def _spectral_norm(x: np.ndarray) -> np.ndarray:
    """NaN for the rows of a failed run, on which LAPACK would raise."""
    finite = np.isfinite(x).all(axis=(-2, -1))
    norms = np.linalg.norm(np.where(finite[..., None, None], x, 0), 2, axis=(-2, -1))
    return np.where(finite, norms, np.nan)


def decibels(error: ArrayLike) -> Any:
    """20 log10 of an error; minus infinity for zero.

    Parameters
    ----------
    error : array_like
    """
    with np.errstate(divide="ignore"):
        return 20 * np.log10(error)


def subspace_errors(A: ArrayLike, B: ArrayLike, Z: ArrayLike) -> tuple[Any, Any]:
    """||U_p U_p* A - A|| / ||A|| in the spectral norm, and the same of B and V_p (eq. 24).

    Parameters
    ----------
    A : array_like, shape (..., m, p)
    B : array_like, shape (..., n, q)
    Z : array_like, shape (..., m, n)
    """
    a, b, z = _arrays(A, B, Z)
    U, V = _singular_frames(z, min(a.shape[-1], b.shape[-1]))
    left = _spectral_norm(U @ (adjoint(U) @ a) - a) / _spectral_norm(a)
    return left, _spectral_norm(V @ (adjoint(V) @ b) - b) / _spectral_norm(b)


def vector_errors(A: ArrayLike, B: ArrayLike, Z: ArrayLike) -> tuple[Any, Any]:
    """| abs(U) - abs(A) | and | abs(V) - abs(B) |, on the columns that A and B share (eq. 25).

    Parameters
    ----------
    A : array_like, shape (..., m, p)
    B : array_like, shape (..., n, q)
    Z : array_like, shape (..., m, n)
    """
    a, b, z = _arrays(A, B, Z)
    count = min(a.shape[-1], b.shape[-1])
    U, V = _singular_frames(z, count)
    left = norm(np.abs(U) - np.abs(a[..., :count]), axis=(-2, -1))
    return left, norm(np.abs(V) - np.abs(b[..., :count]), axis=(-2, -1))


def orthonormality(A: ArrayLike) -> Any:
    """n(A) = |A* A - I| (eq. 27).

    Parameters
    ----------
    A : array_like, shape (..., m, p)
    """
    return Stiefel().defect(np.asarray(A))


def off_diagonality(A: ArrayLike, B: ArrayLike, Z: ArrayLike, W: ArrayLike | None = None) -> Any:
    """delta, the norm of W A* Z B without its diagonal (eq. 26).

    Parameters
    ----------
    A : array_like, shape (..., m, p)
    B : array_like, shape (..., n, q)
    Z : array_like, shape (..., m, n)
    W : array_like, optional
        The flow's matrix of weights, or its diagonal; the identity by default.
    """
    S, w = _weighted(A, B, Z, W)
    return norm(w @ S * (1 - np.eye(len(w))), axis=(-2, -1))


def svd_criterion(A: ArrayLike, B: ArrayLike, Z: ArrayLike, W: ArrayLike | None = None) -> Any:
    """Phi = 2 Re tr(W A* Z B), which every SVD flow increases.

    Parameters
    ----------
    A : array_like, shape (..., m, p)
    B : array_like, shape (..., n, q)
    Z : array_like, shape (..., m, n)
    W : array_like, optional
        The flow's matrix of weights, or its diagonal; the identity by default.
    """
    S, w = _weighted(A, B, Z, W)
    return 2 * np.sum(w.T * S, axis=(-2, -1)).real


def svd_optimum(Z: ArrayLike, W: ArrayLike) -> Any:
    """The maximum of Phi, 2 sum w_i s_i.

    Parameters
    ----------
    Z : array_like, shape (..., m, n)
    W : array_like
        The flow's matrix of weights, or its diagonal.
    """
    w = np.asarray(W)
    if w.ndim not in (1, 2):
        raise ValueError(f"W must be the matrix of weights or its diagonal, not {W!r}")
    w = np.sort(np.abs(w)) if w.ndim == 1 else np.sort(np.linalg.svd(w, compute_uv=False))
    values = np.linalg.svd(np.asarray(Z), compute_uv=False)
    if len(w) > values.shape[-1]:
        raise ValueError(f"W has {len(w)} weights, and Z only {values.shape[-1]} singular values")
    return 2 * values[..., : len(w)] @ w[::-1]


def rayleigh_quotient(A: ArrayLike, B: ArrayLike, Z: ArrayLike, W: ArrayLike | None = None) -> Any:
    """The weighted Rayleigh quotient Re tr(A* Z B W) / (|A| |B|) (eq. 16).

    Parameters
    ----------
    A : array_like, shape (..., m, p)
    B : array_like, shape (..., n, q)
    Z : array_like, shape (..., m, n)
    W : array_like, optional
        The flow's matrix of weights, or its diagonal; the identity by default.
    """
    a, b, z = _arrays(A, B, Z)
    return svd_criterion(a, b, z, W) / (2 * norm(a, axis=(-2, -1)) * norm(b, axis=(-2, -1)))


def lyapunov(A: ArrayLike, B: ArrayLike, Z: ArrayLike, W: ArrayLike | None = None) -> Any:
    """The Lyapunov function Phi_max - Phi (twice eq. 21, corrected).

    Parameters
    ----------
    A : array_like, shape (..., m, p)
    B : array_like, shape (..., n, q)
    Z : array_like, shape (..., m, n)
    W : array_like, optional
        The flow's matrix of weights, or its diagonal; the identity by default.
    """
    _, w = _weighted(A, B, Z, W)
    return svd_optimum(Z, w) - svd_criterion(A, B, Z, w)


def lyapunov_rate(A: ArrayLike, B: ArrayLike, Z: ArrayLike, W: ArrayLike | None = None) -> Any:
    """Its rate along HM, thin HM and WH2: -(|Omega_A|^2 + |Omega_B|^2) (eq. 23).

    Omega = P Y* - Y P* is the generator of Y, with P = Z B W for A and Z* A W* for B.

    Parameters
    ----------
    A : array_like, shape (..., m, p)
    B : array_like, shape (..., n, q)
    Z : array_like, shape (..., m, n)
    W : array_like, optional
        The flow's matrix of weights, or its diagonal; the identity by default.
    """
    a, b, z = _arrays(A, B, Z)
    _, w = _weighted(a, b, z, W)
    rate = 0.0
    for Y, P in ((a, z @ b @ w), (b, adjoint(z) @ a @ adjoint(w))):
        inside = adjoint(Y) @ P  # |Omega|^2 splits along Y and across it, with no m x m matrix
        rate -= squared_norm(inside - adjoint(inside), axis=(-2, -1))
        rate -= 2 * squared_norm(P - Y @ inside, axis=(-2, -1))
    return rate
