"""What one step does to y' = lambda y: the stability function R(h lambda), and its limits."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..ensemble import solve_ensemble
from ..inputs import Batch
from ..methods import Method, Projected, RungeKutta, get_method

REACH = np.geomspace(1e-3, 1e3, 1400)  # of |h lambda|; a method stable on all of it has no limit
SLACK = 1e-9


def _test_equation(t: float, y: Any, z: complex) -> Any:
    return z * y


def stability_function(method: str | Method) -> Callable[[ArrayLike], np.ndarray]:
    """R(z), the factor by which a step multiplies the solution of y' = lambda y, at z = h lambda.

    A tableau gives it as a polynomial. Any other method takes that step, so R is NaN where the
    iteration of an implicit one does not converge.

    Parameters
    ----------
    method : str or Method

    Returns
    -------
    callable
        It takes an array of complex numbers.
    """
    method = get_method(method)
    if isinstance(method, Projected):
        return stability_function(method.method)
    if isinstance(method, RungeKutta):
        a, b = method.tableau.a, method.tableau.b
        terms = [(b @ np.linalg.matrix_power(a, k)).sum() for k in range(len(b))]
        return lambda z: np.polynomial.polynomial.polyval(np.asarray(z), [1.0, *terms])

    def by_stepping(z: ArrayLike) -> np.ndarray:
        values = Batch(np.asarray(z, dtype=complex).ravel())
        runs = solve_ensemble(
            _test_equation, (0, 1), np.ones(1, complex), args=(values,), method=method, dt=1.0,
            on_failure="return", progress=False,
        )  # fmt: skip
        return runs.final.reshape(np.shape(z))

    return by_stepping


def largest_step(factor: Callable[[ArrayLike], np.ndarray], modes: np.ndarray) -> float:
    """The step at which the first of these eigenvalues is amplified."""
    if not len(modes):
        return math.inf

    def first_unstable(steps: np.ndarray) -> int:
        stable = (abs(factor(steps[:, None] * modes)) <= 1 + SLACK).all(axis=1)
        return int(np.argmin(np.append(stable, False)))

    steps = REACH / abs(modes).max()
    first = first_unstable(steps)
    if first in (0, len(steps)):
        return math.inf if first else 0.0
    steps = np.linspace(steps[first - 1], steps[first], 500)
    return float(steps[first_unstable(steps) - 1])


def stability_interval(method: str | Method) -> float:
    """The length of the method's stability interval on the negative real axis.

    That of an implicit method ends where its fixed-point iteration stops converging, so it is
    finite even for the Gauss methods, which are A-stable when solved exactly.

    Parameters
    ----------
    method : str or Method

    Examples
    --------
    >>> round(stability_interval("rk4"), 3)
    2.785
    """
    return largest_step(stability_function(method), np.array([-1.0]))
