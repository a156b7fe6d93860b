"""Carry out an ensemble, on vector lanes and threads or through an executor."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from .arrangement import Arrangement
from .checkpoint import Checkpoint
from .ensemble_solution import EnsembleSolution, member_rows
from .remote import as_finished
from .stepping.dense import DenseOutput
from .stepping.driver import Driver
from .stepping.logs import joined
from .stepping.progress import Progress
from .stepping.records import ROWS, RUNNING, STATUS
from .stepping.runner import BadStart, summary_width

CHUNK_DOUBLES = 2**17  # of inputs, packed at a time
REMOTE_TASKS = 256  # at least, if there are members enough
REMOTE_DOUBLES = 2**21  # of inputs and results in one task, at most


class _OneBlasThread:
    """Its threads would multiply with ours, and their number would change the last bits."""

    _lock, _users = threading.Lock(), 0
    _limits: Any = None

    @classmethod
    @contextmanager
    def held(cls) -> Iterator[None]:
        """The setting is the process's, so the last ensemble to finish puts it back."""
        from threadpoolctl import threadpool_limits

        with cls._lock:
            cls._limits = cls._limits if cls._users else threadpool_limits(1, "blas")
            cls._users += 1
        try:
            yield
        finally:
            with cls._lock:
                cls._users -= 1
                if not cls._users:
                    cls._limits.restore_original_limits()


class EnsembleRun:
    """`parts` and `args` hold the batches, by their position in y0 and in the args."""

    def __init__(
        self,
        arrangement: Arrangement,
        parts: dict[int, np.ndarray],
        args: dict[int, np.ndarray],
        workers: int,
    ) -> None:
        self.arrangement, plan, binding = arrangement, arrangement.plan, arrangement.binding
        self.params, self.lives = binding.params()
        # (buffer, its layout, the leaf in it, every member's value)
        self.batches = [("origin", plan.y, i, values) for i, values in parts.items()]
        self.batches += [("params", plan.params, binding.varying[i], x) for i, x in args.items()]
        self.count = len(self.batches[0][3])
        self.summaries = np.zeros((self.count, summary_width(plan)))
        self.rows = arrangement.empty_rows(self.count)
        workers = min(workers, math.ceil(self.count / plan.lanes))
        self.runners = [arrangement.take_runner() for _ in range(workers)]
        for runner in self.runners:
            runner.load(binding.start.parts, self.params)
            runner.write_to(self.summaries, self.rows)
        self.targets = np.concatenate([
            self.runners[0].starts[buffer] + np.arange(layout.size, dtype=float)[layout.spans[leaf]]
            for buffer, layout, leaf, _ in self.batches
        ])  # fmt: skip
        self.compile_seconds, self.began = arrangement.compile_seconds(), time.perf_counter()

    def chunks(self) -> Iterator[range]:
        """They shrink towards the end, so that the workers finish together."""
        lanes, workers = self.arrangement.plan.lanes, len(self.runners)
        first, most = 0, max(CHUNK_DOUBLES // max(len(self.targets), 1), 1)
        while first < self.count:
            share = self.count if workers == 1 else (self.count - first) / (4 * workers)
            end = min(first + lanes * math.ceil(min(share, most) / lanes), self.count)
            yield range(first, end)
            first = end

    def inputs(self, chunk: range) -> tuple[np.ndarray, np.ndarray]:
        columns = []
        for _, layout, leaf, values in self.batches:
            dtype = complex if layout.slots[leaf].kind == "c" else float
            block = np.ascontiguousarray(values[chunk.start : chunk.stop], dtype=dtype)
            columns.append(block.reshape(len(chunk), -1).view(float))
        return np.ascontiguousarray(np.hstack(columns)), self.targets

    def check_starts(self) -> None:
        """All before the first step, so that a bad member costs no work."""
        runner = self.runners[0]
        try:
            for chunk in self.chunks():
                runner.feed(chunk.start, chunk.stop, *self.inputs(chunk))
                runner.check_starts()
        except BadStart as refusal:
            raise ValueError(f"member {refusal.member}: {refusal}") from None

    def run(self, executor: Any = None, task: Any = None) -> EnsembleSolution:
        """With an executor, `task` solves the members whose batches it is given."""
        options = self.arrangement.options
        try:
            with ExitStack() as stack:
                progress = stack.enter_context(
                    Progress(options.progress, self.arrangement.contents.flow)
                )
                watchers: list[Any] = []
                if options.checkpoint:
                    checkpoint = Checkpoint(self.arrangement, [x for *_, x in self.batches])
                    checkpoint.restore(self.runners)
                    self.began -= checkpoint.earlier_seconds
                    watchers.append(
                        stack.enter_context(checkpoint.watching(self.runners, self.solution))
                    )
                if executor is not None:
                    self._run_remotely(executor, task, progress, watchers)
                else:
                    if not self.arrangement.plan.vectorizes:
                        stack.enter_context(_OneBlasThread.held())
                    Driver(self.runners, self.chunks(), self.inputs).run([progress, *watchers])
        except KeyboardInterrupt as interrupt:
            interrupt.solution = self.solution()  # type: ignore[attr-defined]
            raise
        solution = self.solution()
        for runner in self.runners:
            self.arrangement.give_back(runner)
        return solution

    def _run_remotely(
        self, executor: Any, task: Any, progress: Progress, watchers: Sequence[Callable[[], None]]
    ) -> None:
        left, lanes = (
            np.flatnonzero(self.summaries[:, STATUS] <= RUNNING),
            self.arrangement.plan.lanes,
        )
        width = (
            len(self.targets)
            + self.summaries[0].size
            + (0 if self.rows is None else self.rows[0].size)
        )
        size = lanes * math.ceil(min(len(left) / REMOTE_TASKS, REMOTE_DOUBLES / width) / lanes) or 1
        groups = [left[i : i + size] for i in range(0, len(left), size)]
        items = ([values[group] for *_, values in self.batches] for group in groups)
        first, done = self.runners[0], self.count - len(left)
        if log := first.event_log:  # unfinished members begin again
            log.replace(log.rows[~np.isin(log.rows[:, 0], left)])

        def look() -> None:
            progress.show(done / self.count)
            for watcher in watchers:
                watcher()

        for i, part in as_finished(task, items, executor, look):
            _, summary, rows, events, *_ = part.tables()
            self.summaries[groups[i]], done = summary, done + len(groups[i])
            if self.rows is not None:
                self.rows[groups[i], : rows.shape[1]] = rows
            if log:
                events[:, 0] = groups[i][events[:, 0].astype(int)]
                log.extend(events)

    def solution(self) -> EnsembleSolution:
        rows, counts = self.rows, self.summaries[:, ROWS].astype(int)
        contents = self.arrangement.contents
        if rows is not None:
            rows = rows if contents.t_eval is not None else rows[:, : counts.max()]
            rows[np.arange(rows.shape[1]) >= counts[:, None]] = np.nan
        seconds = self.compile_seconds, time.perf_counter() - self.began
        events = joined(runner.event_log for runner in self.runners)
        return EnsembleSolution(contents, self.summaries, rows, *seconds, events, self._dense())

    def _dense(self) -> Callable[[int], DenseOutput] | None:
        plan, steps = self.arrangement.plan, joined(runner.dense_log for runner in self.runners)
        if steps is None:
            return None
        shared, lives = plan.params.pack(tuple(self.params)), self.lives
        varying = [(i, x.copy()) for buffer, _, i, x in self.batches if buffer == "params"]

        def of_member(member: int) -> DenseOutput:
            params = shared.copy()
            for leaf, values in varying:
                plan.params.views(params)[leaf][...] = values[member]
            return DenseOutput(plan, member_rows(steps, member), params, lives)

        return of_member
