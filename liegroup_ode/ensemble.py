"""Many runs of one flow, on vector lanes and threads."""

import math
import os
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from .arrangement import Arrangement
from .binding import as_args, as_start
from .definition import Flow, Generators, Manifolds, as_flow
from .ensemble_solution import EnsembleSolution, member_rows
from .inputs import Batch
from .options import read_options, read_span
from .solution import IntegrationError
from .stepping.dense import DenseOutput
from .stepping.driver import Driver
from .stepping.progress import Progress
from .stepping.records import ROWS
from .stepping.runner import BadStart, summary_width

CHUNK_DOUBLES = 2**17  # of inputs, packed at a time


class Members:
    """The batches among the parts of y0 and the args, and the first member's values."""

    def __init__(self, flow: Flow, y0: Any, args: tuple[Any, ...]) -> None:
        several = isinstance(y0, tuple) or (
            isinstance(y0, list) and isinstance(flow.manifold, tuple)
        )
        parts = tuple(y0) if several else (y0,)
        self.parts = {i: x.values for i, x in enumerate(parts) if isinstance(x, Batch)}
        self.args = {i: x.values for i, x in enumerate(args) if isinstance(x, Batch)}
        lengths = {len(values) for values in (*self.parts.values(), *self.args.values())}
        if not lengths:
            raise ValueError("solve_ensemble needs a Batch in y0 or in args")
        if len(lengths) > 1:
            raise ValueError(f"every Batch must have the same length, not {sorted(lengths)}")
        self.count = lengths.pop()
        first = tuple(x.values[0] if isinstance(x, Batch) else x for x in parts)
        self.first_start = as_start(first if several else first[0], flow)
        if several and self.parts and not self.first_start.is_tuple:
            raise ValueError(f"y0 is one array on {flow.manifold!r}: give one Batch for all of it")
        self.first_args = tuple(x.values[0] if isinstance(x, Batch) else x for x in args)


class EnsembleRun:
    def __init__(self, arrangement: Arrangement, members: Members, workers: int) -> None:
        self.arrangement, self.members, plan = arrangement, members, arrangement.plan
        binding = arrangement.binding
        self.params, self.lives = binding.params()
        # (buffer, its layout, the leaf in it, every member's value)
        self.batches = [("origin", plan.y, i, values) for i, values in members.parts.items()]
        self.batches += [
            ("params", plan.params, binding.varying[i], x) for i, x in members.args.items()
        ]
        self.summaries = np.zeros((members.count, summary_width(plan)))
        self.rows = arrangement.empty_rows(members.count)
        workers = min(workers, math.ceil(members.count / plan.lanes))
        self.runners = [arrangement.take_runner() for _ in range(workers)]
        for runner in self.runners:
            runner.load(binding.start.parts, self.params)
            runner.write_to(self.summaries, self.rows)
        self.targets = np.concatenate([
            self.runners[0].starts[buffer] + np.arange(layout.size, dtype=float)[layout.spans[leaf]]
            for buffer, layout, leaf, _ in self.batches
        ])  # fmt: skip

    def chunks(self) -> Iterator[range]:
        """They shrink towards the end, so that the workers finish together."""
        count, lanes, workers = self.members.count, self.arrangement.plan.lanes, len(self.runners)
        first, most = 0, max(CHUNK_DOUBLES // max(len(self.targets), 1), 1)
        while first < count:
            share = count if workers == 1 else (count - first) / (4 * workers)
            end = min(first + lanes * math.ceil(min(share, most) / lanes), count)
            yield range(first, end)
            first = end

    def inputs(self, chunk: range) -> tuple[np.ndarray, np.ndarray]:
        columns = []
        for _, layout, leaf, values in self.batches:
            dtype = complex if layout.slots[leaf].kind == "c" else float
            block = np.ascontiguousarray(values[chunk.start : chunk.stop], dtype=dtype)
            columns.append(block.reshape(len(chunk), -1).view(float))
        return np.ascontiguousarray(np.hstack(columns)) if len(columns) > 1 else columns[
            0
        ], self.targets

    def check_starts(self) -> None:
        """All before the first step, so that a bad member costs no work."""
        runner = self.runners[0]
        try:
            for chunk in self.chunks():
                runner.feed(chunk.start, chunk.stop, *self.inputs(chunk))
                runner.check_starts()
        except BadStart as refusal:
            raise ValueError(f"member {refusal.member}: {refusal}") from None

    def run(self) -> None:
        arrangement = self.arrangement
        progress = Progress(arrangement.options.progress, arrangement.contents.flow)
        with progress, self._one_blas_thread():
            Driver(self.runners, self.chunks(), self.inputs).run([progress])

    def _one_blas_thread(self) -> AbstractContextManager[Any]:
        """Its threads would multiply with ours, and their number would change the last bits."""
        if self.arrangement.plan.vectorizes:
            return nullcontext()
        from threadpoolctl import threadpool_limits

        return threadpool_limits(1, "blas")

    def _log(self, name: str) -> np.ndarray | None:
        logs = [rows for runner in self.runners if (rows := runner.log(name)) is not None]
        if not logs:
            return None
        joined = np.concatenate(logs)
        return joined[np.argsort(joined[:, 0], kind="stable")]

    def solution(self, compile_seconds: float, run_seconds: float) -> EnsembleSolution:
        rows, counts, plan = self.rows, self.summaries[:, ROWS].astype(int), self.arrangement.plan
        if rows is not None:
            rows = rows if self.arrangement.contents.t_eval is not None else rows[:, : counts.max()]
            for member in np.flatnonzero(counts < rows.shape[1]):
                rows[member, counts[member] :] = np.nan
        events, steps, dense = self._log("event"), self._log("dense"), None
        if steps is not None:
            shared, lives = plan.params.pack(tuple(self.params)), self.lives
            varying = [
                (leaf, x.copy()) for buffer, _, leaf, x in self.batches if buffer == "params"
            ]

            def dense(member: int) -> DenseOutput:
                params = shared.copy()
                for leaf, values in varying:
                    plan.params.views(params)[leaf][...] = values[member]
                return DenseOutput(plan, member_rows(steps, member), params, lives)

        seconds = compile_seconds, run_seconds
        return EnsembleSolution(
            self.arrangement.contents, self.summaries, rows, *seconds, events, dense
        )


def _worker_count(workers: Any, arrangement: Arrangement) -> int:
    if workers is not None and (not isinstance(workers, (int, np.integer)) or workers < 1):
        raise ValueError(f"workers must be a positive integer, not {workers!r}")
    if arrangement.binding.slowest == "python" or not arrangement.method.takes_dt:
        return 1  # the interpreter runs one thread at a time, and side effects keep their order
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(workers or cores or 1)


def solve_ensemble(
    flow: Any,
    t_span: Any,
    y0: Any,
    *,
    args: Any = (),
    manifold: Manifolds | None = None,
    generator: Generators = None,
    linear: bool | None = None,
    workers: int | None = None,
    **options: Any,
) -> EnsembleSolution:
    """Integrate many members of one flow. It takes the arguments of `solve`, except as follows.

    Parameters
    ----------
    y0, args
        `y0`, any of its parts and any of the `args` may be a `Batch`. Several are zipped.
    save : str
        "final" by default. With adaptive steps "auto" and "log" save at times common to all.
    workers : int, optional
        The number of threads; all cores by default. The result does not depend on it.
    on_failure : {None, "return", "raise"}
        A member that fails stops alone. By default one warning counts the failures; "return" is
        silent, and "raise" raises for the first of them, after the others have run.

    Returns
    -------
    EnsembleSolution
    """
    flow = as_flow(flow, manifold, generator, linear)
    members, on_failure = Members(flow, y0, as_args(args)), options.get("on_failure")
    defaults = {"save": "final"} if options.get("t_eval") is None else {}
    arrangement = Arrangement(
        flow, read_span(t_span), members.first_start, members.first_args,
        read_options(defaults | options | {"on_failure": on_failure or "return"}),
        members=members.count, varying=tuple(members.args),
    )  # fmt: skip
    run = EnsembleRun(arrangement, members, _worker_count(workers, arrangement))
    compile_seconds, began = arrangement.compile_seconds(), time.perf_counter()
    run.check_starts()
    try:
        run.run()
    except KeyboardInterrupt as interrupt:
        interrupt.solution = run.solution(compile_seconds, time.perf_counter() - began)  # type: ignore[attr-defined]
        raise
    solution = run.solution(compile_seconds, time.perf_counter() - began)
    for runner in run.runners:
        arrangement.give_back(runner)
    report_failures(solution, on_failure)
    return solution


def report_failures(solution: EnsembleSolution, on_failure: str | None) -> None:
    failed = np.flatnonzero(~solution.success)
    if not len(failed) or on_failure == "return":
        return
    if on_failure == "raise":
        error = IntegrationError(solution[failed[0]])
        error.add_note(f"This is member {failed[0]}; `ensemble` has them all.")
        error.ensemble = solution  # type: ignore[attr-defined]
        raise error
    kinds = ", ".join(
        f"{n} {name}" for name, n in Counter(solution.status[failed].tolist()).items()
    )
    warnings.warn(
        f"{len(failed)} of {len(solution)} members failed ({kinds}); see `status`. "
        f"Member {failed[0]}: {solution[failed[0]].message}",
        RuntimeWarning,
        stacklevel=3,
    )
