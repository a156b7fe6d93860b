"""The numba back end: branches, loops and sizes of any kind.

A call that raises, or whose result is not finite, is repeated in Python, which either knows
better or raises the real error at the user's own line.
"""

import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from numba import types

from ..codegen.cells import literal
from ..codegen.native import Kernel, compile_function
from ..layout import Layout, Slot
from ..pointers import call_kernel, doubles
from ..tracing.opaque import Opaque
from .numba_frame import FAILED, OUT, WORK, Stored, address, frame_key, read, writer
from .numba_semantics import jit
from .numba_values import NumbaRebuilder
from .python import Addresses, in_python
from .request import ARGS, CAPTURED, Declined, Request

# `body` has numba's calling convention: it returns zero unless it raised.
KERNEL = """
define i32 @kernel(ptr %in0, ptr %in1, ptr %in2, ptr %in3, ptr %out, ptr %work) {{
  %frame = alloca [7 x ptr]
  %failed = alloca i64
  %done = alloca i8
  %exception = alloca ptr
  store i64 0, ptr %failed
  store i8 0, ptr %done
{fill}
  %outer = call ptr {PyThread_tss_get}(ptr {key})
  call i32 {PyThread_tss_set}(ptr {key}, ptr %frame)
  %raised = call i32 {body}(ptr %done, ptr %exception)
  call i32 {PyThread_tss_set}(ptr {key}, ptr %outer)
  %flag = load i8, ptr %done
  %finished = icmp ne i8 %flag, 0
  br i1 %finished, label %fine, label %trouble
fine:
  ret i32 0
trouble:
  %mark = load i64, ptr %failed
  %pending = icmp ne i64 %mark, 0
  br i1 %pending, label %fail, label %repeat
fail:
  ret i32 1
repeat:
  %status = call i32 {python}(ptr %in0, ptr %in1, ptr %in2, ptr %in3, ptr %out, ptr %work)
  ret i32 %status
}}
"""
FILL = "\n".join(
    f"  %at{i} = getelementptr ptr, ptr %frame, i64 {i}\n  store ptr %{name}, ptr %at{i}"
    for i, name in enumerate(("in0", "in1", "in2", "in3", "out", "work", "failed"))
)


def _leaves(place: int, layout: Layout) -> Iterator[Stored]:
    return (read(place, x.start, slot) for slot, x in zip(layout.slots, layout.spans, strict=True))


def _callback(request: Request, count: Stored) -> tuple[Any, int]:
    """The `f` of a step function, and the work that it needs."""
    assert request.callback is not None
    callee, kernel = request.callback, request.callback.kernel()
    states, entry, size = callee.inputs[1].tree, kernel.address, callee.inputs[1].size
    time, state, result, work = (address(WORK, x) for x in (0, 8, 8 + size, 8 + 2 * size))
    store, slope = writer(WORK, 8, states), read(WORK, 8 + size, callee.output.tree, copy=True)
    shared, failed = address(ARGS), address(FAILED)

    def f(t: float, y: Any) -> Any:
        doubles(time)[0] = t
        if not store(y):
            raise ValueError
        doubles(count)[0] += 1
        if call_kernel(entry, time, state, shared, 0, result, work):
            doubles(failed)[0] = 1  # its exception is waiting, and may be Ctrl-C: do not repeat
            raise RuntimeError
        return slope

    return jit(f), 8 + 2 * size + kernel.work


def _body(request: Request, output: Layout) -> tuple[Any, int]:
    """A function of nothing but the frame, which tells whether it has stored the result."""
    captured = _leaves(CAPTURED, request.inputs[CAPTURED])
    next(captured)  # the handle
    function = NumbaRebuilder(captured).build(request.function)
    args = NumbaRebuilder(_leaves(ARGS, request.inputs[ARGS])).build(request.args).items
    t: Any = read(0, 0, request.inputs[0].tree)
    y = read(1, 0, request.inputs[1].tree, copy=True)
    store = writer(OUT, 0, request.result, finite=request.callback is None)
    scope = {"function": function, "t": t, "y": y, "store": store, "doubles": doubles}
    scope |= {f"arg{i}": arg for i, arg in enumerate(args)}
    start, work = "pass", 0
    if request.callback is not None:
        scope["count"] = address(OUT, output.size - 1)
        scope["f"], work = _callback(request, scope["count"])
        start = "doubles(count)[0] = 0"
    times = "t" if isinstance(request.inputs[0].tree, Slot) else ("t[0]", "t[1]")
    listed = ", ".join([*request.arrange("f", times, "y"), *(f"arg{i}" for i in range(len(args)))])
    exec(f"def body():\n {start}\n return store(function({listed}))", scope)  # only our own names
    return jit(scope["body"]), work


def with_numba(request: Request) -> Opaque:
    fallback = in_python(request, quiet=True)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            body, work = _body(request, fallback.output)
            body.compile(types.boolean())
    except Declined:
        raise
    except Exception as error:
        raise Declined(f"numba cannot compile it: {_gist(error)}") from error
    compiled = body.overloads[()]
    entry = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    pointers = {"body": entry, "python": fallback.code.address, "key": frame_key()}
    names = Addresses({name: literal(x) for name, x in pointers.items()}, fill=FILL)
    start, code = compile_function(KERNEL.format_map(names))
    return replace(fallback, code=Kernel(start, work, True, (code, body, fallback, request)))


def _gist(error: Exception) -> str:
    """The one line of numba's report that names the cause."""
    lines = [line.strip() for line in re.sub(r"\x1b\[[0-9;]*m", "", str(error)).splitlines()]
    lines = [line for line in lines if line and not line.startswith("Failed in ")]
    detail = [line.lstrip("> ") for line in lines if line.startswith(">>>")]
    return ("no implementation of " + detail[0] if detail else (lines or [repr(error)])[0])[:120]
