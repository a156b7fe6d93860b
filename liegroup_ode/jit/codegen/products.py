"""Code for a matrix product: register tiles, or a call of BLAS."""

import math

import numpy as np

from ..host import VECTOR_REGISTERS
from ..nodes import Gemm, Product
from .cells import CellWriter, literal
from .writer import Index, vector

MAX_TILE_ROWS = 12
DEPTH_BLOCK = 32  # rows of a wide operand in flight at once, few enough for the prefetcher
WIDE = 64


def _even_split(total: int, most: int) -> int:
    return math.ceil(total / math.ceil(total / most))


def write_product(out: CellWriter, node: Product) -> None:
    if isinstance(node, Gemm):
        _call_gemm(out, node)
        return
    a, b = node.reads
    width = out.cells_per_vector
    vectors = _even_split(math.ceil(node.n / width), VECTOR_REGISTERS // 8)
    rows = _even_split(node.m, min((VECTOR_REGISTERS - vectors - 2) // vectors, MAX_TILE_ROWS))
    blocked = node.k > 2 * DEPTH_BLOCK and max(abs(a.strides[1]), abs(b.strides[0])) >= WIDE
    if blocked:
        for start, count in out.tiles(node.size, width):
            out.write(out.constant(0, count * out.lanes), node, start, count)
    for depth in out.tiles(node.k, DEPTH_BLOCK if blocked else node.k):
        for columns in out.tiles(node.n, vectors * width):
            for row_tile in out.tiles(node.m, rows):
                _tile(out, node, row_tile, columns, depth, blocked)


def _tile(
    out: CellWriter,
    node: Product,
    rows: tuple[Index, int],
    columns: tuple[Index, int],
    depth: tuple[Index, int],
    accumulate: bool,
) -> None:
    a, b = node.reads
    width = out.cells_per_vector
    strips = [(columns[0].plus(j), min(width, columns[1] - j)) for j in range(0, columns[1], width)]
    lines = [rows[0].plus(i) for i in range(rows[1])]
    sums = {}
    for i in lines:
        for j, count in strips:
            cell, size = j.plus(i, node.n), count * out.lanes
            start = out.load(out.pointer(node, cell), size) if accumulate else out.constant(0, size)
            sums[i, j] = out.variable(vector(size), start)
    for step, _ in out.tiles(depth[1], 1):
        k = depth[0].plus(step)
        right = [
            out.read(b, Index().plus(k, b.strides[0]).plus(j, b.strides[1]), count, b.strides[1])
            for j, count in strips
        ]
        for i in lines:
            where = Index().plus(k, a.strides[1]).plus(i, a.strides[0])
            for (j, count), row in zip(strips, right, strict=True):
                size = count * out.lanes
                term = out.operate("mul", [out.read(a, where, count), row], size)
                total = out.operate("add", [out.load(sums[i, j], size), term], size)
                out.store(total, sums[i, j], size)
    for i in lines:
        for j, count in strips:
            out.write(out.load(sums[i, j], count * out.lanes), node, j.plus(i, node.n), count)


def _call_gemm(out: CellWriter, node: Gemm) -> None:
    """Row-major C = A B is column-major C' = B' A'."""
    from numba.extending import get_cython_function_address

    def integer(value: int) -> str:
        return out.variable("i32", str(value))

    parts = 1 + node.is_complex
    flags = [out.variable("i8", str(ord(flag))) for flag in node.flags[::-1]]
    matrices = []
    for view in node.reads[::-1]:
        matrices += [out.pointer(view.node, Index(view.offset)), integer(view.strides[0] // parts)]
    one, zero = (out.data(np.array([x], complex)) for x in (1, 0))
    sizes = map(integer, (node.n, node.m, node.k))
    arguments = [*flags, *sizes, one, *matrices, zero, out.pointer(node, Index()), integer(node.n)]
    name = "zgemm" if node.is_complex else "dgemm"
    gemm = literal(get_cython_function_address("scipy.linalg.cython_blas", name))
    out.do(f"call void {gemm}({', '.join(f'ptr {x}' for x in arguments)})")
