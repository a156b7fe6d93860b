"""A rigid body on a pivot, under gravity."""

import numpy as np

from ..definition import flow
from ..manifolds import CoadjointSE3
from ..manifolds.algebra import Array


@flow(manifold=CoadjointSE3(), generator="spatial")
def heavy_top(t: float, y: Array, inertia: Array, weight: Array) -> Array:
    """The heavy top: Pi' = Pi x w + Gamma x chi and Gamma' = Gamma x w, with w = Pi / inertia.

    The rows of y are the momentum Pi and the vertical Gamma, both in the body. `weight` is chi:
    m g times the vector from the pivot to the centre of mass.
    """
    return np.stack([-y[0] / inertia, -weight])


@heavy_top.invariant
def energy(t: float, y: Array, inertia: Array, weight: Array) -> float:
    return y[0] @ (y[0] / inertia) / 2 + y[1] @ weight


@heavy_top.invariant
def vertical_squared(t: float, y: Array, inertia: Array, weight: Array) -> float:
    return y[1] @ y[1]


@heavy_top.invariant
def vertical_momentum(t: float, y: Array, inertia: Array, weight: Array) -> float:
    return y[0] @ y[1]
