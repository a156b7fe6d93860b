"""SciPy's `solve_ivp`, compiled where the function allows it."""

from collections.abc import Callable
from typing import Any

import scipy.integrate

from ..jit.backends.request import Declined
from . import compiled, handover
from .call import read_call

__all__ = ["solve_ivp"]


def solve_ivp(
    fun: Callable[..., Any],
    t_span: Any,
    y0: Any,
    method: Any = "RK45",
    t_eval: Any = None,
    dense_output: bool = False,
    events: Any = None,
    vectorized: bool = False,
    args: Any = None,
    **options: Any,
) -> Any:
    """`scipy.integrate.solve_ivp`, with its arguments, result, errors and steps, but compiled.

    RK23, RK45 and DOP853 run wholly in compiled code if `fun` and the events can be compiled.
    Radau, BDF and LSODA are SciPy's, on a compiled `fun`. A function with side effects, or one
    that calls a library other than NumPy, is left to SciPy.

    Parameters
    ----------
    fun, t_span, y0, method, t_eval, dense_output, events, vectorized, args, **options
        As for SciPy's.

    Returns
    -------
    OdeResult
        SciPy's, with two more fields. ``backend`` says what ran: "unrolled" or "numba" for
        compiled code, "scipy+unrolled" or "scipy+numba" for SciPy on a compiled `fun`, or
        "scipy". ``reason`` says why SciPy ran, and is empty if it did not.

    Examples
    --------
    >>> sol = solve_ivp(lambda t, y: -y, (0, 1), [1.0], rtol=1e-9, atol=1e-12)
    >>> print(f"{sol.y[0, -1]:.8f}", sol.backend)
    0.36787944 unrolled
    """
    call = read_call(fun, t_span, y0, method, t_eval, dense_output, events, vectorized, args)
    if call is None:  # SciPy has the right error, or the trivial answer
        result = scipy.integrate.solve_ivp(
            fun, t_span, y0, method, t_eval, dense_output, events, vectorized, args, **options
        )
        result.update(backend="scipy", reason="the input is empty or irregular")
        return result
    try:
        result = compiled.solve(call, options)
    except Declined as refusal:
        reason = str(refusal)
    else:
        return call.with_given_times(result)
    return call.with_given_times(handover.solve(call, options, reason))
