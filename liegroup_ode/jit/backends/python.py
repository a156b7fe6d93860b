"""The Python back end: a kernel that calls back into the interpreter."""

import ctypes
import itertools
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ..codegen.cells import literal
from ..codegen.native import Kernel, compile_function, pending
from ..layout import DTYPES, Layout, Tree, layout_of, tree_leaves
from ..tracing.calls import call
from ..tracing.opaque import Opaque
from ..tracing.program import evaluate
from ..tracing.tape import current_tape
from .request import Request, conform

# A ctypes callback would print an exception and ignore it, and Ctrl-C can strike before any
# `try` in it begins. So the call goes through the C API, and C code stores the exception.
TRAMPOLINE = """
@arguments = private constant [6 x i8] c"nnnnn\\00"
@attribute = private constant [6 x i8] c"error\\00"
define i32 @kernel(ptr %in0, ptr %in1, ptr %in2, ptr %in3, ptr %out, ptr %work) {{
  %type = alloca ptr
  %value = alloca ptr
  %trace = alloca ptr
  %gil = call i32 {PyGILState_Ensure}()
  %result = call ptr (ptr, ptr, ...) {PyObject_CallFunction}(
    ptr {function}, ptr @arguments, ptr %in0, ptr %in1, ptr %in2, ptr %in3, ptr %out)
  %failed = icmp eq ptr %result, null
  br i1 %failed, label %store, label %done
store:
  call void {PyErr_Fetch}(ptr %type, ptr %value, ptr %trace)
  call void {PyErr_NormalizeException}(ptr %type, ptr %value, ptr %trace)
  %kind = load ptr, ptr %type
  %error = load ptr, ptr %value
  %frames = load ptr, ptr %trace
  %missing = icmp eq ptr %frames, null
  %traceback = select i1 %missing, ptr {none}, ptr %frames
  call i32 {PyException_SetTraceback}(ptr %error, ptr %traceback)
  call i32 {PyObject_SetAttrString}(ptr {pending}, ptr @attribute, ptr %error)
  call void {Py_DecRef}(ptr %kind)
  call void {Py_DecRef}(ptr %error)
  call void {Py_DecRef}(ptr %frames)
  br label %done
done:
  call void {Py_DecRef}(ptr %result)
  call void {PyGILState_Release}(i32 %gil)
  %status = zext i1 %failed to i32
  ret i32 %status
}}
"""


class Addresses(dict):
    """Pointers for LLVM text, by name; any other name is a function of Python's C API."""

    def __missing__(self, name: str) -> str:
        return literal(ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value or 0)


def _doubles(kind: Any, address: int) -> np.ndarray:
    return np.frombuffer(kind.from_address(address))


def python_kernel(
    function: Callable[..., Tree], inputs: Sequence[Layout], output: Layout
) -> Opaque:
    """A kernel for a function that takes each input as a flat array and returns a tree."""
    kinds = [ctypes.c_double * layout.size for layout in inputs]
    result_kind = ctypes.c_double * output.size

    def entry(*addresses: int) -> None:
        pairs = zip(kinds, addresses, strict=False)
        result = function(*[_doubles(kind, at) for kind, at in pairs])
        views = output.views(_doubles(result_kind, addresses[4]))
        for view, value in zip(views, tree_leaves(result), strict=True):
            view[...] = value

    objects = {"function": entry, "pending": pending, "none": None}
    addresses = Addresses({name: literal(id(value)) for name, value in objects.items()})
    address, code = compile_function(TRAMPOLINE.format_map(addresses))
    return Opaque(tuple(inputs), output, Kernel(address, 0, True, (code, entry)))


def through_python(function: Callable[..., Tree]) -> Callable[..., Tree]:
    """Let a trace call a NumPy function of up to four trees. `like` gives the result's slots."""
    kernels: dict[tuple[Layout, ...], Opaque] = {}

    def wrapper(*arguments: Tree, like: Tree) -> Tree:
        if current_tape.get() is None:
            return function(*arguments)
        key = (*map(layout_of, arguments), layout_of(like))
        if key not in kernels:
            kernels[key] = python_kernel(
                lambda *flat: function(*map(Layout.unpack, key, flat)), key[:-1], key[-1]
            )
        return call(kernels[key], *arguments)

    return wrapper


class Live:
    """A function and its arguments as the user gave them, which a kernel finds by `handle`.

    `varying` maps an argument's position to its index among the leaves, for those arguments
    that differ from call to call and so come from the kernel's buffer.
    """

    by_handle: "WeakValueDictionary[int, Live]" = WeakValueDictionary()
    _handles = itertools.count(1)

    def __init__(self, function: Any, args: tuple[Any, ...], varying: dict[int, int]) -> None:
        self.function, self.args, self.varying = function, args, varying
        self.handle, self.calls = next(self._handles), 0
        self.by_handle[self.handle] = self


class Callback:
    """The `f` that a function with a callback is given; it counts its calls."""

    def __init__(self, request: Request, shared: np.ndarray) -> None:
        self.request, self.shared, self.calls = request, shared, 0

    def __call__(self, t: float, y: Tree) -> Tree:
        callee = self.request.callback
        assert callee is not None
        self.calls += 1
        y = conform(y, callee.inputs[1].tree, "the state given to f")
        return evaluate(callee, t, y, callee.inputs[2].unpack(self.shared))


def in_python(request: Request, quiet: bool = False) -> Opaque:
    """A `quiet` kernel gives NaN and inf without NumPy's warnings, as compiled code does."""
    times, states, shared_layout, _ = request.inputs

    def run(t: np.ndarray, y: np.ndarray, shared: np.ndarray, captured: np.ndarray) -> Tree:
        live = Live.by_handle[int(captured[0])]
        live.calls += 1
        args = list(live.args)
        if live.varying:
            views = shared_layout.views(shared)
            for position, leaf in live.varying.items():
                args[position] = views[leaf].astype(DTYPES[shared_layout.slots[leaf].kind])[()]
        callback = Callback(request, shared)
        arguments = request.arrange(callback, times.unpack(t), states.unpack(y.copy()))
        result = conform(live.function(*arguments, *args), request.result, request.name)
        return request.with_count(result, callback.calls)

    output = layout_of(request.with_count(request.result, 0.0))
    return python_kernel(np.errstate(all="ignore")(run) if quiet else run, request.inputs, output)
