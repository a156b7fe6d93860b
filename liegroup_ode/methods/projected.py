"""Any method, followed by a projection onto the manifold."""

from collections.abc import Hashable, Sequence

from ..jit import Tree
from ..manifolds.algebra import Array
from ..manifolds.space import Space, State
from .base import Attempt, Field, Helper, Method, Point, Requirement, Stepper


class ProjectedStepper(Stepper):
    def __init__(self, inner: Stepper, space: Space) -> None:
        self.inner, self.space = inner, space

    def begin(self, f: Field, t: Array, y: State) -> Tree:
        return self.inner.begin(f, t, y)

    def attempt(self, f: Field, t: Array, h: Array, start: Point, memory: Tree) -> Attempt:
        step = self.inner.attempt(f, t, h, start, memory)
        y = self.space.restore(step.end.y)
        rows = zip(self.space.parts, step.end.low, strict=True)
        end = Point(y, tuple(0 * low if part.curved else low for part, low in rows))
        stages = step.stages and (step.end.y, step.stages)
        return step._replace(end=end, memory=self.begin(f, t + h, y), stages=stages)

    def interpolant(self, f: Field, t: Array, h: Array, y: State, end: State, stages: Tree) -> Tree:
        return stages and self.inner.interpolant(f, t, h, y, *stages)

    def interpolate(
        self, f: Field, t: Array, h: Array, y: State, data: Tree, theta: Array
    ) -> State:
        return self.space.restore(self.inner.interpolate(f, t, h, y, data, theta))

    def requirements(self, f: Field, t: Array, y: State, nearby: State) -> list[Requirement]:
        return self.inner.requirements(f, t, y, nearby)


class Projected(Method):
    """A method whose every step ends with a projection onto the manifold.

    Parameters
    ----------
    method : Method or str
    """

    keeps_manifold = True

    def __init__(self, method: Method | str) -> None:
        from .registry import get_method

        self.method = inner = get_method(method)
        if not inner.takes_dt:
            raise ValueError(f"{inner.name} keeps its own state, so it cannot be projected")
        self.name, self.citation = f"{inner.name}:project", inner.citation
        self.order, self.error_order = inner.order, inner.error_order
        self.needs_linear_flow = inner.needs_linear_flow

    @property
    def dense_order(self) -> int:
        return self.method.dense_order

    @property
    def key(self) -> Hashable:
        return "projected", type(self.method).__name__, self.method.key

    def helpers(self, argument_count: int) -> tuple[Helper, ...]:
        return self.method.helpers(argument_count)

    def stepper(
        self, space: Space, helpers: Sequence[tuple[str, Space]], adaptive: bool
    ) -> Stepper:
        for part in space.parts:
            if not part.manifold.defines("project"):
                raise ValueError(f"{self.name} needs a projection, and {part.manifold!r} has none")
        return ProjectedStepper(self.method.stepper(space, helpers, adaptive), space)
