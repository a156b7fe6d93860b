"""The SVD flows of Fiori (2003) on a matrix, with a start, a step and a horizon that suit it."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..definition import Flow
from ..flows import svd as flows
from ..flows.checks import as_matrix, column_count, svd_weights, unit_scale
from ..manifolds import Stiefel
from ..problem import Problem

__all__ = ["hm_ambient", "hm_body", "hm_thin", "oja", "riccati", "wh2", "wh3", "wh4"]

# Fiori 2003, sec. 4.1.
PAPER_MATRIX = np.array(
    [
        [-1.4283, -0.8074, 1.1283, 1.0507, 0.6424, 2.1022],
        [-1.6218, 0.5095, -0.1493, 0.3916, 0.8243, 0.5004],
        [1.4791, -0.1503, 0.3535, 0.7533, -1.6819, 1.113],
        [-0.9191, 0.3345, -0.3409, 2.8772, -0.5035, -1.3955],
        [0.4135, -1.4989, -0.0959, 0.1144, -0.1325, -0.6744],
        [-0.4591, 0.4383, -2.0674, 1.0988, 0.4373, -1.1486],
        [-1.4654, 0.9846, -0.1393, -2.9265, -0.3399, 0.8313],
        [-0.5261, 0.2351, -0.5403, 0.1352, 1.1526, -0.4636],
    ]
)
PAPER_MATRIX.flags.writeable = False

# In units of the flow's fastest time. Every local step limit is at least one half.
STEP = 0.1
HORIZON = 200.0

# Beyond this scale, or its inverse, squares of the field or of the step leave the range of floats.
EXTREME = 1e100


def _matrix(Z: ArrayLike | None, default: np.ndarray = PAPER_MATRIX) -> np.ndarray:
    matrix = default if Z is None else as_matrix(Z)
    scale = unit_scale(matrix)
    return matrix.copy() if 1 / EXTREME < scale < EXTREME else matrix / scale


def _start(Z: np.ndarray, left: int, right: int) -> tuple[np.ndarray, np.ndarray]:
    """Frames with so many columns: the identity's for the paper's matrix.

    For another matrix those may be a critical point, or make S = A* Z B negative, where the
    manifold repels and Euler overflows. So take generic frames, and turn A until S is positive
    but for a small rotation, which leaves the flow some work when the frames are square.
    """
    (m, n), p = Z.shape, min(left, right)
    if n >= 3 and np.array_equal(Z, PAPER_MATRIX[:, :n]):
        return np.eye(m, left, dtype=Z.dtype), np.eye(n, right, dtype=Z.dtype)
    rng, frames = np.random.default_rng(2003), Stiefel()
    A, B = frames.random((m, left), rng, Z.dtype), frames.random((n, right), rng, Z.dtype)
    upper = np.triu(np.ones((p, p)), 1) / p
    turn = frames.project(np.eye(p) + upper - upper.T)
    A[:, :p] = A[:, :p] @ frames.project(A[:, :p].conj().T @ Z @ B[:, :p]) @ turn
    return A, B


def _thin_start(Z: np.ndarray, p: int | None) -> tuple[np.ndarray, np.ndarray]:
    p = column_count(min(3, *Z.shape) if p is None else p, Z.shape)
    return _start(Z, p, p)


def _scaled(flow: Flow, y0: Any, args: tuple[np.ndarray, ...], weight: float = 1.0) -> Problem:
    rate = weight * float(np.linalg.norm(args[0], 2)) or 1.0
    return Problem(flow, (0.0, HORIZON / rate), y0, args, dt=STEP / rate)


def wh2(Z: ArrayLike | None = None, p: int | None = None) -> Problem:
    """WH2 for the leading singular subspaces of Z (Fiori 2003, eq. 1).

    Parameters
    ----------
    Z : array_like, shape (m, n), optional
        Real or complex; the paper's 8 x 6 matrix by default, which starts from the identity.
        One whose scale is beyond 1e100 or 1e-100 is brought to scale 1.
    p : int, optional
        The dimension of the subspaces; 3 by default, if Z is that large.
    """
    matrix = _matrix(Z)
    return _scaled(flows.wh2, _thin_start(matrix, p), (matrix,))


def wh3(Z: ArrayLike | None = None, p: int | None = None) -> Problem:
    """WH3 for the leading singular subspaces of Z (eq. 4). Arguments as for `wh2`."""
    matrix = _matrix(Z)
    return _scaled(flows.wh3, tuple(x / np.sqrt(2) for x in _thin_start(matrix, p)), (matrix,))


def wh4(Z: ArrayLike | None = None, p: int | None = None) -> Problem:
    """WH4 for the leading singular subspaces of Z (eq. 3). Arguments as for `wh2`."""
    matrix = _matrix(Z)
    return _scaled(flows.wh4, _thin_start(matrix, p), (matrix,))


def _full(flow: Flow, Z: ArrayLike | None, weights: ArrayLike | None) -> Problem:
    matrix = _matrix(Z, PAPER_MATRIX[:, :3])
    w, W = svd_weights(weights, min(matrix.shape)), np.zeros(matrix.shape[::-1])
    np.fill_diagonal(W, w)
    return _scaled(flow, _start(matrix, *matrix.shape), (matrix, W), 2 * w[0])


def hm_body(Z: ArrayLike | None = None, weights: ArrayLike | None = None) -> Problem:
    """HM in body form for the full SVD of Z (Fiori 2003, eq. 8, negated).

    Parameters
    ----------
    Z : array_like, shape (m, n), optional
        As for `wh2`; by default the first three columns of the paper's matrix.
    weights : array_like, shape (min(m, n),), optional
        Positive and decreasing; (..., 3, 2, 1) by default.
    """
    return _full(flows.hm_body, Z, weights)


def hm_ambient(Z: ArrayLike | None = None, weights: ArrayLike | None = None) -> Problem:
    """HM in ambient form for the full SVD of Z (eq. 17, negated). Arguments as for `hm_body`."""
    return _full(flows.hm_ambient, Z, weights)


def hm_thin(
    Z: ArrayLike | None = None, p: int | None = None, weights: ArrayLike | None = None
) -> Problem:
    """Thin HM for the p leading singular triplets of Z. Arguments as for `wh2` and `hm_body`."""
    matrix = _matrix(Z)
    start = _thin_start(matrix, np.size(weights) if p is None and weights is not None else p)
    w = svd_weights(weights, start[0].shape[1])
    return _scaled(flows.hm_thin, start, (matrix, np.diag(w)), 2 * w[0])


def oja(Z: ArrayLike | None = None, p: int | None = None) -> Problem:
    """Oja's flow for C = [[0, Z], [Z*, 0]], which is WH3 stacked. Arguments as for `wh2`."""
    matrix = _matrix(Z)
    m, n = matrix.shape
    C = np.block([[np.zeros((m, m)), matrix], [matrix.conj().T, np.zeros((n, n))]])
    return _scaled(flows.oja, np.vstack(_thin_start(matrix, p)) / np.sqrt(2), (C,))


def riccati(Z: ArrayLike | None = None, p: int | None = None) -> Problem:
    """The Riccati flow of the projector of `oja`, in Euclidean space. Arguments as for `wh2`.

    C is shifted so that it has p positive eigenvalues. That changes nothing for projectors, but
    without it rounding errors grow until P has the rank of Z, or overflows.
    """
    stacked = oja(Z, p)
    M, (C,) = stacked.y0, stacked.args
    shift = np.linalg.eigvalsh(C)[::-1][M.shape[1] - 1 :][:2].mean()
    return _scaled(flows.riccati, M @ M.conj().T, (C - shift * np.eye(len(C)),))
