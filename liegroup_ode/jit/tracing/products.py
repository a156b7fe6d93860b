"""Record a matrix product as scalar code, as register-tiled loops or as a BLAS call."""

import math

import numpy as np

from ..host import VECTOR_WIDTH
from ..nodes import Gemm, Product, View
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
    if suits_blas(tape, left, right):
        return by_blas(tape, left, right)
    if tape.lanes == 1:
        reading_back = m * n if min(m, n) > 1 else 0  # a transposed result slows its readers
        if _cost(tape, right.T, left.T) + reading_back < _cost(tape, left, right):
            return np.ascontiguousarray(_looped(tape, right.T, left.T).T)
    return _looped(tape, left, right)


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


def _looped(tape: Tape, left: Cells, right: Cells) -> Cells:
    (m, k), n = left.shape, right.shape[1]
    a, b = tape.operand(left, left.shape), _rows(tape, right) or tape.contiguous(right)
    node = Product(m * n, (a._replace(sign=1), b._replace(sign=1)), m, k, n)
    return a.sign * b.sign * tape.cells(tape.record(node, m, k, n), (m, n))


def suits_blas(tape: Tape, left: Cells, right: Cells) -> bool:
    (m, k), n = left.shape, right.shape[1]
    return tape.lanes == 1 and m * k * n >= BLAS_FROM and min(m, k, n) > SKINNY


def _blas_operand(tape: Tape, cells: Cells) -> tuple[str, View]:
    forms = {"N": cells, "T": cells.T, "C": cells.T.conj()}
    for flag, form in forms.items():
        stored = np.ascontiguousarray(form).view(float)
        view, parts = tape.strided(stored), stored.size // cells.size
        if view and view.strides[1] == 1 and view.strides[0] in range(len(stored.T), 2**31, parts):
            return flag, view
    return "N", tape.contiguous(np.ascontiguousarray(cells).view(float))


def by_blas(tape: Tape, left: Cells, right: Cells) -> Cells:
    """left @ right, where both are real or both complex."""
    (m, k), n, is_complex = left.shape, right.shape[1], np.iscomplexobj(left)
    (first, a), (second, b) = _blas_operand(tape, left), _blas_operand(tape, right)
    form = m, k, n, first + second, is_complex
    node = Gemm(m * n * (1 + is_complex), (a._replace(sign=1), b._replace(sign=1)), *form)
    return (a.sign * b.sign * tape.cells(tape.record(node, *form), (m, -1))).view(left.dtype)
