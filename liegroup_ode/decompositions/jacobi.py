"""Compiled Jacobi sweeps for the three criteria, on Hermitian matrices.

A rotation in the plane (p, q) changes M_pp - M_qq into v . h, where v is a unit vector and
h = (M_pp - M_qq, 2 Re M_pq, 2 Im M_pq). For the off criterion the best v is the leading
eigenvector of sum_k h_k h_k' (Cardoso and Souloumiac 1996). The same with each term divided by
M_pp M_qq lowers the likelihood criterion (Flury and Gautschi 1986). For the linear criterion v
is along sum_k (C_pp - C_qq) h_k.

The matrix index comes last, so that the inner loops are contiguous, and only the upper triangles
are kept up to date.
"""

import math
from collections.abc import Callable
from functools import cache

import numba
import numpy as np
from numba.extending import register_jitable

from ..flows.checks import CRITERIA
from ..jit.codegen.native import compile_cached
from ..stepping.records import EPSILON

LIKELIHOOD, LINEAR = CRITERIA.index("likelihood"), CRITERIA.index("linear")
NOISE = 8 * EPSILON  # of an entry, for matrices of norm 1
WORK_BETWEEN_RETURNS = 10**8  # entries updated; Python then sees Ctrl-C

Direction = tuple[float, float, float]
UNMOVED = (1.0, 0.0, 0.0)

_compiled = register_jitable(error_model="numpy", fastmath={"contract", "reassoc"})


@_compiled
def _leading_eigenvector(G: np.ndarray, V: np.ndarray) -> Direction:
    """Of the symmetric 3 x 3 G, which it overwrites, as it does V."""
    for i in range(3):
        for j in range(3):
            V[i, j] = i == j
    for turn in range(30):
        p, q, r = turn % 3, (turn + 1) % 3, (turn + 2) % 3
        if abs(G[p, q]) <= EPSILON**2 * (G[0, 0] + G[1, 1] + G[2, 2]):
            continue
        ratio = (G[p, p] - G[q, q]) / (2 * G[p, q])
        tan = math.copysign(1.0, ratio) / (abs(ratio) + math.sqrt(1 + ratio * ratio))
        cos = 1 / math.sqrt(1 + tan * tan)
        sin = tan * cos
        G[p, p] += tan * G[p, q]
        G[q, q] -= tan * G[p, q]
        G[p, q] = G[q, p] = 0.0
        G[p, r], G[q, r] = cos * G[p, r] + sin * G[q, r], cos * G[q, r] - sin * G[p, r]
        G[r, p], G[r, q] = G[p, r], G[q, r]
        for i in range(3):
            V[i, p], V[i, q] = cos * V[i, p] + sin * V[i, q], cos * V[i, q] - sin * V[i, p]
    best = 0
    for i in range(1, 3):
        if G[i, i] > G[best, best]:
            best = i
    sign = math.copysign(1.0, V[0, best])
    return sign * V[0, best], sign * V[1, best], sign * V[2, best]


@_compiled
def _quadratic_direction(
    M: np.ndarray, p: int, q: int, weights: np.ndarray, relative: bool, work: np.ndarray
) -> Direction:
    xx = xy = xz = yy = yz = zz = heaviest = 0.0
    for k in range(M.shape[2]):
        a, b = M[p, p, k].real, M[q, q, k].real
        x, y, z = a - b, 2 * M[p, q, k].real, 2 * M[p, q, k].imag
        w = weights[0, k] / (a * b) if relative else weights[0, k]
        xx, xy, xz = xx + w * x * x, xy + w * x * y, xz + w * x * z
        yy, yz, zz = yy + w * y * y, yz + w * y * z, zz + w * z * z
        heaviest = max(heaviest, w)
    # Where the criterion is flat to rounding, the best angle is noise, and would never settle.
    noise = NOISE * math.sqrt(heaviest * (xx + yy + zz))
    rival = (yy + zz) / 2 + math.sqrt((yy - zz) ** 2 / 4 + yz * yz)
    if abs(xy) + abs(xz) <= noise and rival <= xx + noise:
        return UNMOVED
    if zz == 0:
        angle = math.atan2(2 * xy, xx - yy) / 2
        return math.cos(angle), math.sin(angle), 0.0
    G = work[0]
    G[0, 0], G[1, 1], G[2, 2] = xx, yy, zz
    G[0, 1] = G[1, 0] = xy
    G[0, 2] = G[2, 0] = xz
    G[1, 2] = G[2, 1] = yz
    return _leading_eigenvector(G, work[1])


@_compiled
def _linear_direction(M: np.ndarray, p: int, q: int, C: np.ndarray) -> Direction:
    x = y = z = size = 0.0
    for k in range(M.shape[2]):
        gap = C[p, k] - C[q, k]
        x += gap * (M[p, p, k].real - M[q, q, k].real)
        y += gap * 2 * M[p, q, k].real
        z += gap * 2 * M[p, q, k].imag
        size += abs(gap)
    if abs(y) + abs(z) <= NOISE * size and x >= -NOISE * size:
        return UNMOVED
    length = math.sqrt(x * x + y * y + z * z)
    return x / length, y / length, z / length


@_compiled
def _rotate(M: np.ndarray, U: np.ndarray, p: int, q: int, c: float, s: complex) -> None:
    """Columns p and q of U become c u_p + s u_q and c u_q - conj(s) u_p, and M follows."""
    n, count, s_bar = M.shape[0], M.shape[2], s.conjugate()
    for r in range(p):
        for k in range(count):
            a, b = M[r, p, k], M[r, q, k]
            M[r, p, k], M[r, q, k] = c * a + s * b, c * b - s_bar * a
    for r in range(p + 1, q):
        for k in range(count):
            a, b = M[p, r, k], M[r, q, k]
            M[p, r, k], M[r, q, k] = c * a + (s * b).conjugate(), c * b - (s * a).conjugate()
    for r in range(q + 1, n):
        for k in range(count):
            a, b = M[p, r, k], M[q, r, k]
            M[p, r, k], M[q, r, k] = c * a + s_bar * b, c * b - s * a
    for k in range(count):
        gap, m = M[p, p, k].real - M[q, q, k].real, M[p, q, k]
        moved = 2 * c * (s * m).real - (s * s_bar).real * gap
        M[p, p, k] += moved
        M[q, q, k] -= moved
        M[p, q, k] = c * c * m - s_bar * (s_bar * m.conjugate() + c * gap)
    for r in range(n):
        a, b = U[r, p], U[r, q]
        U[r, p], U[r, q] = c * a + s * b, c * b - s_bar * a


def _sweeps(
    M: np.ndarray,
    U: np.ndarray,
    parameter: np.ndarray,
    criterion: int,
    tol: float,
    budget: int,
    work: np.ndarray,
    minus_i: complex,
) -> tuple[int, bool]:
    """`minus_i` is 0.0 for real matrices, which keeps the arithmetic real."""
    for sweep in range(budget):
        largest = 0.0
        for p in range(len(U)):
            for q in range(p + 1, len(U)):
                if criterion == LINEAR:
                    x, y, z = _linear_direction(M, p, q, parameter)
                else:
                    x, y, z = _quadratic_direction(
                        M, p, q, parameter, criterion == LIKELIHOOD, work
                    )
                across = math.sqrt(y * y + z * z)
                if x > 0:
                    c = math.sqrt((1 + x) / 2)
                    s = (y + minus_i * z) / (2 * c)
                else:  # only the linear criterion asks for more than an eighth of a turn
                    sin = math.sqrt((1 - x) / 2)
                    c = across / (2 * sin)
                    s = (y + minus_i * z) * (sin / across) if across else 1.0
                largest = max(largest, abs(s))
                if s != 0:
                    _rotate(M, U, p, q, c, s)
        if largest <= tol:
            return sweep + 1, True
    return budget, False


@cache
def _kernel(is_complex: bool) -> Callable[..., tuple[int, bool]]:
    real, integer = numba.float64, numba.int64
    entry = numba.complex128 if is_complex else real
    stack, matrix = entry[:, :, ::1], entry[:, ::1]
    signature = (stack, matrix, real[:, ::1], integer, real, integer, real[:, :, ::1], entry)
    return compile_cached(numba.njit, signature, _sweeps, nogil=True, error_model="numpy")


def jacobi(
    matrices: np.ndarray,
    start: np.ndarray,
    criterion: str,
    parameter: np.ndarray,
    tol: float,
    budget: int,
) -> tuple[np.ndarray, int, bool]:
    """Sweep until no angle exceeds `tol`. It gives U, the sweeps taken, and whether it did."""
    M = np.ascontiguousarray((start.conj().T @ matrices @ start).transpose(1, 2, 0))
    U, is_complex = np.array(start, order="C"), np.iscomplexobj(M)
    columns = np.array(parameter.T, order="C", ndmin=2)
    kernel, index, work = _kernel(is_complex), CRITERIA.index(criterion), np.empty((2, 3, 3))
    most, taken, converged = max(WORK_BETWEEN_RETURNS // (M.size * len(U)), 1), 0, False
    while taken < budget and not converged:
        allowed = min(most, budget - taken)
        more, converged = kernel(M, U, columns, index, tol, allowed, work, -1j if is_complex else 0)
        taken += more
    return U, taken, converged
