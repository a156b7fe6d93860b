"""Run tasks on threads, on any `concurrent.futures` executor, or on a Dask client."""

import os
import pickle
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import lru_cache
from itertools import islice
from threading import Event
from typing import Any

from .stepping.driver import abandoned

MAX_IN_FLIGHT = 512
POLL_SECONDS = (0.001, 0.05)  # at first, and at most


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@lru_cache(maxsize=4)
def _unpickled(function: bytes) -> Callable[[Any], Any]:
    """A worker keeps the same objects from task to task, and with them their kernels."""
    return pickle.loads(function)


def _run_pickled(function: bytes, item: bytes) -> bytes:
    import cloudpickle

    return cloudpickle.dumps(_unpickled(function)(pickle.loads(item)))


def _submitter(function: Callable[[Any], Any], executor: Any) -> Callable[[Any], Any]:
    if not callable(getattr(executor, "submit", None)):
        raise TypeError(f"executor must be an Executor or a Dask Client, not {executor!r:.60}")
    if isinstance(executor, ThreadPoolExecutor):
        return lambda item: executor.submit(function, item)
    # Unlike pickle, it also sends the functions of a notebook or of __main__.
    import cloudpickle

    packed = cloudpickle.dumps(function)
    # Dask would take two calls with equal arguments for one.
    options = {"pure": False} if hasattr(executor, "scheduler_info") else {}
    return lambda item: executor.submit(_run_pickled, packed, cloudpickle.dumps(item), **options)


def as_finished(
    function: Callable[[Any], Any],
    items: Iterable[Any],
    executor: Any,
    while_waiting: Callable[[], None] = lambda: None,
) -> Iterator[tuple[int, Any]]:
    """(index, function(item)) as the tasks finish. On leaving early the rest are cancelled."""
    submit, waiting = _submitter(function, executor), enumerate(items)
    running: dict[int, Any] = {}
    pause = POLL_SECONDS[0]
    try:
        while True:
            running |= {i: submit(x) for i, x in islice(waiting, MAX_IN_FLIGHT - len(running))}
            if not running:
                return
            finished = [i for i, future in running.items() if future.done()]
            for i in finished:
                result = running.pop(i).result()
                yield (
                    i,
                    result if isinstance(executor, ThreadPoolExecutor) else pickle.loads(result),
                )
            while_waiting()
            pause = POLL_SECONDS[0] if finished else min(2 * pause, POLL_SECONDS[1])
            time.sleep(0 if finished else pause)
    finally:
        for future in running.values():
            future.cancel()


def run_all(
    function: Callable[[Any], Any],
    items: Iterable[Any],
    executor: Any = None,
    report: Callable[[int], None] = lambda _: None,
) -> list[Any]:
    """[function(item) for item in items], on the executor or else on a thread for each core.

    `report` is told now and then how many are done.
    """
    results: dict[int, Any] = {}
    with ExitStack() as stack:
        if executor is None:
            given_up = Event()  # Ctrl-C reaches the main thread only; this passes it on
            executor = ThreadPoolExecutor(available_cores(), "", abandoned.set, (given_up,))
            stack.callback(executor.shutdown, wait=False, cancel_futures=True)
            stack.callback(given_up.set)
        for i, result in as_finished(function, items, executor, lambda: report(len(results))):
            results[i] = result
    return [results[i] for i in range(len(results))]
