"""Decide whether functions may be compiled, without letting them act on anything."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..definition import Flow
from ..jit.backends.rebuild import Rebuilder, read_only
from ..jit.backends.request import Declined
from ..jit.backends.snapshot import Snapshot, refusal
from .call import Call

FAR = 1e300  # stands for an infinite end, which only an event can precede


def finite_span(call: Call) -> tuple[float, float]:
    t0, t1 = call.span
    return t0, t1 if math.isfinite(t1) else math.copysign(FAR, t1)


def plain_flow(call: Call) -> Flow:
    """The field for one state, without the geometry or the observables of a declared flow."""
    fun = call.fun.py_func if isinstance(call.fun, Flow) else call.fun

    def one_column(t: float, y: np.ndarray, *args: Any) -> np.ndarray:
        return np.asarray(fun(t, y[:, None], *args)).ravel()

    return Flow(one_column if call.vectorized else fun, name=getattr(fun, "__name__", "fun"))


def require_pure(call: Call, functions: Sequence[Callable[..., Any]]) -> None:
    """Raise Declined if one of them may have a side effect.

    Compiling calls a function a few times more than SciPy would, so each is first tried here as
    a copy, in which all that it captured and all the arguments are read-only.
    """
    snapshot = Snapshot((tuple(functions), call.args))
    if reason := refusal(snapshot.signature):
        raise Declined(reason)
    copies, args = Rebuilder(map(read_only, snapshot.leaves)).build(snapshot.signature)
    try:
        with np.errstate(all="ignore"):
            for function in copies:
                function(call.span[0], call.y0.copy(), *args)
    except Exception as error:
        raise Declined(f"it changes, or looks inside, what it is given ({error})") from None


def is_pure(call: Call, function: Callable[..., Any]) -> bool:
    try:
        require_pure(call, (function,))
    except Declined:
        return False
    return True
