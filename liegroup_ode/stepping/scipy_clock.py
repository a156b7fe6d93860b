"""SciPy's solvers as the step control, on the compiled field, with guards around their faults."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from ..jit import Slot, Tree, call, layout_of
from ..jit.backends.python import python_kernel
from ..jit.codegen.native import Kernel
from ..methods.base import Attempt, Point, Stepper
from ..methods.scipy_methods import SampledStepper, SciPy
from .clocks import MIN_FACTOR, all_finite, counted, smallest_step
from .model import Model, TracedField, velocity_program
from .records import EPSILON, GO, NOT_FINITE, RETRY, STEP_TOO_SMALL, Clock, Lane, Orders


class _NotFinite(Exception):
    """Raised through an implicit solver, which would crash on such a value or return it."""


class _Session:
    """One SciPy solver, from one stop to the next. It sees a complex state as a real one."""

    def __init__(self, kind: Any, field: Kernel, size: int, params: np.ndarray) -> None:
        self.kind = kind
        self.explicit = hasattr(self.kind, "n_stages")  # these reject a NaN by themselves
        self.t, self.y, self.slope = np.zeros(1), *np.zeros((2, size))
        self.evaluate = field.bind([self.t, self.y, params.copy()], self.slope)
        self.calls = 0
        self.solver: Any = None

    def field(self, t: float, y: np.ndarray) -> np.ndarray:
        self.t[0], self.y[:] = t, y
        self.calls += 1
        self.evaluate()
        if not (self.explicit or np.isfinite(self.slope).all()):
            raise _NotFinite
        return self.slope.copy()


class SciPyClock:
    def __init__(self, method: SciPy, model: Model, stepper: SampledStepper, sampled: bool) -> None:
        import scipy.integrate

        self.kind = getattr(scipy.integrate, method.solver)
        self.field = velocity_program(model.space, model.field).kernel()
        self.nodes = stepper.nodes if sampled else stepper.nodes[:0]
        self.sessions: dict[float, _Session] = {}
        self.kernel: Any = None

    def begin(self, f: TracedField, orders: Orders, lane: Lane) -> Clock:
        clock = lane.clock
        stuck = ~all_finite(f.velocity(clock.t, lane.point.y)) & (orders.stop != clock.t)
        # While `retrying` is set, the next step makes a new solver that starts with step h.
        return clock._replace(h=orders.dt, retrying=True, signal=np.where(stuck, NOT_FINITE, GO))

    def advance(
        self, f: TracedField, stepper: Stepper, orders: Orders, lane: Lane
    ) -> tuple[Clock, Attempt]:
        y, arguments = lane.point.y, (orders, lane.clock, lane.point.y, f.params[:3])
        if self.kernel is None:
            self.layouts = [layout_of(x) for x in arguments]
            state = Slot((self.layouts[2].size,))
            output = layout_of((self.layouts[1].tree, Slot(), (state,) * (1 + len(self.nodes))))
            shaped = layout_of((self.layouts[1].tree, Slot(), (y,) * (1 + len(self.nodes))))
            self.kernel = replace(python_kernel(self._step, self.layouts, output), output=shaped)
        moved, calls, (end, *samples) = call(self.kernel, *arguments)
        f.calls += calls
        attempt = Attempt(Point.exact(end), stages=tuple(samples))
        return counted(lane.clock, moved, moved.signal), attempt

    def _tolerance(self, parts: Tree) -> np.ndarray:
        pairs = zip(parts, self.layouts[2].slots, strict=True)
        return np.concatenate(
            [np.broadcast_to(x, s.shape).repeat(2 if s.kind == "c" else 1) for x, s in pairs]
        )

    def _solver(self, session: _Session, orders: Orders, clock: Clock, y: np.ndarray) -> Any:
        rtol = np.maximum(self._tolerance(orders.rtol), 100 * EPSILON)
        return session.kind(
            session.field, float(clock.t), y.copy(), float(orders.stop),
            rtol=rtol.min(), atol=np.maximum(self._tolerance(orders.atol), 1e-150),
            max_step=float(orders.max_step),
            first_step=min(float(clock.h), abs(orders.stop - clock.t)) or None,
        )  # fmt: skip

    def _step(
        self, flat_orders: np.ndarray, flat_clock: np.ndarray, y: np.ndarray, params: np.ndarray
    ) -> Tree:
        orders, clock = self.layouts[0].unpack(flat_orders), Clock(*flat_clock.tolist())
        if clock.retrying:
            self.sessions[orders.owner] = _Session(self.kind, self.field, len(y), params)
        session = self.sessions[orders.owner]
        session.calls, samples = 0, [y] * len(self.nodes)
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings():
                warnings.filterwarnings("ignore", module="scipy")
                solver = session.solver = session.solver or self._solver(session, orders, clock, y)
                calls_before = session.calls
                solver.step()
                attempts = (
                    (session.calls - calls_before) // solver.n_stages if session.explicit else 1
                )
                if not np.isfinite(solver.y).all():
                    raise _NotFinite
                h = solver.t - clock.t
                stalled = abs(h) < smallest_step(clock.t) / 10 and solver.status != "finished"
                if solver.status == "failed" or stalled:
                    return clock._replace(signal=STEP_TOO_SMALL), session.calls, (y, *samples)
                if len(self.nodes):
                    samples = list(solver.dense_output()(clock.t + h * self.nodes).T)
        except _NotFinite:
            reach = abs(session.t[0] - clock.t) or clock.h or abs(orders.stop - clock.t)
            shorter = MIN_FACTOR * min(reach, clock.h or np.inf)
            signal = RETRY if shorter > smallest_step(clock.t) else NOT_FINITE
            again = clock._replace(
                signal=signal, h=shorter, retrying=1, rejected=clock.rejected + 1
            )
            return again, session.calls, (y, *samples)
        rejected = clock.rejected + attempts - 1
        moved = clock._replace(t=solver.t, h=0, taken=h, signal=GO, retrying=0, rejected=rejected)
        return moved, session.calls, (solver.y, *samples)
