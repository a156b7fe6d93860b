"""The members of an ensemble: which inputs vary, and their values."""

from typing import Any

import numpy as np

from .definition import Flow
from .inputs import Batch
from .jit.backends.reach import reachable
from .starts import as_start

SPREAD = 16
NESTS = (dict, list, tuple)


def _member(values: np.ndarray, index: int) -> Any:
    """A boolean scalar would be compiled in as a constant; as an array it stays an input."""
    return values[index, ...] if values.dtype.kind == "b" else values[index]


class Members:
    """The batches among the parts of y0 and the args, by position, and the first member."""

    def __init__(self, flow: Flow, y0: Any, args: tuple[Any, ...]) -> None:
        listed = isinstance(y0, list) and isinstance(flow.manifold, tuple)
        several = listed or isinstance(y0, tuple)
        parts = tuple(y0) if several else (y0,)
        self.parts = {i: x.values for i, x in enumerate(parts) if isinstance(x, Batch)}
        self.args = {i: x.values for i, x in enumerate(args) if isinstance(x, Batch)}
        lengths = set(map(len, self.batches))
        if any(isinstance(x, Batch) for x in reachable(*(x for x in args if type(x) in NESTS))):
            raise TypeError("a Batch must be one of the args itself, not inside a dict or a list")
        if not lengths:
            raise ValueError("solve_ensemble needs a Batch as y0, a part of y0 or one of the args")
        if len(lengths) > 1:
            raise ValueError(f"every Batch must have the same length, not {sorted(lengths)}")
        self.count = lengths.pop()
        first = tuple(x.values[0] if isinstance(x, Batch) else x for x in parts)
        self.first_start = as_start(first if several else first[0], flow)
        if several and self.parts and not self.first_start.is_tuple:
            raise ValueError(f"y0 is one array on {flow.manifold!r}: give one Batch for all of it")
        self._given_args = args
        self.first_args = self.args_of(0)

    def args_of(self, index: int) -> tuple[Any, ...]:
        return tuple(
            _member(x.values, index) if isinstance(x, Batch) else x for x in self._given_args
        )

    def spread(self) -> set[int]:
        """Some members from all over, and those in which an entry of an argument is extreme."""
        tables = [x.reshape(self.count, -1) for x in self.args.values()]
        picks = [pick(x, axis=0) for x in tables for pick in (np.argmin, np.argmax)]
        picks += [np.linspace(0, self.count - 1, SPREAD).astype(int)] * bool(tables)
        return {int(i) for x in picks for i in x}

    @property
    def batches(self) -> list[np.ndarray]:
        return [*self.parts.values(), *self.args.values()]
