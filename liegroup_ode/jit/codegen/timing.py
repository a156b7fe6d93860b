"""Estimate which operations of a region the processor has to wait for."""

import math
from collections import defaultdict

from .. import nodes
from ..nodes import Node, View, reads

Cell = tuple[Node, int]
LATENCIES = {"add": 2, "mul": 3, "fma": 4, "div": 13, "sqrt": 20, "pow": 50}  # cycles
OTHER_LATENCY = 3


def operation(node: Node) -> str:
    return node.op if isinstance(node, nodes.Scalar) else ""


def _latency(node: Node) -> int:
    return LATENCIES.get(operation(node), OTHER_LATENCY)


def carried_cells(region: list[Node], buffer: int | None) -> dict[Cell, Node]:
    """The node that the last call computed each cell from, where `buffer` is that call's output."""
    result = region[-1]
    inputs = {view.node for node in region for view in reads(node)}
    return {
        (source, piece.offset): piece.source.node
        for source in inputs
        if isinstance(source, nodes.Input) and source.buffer == buffer
        for piece in (result.pieces if isinstance(result, nodes.Assemble) else ())
        if isinstance(piece, nodes.Piece) and not piece.shape and piece.source.node is not source
    }


class Timing:
    """When each node can end, and when it must begin, if an instruction costs only its latency.

    Calls that follow one another overlap. Then only the longest chain from a carried cell to the
    same cell of the next call is urgent; its length is the `period`.
    """

    def __init__(self, region: list[Node], carried: dict[Cell, Node]) -> None:
        self._region = region[:-1]  # the last one only stores
        self._arrivals: dict[Cell, float] = defaultdict(float)
        self.period = length = self._forward()
        self._backward(defaultdict(lambda: length))
        needs = {cell: self._needs[cell] for cell in carried if cell in self._needs}
        if needs:
            ends = {cell: self._ends.get(carried[cell], 0) for cell in needs}
            self.period = max(OTHER_LATENCY, *(ends[cell] - needs[cell] for cell in needs))
            self._arrivals = defaultdict(lambda: -length)
            self._arrivals.update({cell: end - self.period for cell, end in ends.items()})
            self._forward()
            deadlines: dict[Node, float] = defaultdict(lambda: length + self.period)
            deadlines.update({carried[cell]: need + self.period for cell, need in needs.items()})
            self._backward(deadlines)

    def _ready(self, view: View) -> float:
        return self._ends[view.node] if view.node in self._ends else self._arrivals[view[:2]]

    def _forward(self) -> float:
        self._ends: dict[Node, float] = {}
        for node in self._region:
            self._ends[node] = max(map(self._ready, reads(node)), default=0) + _latency(node)
        return max(self._ends.values())

    def _backward(self, deadlines: dict[Node, float]) -> None:
        self._begins: dict[Node, float] = {}
        self._needs: dict[Cell, float] = {}
        for node in reversed(self._region):
            begin = self._begins[node] = deadlines[node] - _latency(node)
            for view in reads(node):
                deadlines[view.node] = min(deadlines[view.node], begin)
                self._needs[view[:2]] = min(self._needs.get(view[:2], math.inf), begin)

    def slack(self, operand: View, consumer: Node) -> float:
        return self._begins[consumer] - self._ready(operand)
