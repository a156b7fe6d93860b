"""Read and write the cells of nodes, wherever they lie."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import nodes
from ..host import VECTOR_WIDTH
from ..nodes import Node, View
from .packs import Column, Run, Runs
from .schedule import Schedule
from .writer import Index, Writer, literal, vector


class CellWriter(Writer):
    """With several lanes a cell is one vector; with one, a vector holds `count` cells."""

    def __init__(self, schedule: Schedule, lanes: int) -> None:
        super().__init__()
        self.schedule, self.lanes = schedule, lanes
        self.cells_per_vector = VECTOR_WIDTH if lanes == 1 else 1
        self.registers: dict[Node, str] = {}
        self.packed: dict[Node, tuple[str, int, int]] = {}  # a vector, its width, and the lane
        self.runs = Runs(schedule.packs)
        self.on_stack = {node: self.array(node.size * lanes) for node in schedule.small_states}
        self.retained: list[Any] = []  # whatever the code holds the address of

    def data(self, array: np.ndarray) -> str:
        self.retained.append(array)
        return literal(array.ctypes.data)

    def pointer(self, node: Node, index: Index) -> str:
        if isinstance(node, nodes.Constant):
            return self.address(self.data(node.values), index)
        if isinstance(node, nodes.Input):
            return self.address(f"%in{node.buffer}", index, self.lanes)
        owner, offset = self.schedule.root(node)
        if owner in self.on_stack:
            return self.address(self.on_stack[owner], index.plus(offset), self.lanes)
        if owner is self.schedule.result:
            return self.address("%out", index.plus(offset), self.lanes)
        return self.address("%work", index.plus(offset + self.schedule.offsets[owner]), self.lanes)

    def signed(self, value: str, sign: int, count: int = 1) -> str:
        return value if sign > 0 else self.value(f"fneg {vector(count * self.lanes)} {value}")

    def read(self, view: View, shift: Index | None = None, count: int = 1, stride: int = 0) -> str:
        node, width = view.node, count * self.lanes
        index = (shift or Index()).plus(view.offset)
        if node in self.registers:
            value = self.splat(self.registers[node], count)
        elif node in self.packed:
            value = self.splat(self.entry(*self.packed[node]), count)
        elif not isinstance(node, nodes.Constant):
            value = self.load(self.pointer(node, index), width, stride if count > 1 else 1)
        elif index.terms and node.size > 1 or count > 1 and stride:
            value = self.load(self.pointer(node, index), width, stride if count > 1 else 0)
        else:
            return self.constant(view.sign * node.values[index.constant], width)
        return self.signed(value, view.sign, count)

    def gather(self, column: Column) -> str:
        """One vector of single cells from anywhere."""
        count = len(column)
        if all(isinstance(view.node, nodes.Constant) for view in column):
            return "<" + ", ".join(f"double {self.read(view)}" for view in column) + ">"
        sources: dict[Any, list[int | None]] = {}
        loose: dict[View, int] = {}
        source: Any
        for i, (view, run) in enumerate(zip(column, self.runs.of(column), strict=True)):
            if view.node in self.packed:
                source, lane = self.packed[view.node][:2], self.packed[view.node][2]
            elif run:
                source, lane = run, view.offset - run.start
            else:
                source, lane = None, loose.setdefault(view._replace(sign=1), len(loose))
            sources.setdefault(source, [None] * count)[i] = lane
        result = ""
        for source, picks in sources.items():
            if source is None:
                value, width = self.join([self.read(view) for view in loose]), len(loose)
            elif isinstance(source, Run):
                value, width = self.read(View(*source[:2]), None, source.length, 1), source.length
            else:
                value, width = source
            if width == 1:
                value = self.splat(value, count)
            elif picks != list(range(width)):
                value = self.shuffle(value, "poison", width, picks)
            blend = [i if pick is None else count + i for i, pick in enumerate(picks)]
            result = self.shuffle(result, value, count, blend) if result else value
        return self._with_signs(result, [view.sign for view in column])

    def _with_signs(self, value: str, signs: Sequence[int]) -> str:
        count = len(signs)
        if len(set(signs)) == 1:
            return self.signed(value, signs[0], count)
        kind, bits = vector(count), vector(count, "i64")
        mask = ", ".join(f"i64 {-(2**63) * (sign < 0)}" for sign in signs)
        flipped = self.value(
            f"xor {bits} {self.value(f'bitcast {kind} {value} to {bits}')}, <{mask}>"
        )
        return self.value(f"bitcast {bits} {flipped} to {kind}")

    def write(self, value: str, node: Node, index: Index, count: int = 1, stride: int = 1) -> None:
        self.store(value, self.pointer(node, index), count * self.lanes, stride if count > 1 else 1)
