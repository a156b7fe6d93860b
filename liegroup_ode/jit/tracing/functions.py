"""NumPy's array functions on symbolic arrays: moving entries, selecting and reducing."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .array import (
    IMPLEMENTED,
    TAKE_SEQUENCES,
    Traced,
    concrete,
    from_parts,
    implements,
    lift,
    widest,
)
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

        # How symbols lie in memory says nothing of how the numbers would.
        by_memory = any(x in ("A", "K") for x in (*arguments, *options.values()) if type(x) is str)
        several = arguments and function.__name__.startswith("atleast")
        if {"dtype", "out"} & set(options) or by_memory or several:
            raise Untraceable(f"it calls np.{function.__name__} in a form that is not traced")
        options = {name: concrete(value) for name, value in options.items()}
        moved = function(cells_of(data, many), *concrete(arguments), **options)
        if isinstance(moved, list):
            return [Traced(part, widest(*arrays)) for part in moved]
        return Traced(moved, widest(*arrays))

    IMPLEMENTED[function] = move


for _function in MOVE_ONE + MOVE_MANY:
    _register_mover(_function, _function in MOVE_MANY)
TAKE_SEQUENCES.update(MOVE_MANY, [np.fill_diagonal, np.select])

_SHORT: dict[Any, Any] = {
    np.real: lambda x: x.real,
    np.imag: lambda x: x.imag,
    np.shape: lambda x: x.shape,
    np.ndim: lambda x: x.ndim,
    np.size: lambda x: x.size,
    np.iscomplexobj: lambda x: x.kind == "c",
    np.angle: lambda z: np.arctan2(z.imag, z.real),
    np.trace: lambda x, offset=0, axis1=0, axis2=1: np.diagonal(x, offset, axis1, axis2).sum(-1),
    np.count_nonzero: lambda x, axis=None: np.sum(x != 0, axis),
    np.cumsum: lambda x, axis=None: _accumulate(np.add, x, axis),
    np.cumprod: lambda x, axis=None: _accumulate(np.multiply, x, axis),
    np.std: lambda x, axis=None, **options: np.sqrt(variance(x, axis, **options)),
    np.sinc: lambda x: np.where(x == 0, 1.0, np.sin(np.pi * x) / (np.pi * x)),
    np.max: lambda x, axis=None, *, keepdims=False: _reduce("max", x, axis, keepdims),
    np.min: lambda x, axis=None, *, keepdims=False: _reduce("min", x, axis, keepdims),
    np.prod: lambda x, axis=None, *, keepdims=False: _reduce("mul", x * 1, axis, keepdims),
    np.any: lambda x, axis=None, *, keepdims=False: _reduce("max", x != 0, axis, keepdims),
    np.all: lambda x, axis=None, *, keepdims=False: _reduce("min", x != 0, axis, keepdims),
}


IMPLEMENTED |= _SHORT | {np.amax: _SHORT[np.max], np.amin: _SHORT[np.min]}


@implements(np.append)
def append(a: Traced, b: Any, axis: Any = None) -> Any:
    return np.concatenate([a, lift(b)], axis=axis)


@implements(np.clip)
def clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for bound, apply in (
        (a_min, np.maximum),
        (min, np.maximum),
        (a_max, np.minimum),
        (max, np.minimum),
    ):
        x = x if bound is None else apply(x, bound)
    return x.copy()


@implements(np.pad)
def pad(x: Traced, pad_width: Any, mode: Any = "constant") -> Traced:
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):  # these only move entries
        raise Untraceable(f"np.pad is not traced in mode {mode!r}")
    return Traced(np.pad(x.cells, concrete(pad_width), mode), x.kind)


@implements(np.convolve)
def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    short, long = sorted((a, lift(v)), key=len)
    m, n = len(short), len(long)
    start, size = {"full": (0, m + n - 1), "same": ((m - 1) // 2, n), "valid": (m - 1, n - m + 1)}[
        mode
    ]
    padded = pad(long, m - 1)[start:]
    return sum(weight * padded[i : i + size] for i, weight in enumerate(short[::-1]))


@implements(np.polyval)
def polyval(coefficients: Traced, x: Any) -> Any:
    value = lift(np.zeros(lift(x).shape, int))
    for coefficient in coefficients:
        value = value * lift(x) + coefficient
    return value


def filled(value: Any, shape: Any, dtype: Any) -> Any:
    """A new array that can hold symbols, unless its type is one that only indices have."""
    if np.dtype(dtype).kind not in "fc":
        return np.full(concrete(shape), concrete(value), dtype)
    array = lift(np.zeros(concrete(shape), dtype))
    array.cells[...] = lift(value).astype(array.dtype).cells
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
    if not isinstance(matrix, Traced):
        raise Untraceable("it updates an array of constants in place")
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


@implements(np.var)
def variance(x: Any, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Traced:
    spread = x - mean(x, axis, keepdims=True)
    squares = total((spread * spread.conj()).real, axis, keepdims=keepdims)
    return squares / np.maximum(x.size // squares.size - ddof, 0)


def _accumulate(ufunc: np.ufunc, x: Any, axis: Any) -> Any:
    x, axis = (x.ravel(), 0) if axis is None else (x, concrete(axis))
    results: list[Any] = []
    for term in np.moveaxis(x * 1, axis, 0):
        results.append(ufunc(results[-1], term) if results else term)
    return np.stack(results, axis=axis)


@implements(np.gradient)
def gradient(x: Any, spacing: Any = 1.0, *, axis: Any = None) -> Any:
    if np.ndim(spacing) or (axis is None and x.ndim > 1):
        raise Untraceable("np.gradient is traced along one axis, with even spacing")
    x = np.moveaxis(x, axis or 0, 0)
    slopes = np.concatenate([x[1:2] - x[:1], (x[2:] - x[:-2]) / 2, x[-1:] - x[-2:-1]]) / spacing
    return np.moveaxis(slopes, 0, axis or 0)


@implements(np.insert)
def insert(x: Traced, before: Any, values: Any, axis: Any = None) -> Traced:
    cells = lift(lift(values).astype(x.dtype)).cells
    return Traced(np.insert(x.cells, concrete(before), cells, concrete(axis)), x.kind)


@implements(np.select)
def select(conditions: Any, choices: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(conditions, choices, strict=True))):
        default = where(condition, choice, default)
    return default


@implements(np.diff)
def diff(x: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    edge = np.take(x, [0], axis).shape
    pieces = [lift(piece) for piece in (prepend, x, append) if piece is not None and n] or [x]
    x = np.concatenate([y if y.ndim else np.broadcast_to(y, edge) for y in pieces], axis)
    x = np.moveaxis(x, axis, 0)
    for _ in range(n):
        x = x[1:] - x[:-1]
    return np.moveaxis(x, 0, axis)
