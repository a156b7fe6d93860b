"""Implicit methods that keep structure: Gauss collocation and the isospectral midpoint rule."""

from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from ..jit import Tree, rarely, tree_map, while_loop
from ..manifolds import Isospectral
from ..manifolds.algebra import Array
from ..manifolds.space import Space, State
from .base import Attempt, Field, Method, Point, Stepper, combine, largest, real_parts
from .composition import FRACTIONS, ComposedStepper

MAX_ITERATIONS = 300
ROUNDING_LEVEL = 1e-13
PATIENCE = 2  # iterations without progress; the error of an oscillator falls every other one


def _unsettled(changes: Tree, y: State) -> Array:
    """The largest change that stands out from the rounding of its own entry of the state."""
    pairs = zip(real_parts(changes), cycle(real_parts(y)))
    return largest(tuple(np.where(abs(d) > ROUNDING_LEVEL * abs(x), d, 0.0) for d, x in pairs))


def fixed_point(f: Field, update: Callable[[Tree], Tree], x: Tree, y: State) -> tuple[Tree, Array]:
    """Iterate x = update(x) to rounding, and say whether that was reached.

    Stopping at a tolerance would leave an error of one sign, which adds up over a long run
    (Hairer, McLachlan and Razakarivony 2008). So it goes on until the changes stop shrinking, and
    until those of the entries that are short of their own rounding neither shrink nor grow.
    """
    size, calls_before = largest(y), f.calls

    def iterate(x: Tree, count: Array, records: Tree, stalled: Array, _: Array) -> tuple[Any, ...]:
        f.calls = 0
        new, (best, low, high) = update(x), records
        # A fused multiply-add would show the rounding of `new` as a change.
        changes = tree_map(lambda a, b: np.where(a == b, 0.0, a - b), new, x)
        change = largest(changes)

        def look_closer() -> Tree:
            rest = _unsettled(changes, y)
            moving = (rest > 0) & ((rest < low) | (rest > high))
            since_low = np.where(rest < low, rest, np.maximum(rest, high))
            return np.where(moving, 0.0, stalled + 1), np.minimum(rest, low), since_low

        stalled, *bounds = rarely(change >= best, look_closer, (0.0, low, high))
        records = np.minimum(change, best), *bounds
        small = (change <= ROUNDING_LEVEL * (size + largest(new))) & (change < np.inf)
        done = (change == 0) | (small & (stalled >= PATIENCE))
        going = ~done & (change < np.inf) & (count < MAX_ITERATIONS)
        # No shorter step mends a field that is not finite at once: leave that to be seen as it is.
        settled = small | ((count == 0) & ~(change < np.inf))
        return going, new, count + 1, records, stalled, settled

    x, count, _, _, converged = while_loop(iterate, True, x, 0.0, (np.inf,) * 3, 0.0, False)
    f.calls = calls_before + count * f.calls
    return x, converged != 0


class GaussStepper(Stepper):
    """In the form of Antonana, Makazaga and Murua (2017), with mu_ij = a_ij / b_j.

    The method keeps quadratic invariants because mu_ij + mu_ji = 1. That is made to hold exactly
    in floating point, so that rounding the coefficients causes no drift.
    """

    def __init__(self, stages: int) -> None:
        nodes, weights = np.polynomial.legendre.leggauss(stages)
        self.c, self.b = (nodes + 1) / 2, weights / 2
        powers = np.arange(1, stages + 1)
        a = (self.c[:, None] ** powers / powers) @ np.linalg.inv(np.vander(self.c, increasing=True))
        below = np.tril(a / self.b, -1)
        self.mu = below + np.triu(1 - below.T, 1) + np.eye(stages) / 2

    def attempt(self, f: Field, t: Array, h: Array, start: Point, memory: Tree) -> Attempt:
        def update(parts: Tree) -> Tree:
            points = [start.moved(combine(row, parts)).y for row in self.mu]
            rows = zip(self.b, self.c, points, strict=True)
            return tuple(combine([b], [f.velocity(t + c * h, y)], h) for b, c, y in rows)

        zero = (Point.exact(start.y).low,) * len(self.b)
        parts, converged = fixed_point(f, update, zero, start.y)
        return Attempt(start.moved(combine([1] * len(parts), parts)), converged=converged)


class Gauss(Method):
    """It keeps every quadratic invariant of the field as written, and is symplectic."""

    citation = "Butcher 1964"

    def __init__(self, name: str, stages: int) -> None:
        self.name, self.order = name, 2 * stages

    def stepper(self, space: Space, helpers: Sequence[Any], adaptive: bool) -> Stepper:
        return GaussStepper(self.order // 2)


def _midpoint_offset(v: Array, b: Array) -> Array:
    """V - W, where W = (I - B/2) V (I + B/2)."""
    left = b @ v
    return (left - v @ b) / 2 + left @ b / 4


class IsospectralMidpointStepper(Stepper):
    """Solve W = (I - B/2) V (I + B/2) with B = h B(V), then add [B, V] to W."""

    def __init__(self, space: Space) -> None:
        self.space, self.chart = space, space.product(lambda part: part.exponential(2))

    def attempt(self, f: Field, t: Array, h: Array, start: Point, memory: Tree) -> Attempt:
        def sample(offset: State) -> tuple[State, State]:
            middle = start.moved(offset).y
            return middle, f(t + h / 2, middle)

        def generators(middle: State, value: State) -> tuple[State, State]:
            # Only an exactly skew B keeps a Hermitian W so: rounding would otherwise feed back.
            return middle, combine([h], [self.chart.slope(middle, value)])

        def update(offset: State) -> State:
            rows = zip(self.space.parts, *generators(*sample(offset)), strict=True)
            return tuple(p.each(_midpoint_offset, v, b) if p.curved else b / 2 for p, v, b in rows)

        offset, converged = fixed_point(f, update, Point.exact(start.y).low, start.y)
        last = sample(offset)
        end = start.moved(self.space.flat.slope(*generators(*last)))
        return Attempt(end, converged=converged, sample=last)


class IsospectralMidpoint(Method):
    keeps_manifold = True
    citation = "Modin and Viviani 2020"

    def __init__(self, name: str, order: int) -> None:
        self.name, self.order = name, order

    def stepper(self, space: Space, helpers: Sequence[Any], adaptive: bool) -> Stepper:
        for part in space.parts:
            if part.curved and not isinstance(part.manifold, Isospectral):
                raise ValueError(f"{self.name} is for Isospectral(), not for {part.manifold!r}")
        return ComposedStepper(IsospectralMidpointStepper(space), FRACTIONS[self.order])
