"""Read and write the cells of nodes, wherever they lie."""

from typing import Any

import numpy as np

from .. import nodes
from ..host import VECTOR_WIDTH
from ..nodes import Node, View
from .schedule import Schedule
from .writer import Index, Writer, literal, vector


class CellWriter(Writer):
    """With several lanes a cell is one vector; with one, a vector holds `count` cells."""

    def __init__(self, schedule: Schedule, lanes: int) -> None:
        super().__init__()
        self.schedule, self.lanes = schedule, lanes
        self.cells_per_vector = VECTOR_WIDTH if lanes == 1 else 1
        self.registers: dict[Node, str] = {}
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
        elif not isinstance(node, nodes.Constant):
            value = self.load(self.pointer(node, index), width, stride if count > 1 else 1)
        elif index.terms and node.size > 1 or count > 1 and stride:
            value = self.load(self.pointer(node, index), width, stride if count > 1 else 0)
        else:
            return self.constant(view.sign * node.values[index.constant], width)
        return self.signed(value, view.sign, count)

    def write(self, value: str, node: Node, index: Index, count: int = 1, stride: int = 1) -> None:
        self.store(value, self.pointer(node, index), count * self.lanes, stride if count > 1 else 1)
