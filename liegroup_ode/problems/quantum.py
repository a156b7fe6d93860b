"""Problems of quantum dynamics."""

import numpy as np

from ..flows import quantum as flows
from ..problem import Problem
from ._inputs import count, numbers

__all__ = ["schrodinger"]


def _spin_matrices(levels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    j = (levels - 1) / 2
    m = j - np.arange(levels)
    raising = np.diag(np.sqrt(j * (j + 1) - m[1:] * (m[1:] + 1)), 1)
    return (raising + raising.T) / 2, (raising - raising.T) / 2j, np.diag(m)


def schrodinger(
    levels: int = 2, larmor: float = 1.0, rabi: float = 0.5, frequency: float = 1.2
) -> Problem:
    """Rabi's problem: a spin with this many levels in a rotating magnetic field.

    H(t) = larmor Jz + rabi (cos(frequency t) Jx + sin(frequency t) Jy), so that
    U(t) = exp(-i frequency t Jz) exp(-i t ((larmor - frequency) Jz + rabi Jx)).
    """
    Jx, Jy, Jz = _spin_matrices(count("levels", levels, 2))
    larmor, rabi = numbers("larmor", larmor), numbers("rabi", rabi)
    frequency = numbers("frequency", frequency)
    rate = max(float(np.hypot(larmor, rabi)), abs(frequency)) or 1.0
    return Problem(
        flows.schrodinger,
        (0.0, 24 / rate),
        np.eye(levels, dtype=complex),
        (larmor * Jz, rabi * Jx, rabi * Jy, frequency),
        dt=0.1 / (rate * (levels - 1)),
    )
