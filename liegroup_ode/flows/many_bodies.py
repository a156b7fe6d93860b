"""Point masses that attract each other. The state is a pair: positions and velocities."""

import numpy as np

from ..definition import flow
from ..manifolds.algebra import Array

Pair = tuple[Array, Array]


@flow
def pleiades(t: float, y: Pair, masses: Array) -> Pair:
    """Bodies in the plane that attract each other, with G = 1; a row for each."""
    q, v = y
    acceleration = np.zeros_like(q)
    for i in range(len(q)):
        for j in range(i):
            gap = q[j] - q[i]
            r2 = gap @ gap
            pull = gap * (1 / (r2 * np.sqrt(r2)))
            acceleration[i] += masses[j] * pull
            acceleration[j] -= masses[i] * pull
    return v, acceleration


@pleiades.invariant
def energy(t: float, y: Pair, masses: Array) -> float:
    q, v = y
    total = masses @ np.sum(v * v, axis=1) / 2
    for i in range(len(q)):
        for j in range(i):
            total -= masses[i] * masses[j] / np.linalg.norm(q[j] - q[i])
    return total


@pleiades.invariant
def momentum(t: float, y: Pair, masses: Array) -> Array:
    return masses @ y[1]


@pleiades.invariant
def angular_momentum(t: float, y: Pair, masses: Array) -> float:
    q, v = y
    return masses @ (q[:, 0] * v[:, 1] - q[:, 1] * v[:, 0])
