"""Nested tuples of arrays ("trees") and their place in a flat buffer of doubles."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

Tree = Any
DTYPES = {"b": np.bool_, "i": np.int64, "f": np.float64, "c": np.complex128}


def tree_map(function: Callable[..., Any], tree: Tree, *others: Tree) -> Tree:
    """Apply `function` to matching leaves. Tuples and named tuples nest; None stays None."""
    if not isinstance(tree, tuple):
        return None if tree is None else function(tree, *others)
    items = [tree_map(function, *row) for row in zip(tree, *others, strict=True)]
    return type(tree)(*items) if hasattr(tree, "_fields") else tuple(items)


def tree_leaves(tree: Tree) -> list[Any]:
    if not isinstance(tree, tuple):
        return [] if tree is None else [tree]
    return [leaf for item in tree for leaf in tree_leaves(item)]


def tree_like(tree: Tree, leaves: Iterable[Any]) -> Tree:
    remaining = iter(leaves)
    return tree_map(lambda _: next(remaining), tree)


@dataclass(frozen=True)
class Slot:
    """Shape and kind (a key of DTYPES) of one array. Every kind is stored in doubles."""

    shape: tuple[int, ...] = ()
    kind: str = "f"

    @property
    def size(self) -> int:
        return math.prod(self.shape) * (2 if self.kind == "c" else 1)


def slot_of(value: Any) -> Slot:
    if isinstance(value, Slot):
        return value
    if not hasattr(value, "dtype"):
        value = np.asarray(value)
    return Slot(value.shape, value.dtype.kind.replace("u", "i"))


class Layout:
    """A tree of slots laid end to end. Equal trees share one object: see `layout_of`."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.slots: list[Slot] = tree_leaves(tree)
        self.spans: list[slice] = []
        self.size = 0
        for slot in self.slots:
            self.spans.append(slice(self.size, self.size + slot.size))
            self.size += slot.size
        self.offsets = tree_like(tree, (span.start for span in self.spans))

    def __reduce__(self) -> tuple[Any, ...]:
        return layout_of, (self.tree,)

    def views(self, flat: np.ndarray) -> list[np.ndarray]:
        """The arrays that lie along the last axis of `flat`, without copying."""
        lead = flat.shape[:-1]
        return [
            (flat[..., span].view(complex) if slot.kind == "c" else flat[..., span]).reshape(
                lead + slot.shape
            )
            for slot, span in zip(self.slots, self.spans, strict=True)
        ]

    def unpack(self, flat: np.ndarray) -> Tree:
        """A tree of views; scalars come back as NumPy scalars."""
        return tree_like(self.tree, [view[()] for view in self.views(flat)])

    def pack(self, values: Tree) -> np.ndarray:
        flat = np.empty(self.size)
        for view, value in zip(self.views(flat), tree_leaves(values), strict=True):
            view[...] = value
        return flat


@cache  # a layout is small, and kernels are matched by its identity
def _interned(tree: Tree, _types: str) -> Layout:
    return Layout(tree)


def layout_of(values: Tree) -> Layout:
    """The layout of a tree of arrays or slots."""
    tree = tree_map(slot_of, values)
    return _interned(tree, repr(tree))  # a named tuple equals a plain one, but prints otherwise
