"""Exponential, Cayley transform, inverse and polar factor of one matrix, in traceable form.

The group elements are returned minus the identity, formed directly: a step then adds a small,
accurate increment to the state, which compensated summation can keep.
"""

import math
from collections.abc import Callable

import numpy as np

from ..jit import Slot, is_traced, outlined, rarely, through_python, while_loop
from ..jit.tracing.linalg import MAX_ELIMINATION, eliminate
from .algebra import Array, adjoint, squared_norm

# Where the series below are cut, their remainders are under 2e-17, relative.
TAYLOR_RADIUS = 0.25
RODRIGUES_RADIUS = 0.5
SMALL_ANGLE = 1 / 16
DIRECT_INVERSE = 4
POLAR_ITERATIONS = 200
REFINEMENTS = 3.0

# With these, `_scaled_series` expands to the Taylor polynomials of exp(x) - 1 and phi1(x) - 1.
EXP_SERIES = (
    4.569108992776174e-05, 0.0002741465395665704, 0.0021931723165325634, 0.021826388294580373,
    0.11894878523153073, 1.3093238729699403, 0.012167782611674359, 0.11462406647918726,
    5.5174437753376075, 0.016586640008573295, 1 / 2, 1,
)  # fmt: skip
PHI1_SERIES = (
    1.2672428274337011e-05, 8.237078378319058e-05, 0.0007207443581029176, 0.004943407785472297,
    0.07898194181309086, 0.6290952777526485, 0.007432802477952088, 0.017039225295170334,
    3.2072416068113285, 0.03094737049691153, 1 / 6, 1 / 2,
)  # fmt: skip

_lapack_inverse = through_python(lambda x: np.linalg.inv(x) if np.isfinite(x).all() else x)
_lapack_determinant = through_python(lambda x: np.linalg.det(x) if np.isfinite(x).all() else np.nan)


def _halving(size_squared: Array, radius: float) -> Array:
    """The largest power of two, at most one, that scales a size to within the radius."""

    def outside(size_squared: Array) -> Array:
        return (size_squared > radius**2) & (size_squared < np.inf)

    def halve(size_squared: Array, scale: Array) -> tuple[Array, ...]:
        return outside(size_squared / 4), size_squared / 4, scale / 2

    return while_loop(halve, outside(size_squared), size_squared, 1.0)[1]


def _scaled_series(x: Array, c: tuple[float, ...]) -> tuple[Array, Array]:
    """(s, the terms of degree 1 to 12 at s x), in four products (Sastre 2018)."""
    square = x @ x
    scale = _halving(np.sqrt(squared_norm(square)), TAYLOR_RADIUS)  # |x^2| bounds far tighter
    x, square = scale * x, (scale * scale) * square
    cube = square @ x
    y = cube @ (c[0] * cube + c[1] * square + c[2] * x)
    top = (y + c[3] * cube + c[4] * square + c[5] * x) @ (y + c[6] * cube + c[7] * square)
    # The largest term comes last, or it would swallow the smallest at every step alike.
    return scale, top + c[8] * y + c[9] * cube + c[10] * square + c[11] * x


@outlined
def expm1(x: Array) -> Array:
    """exp(x) - I, by scaling and squaring."""
    scale, e = _scaled_series(x, EXP_SERIES)

    def double(scale: Array, e: Array) -> tuple[Array, ...]:
        return 2 * scale < 1, 2 * scale, 2 * e + e @ e

    return while_loop(double, scale < 1, scale, e)[1]


@outlined
def phi1(x: Array) -> Array:
    """(exp(x) - I) / x."""
    scale, rest = _scaled_series(x, PHI1_SERIES)

    def double(scale: Array, phi: Array) -> tuple[Array, ...]:
        return 2 * scale < 1, 2 * scale, phi + (scale / 2) * (phi @ x @ phi)

    return while_loop(double, scale < 1, scale, np.eye(len(x)) + rest)[1]


def is_plane_rotation(u: Array) -> bool:
    """A real skew matrix of size up to 3 has u^3 = -angle^2 u."""
    return len(u) <= 3 and not np.iscomplexobj(u)


def _squared_angle(u: Array) -> Array:
    return sum(u[i, j] * u[i, j] for i in range(len(u)) for j in range(i)) + np.float64(0)


def rodrigues(u: Array, count: int = 2) -> tuple[Array, ...]:
    """Of sin(a) / a, (1 - cos(a)) / a^2 and (a - sin(a)) / a^3 the first `count`, at u's angle."""
    angle2 = _squared_angle(u)

    def series(angle2: Array, terms: int) -> list[Array]:
        sums: list[Array] = [0.0] * count
        for k in reversed(range(terms)):
            sums = [1 / math.factorial(2 * k + i + 1) - angle2 * x for i, x in enumerate(sums)]
        return sums

    def double(scale: Array, angle2: Array, *halves: Array) -> tuple[Array, ...]:
        sine, versine, *third = halves
        wholes = sine * (1 - angle2 * versine), sine * sine / 2
        excess = [(x + sine * versine) / 4 for x in third]
        return 2 * scale < 1, 2 * scale, 4 * angle2, *wholes, *excess

    def of_any_angle() -> tuple[Array, ...]:
        scale = _halving(angle2, RODRIGUES_RADIUS)
        halved = angle2 * (scale * scale)
        return while_loop(double, scale < 1, scale, halved, *series(halved, 8))[2:]

    return rarely(angle2 > SMALL_ANGLE**2, of_any_angle, tuple(series(angle2, 5)))


def cayley_weights(u: Array) -> tuple[Array, Array]:
    """(a, b) with cay(u) - I = a u + b u^2, for a plane rotation."""
    weight = 1 / (1 + _squared_angle(u) / 4)
    return weight, weight / 2


def skew_expm1(u: Array) -> Array:
    """exp(u) - I for skew-Hermitian u; Rodrigues' formula where it applies."""
    if not is_plane_rotation(u):
        return expm1(u)
    sine, versine = rodrigues(u)
    return sine * u + versine * (u @ u)


def skew_cayley1(u: Array) -> Array:
    """cay(u) - I = 2 (I - u/2)^-1 - 2 I for skew-Hermitian u."""
    if is_plane_rotation(u):
        first, second = cayley_weights(u)
        return first * u + second * (u @ u)
    half = _inverse1(u * -0.5)

    def refine(e: Array, passes: Array) -> tuple[Array, ...]:
        residual = u - e + u @ e / 2
        return passes > 1, e + (residual + half @ residual), passes - 1

    return while_loop(refine, _needs_refining(u), 2 * half, REFINEMENTS)[0]


def _needs_refining(u: Array) -> Array:
    """Without pivots the error grows as the square of the angle."""
    return squared_norm(u) > 16 * len(u)


def skew_cayley1_times(u: Array, y: Array) -> Array:
    """skew_cayley1(u) @ y by block elimination, which saves a quarter of the arithmetic."""
    x, half = u * -0.5, len(u) // 2
    b, c, top = x[:half, half:], x[half:, :half], _inverse1(x[:half, :half])
    right, first = b + top @ b, top @ y[:half]
    pushed = -(c @ (y[:half] + first))
    second = pushed + _inverse1(x[half:, half:] - c @ right) @ (y[half:] + pushed)
    change = np.concatenate([2 * (first - right @ (y[half:] + second)), 2 * second])
    return rarely(_needs_refining(u), lambda: skew_cayley1(u) @ y, change)


def cayley1(u: Array) -> Array:
    """cay(u) - I for any u."""
    matrix = np.eye(len(u)) - u / 2
    if len(u) <= MAX_ELIMINATION:
        return np.linalg.solve(matrix, u)
    return _lapack_inverse(matrix, like=matrix) @ u


def _block_inverse(x: Array, shift: int, of_block: Callable[[Array], Array]) -> Array:
    """(shift I + x)^-1 - shift I, where the Hermitian part of shift I + x is positive definite.

    Its Schur complements are such matrices too, so no pivoting, and no branch, is needed.
    """
    n, half = len(x), len(x) // 2
    right_side = -x if shift else np.eye(n)
    if not is_traced(x):
        return np.linalg.solve(shift * np.eye(n) + x, right_side)
    if n <= DIRECT_INVERSE:
        return eliminate(shift * np.eye(n) + x, right_side, pivot=False)[0]
    b, c = x[:half, half:], x[half:, :half]
    top = of_block(x[:half, :half])
    right, below = top @ b + shift * b, c @ top + shift * c
    bottom = of_block(x[half:, half:] - below @ b)
    corner = right @ bottom + shift * right
    return np.block([[top + corner @ below, -corner], [-(bottom @ below + shift * below), bottom]])


@outlined
def accretive_inverse(x: Array) -> Array:
    """The inverse of a matrix whose Hermitian part is positive definite."""
    return _block_inverse(x, 0, accretive_inverse)


@outlined
def _inverse1(x: Array) -> Array:
    """(I + x)^-1 - I, with a small relative error however small x is."""
    return _block_inverse(x, 1, _inverse1)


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
