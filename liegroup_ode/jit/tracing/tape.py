"""The tape: real arithmetic on arrays of cell ids, recorded as scalar code or as loops."""

import bisect
import math
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from .. import nodes
from ..nodes import Node, View, in_memory
from .patterns import copies, strides_of

Cells = np.ndarray  # of ids, as doubles, so that a complex array can hold two an entry
SomeNode = TypeVar("SomeNode", bound=Node)

ALWAYS_UNROLLED = 12  # entries of an elementwise operation
SCATTERED_UNROLLED = 64  # the same, where a loop would first have to collect its operands
LOOP_COST = 8  # of compiling a loop, in scalar operations

FOLDED: dict[str, Callable[..., Any]] = {
    "add": np.add, "mul": np.multiply, "div": np.divide, "sqrt": np.sqrt, "fabs": np.abs,
    "max": np.maximum, "min": np.minimum, "lt": np.less, "le": np.less_equal, "eq": np.equal,
    "ne": np.not_equal, "and": np.logical_and, "or": np.logical_or,
}  # fmt: skip

current_tape: ContextVar["Tape | None"] = ContextVar("current_tape", default=None)


class Untraceable(Exception):
    """The function does something that a trace cannot promise to reproduce."""


@dataclass
class Notes:
    """Where a user's function may mean more than its operations on the tape."""

    lost_zero_sign: bool = False  # cell 0 has no sign, so -(x + 0j) is -x + 0j here
    compares: bool = False  # so a NaN may not reach the result
    partial_calls: list[tuple[Any, Any]] = field(default_factory=list)  # (result, arguments)


class Tape:
    """Operations in order of creation. Equal operations are recorded once."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.exact = False  # while true, no simplification may change a bit
        self.cost = self.batches = 0
        self.budget = math.inf
        self.notes = Notes()
        self.decide: Callable[[Any], bool] | None = None  # the outcome of a branch
        zero = nodes.Constant(1, (), np.zeros(1))
        self.nodes: list[Node] = []
        self.owners: list[Node] = [zero]
        self.bases = [0]
        self.numbers = {0: 0.0}  # id -> value, for scalar constants
        self.number_ids = {0.0: 0}
        self.known: dict[Hashable, Node] = {}

    @contextmanager
    def setting(self, **values: Any) -> Iterator[None]:
        before = {name: getattr(self, name) for name in values}
        vars(self).update(values)
        try:
            yield
        finally:
            vars(self).update(before)

    def reserve(self, node: SomeNode) -> SomeNode:
        last = self.owners[-1]
        node.base = last.base + max(last.size, 1)
        self.owners.append(node)
        self.bases.append(node.base)
        return node

    def record(self, node: Node, *key: Any) -> Node:
        """Append `node`, unless one with the same reads and (non-empty) key is there."""
        key = (type(node), node.reads, *key) if key else ()
        if key in self.known:
            return self.known[key]
        self.cost += 1 if node.size == 1 else LOOP_COST
        if self.cost > self.budget:
            raise Untraceable("it takes too many operations")
        self.nodes.append(self.reserve(node))
        if key:
            self.known[key] = node
        return node

    @staticmethod
    def cells(node: Node, shape: tuple[int, ...] = (-1,)) -> Cells:
        return np.arange(node.base, node.base + node.size, dtype=float).reshape(shape)

    def cell(self, cell: int) -> View:
        node = self.owners[bisect.bisect_right(self.bases, abs(cell)) - 1]
        return View(node, abs(cell) - node.base, (), -1 if cell < 0 else 1)

    # Constants

    def number(self, value: float) -> int:
        size = math.nan if math.isnan(value) else abs(value)
        if size not in self.number_ids:
            cell = self.number_ids[size] = self.reserve(
                nodes.Constant(1, (), np.array([size]))
            ).base
            self.numbers.update({cell: size, -cell: -size})
        return -self.number_ids[size] if value < 0 else self.number_ids[size]

    def constant(self, values: np.ndarray) -> Cells:
        flat = np.array(values, dtype=float).ravel()
        if flat.size and (flat == flat[0]).all():
            return np.full(values.shape, float(self.number(flat[0])))
        if flat.size <= SCATTERED_UNROLLED:
            return np.array([self.number(v) for v in flat.tolist()], float).reshape(values.shape)
        return self.cells(self.reserve(nodes.Constant(flat.size, (), flat)), values.shape)

    def by_source(self, cells: Cells) -> Iterator[tuple[View, np.ndarray, np.ndarray]]:
        """For each node and sign in `cells`: the flat positions, and the offsets in the node."""
        flat = cells.ravel().astype(np.int64)
        labels = 2 * (np.searchsorted(self.bases, np.abs(flat), side="right") - 1) + (flat < 0)
        order = np.argsort(labels, kind="stable")
        for positions in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
            if len(positions):
                source = self.cell(int(flat[positions[0]]))._replace(offset=0)
                yield source, positions, np.abs(flat[positions]) - source.node.base

    def values(self, cells: Cells) -> np.ndarray | None:
        """The numbers in `cells`, if all are constants."""
        if cells.size and not isinstance(self.cell(int(cells.flat[0])).node, nodes.Constant):
            return None
        result = np.empty(cells.size)
        for source, positions, offsets in self.by_source(cells):
            if not isinstance(source.node, nodes.Constant):
                return None
            result[positions] = source.sign * source.node.values[offsets]
        return result.reshape(cells.shape)

    # Operands of loops

    def strided(self, cells: Cells) -> View | None:
        first = self.cell(int(cells.flat[0]))
        strides = strides_of(cells)
        if strides is None:
            return None
        strides = tuple(first.sign * step for step in strides)
        reach = [step * (length - 1) for step, length in zip(strides, cells.shape, strict=True)]
        low = first.offset + sum(min(r, 0) for r in reach)
        high = first.offset + sum(max(r, 0) for r in reach)
        return first._replace(strides=strides) if low >= 0 and high < first.node.size else None

    def assemble(self, cells: Cells) -> nodes.Assemble:
        pieces = [
            piece
            for source, positions, offsets in self.by_source(cells)
            for piece in copies(source, np.column_stack([positions, offsets]))
        ]
        return nodes.Assemble(cells.size, tuple(piece.source for piece in pieces), pieces)

    def contiguous(self, cells: Cells) -> View:
        """`cells` as they lie in memory, row by row."""
        strides = nodes.contiguous_strides(cells.shape)
        if not cells.size:
            return View(self.owners[0])
        view = self.strided(cells)
        if view and view.strides == strides and view.sign > 0 and in_memory(view.node):
            return view
        values = self.values(cells)
        if values is not None and self.lanes == 1 and cells.size > 1:
            node: Node = self.reserve(nodes.Constant(cells.size, (), values.ravel()))
        else:
            node = self.record(self.assemble(cells), cells.tobytes())
        return View(node, 0, strides)

    def operand(self, cells: Cells, shape: tuple[int, ...]) -> View:
        """`cells` as one strided view, broadcast to `shape`."""
        view = self.strided(cells) or self.contiguous(cells)
        return view._replace(strides=(0,) * (len(shape) - cells.ndim) + view.strides)

    def unrolls(self, size: int, operands: tuple[Cells, ...]) -> bool:
        return size <= ALWAYS_UNROLLED or (
            size <= SCATTERED_UNROLLED
            and any(self.strided(x) is None and self.values(x) is None for x in operands)
        )

    # Arithmetic

    def shortcut(self, op: str, constants: list[float | None]) -> tuple[int, int] | None:
        """(position, factor), where a constant makes the result a multiple of one operand."""
        if op == "select" and constants[0] is not None:
            return (1 if constants[0] else 2), 1
        for position, value in enumerate(constants if op in ("add", "mul", "div") else ()):
            if value in (1, -1) and (op == "mul" or (op == "div" and position == 1)):
                return 1 - position, int(value or 0)
            if value == 0 and not self.exact and (op != "div" or position == 0):
                return 1 - position, int(op == "add")
        return None

    def _scalar(self, op: str, *ids: int) -> int:
        constants = [self.numbers.get(cell) for cell in ids]
        if op in FOLDED and None not in constants:
            with np.errstate(all="ignore"):
                return self.number(float(FOLDED[op](*constants)))
        if short := self.shortcut(op, constants):
            return ids[short[0]] * short[1]
        sign = 1
        if op in ("add", "mul"):
            ids = tuple(sorted(ids, key=abs))
        if op in ("mul", "div"):  # signs move outside, so a skew matrix costs half
            sign, ids = (-1 if (ids[0] < 0) != (ids[1] < 0) else 1), (abs(ids[0]), abs(ids[1]))
        if op == "add" and not self.exact:
            if ids[0] == -ids[1]:
                return 0
            op, ids = self._fused(*ids)
            if ids[0] < 0:
                sign, ids = -1, (-ids[0], *ids[1:-1], -ids[-1])
        if op == "mul" and not self.exact:
            for factor, other in (ids, ids[::-1]):
                if self.numbers.get(factor) == 0.5 and (half := self._half_of(other)):
                    return sign * half
        node = nodes.Scalar(1, tuple(map(self.cell, ids)), op, self.exact, self.batches)
        return sign * self.record(node, op, self.exact).base

    def _fused(self, *terms: int) -> tuple[str, tuple[int, ...]]:
        """Left to LLVM, fusing would depend on who else reads a product, and so on the options."""
        for other, term in (terms, terms[::-1]) if terms[0] != terms[1] else ():
            node, _, _, sign = self.cell(term)
            if isinstance(node, nodes.Scalar) and node.op == "mul" and not node.exact:
                a, b = (view.node.base + view.offset for view in node.reads)
                return "fma", (sign * a, b, other)
        return "add", terms

    def _half_of(self, cell: int) -> int | None:
        """x, if `cell` is x + x: taking the skew part of a skew matrix then costs nothing."""
        node = self.cell(cell).node
        if isinstance(node, nodes.Scalar) and node.op == "add" and node.reads[0] == node.reads[1]:
            return node.reads[0].sign * (node.reads[0].node.base + node.reads[0].offset)
        return None

    def unrolled(self, op: str, *operands: Cells) -> Cells:
        """An elementwise operation as scalar code, whatever its size."""
        self.batches += 1
        entries = np.broadcast(*operands)
        results = [self._scalar(op, *map(int, row)) for row in entries]
        return np.array(results, dtype=float).reshape(entries.shape)

    def apply(self, op: str, *operands: Cells) -> Cells:
        """An elementwise operation, with broadcasting."""
        shape = np.broadcast_shapes(*(x.shape for x in operands))
        if self.unrolls(math.prod(shape), operands):
            return self.unrolled(op, *operands)
        constants = [
            self.numbers.get(int(x.flat[0]))
            if x.flat[0] == x.flat[-1] == x.min() == x.max()
            else None
            for x in operands
        ]
        if short := self.shortcut(op, constants):
            return np.array(np.broadcast_to(operands[short[0]], shape) * short[1], order="C")
        reads = tuple(self.operand(x, shape) for x in operands)
        node = nodes.Elementwise(math.prod(shape), reads, op, self.exact, shape)
        return self.cells(self.record(node, op, self.exact, shape), shape)

    def reduce(self, op: str, cells: Cells, keep: int = 0) -> Cells:
        """Fold `op` over all axes but the first `keep`."""
        if keep == 0 and not self.unrolls(cells.size, (cells,)):
            node = nodes.Reduce(1, (self.operand(cells, cells.shape),), op, self.exact, cells.shape)
            return self.cells(self.record(node, op, cells.shape), ())
        kept = cells.shape[:keep]
        terms = cells.reshape(math.prod(kept), -1).T
        while len(terms) > ALWAYS_UNROLLED and len(terms) % 2 == 0:
            terms = self.apply(op, *np.split(terms, 2))
        if len(terms) > ALWAYS_UNROLLED:
            rest = self.reduce(op, terms[1:].T, keep=1)
            return self.apply(op, terms[0], rest).reshape(kept)
        while len(terms) > 1:  # a user's sum goes in order; ours by halves, for a shorter wait
            half = 1 if self.exact else len(terms) // 2
            low, high, rest = np.split(terms, [half, 2 * half])
            terms = np.concatenate([self.apply(op, low, high), rest])
        return terms[0].reshape(kept).copy()

    def lookup(self, table: Cells, index: Cells) -> Cells:
        """table[index] for a one-dimensional table and one index that is in range."""
        reads = (self.operand(table, table.shape), self.cell(int(index)))
        return self.cells(self.record(nodes.Lookup(1, reads), "lookup"), ())


def active_tape() -> Tape:
    tape = current_tape.get()
    if tape is None:
        raise RuntimeError("a symbolic array has outlived its trace")
    return tape
