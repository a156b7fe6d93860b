"""Measures of the SVD flows (Fiori 2003) and of joint diagonalization (Hori and Manton).

Those of a state take leading axes, so they apply to a whole solution or ensemble at once.
"""

from .criteria import two_phase_diagonals
from .joint import (
    CriticalPoint,
    criterion_gradient,
    criterion_hessian,
    criterion_value,
    critical_point,
    distance_from_identity,
    pair_curvatures,
)
from .singular import (
    decibels,
    lyapunov,
    lyapunov_rate,
    off_diagonality,
    orthonormality,
    rayleigh_quotient,
    subspace_errors,
    svd_criterion,
    svd_optimum,
    vector_errors,
)
from .step_limits import joint_step_limit, svd_step_limit

__all__ = [
    "CriticalPoint", "criterion_gradient", "criterion_hessian", "criterion_value",
    "critical_point", "decibels", "distance_from_identity", "joint_step_limit", "lyapunov",
    "lyapunov_rate", "off_diagonality", "orthonormality", "pair_curvatures", "rayleigh_quotient",
    "subspace_errors", "svd_criterion", "svd_optimum", "svd_step_limit", "two_phase_diagonals",
    "vector_errors",
]  # fmt: skip
