"""The recorded operations.

Every real number in a trace is a *cell* with an integer id, assigned once. A node defines a range
of consecutive cells. A negative id is the negated cell, and id 0 is the constant zero.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np


class View(NamedTuple):
    """Cells `offset + index . strides` of one node, times `sign`."""

    node: "Node"
    offset: int = 0
    strides: tuple[int, ...] = ()
    sign: int = 1


class Piece(NamedTuple):
    """A strided copy of `source` to `offset + index . strides`, for each index in `shape`."""

    source: View
    shape: tuple[int, ...]
    offset: int
    strides: tuple[int, ...]


class Scatter(NamedTuple):
    """A copy with no pattern: row k of `table` holds a target and a source offset."""

    source: View
    table: np.ndarray


@dataclass(eq=False)
class Node:
    size: int
    reads: tuple[View, ...]
    base: int = field(default=0, init=False)


@dataclass(eq=False)
class Input(Node):
    buffer: int


@dataclass(eq=False)
class Constant(Node):
    values: np.ndarray


@dataclass(eq=False)
class Scalar(Node):
    """One operation, rounded once: "fma" is reads[0] * reads[1] + reads[2]."""

    op: str
    exact: bool  # it stays as written: no fused multiply-add takes it in
    batch: int  # the same for the entries of one array operation


@dataclass(eq=False)
class Lookup(Node):
    """reads = (table, index), where the index is known to be in range."""


@dataclass(eq=False)
class Elementwise(Node):
    op: str
    exact: bool
    shape: tuple[int, ...]


@dataclass(eq=False)
class Reduce(Elementwise):
    """`op` folded over its one operand, to a single cell."""


@dataclass(eq=False)
class Product(Node):
    """(m x k) @ (k x n), where the rows of the right factor are contiguous."""

    m: int
    k: int
    n: int


@dataclass(eq=False)
class Gemm(Product):
    """A product by BLAS. Each factor has contiguous rows, and a flag: "N", "T" or "C"."""

    flags: str
    is_complex: bool


@dataclass(eq=False)
class Assemble(Node):
    """Cells from anywhere, made contiguous."""

    pieces: list[Piece | Scatter]


@dataclass(eq=False)
class Call(Node):
    """`repeat` calls of another kernel; a read's stride is its advance from call to call."""

    callee: Any
    lanes: int
    repeat: int


@dataclass(eq=False)
class Loop(Node):
    """Cells set from reads[0], then from reads[1] after each pass of `body`, while cell 0 holds."""

    body: list[Node]


def contiguous_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Row-major strides. An axis of length one has stride zero, here as in every View."""
    strides, step = [], 1
    for length in reversed(shape):
        strides.append(step if length > 1 else 0)
        step *= length
    return tuple(reversed(strides))


def reads(node: Node) -> Iterator[View]:
    """Those of a loop's body too."""
    yield from node.reads
    if isinstance(node, Loop):
        for inner in node.body:
            yield from reads(inner)


def in_memory(node: Node) -> bool:
    """Whether the node's cells have an address, with a copy for each lane."""
    return not isinstance(node, (Scalar, Lookup, Reduce, Constant))
