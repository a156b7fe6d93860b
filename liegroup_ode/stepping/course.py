"""The numbers that steer a run. None of them changes what is compiled."""

import math
from typing import Any, NamedTuple

import numpy as np

from .records import EPSILON

AUTO_ROWS = 2000
AUTO_BYTES = 2**28  # large states are thinned further
ROWS_PER_DECADE = 50
BLIND_STEPS = 100  # in a span over which the field is constant
FIRST_ROWS = 256  # of output whose length is not known beforehand


class Saving(NamedTuple):
    """Rows fall at `times`, or at the ends of steps: each `stride` steps, and each time that the
    elapsed time has grown by `growth`. With neither there is only the summary."""

    times: np.ndarray | None = None
    stride: int = 0
    growth: float = 0.0
    capacity: int = 0
    thins: bool = False  # when the rows are full, drop every other one and double the stride


class Course(NamedTuple):
    t0: float
    t1: float
    dt: float  # the fixed step, or the first adaptive one, or zero
    max_step: float
    max_steps: float
    steady: float
    tolerances: tuple[Any, ...]  # rtol for each part, then atol for each part
    segments: np.ndarray
    saving: Saving
    save_states: bool
    dense: bool
    event_rules: np.ndarray  # (direction, the occurrence that ends the run) for each event
    small_start: float  # atol shrinks with a start below this size

    @property
    def blind_step(self) -> float:
        return abs(self.t1 - self.t0) / BLIND_STEPS

    @property
    def direction(self) -> float:
        return -1.0 if self.t1 < self.t0 else 1.0


def segments(t0: float, t1: float, stops: np.ndarray | None, blur: float) -> np.ndarray:
    """Rows of (stop, earliest, latest): each stretch between stops, and its window of times.

    The window ends a few roundings short of a stop, so a field that jumps there is seen from
    this side only, however it compares the times. The stops themselves may be off by `blur`.
    """
    low, high = min(t0, t1), max(t0, t1)
    if stops is None or low == high:
        return np.array([[t1, low, high]])
    edges = np.unique(np.concatenate([[low, high], stops[(stops > low) & (stops < high)]]))
    margin = np.maximum(4 * EPSILON * np.abs(edges) + blur, 1e-300)
    for end in (0, -1):
        margin[end] *= (np.abs(stops - edges[end]) <= blur).any()
    middle = (edges[:-1] + edges[1:]) / 2
    window = (
        np.minimum(edges[:-1] + margin[:-1], middle),
        np.maximum(edges[1:] - margin[1:], middle),
    )
    if t1 > t0:
        return np.column_stack([edges[1:], *window])
    return np.column_stack([edges[:-1], *window])[::-1].copy()


def step_saving(save: str, steps: int | None, row_width: int, decades: float) -> Saving:
    """Rows at the ends of steps. `steps` is an upper bound, or None for adaptive steps.

    The span is `decades` powers of ten longer than the first fixed step.
    """
    if save == "final":
        return Saving()
    if save == "log":
        growth = 10 ** (1 / ROWS_PER_DECADE)
        capacity = FIRST_ROWS if steps is None else int(ROWS_PER_DECADE * decades) + 5
        return Saving(None, 1, growth, min(capacity, (steps or capacity) + 2))
    if save == "steps":
        return Saving(None, 1, 0.0, FIRST_ROWS if steps is None else steps + 2)
    rows = max(min(AUTO_ROWS, AUTO_BYTES // (8 * row_width)), 8)
    if steps is None:
        return Saving(None, 1, 0.0, 2 * round(rows / math.sqrt(2)) + 1, thins=True)
    stride = max(round(steps / rows), 1)
    return Saving(None, stride, 0.0, steps // stride + 3)
