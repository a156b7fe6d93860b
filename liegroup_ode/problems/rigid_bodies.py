"""Problems of rigid bodies."""

import numpy as np
from numpy.typing import ArrayLike

from ..flows import rigid_bodies as flows
from ..problem import Problem

__all__ = ["rigid_body"]


def rigid_body(
    inertia: ArrayLike = (2.0, 1.0, 2 / 3), momentum: ArrayLike | None = None
) -> Problem:
    """The free rigid body, which tumbles for ever."""
    moments = np.array(inertia, dtype=float)
    m = np.array([np.cos(1.1), 0.0, np.sin(1.1)] if momentum is None else momentum, dtype=float)
    if moments.shape != (3,) or not (moments > 0).all():
        raise ValueError("inertia must be three positive numbers")
    if m.shape != (3,):
        raise ValueError("momentum must be three numbers")
    period = 1 / (float(np.linalg.norm(m / moments)) or 1.0)
    return Problem(
        flows.rigid_body, (0.0, 100 * period), (np.eye(3), m), (moments,), dt=0.02 * period
    )
