"""Rigid bodies: the free one, and the heavy top."""

import numpy as np

from ..definition import flow
from ..manifolds import CoadjointSE3, Euclidean, SpecialOrthogonal, hat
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


@flow(manifold=CoadjointSE3(), generator="spatial")
def heavy_top(t: float, y: Array, inertia: Array, weight: Array) -> Array:
    """The heavy top: Pi' = Pi x w + Gamma x chi and Gamma' = Gamma x w, with w = Pi / inertia.

    The rows of y are the momentum Pi and the vertical Gamma, both in the body. `weight` is chi:
    m g times the vector from the pivot to the centre of mass.
    """
    return np.stack([-y[0] / inertia, -weight])


@heavy_top.invariant  # type: ignore[no-redef]
def energy(t: float, y: Array, inertia: Array, weight: Array) -> float:  # noqa: F811
    return y[0] @ (y[0] / inertia) / 2 + y[1] @ weight


@heavy_top.invariant
def vertical_squared(t: float, y: Array, inertia: Array, weight: Array) -> float:
    return y[1] @ y[1]


@heavy_top.invariant
def vertical_momentum(t: float, y: Array, inertia: Array, weight: Array) -> float:
    return y[0] @ y[1]
