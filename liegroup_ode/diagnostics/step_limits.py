"""The largest steps at which Euler and Lie-Euler are stable at a flow's optimum, in closed form.

Each is 2 over the fastest rate of the linearized flow. They are local, and promise nothing far
from the optimum.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..flows.checks import as_matrix, column_count, svd_weights
from .joint import pair_curvatures

SVD_FLOWS = ("wh2", "wh3", "wh4", "hm_body", "hm_ambient", "hm_thin")


def svd_step_limit(
    flow: Any,
    Z: ArrayLike,
    method: str = "euler",
    *,
    p: int | None = None,
    weights: ArrayLike | None = None,
) -> float:
    """The step limit of an SVD flow at its maximum.

    Parameters
    ----------
    flow : Flow or str
        "wh2", "wh3", "wh4", "hm_body", "hm_ambient" or "hm_thin".
    Z : array_like, shape (m, n)
    method : {"euler", "lie_euler"}
        Euler also meets the rates across the manifold.
    p, weights : optional
        As for the flow's problem in `liegroup_ode.problems`, with the same defaults.
    """
    name, matrix = getattr(flow, "name", flow), as_matrix(Z)
    if name not in SVD_FLOWS:
        raise ValueError(f"flow must be one of {', '.join(SVD_FLOWS)}, not {name!r}")
    if method not in ("euler", "lie_euler"):
        raise ValueError(f"method must be 'euler' or 'lie_euler', not {method!r}")
    if name in ("hm_body", "hm_ambient"):
        p = min(matrix.shape)
    elif p is None:
        p = min(3, *matrix.shape) if weights is None else np.size(weights)
    p = column_count(p, matrix.shape)
    if name.startswith("wh") and weights is not None:
        raise ValueError(f"{name} takes no weights")
    w = np.ones(p) if name.startswith("wh") else svd_weights(weights, p)
    s = np.append(np.linalg.svd(matrix, compute_uv=False), 0.0)

    damping = 0.5 if name in ("wh3", "wh4") else 1.0  # they use half of the skew part of A* Z B
    rates = [w[0] * (s[0] + s[1]) if matrix.size > 1 else 0.0]  # the first pair tilts outwards
    if p > 1:
        rates.append(damping * (w[0] + w[1]) * (s[0] + s[1]))  # the first two pairs turn
    if np.iscomplexobj(matrix):
        rates.append(damping * 4 * w[0] * s[0])  # the first pair's phases part
    if method == "euler" and name != "hm_body":
        rates.append(2 * w[0] * s[0])  # its lengths change
    return float(2 / max(rates)) if max(rates) else np.inf


def joint_step_limit(
    U: ArrayLike, matrices: ArrayLike, criterion: str = "off", *, weights: Any = None, C: Any = None
) -> float:
    """4 / max H_ij, the step limit of a joint-diagonalization flow at an exact diagonalizer U.

    It is the same for Euler and Lie-Euler.

    Parameters
    ----------
    U : array_like, shape (n, n)
    matrices : array_like, shape (K, n, n)
    criterion, weights, C : optional
        As for `liegroup_ode.joint_diagonalize`.
    """
    largest = pair_curvatures(U, matrices, criterion, weights=weights, C=C).max()
    return float(4 / largest) if largest > 0 else np.inf
