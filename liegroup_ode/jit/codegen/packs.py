"""Find scalar operations that could share a vector instruction.

Two operations are of one kind if they do the same to operands of the same kinds. Neither can then
depend on the other, so any of one kind may run side by side.
"""

import heapq
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from .. import nodes
from ..host import VECTOR_WIDTH
from ..nodes import Node, Scalar, View, reads

Column = tuple[View, ...]  # one operand of each member of a pack
COMMUTING = {"add", "mul", "fma"}  # in their first two operands
# The C library's vector functions round otherwise, and packing must change no bit.
PACKABLE = {*COMMUTING, "div", "sqrt", "fabs", "max", "min", "select", "lt", "le", "eq", "ne"}


class Run(NamedTuple):
    """Cells that are loaded as one vector."""

    node: Node
    start: int
    length: int


@dataclass(eq=False)
class Pack(Node):
    members: list[Scalar]
    columns: list[Column]


def candidates(region: list[Node]) -> list[Pack]:
    ranks: dict[Node, int] = {}
    kinds: dict[Hashable, tuple[int, list[Scalar]]] = {}

    def kind(node: Node) -> int:
        return 0 if isinstance(node, nodes.Constant) else ranks.get(node, node.base)

    scalars = [x for x in region if isinstance(x, Scalar) and x.op in PACKABLE]
    for _, batch in groupby(scalars, lambda x: x.batch):
        for op, group in groupby(sorted(batch, key=lambda x: x.op), lambda x: x.op):
            entries = list(group)  # of one array operation: of one kind even if their operands vary
            key = op, frozenset(kind(view.node) for x in entries for view in x.reads)
            rank, members = kinds.setdefault(key, (entries[0].base, []))
            members += entries
            ranks.update(dict.fromkeys(entries, rank))

    def operands(node: Scalar) -> tuple[View, ...]:
        if node.op not in COMMUTING:
            return node.reads
        a, b = sorted(node.reads[:2], key=lambda view: (kind(view.node), -view.sign))
        if node.op != "add":
            a, b = a._replace(sign=a.sign * b.sign), b._replace(sign=1)
        return a, b, *node.reads[2:]

    users: dict[Node, set[Node]] = defaultdict(set)
    for node in region:
        for view in reads(node):
            users[view.node].add(node)
    free, packs = set(scalars), []
    for _, members in reversed(kinds.values()):
        left = [x for x in members if x in free]
        pending = [left[i : i + VECTOR_WIDTH] for i in range(0, len(left) - 1, VECTOR_WIDTH)]
        while pending:
            lanes = pending.pop()
            free.difference_update(lanes)
            columns = list(zip(*map(operands, lanes), strict=True))
            packs.append(Pack(len(lanes), sum(columns, ()), lanes, columns))
            # What only this pack reads is best computed in the same lanes.
            for column in dict.fromkeys(tuple(view.node for view in x) for x in columns):
                own = [x for x in column if x in free and len(users[x]) == 1]
                if len(own) == len(lanes) and len({x.op for x in own}) == 1:
                    free.difference_update(own)
                    pending.append(own)
    return packs


def is_loaded(node: Node) -> bool:
    """The state of a loop may live in registers, which a vector load would prevent."""
    return nodes.in_memory(node) and not isinstance(node, nodes.Loop)


class Runs:
    """The vector through which each cell in memory is read.

    A load that straddles two recent stores stalls. So cells that some pack takes in order, as it
    will have stored them, are always read together; others as the loops store them.
    """

    def __init__(self, packs: Iterable[Pack]) -> None:
        self._runs: dict[tuple[Node, int], Run] = {}
        for column in (column for pack in packs for column in pack.columns):
            if run := self.exactly(column):
                for view in column:
                    self._runs.setdefault(view[:2], run)

    @staticmethod
    def exactly(column: Column) -> Run | None:
        node, start = column[0][:2]
        in_order = all(view[:2] == (node, start + i) for i, view in enumerate(column))
        return Run(node, start, len(column)) if in_order and is_loaded(node) else None

    def _around(self, node: Node, offset: int) -> Run:
        start = offset - offset % VECTOR_WIDTH
        usual = Run(node, start, min(VECTOR_WIDTH, node.size - start))
        return self._runs.get((node, offset), usual)

    def of(self, column: Column) -> list[Run | None]:
        """A run for each operand, if it supplies other cells of the column too."""
        if run := self.exactly(column):
            return [run] * len(column)
        runs = [self._around(*view[:2]) if is_loaded(view.node) else None for view in column]
        cells = list({view[:2]: run for view, run in zip(column, runs, strict=True)}.values())
        return [run if cells.count(run) > 1 else None for run in runs]


def in_order(region: list[Node], packs: list[Pack]) -> Iterator[Node]:
    """The region with the packs in place of their members, each as early as its operands allow."""
    unit_of = {x: x for x in region} | {x: pack for pack in packs for x in pack.members}
    units = list(dict.fromkeys(unit_of.values()))
    position = {unit: i for i, unit in enumerate(units)}
    waiting, followers = [], defaultdict(list)
    for i, unit in enumerate(units):
        needs = {position[unit_of[view.node]] for view in reads(unit) if view.node in unit_of}
        waiting.append(len(needs - {i}))
        for need in needs - {i}:
            followers[need].append(i)
    ready = [i for i, count in enumerate(waiting) if not count]
    while ready:
        yield units[i := heapq.heappop(ready)]
        for follower in followers[i]:
            waiting[follower] -= 1
            if not waiting[follower]:
                heapq.heappush(ready, follower)
