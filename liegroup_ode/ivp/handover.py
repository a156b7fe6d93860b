"""Let SciPy take the steps, on a compiled field where that is safe, and guard its known faults."""

import cmath
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.integrate
from scipy.integrate._ivp.ivp import OdeResult

from ..binding import Binding, Start
from ..jit.backends.request import Declined
from ..stepping.model import Model, velocity_program
from .call import SOLVERS, Call, make_result
from .screening import finite_span, plain_flow, require_pure

IMPLICIT = [SOLVERS[name] for name in ("Radau", "BDF", "LSODA")]
REAL_ONLY = (SOLVERS["Radau"], SOLVERS["LSODA"])
Field = Callable[..., Any]


def solve(call: Call, options: dict[str, Any], reason: str) -> OdeResult:
    field, backend = call.fun, "scipy"
    if call.solver in SOLVERS.values() and call.span[0] != call.span[1]:
        first = _first_slope(call)
        if first.dtype.kind == "c" and (call.solver not in REAL_ONLY or first.imag.any()):
            call = call._replace(y0=call.y0.astype(complex))
        if not np.isfinite(first).all():
            return _stuck(call, reason)
        field = _guarded(call, first)
        if call.solver in IMPLICIT and not call.vectorized and first.dtype == call.y0.dtype:
            try:
                field, kind = _compiled(call, options.get("jac"))
                backend = f"scipy+{kind}"
            except Declined as refusal:
                reason = str(refusal)
    result = scipy.integrate.solve_ivp(
        field, call.span, call.y0, call.solver, call.t_eval, call.dense_output, call.events,
        call.vectorized, call.args or None, **options,
    )  # fmt: skip
    result.update(backend=backend, reason=reason)
    return result


def _first_slope(call: Call) -> np.ndarray:
    y = call.y0.copy()
    value = call.fun(call.span[0], y[:, None] if call.vectorized else y, *call.args)
    if value is None:
        raise TypeError("`fun` must return dy/dt, but returned None.")
    slope = np.array(value, dtype=complex if np.iscomplexobj(value) else float)
    if slope.ndim and slope.size == 1 != y.size:
        raise ValueError(f"`fun` must return shape {y.shape}, but returned {slope.shape}.")
    return slope


def _guarded(call: Call, first: np.ndarray) -> Field:
    """The function on its own copy of the state, with its result copied in case it is a buffer.

    SciPy's first call is answered with `first`, so the function sees SciPy's calls and no more.
    """
    fun, unused = call.fun, [first]

    def field(t: float, y: np.ndarray, *args: Any) -> Any:
        if unused:
            slope = unused.pop()
            if t == call.span[0] and np.array_equal(y.ravel(), call.y0):
                return slope
        value = fun(t, y.copy(), *args)
        return value.copy() if type(value) is np.ndarray else value

    return field


def _compiled(call: Call, jac: Any) -> tuple[Field, str]:
    """The events and the Jacobian must be pure too, or they might change what the field reads."""
    flow = plain_flow(call)
    require_pure(call, (flow.py_func, *(call.events or ()), *[jac] * callable(jac)))
    try:
        binding = Binding(flow, finite_span(call), Start((call.y0,), False), call.args, None)
    except Exception as error:
        raise Declined(str(error)) from None
    ((_, function),) = binding.functions
    if function.backend == "python":
        raise Declined(function.reason)

    leaves, lives = binding.params()
    window = len(binding.args.leaves)
    leaves[window : window + 2] = -np.inf, np.inf
    params = Model(binding.space, binding.field).params.pack(tuple(leaves))
    state, flat_slope = binding.states.pack(call.y0), binding.states.pack(call.y0)
    time, y_in, slope = np.zeros(1), state.view(call.y0.dtype), flat_slope.view(call.y0.dtype)
    kernel = velocity_program(binding.space, binding.field).kernel()
    evaluate = kernel.bind([time, state, params], flat_slope)

    def field(t: float, y: np.ndarray, *args: Any, _alive: Any = lives) -> Any:
        time[0], y_in[:] = t, y
        evaluate()
        if cmath.isfinite(np.vdot(slope, slope)):
            return slope.copy()
        return call.fun(t, y.copy(), *args)  # Python may raise or warn here

    return field, function.backend


def _stuck(call: Call, reason: str) -> OdeResult:
    """From a slope that is not finite SciPy's explicit methods never return."""
    t, y = (np.array(call.span[:1]), call.y0[:, None]) if call.t_eval is None else ([], [])
    rest: dict[str, Any] = {"backend": "scipy", "reason": reason}
    if call.events is not None:
        rest |= {name: [np.array([]) for _ in call.events] for name in ("t_events", "y_events")}
    return make_result(t, y, -1, "`fun` is not finite at the start.", 1, **rest)
