"""Joint diagonalization by the flows of Hori and Manton, and by their two-phase scheme.

They take Cayley steps, in stretches between which the step is chosen afresh. Each flow is linear
in its parameter, so scaling that sets the step, and one prepared run serves every stretch.
"""

import numpy as np

from ..diagnostics.criteria import CRITERIA, two_phase_diagonals
from ..flows.joint_diagonalization import descent, diagonals, transformed
from ..stepping.records import EPSILON
from .stretches import Stretches

STRETCH = 50
# The off phase ends at this gradient, in units of its fastest rate. Less waits on the slow modes.
SWITCH = 1e-3


def _rates(criterion: str, M: np.ndarray, parameter: np.ndarray, X: np.ndarray) -> np.ndarray:
    """For each plane, a bound on half the curvature that any rotation in it can meet."""
    d = diagonals(M).real
    if criterion == "linear":
        return np.hypot(CRITERIA[criterion].curvatures(d, parameter), 4 * np.abs(X)) / 2
    spreads = (d[:, :, None] - d[:, None, :]) ** 2 + 4 * np.abs(M) ** 2 * (1 - np.eye(len(X)))
    if criterion == "likelihood":
        return np.tensordot(parameter, spreads / (d[:, :, None] * d[:, None, :]), 1)
    return 2 * np.tensordot(parameter, spreads, 1)


def _descend(
    matrices: np.ndarray,
    U: np.ndarray,
    criterion: str,
    parameter: np.ndarray,
    tol: float,
    budget: int,
    phase: int | None = None,
) -> tuple[np.ndarray, int, bool]:
    rule, weights, caution, taken = CRITERIA[criterion], parameter, 1.0, 0
    stretches = Stretches(rule.flow, STRETCH)
    while True:
        M = transformed(U, matrices)
        if phase == 2:
            parameter = two_phase_diagonals(diagonals(M).real, weights)
        X = descent(M, rule.schedule(M, parameter))
        rates = _rates(criterion, M, parameter, X)
        fastest = rates.max()
        noise = 32 * EPSILON * np.abs(rule.schedule(M, parameter)).max()
        if (np.abs(X) <= tol * rates + noise).all():
            return U, taken, True
        if phase == 1 and np.linalg.norm(X) <= SWITCH * fastest:
            return U, taken, True
        if taken >= budget:
            return U, taken, False
        args, steps = (matrices, parameter * (caution / fastest)), min(STRETCH, budget - taken)
        moved = stretches.advance(U, args, steps)
        taken += steps
        # The rates can grow along a stretch, until its step is unstable.
        rise = rule.value(transformed(moved, matrices), parameter) - rule.value(M, parameter)
        if rise > noise * M.size:
            caution /= 2
        else:
            U = moved


def gradient_flow(
    matrices: np.ndarray,
    start: np.ndarray,
    criterion: str,
    parameter: np.ndarray,
    tol: float,
    budget: int,
) -> tuple[np.ndarray, int, bool]:
    """Follow the criterion's flow. It gives U, the steps taken, and whether it converged."""
    return _descend(matrices, start, criterion, parameter, tol, budget)


def two_phase(
    matrices: np.ndarray,
    start: np.ndarray,
    criterion: str,
    parameter: np.ndarray,
    tol: float,
    budget: int,
) -> tuple[np.ndarray, int, bool]:
    """The off flow, then the linear flow with C_k that even out its rates."""
    U, first, switched = _descend(matrices, start, criterion, parameter, tol, budget, phase=1)
    if not switched:
        return U, first, False
    U, second, converged = _descend(matrices, U, "linear", parameter, tol, budget - first, phase=2)
    return U, first + second, converged
