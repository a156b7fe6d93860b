"""One thread's memory for a plan, and the calls of the compiled loop on it."""

import itertools
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..jit import Layout
from ..jit.codegen.native import aligned_zeros, raise_pending
from . import compiled
from .course import Course
from .events import STACK_DEPTH
from .logs import Log, address
from .plan import Plan
from .records import (
    ACTIVE,
    BAD_START,
    FINISHED,
    FULL,
    JOB,
    LAST_ROW,
    NEXT_SAVE,
    PAUSED,
    RAISED,
    ROWS,
    SEAT_SIZE,
    SIGNAL,
    T0,
    WAKE,
    Orders,
    T,
)

SLICE_SECONDS = 0.02
SCALAR_ORDERS = len(Orders._fields) - 2
_owners = itertools.count()


class BadStart(Exception):
    """A member failed a check before its first step."""

    def __init__(self, member: int, complaint: str) -> None:
        super().__init__(complaint)
        self.member = member


def summary_width(plan: Plan) -> int:
    return LAST_ROW + row_width(plan, True)


def row_width(plan: Plan, save_states: bool) -> int:
    return 1 + plan.y.size * save_states + plan.measures.size + plan.peaks.size


class Runner:
    course: Any = None
    event_log: Log | None = None
    dense_log: Log | None = None

    def __init__(self, plan: Plan) -> None:
        self.plan, self.lanes, self.owner = plan, plan.lanes, next(_owners)
        self.advance = compiled.advance()
        self._jobs = np.zeros(1, JOB)
        self.job: Any = self._jobs[0]
        self.address = self.job["address"] = address(self._jobs)
        self.summary = np.zeros((1, summary_width(plan)))  # for a single run
        self.own_summary = self.summary[0]
        self.busy = self.fresh = False
        self._allocate()
        self._describe()
        self._y = self._views("origin", plan.y)
        self._params = self._views("params", plan.params)
        self._tolerances = self._views("orders", plan.orders)[SCALAR_ORDERS:]
        self._held: dict[str, Any] = {}  # the arrays whose addresses the job has

    def _allocate(self) -> None:
        plan, lanes, events = self.plan, self.lanes, len(self.plan.model.events)
        state, seat = plan.output("step").size, SEAT_SIZE + 2 * events
        work = max(kernel.work for kernel in plan.kernels.values())
        sizes = {
            "origin": plan.y.size, "params": plan.params.size, "orders": plan.orders.size,
            "state": state, "previous": state, "spare": plan.carried.size, "seats": seat,
            "anchors": plan.anchors.size, "sample": plan.y.size + 2, "query": 1,
            "measures": plan.output("measure").size, "checks": plan.output("check").size,
            "dense": plan.output("interpolant").size, "values": events,
            "scan_stack": (STACK_DEPTH + 6) * (1 + events) * bool(events),
            "work": -(-work // lanes),
        }  # fmt: skip
        starts = np.cumsum([0, *(size + 8 - size % 8 for size in sizes.values())]).tolist()
        self.memory = aligned_zeros(starts[-1] * lanes).reshape(-1, lanes)
        self.starts = dict(zip(sizes, starts, strict=False))
        self.buffers = {
            name: self.memory[at : at + sizes[name]] for name, at in self.starts.items()
        }
        for name, start in self.starts.items():
            self.job[name] = address(self.memory) + 8 * lanes * start
        self.job["window"] = self.job["params"] + 8 * lanes * plan.params.offsets[1][0]

    def _describe(self) -> None:
        plan, job = self.plan, self.job
        for name, kernel in plan.kernels.items():
            job[name] = kernel.address
        if plan.model.events:
            job["scan"] = compiled.scan().address
        counts = {
            "lanes": self.lanes, "y_size": plan.y.size, "carried_size": plan.carried.size,
            "peaks_at": plan.head.size - plan.peaks.size, "peak_count": plan.peaks.size,
            "casimir_count": plan.output("measure").size - plan.measures.size,
            "anchor_count": plan.anchors.size, "measure_count": plan.measures.size,
            "check_count": len(plan.complaints), "first_running_check": plan.running_checks.start,
            "running_checks": len(plan.running_checks) * plan.keeps_checking,
            "dense_size": max(plan.output("interpolant").size - 1, 0),
            "event_count": len(plan.model.events), "seat_size": len(self.buffers["seats"]),
            "summary_width": summary_width(plan), "roots_at_start": plan.features.scipy_rules,
        }  # fmt: skip
        for name, count in counts.items():
            job[name] = count

    def _views(self, buffer: str, layout: Layout) -> list[np.ndarray]:
        return layout.views(
            self.buffers[buffer][:, 0] if self.lanes == 1 else np.empty(layout.size)
        )

    def _store(
        self, buffer: str, views: list[np.ndarray], values: Sequence[Any], layout: Layout
    ) -> None:
        if self.lanes > 1:
            self.buffers[buffer][:] = layout.pack(tuple(values))[:, None]
            return
        for view, value in zip(views, values, strict=True):
            view[...] = value

    def _point_at(self, name: str, array: np.ndarray | None) -> None:
        if self._held.get(name) is not array:
            self._held[name] = array
            self.job[name] = 0 if array is None else address(array)

    # Setting up

    def load(self, y: Sequence[Any], params: Sequence[Any]) -> None:
        """The start and the parameters that every member has, unless `feed` replaces some."""
        self._store("origin", self._y, y, self.plan.y)
        self._store("params", self._params, params, self.plan.params)

    def steer(self, course: Course) -> None:
        if course is self.course:
            return
        self.course, job, saving = course, self.job, course.saving
        scalars = Orders(
            active=0, stop=0, wake_time=0, wake_steps=0, t0=course.t0, direction=course.direction,
            dt=course.dt, max_step=course.max_step,
            blind_step=course.blind_step, small_start=course.small_start, steady=course.steady,
            owner=self.owner, rtol=None, atol=None,
        )[:SCALAR_ORDERS]  # fmt: skip
        if self.lanes == 1:  # one assignment is much quicker than one for each
            self.buffers["orders"][:SCALAR_ORDERS, 0], scalars = scalars, ()
        self._store("orders", self._tolerances, scalars + course.tolerances, self.plan.orders)
        self._point_at("segments", course.segments)
        self._point_at("times", saving.times)
        self._point_at("event_rules", course.event_rules)
        job["segment_count"], job["max_steps"] = len(course.segments), course.max_steps
        job["time_count"] = 0 if saving.times is None else len(saving.times)
        job["growth"], job["stride"] = saving.growth, saving.stride
        job["save_states"] = course.save_states
        job["row_width"] = row_width(self.plan, course.save_states)

    def write_to(self, summaries: np.ndarray, rows: np.ndarray | None) -> None:
        """Begin a run with these results, one entry a member, and with empty logs."""
        job, plan = self.job, self.plan
        self.summaries, self.rows = summaries, rows
        self._point_at("summaries", summaries)
        self._point_at("rows", rows)
        job["row_capacity"] = 0 if rows is None else rows.shape[1]
        job["stride"], job["single"] = self.course.saving.stride, summaries is self.summary
        job["halt"] = job["resumes"] = job["parked_count"] = 0
        job["dense_log"], self.event_log, self.dense_log = 0, None, None
        if plan.model.events:
            self.event_log = Log(job, "event", 3 + plan.y.size)
        if self.course.dense:
            self.dense_log = Log(job, "dense", 3 + plan.dense.size)

    def feed(
        self,
        first: int,
        end: int,
        inputs: np.ndarray | None = None,
        targets: np.ndarray | None = None,
    ) -> None:
        """Run these members next. Row i of `inputs` goes to the entries `targets` of `memory`."""
        self._point_at("inputs", inputs)
        self._point_at("targets", targets)
        self.job["first_member"], self.job["end_member"] = first, end
        self.job["input_count"] = 0 if targets is None else len(targets)
        self.busy = self.fresh = True

    def forget_results(self) -> None:
        """Hold on to nothing of the run, so that its memory goes when its solution does."""
        self.summaries, self.rows = self.summary, None
        self.event_log = self.dense_log = None
        for name in ("summaries", "rows", "inputs"):
            if self._held.get(name) is not self.summary:
                self._held.pop(name, None)

    # Making room

    def reserve_rows(self, count: int) -> np.ndarray:
        """The rows, with room for at least `count` a member. Only a single run's can grow."""
        assert self.rows is not None
        if count > self.rows.shape[1]:
            old, self.rows = self.rows, np.empty((1, count, self.rows.shape[2]))
            self.rows[:, : old.shape[1]] = old
            self._point_at("rows", self.rows)
            self.job["row_capacity"] = count
        return self.rows

    def _make_room(self) -> None:
        job, rows = self.job, self.rows
        saves_steps = job["single"] and job["stride"]
        if rows is not None and saves_steps and self.summary[0, ROWS] >= rows.shape[1]:
            if self.course.saving.thins:
                self._thin(rows[0])
            else:
                self.reserve_rows(2 * rows.shape[1])
        elif self.dense_log and self.dense_log.is_full:
            self.dense_log.grow()
        elif self.event_log:
            self.event_log.grow()

    def _thin(self, rows: np.ndarray) -> None:
        """Their number is odd, so the last row stays."""
        peaks = rows[:, rows.shape[1] - self.plan.peaks.size :]
        peaks[2::2] = np.maximum(peaks[1::2], peaks[2::2])
        kept = self.summary[0, ROWS] = len(rows) // 2 + 1
        rows[:kept] = rows[::2]
        self.buffers["seats"][NEXT_SAVE] += self.job["stride"]
        self.job["stride"] *= 2

    # Running

    def proceed(self) -> None:
        """Work for about one slice of time; afterwards no lane is in the middle of anything."""
        plan, fresh, self.fresh = self.plan, self.fresh, False
        began = time.perf_counter()
        steps = plan.steps_per_slice
        reason = self.advance(self.address, steps, fresh)
        seconds = time.perf_counter() - began
        if reason == PAUSED or seconds > SLICE_SECONDS:
            plan.steps_per_slice = max(1, int(steps * min(8, SLICE_SECONDS / max(seconds, 1e-9))))
        self.settle(reason)

    def check_starts(self) -> None:
        """Only check the members that it was fed."""
        self.job["check_only"] = 1
        try:
            self.settle(self.advance(self.address, 0, True))
        finally:
            self.job["check_only"] = 0

    def settle(self, reason: int) -> None:
        while reason == FULL:
            self._make_room()
            reason = self.advance(self.address, 0, False)
        self.busy = reason != FINISHED
        if reason == RAISED:
            raise_pending()
        if reason == BAD_START:
            raise BadStart(int(self.job["culprit"]), self.complaint())
        assert reason in (FINISHED, PAUSED)

    def complaint(self) -> str:
        template = self.plan.complaints[self.job["culprit_check"]]
        return template.replace("{size:.3g}", f"{self.job['culprit_size']:.3g}")

    def state(self) -> np.ndarray:
        """The lanes' states; the loop swaps two buffers at each step."""
        swapped = self.job["state"] > self.job["previous"]
        return self.buffers["previous" if swapped else "state"]

    def active(self) -> np.ndarray:
        return self.buffers["orders"][ACTIVE] != 0

    def park(self) -> np.ndarray:
        """A row of (seat, state) for each member on its way: all that it needs to go on."""
        lanes = np.concatenate([self.buffers["seats"], self.state()[: self.plan.carried.size]])
        return lanes.T[self.active() & self.busy & (not self.fresh)]

    def resume(self, parked: np.ndarray, stride: int) -> None:
        """Keep the results that are there, and continue the parked members where they were."""
        self._point_at("parked", np.ascontiguousarray(parked))
        self.job["resumes"], self.job["parked_count"], self.job["stride"] = 1, len(parked), stride

    def halt(self) -> None:
        """End the members in the lanes where they are."""
        if self.busy and not self.fresh:
            signals = self.state()[SIGNAL]
            signals[self.active() & (signals == 0)] = WAKE
            self.job["halt"] = 1
            self.settle(self.advance(self.address, 0, False))

    def members_done(self) -> float:
        """Of those that it was last fed, counting parts of the running ones."""
        if not self.busy or self.fresh:
            return 0.0
        span = self.course.t1 - self.course.t0
        shares = (self.state()[T] - self.buffers["orders"][T0])[self.active()] / (span or 1.0)
        return float(self.job["next_member"] - self.job["first_member"] + (shares - 1).sum())
