"""A kernel that solves a linear system with LAPACK, for sizes that are too large to unroll."""

from functools import cache

from numba.extending import get_cython_function_address

from ..codegen.cells import literal
from ..codegen.native import Kernel, compile_function
from ..layout import Slot, layout_of
from .opaque import Opaque

# LAPACK overwrites its operands, so they are copied first. All bits set is a NaN.
GESV = """
@n = private constant i32 {n}
@columns = private constant i32 {columns}
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
define i32 @kernel(ptr %in0, ptr %in1, ptr %in2, ptr %in3, ptr %out, ptr %work) {{
  %info = alloca i32
  %pivots = getelementptr i8, ptr %work, i64 {matrix_bytes}
  call void @llvm.memcpy.p0.p0.i64(ptr %work, ptr %in0, i64 {matrix_bytes}, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %in1, i64 {right_bytes}, i1 false)
  call void {gesv}(
    ptr @n, ptr @columns, ptr %work, ptr @n, ptr %pivots, ptr %out, ptr @n, ptr %info)
  %status = load i32, ptr %info
  %solved = icmp eq i32 %status, 0
  br i1 %solved, label %done, label %singular
singular:
  call void @llvm.memset.p0.i64(ptr %out, i8 -1, i64 {right_bytes}, i1 false)
  br label %done
done:
  ret i32 0
}}
"""


@cache
def transposed_solver(n: int, columns: int, kind: str) -> Opaque:
    """X.T from A.T and B.T, where A X = B. It is NaN if A is singular."""
    matrix, right = layout_of(Slot((n, n), kind)), layout_of(Slot((columns, n), kind))
    name = "zgesv" if kind == "c" else "dgesv"
    gesv = literal(get_cython_function_address("scipy.linalg.cython_lapack", name))
    sizes = {"matrix_bytes": 8 * matrix.size, "right_bytes": 8 * right.size}
    address, code = compile_function(GESV.format(n=n, columns=columns, gesv=gesv, **sizes))
    return Opaque((matrix, right), right, Kernel(address, matrix.size + n, False, code))
