"""Small pieces of matrix algebra, for NumPy arrays and symbolic ones alike."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

Array = Any  # a NumPy array, or a symbolic one while a kernel is traced


def as_array(x: Any) -> Array:
    return np.copy(x)  # np.asarray refuses symbols; copying them is free


def adjoint(x: Array) -> Array:
    return x.conj().mT


def skew(x: Array) -> Array:
    return (x - adjoint(x)) / 2


def squared_norm(x: Array, axis: Any = None) -> Array:
    squares = x.real * x.real + x.imag * x.imag if np.iscomplexobj(x) else x * x
    return np.sum(squares, axis=axis)


def norm(x: Array, axis: Any = None) -> Array:
    return np.sqrt(squared_norm(x, axis))


def safe_norm(x: Array) -> Array:
    """`norm`, for entries whose squares may overflow or vanish."""
    size = np.max(abs(x.real) + abs(x.imag))
    size = np.where(size > 1e-300, size, 1.0)
    return size * norm(x * (1 / size))


def cross_matrix(w: Array) -> Array:
    """`hat` of one vector, without the assignments that plain NumPy cannot do with symbols."""
    return np.cross(np.eye(3), w)


@register_jitable
def hat(w: Array) -> Array:
    """The skew matrix with ``hat(w) @ v == np.cross(w, v)``.

    Parameters
    ----------
    w : array_like, shape (..., 3)

    Returns
    -------
    ndarray, shape (..., 3, 3)
    """
    vectors = np.asarray(w) * 1.0
    if vectors.shape[-1:] != (3,):
        raise ValueError("hat needs vectors of length 3")
    rows = vectors.copy().reshape(-1, 3)
    matrices = np.zeros((len(rows), 3, 3), rows.dtype)
    for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        matrices[:, k, j] = rows[:, i]
        matrices[:, j, k] = -rows[:, i]
    return matrices.reshape(vectors.shape + (3,))


@register_jitable
def vee(omega: Array) -> Array:
    """The vector w for which ``hat(w)`` is the skew part of `omega`.

    Parameters
    ----------
    omega : array_like, shape (..., 3, 3)

    Returns
    -------
    ndarray, shape (..., 3)
    """
    given = np.asarray(omega) * 0.5
    if given.shape[-2:] != (3, 3):
        raise ValueError("vee needs 3 x 3 matrices")
    halves = given.copy().reshape(-1, 3, 3)
    rows = np.zeros((len(halves), 3), halves.dtype)
    for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        rows[:, i] = halves[:, k, j] - halves[:, j, k]
    return rows.reshape(given.shape[:-1])
