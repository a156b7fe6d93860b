"""Problems on chains of spheres."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ..flows import pendulum_chains, spin_chains
from ..manifolds import Sphere
from ..problem import Problem
from ._inputs import count, numbers

__all__ = ["spherical_pendulum", "spin_chain"]


def _for_each_rod(name: str, value: ArrayLike, n: int) -> np.ndarray:
    return numbers(name, [value] * n if np.ndim(value) == 0 else value, (n,), positive=True)


def spherical_pendulum(
    n: int = 2, masses: ArrayLike = 1.0, lengths: ArrayLike = 1.0, gravity: float = 9.81
) -> Problem:
    """A pendulum of n rods, tilted by 45 degrees in a spiral and pushed sideways.

    `masses` and `lengths` are one number, or one for each rod from the pivot down.
    """
    n, gravity = count("n", n, 1), numbers("gravity", gravity, positive=True)
    m, rods = _for_each_rod("masses", masses, n), _for_each_rod("lengths", lengths, n)
    azimuth = np.arange(n) * (np.pi / n)
    q = np.stack([np.cos(azimuth), np.sin(azimuth), -np.ones(n)], axis=1) / np.sqrt(2)
    sideways = np.stack([-np.sin(azimuth), np.cos(azimuth), np.zeros(n)], axis=1)
    slow = np.sqrt(gravity / rods.sum())
    fast = np.sqrt(gravity * m.sum() / (m.min() * rods.min()))
    y0 = np.stack([q, 0.5 * slow * sideways], axis=1)
    return Problem(
        pendulum_chains.spherical_pendulum, (0.0, 10 / slow), y0, (m, rods, gravity), dt=0.02 / fast
    )


def spin_chain(n: int = 8, seed: int | None = 0) -> Problem:
    """A Heisenberg ring of n spins in random directions."""
    spins = Sphere().random((count("n", n, 2), 3), seed)
    return Problem(spin_chains.spin_chain, (0.0, 10.0), spins, dt=0.02)
