"""Structure in a trace: functions compiled apart, loops over copies, and while loops."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

import numpy as np

from .. import nodes
from ..host import LANES
from ..layout import Layout, Tree, layout_of, tree_leaves, tree_like, tree_map
from .array import Traced, lift
from .program import Callee, Program, flatten, unflatten
from .tape import active_tape, current_tape

Function = TypeVar("Function", bound=Callable[..., Any])
INLINE_COST = 350  # scalar operations; a larger function is compiled once and called


def call(callee: Callee, *arguments: Tree) -> Tree:
    """Record a call of a kernel, with one tree of values for each of its inputs."""
    tape = active_tape()
    if isinstance(callee, Program) and callee.trace(tape.lanes).cost <= callee.inline_cost:
        lifted = [flatten(*pair) for pair in zip(callee.inputs, arguments, strict=True)]
        return callee.record(lifted)
    reads = tuple(
        tape.contiguous(flatten(layout, values))._replace(strides=(0,))
        for layout, values in zip(callee.inputs, arguments, strict=True)
    )
    node = nodes.Call(callee.output.size, reads, callee, tape.lanes, 1)
    return unflatten(callee.output, tape.cells(tape.record(node, callee)))


@lru_cache(maxsize=4096)
def _program(function: Callable[..., Any], inputs: tuple[Layout, ...]) -> Program:
    return Program(function, inputs, INLINE_COST)


def outlined(function: Function) -> Function:
    """Compile a function of up to four trees once for each layout, not once for each call."""

    @wraps(function)
    def wrapper(*arguments: Tree) -> Tree:
        if current_tape.get() is None:
            return function(*arguments)
        return call(_program(function, tuple(map(layout_of, arguments))), *arguments)

    return cast(Function, wrapper)


def per_copy(function: Callable[..., Any], lead: Sequence[int], *arguments: Tree) -> Tree:
    """Map a hashable function over leading axes `lead`, which every array of the arguments has.

    Small copies go side by side in the lanes of each vector.
    """
    if not lead:
        return outlined(function)(*arguments)
    count = math.prod(lead)
    rows = tree_map(lambda x: x.reshape(count, *x.shape[len(lead) :]), arguments)
    tape = current_tape.get()
    program = tape and _program(function, tuple(layout_of(_copy(x, 0)) for x in rows))
    if not (tape and program) or count * program.trace(tape.lanes).cost <= 2 * INLINE_COST:
        results = [outlined(function)(*_copy(rows, i)) for i in range(count)]
        stacked = tree_map(lambda *items: np.stack(items), *results)
    else:
        width = LANES if tape.lanes == 1 and count > 2 and program.vectorizes else 1
        repeat = math.ceil(count / width)
        padded = np.minimum(np.arange(repeat * width), count - 1)
        reads = []
        for layout, values in zip(program.inputs, rows, strict=True):
            cells = flatten(layout, values, (count,))[padded].reshape(repeat, width, -1)
            reads.append(tape.contiguous(cells.mT)._replace(strides=(layout.size * width,)))
        size = program.output.size * width * repeat
        node = nodes.Call(size, tuple(reads), program, max(width, tape.lanes), repeat)
        cells = tape.cells(tape.record(node, program), (repeat, -1, width)).mT
        stacked = unflatten(program.output, cells.reshape(repeat * width, -1)[:count].copy())
    return tree_map(lambda x: x.reshape((*lead, *x.shape[1:])), stacked)


def _copy(rows: Tree, index: int) -> Tree:
    return tree_map(lambda x: x[index], rows)


def rarely(condition: Any, special: Callable[[], Tree], usual: Tree) -> Tree:
    """`special()` where the condition holds. Elsewhere `usual` need not wait for either."""
    return while_loop(lambda _: (False, special()), condition, usual)[0]


def while_loop(body: Callable[..., tuple[Any, ...]], *start: Tree) -> tuple[Any, ...]:
    """Repeat `state = body(*state[1:])` while `state[0]` holds; return `state[1:]`.

    Each lane stops on its own, so its result does not depend on its neighbours.
    """
    tape = current_tape.get()
    if tape is None:
        while start[0]:
            start = body(*start[1:])
        return start[1:]
    layout = layout_of(tree_map(lambda x: lift(x) * 1.0, start))
    initial = tape.contiguous(flatten(layout, start))
    loop = tape.reserve(nodes.Loop(layout.size, (), []))
    with tape.setting(nodes=loop.body, known=dict(tape.known)):
        old: list[Traced] = tree_leaves(state := unflatten(layout, tape.cells(loop)))
        new = tree_leaves(body(*state[1:]))
        if tape.lanes > 1:
            new = [np.where(old[0], a, b) for a, b in zip(new, old, strict=True)]
        loop.reads = (initial, tape.contiguous(flatten(layout, tree_like(state, new))))
    tape.nodes.append(loop)
    return unflatten(layout, tape.cells(loop))[1:]
