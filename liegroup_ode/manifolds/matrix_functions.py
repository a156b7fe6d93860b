"""Exponential, Cayley transform, inverse and polar factor of one matrix, in traceable form.

The group elements are returned minus the identity, formed directly: a step then adds a small,
accurate increment to the state, which compensated summation can keep.
"""

import math

import numpy as np

from ..jit import Slot, is_traced, outlined, through_python, while_loop
from ..jit.tracing.linalg import MAX_ELIMINATION, eliminate
from .algebra import Array, adjoint, squared_norm

# Where the series below are cut, their remainders are under 2e-17, relative.
TAYLOR_RADIUS = 0.25
RODRIGUES_RADIUS = 0.5
SMALL_ANGLE = 1 / 16
DIRECT_INVERSE = 4
POLAR_ITERATIONS = 200
REFINEMENTS = 3.0

_lapack_inverse = through_python(lambda x: np.linalg.inv(x) if np.isfinite(x).all() else x)
_lapack_determinant = through_python(lambda x: np.linalg.det(x) if np.isfinite(x).all() else np.nan)


def _halving(size_squared: Array, radius: float) -> Array:
    """The largest power of two, at most one, that scales a size to within the radius."""

    def outside(size_squared: Array) -> Array:
        return (size_squared > radius**2) & (size_squared < np.inf)

    def halve(size_squared: Array, scale: Array) -> tuple[Array, ...]:
        return outside(size_squared / 4), size_squared / 4, scale / 2

    return while_loop(halve, outside(size_squared), size_squared, 1.0)[1]


def _scaled_phi1(x: Array) -> tuple[Array, Array, Array]:
    """(s, s x, phi1(s x)): twelve terms, grouped after Paterson and Stockmeyer (1973)."""
    square = x @ x
    scale = _halving(np.sqrt(squared_norm(square)), TAYLOR_RADIUS)  # |x^2| bounds far tighter
    x, square = scale * x, (scale * scale) * square
    cube, identity = square @ x, np.eye(len(x))

    def terms(k: int, rest: Array = 0.0) -> Array:
        """The identity comes last, or it would swallow the smallest terms at every step alike."""
        first, second, third = (1 / math.factorial(k + i) for i in (1, 2, 3))
        return first * identity + (second * x + (third * square + rest))

    return scale, x, terms(0, cube @ terms(3, cube @ terms(6, cube @ terms(9))))


@outlined
def expm1(x: Array) -> Array:
    """exp(x) - I, by scaling and squaring."""
    scale, x, phi = _scaled_phi1(x)

    def double(scale: Array, e: Array) -> tuple[Array, ...]:
        return 2 * scale < 1, 2 * scale, 2 * e + e @ e

    return while_loop(double, scale < 1, scale, x @ phi)[1]


@outlined
def phi1(x: Array) -> Array:
    """(exp(x) - I) / x."""
    scale, _, phi = _scaled_phi1(x)

    def double(scale: Array, phi: Array) -> tuple[Array, ...]:
        return 2 * scale < 1, 2 * scale, phi + (scale / 2) * (phi @ x @ phi)

    return while_loop(double, scale < 1, scale, phi)[1]


def _is_plane_rotation(u: Array) -> bool:
    """A real skew matrix of size up to 3 has u^3 = -angle^2 u."""
    return len(u) <= 3 and not np.iscomplexobj(u)


def _squared_angle(u: Array) -> Array:
    return sum(u[i, j] * u[i, j] for i in range(len(u)) for j in range(i)) + np.float64(0)


def _rodrigues_series(angle2: Array, terms: int) -> tuple[Array, Array]:
    """sin(a) / a and (1 - cos(a)) / a^2."""
    sine = versine = 0.0
    for k in reversed(range(terms)):
        sine = 1 / math.factorial(2 * k + 1) - angle2 * sine
        versine = 1 / math.factorial(2 * k + 2) - angle2 * versine
    return sine, versine


def skew_expm1(u: Array) -> Array:
    """exp(u) - I for skew-Hermitian u; Rodrigues' formula where it applies."""
    if not _is_plane_rotation(u):
        return expm1(u)
    angle2 = _squared_angle(u)

    def double(scale: Array, angle2: Array, sine: Array, versine: Array) -> tuple[Array, ...]:
        return 2 * scale < 1, 2 * scale, 4 * angle2, sine * (1 - angle2 * versine), sine * sine / 2

    def of_any_angle(*_: Array) -> tuple[Array, ...]:
        scale = _halving(angle2, RODRIGUES_RADIUS)
        halved = angle2 * (scale * scale)
        return False, *while_loop(double, scale < 1, scale, halved, *_rodrigues_series(halved, 8))[
            2:
        ]

    sine, versine = while_loop(of_any_angle, angle2 > SMALL_ANGLE**2, *_rodrigues_series(angle2, 5))
    return sine * u + versine * (u @ u)


def skew_cayley1(u: Array) -> Array:
    """cay(u) - I = (I - u/2)^-1 u for skew-Hermitian u."""
    if _is_plane_rotation(u):
        return (u + u @ u / 2) * (1 / (1 + _squared_angle(u) / 4))
    inverse = accretive_inverse(np.eye(len(u)) - u / 2)

    def refine(e: Array, passes: Array) -> tuple[Array, ...]:
        return passes > 1, e + inverse @ (u - e + u @ e / 2), passes - 1

    # Without pivots the error grows as the square of the angle, so large angles are refined.
    return while_loop(refine, squared_norm(u) > 16 * len(u), inverse @ u, REFINEMENTS)[0]


def cayley1(u: Array) -> Array:
    """cay(u) - I for any u."""
    matrix = np.eye(len(u)) - u / 2
    if len(u) <= MAX_ELIMINATION:
        return np.linalg.solve(matrix, u)
    return _lapack_inverse(matrix, like=matrix) @ u


@outlined
def accretive_inverse(x: Array) -> Array:
    """The inverse of a matrix whose Hermitian part is positive definite.

    Its Schur complements are such matrices too, so no pivoting, and no branch, is needed.
    """
    n, half = len(x), len(x) // 2
    if not is_traced(x):
        return np.linalg.inv(x)
    if n <= DIRECT_INVERSE:
        return eliminate(x, np.eye(n), pivot=False)[0]
    top = accretive_inverse(x[:half, :half])
    right, below = top @ x[:half, half:], x[half:, :half] @ top
    bottom = accretive_inverse(x[half:, half:] - below @ x[:half, half:])
    corner = right @ bottom
    return np.block([[top + corner @ below, -corner], [-(bottom @ below), bottom]])


def determinant(x: Array) -> Array:
    if not is_traced(x) or len(x) <= MAX_ELIMINATION:
        return np.linalg.det(x)
    return _lapack_determinant(x, like=Slot((), x.dtype.kind))


def polar(y: Array) -> Array:
    """The nearest matrix with orthonormal columns, by the Newton-Schulz iteration.

    A matrix of lower rank has none, and gives NaN.
    """

    def error(x: Array) -> Array:
        return adjoint(x) @ x - np.eye(x.shape[1])

    def improve(x: Array, count: Array) -> tuple[Array, ...]:
        e = error(x)
        going = squared_norm(e) > 1e-17  # otherwise this pass ends at rounding level
        x = x - x @ (e * np.where(count < POLAR_ITERATIONS, 0.5, np.nan))
        return going, x, count + 1

    size = np.sqrt(squared_norm(error(y)))
    shrunk = y * np.where(size > 0.5, 1 / np.sqrt(1 + size), 1.0)  # it converges below sqrt(3)
    return while_loop(improve, True, shrunk, 0.0)[0]
