"""One body in a field of gravity. Each state is a pair: position and velocity."""

import numpy as np

from ..definition import flow
from ..manifolds.algebra import Array

Pair = tuple[Array, Array]


@flow
def kepler(t: float, y: Pair) -> Pair:
    """One body in the plane around a centre: q'' = -q / |q|^3."""
    q, p = y
    r2 = q @ q
    return p, q * (-1 / (r2 * np.sqrt(r2)))


@flow
def kepler_kick(t: float, y: Pair) -> Pair:
    """The force of `kepler` alone. With `kepler_drift`, `Splitting` makes Verlet's method of it."""
    return np.zeros_like(y[0]), kepler(t, y)[1]


@flow
def kepler_drift(t: float, y: Pair) -> Pair:
    """The free motion of `kepler` alone."""
    return y[1], np.zeros_like(y[1])


@kepler.invariant
def energy(t: float, y: Pair) -> float:
    q, p = y
    return p @ p / 2 - 1 / np.sqrt(q @ q)


@kepler.invariant
def angular_momentum(t: float, y: Pair) -> float:
    q, p = y
    return q[0] * p[1] - q[1] * p[0]


@flow
def arenstorf(t: float, y: Pair, mu: float) -> Pair:
    """The restricted three-body problem, in the frame that turns with masses 1 - mu and mu.

    Hairer, Nørsett and Wanner, Solving Ordinary Differential Equations I, sec. II.0.
    """
    q, v = y
    from_earth, from_moon = q + np.array([mu, 0.0]), q - np.array([1 - mu, 0.0])
    earth2, moon2 = from_earth @ from_earth, from_moon @ from_moon
    pull = from_earth * ((1 - mu) / (earth2 * np.sqrt(earth2)))
    pull = pull + from_moon * (mu / (moon2 * np.sqrt(moon2)))
    return v, q + 2 * np.array([v[1], -v[0]]) - pull


@arenstorf.invariant
def jacobi_constant(t: float, y: Pair, mu: float) -> float:
    q, v = y
    earth, moon = (np.sqrt((q[0] - x) ** 2 + q[1] ** 2) for x in (-mu, 1 - mu))
    return q @ q - v @ v + 2 * (1 - mu) / earth + 2 * mu / moon
