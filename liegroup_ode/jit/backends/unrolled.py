"""The unrolled back end: run the function once on symbols, with `np` and `math` replaced."""

import builtins
import cmath
import math
from collections.abc import Callable, Mapping
from functools import cache, partial, reduce
from typing import Any

import numpy as np

from ..layout import Tree, tree_leaves, tree_map
from ..tracing.array import IMPLEMENTED, Traced, dispatch, from_parts, is_traced, lift
from ..tracing.branches import on_every_path
from ..tracing.calls import call
from ..tracing.functions import filled
from ..tracing.program import Program
from ..tracing.tape import Notes, active_tape
from ..tracing.ufuncs import LIBM, divide, real_op
from .rebuild import Rebuilder
from .request import ARGS, CAPTURED, Position, Request, conform

MAX_OPERATIONS = 5000  # a whole-array operation counts as a few, whatever its size
INLINE_COST = 300
PARTIAL = {"sqrt", "log", "log2", "log10", "log1p", "asin", "acos", "acosh", "atanh", "pow"}


def _array(value: Any, dtype: Any = None, *, copy: bool | None = True) -> Any:
    if not copy:
        return _asarray(value, dtype)
    if not is_traced(value):
        return _writable(np.array(value, dtype))
    return lift(value).astype(lift(value).dtype if dtype is None else dtype)


def _asarray(value: Any, dtype: Any = None) -> Any:
    if isinstance(value, (Traced, np.ndarray)) and (dtype is None or value.dtype == dtype):
        return value
    return _array(value, dtype)


def _contiguous(value: Any, dtype: Any = None) -> Any:
    array = _asarray(value, dtype)
    in_order = (array.cells if isinstance(array, Traced) else array).flags.c_contiguous
    return np.atleast_1d(array if in_order else _array(array.copy()))


def _converter(kind: type, symbolic: Callable[..., Any]) -> Any:
    def convert(*values: Any) -> Any:
        return symbolic(*map(lift, values)) if is_traced(values) else kind(*values)

    convert.dtype = np.dtype(kind)  # type: ignore[attr-defined]  # it may be used as dtype=
    return convert


def _extreme(builtin: Any, beats: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def pick(*values: Any) -> Any:
        items = tuple(values[0]) if len(values) == 1 else values
        if not is_traced(items):
            return builtin(items)
        return reduce(lambda best, x: np.where(beats(x, best), x, best), items)

    return pick


def _scalar_function(plain: Any, symbolic: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*values: Any) -> Any:
        if not is_traced(values):
            return plain(*values)
        return symbolic(*(lift(value).reshape(()) for value in values))

    return apply


def _math_function(name: str, *values: Traced) -> Traced:
    result = real_op(name, *values, kind="f")
    if name in PARTIAL:
        active_tape().notes.partial_calls.append((result, values))
    return result


def _nan_where_python_raises(result: Tree, notes: Notes) -> Tree:
    """In `max(0.0, math.log(y))` the NaN would be dropped, and the run would go on."""
    if not (notes.compares and notes.partial_calls):
        return result
    raises = lift(
        [np.isfinite(lift(given)).all() & ~np.isfinite(x) for x, given in notes.partial_calls]
    ).any()
    return tree_map(lambda x: np.where(raises, np.nan, x), result)


def _complex(real: Traced, imag: Any = 0.0) -> Traced:
    return (
        from_parts(real.astype(float), lift(imag).astype(float))
        if real.kind != "c"
        else real + 1j * imag
    )


def _full(shape: Any, value: Any, dtype: Any = None) -> Any:
    return filled(value, shape, lift(value).dtype if dtype is None else dtype)


REPLACEMENTS: dict[Any, Any] = {
    np.array: _array,
    np.asarray: _asarray,
    np.ascontiguousarray: _contiguous,
    np.full: _full,
    np.empty: lambda shape, dtype=float: filled(0, shape, dtype),
    builtins.max: _extreme(builtins.max, lambda x, best: x > best),
    builtins.min: _extreme(builtins.min, lambda x, best: x < best),
    **{
        getattr(cmath, name): _scalar_function(
            getattr(cmath, name), lambda z, name=name: getattr(np, name)(z.astype(complex))
        )
        for name in ("cos", "cosh", "exp", "log", "sin", "sinh", "sqrt")
    },
    cmath.phase: _scalar_function(cmath.phase, np.angle),
    math.radians: _scalar_function(math.radians, np.radians),
    math.degrees: _scalar_function(math.degrees, np.degrees),
    **{
        kind: _converter(kind, lambda x: x.astype(float).reshape(()))
        for kind in (float, np.float64)
    },
    **{kind: _converter(kind, _complex) for kind in (complex, np.complex128)},
    **{
        getattr(math, name): _scalar_function(getattr(math, name), partial(_math_function, name))
        for name in {*LIBM.values(), "pow", "erf", "erfc"} - {"rint", "floor", "ceil", "trunc"}
        if name not in ("log", "hypot")
    },
    math.log: _scalar_function(
        math.log, lambda *values: reduce(divide, [_math_function("log", x) for x in values])
    ),
    math.hypot: _scalar_function(math.hypot, lambda *values: reduce(np.hypot, values, 0.0)),
}


def _writable(result: Any, given: Any = ()) -> Any:
    """A new array of floats becomes symbolic, so that it can take symbols later."""
    fresh = isinstance(result, np.ndarray) and result.ndim and result.flags.writeable
    if fresh and result.dtype.kind in "fc" and result.base is None:
        return result if any(result is x for x in given) else lift(result)
    return result


@cache
def _replacement(value: Any) -> Any:
    if value in REPLACEMENTS:
        return REPLACEMENTS[value]
    if isinstance(value, type) or getattr(value, "__module__", "") in ("builtins", "math", "cmath"):
        return value

    def function(*arguments: Any, **options: Any) -> Any:
        given = [*arguments, *options.values()]
        if not is_traced(given):
            return _writable(value(*arguments, **options), given)
        if isinstance(value, np.ufunc):  # NumPy finds out= itself, but not symbols in a list
            return value(*(lift(x) if is_traced(x) else x for x in arguments), **options)
        result = dispatch(value, arguments, options)
        return result if value in IMPLEMENTED else _writable(result, given)

    if isinstance(value, np.ufunc):
        vars(function)["outer"] = value.outer
    return function


class SymbolicRebuilder(Rebuilder):
    def replacement(self, function: Any) -> Any:
        return _replacement(function)


def unroll(request: Request, static: Mapping[Position, Any], branches: bool) -> Program:
    """A program for the request, in which the `static` leaves are constants.

    With `branches` it computes both sides of each `if`.
    """

    def rebuilt(place: int, signature: Any, symbols: Tree) -> Any:
        leaves = tree_leaves(symbols)
        for leaf in leaves:
            leaf.cells.flags.writeable = False
        values = (static.get((place, i), leaf) for i, leaf in enumerate(leaves))
        return SymbolicRebuilder(values).build(signature)

    @np.errstate(all="ignore")
    def traced(t: Tree, y: Tree, shared: Tree, captured: Tree) -> Tree:
        tape, calls = active_tape(), 0
        function = rebuilt(CAPTURED, request.function, captured[1])

        def callback(t: Any, y: Tree) -> Tree:
            nonlocal calls
            assert request.callback is not None
            calls += 1
            spent = tape.cost
            y = conform(y, request.inputs[1].tree, "the state given to f", lift)
            with tape.setting(budget=math.inf):
                result = call(request.callback, t, y, shared)
            tape.cost = spent
            return tree_map(Traced.copy, result)

        def run() -> Tree:
            arguments, notes = request.arrange(callback, t, tree_map(Traced.copy, y)), Notes()
            with tape.setting(exact=True, notes=notes, budget=budget):
                result = function(*arguments, *rebuilt(ARGS, request.args, shared))
            result = conform(result, request.result, request.name, lift)
            return _nan_where_python_raises(result, notes)

        budget = tape.cost + MAX_OPERATIONS
        result = on_every_path(run) if branches else run()
        result = tree_map(
            lambda x, slot: x.astype(complex if slot.kind == "c" else float), result, request.result
        )
        return request.with_count(result, float(calls))

    return Program(traced, request.inputs, INLINE_COST)
