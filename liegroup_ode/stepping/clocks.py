"""Step control: where each step ends, and whether it stands. Traced, so it has no branches.

A clock always moves on. If its signal says that the step does not stand, the loop takes it back.
"""

import math

import numpy as np

from ..jit import Tree, rarely, rough_power, tree_leaves, tree_map
from ..manifolds.algebra import Array, squared_norm
from ..manifolds.space import State
from ..methods.base import Attempt, Stepper, combine, difference, largest
from .model import TracedField
from .records import (
    EPSILON,
    GO,
    NOT_CONVERGED,
    NOT_FINITE,
    RETRY,
    STEP_TOO_SMALL,
    Clock,
    Lane,
    Orders,
)

# The controller of Hairer, Norsett and Wanner (1993, II.4), with SciPy's constants.
SAFETY, MIN_FACTOR, MAX_FACTOR = 0.9, 0.2, 10.0
LEAST_TREND = 0.5  # the most that a step is cut in anticipation
TINY = 1e-300
NEGLIGIBLE = 1e-6  # of the tolerance
# On y' = -k y the usual first step can be exactly 1 / k. There the error estimate of Bogacki and
# Shampine, z^3 (1 + z), vanishes, and a step that is 10% wrong would pass at any tolerance.
BLIND_SPOT_FACTOR = 0.5


def all_finite(tree: Tree) -> Array:
    """One sum tells, since NaN and infinity both survive it. It overflows only near 1e308."""
    total = sum(np.sum(x) for x in tree_leaves(tree))
    return abs(total.real + total.imag) < np.inf


def smallest_step(t: Array) -> Array:
    return np.maximum(10 * EPSILON * abs(t), TINY)


class FixedClock:
    """Steps between the points t0 + k dt, formed from k, and the stops."""

    def begin(self, f: TracedField, orders: Orders, lane: Lane) -> Clock:
        clock = lane.clock
        return clock._replace(h=np.where(clock.h == 0, orders.dt, clock.h))

    def advance(
        self, f: TracedField, stepper: Stepper, orders: Orders, lane: Lane
    ) -> tuple[Clock, Attempt]:
        clock = lane.clock
        target = (clock.tick + 1) * orders.dt
        on_grid = orders.t0 + orders.direction * target

        def land() -> Tree:
            stop = abs(orders.stop - orders.t0)
            slack = 4 * EPSILON * np.maximum(abs(orders.t0), abs(orders.stop))  # no sliver
            lands, passes = target >= stop - slack, target <= stop + slack
            return (
                np.where(lands, orders.stop, on_grid),
                np.where(lands, stop - clock.elapsed, clock.h),
                np.where(passes, orders.dt, target - stop),
                np.where(passes, clock.tick + 1, clock.tick),
                np.where(lands, stop, target),
            )

        near_stop = orders.direction * (orders.stop - on_grid) < orders.dt
        usual = on_grid, clock.h, orders.dt, clock.tick + 1, target
        t, length, following, tick, elapsed = rarely(near_stop, land, usual)
        h = orders.direction * length
        attempt = stepper.attempt(f, clock.t, h, lane.point, lane.memory)
        moved = clock._replace(t=t, h=following, taken=h, tick=tick, elapsed=elapsed)
        signal = np.where(all_finite(attempt.end.y), GO, NOT_FINITE)
        return moved._replace(signal=np.where(attempt.converged, signal, NOT_CONVERGED)), attempt


def _magnitude(x: Array) -> Array:
    """abs(x), or close to it where the squares of a complex number overflow or vanish."""
    if not np.iscomplexobj(x):
        return abs(x)
    rough = abs(x.real) + abs(x.imag)
    return np.where((rough > 1e-150) & (rough < 1e150), abs(x), rough)


def _scales(orders: Orders, sizes: State) -> State:
    rtol = tree_map(lambda x: np.maximum(x, EPSILON), orders.rtol)  # no step can beat rounding
    rows = zip(sizes, rtol, orders.atol, strict=True)
    return tuple((a + TINY) + r * size for size, r, a in rows)


def _mean_square(values: State, scales: State) -> Array:
    count = max(sum(math.prod(x.shape) for x in values), 1)
    return sum(squared_norm(x / scale) for x, scale in zip(values, scales, strict=True)) / count


class AdaptiveClock:
    """`as_scipy` takes SciPy's very steps, which do not look ahead."""

    def __init__(self, error_order: int, as_scipy: bool) -> None:
        self.exponent, self.as_scipy = 1 / (error_order + 1), as_scipy
        self.has_blind_spot = error_order == 2

    def begin(self, f: TracedField, orders: Orders, lane: Lane) -> Clock:
        """The first step, after Hairer, Norsett and Wanner (1993, II.4)."""
        clock, y, flat = lane.clock, lane.point.y, f.model.space.flat
        slope, calls = flat.slope(y, lane.memory), f.calls

        def choose() -> Array:
            scales, room = _scales(orders, tree_map(_magnitude, y)), abs(orders.stop - clock.t)
            size, speed = (np.sqrt(_mean_square(x, scales)) for x in (y, slope))
            scaled = (size >= 1e-5) & (speed >= 1e-5)
            trial = np.where(scaled, 0.01 * size / speed, 1e-6)
            trial = np.minimum(np.maximum(trial, TINY), room)
            h = orders.direction * trial
            change = difference(f.velocity(clock.t + h, combine((1, h), (y, slope))), slope)
            bend = np.sqrt(_mean_square(change, scales)) / trial
            rate = np.where(bend > speed, bend, speed)
            guess = np.where(
                rate <= 1e-15, np.maximum(1e-6, trial * 1e-3), (0.01 / rate) ** self.exponent
            )
            h = np.minimum(100 * trial, guess)
            blind = self.has_blind_spot & (abs(h * bend - speed) < 0.1 * speed)
            return np.maximum(np.where(blind, BLIND_SPOT_FACTOR * h, h), TINY)

        given = np.where(clock.h == 0, orders.dt, clock.h)
        needed = (given == 0) & (orders.stop != clock.t) & all_finite(slope)
        h = rarely(needed, choose, given)
        f.calls = calls + np.where(needed, 1, 0)
        stuck = ~all_finite(slope) & (orders.stop != clock.t)
        return clock._replace(h=h, signal=np.where(stuck, NOT_FINITE, GO))

    def _squared_error(self, orders: Orders, lane: Lane, attempt: Attempt) -> Array:
        ends = tree_map(_magnitude, (lane.point.y, attempt.end.y))
        scales = _scales(orders, tree_map(lambda a, b: np.where(a > b, a, b), *ends))
        if len(attempt.errors) == 1:
            return _mean_square(attempt.errors[0], scales)
        fine, coarse = (_mean_square(error, scales) for error in attempt.errors)
        return np.where(fine == 0, 0.0, fine * (fine / (fine + 0.01 * coarse)))  # DOP853's blend

    def advance(
        self, f: TracedField, stepper: Stepper, orders: Orders, lane: Lane
    ) -> tuple[Clock, Attempt]:
        clock, floor = lane.clock, smallest_step(lane.clock.t)
        wanted = np.maximum(np.minimum(clock.h, orders.max_step), floor)
        lands = orders.direction * (clock.t + orders.direction * wanted - orders.stop) > 0
        t = rarely(
            lands | (wanted != clock.h),
            lambda: np.where(lands, orders.stop, clock.t + orders.direction * wanted),
            clock.t + orders.direction * clock.h,
        )
        h, length = t - clock.t, abs(t - clock.t)
        attempt = stepper.attempt(f, clock.t, h, lane.point, lane.memory)

        error = self._squared_error(orders, lane, attempt)
        finite = all_finite((attempt.end.y, attempt.memory))
        accepted = (error < 1) & finite
        # The next step waits for this number, and needs no more than two digits of it.
        root = (np.power if self.as_scipy else rough_power)(error, -self.exponent / 2)
        ideal = (SAFETY * length) * root
        # Where the ideal step is shrinking, expect it to go on (Gustafsson 1994). Otherwise every
        # other step into a close encounter is rejected.
        trend = ideal * (1 / np.maximum(clock.ideal, TINY))
        expected = ideal if self.as_scipy else ideal * np.where(trend < 1, trend, 1.0)

        def limited() -> Array:
            most = np.where(clock.retrying, 1.0, self._most_growth(orders, lane, attempt, error))
            proposal = np.where(accepted, np.maximum(expected, LEAST_TREND * ideal), ideal)
            usable = finite & (proposal > MIN_FACTOR * length)
            proposal = np.where(usable, np.minimum(proposal, most * length), MIN_FACTOR * length)
            # A step that a stop cut short says little about the next one.
            return np.where(accepted & lands & (wanted > proposal), wanted, proposal)

        plain = (trend > LEAST_TREND) & (ideal < MAX_FACTOR * length) & (error > NEGLIGIBLE**2)
        proposal = rarely(~(accepted & plain) | lands | (clock.retrying != 0), limited, expected)
        failure = np.where(finite, STEP_TOO_SMALL, NOT_FINITE)
        signal = np.where(accepted, GO, np.where(proposal < floor, failure, RETRY))
        moved = clock._replace(
            t=t, h=proposal, taken=h, retrying=~accepted,
            ideal=np.where(accepted, ideal, clock.ideal),
            rejected=clock.rejected + np.where(accepted, 0, 1),
        )  # fmt: skip
        return moved._replace(signal=signal), attempt

    def _most_growth(self, orders: Orders, lane: Lane, attempt: Attempt, error: Array) -> Array:
        """Where the field is constant the steps would grow tenfold, and leap over what comes."""
        if self.as_scipy:
            return MAX_FACTOR

        def limited() -> Array:
            change, h = largest(difference(attempt.memory, lane.memory)), lane.clock.h
            limit = 1e-12 * largest(lane.memory) + NEGLIGIBLE * largest(orders.atol) / h
            blind = np.clip(orders.blind_step / h, 1.0, MAX_FACTOR)
            return np.where(change <= limit, blind, MAX_FACTOR)

        return rarely(error < NEGLIGIBLE**2, limited, MAX_FACTOR)
