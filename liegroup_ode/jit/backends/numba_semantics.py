"""A numba pipeline that mends the operators whose meaning differs from Python's."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import compiler, ir
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.untyped_passes import IRProcessing
from numba.extending import overload
from numba.np.numpy_support import as_dtype


def _matmul(a: Any, b: Any) -> Any: ...
def _power(a: Any, b: Any) -> Any: ...
def _for_blas(x: Any, dtype: Any) -> Any: ...


@overload(_for_blas)
def _for_blas_typed(x, dtype):  # type: ignore[no-untyped-def]
    if x.dtype != dtype.dtype:
        return lambda x, dtype: x.astype(dtype)
    return (lambda x, dtype: x.copy()) if x.layout == "A" else (lambda x, dtype: x)


@overload(_matmul)
def _matmul_typed(a, b):  # type: ignore[no-untyped-def]
    """Numba's own needs equal floating types, and warns of slices."""
    if isinstance(a, types.Array) and isinstance(b, types.Array):
        dtype = np.result_type(as_dtype(a.dtype), as_dtype(b.dtype), float).type
        return lambda a, b: _for_blas(a, dtype) @ _for_blas(b, dtype)
    return None


@overload(_power, jit_options={"error_model": "numpy"})
def _power_typed(a, b):  # type: ignore[no-untyped-def]
    """Numba makes 10 ** -1 zero, and overflows. Raising hands such a call to Python."""

    def of_integers(a, b):  # type: ignore[no-untyped-def]
        if b < 0 or float(abs(a)) ** b > 2.0**62:
            raise OverflowError
        return a**b

    integers = isinstance(a, types.Integer) and isinstance(b, types.Integer)
    return of_integers if integers else lambda a, b: a**b


def _unaliased(update: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """In `A += A.T` numba would read what it has just written."""

    def safe(a: Any, b: Any) -> Any: ...

    @overload(safe, jit_options={"error_model": "numpy"})
    def typed(a, b):  # type: ignore[no-untyped-def]
        if not isinstance(a, types.Array):
            plain = _PLAIN[update]
            return lambda a, b: plain(a, b)
        if isinstance(b, types.Array):
            return lambda a, b: update(a, b.copy())
        return lambda a, b: update(a, b)

    return safe


_PLAIN = {
    operator.iadd: operator.add,
    operator.isub: operator.sub,
    operator.imul: operator.mul,
    operator.itruediv: operator.truediv,
}
REPLACED = {operator.matmul: _matmul, operator.pow: _power} | {op: _unaliased(op) for op in _PLAIN}


@register_pass(mutates_CFG=False, analysis_only=False)
class MendOperators(FunctionPass):
    _name = "liegroup_ode_mend_operators"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for statement in block.find_insts(ir.Assign):
                old = statement.value
                if isinstance(old, ir.Expr) and old.op.endswith("binop") and old.fn in REPLACED:
                    fields = {"fn": REPLACED[old.fn], "lhs": old.lhs, "rhs": old.rhs}
                    unknown = {"static_lhs": ir.UNDEFINED, "static_rhs": ir.UNDEFINED}
                    statement.value = ir.Expr("binop", old.loc, **fields, **unknown)
        return True


class PythonSemantics(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.add_pass_after(MendOperators, IRProcessing)
        pipeline.finalize()
        return [pipeline]
