"""Problems of rigid bodies."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ..flows import heavy_tops, rigid_bodies
from ..problem import Problem
from ._inputs import numbers

__all__ = ["heavy_top", "rigid_body"]


def rigid_body(
    inertia: ArrayLike = (2.0, 1.0, 2 / 3), momentum: ArrayLike | None = None
) -> Problem:
    """The free rigid body, which tumbles for ever."""
    moments = numbers("inertia", inertia, (3,), positive=True)
    m = numbers("momentum", [np.cos(1.1), 0, np.sin(1.1)] if momentum is None else momentum, (3,))
    period = 1 / (float(np.linalg.norm(m / moments)) or 1.0)
    return Problem(
        rigid_bodies.rigid_body, (0.0, 100 * period), (np.eye(3), m), (moments,), dt=0.02 * period
    )


def heavy_top(
    inertia: ArrayLike = (2.0, 2.0, 1.0),
    weight: ArrayLike = (0.0, 0.0, 1.0),
    momentum: ArrayLike = (0.4, 0.2, 2.0),
    vertical: ArrayLike = (0.0, 0.6, 0.8),
) -> Problem:
    """The heavy top; by default Lagrange's symmetric one, which nods as it precesses.

    Parameters
    ----------
    inertia : array_like, shape (3,)
        The principal moments about the pivot.
    weight : array_like, shape (3,)
        m g times the vector from the pivot to the centre of mass.
    momentum, vertical : array_like, shape (3,)
        The angular momentum and the upward unit vector at the start, in the body.
    """
    moments, chi = numbers("inertia", inertia, (3,), positive=True), numbers("weight", weight, (3,))
    y0 = np.stack([numbers("momentum", momentum, (3,)), numbers("vertical", vertical, (3,))])
    swing = np.sqrt(np.linalg.norm(chi) * np.linalg.norm(y0[1]) / moments.min())
    rate = float(max(np.linalg.norm(y0[0] / moments), swing)) or 1.0
    return Problem(heavy_tops.heavy_top, (0.0, 40 / rate), y0, (moments, chi), dt=0.05 / rate)
