"""Carry out one run of an arrangement."""

from time import perf_counter
from typing import Any

from .arrangement import Arrangement
from .solution import IntegrationError, Solution
from .stepping.dense import DenseOutput
from .stepping.driver import Driver
from .stepping.progress import Progress
from .stepping.records import FINISHED, NOT_TANGENT, ROWS, STATUS, SUCCESS
from .stepping.runner import BadStart, Runner


def begin(arrangement: Arrangement, runner: Runner) -> None:
    runner.write_to(runner.summary, arrangement.empty_rows(1))
    runner.feed(0, 1)


def run(
    arrangement: Arrangement, runner: Runner, lives: list[Any], compile_seconds: float
) -> Solution:
    """Run what `begin` has set up. A short run is one call of the compiled loop."""
    began = perf_counter()
    try:
        if arrangement.options.progress:
            _drive(arrangement, runner, None)
        elif reason := runner.advance(runner.address, arrangement.plan.steps_per_slice, True):
            _drive(arrangement, runner, reason)
    except KeyboardInterrupt as interrupt:
        runner.fresh = False
        runner.halt()
        seconds = compile_seconds, perf_counter() - began
        interrupt.solution = _solution(arrangement, runner, lives, *seconds)  # type: ignore[attr-defined]
        raise
    solution = _solution(arrangement, runner, lives, compile_seconds, perf_counter() - began)
    if solution._summary[STATUS] != SUCCESS:
        if solution._summary[STATUS] == NOT_TANGENT:
            solution._detail = f": {runner.complaint()}"
        if not solution.success and arrangement.options.on_failure == "raise":
            raise IntegrationError(solution)
    return solution


def _drive(arrangement: Arrangement, runner: Runner, reason: int | None) -> None:
    assert reason != FINISHED
    try:
        runner.busy, runner.fresh = True, reason is None
        if reason is not None:
            runner.settle(reason)
        with Progress(arrangement.options.progress, arrangement.contents.flow) as progress:
            Driver([runner], (), lambda *_: (None, None)).run([progress])
    except BadStart as refusal:
        raise ValueError(str(refusal)) from None


def _solution(
    arrangement: Arrangement, runner: Runner, lives: list[Any], *seconds: float
) -> Solution:
    summary, rows = runner.own_summary.copy(), runner.rows
    if rows is not None:
        count = int(summary[ROWS])
        rows = rows[0, :count] if 4 * count >= 3 * rows.shape[1] else rows[0, :count].copy()
    solution = Solution(arrangement.contents, summary, rows, *seconds)
    if runner.plan.features.interpolates:
        solution._events, steps = runner.log("event"), runner.log("dense")
        if steps is not None:
            solution._dense = DenseOutput(
                runner.plan, steps, runner.buffers["params"][:, 0].copy(), lives
            )
    return solution
