"""The result of an ensemble."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from .jit import Tree
from .solution import SUCCESSES, Results, Solution
from .stepping.records import LAST_ROW, ROWS, STATUS, STATUS_NAMES

_NAMES = np.array(STATUS_NAMES)
_IS_SUCCESS = np.isin(_NAMES, SUCCESSES)


class EnsembleSolution(Results):
    """The result of `solve_ensemble`.

    It has the attributes of a `Solution`, with the member as the first axis of each array; only
    `t` is shared. A member's rows are NaN from where it stopped, and its `final` is NaN if it
    failed. ``runs[i]`` is that member's `Solution`, with its events, its dense output and, after
    a failure, its last good state. A slice, a mask or a list of indices gives a list of those.
    """

    def __len__(self) -> int:
        return len(self._summary)

    def __iter__(self) -> Iterator[Solution]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        if np.ndim(index):  # a mask, or a list of members
            return [self[i] for i in np.arange(len(self))[index]]
        index = range(len(self))[index]
        summary = self._summary[index]
        rows = None if self._saved is None else self._saved[index, : int(summary[ROWS])]
        events = None if self._events is None else member_rows(self._events, index)
        dense = self._dense and self._dense(index)
        return Solution(self._contents, summary, rows, *self._seconds, events, dense)

    @cached_property
    def success(self) -> np.ndarray:
        return _IS_SUCCESS[self._summary[:, STATUS].astype(int)]

    @cached_property
    def status(self) -> np.ndarray:
        return _NAMES[self._summary[:, STATUS].astype(int)]

    @cached_property
    def _last_rows(self) -> np.ndarray:
        rows = self._summary[:, LAST_ROW:]
        return rows if self.success.all() else np.where(self.success[:, None], rows, np.nan)

    @property
    def _rows(self) -> np.ndarray:
        return self._last_rows[:, None] if self._saved is None else self._saved

    @property
    def t(self) -> np.ndarray:
        if self._contents.t_eval is not None:
            return self._contents.t_eval.copy()
        if self._saved is None:
            return np.array(self.t_span[1:])
        return self._saved[np.argmax(self._summary[:, ROWS]), :, 0]

    @property
    def final(self) -> Tree:
        states = self._contents.states
        return states.unpack(self._last_rows[:, 1 : 1 + states.size])

    @property
    def t_events(self) -> list[Any]:
        return [member.t_events for member in self]

    @property
    def y_events(self) -> list[Any]:
        return [member.y_events for member in self]

    def __repr__(self) -> str:
        failed = len(self) - int(self.success.sum())
        counts = f"{len(self)} members, {failed} failed"
        return f"<EnsembleSolution of {self.flow} by {self.method}: {counts}>"


def member_rows(log: np.ndarray, member: int) -> np.ndarray:
    """One member's rows of a log that is sorted by member."""
    first, end = np.searchsorted(log[:, 0], [member, member + 1])
    return log[first:end]
