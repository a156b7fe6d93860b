"""SciPy's explicit methods, wholly in the compiled loop."""

from typing import Any

import numpy as np
from scipy.integrate import DOP853, RK23, RK45, OdeSolver
from scipy.integrate._ivp.ivp import MESSAGES, OdeResult

from ..arrangement import Arrangement
from ..jit.backends.request import Declined
from ..options import read_options
from ..problem import solve_once
from ..solution import IntegrationError, Solution
from ..starts import Start
from ..stepping.records import EPSILON
from .call import Call, make_result
from .dense import PiecewisePolynomial
from .screening import finite_span, plain_flow, require_pure

METHODS = {RK23: "rk23", RK45: "rk45", DOP853: "dop853"}
PLAIN = {"rtol": 100 * EPSILON, "atol": 0.0}  # from these values up SciPy has nothing to say
STATUSES = {"success": 0, "event": 1}


def solve(call: Call, options: dict[str, Any]) -> OdeResult:
    """Raises Declined, before anything has happened, if SciPy must take the steps."""
    if call.solver not in METHODS:
        raise Declined(f"{call.solver.__name__} is not compiled")
    if call.span[0] == call.span[1]:
        raise Declined("the span is empty")
    arrangement = _arrange(call, options)
    # SciPy's own errors and warnings about the options. Given a first step, it chooses none.
    if not all(type(x) is float and x >= PLAIN.get(name, np.nan) for name, x in options.items()):
        first_step = {"first_step": options.get("first_step") or abs(call.span[1] - call.span[0])}
        call.solver(lambda t, y: y, call.span[0], call.y0, call.span[1], **options | first_step)
    try:
        solution = solve_once(arrangement)
    except IntegrationError as failure:
        if failure.__cause__ is not None:  # the function raises there in Python
            raise failure.__cause__ from None
        solution = failure.solution
    return _result(call, solution)


def _arrange(call: Call, options: dict[str, Any]) -> Arrangement:
    flow, events = plain_flow(call), call.events or ()
    require_pure(call, (flow.py_func, *events))
    try:
        rtol = np.maximum(options.get("rtol", 1e-3), 100 * EPSILON)
        settings = {
            "method": METHODS[call.solver],
            "rtol": rtol,
            "atol": np.asarray(options.get("atol", 1e-6))[()] * 1.0,
            "first_step": options.get("first_step"),
            "max_step": options.get("max_step", np.inf),
            "t_eval": call.t_eval,
            "save": "steps" if call.t_eval is None else "auto",
            "dense_output": call.dense_output,
            "events": events,
            "monitor": False,
            "progress": False,
        }
        start = Start((call.y0,), False)
        read = read_options(settings)._replace(scipy_rules=True)
        arrangement = Arrangement(flow, finite_span(call), start, call.args, read)
    except Exception as error:  # SciPy either allows this or has its own words for it
        raise Declined(str(error)) from None
    for _, function in arrangement.binding.functions:
        if function.backend == "python":
            raise Declined(function.reason)
    return arrangement


def _result(call: Call, solution: Solution) -> OdeResult:
    status, stats = STATUSES.get(solution.status, -1), solution.stats
    rest: dict[str, Any] = {"backend": stats.backend, "reason": ""}
    if call.events is not None:
        rest["t_events"] = [times.copy() for times in solution.t_events]
        rest["y_events"] = [y.copy() if len(y) else np.array([]) for y in solution.y_events]
    if call.dense_output:
        rest["sol"] = PiecewisePolynomial(solution)
    t, y = (solution.t.copy(), solution.y.copy().T) if len(solution.t) else ([], [])
    message = MESSAGES.get(status, OdeSolver.TOO_SMALL_STEP)
    return make_result(t, y, status, message, stats.evaluations, **rest)
