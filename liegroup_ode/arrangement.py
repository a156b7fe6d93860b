"""Check and compile everything that one kind of solve needs."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from .binding import Binding
from .definition import Flow
from .jit.codegen.native import Compilations
from .methods.registry import default_method, get_method
from .options import (
    DEFAULT_ATOL,
    Options,
    common_times,
    fixed_step,
    read_t_eval,
    require_memory,
    set_course,
    tolerance,
)
from .starts import Start
from .stepping.driver import stop_if_abandoned
from .stepping.plan import Features, plan_for
from .stepping.runner import Runner, row_width, summary_width
from .storage import Contents

KEPT_RUNNER_BYTES = 2**22


class Arrangement:
    """A problem under one set of options. `members` is None for a single run."""

    def __init__(
        self,
        flow: Flow,
        span: tuple[float, float],
        start: Start,
        args: tuple[Any, ...],
        options: Options,
        suggested_dt: float | None = None,
        tstops: Any = None,
        members: int | None = None,
        varying: Sequence[int] = (),
    ) -> None:
        self._began, self._compilations = time.perf_counter(), Compilations.count
        stop_if_abandoned()
        method = None if options.method is None else get_method(options.method)
        self.binding = binding = Binding(flow, span, start, args, options.backend, varying)
        self.method = method = method or default_method(binding.space, options.dt is None)
        if method.needs_linear_flow and not flow.linear:
            raise ValueError(f"method {method.name!r} is for flows declared with linear=True")
        dt = fixed_step(options, method, span, suggested_dt)
        if members is not None and dt is None:
            options = common_times(options, span)
        if options.t_eval is not None:
            options = options._replace(t_eval=read_t_eval(options.t_eval, span))
        rtol_each, rtol = tolerance("rtol", options.rtol, start)
        atol_each, atol = tolerance(
            "atol", DEFAULT_ATOL if options.atol is None else options.atol, start
        )

        length = span[1] - span[0]
        trial_step = length if dt is None or dt > abs(length) else dt if length > 0 else -dt
        model = binding.complete(method, [event.function for event in options.events], trial_step)
        logs = bool(options.events or options.dense_output)
        features = Features(
            dt is None, bool(options.monitor), bool(options.check_start),
            logs or options.t_eval is not None, options.steady_state is not None,
            members is not None and not logs, (rtol_each, atol_each), options.scipy_rules,
        )  # fmt: skip
        self.options, self.plan = options, plan_for(model, method, features)
        self.row_width = row_width(self.plan, bool(options.save_states))
        heard = binding.stops if options.signal_stops is None else options.signal_stops
        self.given_stops = (options.tstops, tstops)
        stops = (*self.given_stops, heard.times)
        self.course = set_course(options, span, dt, rtol + atol, stops, heard.blur, self.row_width)
        doubles = self.course.saving.capacity * self.row_width + summary_width(self.plan)
        advice = "use save='final', save_states=False or a shorter t_eval"
        if options.dense_output and dt is not None:
            doubles += int(abs(length) / dt) * self.plan.dense.size
            advice = "give t_eval in place of dense_output"
        require_memory((members or 1) * doubles, advice)
        self.contents = Contents(
            flow.name, method.name, binding.slowest, span, binding.states, self.plan.measures,
            self.plan.peaks, tuple(flow.invariants), tuple(flow.observables), len(options.events),
            bool(options.save_states), options.t_eval,
        )  # fmt: skip

    def compile_seconds(self) -> float:
        """The time since the set-up began, if anything was compiled in it."""
        return (
            0.0 if Compilations.count == self._compilations else time.perf_counter() - self._began
        )

    def take_runner(self) -> Runner:
        try:
            runner = self.plan.idle_runners.pop()
        except IndexError:
            runner = Runner(self.plan)
        runner.steer(self.course)
        return runner

    def give_back(self, runner: Runner) -> None:
        if runner.memory.nbytes <= KEPT_RUNNER_BYTES:
            runner.forget_results()
            self.plan.idle_runners.append(runner)

    def empty_rows(self, members: int) -> np.ndarray | None:
        saving = self.course.saving
        if saving.times is None and not saving.stride:
            return None
        return np.empty((members, saving.capacity, self.row_width))
