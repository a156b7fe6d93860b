"""The result of a solve, as views of the rows that the loop wrote."""

import os
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .jit import Layout, Tree
from .stepping.records import (
    EPSILON,
    LAST_ROW,
    ROWS,
    STATUS,
    STATUS_NAMES,
    TOTAL_EVALUATIONS,
    TOTAL_REJECTED,
    TOTAL_STEPS,
)
from .storage import Contents, Tables, write

SUCCESSES = ("success", "event", "steady_state")
MESSAGES = {
    "success": "reached the end of t_span",
    "event": "stopped at a terminal event at t = {t:.10g}",
    "steady_state": "reached a steady state at t = {t:.10g}",
    "not_finite": "the state or the field is no longer finite after t = {t:.10g}; the step may be "
    "too large for the method, or the field undefined there",
    "step_too_small": "the step became too small at t = {t:.10g}; the solution may blow up there, "
    "or the field may jump, which tstops would mark",
    "not_converged": "the implicit equations of the step from t = {t:.10g} did not converge; use "
    "a smaller dt, or 'scipy:Radau' for a stiff problem",
    "max_steps": "the budget of max_steps was spent at t = {t:.10g}; raise it, or loosen the "
    "tolerances",
    "not_tangent": "the flow does not keep to its manifold, or to what the method needs, at "
    "t = {t:.10g}",
    "interrupted": "interrupted at t = {t:.10g}",
    "running": "not finished: it has reached t = {t:.10g}",
    "pending": "not started",
}


@dataclass(frozen=True)
class Stats:
    """The cost of a run. In an ensemble the three counts have an entry for each member.

    Attributes
    ----------
    steps, rejected, evaluations : int
        Accepted steps, rejected ones, and calls of the flow.
    backend : {"unrolled", "numba", "python"}
    compile_seconds, run_seconds : float
        The first is exactly 0 if nothing was compiled.
    """

    steps: Any
    rejected: Any
    evaluations: Any
    backend: str
    compile_seconds: float
    run_seconds: float


@lru_cache(maxsize=512)
def _final_reader(states: Layout) -> Any:
    """A quick `states.unpack` of one summary, since inner loops ask for little else."""
    span = slice(LAST_ROW + 1, LAST_ROW + 1 + states.size)
    if any(slot.kind == "c" or not slot.shape for slot in states.slots):
        return lambda summary: states.unpack(summary[span])
    places = [
        (slice(span.start + at.start, span.start + at.stop), slot.shape)
        for at, slot in zip(states.spans, states.slots, strict=True)
    ]
    if isinstance(states.tree, tuple):
        return lambda summary: tuple([summary[at].reshape(shape) for at, shape in places])
    shape = states.slots[0].shape
    return (
        (lambda summary: summary[span])
        if len(shape) == 1
        else lambda summary: summary[span].reshape(shape)
    )


class Results:
    """What a run and an ensemble have in common; an ensemble's arrays have the member first."""

    _detail = ""  # pickles of 0.1 lack it

    def __init__(
        self,
        contents: Contents,
        summary: np.ndarray,
        rows: np.ndarray | None,
        compile_seconds: float,
        run_seconds: float,
        events: np.ndarray | None = None,
        dense: Any = None,
        detail: str = "",
    ) -> None:
        self._contents, self._summary, self._saved, self._detail = contents, summary, rows, detail
        self._seconds, self._events, self._dense = (compile_seconds, run_seconds), events, dense

    @property
    def _rows(self) -> np.ndarray:
        return self._summary[..., None, LAST_ROW:] if self._saved is None else self._saved

    def _tail(self, rows: np.ndarray) -> tuple[Tree, Tree]:
        """The measures and the peaks in these rows."""
        measures, peaks = self._contents.measures, self._contents.peaks
        end = rows.shape[-1] - peaks.size
        return measures.unpack(rows[..., end - measures.size : end]), peaks.unpack(rows[..., end:])

    def _by_invariant(self, peaks: Tree) -> dict[str, Any] | None:
        return dict(zip(self._contents.invariants, peaks.drifts, strict=True)) if peaks else None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything but the dense output to a .npz file, which `load` or NumPy opens."""
        write(self.tables(), path)

    def tables(self) -> Tables:
        """The raw results, as the loop wrote them and files hold them."""
        arrays = self._summary, self._saved, self._events
        return Tables(self._contents, *arrays, self._seconds, self._detail)

    @property
    def flow(self) -> str:
        return self._contents.flow

    @property
    def method(self) -> str:
        return self._contents.method

    @property
    def t_span(self) -> tuple[float, float]:
        return self._contents.t_span

    @cached_property
    def y(self) -> Tree:
        states = self._contents.states
        if not self._contents.save_states:
            return None
        return states.unpack(self._rows[..., 1 : 1 + states.size])

    @property
    def t_final(self) -> Any:
        return self._summary[..., LAST_ROW][()]

    @property
    def defect(self) -> np.ndarray:
        return self._tail(self._rows)[0].defect

    @property
    def final_defect(self) -> Any:
        return self._tail(self._summary)[0].defect

    @cached_property
    def observed(self) -> dict[str, np.ndarray]:
        measures, contents = self._tail(self._rows)[0], self._contents
        values = (*measures.invariants, *measures.observables)
        return dict(zip(contents.invariants + contents.observables, values, strict=True))

    @property
    def max_defect(self) -> Any:
        peaks = self._tail(self._summary)[1]
        return peaks.defect if peaks else None

    @property
    def max_drift(self) -> dict[str, Any] | None:
        return self._by_invariant(self._tail(self._summary)[1])

    @property
    def peak_defect(self) -> np.ndarray | None:
        peaks = self._tail(self._rows)[1]
        return peaks.defect if peaks else None

    @property
    def peak_drift(self) -> dict[str, np.ndarray] | None:
        return self._by_invariant(self._tail(self._rows)[1])

    @property
    def stats(self) -> Stats:
        counts = self._summary[..., [TOTAL_STEPS, TOTAL_REJECTED, TOTAL_EVALUATIONS]].astype(
            np.int64
        )
        columns = counts.tolist() if counts.ndim == 1 else counts.T
        return Stats(columns[0], columns[1], columns[2], self._contents.backend, *self._seconds)


class Solution(Results):
    """The result of `solve`.

    Attributes
    ----------
    t : ndarray
        The saved times.
    y
        The states at those times: it has the structure of ``y0``, with time as the first axis of
        each array. None with ``save_states=False``.
    final, t_final, final_defect
        The state, time and defect where the run ended, whatever was saved.
    defect : ndarray
        The distance from the manifold at the saved times: the largest of any part or copy.
    observed : dict
        Each observable and invariant at the saved times.
    max_defect, max_drift
        The peak over all steps of the defect, and (in a dict) of each invariant's distance from
        its first value, entry by entry. None with ``monitor=False``.
    peak_defect, peak_drift
        The same peaks, over the steps from each saved time back to the one before.
    t_events, y_events : list
        For each event, the times of its roots and the states there.
    status : str
        "success", "event" or "steady_state" for a run that ended well; else the kind of failure.
    success : bool
    message : str
    stats : Stats
    flow, method : str
    """

    @property
    def t(self) -> np.ndarray:
        wanted = self._contents.t_eval
        return self._rows[:, 0] if wanted is None else wanted[: int(self._summary[ROWS])].copy()

    @property
    def final(self) -> Tree:
        return _final_reader(self._contents.states)(self._summary)

    @property
    def status(self) -> str:
        return STATUS_NAMES[int(self._summary[STATUS])]

    @property
    def success(self) -> bool:
        return self.status in SUCCESSES

    @property
    def message(self) -> str:
        return MESSAGES[self.status].format(t=self.t_final) + self._detail

    def _roots(self) -> list[np.ndarray]:
        events = self._events
        return (
            []
            if events is None
            else [events[events[:, 1] == k] for k in range(self._contents.event_count)]
        )

    @property
    def t_events(self) -> list[np.ndarray]:
        return [rows[:, 2] for rows in self._roots()]

    @property
    def y_events(self) -> list[Tree]:
        return [self._contents.states.unpack(rows[:, 3:]) for rows in self._roots()]

    @property
    def dense_output(self) -> Any:
        """The logged steps behind ``sol(t)``, or None."""
        return self._dense

    def __call__(self, t: ArrayLike) -> Tree:
        """The state at a time or at an array of times; this needs ``dense_output=True``."""
        if self._dense is None:
            raise ValueError("sol(t) needs a run with dense_output=True; files do not keep it")
        times, (low, high) = np.asarray(t, dtype=float), sorted((self.t_span[0], self.t_final))
        slack = 4 * EPSILON * max(abs(low), abs(high))
        if not ((times >= low - slack) & (times <= high + slack)).all():
            raise ValueError(f"t must lie in the part that was solved, from {low} to {high}")
        states = self._contents.states
        if len(self._dense.steps):
            flat = self._dense(np.clip(times, low, high).ravel())
        else:
            flat = np.tile(self._summary[LAST_ROW + 1 :][: states.size], (times.size, 1))
        return states.unpack(flat.reshape(*times.shape, states.size))

    def __repr__(self) -> str:
        return (
            f"<Solution of {self.flow} by {self.method}: {self.message}; "
            f"{self.stats.steps} steps, {len(self.t)} saved>"
        )


class IntegrationError(RuntimeError):
    """A run that could not be finished.

    Attributes
    ----------
    status : str
        "not_finite", "step_too_small", "not_converged", "max_steps" or "not_tangent".
    t : float
        The time reached.
    solution : Solution
        The good part.
    """

    def __init__(self, solution: Solution) -> None:
        super().__init__(solution)
        self.solution, self.status, self.t = solution, solution.status, float(solution.t_final)

    def __str__(self) -> str:
        return f"{self.solution.flow} under {self.solution.method}: {self.solution.message}"
