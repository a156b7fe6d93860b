"""Let SciPy take the steps, on a compiled field where that is safe, and guard its known faults."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.integrate
from scipy.integrate._ivp.ivp import OdeResult

from ..binding import Binding
from ..jit.backends.request import Declined
from ..starts import Start
from ..stepping.model import Model, velocity_program
from .call import SOLVERS, Call, make_result
from .hidden_roots import RootSearch
from .screening import finite_span, plain_flow, require_pure

IMPLICIT = [SOLVERS[name] for name in ("Radau", "BDF", "LSODA")]
REAL_ONLY = (SOLVERS["Radau"], SOLVERS["LSODA"])
WATCHED_CALLS = 6
Field = Callable[..., Any]


def solve(call: Call, options: dict[str, Any], reason: str) -> OdeResult:
    field, backend, search = call.fun, "scipy", None
    if call.solver in SOLVERS.values() and call.span[0] != call.span[1]:
        guard = _Guard(call)
        first, field = guard.first, guard.field()
        if first.dtype.kind == "c" and (call.solver not in REAL_ONLY or first.imag.any()):
            call = call._replace(y0=call.y0.astype(complex))
        if not np.isfinite(first).all():
            return _stuck(call, reason)
        if call.solver in IMPLICIT and not call.vectorized and first.dtype == call.y0.dtype:
            try:
                field, kind = _compiled(call, options.get("jac"))
                backend = f"scipy+{kind}"
            except Declined as refusal:
                reason = str(refusal)
        search = RootSearch(call)
    solver = search.solver() if search else call.solver
    result = scipy.integrate.solve_ivp(
        field, call.span, call.y0, solver, call.t_eval, call.dense_output, call.events,
        call.vectorized, call.args or None, **options,
    )  # fmt: skip
    result.update(backend=backend, reason=reason)
    return search.without_cuts(result) if search else result


class _Guard:
    """Watches the first calls of a function for two habits that SciPy's solvers do not survive:
    writing to the state, and returning one buffer again. Without them it steps aside, since the
    watching would cost a tenth of the run, and only copies the state: `y[y < 0] = 0` writes late.

    SciPy's first call is answered with `first`, so the function sees SciPy's calls and no more.
    """

    def __init__(self, call: Call) -> None:
        self.call, self.calls, self.unsafe = call, 0, False
        self.previous: Any = None
        y = call.y0[:, None] if call.vectorized else call.y0
        value = self._watched(call.span[0], y, *call.args)
        if value is None:
            raise TypeError("`fun` must return dy/dt, but returned None.")
        self.first = np.array(value)
        if self.first.dtype.kind not in "fc":
            self.first = self.first.astype(float)
        if self.first.ndim and self.first.size == 1 != y.size:
            raise ValueError(f"`fun` must return shape {y.shape}, not {self.first.shape}.")
        self.current: Field = self._replayed

    def _replayed(self, t: float, y: np.ndarray, *args: Any) -> Any:
        self.current = self._watched
        if t == self.call.span[0] and (y.ravel() == self.call.y0).all():
            return self.first
        return self._watched(t, y, *args)

    def _watched(self, t: float, y: np.ndarray, *args: Any) -> Any:
        lent = y.copy()
        value = self.call.fun(t, lent, *args)
        self.unsafe |= lent.tobytes() != y.tobytes()
        if isinstance(value, np.ndarray):
            self.unsafe |= self.previous is not None and np.may_share_memory(value, self.previous)
            self.previous, value = value, value.copy()
        self.calls += 1
        if self.calls == WATCHED_CALLS and not self.unsafe:
            self.current = self.call.fun
        return value

    def field(self) -> Field:
        if self.call.args:
            return lambda t, y, *args: self.current(t, y.copy(), *args)
        return lambda t, y: self.current(t, y.copy())  # a third of the cost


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
    entries = flat_slope.data  # for a short state, quicker to sum than an array

    def field(t: float, y: np.ndarray, *args: Any, _alive: Any = lives) -> Any:
        time[0], y_in[...] = t, y
        evaluate()
        if math.isfinite(sum(entries)):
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
