"""Trace a function that branches, by running it along every path and selecting."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..layout import Tree, tree_map
from .array import Traced
from .tape import Untraceable, active_tape

MAX_PATHS = 32


class _Fork(BaseException):
    """A branch whose outcome is not given; `args[0]` is its condition."""


def on_every_path(run: Callable[[], Tree]) -> Tree:
    paths = 1

    def follow(outcomes: dict[float, bool]) -> Tree:
        nonlocal paths

        def decide(condition: Traced) -> bool:
            if float(condition.cells) not in outcomes:
                raise _Fork(condition)
            return outcomes[float(condition.cells)]

        try:
            with active_tape().setting(decide=decide):
                return run()
        except _Fork as fork:
            (condition,) = fork.args
        if (paths := paths + 1) > MAX_PATHS:
            raise Untraceable("it has too many branches")
        sides = [follow(outcomes | {float(condition.cells): side}) for side in (True, False)]
        return tree_map(partial(np.where, condition), *sides)

    return follow({})
