"""Splitting methods: a flow as a sum of pieces that can each be solved exactly."""

import inspect
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ..jit import Tree, while_loop
from ..manifolds.algebra import Array
from ..manifolds.space import Space, State
from .base import (
    Attempt,
    Field,
    Helper,
    Method,
    Point,
    Requirement,
    Stepper,
    action_requirements,
    combine,
    difference,
    largest,
)
from .commutator_free import follow
from .composition import CONFINED_FRACTIONS, FRACTIONS, ComposedStepper

AGREEMENT = 1e-8
TRIAL_MOVE = 1e-2
MAP_AGREEMENT = 1e-3  # the velocity of a map is a difference quotient
SHORTEST_TRIAL = 1e-30
UNDERFLOW = 1e-290


class StrangStepper(Stepper):
    def __init__(self, pieces: Sequence[tuple[str, Space]]) -> None:
        self.pieces = pieces

    def _solve(self, f: Field, i: int, t: Array, h: Array, frozen_at: Array, start: Point) -> Point:
        form, space = self.pieces[i]
        if form == "map":
            return Point.exact(f.helper(i, (t, h), start.y))
        field = space.frozen.freeze(start.y, f.helper(i, frozen_at, start.y))
        return follow(space, start, [(h, field)])

    def attempt(self, f: Field, t: Array, h: Array, start: Point, memory: Tree) -> Attempt:
        *outer, inner = range(len(self.pieces))
        middle = t + h / 2
        for i in outer:
            start = self._solve(f, i, t, h / 2, middle, start)
        start = self._solve(f, inner, t, h, middle, start)
        for i in reversed(outer):
            start = self._solve(f, i, middle, h / 2, middle, start)
        return Attempt(start)

    def requirements(self, f: Field, t: Array, y: State, nearby: State) -> list[Requirement]:
        """Either fault would give a wrong order, or a wrong flow, without any sign."""
        fields = [i for i, (form, _) in enumerate(self.pieces) if form == "field"]
        found = [self._is_frozen(f, i, t, y, nearby) for i in fields]
        known = [self._velocity(f, i, t, y) for i in fields]
        found.append(self._adds_up(f, t, y, nearby, known))
        return found + action_requirements(self.pieces[0][1].parts, y)

    def _velocity(self, f: Field, i: int, t: Array, y: State) -> State:
        return self.pieces[i][1].flat.slope(y, f.helper(i, t, y))

    def _is_frozen(self, f: Field, i: int, t: Array, y: State, nearby: State) -> Requirement:
        space, velocity, size = self.pieces[i][1], self._velocity(f, i, t, y), largest(nearby)
        # At rest the velocity is all rounding, so its rate of change also bounds the trial step.
        change = largest(difference(self._velocity(f, i, t, nearby), velocity))
        rate = largest(velocity) / size + change / largest(difference(nearby, y))
        h = np.where(rate > 0, TRIAL_MOVE / rate, 0.0)

        def gap(h: Array) -> Array:
            """The piece's two frozen forms must move the same point in the same way."""
            moved = self._solve(f, i, t, h, t, Point.exact(y)).y
            frozen = [space.frozen.freeze(x, f.helper(i, t, x)) for x in (y, moved)]
            ends = [follow(space, Point.exact(moved), [(h, field)]).y for field in frozen]
            return largest(difference(*ends))

        complaint = (
            f"piece {i} of the splitting changes along its own motion, so one frozen step "
            "does not solve it; give its generator, or its exact map g(t, y, h, *args)"
        )
        limit = AGREEMENT * TRIAL_MOVE * size + UNDERFLOW
        # A jump, as of dry friction, lies on one side only.
        return Requirement(np.minimum(gap(h), gap(-h)), limit, complaint)

    def _adds_up(
        self, f: Field, t: Array, y: State, nearby: State, known: list[State]
    ) -> Requirement:
        complaint = "the pieces of the splitting do not add up to the flow: they miss by {size:.3g}"
        maps = [i for i, (form, _) in enumerate(self.pieces) if form == "map"]
        whole, agreement = f.velocity(t, y), MAP_AGREEMENT if maps else AGREEMENT
        # A scale for a point at rest, where the fields are all rounding and even the shortest
        # quotient may not vanish. `nearby` is so close that its velocity is nearly as small.
        floor = 1e4 * largest(difference(f.velocity(t, nearby), whole)) + largest(whole)
        floor += SHORTEST_TRIAL * largest(nearby) + UNDERFLOW

        def compare(velocities: list[State]) -> tuple[Array, Array]:
            gap = largest(difference(combine([1] * len(velocities), velocities), whole))
            return gap, agreement * (largest(tuple(velocities)) + floor)

        if not maps:
            return Requirement(*compare(known), complaint)

        room = f.room(t)

        def try_step(h: Array, best_gap: Array, best_limit: Array) -> tuple[Array, ...]:
            """Nothing tells a map's time scale, so one good difference quotient is enough."""
            step = h * np.sign(room)
            moves = [[difference(f.helper(i, (t, k * step), y), y) for k in (1, 2)] for i in maps]
            gap, limit = compare(known + [combine([2, -0.5], x, 1 / step) for x in moves])
            better = (gap <= limit) | (gap < best_gap)
            best = np.where(better, gap, best_gap), np.where(better, limit, best_limit)
            return ~(gap <= limit) & (20 * h < abs(room)), 10 * h, *best

        # With so little room the moves would be all rounding.
        can_tell = abs(room) > 1e-10 * (abs(t) + largest(y) / floor) + 20 * SHORTEST_TRIAL
        going = can_tell & (floor < np.inf)
        _, gap, limit = while_loop(try_step, going, SHORTEST_TRIAL, np.inf, np.inf)
        return Requirement(gap, limit, complaint)


class Splitting(Method):
    """Strang splitting, and its compositions of order 4 and 6.

    Parameters
    ----------
    flows : sequence of callables
        The pieces, outermost first; they take the same ``args`` as the flow. A piece is either
        a field ``g(t, y, *args)`` that stays constant along its own motion (a kick, a drift, a
        spin among frozen neighbours), or an exact map ``g(t, y, h, *args)`` that returns the
        state after time h; its third parameter must be called ``h`` or ``dt``.
    order : {2, 4, 6}
    name : str, optional
    """

    keeps_manifold = True
    citation = "Strang 1968; Yoshida 1990; with maps Suzuki 1990, Kahan and Li 1997"

    def __init__(
        self, flows: Sequence[Callable[..., Any]], order: int = 2, *, name: str | None = None
    ) -> None:
        if not isinstance(flows, Sequence) or not flows or not all(map(callable, flows)):
            raise TypeError("flows must be a sequence of functions")
        if order not in FRACTIONS:
            raise ValueError(f"order must be 2, 4 or 6, not {order!r}")
        self.flows, self.order, self.name = tuple(flows), order, name or f"splitting{order}"
        self._parameters = [list(inspect.signature(flow).parameters) for flow in flows]

    @property
    def key(self) -> Hashable:
        return "splitting", self.order

    def helpers(self, argument_count: int) -> tuple[Helper, ...]:
        return tuple(
            Helper(flow, "map")
            if names[2:3] in (["h"], ["dt"]) and len(names) != 2 + argument_count
            else Helper(flow, "field", getattr(flow, "generator", None) or ...)
            for flow, names in zip(self.flows, self._parameters, strict=True)
        )

    def stepper(
        self, space: Space, helpers: Sequence[tuple[str, Space]], adaptive: bool
    ) -> Stepper:
        # Fields are read in the middle of a substep, but a map at its ends, perhaps past a stop.
        has_maps = any(form == "map" for form, _ in helpers)
        fractions = CONFINED_FRACTIONS if has_maps else FRACTIONS
        return ComposedStepper(StrangStepper(helpers), fractions[self.order])
