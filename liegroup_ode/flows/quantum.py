"""The propagator of a driven quantum system."""

import numpy as np

from ..definition import flow
from ..manifolds import Unitary
from ..manifolds.algebra import Array


@flow(manifold=Unitary(), generator="spatial", linear=True)
def schrodinger(t: float, U: Array, H0: Array, Hc: Array, Hs: Array, frequency: float) -> Array:
    """U' = -i H(t) U, with H(t) = H0 + cos(frequency t) Hc + sin(frequency t) Hs."""
    return -1j * (H0 + np.cos(frequency * t) * Hc + np.sin(frequency * t) * Hs)


@schrodinger.observable
def populations(t: float, U: Array, H0: Array, Hc: Array, Hs: Array, frequency: float) -> Array:
    """The probability of each level, for a system that starts in the first."""
    return U[:, 0].real ** 2 + U[:, 0].imag ** 2
