"""A pendulum of many links."""

import numpy as np

from ..definition import flow
from ..manifolds import TangentSphere
from ..manifolds.algebra import Array


def _solve_tridiagonal(diagonal: Array, beside: Array, right: Array) -> Array:
    """For a positive definite matrix, which needs no pivoting."""
    pivots, x = diagonal.copy(), right.copy()
    for i in range(1, len(x)):
        factor = beside[i - 1] / pivots[i - 1]
        pivots[i] -= factor * beside[i - 1]
        x[i] -= factor * x[i - 1]
    x[-1] /= pivots[-1]
    for i in range(len(x) - 2, -1, -1):
        x[i] = (x[i] - beside[i] * x[i + 1]) / pivots[i]
    return x


@flow(manifold=TangentSphere())
def spherical_pendulum(t: float, y: Array, masses: Array, lengths: Array, gravity: float) -> Array:
    """Point masses on a chain of rods; y[i] holds the direction of rod i and its rate of change.

    The tensions that keep the rods' lengths solve a tridiagonal system, so the cost is linear in
    the number of rods.
    """
    q, w = y[:, 0], y[:, 1]
    mobility = 1 / masses
    both_ends = mobility.copy()
    both_ends[1:] += mobility[:-1]
    stretching = lengths * np.sum(w * w, axis=1)
    stretching[0] -= gravity * q[0, 2]
    cosines = np.sum(q * np.roll(q, -1, axis=0), axis=1)
    tensions = _solve_tridiagonal(
        both_ends * np.sum(q * q, axis=1), -mobility * cosines, stretching
    )

    pulls = tensions[:, None] * q
    forces = -pulls
    forces[:-1] += pulls[1:]
    accelerations = forces * mobility[:, None]
    accelerations[:, 2] -= gravity
    relative = accelerations.copy()
    relative[1:] -= accelerations[:-1]
    return np.stack([w, relative / lengths[:, None]], axis=1)


def _bobs(y: Array, lengths: Array) -> tuple[Array, Array]:
    """The positions and the velocities of the masses."""
    sums = np.cumsum(lengths[:, None, None] * y, axis=0)
    return sums[:, 0], sums[:, 1]


@spherical_pendulum.invariant
def energy(t: float, y: Array, masses: Array, lengths: Array, gravity: float) -> float:
    x, v = _bobs(y, lengths)
    return masses @ (np.sum(v * v, axis=1) / 2 + gravity * x[:, 2])


@spherical_pendulum.invariant
def vertical_momentum(t: float, y: Array, masses: Array, lengths: Array, gravity: float) -> float:
    x, v = _bobs(y, lengths)
    return masses @ (x[:, 0] * v[:, 1] - x[:, 1] * v[:, 0])
