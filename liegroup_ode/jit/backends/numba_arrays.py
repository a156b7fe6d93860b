"""Array operations for numba code, written as LLVM instructions because those compile at once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic, overload
from numba.np import linalg
from numba.np.arrayobj import _empty_nd_impl, load_item, populate_array, store_item


class Array:
    """A numba array in the function that `builder` writes."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any = None) -> None:
        self.context, self.builder, self.kind = context, builder, kind
        self.parts = context.make_array(kind)(context, builder, value)
        self.shape = cgutils.unpack_tuple(builder, self.parts.shape)
        self.strides = cgutils.unpack_tuple(builder, self.parts.strides)

    @property
    def value(self) -> Any:
        return self.parts._getvalue()

    def pointer(self, index: Sequence[Any]) -> Any:
        return cgutils.get_item_pointer(self.context, self.builder, self.kind, self.parts, index)

    def entry(self, index: Sequence[Any]) -> Any:
        return load_item(self.context, self.builder, self.kind, self.pointer(index))

    def new(self, dtype: Any, shape: Sequence[Any], layout: str = "C") -> "Array":
        kind = types.Array(dtype, len(shape), layout)
        parts = _empty_nd_impl(self.context, self.builder, kind, shape)
        return Array(self.context, self.builder, kind, parts._getvalue())

    def copy(
        self, dtype: Any = None, layout: str = "C", change: Callable[[Any], Any] = lambda x: x
    ) -> "Array":
        context, builder = self.context, self.builder
        copy = self.new(dtype or self.kind.dtype, self.shape, layout)
        with cgutils.loop_nest(builder, self.shape, cgutils.intp_t) as index:
            entry = context.cast(
                builder, change(self.entry(index)), self.kind.dtype, copy.kind.dtype
            )
            store_item(context, builder, copy.kind, entry, copy.pointer(index))
        return copy

    def release(self) -> None:
        self.context.nrt.decref(self.builder, self.kind, self.value)


def view(
    context: Any, builder: Any, kind: Any, data: Any, shape: Any, strides: Any, owner: Any = None
) -> Array:
    parts = context.make_array(kind)(context, builder)
    size = context.get_abi_sizeof(context.get_data_type(kind.dtype))
    data = builder.bitcast(data, parts.data.type)
    populate_array(parts, data, shape, strides, cgutils.intp_t(size), owner)
    return Array(context, builder, kind, parts._getvalue())


def raise_if(context: Any, builder: Any, condition: Any, error: type, message: str) -> None:
    with cgutils.if_unlikely(builder, condition):
        context.call_conv.return_user_exc(builder, error, (message,))


def call_in(context: Any, builder: Any, function: Any, kinds: Any, values: Any) -> tuple[Any, Any]:
    """Write a call of any function that numba knows: the result's type and its value."""
    typed = context.typing_context.resolve_value_type(function)
    signature = context.typing_context.resolve_function_type(typed, tuple(kinds), {})
    casts = zip(values, kinds, signature.args, strict=True)
    values = [context.cast(builder, *cast) for cast in casts]
    return signature.return_type, context.get_function(typed, signature)(builder, values)


def _product_dtype(a: Any, b: Any) -> Any:
    """None unless both are arrays, and one is not of integers."""
    if not (isinstance(a, types.Array) and isinstance(b, types.Array) and a.ndim and b.ndim):
        return None
    if isinstance(a.dtype, types.Complex) or isinstance(b.dtype, types.Complex):
        return types.complex128
    return None if a.dtype == b.dtype == types.boolean else types.float64


@intrinsic
def _product(_typing: Any, a: Any, b: Any) -> Any:
    """Of matrices and vectors. Numba's own needs equal types, and warns of slices."""
    dtype = _product_dtype(a, b)
    if dtype is None or max(a.ndim, b.ndim) > 2:
        return None
    linalg.ensure_blas()
    rank = a.ndim + b.ndim - 2

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = [
            Array(context, builder, *pair) for pair in zip(signature.args, values, strict=True)
        ]
        differ = builder.icmp_signed("!=", given[0].shape[-1], given[1].shape[0])
        raise_if(context, builder, differ, ValueError, "matmul: the shapes do not match")
        for array in given:
            empty = cgutils.is_null(builder, array.parts.nitems)
            raise_if(context, builder, empty, ValueError, "matmul: a factor is empty")
        x, y = (
            z if z.kind.dtype == dtype and z.kind.layout != "A" else z.copy(dtype) for z in given
        )
        out, one = x.new(dtype, x.shape[:-1] + y.shape[1:]), [cgutils.intp_t(1)]
        (m, k), (_, n) = (one + x.shape)[-2:], (y.shape + one)[:2]
        arguments = []
        for array, shape in ((x, (m, k)), (y, (k, n)), (out, (m, n))):
            kind = types.Array(dtype, 2, array.kind.layout if array.kind.ndim == 2 else "C")
            arguments += [kind, shape, array.parts.data]
        linalg.call_xxgemm(context, builder, *arguments)
        result = out.value if rank else out.entry([])
        for array in (x, y) if rank else (x, y, out):
            if array not in given:
                array.release()
        return result

    return (types.Array(dtype, rank, "C") if rank else dtype)(a, b), emit


def _stacked_product(a: Any, b: Any) -> Any: ...


@overload(_stacked_product)
def _stacked_product_typed(a, b):  # type: ignore[no-untyped-def]
    dtype = _product_dtype(a, b)

    def stacks(a, b):  # type: ignore[no-untyped-def]
        lead = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        left, right = (
            np.broadcast_to(a, lead + a.shape[-2:]),
            np.broadcast_to(b, lead + b.shape[-2:]),
        )
        if a.shape[-1] != b.shape[-2]:
            raise ValueError("matmul: the shapes do not match")
        result = np.zeros(lead + (a.shape[-2], b.shape[-1]), dtype)
        for index in np.ndindex(lead):
            x, y, out = left[index], right[index], result[index]
            for i in range(x.shape[0]):
                for k in range(x.shape[1]):
                    for j in range(y.shape[1]):
                        out[i, j] += x[i, k] * y[k, j]
        return result

    if dtype is None or max(a.ndim, b.ndim) <= 2:
        return None
    if a.ndim == 1:
        return lambda a, b: _stacked_product(np.expand_dims(a, 0), b)[..., 0, :]
    if b.ndim == 1:
        return lambda a, b: _stacked_product(a, np.expand_dims(b, 1))[..., 0]
    return stacks


def _resolved(typing: Any, function: Any, *arguments: Any) -> Any:
    """What an intrinsic returns to stand for `function`, with no wrapper to compile."""
    kind = typing.resolve_value_type(function)
    signature = typing.resolve_function_type(kind, arguments, {})

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return context.get_function(kind, signature)(builder, values)

    return signature, emit


@intrinsic
def matmul(typing: Any, a: Any, b: Any) -> Any:
    if _product_dtype(a, b) is None:
        return None
    return _resolved(typing, _product if max(a.ndim, b.ndim) <= 2 else _stacked_product, a, b)


@intrinsic
def dot(typing: Any, a: Any, b: Any) -> Any:
    if isinstance(a, types.Number) or isinstance(b, types.Number):
        return _resolved(typing, np.multiply, a, b)
    if _product_dtype(a, b) is None:
        return None
    return _resolved(typing, matmul, a, b) if b.ndim <= 2 else None


@intrinsic
def conjugate(_typing: Any, x: Any) -> Any:
    """The method: as in NumPy, it does not copy a real array."""
    dtype = getattr(x, "dtype", x)
    if not isinstance(x, (types.Array, types.Number)):
        return None
    if not isinstance(dtype, types.Complex):
        return x(x), lambda context, builder, _, values: impl_ret_borrowed(
            context, builder, x, *values
        )

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        def flip(z: Any) -> Any:
            return builder.insert_value(z, builder.fneg(builder.extract_value(z, 1)), 1)

        if x == dtype:
            return flip(values[0])
        return Array(context, builder, x, values[0]).copy(change=flip).value

    return (x if x == dtype else types.Array(dtype, x.ndim, "C"))(x), emit


@intrinsic
def matrix_transpose(_typing: Any, x: Any) -> Any:
    if not isinstance(x, types.Array) or x.ndim < 2:
        return None
    kind = x.copy(layout={"C": "F", "F": "C"}.get(x.layout, "A") if x.ndim == 2 else "A")

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        old = Array(context, builder, x, values[0])
        shape, strides = ([*v[:-2], v[-1], v[-2]] for v in (old.shape, old.strides))
        new = view(context, builder, kind, old.parts.data, shape, strides, old.parts.meminfo)
        return impl_ret_borrowed(context, builder, kind, new.value)

    return kind(x), emit


def vdot(a: Any, b: Any) -> Any: ...
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any: ...


@overload(vdot)
def _vdot_typed(a, b):  # type: ignore[no-untyped-def]
    return lambda a, b: matmul(conjugate(a.ravel()), b.ravel())


@overload(norm, prefer_literal=True)
def _norm_typed(x, ord=None, axis=None, keepdims=False):  # type: ignore[no-untyped-def]
    def whole(x, ord=None, axis=None, keepdims=False):  # type: ignore[no-untyped-def]
        total = 0.0
        for entry in x.flat:
            total += entry.real * entry.real + entry.imag * entry.imag
        return np.sqrt(total)

    def along(x, ord=None, axis=None, keepdims=False):  # type: ignore[no-untyped-def]
        return np.sqrt((np.abs(x) ** 2.0).sum(axis=axis % x.ndim))

    def kept(x, ord=None, axis=None, keepdims=False):  # type: ignore[no-untyped-def]
        return np.expand_dims(norm(x, None, axis), axis)

    def other(x, ord=None, axis=None, keepdims=False):  # type: ignore[no-untyped-def]
        return np.linalg.norm(x, ord)

    keep = getattr(keepdims, "literal_value", getattr(keepdims, "value", keepdims))
    if not isinstance(x, types.Array) or not isinstance(keep, bool):
        return None
    if cgutils.is_nonelike(axis):
        return None if keep else whole if cgutils.is_nonelike(ord) else other
    return (kept if keep else along) if cgutils.is_nonelike(ord) else None


def solve(a: Any, b: Any) -> Any: ...


@overload(solve)
def _solve_typed(a, b):  # type: ignore[no-untyped-def]
    dtype = _product_dtype(a, b)
    if dtype is None or a.dtype == b.dtype == dtype:
        return lambda a, b: np.linalg.solve(a, b)
    return lambda a, b: np.linalg.solve(a.astype(dtype), b.astype(dtype))


REPLACEMENTS: dict[Any, Any] = {
    np.dot: dot,
    np.matmul: matmul,
    np.matrix_transpose: matrix_transpose,
    np.vdot: vdot,
    np.linalg.norm: norm,
    np.linalg.solve: solve,
}
