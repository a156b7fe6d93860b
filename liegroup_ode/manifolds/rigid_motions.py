"""The group of rigid motions, and the manifolds on which it acts coadjointly."""

import numpy as np

from .algebra import Array, as_array, cross_matrix, norm, skew
from .base import Manifold, Orbit
from .frames import SpecialOrthogonal, Sphere
from .matrix_functions import is_plane_rotation, rodrigues

_ROTATIONS = SpecialOrthogonal()


def _homogeneous(block: Array, column: Array, corner: float) -> Array:
    top = np.concatenate([block, column[..., None]], axis=-1)
    last_row = np.broadcast_to(corner * np.eye(top.shape[-1])[-1], top[..., :1, :].shape)
    return np.concatenate([top, last_row], axis=-2)


def _turning(x: Array, rate: Array) -> Array:
    """The least u with u x x = rate, or zero if x is."""
    size = x @ x
    return np.cross(x, rate) / np.where(size > 0, size, 1.0)


class RigidMotions(Manifold):
    """A manifold whose group is SE(n), as matrices [[R, r], [0, 1]]."""

    def algebra(self, omega: Array) -> Array:
        return _homogeneous(skew(omega[:-1, :-1]), omega[:-1, -1], 0)

    def has_cayley(self, shape: tuple[int, ...]) -> bool:
        return True

    def bracket(self, a: Array, b: Array) -> Array:
        spin = _ROTATIONS.bracket(a[:-1, :-1], b[:-1, :-1])
        return _homogeneous(spin, a[:-1, :-1] @ b[:-1, -1] - b[:-1, :-1] @ a[:-1, -1], 0)

    def expm1(self, omega: Array) -> Array:
        u, v = omega[:-1, :-1], omega[:-1, -1]
        if not is_plane_rotation(u):
            return super().expm1(omega)
        (sine, versine, third), turned = rodrigues(u, 3), u @ v
        shift = v + (versine * turned + third * (u @ turned))
        return _homogeneous(sine * u + versine * (u @ u), shift, 0)

    def cayley1(self, omega: Array) -> Array:
        e, v = _ROTATIONS.cayley1(omega[:-1, :-1]), omega[:-1, -1]
        return _homogeneous(e, v + e @ v / 2, 0)


class SpecialEuclidean(RigidMotions):
    """The group SE(n), as matrices [[R, r], [0, 1]]: 4 x 4 for SE(3).

    The defect is |R^T R - I| plus the error in the last row.
    """

    generators = (None, "spatial", "body")

    def check(self, shape: tuple[int, ...], is_complex: bool) -> None:
        if shape[0] != shape[1] or shape[0] < 2 or is_complex:
            raise ValueError(f"it needs a real square matrix [[R, r], [0, 1]], not shape {shape}")

    def defect(self, y: Array) -> Array:
        last_row = y[..., -1, :] - np.eye(y.shape[-1])[-1]
        return _ROTATIONS.defect(y[..., :-1, :-1]) + norm(last_row, axis=-1)

    def determinant_error(self, y: Array) -> Array:
        return _ROTATIONS.determinant_error(y[:-1, :-1])

    def lift(self, y: Array, v: Array) -> Array:
        spin = _ROTATIONS.lift(y[:-1, :-1], v[:-1, :-1])
        return _homogeneous(spin, v[:-1, -1] - spin @ y[:-1, -1], 0)

    def project(self, y: Array) -> Array:
        y = self.as_points(y)
        return _homogeneous(_ROTATIONS.project(y[..., :-1, :-1]), y[..., :-1, -1], 1)

    def restore(self, y: Array) -> Array:
        return _homogeneous(_ROTATIONS.restore(y[:-1, :-1]), y[:-1, -1], 1)


class _Coadjoint(RigidMotions):
    """Pairs of 3-vectors, on which (R, r) maps (Pi, Gamma) to (R Pi + r x R Gamma, R Gamma)."""

    rows = slice(None)  # puts a point's rows in the order (Pi, Gamma), and back

    def check(self, shape: tuple[int, ...], is_complex: bool) -> None:
        if shape != (2, 3) or is_complex:
            raise ValueError(f"it needs two real 3-vectors, shape (2, 3), not shape {shape}")

    def generator_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (2, 3)

    def generator_matrix(self, generator: Array) -> Array:
        return _homogeneous(cross_matrix(generator[0]), generator[1], 0)

    def velocity(self, omega: Array, y: Array) -> Array:
        pi, gamma = y[self.rows]
        spin, drift = omega[:3, :3], omega[:3, 3]
        return np.stack([spin @ pi + np.cross(drift, gamma), spin @ gamma])[self.rows]

    def act(self, e: Array, y: Array) -> Array:
        pi, gamma = y[self.rows]
        turn = e[:3, :3] @ gamma
        return np.stack([e[:3, :3] @ pi + np.cross(e[:3, 3], gamma + turn), turn])[self.rows]

    def lift(self, y: Array, v: Array) -> Array:
        (pi, gamma), (pi_rate, gamma_rate) = y[self.rows], v[self.rows]
        # Where Gamma is zero, the orbit is the sphere through Pi.
        u = np.where(gamma @ gamma > 0, _turning(gamma, gamma_rate), _turning(pi, pi_rate))
        drift = _turning(gamma, pi_rate - np.cross(u, pi))
        return self.generator_matrix(np.stack([u, drift]))

    def casimirs(self, y: Array) -> Array:
        y = as_array(y)[..., self.rows, :]
        return np.sum(y * y[..., 1:, :], axis=-1)[..., ::-1]  # |Gamma|^2 and Pi . Gamma


class CoadjointSE3(Orbit, _Coadjoint):
    """The orbit of (Pi, Gamma), shape (2, 3), with Casimirs |Gamma|^2 and Pi . Gamma.

    With ``generator="spatial"`` a flow returns (u, v), and then dPi/dt = u x Pi + v x Gamma and
    dGamma/dt = u x Gamma. The defect is the change in the Casimirs.
    """

    casimirs = _Coadjoint.casimirs


class TangentSphere(_Coadjoint):
    """A unit vector and its velocity (q, w), shape (2, 3), with q . w = 0.

    With ``generator="spatial"`` a flow returns (u, v), and then dq/dt = u x q and
    dw/dt = u x w + v x q. The defect is the norm of (|q|^2 - 1, q . w).
    """

    rows = slice(None, None, -1)

    def defect(self, y: Array) -> Array:
        return norm(self.casimirs(y) - np.array([1.0, 0.0]), axis=-1)

    def project(self, y: Array) -> Array:
        """Normalise q, then take the part of w that is tangent there."""
        y = self.as_points(y)
        q, w = Sphere().project(y[..., 0, :]), y[..., 1, :]
        return np.stack([q, w - q * np.sum(q * w, axis=-1, keepdims=True)], axis=-2)
