"""The space of a state: a product of parts, each an array of copies of one manifold."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ..jit import Shelf, Slot, Tree, per_copy
from .algebra import Array, safe_norm
from .base import Euclidean, Manifold, Orbit
from .charts import (
    Action,
    Cayley,
    Chart,
    Exponential,
    Flat,
    Frozen,
    LowRankCayley,
    LowRankExponential,
)
from .frames import Frames
from .user_defined import identity, own_members, traceable

State = tuple[Array, ...]

TALL = 4  # rows for each column, beyond which the low-rank exponential is cheaper
TALL_WARNING_ROWS = 64
MAX_DENSE_ROWS = 4000


class Part:
    """One array of the state."""

    def __init__(self, manifold: Manifold, slot: Slot, generator: str | None, label: str) -> None:
        self.manifold, self.slot, self.label = traceable(manifold), slot, label
        self.has_own_action = "act" in own_members(type(manifold))
        self.curved = not isinstance(manifold, Euclidean)
        self.generator = generator if self.curved else None
        copies = manifold.copy_axes(slot.shape, slot.kind == "c", label)
        self.lead, self.shape = slot.shape[:copies], slot.shape[copies:]
        self.action = Action(self.manifold, self.generator)
        if self.curved:
            self._check()

    def _check(self) -> None:
        manifold = self.manifold
        if self.generator not in manifold.generators:
            choices = " or ".join(map(repr, manifold.generators))
            raise ValueError(f"generator must be {choices} on {manifold!r}, not {self.generator!r}")
        needed = ["casimirs" if isinstance(manifold, Orbit) else "defect"]
        needed += ["lift"] * (self.generator is None)
        if manifold.defines("velocity") or manifold.defines("act"):
            needed += ["velocity", "act"]  # the default of either holds for omega @ y alone
        for method in needed:
            if not manifold.defines(method):
                raise TypeError(f"the manifold {manifold!r} must define {method}()")

    @property
    def value_shape(self) -> tuple[int, ...]:
        """The shape of what the flow returns for this part."""
        if self.generator is None:
            return self.slot.shape
        if self.generator == "body":
            return (*self.lead, self.shape[1], self.shape[1])
        return self.lead + self.manifold.generator_shape(self.shape)

    def each(self, function: Callable[..., Tree], *arguments: Tree) -> Tree:
        """Apply a function of one copy to every copy."""
        owner = getattr(function, "__self__", None)
        if isinstance(owner, Flat) and owner.action is None:
            return function(*arguments)
        return per_copy(function, self.lead, *arguments)

    def casimirs(self, y: Array) -> Array | None:
        return self.each(self.manifold.casimirs, y) if isinstance(self.manifold, Orbit) else None

    def defect(self, y: Array, start_casimirs: Array | None) -> Array:
        """The largest defect of any copy."""
        if start_casimirs is not None:
            return np.max(self.each(safe_norm, self.casimirs(y) - start_casimirs))
        return np.max(self.each(self.manifold.defect, y)) if self.curved else 0.0

    def height(self) -> float:
        """Rows for each column, where the low-rank forms apply; else zero."""
        if not isinstance(self.manifold, Frames) or self.generator is not None:
            return 0
        return self.shape[0] / (*self.shape, 1)[1]

    def flat(self) -> Flat:
        return Flat(self.action if self.generator else None)

    def frozen(self) -> Frozen:
        if not self.curved:
            return self.flat()
        if self.height() > TALL and isinstance(self.manifold, Frames):
            return LowRankExponential(self.manifold)
        return Exponential(self.action)

    def exponential(self, order: int) -> Chart:
        if not self.curved:
            return self.flat()
        if self.height() > TALL and (rows := self.shape[0]) >= TALL_WARNING_ROWS:
            advice = (
                f"the exponential chart works with {rows} x {rows} matrices for {self.label}; "
                "the chart ':cayley' and the method 'cf4' do not"
            )
            if rows > MAX_DENSE_ROWS:
                raise ValueError(f"{advice}, and past {MAX_DENSE_ROWS} rows one of them is needed")
            warnings.warn(advice, stacklevel=2)
        return Exponential(self.action, order)

    def cayley(self) -> Chart:
        if not self.curved:
            return self.flat()
        if not self.manifold.has_cayley(self.shape):
            raise ValueError(
                f"the Cayley transform leaves {self.manifold!r} at shape {self.shape}; use ':exp'"
            )
        if self.height() > 1 and isinstance(self.manifold, Frames):
            return LowRankCayley(self.manifold)
        return Cayley(self.action)


class Product:
    """One chart for each part, used as one: ``product.point(y0, u)`` maps over the parts."""

    def __init__(self, parts: Sequence[Part], charts: Sequence[Any]) -> None:
        self.parts, self.charts = parts, charts

    def __getattr__(self, name: str) -> Callable[..., State]:
        def on_every_part(*arguments: State) -> State:
            rows = zip(self.parts, self.charts, *arguments, strict=True)
            return tuple(part.each(getattr(chart, name), *row) for part, chart, *row in rows)

        return on_every_part


class Space:
    """The parts of a state. Equal spaces share one object: see `space_of`."""

    def __init__(self, parts: Iterable[Part]) -> None:
        self.parts = tuple(parts)
        self.slots = tuple(part.slot for part in self.parts)
        self.curved = any(part.curved for part in self.parts)
        self.has_tall_part = any(part.height() > TALL for part in self.parts)
        self.flat = self.product(Part.flat)
        self.frozen = self.product(Part.frozen)

    def product(self, chart_of: Callable[[Part], Any]) -> Product:
        return Product(self.parts, [chart_of(part) for part in self.parts])

    def with_generators(self, generators: Sequence[str | None]) -> "Space":
        manifolds = [part.manifold for part in self.parts]
        return space_of(manifolds, self.slots, generators, [part.label for part in self.parts])

    def casimirs(self, y: State) -> State:
        return tuple(part.casimirs(x) for part, x in zip(self.parts, y, strict=True))

    def defect(self, y: State, start_casimirs: State) -> Array:
        """The largest defect of any part."""
        rows = zip(self.parts, y, start_casimirs, strict=True)
        return np.max(np.stack([part.defect(x, start) for part, x, start in rows]))

    def restore(self, y: State) -> State:
        pairs = zip(self.parts, y, strict=True)
        return tuple(part.each(part.manifold.restore, x) if part.curved else x for part, x in pairs)


_spaces: Shelf[Space] = Shelf(512)


def space_of(
    manifolds: Sequence[Manifold],
    slots: Sequence[Slot],
    generators: Sequence[str | None],
    labels: Sequence[str],
) -> Space:
    key = (*map(identity, manifolds), *slots, *generators, *labels)
    return _spaces.get(key, Space, map(Part, manifolds, slots, generators, labels))
