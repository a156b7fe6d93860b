"""Write and compile the kernel for a list of nodes."""

import math
from collections.abc import Iterator
from itertools import groupby

from .. import nodes
from ..nodes import Node, View, contiguous_strides
from .cells import CellWriter, literal
from .native import Kernel, compile_function
from .packs import Pack
from .products import write_product
from .schedule import Group, Schedule
from .writer import Index, vector

NEUTRAL = {"add": 0.0, "mul": 1.0, "max": -math.inf, "min": math.inf}
UNROLLED_VECTORS = 3
CACHE_LINE, FAR_STRIDE = 8, 64  # doubles

Strides = tuple[int, ...]


def emit(region: list[Node], lanes: int, feedback: int | None) -> Kernel:
    out = Emitter(Schedule(region, lanes, feedback), lanes)
    out.region(out.schedule.groups)
    work = out.schedule.size * lanes + max((callee.work for callee in out.callees), default=0)
    in_python = any(callee.in_python for callee in out.callees)
    address, code = compile_function(out.text("kernel"))
    return Kernel(address, work, in_python, (code, out.retained, out.callees))


def _merge_axes(shape: Strides, strides: list[Strides]) -> tuple[list[int], list[list[int]]]:
    """Fewest axes that walk the same cells of each operand."""
    lengths: list[int] = []
    steps: list[list[int]] = []
    for axis, length in enumerate(shape):
        column = [s[axis] for s in strides]
        if steps and steps[-1] == [step * length for step in column]:
            lengths[-1], steps[-1] = lengths[-1] * length, column
        elif length > 1:
            lengths.append(length)
            steps.append(column)
    return lengths or [1], steps or [[0] * len(strides)]


class Emitter(CellWriter):
    def __init__(self, schedule: Schedule, lanes: int) -> None:
        super().__init__(schedule, lanes)
        self.callees: list[Kernel] = []

    def region(self, groups: list[Group]) -> None:
        for group in groups:
            match node := group[0]:
                case nodes.Scalar():
                    operands = [self.read(view) for view in node.reads]
                    self.registers[node] = self.operate(node.op, operands, self.lanes, exact=True)
                case Pack():
                    operands = [self.gather(column) for column in node.columns]
                    value = self.operate(node.members[0].op, operands, node.size, exact=True)
                    self.packed |= {x: (value, node.size, i) for i, x in enumerate(node.members)}
                case nodes.Elementwise():
                    self.elementwise([x for x in group if isinstance(x, nodes.Elementwise)])
                case nodes.Product():
                    write_product(self, node)
                case nodes.Assemble():
                    self.assemble(node)
                case nodes.Lookup():
                    self.lookup(node)
                case nodes.Call():
                    self.call(node)
                case nodes.Loop():
                    self.loop(node)

    def walk(
        self, shape: Strides, strides: list[Strides]
    ) -> Iterator[tuple[int, dict[Strides, tuple[Index, int]]]]:
        """Loops over `shape`, a vector at a time: its length, and each pattern's start and step."""
        lengths, steps = _merge_axes(shape, strides)

        def nest(axis: int, starts: list[Index]) -> Iterator[tuple[int, list[Index]]]:
            innermost = axis == len(lengths) - 1
            tile = (self.cells_per_vector, UNROLLED_VECTORS) if innermost else (1, 1)
            for i, count in self.tiles(lengths[axis], *tile):
                moved = [x.plus(i, step) for x, step in zip(starts, steps[axis], strict=True)]
                yield from [(count, moved)] if innermost else nest(axis + 1, moved)

        def in_squares() -> Iterator[tuple[int, list[Index]]]:
            """A transposed operand then uses up each cache line that it touches."""
            for first, rows in self.tiles(lengths[0], CACHE_LINE):
                for j, count in self.tiles(lengths[1], self.cells_per_vector):
                    for i, _ in self.tiles(rows, 1):
                        pairs = zip(*steps, strict=True)
                        yield count, [Index().plus(first.plus(i), a).plus(j, b) for a, b in pairs]

        transposes = len(lengths) == 2 and max(map(abs, steps[1])) >= FAR_STRIDE
        for count, starts in in_squares() if transposes else nest(0, [Index()] * len(strides)):
            yield count, dict(zip(strides, zip(starts, steps[-1], strict=True), strict=True))

    def elementwise(self, group: list[nodes.Elementwise]) -> None:
        own = contiguous_strides(group[0].shape)
        patterns = list({own, *(view.strides for node in group for view in node.reads)})
        lengths, _ = _merge_axes(group[0].shape, patterns)
        counts = {min(lengths[-1], self.cells_per_vector), lengths[-1] % self.cells_per_vector}
        totals = {
            (node, count): self.variable(
                vector(count * self.lanes), self.constant(NEUTRAL[node.op], count * self.lanes)
            )
            for node in group
            for count in sorted(counts - {0})
            if isinstance(node, nodes.Reduce)
        }
        for count, at in self.walk(group[0].shape, patterns):
            width = count * self.lanes
            values: dict[Node, str] = {}
            for node in group:
                operands = [
                    self.signed(values[view.node], view.sign, count)
                    if view.node in values
                    else self.read(view, at[view.strides][0], count, at[view.strides][1])
                    for view in node.reads
                ]
                if isinstance(node, nodes.Reduce):
                    total = totals[node, count]
                    operands.append(self.load(total, width))
                    self.store(self.operate(node.op, operands, width, node.exact), total, width)
                else:
                    values[node] = self.operate(node.op, operands, width, node.exact)
            for source, value in values.items():
                if source in self.schedule.stored:
                    self.write(value, source, at[own][0], count, at[own][1])
        for node in group:
            if isinstance(node, nodes.Reduce):
                entries = [
                    entry
                    for (owner, count), total in totals.items()
                    if owner is node
                    for entry in self.split(self.load(total, count * self.lanes), count)
                ]
                self.registers[node] = self.fold(node.op, entries)

    def fold(self, op: str, entries: list[str]) -> str:
        if len(entries) == 1:
            return entries[0]
        halves = entries[: len(entries) // 2], entries[len(entries) // 2 :]
        return self.operate(op, [self.fold(op, half) for half in halves], self.lanes)

    def copy(self, piece: nodes.Piece, node: Node) -> None:
        source = piece.source
        for count, at in self.walk(piece.shape, [piece.strides, source.strides]):
            value = self.read(source, at[source.strides][0], count, at[source.strides][1])
            start, step = at[piece.strides]
            self.write(value, node, start.plus(piece.offset), count, step)

    def assemble(self, node: nodes.Assemble) -> None:
        packed: dict[int, View] = {}
        in_registers = self.schedule.root(node)[0] in self.on_stack
        for piece in node.pieces:
            if isinstance(piece, nodes.Scatter):
                self.scatter(piece, node)
            elif piece.source.node in self.packed and not piece.shape and not in_registers:
                packed[piece.offset] = piece.source
            elif self.schedule.homes.get(piece.source.node) != (node, piece.offset):
                self.copy(piece, node)
        # Neighbours from one vector are stored as one, as the next step will load them.
        for _, run in groupby(
            enumerate(sorted(packed)), lambda x: (x[1] - x[0], self.packed[packed[x[1]].node][0])
        ):
            offsets = [offset for _, offset in run]
            column = tuple(packed[offset] for offset in offsets)
            value = self.gather(column) if len(column) > 1 else self.read(column[0])
            self.write(value, node, Index(offsets[0]), len(column))

    def scatter(self, piece: nodes.Scatter, node: Node) -> None:
        table = self.data(piece.table)
        for row, _ in self.tiles(len(piece.table), 1):
            target, origin = (
                self.value(f"load i64, ptr {self.address(table, Index(side).plus(row, 2))}")
                for side in (0, 1)
            )
            value = self.read(piece.source, Index(0, ((origin, 1),)))
            self.write(value, node, Index(0, ((target, 1),)))

    def lookup(self, node: nodes.Lookup) -> None:
        table, index = node.reads
        entries = []
        for lane, position in enumerate(self.split(self.read(index), self.lanes)):
            row = self.value(f"fptosi double {position} to i64")
            cell = self.read(table, Index().plus(Index(0, ((row, 1),)), table.strides[0]))
            entries.append(self.split(cell, self.lanes)[lane])
        self.registers[node] = self.join(entries)

    def call(self, node: nodes.Call) -> None:
        callee = node.callee.kernel(node.lanes)
        self.callees.append(callee)
        work = self.address("%work", Index(self.schedule.size), self.lanes)
        for i, _ in self.tiles(node.repeat, 1):
            inputs = [
                self.pointer(v.node, Index(v.offset).plus(i, v.strides[0])) for v in node.reads
            ]
            output = self.pointer(node, Index().plus(i, node.size // node.repeat))
            pointers = [*inputs, *["null"] * (4 - len(inputs)), output, work]
            listed = ", ".join(f"ptr {pointer}" for pointer in pointers)
            status = self.value(f"call i32 {literal(callee.address)}({listed})")
            if callee.in_python:
                self.fail_if(status)

    def loop(self, node: nodes.Loop) -> None:
        def assign(view: View) -> None:
            if node not in self.on_stack:
                self.copy(nodes.Piece(view._replace(strides=(1,)), (node.size,), 0, (1,)), node)
                return
            for cell in map(Index, range(node.size)):  # a vector would not split into registers
                self.write(self.read(view, cell), node, cell)

        test, body, done = self.name("b"), self.name("b"), self.name("b")
        assign(node.reads[0])
        self.do(f"br label %{test}", f"{test}:")
        flags = self.truth(self.read(View(node)), self.lanes)
        mask = self.value(f"bitcast {vector(self.lanes, 'i1')} {flags} to i{self.lanes}")
        going = self.value(f"icmp ne i{self.lanes} {mask}, 0")
        self.do(f"br i1 {going}, label %{body}, label %{done}", f"{body}:")
        self.region(self.schedule.bodies[node])
        assign(node.reads[1])
        self.do(f"br label %{test}", f"{done}:")
