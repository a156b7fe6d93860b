"""Numba intrinsics to call a kernel by its address and to look at its buffers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_DOUBLES = types.CPointer(types.float64)


@intrinsic
def call_kernel(
    _typing: Any, address: Any, a: Any, b: Any, c: Any, d: Any, out: Any, work: Any
) -> Any:
    """All arguments are addresses, so a caller is compiled once for every kernel."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        pointer = ir.DoubleType().as_pointer()
        kind = ir.FunctionType(ir.IntType(32), [pointer] * 6)
        function = builder.inttoptr(arguments[0], kind.as_pointer())
        return builder.call(function, [builder.inttoptr(x, pointer) for x in arguments[1:]])

    return types.int32(*[types.int64] * 7), emit


@intrinsic
def doubles(_typing: Any, address: Any) -> Any:
    """The doubles at an address, to index with no bounds and no reference counting."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(_DOUBLES))

    return _DOUBLES(types.int64), emit
