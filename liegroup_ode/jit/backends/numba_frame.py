"""How numba code reads and writes the buffers of the kernel that it runs in.

The kernel leaves its six pointers, its *frame*, in thread-local storage. So a function at any
depth finds the present values of what it captured, where numba would freeze the first ones.
"""

import ctypes
import math
import operator
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.typing import signature as signature_of
from numba.extending import intrinsic

from ..layout import DTYPES, Slot, Tree
from .numba_arrays import Array, call_in, view

OUT, WORK, FAILED = 4, 5, 6  # places in the frame; the last points to a flag
_DOUBLE, _INDEX = ir.DoubleType(), cgutils.intp_t


@cache
def frame_key() -> int:
    allocate = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_tss_alloc", ctypes.pythonapi))
    key = allocate()
    if not key or ctypes.pythonapi.PyThread_tss_create(ctypes.c_void_p(key)):
        raise MemoryError("no thread-local storage is left")
    return key


def _pointer(builder: Any, place: int, offset: int) -> Any:
    kind = ir.FunctionType(_DOUBLE.as_pointer().as_pointer(), [cgutils.voidptr_t])
    get = cgutils.get_or_insert_function(builder.module, kind, "PyThread_tss_get")
    frame = builder.call(get, [builder.inttoptr(_INDEX(frame_key()), cgutils.voidptr_t)])
    return builder.gep(builder.load(builder.gep(frame, [_INDEX(place)])), [_INDEX(offset)])


class Stored:
    """A value of numba type `kind` that `emit(context, builder)` makes at run time."""

    def __init__(self, kind: Any, emit: Callable[..., Any]) -> None:
        self.kind, self.emit = kind, emit

    @cached_property
    def load(self) -> Any:
        def typed(_typing: Any) -> Any:
            return signature_of(self.kind), lambda context, builder, *_: self.emit(context, builder)

        return intrinsic(typed)


def constant(value: Any) -> Stored:
    if isinstance(value, Stored):
        return value
    kind = numba.typeof(value)
    if isinstance(kind, types.Array):
        kind = kind.copy(readonly=True)
    if isinstance(kind, (types.Callable, types.Opaque)):  # the type says it all
        return Stored(kind, lambda context, _builder, _alive=value: context.get_dummy_value())
    return Stored(kind, lambda context, builder: context.get_constant_generic(builder, kind, value))


def combined(items: Any, make_type: Callable[[list[Any]], Any] = types.Tuple) -> Stored:
    parts = [constant(item) for item in items]
    kind = make_type([part.kind for part in parts])

    def emit(context: Any, builder: Any) -> Any:
        return context.make_tuple(builder, kind, [part.emit(context, builder) for part in parts])

    return Stored(kind, emit)


def address(place: int, offset: int = 0) -> Stored:
    return Stored(types.int64, lambda _, b: b.ptrtoint(_pointer(b, place, offset), _INDEX))


def read(place: int, offset: int, template: Tree, copy: bool = False) -> Stored:
    """The values of a tree of slots. Arrays are read-only views, or else copies."""
    if not isinstance(template, Slot):
        parts = []
        for slot in template:
            parts.append(read(place, offset, slot, copy))
            offset += slot.size
        return combined(parts)
    shape, dtype = template.shape, numba.from_dtype(DTYPES[template.kind])
    held = types.complex128 if template.kind == "c" else types.float64
    copy = copy or dtype != held
    strides = [math.prod(shape[i + 1 :]) * held.bitwidth // 8 for i in range(len(shape))]

    def emit(context: Any, builder: Any) -> Any:
        sizes = ([_INDEX(x) for x in numbers] for numbers in (shape, strides))
        kind = types.Array(held, len(shape), "C")
        array = view(context, builder, kind, _pointer(builder, place, offset), *sizes)
        if not shape:
            return context.cast(builder, array.entry([]), held, dtype)
        return (array.copy(dtype) if copy else array).value

    writable = copy and dtype == held
    return Stored(types.Array(dtype, len(shape), "C", not writable) if shape else dtype, emit)


class _Writer:
    """Stores a value as `request.conform` would, and clears `fits` where that would raise."""

    def __init__(self, context: Any, builder: Any, finite: bool) -> None:
        self.context, self.builder, self.finite = context, builder, finite
        self.fits = cgutils.alloca_once_value(builder, cgutils.true_bit)

    def require(self, condition: Any) -> Any:
        self.builder.store(self.builder.and_(self.builder.load(self.fits), condition), self.fits)
        return condition

    def has_length(self, length: Any, wanted: int) -> Any:
        return self.require(self.builder.icmp_signed("==", length, _INDEX(wanted)))

    def number(self, target: Any, is_complex: bool, kind: Any, value: Any) -> None:
        builder = self.builder
        if isinstance(kind, types.Complex) and not is_complex:
            raise TypingError("it may return complex values for a real state")
        value = self.context.cast(
            builder, value, kind, (types.float64, types.complex128)[is_complex]
        )
        for i, part in enumerate(
            cgutils.unpack_tuple(builder, value, 2) if is_complex else [value]
        ):
            builder.store(part, builder.gep(target, [_INDEX(i)]))
            if self.finite:
                self.require(builder.fcmp_ordered("==", builder.fsub(part, part), _DOUBLE(0)))

    def array(self, target: Any, slot: Slot, array: Array) -> None:
        builder, width = self.builder, _INDEX(2 if slot.kind == "c" else 1)
        if math.prod(slot.shape) == 1:
            fits = self.has_length(array.parts.nitems, 1)
        else:
            fits = self.has_length(_INDEX(array.kind.ndim), len(slot.shape))
            for pair in zip(array.shape, slot.shape, strict=False):
                fits = builder.and_(fits, self.has_length(*pair))
        with builder.if_then(fits), cgutils.loop_nest(builder, array.shape, _INDEX) as index:
            position = _INDEX(0)
            for i, length in zip(index, array.shape, strict=True):
                position = builder.add(builder.mul(position, length), i)
            entry = builder.gep(target, [builder.mul(position, width)])
            self.number(entry, slot.kind == "c", array.kind.dtype, array.entry(index))

    def call(self, function: Any, kinds: tuple[Any, ...], *values: Any) -> tuple[Any, Any]:
        return call_in(self.context, self.builder, function, kinds, values)

    def write(self, target: Any, template: Tree, kind: Any, value: Any) -> None:
        builder, is_slot = self.builder, isinstance(template, Slot)
        if is_slot and isinstance(kind, (types.Number, types.Boolean)):
            self.has_length(_INDEX(math.prod(template.shape)), 1)
            self.number(target, template.kind == "c", kind, value)
        elif is_slot and isinstance(kind, types.Array):
            self.array(target, template, Array(self.context, builder, kind, value))
        elif isinstance(kind, (types.BaseTuple, types.List, types.Array)):
            count, *rest = (template.shape or (1,)) if is_slot else (len(template),)
            rows = [Slot(tuple(rest), template.kind)] * count if is_slot else template
            with builder.if_then(self.has_length(self.call(len, (kind,), value)[1], count)):
                if is_slot and isinstance(kind, types.List):
                    with cgutils.for_range(builder, _INDEX(count)) as loop:
                        start = builder.gep(target, [builder.mul(loop.index, _INDEX(rows[0].size))])
                        self.item(start, rows[0], kind, value, loop.index)
                    return
                for i, row in enumerate(rows):
                    if not isinstance(kind, types.BaseTuple):
                        self.item(target, row, kind, value, _INDEX(i))
                    elif i < len(kind):
                        self.write(target, row, kind[i], builder.extract_value(value, i))
                    target = builder.gep(target, [_INDEX(row.size)])
        else:
            raise TypingError(f"it may return {kind}")

    def item(self, target: Any, slot: Slot, kind: Any, value: Any, index: Any) -> None:
        item = self.call(operator.getitem, (kind, types.intp), value, index)
        self.write(target, slot, *item)
        self.context.nrt.decref(self.builder, *item)


def writer(place: int, offset: int, template: Tree, finite: bool = False) -> Any:
    """A function that stores a value, and tells whether it had the right shape (and was finite)."""

    def typed(_typing: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            out = _Writer(context, builder, finite)
            out.write(_pointer(builder, place, offset), template, value, values[0])
            return builder.load(out.fits)

        return types.boolean(value), emit

    return intrinsic(typed)
