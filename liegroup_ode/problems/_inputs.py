"""Checks on the arguments of the catalogue's problems."""

from typing import Any

import numpy as np

from ..flows.checks import as_matrix

__all__: list[str] = []


def numbers(name: str, value: Any, shape: tuple[int, ...] = (), positive: bool = False) -> Any:
    """`value` as finite floats of this shape: an array, or a float."""
    kind = "positive" if positive else "finite real"
    wanted = f"{' x '.join(map(str, shape))} {kind} numbers" if shape else f"a {kind} number"
    array = np.asarray(value)
    fits = array.shape == shape and array.dtype.kind in "iuf" and np.isfinite(array).all()
    if not fits or (positive and not (array > 0).all()):
        raise ValueError(f"{name} must be {wanted}, not {value!r:.60}")
    return array.astype(float) if shape else float(array)


def count(name: str, value: Any, least: int) -> int:
    if not isinstance(value, (int, np.integer)) or value < least:
        raise ValueError(f"{name} must be an integer, {least} or more, not {value!r:.60}")
    return int(value)


def hermitian(name: str, value: Any) -> np.ndarray:
    matrix = as_matrix(value, name)
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{name} must be square, not of shape {matrix.shape}")
    if np.abs(matrix - matrix.conj().T).max() > 1e-10 * np.abs(matrix).max():
        raise ValueError(f"{name} must be symmetric or Hermitian")
    return (matrix + matrix.conj().T) / 2
