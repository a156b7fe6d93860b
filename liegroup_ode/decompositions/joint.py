"""Joint diagonalization by an orthogonal or unitary matrix."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from ..diagnostics.criteria import CRITERIA
from ..flows.checks import as_matrices, as_matrix, criterion_parameter, unit_scale
from ..flows.joint_diagonalization import diagonals, off_squares, transformed
from ..manifolds import Unitary
from ..manifolds.algebra import adjoint, skew, squared_norm
from ..manifolds.base import gaussian
from ..stepping.records import EPSILON
from .jacobi import jacobi
from .joint_flows import gradient_flow, two_phase
from .stopping import ConvergenceWarning, check_stopping

METHODS = {"jacobi": jacobi, "flow": gradient_flow, "two_phase": two_phase}
KICK = 0.02  # the size of the angles by which a possible saddle is left
KICK_TOL = 1e-6  # any looser, and the search would stop before it had left
CLEAR_FIT = 0.03  # a residual below which a fit from a generic start is not doubted


@dataclass(frozen=True)
class JointDiagonalization:
    """The result of `joint_diagonalize`.

    Attributes
    ----------
    U : ndarray, shape (n, n)
        Orthogonal or unitary; ``U.conj().T @ matrices[k] @ U`` is as diagonal as it could be made.
    diagonals : ndarray, shape (K, n)
        Those of these products; real for Hermitian matrices.
    residual : float
        The norm of what is left off the diagonals, over that of the matrices. It is near zero
        only if they can be diagonalized together.
    converged : bool
    iterations : int
        Jacobi sweeps, or steps of a flow.
    """

    U: np.ndarray
    diagonals: np.ndarray
    residual: float
    converged: bool
    iterations: int


def _hermitian_parts(
    matrices: np.ndarray, criterion: str, parameter: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Hermitian matrices and a parameter, both of scale 1, that have the same minimizers.

    A real skew part has no diagonal in any real basis, and only the off criterion sees a
    complex one.
    """
    parts = matrices + adjoint(matrices)
    if criterion == "off" and np.iscomplexobj(matrices) and skew(matrices).any():
        parts, parameter = np.concatenate([parts, 2j * skew(matrices)]), np.tile(parameter, 2)
    if criterion == "likelihood":  # it is blind to the scale of each matrix
        parts /= diagonals(parts).real.sum(axis=1)[:, None, None]
    else:
        parts /= unit_scale(parts)
        parts /= np.sqrt(np.vdot(parts, parts).real) or 1.0
    return parts, parameter / unit_scale(parameter)


@cache
def _generic_numbers(count: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(count)


def _generic_start(parts: np.ndarray, criterion: str, parameter: np.ndarray) -> np.ndarray:
    """The eigenvectors of a generic combination, which diagonalize commuting matrices at once."""
    factors = _generic_numbers(len(parts))
    if criterion != "linear":
        factors = factors * np.sqrt(parameter)
    return np.linalg.eigh((factors @ parts.reshape(len(parts), -1)).reshape(parts.shape[1:]))[1]


def _checked_start(start: ArrayLike, n: int) -> np.ndarray:
    U = as_matrix(start, "start")
    if U.shape != (n, n):
        raise ValueError(f"start must have shape {(n, n)}, not {U.shape}")
    if np.abs(U).max() > 2 or Unitary().defect(U) > 1e-2:
        raise ValueError("start must be orthogonal or unitary")
    return Unitary().project(U)


def _kicked(U: np.ndarray) -> np.ndarray:
    return Unitary().project(U + KICK * U @ skew(gaussian(U.shape, 0, U.dtype)))


def _residual(M: np.ndarray) -> float:
    return float(np.sqrt(off_squares(M).sum() / (squared_norm(M) or 1.0)))


def joint_diagonalize(
    matrices: ArrayLike,
    criterion: str = "off",
    *,
    method: str = "jacobi",
    start: ArrayLike | JointDiagonalization | None = None,
    tol: float = 1e-10,
    weights: ArrayLike | None = None,
    C: ArrayLike | None = None,
    max_iterations: int = 100_000,
) -> JointDiagonalization:
    """Find the orthogonal or unitary U that makes all ``U* A_k U`` most nearly diagonal.

    Matrices that are far from commuting can have several local minima; it finds one of them.

    Parameters
    ----------
    matrices : array_like, shape (K, n, n)
        Real or complex, Hermitian or not, of any scale. U is real if they and `start` are.
    criterion : {"off", "likelihood", "linear"}
        The squares off the diagonals; the log-likelihood, for positive definite matrices; or
        ``-Re sum_k tr(C_k U* A_k U)``.
    method : {"jacobi", "flow", "two_phase"}
        Jacobi sweeps, by far the fastest; the criterion's gradient flow (Hori and Manton); or
        the off flow and then a linear one, which is quicker where eigenvalues are close.
    start : array_like of shape (n, n), or an earlier result, optional
        To follow matrices that change; the columns keep their order. A maximum or a saddle is
        left. By default the eigenvectors of a combination of the matrices.
    tol : float
        Stop when no pair of columns is further than this angle from its best rotation.
    weights : array_like, shape (K,), optional
        Positive weights of the matrices, for "off" and "likelihood".
    C : array_like, shape (K, n)
        The diagonals of the C_k, for "linear".
    max_iterations : int
        The most sweeps, or steps of a flow.

    Returns
    -------
    JointDiagonalization

    Warns
    -----
    ConvergenceWarning
        If the result's ``converged`` is false.

    Examples
    --------
    >>> found = joint_diagonalize([[[2, 1], [1, 2]], [[0, 1], [1, 0]]])
    >>> np.sort(found.diagonals).round(12)
    array([[ 1.,  3.],
           [-1.,  1.]])
    """
    given = as_matrices(matrices)
    parameter = criterion_parameter(criterion, given, weights, C)
    check_stopping(tol, max_iterations)
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    if method == "two_phase" and criterion != "off":
        raise ValueError(f"the two-phase scheme starts with the off criterion, not {criterion!r}")
    if start is not None:
        frame = start.U if isinstance(start, JointDiagonalization) else start
        start = _checked_start(frame, given.shape[-1])
        given = given.astype(np.result_type(given, start), copy=False)
    scale = unit_scale(given)
    scaled = given / scale
    parts, parameter = _hermitian_parts(scaled, criterion, parameter)
    U = _generic_start(parts, criterion, parameter) if start is None else start.astype(given.dtype)

    iterate = METHODS[method]
    U, taken, converged = iterate(parts, U, criterion, parameter, tol, max_iterations)
    M = transformed(U, scaled)
    residual = _residual(M)
    # Descent stops at any critical point, but after a generic kick it ends at a minimum.
    beyond_doubt = CLEAR_FIT if start is None and method == "jacobi" else EPSILON * M.shape[-1]
    if converged and (residual > beyond_doubt or criterion == "linear"):
        other, more, converged = iterate(
            parts, _kicked(U), criterion, parameter, min(tol, KICK_TOL), max_iterations - taken
        )
        taken += more
        old, new = (CRITERIA[criterion].value(transformed(V, parts), parameter) for V in (U, other))
        if new < old - 1e-12 * abs(old) - EPSILON**1.5:
            U, M = other, transformed(other, scaled)
            residual = _residual(M)
    if not converged:
        warnings.warn(
            f"joint_diagonalize did not reach tol={tol:g} in {taken} iterations of {method!r}; "
            f"raise max_iterations or tol" + ", or use method='jacobi'" * (method != "jacobi"),
            ConvergenceWarning,
            stacklevel=2,
        )
    found = diagonals(M)
    if np.iscomplexobj(found) and np.abs(skew(scaled)).max() <= 8 * EPSILON:
        found = found.real
    return JointDiagonalization(U, found * scale, residual, converged, taken)
