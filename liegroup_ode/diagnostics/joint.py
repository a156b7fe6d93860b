"""Measures of a joint diagonalizer U of the matrices A_k (Hori and Manton)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..flows.checks import as_matrices, as_matrix, criterion_parameter
from ..flows.joint_diagonalization import descent, diagonals, transformed
from .criteria import CRITERIA, Criterion

FLAT = 1e-12  # a curvature below this part of the largest is rounding


def _setting(
    U: ArrayLike, matrices: ArrayLike, criterion: str, weights: Any, C: Any
) -> tuple[Criterion, np.ndarray, np.ndarray]:
    stack, frames = as_matrices(matrices), np.asarray(U)
    parameter = criterion_parameter(criterion, stack, weights, C)
    if frames.shape[-2:] != stack.shape[1:]:
        raise ValueError(f"U must have shape {stack.shape[1:]}, not {frames.shape}")
    return CRITERIA[criterion], transformed(frames[..., None, :, :], stack), parameter


def criterion_value(
    U: ArrayLike, matrices: ArrayLike, criterion: str = "off", *, weights: Any = None, C: Any = None
) -> Any:
    """The criterion (sec. 2) at U.

    Parameters
    ----------
    U : array_like, shape (..., n, n)
    matrices : array_like, shape (K, n, n)
    criterion, weights, C : optional
        As for `liegroup_ode.joint_diagonalize`.
    """
    rule, M, parameter = _setting(U, matrices, criterion, weights, C)
    return rule.value(M, parameter)


def criterion_gradient(
    U: ArrayLike, matrices: ArrayLike, criterion: str = "off", *, weights: Any = None, C: Any = None
) -> np.ndarray:
    """The skew G for which the criterion changes by Re tr(G* T) along U exp(T).

    The gradient flow is dU/dt = -U G, along which the criterion falls at the rate |G|^2.

    Parameters
    ----------
    U : array_like, shape (n, n)
    matrices : array_like, shape (K, n, n)
    criterion, weights, C : optional
        As for `liegroup_ode.joint_diagonalize`.
    """
    rule, M, parameter = _setting(as_matrix(U, "U"), matrices, criterion, weights, C)
    return -descent(M, rule.schedule(M, parameter))


def criterion_hessian(
    U: ArrayLike, matrices: ArrayLike, criterion: str = "off", *, weights: Any = None, C: Any = None
) -> np.ndarray:
    """The Hessian of the criterion at any U, in the angles t of U exp(sum t_ij (E_ij - E_ji)).

    Parameters
    ----------
    U : array_like, shape (n, n)
    matrices : array_like, shape (K, n, n)
    criterion, weights, C : optional
        As for `liegroup_ode.joint_diagonalize`.

    Returns
    -------
    ndarray
        Symmetric, with a row for each pair i < j in the order of `numpy.triu_indices`. For
        complex data the directions i (E_ij + E_ji) follow. The phases i E_jj are left out, since
        no criterion depends on them.
    """
    rule, M, parameter = _setting(as_matrix(U, "U"), matrices, criterion, weights, C)
    upper, schedule = np.triu_indices(M.shape[-1], 1), rule.schedule(M, parameter)
    units, rows = (1, 1j) if np.iscomplexobj(M) else (1,), []
    for unit in units:
        for i, j in zip(*upper, strict=True):
            T = np.zeros_like(M[0])
            T[i, j], T[j, i] = unit, -np.conj(unit)
            dM = M @ T - T @ M
            change = descent(dM, schedule) + descent(M, rule.schedule_change(M, dM, parameter))
            rows.append([(-2 * change[upper] / each).real for each in units])
    hessian = np.reshape(rows, (len(rows), len(rows)))
    return (hessian + hessian.T) / 2


def pair_curvatures(
    U: ArrayLike, matrices: ArrayLike, criterion: str = "off", *, weights: Any = None, C: Any = None
) -> np.ndarray:
    """The closed forms H_ij (sec. 3), as a symmetric n x n matrix.

    At an exact diagonalizer the Hessian is diagonal with these entries, and the angle between
    columns i and j decays at the rate H_ij / 2.

    Parameters
    ----------
    U : array_like, shape (n, n)
    matrices : array_like, shape (K, n, n)
    criterion, weights, C : optional
        As for `liegroup_ode.joint_diagonalize`.
    """
    rule, M, parameter = _setting(as_matrix(U, "U"), matrices, criterion, weights, C)
    return rule.curvatures(diagonals(M), parameter)


@dataclass(frozen=True)
class CriticalPoint:
    """The result of `critical_point`.

    Attributes
    ----------
    kind : {"minimum", "maximum", "saddle", "degenerate", "not critical"}
        "degenerate" has a flat direction, and none that descends.
    gradient_norm : float
    curvatures : ndarray
        The eigenvalues of the Hessian, rising.
    """

    kind: str
    gradient_norm: float
    curvatures: np.ndarray

    @property
    def stable(self) -> bool:
        """Whether the flow returns to the point from everywhere near it."""
        return self.kind == "minimum"

    @property
    def sensitivity(self) -> float:
        """The least curvature. An excess e in the criterion can hide an angle sqrt(2 e / this)."""
        return float(self.curvatures[0])

    @property
    def condition(self) -> float:
        """The largest curvature over the least, to which the steps of a flow are proportional."""
        return float(self.curvatures[-1] / self.curvatures[0]) if self.stable else np.inf


def critical_point(
    U: ArrayLike,
    matrices: ArrayLike,
    criterion: str = "off",
    *,
    weights: Any = None,
    C: Any = None,
    tol: float = 1e-6,
) -> CriticalPoint:
    """The stability and sensitivity of U, from the Hessian (sec. 3).

    U counts as critical if its gradient is at most `tol` times the largest curvature.

    Parameters
    ----------
    U : array_like, shape (n, n)
    matrices : array_like, shape (K, n, n)
    criterion, weights, C : optional
        As for `liegroup_ode.joint_diagonalize`.
    tol : float
    """
    gradient = np.linalg.norm(criterion_gradient(U, matrices, criterion, weights=weights, C=C))
    values = np.linalg.eigvalsh(criterion_hessian(U, matrices, criterion, weights=weights, C=C))
    if not values.size:
        raise ValueError("matrices of size 1 have no angles, and so no Hessian")
    largest = np.abs(values).max()
    if gradient > tol * largest:
        kind = "not critical"
    elif values[0] < -FLAT * largest:
        kind = "saddle" if values[-1] > FLAT * largest else "maximum"
    else:
        kind = "minimum" if values[0] > FLAT * largest else "degenerate"
    return CriticalPoint(kind, float(gradient), values)


def _aligned(U: np.ndarray) -> np.ndarray:
    from scipy.optimize import linear_sum_assignment

    ordered = U[:, linear_sum_assignment(np.abs(U), maximize=True)[1]]
    phases = np.sign(np.diagonal(ordered))
    return ordered / np.where(phases == 0, 1, phases)


def distance_from_identity(U: ArrayLike, *, align: bool = False) -> Any:
    """d(U, I) = |log U| in the Frobenius norm (sec. 4).

    Parameters
    ----------
    U : array_like, shape (..., n, n)
        It need not be exactly unitary, so the drift of Euler's method counts.
    align : bool
        First remove the order and the signs or phases of the columns. Then ``Q* U`` gives the
        error of U against a known diagonalizer Q.
    """
    frames = np.asarray(U)
    if frames.ndim < 2 or frames.shape[-1] != frames.shape[-2]:
        raise ValueError(f"U must be square, not of shape {frames.shape}")
    distances = np.full(frames.shape[:-2], np.nan)
    finite = np.isfinite(frames).all(axis=(-2, -1))
    if finite.any():
        good = np.array([_aligned(x) for x in frames[finite]]) if align else frames[finite]
        distances[finite] = _log_norms(good)
    return distances[()]


def _log_norms(frames: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eig(frames.astype(complex))
    logs = np.log(values)
    norms = np.linalg.norm(logs, axis=-1)
    # Only for normal matrices do the eigenvalues suffice; for those the vectors may be unreliable.
    drifted = np.abs(frames.conj().mT @ frames - np.eye(frames.shape[-1])).max(axis=(1, 2)) > 1e-12
    vectors = vectors[drifted]
    norms[drifted] = np.linalg.norm(
        (vectors * logs[drifted, None, :]) @ np.linalg.inv(vectors), axis=(1, 2)
    )
    return norms
