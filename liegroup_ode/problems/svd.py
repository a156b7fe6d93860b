"""The SVD flows of Fiori (2003) on a matrix, with a step and a horizon scaled to it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..flows import svd as flows
from ..problem import Problem

__all__ = ["hm_ambient", "hm_body", "wh2", "wh3", "wh4"]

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


def _matrix(Z: ArrayLike | None, default: np.ndarray) -> np.ndarray:
    matrix = default if Z is None else np.asarray(Z)
    if matrix.ndim != 2 or not matrix.size or matrix.dtype.kind not in "biufc":
        raise ValueError(f"Z must be a matrix of numbers, not an array of shape {matrix.shape}")
    if not np.isfinite(matrix).all():
        raise ValueError("Z must be finite")
    return matrix.astype(np.result_type(matrix.dtype, float))


def _scaled(flow: Any, y0: Any, args: tuple[Any, ...], weight: float = 1.0) -> Problem:
    rate = weight * float(np.linalg.norm(args[0], 2)) or 1.0
    return Problem(flow, (0.0, HORIZON / rate), y0, args, dt=STEP / rate)


def _frames(Z: np.ndarray, p: int | None) -> tuple[np.ndarray, np.ndarray]:
    p = min(3, *Z.shape) if p is None else p
    if not isinstance(p, (int, np.integer)) or not 1 <= p <= min(Z.shape):
        raise ValueError(f"p must be an integer from 1 to {min(Z.shape)} for Z of shape {Z.shape}")
    return np.eye(Z.shape[0], p, dtype=Z.dtype), np.eye(Z.shape[1], p, dtype=Z.dtype)


def _subspace(flow: Any, scale: float = 1.0) -> Callable[..., Problem]:
    def problem(Z: ArrayLike | None = None, p: int | None = None) -> Problem:
        matrix = _matrix(Z, PAPER_MATRIX)
        return _scaled(flow, tuple(scale * x for x in _frames(matrix, p)), (matrix,))

    problem.__name__ = problem.__qualname__ = flow.name
    problem.__doc__ = f"""{flow.name.upper()} for the p (3) leading singular subspaces of Z (the paper's 8 x 6)."""
    return problem


wh2, wh3, wh4 = _subspace(flows.wh2), _subspace(flows.wh3, 2**-0.5), _subspace(flows.wh4)


def _weights(weights: ArrayLike | None, count: int) -> np.ndarray:
    w = np.arange(count, 0.0, -1) if weights is None else np.asarray(weights, dtype=float)
    if w.shape != (count,) or not (np.diff(w, append=0) < 0).all() or not np.isfinite(w).all():
        raise ValueError(f"weights must be {count} positive numbers in decreasing order")
    return w


def _full(flow: Any, form: str) -> Callable[..., Problem]:
    def problem(Z: ArrayLike | None = None, weights: ArrayLike | None = None) -> Problem:
        matrix = _matrix(Z, PAPER_MATRIX[:, :3])
        (m, n), w = matrix.shape, _weights(weights, min(matrix.shape))
        W = np.zeros((n, m))
        np.fill_diagonal(W, w)
        y0 = np.eye(m, dtype=matrix.dtype), np.eye(n, dtype=matrix.dtype)
        return _scaled(flow, y0, (matrix, W), 2 * w[0])

    problem.__name__ = problem.__qualname__ = flow.name
    problem.__doc__ = f"""HM in {form} form for the full SVD of Z, with weights (n, ..., 1)."""
    return problem


hm_body, hm_ambient = _full(flows.hm_body, "body"), _full(flows.hm_ambient, "ambient")
