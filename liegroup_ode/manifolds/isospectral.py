"""Matrices with a fixed spectrum."""

import numpy as np

from .algebra import Array, adjoint, safe_norm
from .base import Orbit, UnitaryAction

MAX_POWER = 8


class Isospectral(Orbit, UnitaryAction):
    """The matrices Q Y0 Q*, for orthogonal or unitary Q.

    A flow on it has ``generator="spatial"`` and returns a skew Omega; then dY/dt = [Omega, Y].
    The defect is the change in |Y| and in the traces of the first powers of Y (up to the eighth),
    each scaled to the size of an eigenvalue.
    """

    generators = ("spatial",)

    def check(self, shape: tuple[int, ...], is_complex: bool) -> None:
        if shape[0] != shape[1]:
            raise ValueError(f"it needs a square matrix, not shape {shape}")

    def velocity(self, omega: Array, y: Array) -> Array:
        return omega @ y - y @ omega

    def act(self, e: Array, y: Array) -> Array:
        left = e @ y
        return left + (y + left) @ adjoint(e)

    def from_noise(self, noise: np.ndarray) -> np.ndarray:
        return (noise + adjoint(noise)) / 2

    def casimirs(self, y: Array) -> Array:
        size, count = safe_norm(y), min(len(y), MAX_POWER)
        powers = [np.eye(len(y)), y / np.where(size > 0, size, 1.0)]
        while 2 * (len(powers) - 1) < count:
            powers.append(powers[-1] @ powers[1])
        traces = [np.sum(powers[k // 2].T * powers[k - k // 2]) / k for k in range(1, count + 1)]
        return np.stack([size, *(size * trace for trace in traces)])
