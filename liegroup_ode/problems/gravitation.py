"""Problems of celestial mechanics."""

import numpy as np

from ..flows import gravitation, many_bodies
from ..problem import Problem
from ._inputs import numbers

__all__ = ["arenstorf", "kepler", "pleiades"]


def kepler(eccentricity: float = 0.6, orbits: float = 10) -> Problem:
    """An ellipse of period 2 pi and energy -1/2, from its nearest point."""
    e = numbers("eccentricity", eccentricity)
    if not 0 <= e < 1:
        raise ValueError(f"eccentricity must be at least 0 and below 1, not {e}")
    y0 = np.array([1 - e, 0.0]), np.array([0.0, np.sqrt((1 + e) / (1 - e))])
    end = 2 * np.pi * numbers("orbits", orbits, positive=True)
    steps_per_orbit = 100 * np.ceil((1 - e) ** -1.5)  # the nearest passage is the fastest
    return Problem(gravitation.kepler, (0.0, end), y0, dt=2 * np.pi / steps_per_orbit)


def arenstorf() -> Problem:
    """One period of Arenstorf's closed orbit around the Earth and the Moon."""
    period = 17.0652165601579625588917206249
    y0 = np.array([0.994, 0.0]), np.array([0.0, -2.00158510637908252240537862224])
    return Problem(gravitation.arenstorf, (0.0, period), y0, (0.012277471,), dt=period / 200_000)


def pleiades() -> Problem:
    """Seven stars with several close encounters (Hairer, Nørsett and Wanner, sec. II.10)."""
    q = np.array([[3.0, 3, -1, -3, 2, -2, 2], [3, -3, 2, 0, 0, -4, 4]]).T
    v = np.array([[0, 0, 0, 0, 0, 1.75, -1.5], [0, 0, 0, -1.25, 1, 0, 0]]).T
    return Problem(many_bodies.pleiades, (0.0, 3.0), (q, v), (np.arange(1.0, 8),), dt=1e-4)
