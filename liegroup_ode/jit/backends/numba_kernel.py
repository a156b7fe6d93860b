"""The numba back end: branches, loops and sizes of any kind.

A call that raises is repeated in Python, which either knows better or raises the real error
at the user's own line.
"""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic, lower_builtin, overload, overload_method

from ..codegen.native import Kernel
from ..layout import Layout, Slot, Tree, tree_like
from ..pointers import call_kernel, doubles
from .numba_semantics import PythonSemantics
from .rebuild import Rebuilder, record_type
from .request import ARGS, CAPTURED, Declined, Opaque, Position, Request
from .snapshot import Signature, walk

_jit = numba.njit(error_model="numpy", boundscheck=True, pipeline_class=PythonSemantics,
                  no_cpython_wrapper=True, no_cfunc_wrapper=True)  # fmt: skip


@intrinsic
def _read_only(_typing: Any, array: Any) -> Any:
    return array.copy(readonly=True)(array), lambda _context, _builder, _signature, values: values[
        0
    ]


def _store(flat: Any, shape: tuple[int, ...], value: Any) -> None: ...


@overload(_store)
def _store_typed(flat, shape, value):  # type: ignore[no-untyped-def]
    """Write `value` to `flat`, raising unless it has this shape."""

    def number(flat, shape, value):  # type: ignore[no-untyped-def]
        if len(flat) != 1:
            raise ValueError
        flat[0] = value

    def array(flat, shape, value):  # type: ignore[no-untyped-def]
        if (value.size != 1 or len(flat) != 1) and value.shape != shape:
            raise ValueError
        for i, entry in enumerate(value.flat):
            flat[i] = entry

    def rows(flat, shape, value):  # type: ignore[no-untyped-def]
        if len(value) != shape[0]:
            raise ValueError
        size = len(flat) // len(value)
        for i in range(len(value)):
            _store(flat[i * size : (i + 1) * size], shape[1:], value[i])

    if isinstance(value, (types.Number, types.Boolean)):
        return number
    if isinstance(value, types.Array):
        return array
    if isinstance(value, (types.UniTuple, types.List)):
        return rows
    return lambda flat, shape, value: _store(flat, shape, np.array(value))


class _NumbaRebuilder(Rebuilder):
    def sequence(self, kind: type, items: list[Any]) -> Any:
        if kind is list and any(isinstance(item, (int, np.integer)) for item in items):
            raise Declined("numba cannot take a list of integers; use an array")  # y[[0, 1]]
        return tuple(items)

    def partial(self, _detail: None, items: list[Any]) -> Callable[..., Any]:
        function, bound, keywords = items
        if keywords:
            raise Declined("numba cannot take a partial function with keywords")
        return _jit(lambda *rest: function(*(bound + rest)))

    def function(self, code: Any, items: list[Any]) -> Callable[..., Any]:
        return _jit(super().function(code, items))


def frozen_leaves(request: Request) -> list[Position]:
    """The leaves that numba bakes in: those that belong to a function."""

    def flags(signature: Signature, frozen: bool) -> Iterator[bool]:
        if signature[0] == "leaf":
            yield frozen
        for child in signature[2]:
            yield from flags(child, frozen or signature[0] not in ("sequence", "record"))

    pairs = (ARGS, flags(request.args, False)), (CAPTURED, flags(request.function, True))
    return [(place, i) for place, marks in pairs for i, mark in enumerate(marks) if mark]


def _flat(buffer: str, slot: Slot, span: slice) -> str:
    flat = f"carray(doubles({buffer} + {8 * span.start}), {slot.size})"
    return f"{flat}.view(np.complex128)" if slot.kind == "c" else flat


def _reads(buffer: str, layout: Layout, copy: bool) -> list[str]:
    """An expression for each array of a buffer."""
    expressions = []
    for slot, span in zip(layout.slots, layout.spans, strict=True):
        flat, cast = _flat(buffer, slot, span), {"i": "np.int64", "b": "np.bool_"}.get(slot.kind)
        if not slot.shape:
            expressions.append(f"{cast or ''}({flat}[0])")
        else:
            array = f"{flat}.reshape({slot.shape})" + (f".astype({cast})" if cast else "")
            expressions.append(f"{array}.copy()" if copy else f"read_only({array})")
    return expressions


def _tuple_of(tree: Tree) -> str:
    return (
        f"({''.join(_tuple_of(item) + ', ' for item in tree)})" if isinstance(tree, tuple) else tree
    )


def _read(buffer: str, layout: Layout) -> str:
    return _tuple_of(tree_like(layout.tree, _reads(buffer, layout, copy=True)))


def _write(buffer: str, layout: Layout, template: Tree, value: str) -> str:
    """Statements that store `value` in the first slots of the layout."""
    parts = (
        [value] if isinstance(template, Slot) else [f"{value}[{i}]" for i in range(len(template))]
    )
    lines = (
        [] if isinstance(template, Slot) else [f"if len({value}) != {len(parts)}: raise ValueError"]
    )
    for part, slot, span in zip(parts, layout.slots, layout.spans, strict=False):
        lines.append(f"store({_flat(buffer, slot, span)}, {slot.shape}, {part})")
    return "\n    ".join(lines)


def _arguments(request: Request, frozen: Mapping[Position, Any], scope: dict[str, Any]) -> str:
    """An expression for `args`. What is not run-time data goes into `scope`."""
    reads = iter(enumerate(_reads("in2", request.inputs[ARGS], copy=False)))

    def named(value: Any) -> str:
        scope[name := f"constant{len(scope)}"] = value
        return name

    def expression(signature: Signature) -> str:
        tag, detail, children = signature
        if tag == "leaf":
            return next(reads)[1]
        if tag == "record":
            return f"{named(record_type(detail))}({', '.join(map(expression, children))})"
        if tag == "sequence":
            if detail is list and ("leaf", ((), "i"), ()) in walk(signature):
                raise Declined("numba cannot take a list of integers; use an array")
            return _tuple_of(tuple(map(expression, children)))
        return named(_NumbaRebuilder(frozen[ARGS, i] for i, _ in reads).build(signature))

    return expression(request.args)


def _define(source: str, scope: dict[str, Any]) -> Any:
    exec(source, scope)  # the text holds only names and sizes made up here
    return scope[re.findall(r"def (\w+)", source)[0]]


def _callback_type(request: Request, scope: dict[str, Any]) -> tuple[Any, int]:
    """A tuple of addresses that numba code can call as f(t, y), and the work that it needs."""
    assert request.callback is not None
    callee, kernel = request.callback, request.callback.kernel()
    size = callee.inputs[1].size
    source = f"""def callback(self, t, y):
    state, result = self.work + 64, self.work + {64 + 8 * size}
    doubles(self.work)[0] = t
    {_write("state", callee.inputs[1], callee.inputs[1].tree, "y")}
    doubles(self.calls)[0] += 1
    if call_kernel({kernel.address}, self.work, state, self.shared, 0, result, result + {8 * size}):
        raise RuntimeError
    return {_read("result", callee.output)}"""
    implementation = _define(source, scope)

    class Addresses(NamedTuple):
        shared: int
        work: int
        calls: int

    kind = numba.typeof(Addresses(0, 0, 0))

    @lower_builtin(kind, kind, types.Any, types.Any)
    def lowered(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.compile_internal(builder, implementation, signature, arguments)

    @overload_method(types.NamedUniTuple, "__call__")
    def typed(self, t, y):  # type: ignore[no-untyped-def]
        return implementation if self.instance_class is Addresses else None

    return Addresses, 8 + 2 * size + kernel.work


def with_numba(request: Request, frozen: Mapping[Position, Any], fallback: Opaque) -> Opaque:
    captured = (value for (place, _), value in sorted(frozen.items()) if place == CAPTURED)
    scope = {
        "np": np, "carray": numba.carray, "doubles": doubles, "call_kernel": call_kernel,
        "read_only": _read_only, "store": _store,
        "function": _NumbaRebuilder(captured).build(request.function),
    }  # fmt: skip
    work, prepare, variables = 0, "pass", "t, y"
    if request.callback is not None:
        scope["Addresses"], work = _callback_type(request, scope)
        calls = f"out + {8 * (fallback.output.size - 1)}"
        prepare = f"doubles({calls})[0] = 0"
        variables = f"Addresses(in2, work, {calls}), t[0], y, t[1]"
    source = f"""def body(in0, in1, in2, out, work):
    {prepare}
    t, y = {_read("in0", request.inputs[0])}, {_read("in1", request.inputs[1])}
    result = function(*(({variables}) + {_arguments(request, frozen, scope)}))
    {_write("out", fallback.output, request.result, "result")}"""
    body = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)(_define(source, scope))
    repeat_in_python = fallback.code.address

    def kernel(in0: int, in1: int, in2: int, in3: int, out: int, work: int) -> int:
        try:
            body(in0, in1, in2, out, work)
        except Exception:
            return call_kernel(repeat_in_python, in0, in1, in2, in3, out, work)
        return 0

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            code = numba.cfunc(types.int32(*[types.int64] * 6))(kernel)
    except Exception as error:
        raise Declined(f"numba cannot compile it: {_gist(error)}") from None
    return replace(fallback, code=Kernel(code.address, work, True, (code, fallback)))


def _gist(error: Exception) -> str:
    """The one line of numba's report that names the cause."""
    lines = [line.strip() for line in re.sub(r"\x1b\[[0-9;]*m", "", str(error)).splitlines()]
    lines = [line for line in lines if line and not line.startswith("Failed in ")]
    detail = [line.lstrip("> ") for line in lines if line.startswith(">>>")]
    return ("no implementation of " + detail[0] if detail else (lines or [repr(error)])[0])[:200]
