"""A ring of spins, and its pieces for a splitting method."""

import numpy as np

from ..definition import flow
from ..manifolds import Sphere, hat
from ..manifolds.algebra import Array


@flow(manifold=Sphere(), generator="spatial")
def spin_chain(t: float, s: Array) -> Array:
    """The Heisenberg ring: s_i' = s_i x (s_(i-1) + s_(i+1))."""
    return hat(-np.roll(s, 1, axis=0) - np.roll(s, -1, axis=0))


@flow(manifold=Sphere(), generator="spatial")
def spin_chain_even(t: float, s: Array) -> Array:
    """The even spins of `spin_chain` turn, among frozen neighbours: a piece for `Splitting`."""
    generators = spin_chain(t, s)
    generators[1::2] = 0.0
    return generators


@flow(manifold=Sphere(), generator="spatial")
def spin_chain_odd(t: float, s: Array) -> Array:
    """The odd spins of `spin_chain` turn, among frozen neighbours: a piece for `Splitting`."""
    generators = spin_chain(t, s)
    generators[::2] = 0.0
    return generators


@spin_chain.invariant
def energy(t: float, s: Array) -> float:
    return -np.sum(s * np.roll(s, 1, axis=0))


@spin_chain.invariant
def magnetization(t: float, s: Array) -> Array:
    return np.sum(s, axis=0)
