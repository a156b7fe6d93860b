"""The objects that a function in Python can reach."""

import gc
from collections import deque
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from . import allowed
from .snapshot import FOREIGN_PACKAGES

MAX_SEARCHED = 20_000  # objects, nearest first


def reachable(*roots: Any) -> Iterator[Any]:
    """Through objects of any kind, but not through the functions and classes of libraries."""
    seen: set[int] = set()
    pending = deque(roots)
    while pending and len(seen) < MAX_SEARCHED:
        value = pending.popleft()
        package = value.__module__ if isinstance(value, (FunctionType, type)) else ""
        foreign = str(package).partition(".")[0] in FOREIGN_PACKAGES
        if foreign or id(value) in seen or isinstance(value, ModuleType):
            continue
        seen.add(id(value))
        yield value
        if isinstance(value, FunctionType):
            names, attributes, *_ = allowed.usage(value.__code__)
            named = [value.__globals__.get(name) for name in names]
            modules = [vars(x) for x in named if isinstance(x, ModuleType)]
            pending += [*named, *(module.get(name) for module in modules for name in attributes)]
            pending += [value.__closure__, value.__defaults__, value.__kwdefaults__]
        else:
            pending += gc.get_referents(value)
