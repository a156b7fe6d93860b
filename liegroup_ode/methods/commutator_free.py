"""Methods made of exponentials of frozen fields, with no commutators."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..jit import Tree
from ..manifolds.algebra import Array
from ..manifolds.space import Space, State
from .base import Attempt, Field, Method, Point, Requirement, Stepper, action_requirements


class Path(NamedTuple):
    """From the point of stage `origin`, one exponential for each row of weights, in order."""

    origin: int
    rows: tuple[tuple[float, ...], ...]


class Scheme(NamedTuple):
    c: tuple[float, ...]
    paths: tuple[Path, ...]  # to each stage after the first, and last to the result


LIE_EULER = Scheme((0,), (Path(0, ((1,),)),))
CG3 = Scheme(
    (0, 3 / 4, 17 / 24),
    (
        Path(0, ((3 / 4,),)),
        Path(0, ((119 / 216,), (0, 17 / 108))),
        Path(0, ((13 / 51,), (0, -2 / 3), (0, 0, 24 / 17))),
    ),
)
CF4 = Scheme(
    (0, 1 / 2, 1 / 2, 1),
    (
        Path(0, ((1 / 2,),)),
        Path(0, ((0, 1 / 2),)),
        Path(1, ((-1 / 2, 0, 1),)),
        Path(0, ((1 / 4, 1 / 6, 1 / 6, -1 / 12), (-1 / 12, 1 / 6, 1 / 6, 1 / 4))),
    ),
)


def follow(space: Space, start: Point, fields: Sequence[tuple[Array, State]]) -> Point:
    """Move along the sum of frozen fields, each for its own time."""
    scaled = tuple(
        tuple((time * frozen[i][0], frozen[i][1]) for time, frozen in fields)
        for i in range(len(space.parts))
    )
    return start.moved(space.frozen.move(start.y, scaled))


class CommutatorFreeStepper(Stepper):
    def __init__(self, scheme: Scheme, space: Space) -> None:
        self.scheme, self.space = scheme, space

    def attempt(self, f: Field, t: Array, h: Array, start: Point, memory: Tree) -> Attempt:
        points, values, fields = [start], [], []
        for c, path in zip(*self.scheme, strict=True):
            values.append(f(t + c * h, points[-1].y))
            fields.append(self.space.frozen.freeze(points[-1].y, values[-1]))
            point = points[path.origin]
            for row in path.rows:
                terms = [(w * h, field) for w, field in zip(row, fields, strict=False) if w]
                point = follow(self.space, point, terms)
            points.append(point)
        return Attempt(points[-1], sample=(start.y, values[0]))

    def requirements(self, f: Field, t: Array, y: State, nearby: State) -> list[Requirement]:
        return action_requirements(self.space.parts, y)


class CommutatorFree(Method):
    keeps_manifold = True

    def __init__(self, name: str, scheme: Scheme, order: int, citation: str) -> None:
        self.name, self.scheme, self.order, self.citation = name, scheme, order, citation

    def stepper(self, space: Space, helpers: Sequence[Any], adaptive: bool) -> Stepper:
        return CommutatorFreeStepper(self.scheme, space)
