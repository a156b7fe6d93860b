"""Geometry alone: groups and their actions, defects, projections and charts."""

from .algebra import hat, vee
from .base import Euclidean, Manifold, Orbit
from .frames import Orthogonal, SpecialOrthogonal, SpecialUnitary, Sphere, Stiefel, Unitary
from .isospectral import Isospectral
from .rigid_motions import CoadjointSE3, SpecialEuclidean, TangentSphere

__all__ = [
    "CoadjointSE3", "Euclidean", "Isospectral", "Manifold", "Orbit", "Orthogonal",
    "SpecialEuclidean", "SpecialOrthogonal", "SpecialUnitary", "Sphere", "Stiefel",
    "TangentSphere", "Unitary", "hat", "vee",
]  # fmt: skip
