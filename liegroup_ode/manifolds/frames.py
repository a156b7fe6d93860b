"""Matrices with orthonormal columns: Stiefel manifolds, their groups, and spheres."""

from numbers import Real

import numpy as np

from ..jit import is_traced
from .algebra import Array, adjoint, as_array, norm, skew, squared_norm
from .base import UnitaryAction
from .matrix_functions import determinant, polar


class Frames(UnitaryAction):
    """Points that are, in `columns`, an m x p matrix with Y* Y = I."""

    def columns(self, y: Array) -> Array:
        return as_array(y)

    def from_columns(self, columns: Array) -> Array:
        return columns

    def defect(self, y: Array) -> Array:
        y = self.columns(y)
        return norm(adjoint(y) @ y - np.eye(y.shape[-1]), axis=(-2, -1))

    def factor(self, y: Array, v: Array) -> Array:
        """P, in columns, for which P Y* - Y P* is the lift of `v`."""
        y, v = self.columns(y), self.columns(v)
        return v / 2 if y.shape[0] == y.shape[1] else v - y @ (adjoint(y) @ v / 2)

    def lift(self, y: Array, v: Array) -> Array:
        outer = self.factor(y, v) @ adjoint(self.columns(y))
        return outer - adjoint(outer)

    def normal(self, y: Array, v: Array) -> Array:
        y = self.columns(y)
        overlap = adjoint(y) @ self.columns(v)
        return self.from_columns(y @ (overlap - self.algebra(overlap)))

    def project(self, y: Array) -> Array:
        u, _, vh = np.linalg.svd(self.columns(self.as_points(y)), full_matrices=False)
        return self.from_columns(u @ vh)

    def restore(self, y: Array) -> Array:
        return self.from_columns(polar(self.columns(y)))


class Stiefel(Frames):
    """Real or complex m x p matrices with Y* Y = scale^2 I. The defect is |Y* Y / scale^2 - I|.

    Parameters
    ----------
    scale : float
        The length of each column.
    """

    generators = (None, "spatial", "body")

    def __init__(self, scale: float = 1.0) -> None:
        if not isinstance(scale, Real):
            raise TypeError(f"scale must be a number, not {scale!r}; the shape comes from y0")
        if not 0 < scale < np.inf:
            raise ValueError(f"scale must be positive and finite, not {scale}")
        self.scale: float = float(scale)

    def columns(self, y: Array) -> Array:
        return as_array(y) / self.scale

    def from_columns(self, columns: Array) -> Array:
        return columns * self.scale

    def check(self, shape: tuple[int, ...], is_complex: bool) -> None:
        if shape[0] < shape[1]:
            raise ValueError(f"it needs at least as many rows as columns, not shape {shape}")


class Sphere(Frames):
    """Real or complex unit vectors, along the last axis. The defect is ||y|^2 - 1|."""

    ndim = 1

    def columns(self, y: Array) -> Array:
        return as_array(y)[..., None]

    def from_columns(self, columns: Array) -> Array:
        return columns[..., 0]

    def defect(self, y: Array) -> Array:
        return abs(squared_norm(as_array(y), axis=-1) - 1)

    def project(self, y: Array) -> Array:
        y = self.as_points(y)
        size = np.max(abs(y), axis=-1, keepdims=True)
        if not is_traced(y) and not size.all():
            raise ValueError("the zero vector has no nearest point on a sphere")
        return self.restore(y / size)

    def restore(self, y: Array) -> Array:
        return y / norm(y, axis=-1)[..., None]


class Unitary(Frames):
    """The group U(n). The defect is |Y* Y - I|."""

    default_dtype: type = complex
    generators = (None, "spatial", "body")

    def check(self, shape: tuple[int, ...], is_complex: bool) -> None:
        if shape[0] != shape[1]:
            raise ValueError(f"it needs a square matrix, not shape {shape}; see Stiefel")


class Orthogonal(Unitary):
    """The group O(n). The defect is |Y^T Y - I|."""

    default_dtype = float

    def check(self, shape: tuple[int, ...], is_complex: bool) -> None:
        super().check(shape, is_complex)
        if is_complex:
            raise ValueError("it is real, but the state or the field is complex; see Unitary")


class SpecialOrthogonal(Orthogonal):
    """The rotation group SO(n). The defect is |Y^T Y - I|."""

    def determinant_error(self, y: Array) -> Array:
        return abs(determinant(y) - 1)

    def project(self, y: Array) -> Array:
        u, _, vh = np.linalg.svd(self.as_points(y))
        u[..., -1] *= np.sign(np.linalg.det(u @ vh))[..., None]
        return u @ vh


class SpecialUnitary(Unitary):
    """The group SU(n). The defect is |Y* Y - I| + |det Y - 1|."""

    def defect(self, y: Array) -> Array:
        return super().defect(y) + abs(determinant(y) - 1)

    def algebra(self, omega: Array) -> Array:
        omega = skew(omega)
        return omega - np.trace(omega) / len(omega) * np.eye(len(omega))

    def has_cayley(self, shape: tuple[int, ...]) -> bool:
        return shape[0] <= 2  # beyond that it keeps Y* Y = I, but the determinant drifts

    def project(self, y: Array) -> Array:
        """The nearest unitary matrix, turned by the least phase that makes its determinant 1."""
        return _without_phase(super().project(y))

    def restore(self, y: Array) -> Array:
        return _without_phase(super().restore(y))


def _without_phase(y: Array) -> Array:
    if not np.iscomplexobj(y) and not isinstance(y, np.ndarray):
        return y  # a real state near the group has no phase
    return y * np.exp(-1j * np.angle(determinant(y)) / y.shape[-1])[..., None, None]
