"""What a method is, and what the time loop asks of its stepper.

Steppers are written in NumPy style on tuples of arrays, and are traced into kernels.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..jit import Tree, is_traced, tree_leaves, tree_map
from ..manifolds.algebra import Array
from ..manifolds.base import gaussian
from ..manifolds.space import Part, Space, State


class Point(NamedTuple):
    """A state, and the low-order part that rounding cut from it (Kahan 1965)."""

    y: State
    low: State

    @classmethod
    def exact(cls, y: State) -> "Point":
        return cls(y, tree_map(np.zeros_like, y))

    def moved(self, change: State) -> "Point":
        change = tree_map(np.add, change, self.low)
        y = tree_map(np.add, self.y, change)
        return Point(y, tree_map(lambda old, new, step: (old - new) + step, self.y, y, change))


class Attempt(NamedTuple):
    end: Point
    memory: Tree = None  # handed to the next step
    stages: Tree = None  # handed to `interpolant`
    errors: tuple[State, ...] = ()  # the local error estimate; DOP853 adds a coarser one
    converged: Any = True
    sample: tuple[State, State] | None = None  # a point of the manifold, and the flow's value there


class Field(Protocol):
    """The flow, as a stepper sees it."""

    calls: Any

    def __call__(self, t: Array, y: State) -> State:
        """What the flow returns: dY/dt or a generator, for each part."""

    def velocity(self, t: Array, y: State) -> State:
        """dY/dt."""

    def room(self, t: Array) -> Array:
        """The longest step, forward or backward, that meets no stop and stays in the span."""

    def helper(self, index: int, t: Tree, y: State) -> State:
        """The result of one of the method's own `helpers`."""


class Requirement(NamedTuple):
    """Something that the start must satisfy: size <= limit. The complaint may show {size}."""

    size: Array
    limit: Array
    complaint: str


def positive_integer(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)) or value < 1:
        raise ValueError(f"{name} must be a positive integer, not {value!r}")
    return int(value)


class Helper(NamedTuple):
    """A user's function that a method calls."""

    function: Callable[..., Any]
    form: str  # "field": g(t, y, *args); "map": g(t, y, h, *args); "step": g(f, t, y, h)
    generator: Any = ...  # of a field; the flow's own by default


class Stepper:
    """One method on one space."""

    def begin(self, f: Field, t: Array, y: State) -> Tree:
        """The memory for a first step."""
        return None

    def attempt(self, f: Field, t: Array, h: Array, start: Point, memory: Tree) -> Attempt:
        raise NotImplementedError

    def interpolant(self, f: Field, t: Array, h: Array, y: State, end: State, stages: Tree) -> Tree:
        """What `interpolate` needs of an accepted step."""
        return None

    def interpolate(
        self, f: Field, t: Array, h: Array, y: State, data: Tree, theta: Array
    ) -> State:
        """The state at t + theta h. A shorter step keeps the method's order and manifold."""
        return self.attempt(f, t, theta * h, Point.exact(y), None).end.y

    def requirements(self, f: Field, t: Array, y: State, nearby: State) -> list[Requirement]:
        return []


class Method:
    """A record of an integration method, and the maker of its steppers.

    Attributes
    ----------
    name : str
    order : int
        The order of the global error, at the steps and (`dense_order`) between them.
    error_order : int or None
        The local error estimate is O(h^(error_order + 1)); None if the method has no estimate
        and so needs ``dt``.
    keeps_manifold : bool
    citation : str
    """

    name = ""
    order = 0
    error_order: int | None = None
    keeps_manifold = False
    takes_dt = True
    needs_linear_flow = False
    citation = ""

    @property
    def dense_order(self) -> int:
        return self.order

    @property
    def adaptive(self) -> bool:
        """Whether it can choose its own steps."""
        return self.error_order is not None

    @property
    def key(self) -> Hashable:
        """Equal for methods that compile to the same code, given the same helpers."""
        return self

    def helpers(self, argument_count: int) -> tuple[Helper, ...]:
        return ()

    def stepper(
        self, space: Space, helpers: Sequence[tuple[str, Space]], adaptive: bool
    ) -> Stepper:
        """`helpers` has the form of each helper, and the space in which it gives its values."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<method {self.name}, order {self.order}>"


def combine(weights: Iterable[Any], terms: Sequence[Tree], factor: Array = 1.0) -> Tree:
    """factor * the sum of weight * term, without the terms whose weight is zero."""
    used = [(w, term) for w, term in zip(weights, terms, strict=False) if is_traced(w) or w]
    used = used or [(0, terms[0])]

    def total(*arrays: Array) -> Array:
        return sum((w * factor) * x for (w, _), x in zip(used, arrays, strict=True))

    return tree_map(total, *(term for _, term in used))


def real_parts(tree: Tree) -> list[Array]:
    return [
        x for leaf in tree_leaves(tree) for x in (leaf.real, leaf.imag)[: 1 + np.iscomplexobj(leaf)]
    ]


def largest(tree: Tree) -> Array:
    """The largest real or imaginary part, in magnitude."""
    return np.max(np.stack([np.max(abs(x)) for x in real_parts(tree)]))


def action_requirements(parts: Sequence[Part], y: State) -> list[Requirement]:
    """A user's `act` that is no left action, or misses its `velocity`, would cost order unseen."""
    found = []
    for part, x in zip(parts, y, strict=True):
        if part.has_own_action and part.generator != "body":
            values = gaussian((2, *part.value_shape), 0, x.dtype)
            law, slope = part.each(part.action.inconsistency, x, *values)
            name = f"{type(part.manifold).__name__}.act"
            found += [
                Requirement(np.max(slope), 1e-6, f"the derivative of {name} is not its velocity"),
                Requirement(np.max(law), 1e-6, f"{name} is not a left action of I + e"),
            ]
    return found


def difference(a: Tree, b: Tree) -> Tree:
    return tree_map(np.subtract, a, b)
