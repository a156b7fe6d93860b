"""Searching and indexing a table by a computed value, in Python, under numba and traced."""

from contextvars import ContextVar
from typing import Any

import numpy as np
from numba.extending import overload, register_jitable

from .array import Traced, from_parts, implements, lift
from .tape import active_tape


@register_jitable
def clipped_row(table: Any, index: Any) -> Any:
    """table[index], with the index clipped to the table. It cannot fail, so it can be traced."""
    return table[min(max(index, 0), len(table) - 1)]


# While it is set, plain Python notes here which table it searched (by id) and for what.
heard_reads: ContextVar[list[tuple[int, float]] | None] = ContextVar("heard_reads", default=None)


def _piece_index(table: Any, value: Any) -> Any:
    return np.searchsorted(table, value, side="right") - 1


def piece_index(table: Any, value: Any) -> Any:
    """The index of the last entry of a sorted table that is at most `value`."""
    if np.size(value) != 1:
        raise TypeError("a Signal is called at one time; for many, use its sample(times)")
    if (heard := heard_reads.get()) is not None:
        heard.append((id(table), float(value)))
    return _piece_index(table, value)


implements(piece_index)(_piece_index)
overload(piece_index, strict=False)(lambda table, value: _piece_index)


@implements(clipped_row)
def _clipped_row(table: Any, index: Any) -> Traced:
    table, index = lift(table), lift(index)
    if table.kind == "c":
        return from_parts(_clipped_row(table.real, index), _clipped_row(table.imag, index))
    index = np.where(index > 0, np.minimum(index, len(table) - 1), 0)
    columns = table.cells.reshape(len(table), -1).T
    entries = [active_tape().lookup(column, index.cells) for column in columns]
    return Traced(np.reshape(entries, table.shape[1:]), table.kind)


@implements(np.interp)
def interp(x: Traced, knots: Any, values: Any) -> Any:
    if x.ndim:
        return lift([interp(entry, knots, values) for entry in x])
    knots, values = lift(knots) * 1.0, lift(values) * 1.0
    index = searchsorted(knots, x, "right")
    (x0, y0), (x1, y1) = ([_clipped_row(a, i) for a in (knots, values)] for i in (index - 1, index))
    return np.where((x0 == x1) & (x == x), y0, (y1 - y0) / (x1 - x0) * (x - x0) + y0)


@implements(np.searchsorted)
def searchsorted(table: Any, value: Any, side: str = "left") -> Traced:
    table, value = lift(table), lift(value)
    if value.ndim:
        return lift([searchsorted(table, entry, side) for entry in value])
    count: Any = lift(0)  # of entries known to come before the value
    for bit in reversed(range(len(table).bit_length())):
        trial = count + 2**bit
        entry = _clipped_row(table, trial - 1)
        after = entry >= value if side == "left" else entry > value
        count = np.where((trial <= len(table)) & ~after, trial, count)
    return count
