"""Checks of the data that the SVD and joint-diagonalization flows take."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

CRITERIA = ("off", "likelihood", "linear")


def finite_array(name: str, value: ArrayLike) -> np.ndarray:
    """The value in double precision, real or complex."""
    if hasattr(value, "toarray"):
        raise TypeError(f"{name} must be dense: pass {name}.toarray()")
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries")
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"{name} must have rows and matrices of one shape") from None
    if array.dtype.kind not in "biufc":
        raise TypeError(f"{name} must hold numbers, not {array.dtype}")
    array = array.astype(complex if array.dtype.kind == "c" else float, copy=False)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite")
    return array


def as_matrix(Z: ArrayLike, name: str = "Z") -> np.ndarray:
    matrix = finite_array(name, Z)
    if matrix.ndim != 2 or not matrix.size:
        raise ValueError(f"{name} must be a matrix, not an array of shape {matrix.shape}")
    return matrix


def as_matrices(matrices: ArrayLike) -> np.ndarray:
    """A stack of square matrices; a single matrix is a stack of one."""
    stack = finite_array("matrices", matrices)
    if stack.ndim not in (2, 3) or not stack.size or stack.shape[-1] != stack.shape[-2]:
        raise ValueError(f"matrices must have shape (K, n, n), not {stack.shape}")
    return stack[None] if stack.ndim == 2 else stack


def column_count(p: Any, shape: tuple[int, ...]) -> int:
    if isinstance(p, bool) or not isinstance(p, (int, np.integer)) or not 1 <= p <= min(shape):
        raise ValueError(
            f"p must be an integer from 1 to {min(shape)} for Z of shape {shape}, not {p!r}"
        )
    return int(p)


def svd_weights(weights: ArrayLike | None, count: int) -> np.ndarray:
    """The diagonal of W in the HM flows; (count, ..., 1) by default."""
    w = np.arange(count, 0.0, -1) if weights is None else finite_array("weights", weights)
    if w.shape != (count,) or np.iscomplexobj(w) or not (np.diff(w, append=0) < 0).all():
        raise ValueError(f"weights must be {count} positive numbers in decreasing order")
    return w


def unit_scale(x: np.ndarray) -> float:
    """A power of two near the largest entry, by which division is exact and safe."""
    return 2.0 ** min(max(int(np.frexp(np.abs(x).max())[1]), -1020), 1020)


def criterion_parameter(
    criterion: str, matrices: np.ndarray, weights: ArrayLike | None, C: ArrayLike | None
) -> np.ndarray:
    """The last argument of the criterion's flow: the weights, or the diagonals of the C_k."""
    if criterion not in CRITERIA:
        raise ValueError(f"criterion must be one of {', '.join(CRITERIA)}, not {criterion!r}")
    if criterion == "linear":
        if weights is not None:
            raise ValueError("the linear criterion takes no weights: scale the rows of C")
        return _linear_diagonals(C, matrices.shape)
    if C is not None:
        raise ValueError(f"C belongs to the linear criterion, not to {criterion!r}")
    if criterion == "likelihood":
        _check_positive_definite(matrices)
    if weights is None:
        return np.ones(len(matrices))
    w = finite_array("weights", weights)
    if w.shape != matrices.shape[:1] or np.iscomplexobj(w) or (w <= 0).any():
        raise ValueError(f"weights must be {len(matrices)} positive numbers, one for each matrix")
    return w


def _linear_diagonals(C: ArrayLike | None, shape: tuple[int, ...]) -> np.ndarray:
    rows = None if C is None else np.atleast_2d(finite_array("C", C))
    if rows is None or rows.shape != shape[:2] or np.iscomplexobj(rows):
        raise ValueError(
            f"the linear criterion needs a real C of shape {shape[:2]}: the diagonals of the C_k"
        )
    return rows


def _check_positive_definite(matrices: np.ndarray) -> None:
    for k, matrix in enumerate(matrices):
        scaled = matrix / unit_scale(matrix)
        values = np.linalg.eigvalsh(scaled)
        if np.abs(scaled - scaled.conj().T).max() > 1e-6:
            fault = "Hermitian"
        elif values[0] <= len(values) * np.finfo(float).eps * values[-1]:
            fault = "positive definite"
        else:
            continue
        raise ValueError(
            f"the likelihood criterion needs Hermitian positive definite matrices, and "
            f"matrices[{k}] is not {fault}; the off criterion takes any"
        )
