"""A function with fixed layouts, traced and compiled on demand."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from .. import nodes
from ..codegen.emit import emit
from ..codegen.native import COMPILER_LOCK, Kernel
from ..codegen.schedule import live_nodes
from ..layout import Layout, Tree, layout_of, tree_leaves, tree_like, tree_map
from .array import Traced, lift
from .tape import LOOP_COST, Cells, Tape, active_tape, current_tape

# Beyond these sizes one member fills the vectors by itself, and several overflow the cache.
MAX_LANE_CELLS = 4000
MAX_LANE_PRODUCT = 16**3


class Callee(Protocol):
    """Anything with the kernel signature."""

    @property
    def inputs(self) -> tuple[Layout, ...]: ...

    @property
    def output(self) -> Layout: ...

    @property
    def vectorizes(self) -> bool: ...

    def kernel(self, lanes: int = 1) -> Kernel: ...

    def __hash__(self) -> int: ...


class Trace(NamedTuple):
    nodes: list[nodes.Node]  # the last one assembles the output
    output: Layout
    cost: int


def flatten(layout: Layout, values: Tree, lead: tuple[int, ...] = ()) -> Cells:
    cells = np.empty((*lead, layout.size))
    for view, value in zip(layout.views(cells), tree_leaves(values), strict=True):
        if lift(value).kind == "c" and view.dtype.kind != "c":
            raise TypeError("a complex value has no place in a real state")
        view[...] = lift(value).cells
    return cells


def unflatten(layout: Layout, cells: Cells) -> Tree:
    pairs = zip(layout.views(cells), layout.slots, strict=True)
    return tree_like(layout.tree, [Traced(view, slot.kind) for view, slot in pairs])


def _walk(region: list[nodes.Node]) -> Iterator[nodes.Node]:
    for node in region:
        yield node
        if isinstance(node, nodes.Loop):
            yield from _walk(node.body)


class Program:
    """A NumPy-style function of up to four trees of arrays.

    `feedback` is the input that begins with the output of the call before. It only guides tuning.
    """

    def __init__(
        self,
        function: Callable[..., Tree],
        inputs: Sequence[Layout],
        inline_cost: float = 0,
        feedback: int | None = None,
    ) -> None:
        self.feedback = feedback
        self.function, self.inputs, self.inline_cost = function, tuple(inputs), inline_cost
        self._traces: dict[int, Trace] = {}
        self._kernels: dict[int, Kernel] = {}

    def record(self, inputs: list[Cells]) -> Tree:
        """Run the function on the active tape."""
        arguments = [unflatten(*pair) for pair in zip(self.inputs, inputs, strict=True)]
        with active_tape().setting(exact=False):
            return tree_map(lift, self.function(*arguments))

    def trace(self, lanes: int = 1) -> Trace:
        with COMPILER_LOCK:
            if lanes not in self._traces:
                self._traces[lanes] = self._trace(lanes)
            return self._traces[lanes]

    def _trace(self, lanes: int) -> Trace:
        tape = Tape(lanes)
        token = current_tape.set(tape)
        try:
            buffers = [nodes.Input(x.size, (), i) for i, x in enumerate(self.inputs)]
            result = self.record([tape.cells(tape.reserve(buffer)) for buffer in buffers])
            output = layout_of(result)
            tape.record(tape.assemble(flatten(output, result)))
        finally:
            current_tape.reset(token)
        live = live_nodes(tape.nodes)
        return Trace(live, output, sum(map(_cost, _walk(live))))

    @property
    def output(self) -> Layout:
        return self.trace(min(self._traces, default=1)).output

    @cached_property
    def vectorizes(self) -> bool:
        """Whether it can run on several lanes, and is small enough to gain by it."""
        return all(
            node.size <= MAX_LANE_CELLS
            and (
                not isinstance(node, nodes.Product) or node.m * node.k * node.n <= MAX_LANE_PRODUCT
            )
            and (not isinstance(node, nodes.Call) or node.callee.vectorizes)
            for node in _walk(self.trace().nodes)
        )

    def kernel(self, lanes: int = 1) -> Kernel:
        with COMPILER_LOCK:
            if lanes not in self._kernels:
                self._kernels[lanes] = emit(self.trace(lanes).nodes, lanes, self.feedback)
            return self._kernels[lanes]


def _cost(node: nodes.Node) -> int:
    """Roughly the instructions that the node compiles to."""
    if isinstance(node, nodes.Product):
        return 12 * LOOP_COST
    return 1 if node.size == 1 else LOOP_COST


def evaluate(callee: Callee, *arguments: Tree) -> Tree:
    """Run a kernel once on NumPy values."""
    inputs = [layout.pack(x) for layout, x in zip(callee.inputs, arguments, strict=True)]
    output = np.empty(callee.output.size)
    callee.kernel().bind(inputs, output)()
    return callee.output.unpack(output)
