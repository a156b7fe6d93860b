"""Order the recorded nodes: drop dead ones, fuse elementwise loops, and share out memory."""

from collections import defaultdict

from .. import nodes
from ..nodes import Node, View, contiguous_strides, in_memory, reads
from .pack_choice import profitable
from .packs import Pack, candidates, in_order

Group = list[Node]  # elementwise nodes of one shape that share a loop, or any one node
ALIGNMENT = 8  # doubles
SMALL_STATE = 20


def live_nodes(region: list[Node], live: set[Node] | None = None) -> list[Node]:
    """The nodes that the last one depends on."""
    live = {region[-1]} if live is None else live
    kept = []
    for node in reversed(region):
        if node in live:
            kept.append(node)
            live.update(view.node for view in node.reads)
            if isinstance(node, nodes.Loop):
                node.body = live_nodes(node.body, live)
    return kept[::-1]


def fuse(region: list[Node]) -> list[Group]:
    """Hold each shape's loop open for as long as nothing needs its results."""
    order: list[Group] = []
    open_groups: dict[tuple[int, ...], Group] = {}
    for node in region:
        shape = node.shape if isinstance(node, nodes.Elementwise) else None
        for view in reads(node):
            source = view.node
            if not isinstance(source, nodes.Elementwise):
                continue
            same_entry = source.shape == shape and view[1:3] == (0, contiguous_strides(shape))
            if not same_entry and source in open_groups.get(source.shape, ()):
                order.append(open_groups.pop(source.shape))
        if shape is None:
            order.append([node])
        else:
            open_groups.setdefault(shape, []).append(node)
    return order + list(open_groups.values())


class Schedule:
    """The groups of each region in order, and where each node's cells lie."""

    def __init__(self, region: list[Node], lanes: int, feedback: int | None) -> None:
        self.result, self.lanes = region[-1], lanes
        self.packs: list[Pack] = []
        self.bodies: dict[Node, list[Group]] = {}
        self.stored: set[Node] = set()  # read outside its own loop
        self.homes: dict[Node, tuple[Node, int]] = {}  # computed in place inside an Assemble
        self.small_states: list[Node] = []  # of while loops: on the stack, and so in registers
        self.offsets: dict[Node, int] = {}
        self.size = 0
        self._free: dict[int, list[int]] = defaultdict(list)
        self.groups = self._order(region, feedback)
        self._allocate(self.groups, set())

    def root(self, node: Node) -> tuple[Node, int]:
        """The node that owns the memory of `node`, and the offset in it."""
        offset = 0
        while node in self.homes:
            node, step = self.homes[node]
            offset += step
        return node, offset

    def _order(self, region: list[Node], feedback: int | None = None) -> list[Group]:
        if packs := profitable(region, candidates(region), feedback) if self.lanes == 1 else []:
            self.packs += packs
            region = list(in_order(region, packs))
        groups, local = fuse(region), set(region)
        for group in groups:
            for node in group:
                self.stored.update(v.node for v in node.reads if v.node not in group)
                if isinstance(node, nodes.Loop):
                    self.bodies[node] = self._order(node.body)
                    if node.size <= SMALL_STATE:
                        sources = (view.node for view in node.reads)
                        self.small_states += [node, *(x for x in sources if x.size == node.size)]
        for node in reversed(region):
            for piece in node.pieces if isinstance(node, nodes.Assemble) else ():
                source = piece.source.node
                if (
                    isinstance(piece, nodes.Piece)
                    and piece.source == View(source, 0, (1,))
                    and (piece.shape, piece.strides) == ((source.size,), (1,))
                    and source in local
                    and in_memory(source)
                    and source not in self.small_states
                ):
                    self.homes.setdefault(source, (node, piece.offset))
        return groups

    def _allocate(self, groups: list[Group], kept: set[Node]) -> None:
        """Give memory to one region's nodes, and take it back after each one's last use."""
        last_use = {
            self.root(view.node)[0]: position
            for position, group in enumerate(groups)
            for node in group
            for view in reads(node)
        }
        ending: dict[int, list[Node]] = defaultdict(list)
        for position, group in enumerate(groups):
            for node in group:
                owner = self.root(node)[0]
                needs_memory = node in self.stored and in_memory(node)
                if needs_memory and owner is not self.result and owner not in self.offsets:
                    self.offsets[owner] = self._take(_rounded(owner.size))
                    end = len(groups) if owner in kept else last_use.get(owner, position)
                    ending[end].append(owner)
                if isinstance(node, nodes.Loop):
                    self._allocate(self.bodies[node], {self.root(node.reads[1].node)[0]})
            self._release(ending[position])
        self._release(ending[len(groups)])

    def _take(self, size: int) -> int:
        if self._free[size]:
            return self._free[size].pop()
        self.size += size
        return self.size - size

    def _release(self, owners: list[Node]) -> None:
        for owner in owners:
            self._free[_rounded(owner.size)].append(self.offsets[owner])


def _rounded(size: int) -> int:
    size = -(-size // ALIGNMENT) * ALIGNMENT
    return size + ALIGNMENT * (size % 512 == 0)  # arrays a page apart would share cache sets
