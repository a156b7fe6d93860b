"""The arguments of `solve_ivp`, read as SciPy reads them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.integrate
from scipy.integrate._ivp.ivp import OdeResult

from ..methods.scipy_methods import SCIPY_METHODS
from ..options import read_t_eval

SOLVERS = {name: getattr(scipy.integrate, name) for name in SCIPY_METHODS}


class Call(NamedTuple):
    fun: Callable[..., Any]
    span: tuple[float, float]
    y0: np.ndarray
    solver: Any  # SciPy's class, or a user's
    t_eval: np.ndarray | None  # inside the span
    given_times: np.ndarray | None  # the same, but it may end a rounding outside
    dense_output: bool
    events: tuple[Callable[..., Any], ...] | None
    vectorized: bool
    args: tuple[Any, ...]

    def with_given_times(self, result: OdeResult) -> OdeResult:
        if self.given_times is None or not len(self.given_times):
            return result
        if self.span[0] == self.span[1]:  # SciPy returns no rows
            result.t = self.given_times.copy()
            result.y = np.repeat(self.y0[:, None], len(result.t), axis=1)
        elif len(result.t):
            result.t = self.given_times[: len(result.t)].copy()
        return result


def read_call(
    fun: Any,
    t_span: Any,
    y0: Any,
    method: Any,
    t_eval: Any,
    dense_output: Any,
    events: Any,
    vectorized: Any,
    args: Any,
) -> Call | None:
    """None for input that SciPy refuses, and for an empty state."""
    try:
        solver = SOLVERS.get(method, method)
        t0, t1 = map(float, t_span)
        start = np.asarray(y0)
        start = start.astype(complex if start.dtype.kind == "c" else float)
        if not (issubclass(solver, scipy.integrate.OdeSolver) and callable(fun)):
            return None
        if start.ndim != 1 or not start.size or not np.isfinite(start).all():
            return None
        if not math.isfinite(t0) or math.isnan(t1):
            return None
        given = times = None if t_eval is None else np.asarray(t_eval)
        if given is not None:
            times = np.clip(given, min(t0, t1), max(t0, t1))
            read_t_eval(given, (t0, t1 if math.isfinite(t1) else float(times[-1])))
            if given.ndim != 1 or (t0 != t1 and (np.diff(times) * np.sign(t1 - t0) <= 0).any()):
                return None
        if events is not None:
            events = (events,) if callable(events) else tuple(events)
        args = () if args is None else tuple(args)
    except (TypeError, ValueError, IndexError):
        return None
    return Call(
        fun,
        (t0, t1),
        start,
        solver,
        times,
        given,
        bool(dense_output),
        events,
        bool(vectorized),
        args,
    )


def make_result(t: Any, y: Any, status: int, message: str, nfev: int, **rest: Any) -> OdeResult:
    fields = {"sol": None, "t_events": None, "y_events": None, "njev": 0, "nlu": 0} | rest
    return OdeResult(
        t=t, y=y, nfev=nfev, status=status, message=message, success=status >= 0, **fields
    )
