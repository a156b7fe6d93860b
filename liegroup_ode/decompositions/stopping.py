"""What the iterations share: their tolerance, their budget, and the warning when it runs out."""

import numbers
from typing import Any


class ConvergenceWarning(RuntimeWarning):
    """An iteration spent its budget before it met its tolerance."""


def check_stopping(tol: Any, max_iterations: Any) -> None:
    if not isinstance(tol, numbers.Real) or not 0 <= float(tol) < 1:
        raise ValueError(f"tol must be a number from 0 up to 1, not {tol!r}")
    if not isinstance(max_iterations, numbers.Integral) or int(max_iterations) < 1:
        raise ValueError(f"max_iterations must be a positive integer, not {max_iterations!r}")
