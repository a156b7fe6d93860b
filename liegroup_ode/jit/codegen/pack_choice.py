"""Choose the packs that save more than it costs to move values into and out of their lanes.

Each cost arises where one pack is a vector and a neighbour is not, so the best choice is a minimum
cut: the packs on the source's side become vectors. The unit is one instruction.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable

import numpy as np

from .. import nodes
from ..host import VECTOR_WIDTH
from ..nodes import Node, View, reads
from .packs import Column, Pack, Runs
from .timing import Timing, carried_cells, operation

WEIGHTS = {"div": 8, "sqrt": 14, "max": 3, "min": 3}  # the others take one instruction
MOVE_LATENCY = 5  # cycles
STALL = 8  # of a vector load from cells that were just stored one by one
SHUFFLE = 1.0 if VECTOR_WIDTH == 8 else 1.5  # only AVX-512 picks any lanes of two vectors at once
INSTRUCTIONS_PER_CYCLE = 2.5
VECTOR, SCALAR, NEVER = "vector", "scalar", 1e6

Costs = dict[tuple[Hashable, Hashable], float]  # paid if the first is a vector and the second not


def _gathering(column: Column, runs: Runs, lanes: dict[Node, tuple[Pack, int]]) -> float:
    """The cost of a column if every pack that feeds it is a vector."""
    if Runs.exactly(column) or all(isinstance(view.node, nodes.Constant) for view in column):
        return 0
    if len({view[:2] for view in column}) == 1:
        return 0 if nodes.in_memory(column[0].node) else 1
    sources = {
        lanes[view.node][0] if view.node in lanes else run or view[:2]
        for view, run in zip(column, runs.of(column), strict=True)
    }
    if len(sources) == 1 and all(lanes.get(x.node, (0, -1))[1] == i for i, x in enumerate(column)):
        return 0
    return SHUFFLE * max(1, len(sources) - 1)


def _costs(region: list[Node], packs: list[Pack], feedback: int | None) -> Costs:
    lanes: dict[Node, tuple[Pack, int]] = {
        x: (pack, i) for pack in packs for i, x in enumerate(pack.members)
    }
    runs, carried = Runs(packs), carried_cells(region, feedback)
    timing = Timing(region, carried)
    work = sum(WEIGHTS.get(operation(node), 1) for node in region) / INSTRUCTIONS_PER_CYCLE
    price = INSTRUCTIONS_PER_CYCLE * min(1, timing.period / work) ** 2

    def waiting(operand: View, consumer: Node) -> float:
        """The cost of a move between the two. It is small where there is plenty of other work."""
        return price * max(0, MOVE_LATENCY - max(0, timing.slack(operand, consumer)))

    costs: Costs = defaultdict(float)
    for pack in packs:
        costs[VECTOR, pack] = (pack.size - 1) * WEIGHTS.get(pack.members[0].op, 1)
        for column in pack.columns:
            cells = tuple(view[:2] for view in column)  # gathered once, for all that take them
            costs[pack, cells] = NEVER
            moves = _gathering(column, runs, lanes)
            costs[cells, SCALAR] = moves
            if len({view.sign for view in column}) > 1:
                costs[pack, SCALAR] += not isinstance(column[0].node, nodes.Constant)
            pairs = list(zip(column, pack.members, strict=True))
            delay = max(waiting(view, x) for view, x in pairs)
            loaded = (cell for cell, run in zip(cells, runs.of(column), strict=True) if run)
            for store in {lanes.get(carried[x], (SCALAR,))[0] for x in loaded if x in carried}:
                costs[cells, store] = STALL
            feeders = Counter(lanes[node][0] for node, _ in set(cells) if node in lanes)
            costs[pack, SCALAR] += delay * bool(moves)
            for feeder, count in feeders.items():
                costs[cells, feeder] = max(costs[cells, feeder], count - 1)
                costs[pack, feeder] += delay * (not moves)
    for node in region:
        taker = lanes[node][0] if node in lanes else SCALAR
        for view in () if isinstance(node, nodes.Assemble) else reads(node):
            if view.node in lanes and (source := lanes[view.node])[1]:  # lane 0 is free to read
                costs[source[0], view.node], costs[view.node, taker] = 1, NEVER
                delay = waiting(view, node)
                costs[source[0], taker] = max(costs[source[0], taker], delay)
    return costs


def profitable(region: list[Node], packs: list[Pack], feedback: int | None) -> list[Pack]:
    """`feedback` is the input that holds the output of the call before, if one does."""
    if not packs:
        return []
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order, maximum_flow

    costs = _costs(region, packs, feedback)
    index: dict[Hashable, int] = {VECTOR: 0, SCALAR: 1}
    ends = [[index.setdefault(x, len(index)) for x in edge] for edge in costs]
    quarters = np.rint(4 * np.array(list(costs.values()))).astype(np.int32)
    graph = csr_array((quarters, np.array(ends, np.int32).T), shape=(len(index), len(index)))
    spare = graph - maximum_flow(graph, 0, 1).flow > 0
    reached = set(breadth_first_order(spare, 0, return_predecessors=False).tolist())
    return [pack for pack in packs if index[pack] in reached]
