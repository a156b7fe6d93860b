"""Record a real matrix product as scalar code, as register-tiled loops or as a BLAS call."""

import math

import numpy as np

from ..host import VECTOR_WIDTH
from ..nodes import Product, View
from .tape import Cells, Tape

UNROLLED = 48  # multiplications
# Packed scalar code keeps its results in registers, but takes longer to compile than a loop.
PACKED, SHORT_TAPE = 150, 1200
BLAS_FROM = 160**3  # multiplications; below that the operands fit the cache as they lie
SKINNY = 16  # BLAS spends as long repacking the large factor of such a product as multiplying


def product(tape: Tape, left: Cells, right: Cells) -> Cells:
    """left @ right. Like NumPy's, it may fuse and reorder its arithmetic."""
    (m, k), n = left.shape, right.shape[1]
    with tape.setting(exact=False):
        if not (left.any() and right.any()):
            return np.zeros((m, n))
        has_room = tape.lanes == 1 and tape.cost < SHORT_TAPE
        if m * k * n <= (PACKED if has_room else UNROLLED):
            return _unrolled(tape, left, right)
        if m == n == 1:
            return tape.reduce("add", tape.apply("mul", left[0], right[:, 0])).reshape(1, 1)
    blas = tape.lanes == 1 and m * k * n >= BLAS_FROM and min(m, n) > SKINNY
    if tape.lanes == 1 and not blas:
        reading_back = m * n if min(m, n) > 1 else 0  # a transposed result slows its readers
        if _cost(tape, right.T, left.T) + reading_back < _cost(tape, left, right):
            return np.ascontiguousarray(_looped(tape, right.T, left.T, blas).T)
    return _looped(tape, left, right, blas)


def _unrolled(tape: Tape, left: Cells, right: Cells) -> Cells:
    """Each entry's non-zero terms come first, so that all entries take the same steps."""
    a, b = np.broadcast_arrays(left.T[:, :, None], right[:, None])
    order = np.argsort((a == 0) | (b == 0), axis=0, kind="stable")
    total = np.zeros(a.shape[1:])
    for factors in zip(*(np.take_along_axis(x, order, 0) for x in (a, b)), strict=True):
        total = tape.unrolled("add", total, tape.unrolled("mul", *factors))
    return total


def _rows(tape: Tape, cells: Cells) -> View | None:
    """The view of a matrix whose rows load as vectors where they lie."""
    view = tape.strided(cells)
    return view if view and (tape.lanes > 1 or view.strides[1] in (0, 1)) else None


def _cost(tape: Tape, left: Cells, right: Cells) -> int:
    repacking = 0 if _rows(tape, right) else 3 * right.size
    return left.size * math.ceil(right.shape[1] / VECTOR_WIDTH) + repacking


def _blas_operand(tape: Tape, cells: Cells) -> View:
    view = tape.strided(cells)
    for axis in (0, 1):
        if view and view.strides[axis] == 1 and view.strides[1 - axis] >= cells.shape[axis]:
            return view
    return tape.contiguous(cells)


def _looped(tape: Tape, left: Cells, right: Cells, blas: bool) -> Cells:
    (m, k), n = left.shape, right.shape[1]
    if blas:
        a, b = _blas_operand(tape, left), _blas_operand(tape, right)
    else:
        a, b = tape.operand(left, left.shape), _rows(tape, right) or tape.contiguous(right)
    node = Product(m * n, (a._replace(sign=1), b._replace(sign=1)), m, k, n, blas)
    return a.sign * b.sign * tape.cells(tape.record(node, m, k, n), (m, n))
