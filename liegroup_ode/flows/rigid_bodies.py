"""The free rigid body."""

import numpy as np

from ..definition import flow
from ..manifolds import Euclidean, SpecialOrthogonal, hat
from ..manifolds.algebra import Array

Pair = tuple[Array, Array]


@flow(manifold=(SpecialOrthogonal(), Euclidean()), generator="body")
def rigid_body(t: float, y: Pair, inertia: Array) -> Pair:
    """Attitude and momentum in the body: R' = R hat(w) and m' = m x w, with w = m / inertia."""
    m = y[1]
    w = m / inertia
    return hat(w), np.cross(m, w)


@rigid_body.invariant
def energy(t: float, y: Pair, inertia: Array) -> float:
    return y[1] @ (y[1] / inertia) / 2


@rigid_body.invariant
def momentum_squared(t: float, y: Pair, inertia: Array) -> float:
    return y[1] @ y[1]


@rigid_body.invariant
def spatial_momentum(t: float, y: Pair, inertia: Array) -> Array:
    return y[0] @ y[1]
