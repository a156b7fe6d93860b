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
from .clocks import BLIND_SPOT_FACTOR, MIN_FACTOR, all_finite, smallest_step
from .model import Model, TracedField, velocity_program
from .records import EPSILON, GO, NOT_FINITE, RETRY, STEP_TOO_SMALL, Clock, Lane, Orders


class _NotFinite(Exception):
    """Raised through an implicit solver, which would crash on such a value or return it."""


class _Session:
    """One SciPy solver, from one stop to the next.

    It sees a complex state as a real one, and the time since `origin`: at a late start BDF would
    lose digits, and LSODA would jump to the end.
    """

    def __init__(self, field: Kernel, origin: float, size: int, params: np.ndarray) -> None:
        self.origin, self.calls = origin, 0
        self.t, self.y, self.slope = np.zeros(1), *np.zeros((2, size))
        self.evaluate = field.bind([self.t, self.y, params.copy()], self.slope)
        self.solver: Any = None
        self.explicit = False

    def field(self, t: float, y: np.ndarray) -> np.ndarray:
        self.t[0], self.y[:] = self.origin + t, y
        self.calls += 1
        self.evaluate()
        if not (self.explicit or np.isfinite(self.slope).all()):
            raise _NotFinite
        return self.slope.copy()

    def start(self, kind: Any, y: np.ndarray, length: float, h: float, **options: Any) -> None:
        self.explicit = hasattr(kind, "n_stages")  # these reject a NaN by themselves
        first_step = min(h, abs(length)) or None
        self.solver = solver = kind(
            self.field, 0.0, y.copy(), length, first_step=first_step, **options
        )
        if kind.__name__ == "RK23" and not h:
            scale = solver.atol + solver.rtol * abs(y)
            if np.isclose(
                solver.h_abs * np.linalg.norm(solver.f / scale), np.linalg.norm(y / scale)
            ):
                solver.h_abs *= BLIND_SPOT_FACTOR

    def step(self) -> int:
        """Take a step, and return the number of attempts at it, as far as SciPy shows that."""
        calls = self.calls
        self.solver.step()
        if not np.isfinite(self.solver.y).all():
            raise _NotFinite
        return (self.calls - calls) // self.solver.n_stages if self.explicit else 1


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
        return moved, attempt

    def _tolerance(self, parts: Tree) -> np.ndarray:
        pairs = zip(parts, self.layouts[2].slots, strict=True)
        return np.concatenate(
            [np.broadcast_to(x, s.shape).repeat(2 if s.kind == "c" else 1) for x, s in pairs]
        )

    def _step(
        self, flat_orders: np.ndarray, flat_clock: np.ndarray, y: np.ndarray, params: np.ndarray
    ) -> Tree:
        orders, clock = self.layouts[0].unpack(flat_orders), Clock(*flat_clock.tolist())
        if clock.retrying:
            self.sessions[orders.owner] = _Session(self.field, clock.t, len(y), params)
        session, stop = self.sessions[orders.owner], float(orders.stop)
        session.calls, unmoved = 0, [y] * (1 + len(self.nodes))
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings():
                warnings.filterwarnings("ignore", module="scipy")
                if session.solver is None:
                    session.start(
                        self.kind, y, stop - clock.t, clock.h, max_step=float(orders.max_step),
                        rtol=max(self._tolerance(orders.rtol).min(), 100 * EPSILON),
                        atol=np.maximum(self._tolerance(orders.atol), 1e-150),
                    )  # fmt: skip
                solver, before = session.solver, session.solver.t
                rejected = clock.rejected + session.step() - 1
        except _NotFinite:
            reach = abs(session.t[0] - clock.t) or clock.h or abs(stop - clock.t)
            h = MIN_FACTOR * min(reach, clock.h or np.inf)
            signal = RETRY if h > smallest_step(clock.t) else NOT_FINITE
            again = clock._replace(signal=signal, h=h, retrying=1, rejected=clock.rejected + 1)
            return again, session.calls, tuple(unmoved)
        h, t = solver.t - before, session.origin + solver.t
        if solver.status == "finished":
            t = stop
        elif solver.status == "failed" or abs(h) < smallest_step(clock.t) / 10:
            return clock._replace(signal=STEP_TOO_SMALL), session.calls, tuple(unmoved)
        elif (stop - t) * h <= 0:  # only by rounding: SciPy has not arrived
            t = np.nextafter(stop, clock.t)
        samples = solver.dense_output()(before + h * self.nodes).T if len(self.nodes) else ()
        moved = clock._replace(t=t, h=0, taken=h, signal=GO, retrying=0, rejected=rejected)
        return moved, session.calls, (solver.y, *samples)
