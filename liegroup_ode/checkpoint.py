"""Checkpoints: the results so far, and the members that are on their way, in one file."""

import json
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from . import storage
from .arrangement import Arrangement
from .fingerprint import earlier_fingerprint, fingerprint
from .options import positive
from .signal_stops import NO_STOPS
from .solution import Results
from .stepping.course import segments
from .stepping.logs import joined
from .stepping.records import (
    EVALUATIONS,
    LAST_ROW,
    MEMBER,
    REACH,
    REJECTED,
    RUNNING,
    STATUS,
    STEPS,
    TOTAL_EVALUATIONS,
    TOTAL_REJECTED,
    TOTAL_STEPS,
    T,
    Y,
)
from .stepping.runner import Runner


class Checkpoint:
    def __init__(self, arrangement: Arrangement, batches: Sequence[np.ndarray] = ()) -> None:
        if not arrangement.method.takes_dt:
            raise ValueError(f"checkpoint= cannot hold the state of {arrangement.method.name}")
        self.path = Path(arrangement.options.checkpoint)
        self.seconds = positive(
            "checkpoint_seconds", arrangement.options.checkpoint_seconds, zero=True
        )
        self.arrangement, self.inputs = arrangement, fingerprint(arrangement, batches)
        self.parked: dict[int, np.ndarray] = {}
        self.earlier_seconds = 0.0

    def restore(self, runners: Sequence[Runner]) -> None:
        """Put what the file holds, if there is one, into runners that are ready to begin."""
        if not self.path.exists():
            return
        tables, extra, version = storage.read(self.path)
        if "resume/inputs" not in extra:
            raise ValueError(
                f"{self.path} is a saved solution, not a checkpoint; it is left as it is"
            )
        saved = json.loads(str(extra["resume/inputs"]))
        changed = [
            name for name, digest in self.inputs.items() if saved.get(name, digest) != digest
        ]
        if changed and not self._continues_as_before(runners, {x: saved[x] for x in changed}):
            raise ValueError(
                f"the checkpoint {self.path} is from a run that differs in {', '.join(changed)}; "
                "it is left as it is, so delete it or choose another path"
            )
        first, parked = runners[0], extra["resume/parked"]
        if version == 1:
            parked = _from_format_1(parked, first)
        first.summaries[...] = tables.summary
        if tables.rows is not None:
            count = tables.rows.shape[-2]
            first.reserve_rows(count)[:, :count] = tables.rows
        saved_logs = tables.events, extra.get("resume/dense")
        for log, rows in zip((first.event_log, first.dense_log), saved_logs, strict=True):
            if log and rows is not None:
                log.replace(rows)
        for runner in runners:
            runner.resume(parked, int(extra["resume/stride"]))
        self.parked = {int(row[MEMBER]): row for row in parked}
        self.earlier_seconds = tables.seconds[1]

    def _continues_as_before(self, runners: Sequence[Runner], saved: dict[str, str]) -> bool:
        """Release 0.1 compiled fewer flows, and found no stops for a read such as u(t % 3)."""
        course = self.arrangement.course
        given = [np.ravel(times) for times in self.arrangement.given_stops if times is not None]
        stretches = segments(course.t0, course.t1, np.concatenate(given) if given else None, 0.0)
        if not saved.items() <= earlier_fingerprint(self.arrangement, stretches).items():
            return False
        if "tstops" in saved:
            # The rows of an ensemble cannot grow to suit another number of steps.
            if self.arrangement.binding.stops is NO_STOPS or (
                course.saving.stride and not runners[0].job["single"]
            ):
                return False
            for runner in runners:
                runner.steer(course._replace(segments=stretches))
        self.inputs |= saved
        return True

    def _write(self, runners: Sequence[Runner], results: Callable[[], Results]) -> None:
        first = runners[0]
        self.parked |= {int(row[MEMBER]): row for runner in runners for row in runner.park()}
        self.parked = {
            i: x for i, x in self.parked.items() if first.summaries[i, STATUS] == RUNNING
        }
        for member, row in self.parked.items():  # so that `load` shows where each one is
            state, summary = row[first.job["seat_size"] :], first.summaries[member]
            summary[[TOTAL_STEPS, TOTAL_REJECTED, TOTAL_EVALUATIONS]] = state[
                [STEPS, REJECTED, EVALUATIONS]
            ]
            last, size = summary[LAST_ROW:], first.plan.y.size
            last[0], last[1 : 1 + size] = state[T], state[Y : Y + size]
            last[1 + size :][: first.plan.measures.size] = np.nan
        width = first.job["seat_size"] + first.job["carried_size"]
        extra = {
            "resume/inputs": np.array(json.dumps(self.inputs)),
            "resume/parked": np.reshape(list(self.parked.values()), (-1, width)),
            "resume/stride": first.job["stride"],
        }
        if (steps := joined(runner.dense_log for runner in runners)) is not None:
            extra["resume/dense"] = steps
        storage.write(results().tables(), self.path, extra)

    @contextmanager
    def watching(
        self, runners: Sequence[Runner], results: Callable[[], Results]
    ) -> Iterator[Callable[..., None]]:
        """Gives a watcher that writes on the timer and on a signal; it also writes at the end."""
        received: list[int] = []
        due = time.monotonic() + self.seconds

        def write() -> None:
            try:
                self._write(runners, results)
            except OSError as error:  # the run itself is worth more than this one checkpoint
                warnings.warn(f"the checkpoint {self.path} was not updated: {error}", stacklevel=2)

        def watcher(*_: Any) -> None:
            nonlocal due
            if received or time.monotonic() >= due:
                write()
                due = time.monotonic() + self.seconds
            while received:
                _pass_on(received.pop(), previous)

        # A signal only leaves a note: the file is written when no lane is in mid-step.
        numbers = (
            (signal.SIGINT, signal.SIGTERM)
            if threading.current_thread() is threading.main_thread()
            else ()
        )
        previous = {
            n: h for n in numbers if (h := signal.getsignal(n)) not in (None, signal.SIG_IGN)
        }
        for number in previous:
            signal.signal(number, lambda number, _frame: received.append(number))
        try:
            if not self.path.exists():
                self._write(runners, results)  # a path that cannot be written fails now, not later
            yield watcher
            due = 0.0
            watcher()
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)


def _from_format_1(parked: np.ndarray, runner: Runner) -> np.ndarray:
    """It had no reach in the seat, and one factor on atol for all parts: the clock's entry 11."""
    plan, seat_size = runner.plan, runner.job["seat_size"]
    parked = np.insert(parked, REACH, 0.0, axis=1)
    factor, parked = parked[:, [seat_size + 11]], np.delete(parked, seat_size + 11, axis=1)
    before, after = np.hsplit(parked, [seat_size + Y + 2 * plan.y.size])
    return np.hstack([before, factor.repeat(len(plan.head.tree.atol_scales), axis=1), after])


def _pass_on(number: int, handlers: dict[Any, Any]) -> None:
    """Let the signal do what it would have done."""
    ours = signal.signal(number, handlers[number])
    signal.raise_signal(number)
    signal.signal(number, ours)
