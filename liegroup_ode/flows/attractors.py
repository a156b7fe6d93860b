"""Dissipative systems, and their Lyapunov exponents."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..definition import flow
from ..manifolds import Euclidean, Stiefel
from ..manifolds.algebra import Array

Triple = tuple[Array, Array, Array]
Function = Callable[..., Array]


@flow
def van_der_pol(t: float, y: Array, mu: float) -> Array:
    """x'' = mu (1 - x^2) x' - x, with y = (x, x'). It is stiff for large mu."""
    x, v = y
    return np.array([v, mu * (1 - x * x) * v - x])


@flow
def lorenz(t: float, y: Array, sigma: float, rho: float, beta: float) -> Array:
    """The convection model of Lorenz (1963)."""
    return np.array([sigma * (y[1] - y[0]), y[0] * (rho - y[2]) - y[1], y[0] * y[1] - beta * y[2]])


def lorenz_jacobian(t: float, y: Array, sigma: float, rho: float, beta: float) -> Array:
    return np.array([[-sigma, sigma, 0.0], [rho - y[2], -1.0, -y[0]], [y[1], y[0], -beta]])


@flow(manifold=(Euclidean(), Stiefel(), Euclidean()))
def lyapunov(t: float, y: Triple, field: Function, jacobian: Function, *args: Any) -> Triple:
    """Lyapunov exponents by continuous QR (Dieci, Russell and Van Vleck 1997).

    y holds a point x that follows ``field(t, x, *args)``, a frame Q with a column for each
    exponent, and the logarithm of the growth along each column.
    """
    x, Q, _ = y
    JQ = jacobian(t, x, *args) @ Q
    S = Q.T @ JQ
    return field(t, x, *args), JQ - Q @ (np.triu(S) + np.tril(S, -1).T), np.diag(S)


@lyapunov.observable
def exponents(t: float, y: Triple, *args: Any) -> Array:
    """The mean rates of growth since t = 0."""
    return y[2] / np.where(t == 0, 1.0, t)
