"""Tables of unknown length that the compiled loop appends to: events, and dense output."""

import ctypes
from collections.abc import Iterable
from typing import Any

import numpy as np


def address(array: np.ndarray) -> int:
    if array.size and array.flags.carray:  # twice as quick
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))
    return array.ctypes.data


class Log:
    """The job has its address, its number of rows and its capacity. Column 0 is the member."""

    def __init__(self, job: Any, name: str, width: int) -> None:
        self._job, self._name = job, name
        self.replace(np.empty((0, width)))

    @property
    def rows(self) -> np.ndarray:
        return self._table[: self._job[f"{self._name}_rows"]]

    @property
    def is_full(self) -> bool:
        return len(self.rows) == len(self._table)

    def replace(self, rows: np.ndarray, capacity: int = 0) -> None:
        self._table = np.empty((max(capacity, 2 * len(rows), 16), rows.shape[1]))
        self._table[: len(rows)] = rows
        job, name = self._job, self._name
        job[f"{name}_log"], job[f"{name}_capacity"] = address(self._table), len(self._table)
        job[f"{name}_rows"] = len(rows)

    def grow(self) -> None:
        self.replace(self.rows, 2 * len(self._table))

    def extend(self, rows: np.ndarray) -> None:
        count = len(self.rows)
        while count + len(rows) > len(self._table):
            self.grow()
        self._table[count : count + len(rows)] = rows
        self._job[f"{self._name}_rows"] += len(rows)


def joined(logs: Iterable[Log | None]) -> np.ndarray | None:
    """The rows of several runners' logs, sorted by member."""
    tables = [log.rows for log in logs if log]
    if not tables:
        return None
    rows = np.concatenate(tables)
    return rows[np.argsort(rows[:, 0], kind="stable")]
