"""Carry out one run of an arrangement."""

from contextlib import ExitStack
from time import perf_counter
from typing import Any

import numpy as np

from .arrangement import Arrangement
from .checkpoint import Checkpoint
from .jit import tree_map
from .jit.backends.request import conform
from .solution import IntegrationError, Solution
from .stepping.dense import DenseOutput
from .stepping.driver import Driver
from .stepping.progress import Progress
from .stepping.records import FINISHED, NOT_TANGENT, ROWS, STATUS, SUCCESS, H
from .stepping.runner import BadStart, Runner


def begin(arrangement: Arrangement, runner: Runner) -> None:
    runner.write_to(runner.summary, arrangement.empty_rows(1))
    runner.feed(0, 1)


def run(arrangement: Arrangement, runner: Runner, lives: list[Any], compiling: float) -> Solution:
    """Run what `begin` has set up. A short run is one call of the compiled loop."""
    began, reason, options = perf_counter(), None, arrangement.options
    try:
        if not (options.progress or options.checkpoint):
            reason = runner.advance(runner.address, arrangement.plan.steps_per_slice, True)
        if reason != FINISHED:
            began = _drive(arrangement, runner, reason, compiling, began)
    except KeyboardInterrupt as interrupt:
        runner.halt()
        partial = _solution(arrangement, runner, lives, compiling, perf_counter() - began)
        interrupt.solution = partial  # type: ignore[attr-defined]
        raise
    solution = _solution(arrangement, runner, lives, compiling, perf_counter() - began)
    failed = runner.own_summary[STATUS] != SUCCESS and not solution.success
    if failed and options.on_failure == "raise":
        raise IntegrationError(solution) from _python_error(arrangement, runner, solution)
    return solution


def _python_error(arrangement: Arrangement, runner: Runner, solution: Solution) -> Exception | None:
    """Compiled code gives NaN where Python raises, as for math.sqrt(-1): find that exception."""
    binding, course = arrangement.binding, arrangement.course
    if solution.status != "not_finite" or binding.slowest != "unrolled":
        return None
    t, y = solution.t_final, tree_map(np.copy, solution.final)
    h = min(max(runner.state()[H, 0], 1e-9 * abs(t)), abs(course.t1 - t)) * course.direction
    try:
        with np.errstate(all="ignore"):
            value = binding.flow(t, y, *binding.args.value)
            if not any(part.generator for part in binding.space.parts):
                slope = conform(value, binding.states.tree, solution.flow)
                y = tree_map(lambda x, rate: x + h * rate, solution.final, slope)
            binding.flow(t + h, y, *binding.args.value)
    except Exception as error:
        return error
    return None


def _drive(
    arrangement: Arrangement, runner: Runner, reason: int | None, compiling: float, began: float
) -> float:
    """Go on from a call that returned `reason`. Returns `began`, less any time before a resume."""
    runner.busy, runner.fresh = True, reason is None
    try:
        if reason is not None:
            runner.settle(reason)
        with ExitStack() as stack:
            progress = Progress(arrangement.options.progress, arrangement.contents.flow)
            watchers: list[Any] = [stack.enter_context(progress)]
            if arrangement.options.checkpoint:
                runner.check_starts()
                runner.summary[:] = 0
                runner.feed(0, 1)
                checkpoint = Checkpoint(arrangement)
                checkpoint.restore([runner])
                began -= checkpoint.earlier_seconds

                def so_far() -> Solution:
                    return _solution(arrangement, runner, [], compiling, perf_counter() - began)

                watchers.append(stack.enter_context(checkpoint.watching([runner], so_far)))
            Driver([runner]).run(watchers)
    except BadStart as refusal:
        raise ValueError(str(refusal)) from None
    return began


def _solution(
    arrangement: Arrangement, runner: Runner, lives: list[Any], compiling: float, running: float
) -> Solution:
    summary, rows = runner.own_summary.copy(), runner.rows
    if rows is not None:
        count = int(summary[ROWS])
        rows = rows[0, :count] if 4 * count >= 3 * rows.shape[1] else rows[0, :count].copy()
    events, dense, detail = runner.event_log.rows if runner.event_log else None, None, ""
    if runner.dense_log:
        params = runner.buffers["params"][:, 0].copy()
        dense = DenseOutput(runner.plan, runner.dense_log.rows, params, lives)
    if runner.plan.keeps_checking and summary[STATUS] == NOT_TANGENT and runner.job["culprit_size"]:
        detail = f": {runner.complaint()}"
    return Solution(arrangement.contents, summary, rows, compiling, running, events, dense, detail)
