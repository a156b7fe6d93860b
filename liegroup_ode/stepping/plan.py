"""A plan: all the kernels of one model under one method, and the layouts of their buffers."""

from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ..jit import Layout, Program, Shelf, Slot, Tree, call, layout_of, rarely, tree_map
from ..jit.codegen.native import Kernel
from ..jit.host import LANES
from ..manifolds.algebra import Array
from ..manifolds.space import State
from ..methods.base import Method, Point, combine, largest
from ..methods.scipy_methods import SampledStepper, SciPy
from . import monitors
from .clocks import AdaptiveClock, FixedClock
from .model import Model, TracedField
from .records import GO, IN_DOUBT, STEADY_STATE, WAKE, Clock, Lane, Orders
from .scipy_clock import SciPyClock

CALM_STEPS = 3
# Of the whole state: how far `atol` shrinks with a part, and a part that counts as zero.
LEAST_PART, NO_PART = 1e-6, 1e-14


class Features(NamedTuple):
    """The options that change what is compiled. Numbers never do."""

    adaptive: bool
    monitor: bool
    check_start: bool
    interpolates: bool
    stops_when_steady: bool
    side_by_side: bool  # members may share vectors
    tolerances: tuple[bool, bool]  # whether rtol and atol have a value for each entry
    scipy_rules: bool  # SciPy's very steps, and a root at t0 counts


class Dense(NamedTuple):
    """All that is needed to evaluate the solution inside one step."""

    t: Array
    h: Array
    y: State
    data: Tree


class Plan:
    steps_per_slice = 1  # learnt as it runs

    def __init__(self, model: Model, method: Method, features: Features) -> None:
        self.model, self.features = model, features
        # A method that keeps the manifold would hide a flow that leaves it.
        self.keeps_checking = features.monitor and method.keeps_manifold
        helpers = [(form, space) for form, space, _ in model.helpers]
        self.stepper = method.stepper(model.space, helpers, features.adaptive)
        self.clock: Any = FixedClock()
        if isinstance(method, SciPy) and isinstance(self.stepper, SampledStepper):
            self.clock = SciPyClock(method, model, self.stepper, features.interpolates)
        elif features.adaptive and method.error_order is not None:
            self.clock = AdaptiveClock(method.error_order, features.scipy_rules)
        self.complaints: list[str] = []
        self.running_checks = range(0)
        self.idle_runners: list[Any] = []
        self._lay_out()

    def _lay_out(self) -> None:
        model, slots = self.model, self.model.space.slots
        self.y, self.params, time = layout_of(slots), model.params, layout_of(Slot())
        tolerances = (
            tuple(Slot(slot.shape if each else ()) for slot in slots)
            for each in self.features.tolerances
        )
        self.orders = layout_of(Orders(*[Slot()] * (len(Orders._fields) - 2), *tolerances))
        self.gauges = gauges = monitors.gauges(model)
        self.anchors, self.measures = gauges.anchors, gauges.measures
        drifts = tree_map(lambda slot: Slot(slot.shape), self.anchors.tree.invariants)
        self.peaks = layout_of(monitors.Peaks(Slot(), drifts) if self.features.monitor else ())
        clock = Clock(*[Slot()] * len(Clock._fields))
        scales = (Slot(),) * len(slots) * self.features.adaptive
        self.head = layout_of(Lane(clock, Point(slots, slots), scales, self.peaks.tree))

        start = Program(self._start, (self.orders, self.head, self.params))
        self.carried = start.output
        inputs = (self.orders, self.carried, self.params, self.anchors)
        step = Program(self._step, inputs, feedback=1)
        self.programs = {
            "start": start,
            "step": step,
            "measure": gauges.measure,
            "check": Program(self._check, gauges.inputs),
        }
        if self.features.interpolates:
            interpolant = Program(self._interpolant, (self.carried, step.output, self.params))
            self.dense = layout_of(interpolant.output.tree[0])
            self.programs["interpolant"] = interpolant
            self.programs["interpolate"] = Program(
                self._interpolate, (time, self.dense, self.params)
            )
        if model.events:
            self.programs["event_values"] = gauges.event_values
        if model.events and self.features.monitor:
            self.programs["event_peaks"] = gauges.peaks

    @cached_property
    def vectorizes(self) -> bool:
        return all(program.vectorizes for program in self.programs.values())

    @cached_property
    def lanes(self) -> int:
        return LANES if self.features.side_by_side and self.vectorizes else 1

    @cached_property
    def kernels(self) -> dict[str, Kernel]:
        return {name: program.kernel(self.lanes) for name, program in self.programs.items()}

    def output(self, name: str) -> Layout:
        return self.programs[name].output if name in self.programs else layout_of(())

    # The kernels

    def _start(self, orders: Orders, lane: Lane, params: Tree) -> Lane:
        """Begin a run, or begin again after a stop."""
        f = TracedField(self.model, params)
        lane = lane._replace(memory=self.stepper.begin(f, lane.clock.t, lane.point.y))
        if lane.atol_scales:
            scales = _atol_scales(lane.point.y, orders.small_start), lane.atol_scales
            lane = lane._replace(
                atol_scales=tree_map(partial(np.where, lane.clock.steps == 0), *scales)
            )
        lane = lane._replace(clock=lane.clock._replace(signal=GO))
        clock = self.clock.begin(f, _for_lane(orders, lane), lane)
        signal = np.where(clock.signal == GO, WAKE, clock.signal)
        return lane._replace(clock=_as_floats(clock, signal, f))

    def _step(self, orders: Orders, lane: Lane, params: Tree, anchors: Tree) -> Lane:
        f = TracedField(self.model, params)
        clock, attempt = self.clock.advance(f, self.stepper, _for_lane(orders, lane), lane)
        clock = clock._replace(steps=clock.steps + 1)
        end = tree_map(lambda new, old: new.astype(old.dtype), attempt.end, lane.point)
        peaks = lane.peaks
        if self.features.monitor:
            now = monitors.peaks_at(self.model, clock.t, end.y, params, anchors)
            peaks = tree_map(np.maximum, peaks, now)
        wanted = (orders.direction * clock.t >= orders.wake_time) | (
            clock.steps >= orders.wake_steps
        )
        signal = np.where(wanted, WAKE, GO)
        if self.keeps_checking and attempt.sample:
            (y, value), space = attempt.sample, self.model.space
            doubt = monitors.may_not_be_tangent(
                space, y, value, clock.taken, self.features.check_start
            )
            signal = np.where(doubt, IN_DOUBT, signal)
        if self.features.stops_when_steady:
            clock = _count_calm_steps(orders, clock, lane.point, end)
            signal = np.where(clock.calm_steps >= CALM_STEPS, STEADY_STATE, signal)
        signal = np.where(orders.active, np.where(clock.signal == GO, signal, clock.signal), GO)
        stages = attempt.stages if self.features.interpolates else None
        scales = lane.atol_scales and _outgrown(lane.atol_scales, end.y, orders.small_start)
        return Lane(_as_floats(clock, signal, f), end, scales, peaks, attempt.memory, stages)

    def _check(self, t: Array, y: State, params: Tree) -> Tree:
        """(size, limit) for each requirement on a start."""
        common = monitors.common_checks(self.model, self.features.check_start)
        pairs, f = call(common.program, t, y, params), TracedField(self.model, params)
        own = self.stepper.requirements(f, t, y, monitors.nearby(y))
        self.complaints = common.complaints + [requirement.complaint for requirement in own]
        self.running_checks = range(common.only_for_starts, len(self.complaints))
        return (*pairs, *monitors.sizes_and_limits(own))

    def _interpolant(self, old: Lane, new: Lane, params: Tree) -> tuple[Dense, Array]:
        f, t, h, y = TracedField(self.model, params), old.clock.t, new.clock.taken, old.point.y
        data = self.stepper.interpolant(f, t, h, y, new.point.y, new.stages)
        return Dense(t, h, y, data), 1.0 * f.calls

    def _interpolate(self, t: Array, dense: Dense, params: Tree) -> tuple[Array, State, Array]:
        f, theta = TracedField(self.model, params), (t - dense.t) / dense.h
        y = self.stepper.interpolate(f, dense.t, dense.h, dense.y, dense.data, theta)
        return t, tree_map(lambda new, old: new.astype(old.dtype), y, dense.y), 1.0 * f.calls


def _atol_scales(y: State, small_start: Array) -> tuple[Array, ...]:
    """A small part's field may hold the rounding of a large part, which no step can beat."""
    whole = largest(y)
    sizes = (
        np.where(x > NO_PART * whole, np.maximum(x, LEAST_PART * whole), whole)
        for x in tree_map(largest, y)
    )
    return tuple(np.where((x > 0) & (x < small_start), x / small_start, 1.0) for x in sizes)


def _outgrown(scales: tuple[Array, ...], y: State, small_start: Array) -> tuple[Array, ...]:
    """A seed of 1e-12 that has grown to 1 would otherwise be held to less than its rounding."""

    def grown() -> Tree:
        return tree_map(np.maximum, scales, _atol_scales(y, small_start))

    return rarely(np.min(np.stack(scales)) < 1, grown, scales)


def _for_lane(orders: Orders, lane: Lane) -> Orders:
    if not lane.atol_scales:
        return orders
    return orders._replace(atol=tree_map(np.multiply, orders.atol, lane.atol_scales))


def _count_calm_steps(orders: Orders, clock: Clock, start: Point, end: Point) -> Clock:
    """One slow step proves nothing: a flow may start from rest, or pass a turning point."""
    change = combine((1, -1, 1, -1), (end.y, start.y, end.low, start.low))
    rate, stands = largest(change) / abs(clock.taken), clock.signal == GO
    count = np.where((rate <= orders.steady) & (rate <= clock.rate), clock.calm_steps + 1, 0)
    return clock._replace(
        rate=np.where(stands, rate, clock.rate),
        calm_steps=np.where(stands, count, clock.calm_steps),
    )


def _as_floats(clock: Clock, signal: Array, f: TracedField) -> Clock:
    clock = clock._replace(signal=signal, evaluations=clock.evaluations + f.calls)
    return tree_map(lambda x: 1.0 * x, clock)


_plans: Shelf[Plan] = Shelf(256)


def plan_for(model: Model, method: Method, features: Features) -> Plan:
    return _plans.get((model, type(method), method.key, features), Plan, model, method, features)
