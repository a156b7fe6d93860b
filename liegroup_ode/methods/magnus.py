"""Magnus methods, for generators that depend on time alone (Blanes, Casas and Ros 2000)."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ..jit import Tree, tree_map
from ..manifolds.algebra import Array
from ..manifolds.space import Space, State
from .base import (
    Attempt,
    Field,
    Method,
    Point,
    Requirement,
    Stepper,
    action_requirements,
    difference,
    largest,
)

Bracket = Callable[[Array, Array], Array]

FAR = 1e7  # times the distance to the nearby point
LATER = 0.618  # the flow is never called outside the span: times are clipped to it


def _fourth(bracket: Bracket, k1: Array, k2: Array) -> Array:
    return (k1 + k2) / 2 - math.sqrt(3) / 12 * bracket(k1, k2)


def _sixth(bracket: Bracket, k1: Array, k2: Array, k3: Array) -> Array:
    a1, a2, a3 = k2, math.sqrt(15) / 3 * (k3 - k1), 10 / 3 * (k3 - 2 * k2 + k1)
    c1 = bracket(a1, a2)
    c2 = -bracket(a1, 2 * a3 + c1) / 60
    return a1 + a3 / 12 + bracket(-20 * a1 - a3 + c1, a2 + c2) / 240


EXPANSIONS: dict[int, tuple[Callable[..., Array], list[float]]] = {
    4: (_fourth, [0.5 + side * math.sqrt(3) / 6 for side in (-1, 1)]),
    6: (_sixth, [0.5 + side * math.sqrt(15) / 10 for side in (-1, 0, 1)]),
}


class MagnusStepper(Stepper):
    def __init__(self, order: int, space: Space) -> None:
        self.space, (self.exponent, self.nodes) = space, EXPANSIONS[order]
        self.chart = space.product(lambda part: part.exponential(order))

    def attempt(self, f: Field, t: Array, h: Array, start: Point, memory: Tree) -> Attempt:
        values = [f(t + c * h, start.y) for c in self.nodes]
        samples = [self.chart.slope(start.y, value) for value in values]
        u = tuple(
            self.exponent(
                partial(part.each, part.action.bracket) if part.curved else lambda a, b: 0.0,
                *(h * omega for omega in omegas),
            )
            for part, *omegas in zip(self.space.parts, *samples, strict=True)
        )
        return Attempt(start.moved(self.chart.commit(start.y, u)), sample=(start.y, values[0]))

    def requirements(self, f: Field, t: Array, y: State, nearby: State) -> list[Requirement]:
        """A dependence on the state may vanish to first order, or at the first time."""

        def farther(x: Array, near: Array) -> Array:
            return 0.9 * x + FAR * (near - x)

        far = tree_map(farther, y, nearby)
        trials = [(t, nearby), *((t + shift, far) for shift in (0.0, LATER, -LATER))]
        complaint = "the flow is declared linear, but what it returns depends on the state"
        gaps = [largest(difference(f(time, x), f(time, y))) for time, x in trials]
        found = [Requirement(gap, 0.0, complaint) for gap in gaps]
        return found + action_requirements(self.space.parts, y)


class Magnus(Method):
    keeps_manifold = True
    needs_linear_flow = True
    citation = "Blanes, Casas and Ros 2000"

    def __init__(self, order: int) -> None:
        self.name, self.order = f"magnus{order}", order

    def stepper(self, space: Space, helpers: Sequence[Any], adaptive: bool) -> Stepper:
        if not space.curved or any(p.curved and p.generator is None for p in space.parts):
            raise ValueError(
                f"{self.name} needs a flow that returns its generator: give it a manifold, and "
                "generator='spatial' or 'body'"
            )
        return MagnusStepper(self.order, space)
