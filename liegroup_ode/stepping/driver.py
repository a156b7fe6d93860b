"""Keep runners busy until all members are done, with pauses for Ctrl-C and for watchers."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from typing import Protocol

import numpy as np

from .runner import Runner

ROUND_SECONDS = 0.25

# In a thread that works for another: set once that one no longer wants the result.
abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)

Inputs = Callable[[range], tuple[np.ndarray, ...]]


def stop_if_abandoned() -> None:
    if (given_up := abandoned.get()) and given_up.is_set():
        raise KeyboardInterrupt


class Watcher(Protocol):
    """Called between rounds, while no runner works, and once at the end."""

    def __call__(self, driver: "Driver") -> None: ...


class Driver:
    """`inputs(chunk)` gives the arguments of `Runner.feed` for a chunk of members."""

    def __init__(
        self, runners: Sequence[Runner], chunks: Iterable[range] = (), inputs: Inputs = lambda _: ()
    ) -> None:
        self.runners, self._chunks, self._inputs = runners, iter(chunks), inputs
        self.finished = False
        self._done = 0
        self._lock = threading.Lock()
        self._stopping = False

    def share_done(self) -> float:
        running = sum(runner.members_done() for runner in self.runners)
        return (self._done + running) / len(self.runners[0].summaries)

    def _work(self, runner: Runner, deadline: float) -> bool:
        """Work until the deadline; false once there is nothing left for this runner."""
        try:
            while not self._stopping:
                if not runner.busy:
                    with self._lock:
                        chunk = next(self._chunks, None)
                    if chunk is None:
                        return False
                    runner.feed(chunk.start, chunk.stop, *self._inputs(chunk))
                runner.proceed()
                if not runner.busy:
                    with self._lock:
                        self._done += int(runner.job["end_member"] - runner.job["first_member"])
                if time.perf_counter() >= deadline:
                    break
        except BaseException:
            self._stopping = True
            raise
        return True

    def run(self, watchers: Sequence[Watcher] = ()) -> None:
        """After Ctrl-C the results hold all that was computed."""
        try:
            self._rounds(watchers)
        except KeyboardInterrupt:
            for runner in self.runners:
                with suppress(Exception):  # an observable may raise; the rows so far still stand
                    runner.halt()
            raise

    def _rounds(self, watchers: Sequence[Watcher]) -> None:
        first, *others = self.runners
        with ExitStack() as stack:
            pool = stack.enter_context(ThreadPoolExecutor(len(others))) if others else None
            stack.callback(setattr, self, "_stopping", True)
            while not self.finished:
                deadline = time.perf_counter() + ROUND_SECONDS
                futures = [pool.submit(self._work, runner, deadline) for runner in others if pool]
                more = self._work(first, deadline)
                wait(futures)
                self.finished = not any([more, *(future.result() for future in futures)])
                for watcher in watchers:
                    watcher(self)
                stop_if_abandoned()
