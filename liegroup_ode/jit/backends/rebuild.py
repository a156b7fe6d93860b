"""Make a value from its signature again, with other leaves. The original is never touched."""

from collections import namedtuple
from collections.abc import Iterator
from functools import cache, partial
from types import CellType, FunctionType, MappingProxyType, ModuleType
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ..layout import DTYPES, slot_of
from . import allowed
from .snapshot import Signature

_LOST = ...


class ReadOnlyList(list):
    def _refuse(self, *_: Any) -> NoReturn:
        raise TypeError("it changes a list that it was given")

    append = extend = __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    clear = insert = pop = remove = reverse = sort = _refuse  # type: ignore[assignment]


class _Object:
    def __eq__(self, other: Any) -> NoReturn:
        raise TypeError("it compares objects")


class Member(NamedTuple):
    """A method or a property, before it joins its class."""

    function: Any
    is_property: bool


@cache
def record_type(fields: tuple[str, ...]) -> Any:
    return namedtuple("Record", fields, rename=True)


def read_only(leaf: Any) -> Any:
    """A copy in double precision that refuses writes."""
    if not isinstance(leaf, (np.ndarray, np.number)):
        return leaf
    copy: np.ndarray = np.array(leaf, dtype=DTYPES[slot_of(leaf).kind], order="C")
    copy.flags.writeable = False
    return copy if isinstance(leaf, np.ndarray) else copy[()]


class Rebuilder:
    """Gives a plain Python value; a back end overrides the parts that it replaces."""

    def __init__(self, leaves: Iterator[Any]) -> None:
        self.leaves = leaves

    def build(self, signature: Signature) -> Any:
        tag, detail, children = signature
        items = [self.build(child) for child in children]
        if tag in ("method", "property") and items[0] is not _LOST:
            return Member(items[0], tag == "property")
        # What cannot be rebuilt lies under an attribute that nothing uses: see `refusal`.
        if tag == "opaque" or (tag != "object" and any(item is _LOST for item in items)):
            return _LOST
        return getattr(self, tag)(detail, items)

    def leaf(self, _slot: Any, _items: list[Any]) -> Any:
        return next(self.leaves)

    def fixed(self, value: Any, _items: list[Any]) -> Any:
        if isinstance(value, ModuleType):
            return allowed.restricted(value, lambda member: self.fixed(member, []))
        return self.replacement(value) if callable(value) else value

    def replacement(self, function: Any) -> Any:
        """What stands in for one of `allowed.CALLABLES`."""
        return function

    def sequence(self, kind: type, items: list[Any]) -> Any:
        return tuple(items) if kind is tuple else ReadOnlyList(items)

    def mapping(self, keys: tuple[Any, ...], items: list[Any]) -> Any:
        return MappingProxyType(dict(zip(keys, items, strict=True)))

    def record(self, fields: tuple[str, ...], items: list[Any]) -> Any:
        return record_type(fields)(*items)

    def object(self, names: tuple[str, ...], items: list[Any]) -> Any:
        members: dict[str, Any] = {}
        for name, item in zip(names, items, strict=True):
            if not isinstance(item, Member):
                members[name] = staticmethod(item)  # gives it back as it is, even a function
            else:
                members[name] = property(item.function) if item.is_property else item.function
        return type("Object", (_Object,), members)()

    def module(self, names: tuple[str, ...], items: list[Any]) -> Any:
        module = ModuleType("captured")
        vars(module).update(zip(names, items, strict=True))
        return module

    def partial(self, _detail: None, items: list[Any]) -> Any:
        function, arguments, keywords = items
        return partial(function, *arguments, **keywords)

    def function(self, code: Any, items: list[Any]) -> Any:
        names = allowed.usage(code).globals
        scope = {"__name__": "captured", **dict(zip(names, items, strict=False))}
        cells = tuple(map(CellType, items[len(names) :][: len(code.co_freevars)]))
        defaults, keywords = items[len(names) + len(cells) :] or (None, None)
        function = FunctionType(code, scope, None, defaults, cells)
        function.__kwdefaults__ = keywords and dict(keywords)
        return function
