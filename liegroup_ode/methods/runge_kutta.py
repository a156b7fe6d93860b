"""Explicit Runge-Kutta methods. In a curved chart they are the methods of Munthe-Kaas (1999)."""

from collections.abc import Hashable, Sequence
from typing import Any

from ..jit import Tree, tree_map
from ..manifolds.algebra import Array
from ..manifolds.space import Part, Product, Space, State
from .base import (
    Attempt,
    Field,
    Method,
    Point,
    Requirement,
    Stepper,
    action_requirements,
    combine,
    difference,
)
from .commutator_free import LIE_EULER, CommutatorFreeStepper
from .tableau import Tableau, stored


class RungeKuttaStepper(Stepper):
    def __init__(self, tableau: Tableau, chart: Product, adaptive: bool) -> None:
        self.tableau, self.chart, self.adaptive = tableau, chart, adaptive

    def begin(self, f: Field, t: Array, y: State) -> Tree:
        return f(t, y) if self.adaptive else None

    def _coordinates(self, weights: Any, slopes: list[Tree], h: Array) -> Tree:
        return combine(weights, slopes, h)

    def _stage(self, f: Field, t: Array, y: State, u: Tree) -> Tree:
        point = self.chart.point(y, u)
        return self.chart.pull_back(y, u, point, f(t, point))

    def attempt(self, f: Field, t: Array, h: Array, start: Point, memory: Tree) -> Attempt:
        tableau, chart, y = self.tableau, self.chart, start.y
        first = f(t, y) if memory is None else memory
        slopes = [chart.slope(y, first)]
        for row, c in zip(tableau.a[1:], tableau.c[1:], strict=True):
            slopes.append(self._stage(f, t + c * h, y, self._coordinates(row, slopes, h)))
        u = self._coordinates(tableau.b, slopes, h)
        end = start.moved(chart.commit(y, u))
        if memory is None:
            return Attempt(end, stages=tuple(slopes) if tableau.dense else None, sample=(y, first))
        # The next step reuses the raw value: the slope belongs to this step's chart.
        value = f(t + h, end.y)
        slopes.append(chart.pull_back(y, u, end.y, value))
        errors = tuple(chart.tangent(y, combine(row, slopes, h)) for row in tableau.errors)
        stages = tuple(slopes) if tableau.dense else None
        return Attempt(end, value, stages, errors, sample=(y, first))

    def interpolant(self, f: Field, t: Array, h: Array, y: State, end: State, stages: Tree) -> Tree:
        """The coefficients of u as a polynomial in theta."""
        tableau, dense = self.tableau, self.tableau.dense
        if dense is None:
            return None
        slopes = list(stages)
        if len(slopes) == tableau.stages:
            slopes.append(
                self.chart.pull_back(y, combine(tableau.b, slopes, h), end, f(t + h, end))
            )
        for row, c in zip(dense.a, dense.c, strict=True):
            slopes.append(self._stage(f, t + c * h, y, combine(row, slopes, h)))
        # The weights are large and sum to theta, so differences from the first slope round less.
        changes = [difference(slope, slopes[0]) for slope in slopes[1:]]
        linear, *higher = zip(*dense.weights[1:], strict=True)
        first = combine((1, *linear), (slopes[0], *changes), h)
        return (first, *(combine(column, changes, h) for column in higher))

    def interpolate(
        self, f: Field, t: Array, h: Array, y: State, data: Tree, theta: Array
    ) -> State:
        if data is None:
            return super().interpolate(f, t, h, y, data, theta)

        def horner(*coefficients: Array) -> Array:
            total = 0.0
            for coefficient in reversed(coefficients):
                total = (total + coefficient) * theta
            return total

        return tree_map(lambda a, b: a + b, y, self.chart.commit(y, tree_map(horner, *data)))

    def requirements(self, f: Field, t: Array, y: State, nearby: State) -> list[Requirement]:
        return action_requirements(self.chart.parts, y)


class TwoCommutatorStepper(RungeKuttaStepper):
    """The classical fourth-order tableau in the exponential chart (Munthe-Kaas and Owren 1999).

    The slopes are not pulled back, which would take six commutators. Two do the same to order 4.
    """

    WEIGHTS = {2: -1 / 8, 4: -1 / 12}  # of h^2 [k1, kn], where n slopes are known

    def __init__(self, space: Space) -> None:
        super().__init__(stored("rk4"), space.product(lambda part: part.exponential(1)), False)

    def _coordinates(self, weights: Any, slopes: list[Tree], h: Array) -> Tree:
        u = combine(weights, slopes, h)
        if weight := self.WEIGHTS.get(len(slopes)):
            return combine((1, weight * h * h), (u, self.chart.bracket(slopes[0], slopes[-1])))
        return u


class RungeKutta(Method):
    """A classical explicit method. It integrates the field as written, also off the manifold.

    Parameters
    ----------
    tableau : Tableau
    name : str, optional
    """

    def __init__(self, tableau: Tableau, *, name: str | None = None) -> None:
        if not isinstance(tableau, Tableau):
            raise TypeError(f"tableau must be a Tableau, not {type(tableau).__name__}")
        self.tableau, self.name, self.citation = tableau, name or tableau.name, tableau.citation
        self.order, self.error_order = tableau.order, tableau.error_order

    @property
    def dense_order(self) -> int:
        return min(self.order, self.tableau.dense.order + 1) if self.tableau.dense else self.order

    @property
    def key(self) -> Hashable:
        return self.tableau.key

    def stepper(self, space: Space, helpers: Sequence[Any], adaptive: bool) -> Stepper:
        return RungeKuttaStepper(self.tableau, space.flat, adaptive)


class RKMK(RungeKutta):
    """A Runge-Kutta-Munthe-Kaas method: a tableau in a chart of the manifold.

    Parameters
    ----------
    tableau : Tableau
    chart : {"exp", "cayley"}, optional
        By default "exp", but for an embedded pair "cayley" wherever it keeps the manifold.
    name : str, optional
    """

    keeps_manifold = True

    def __init__(
        self, tableau: Tableau, chart: str | None = None, *, name: str | None = None
    ) -> None:
        super().__init__(tableau)
        if chart not in (None, "exp", "cayley"):
            raise ValueError(f"chart must be 'exp' or 'cayley', not {chart!r}")
        self.chart = chart
        self.name = name or f"rkmk({tableau.name})" + (f":{chart}" if chart else "")
        self.citation = "; ".join(filter(None, ("Munthe-Kaas 1999", tableau.citation)))

    @property
    def key(self) -> Hashable:
        return self.tableau.key, self.chart

    def _chart(self, part: Part) -> Any:
        by_default = self.chart is None and self.adaptive and part.manifold.has_cayley(part.shape)
        return (
            part.cayley() if by_default or self.chart == "cayley" else part.exponential(self.order)
        )

    def stepper(self, space: Space, helpers: Sequence[Any], adaptive: bool) -> Stepper:
        if self.tableau.stages == 1 and self.chart != "cayley" and not adaptive:
            return CommutatorFreeStepper(LIE_EULER, space)  # the same method, in low-rank form
        if self.tableau.key == stored("rk4").key and self.chart != "cayley":
            return TwoCommutatorStepper(space)
        return RungeKuttaStepper(self.tableau, space.product(self._chart), adaptive)
