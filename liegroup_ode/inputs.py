"""Things that users pass to a solve: events and batches."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Event:
    """The roots of a scalar ``function(t, y, *args)``, found in ``sol.t_events``.

    The inside of each step is searched too. A root at the initial time does not count.

    Parameters
    ----------
    function : callable
    terminal : bool or int
        End the run at the first root, or at the n-th.
    direction : float
        Count only roots where the function rises (positive) or falls (negative) as the run goes.
    """

    function: Callable[..., Any]
    terminal: bool | int = False
    direction: float = 0

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"an event must be a function g(t, y, *args), not {self.function!r}")
        count: Any = self.terminal
        if not isinstance(count, (Real, np.bool_)) or count < 0 or count % 1:
            raise ValueError(f"terminal must be a bool or a count, not {self.terminal!r}")
        if not isinstance(self.direction, Real) or np.isnan(float(self.direction)):
            raise ValueError(f"direction must be -1, 0 or 1, not {self.direction!r}")


class Batch:
    """One value for each member of an ensemble, along the first axis.

    It may stand for ``y0``, for a part of it, or for one of the ``args``. Several are zipped.

    Parameters
    ----------
    values : array_like, shape (members, ...)
        Numbers or arrays, real or complex.
    """

    def __init__(self, values: ArrayLike) -> None:
        try:
            self.values = np.asarray(values)
        except ValueError:
            raise ValueError("a Batch needs values of one shape") from None
        if self.values.dtype.kind not in "biufc":
            raise TypeError(
                "a Batch holds numbers or arrays; to vary an object, batch the numbers in it"
            )
        if self.values.ndim == 0 or len(self.values) == 0:
            raise ValueError("a Batch needs a sequence of one or more values")

    def __len__(self) -> int:
        return len(self.values)
