"""One kernel for all functions whose traces are the same, as those for k=1 and k=2.5 often are."""

from collections.abc import Hashable
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ..layout import Slot, layout_of, tree_map
from ..nodes import Node
from ..tracing.program import Program

_programs: WeakValueDictionary[Hashable, Program] = WeakValueDictionary()


def shared(program: Program) -> Program:
    """The first program that did the same arithmetic on the same buffers."""
    numbers: dict[Node, int] = {}

    def spelled(item: Any) -> Any:
        if isinstance(item, Node):
            if item in numbers:
                return numbers[item]
            numbers[item] = len(numbers)
            return type(item), spelled([x for name, x in vars(item).items() if name != "base"])
        if isinstance(item, (tuple, list)):
            return tuple(map(spelled, item))
        return (item.shape, item.tobytes()) if isinstance(item, np.ndarray) else item

    def as_stored(slot: Slot) -> Slot:
        return Slot(slot.shape, slot.kind.replace("i", "f"))

    inputs = tuple(layout_of(tree_map(as_stored, layout.tree)) for layout in program.inputs)
    trace = program.trace()
    return _programs.setdefault((inputs, trace.output, spelled(trace.nodes)), program)
