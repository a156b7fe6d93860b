"""NumPy's array functions on symbolic arrays: moving entries, selecting and reducing."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.lib.array_utils import normalize_axis_tuple

from .array import IMPLEMENTED, Traced, concrete, from_parts, implements, lift, widest
from .products import product
from .tape import ALWAYS_UNROLLED, Untraceable, active_tape
from .ufuncs import real_op

MOVE_ONE: list[Callable[..., Any]] = [
    np.array_split, np.atleast_1d, np.atleast_2d, np.broadcast_to, np.copy, np.delete, np.diag,
    np.diagonal, np.expand_dims, np.flip, np.fliplr, np.flipud, np.matrix_transpose, np.moveaxis,
    np.ravel, np.repeat, np.reshape, np.roll, np.split, np.squeeze, np.swapaxes, np.take, np.tile,
    np.transpose, np.tril, np.triu,
]  # fmt: skip
MOVE_MANY: list[Callable[..., Any]] = [
    np.block, np.column_stack, np.concatenate, np.hstack, np.stack, np.vstack,
]  # fmt: skip


def _register_mover(function: Callable[..., Any], many: bool) -> None:
    def move(data: Any, *arguments: Any, **options: Any) -> Any:
        arrays: list[Traced] = []

        def cells_of(item: Any, nested: bool) -> Any:
            if nested and isinstance(item, (list, tuple)):
                return [cells_of(x, function is np.block) for x in item]
            arrays.append(lift(item))
            return arrays[-1].cells

        if {"dtype", "out"} & set(options) or (arguments and function.__name__[:7] == "atleast"):
            raise Untraceable(f"it calls np.{function.__name__} in a form that is not traced")
        options = {name: concrete(value) for name, value in options.items()}
        moved = function(cells_of(data, many), *concrete(arguments), **options)
        if isinstance(moved, list):
            return [Traced(part, widest(*arrays)) for part in moved]
        return Traced(moved, widest(*arrays))

    IMPLEMENTED[function] = move


for _function in MOVE_ONE + MOVE_MANY:
    _register_mover(_function, _function in MOVE_MANY)

IMPLEMENTED |= {
    np.real: lambda x: x.real,
    np.imag: lambda x: x.imag,
    np.shape: lambda x: x.shape,
    np.ndim: lambda x: x.ndim,
    np.size: lambda x: x.size,
    np.iscomplexobj: lambda x: x.kind == "c",
    np.angle: lambda z: np.arctan2(z.imag, z.real),
    np.append: lambda a, b: np.concatenate([lift(a).ravel(), lift(b).ravel()]),
    np.clip: lambda x, low, high: np.minimum(np.maximum(x, low), high),
    np.trace: lambda x: np.diagonal(x).sum(axis=-1),
    np.sinc: lambda x: np.where(x == 0, 1.0, np.sin(np.pi * x) / (np.pi * x)),
    np.max: lambda x, axis=None, *, keepdims=False: _reduce("max", x, axis, keepdims),
    np.min: lambda x, axis=None, *, keepdims=False: _reduce("min", x, axis, keepdims),
    np.prod: lambda x, axis=None, *, keepdims=False: _reduce("mul", x * 1, axis, keepdims),
    np.any: lambda x, axis=None, *, keepdims=False: _reduce("max", x != 0, axis, keepdims),
    np.all: lambda x, axis=None, *, keepdims=False: _reduce("min", x != 0, axis, keepdims),
}


def filled(value: Any, shape: Any, dtype: Any) -> Any:
    """A new array that can hold symbols, unless its type is one that only indices have."""
    if np.dtype(dtype).kind not in "fc":
        return np.full(concrete(shape), concrete(value), dtype)
    array = lift(np.zeros(concrete(shape), dtype))
    array[...] = value
    return array


@implements(np.full_like)
def full_like(x: Any, value: Any, dtype: Any = None) -> Any:
    return filled(value, lift(x).shape, lift(x).dtype if dtype is None else dtype)


IMPLEMENTED |= {
    np.zeros_like: lambda x, dtype=None: full_like(x, 0, dtype),
    np.empty_like: lambda x, dtype=None: full_like(x, 0, dtype),
    np.ones_like: lambda x, dtype=None: full_like(x, 1, dtype),
}


@implements(np.fill_diagonal)
def fill_diagonal(matrix: Traced, values: Any) -> None:
    np.fill_diagonal(matrix.cells, lift(values).astype(matrix.dtype).cells)


@implements(np.where)
def where(condition: Any, a: Any, b: Any) -> Traced:
    a, b = lift(a), lift(b)
    if widest(a, b) == "c":
        return from_parts(where(condition, a.real, b.real), where(condition, a.imag, b.imag))
    return real_op("select", condition, a, b, kind=widest(a, b))


def _reduce(op: str, x: Traced, axis: Any, keepdims: bool) -> Traced:
    if x.kind == "c" or not x.size:
        raise Untraceable("it reduces an empty or complex array")
    axes = normalize_axis_tuple(tuple(range(x.ndim)) if axis is None else concrete(axis), x.ndim)
    kept = [i for i in range(x.ndim) if i not in axes]
    cells = x.cells.transpose(*kept, *axes)
    tape, shape = active_tape(), cells.shape[: len(kept)]
    terms = x.size // math.prod(shape)
    if op == "add" and kept and terms > ALWAYS_UNROLLED:
        ones = tape.constant(np.ones((1, terms)))
        result = product(tape, ones, cells.reshape(-1, terms).T).reshape(shape)
    else:
        result = tape.reduce(op, cells, len(kept))
    return Traced(np.expand_dims(result, axes) if keepdims else result, x.kind)


@implements(np.sum)
def total(x: Traced, axis: Any = None, *, keepdims: bool = False) -> Traced:
    if x.kind == "c":
        return from_parts(*(total(part, axis, keepdims=keepdims) for part in (x.real, x.imag)))
    return _reduce("add", x * 1, axis, keepdims)


@implements(np.mean)
def mean(x: Traced, axis: Any = None, *, keepdims: bool = False) -> Traced:
    result = total(x, axis, keepdims=keepdims)
    return result / (x.size // result.size)


@implements(np.cumsum)
def cumsum(x: Traced, axis: Any = None) -> Traced:
    x, axis = (x.ravel(), 0) if axis is None else (x, concrete(axis))
    sums: list[Traced] = []
    for term in np.moveaxis(x * 1, axis, 0):
        sums.append(sums[-1] + term if sums else term)
    return np.stack(sums, axis=axis)


@implements(np.diff)
def diff(x: Traced, *, axis: int = -1) -> Traced:
    x = np.moveaxis(x, axis, 0)
    return np.moveaxis(x[1:] - x[:-1], 0, axis)


@register_jitable
def clipped_row(table: Any, index: Any) -> Any:
    """table[index], with the index clipped to the table. It cannot fail, so it can be traced."""
    return table[min(max(index, 0), len(table) - 1)]


@implements(clipped_row)
def _clipped_row(table: Any, index: Any) -> Traced:
    table, index = lift(table), lift(index)
    if table.kind == "c":
        return from_parts(_clipped_row(table.real, index), _clipped_row(table.imag, index))
    index = np.where(index > 0, np.minimum(index, len(table) - 1), 0)
    columns = table.cells.reshape(len(table), -1).T
    entries = [active_tape().lookup(column, index.cells) for column in columns]
    return Traced(np.reshape(entries, table.shape[1:]), table.kind)


@implements(np.searchsorted)
def searchsorted(table: Any, value: Any, side: str = "left") -> Traced:
    table, value = lift(table), lift(value)
    if value.ndim:
        raise Untraceable("it searches for several values at once")
    count = lift(0)  # of entries known to come before the value
    for bit in reversed(range(len(table).bit_length())):
        trial = count + 2**bit
        entry = _clipped_row(table, trial - 1)
        after = entry >= value if side == "left" else entry > value
        count = np.where((trial <= len(table)) & ~after, trial, count)
    return count
