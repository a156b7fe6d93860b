"""Make a value from its signature again, with other leaves. The original is never touched."""

from collections import namedtuple
from collections.abc import Callable, Iterator
from functools import cache, partial
from types import CellType, FunctionType, MappingProxyType, ModuleType
from typing import Any, NoReturn

import numpy as np

from ..layout import DTYPES, slot_of
from . import allowed
from .snapshot import Signature


class ReadOnlyList(list):
    def _refuse(self, *_: Any) -> NoReturn:
        raise TypeError("it changes a list that it was given")

    append = extend = __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse


@cache
def record_type(fields: tuple[str, ...]) -> Any:
    return namedtuple("Record", fields)


def read_only(leaf: Any) -> Any:
    """A copy in double precision that refuses writes."""
    if not isinstance(leaf, (np.ndarray, np.number)):
        return leaf
    copy = np.array(leaf, dtype=DTYPES[slot_of(leaf).kind], order="C")
    copy.flags.writeable = False
    return copy[()]


class Rebuilder:
    """Gives a plain Python value; a back end overrides the parts that it replaces."""

    def __init__(self, leaves: Iterator[Any]) -> None:
        self.leaves = leaves

    def build(self, signature: Signature) -> Any:
        tag, detail, children = signature
        return getattr(self, tag)(detail, [self.build(child) for child in children])

    def leaf(self, _slot: Any, _items: list[Any]) -> Any:
        return next(self.leaves)

    def fixed(self, value: Any, _items: list[Any]) -> Any:
        return value

    def sequence(self, kind: type, items: list[Any]) -> Any:
        return tuple(items) if kind is tuple else ReadOnlyList(items)

    def mapping(self, keys: tuple[Any, ...], items: list[Any]) -> Any:
        return MappingProxyType(dict(zip(keys, items, strict=True)))

    def record(self, fields: tuple[str, ...], items: list[Any]) -> Any:
        return record_type(fields)(*items)

    def module(self, names: tuple[str, ...], items: list[Any]) -> Any:
        module = ModuleType("captured")
        vars(module).update(zip(names, items, strict=True))
        return module

    def partial(self, _detail: None, items: list[Any]) -> Callable[..., Any]:
        function, arguments, keywords = items
        return partial(function, *arguments, **keywords)

    def function(self, code: Any, items: list[Any]) -> Callable[..., Any]:
        names = allowed.usage(code).globals
        scope = {"__name__": "captured", **dict(zip(names, items, strict=False))}
        cells = tuple(map(CellType, items[len(names) :][: len(code.co_freevars)]))
        defaults, keywords = items[len(names) + len(cells) :] or (None, None)
        function = FunctionType(code, scope, None, defaults, cells)
        function.__kwdefaults__ = keywords and dict(keywords)
        return function
