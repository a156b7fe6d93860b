"""Split a value, be it a function, into its structure and the numbers in it.

The structure (`signature`) decides which kernel applies. The numbers (`leaves`) are read afresh
for each run, so a changed global, closure cell or attribute is never stale.
"""

import sys
from abc import ABC
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import repeat
from types import (
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    NoneType,
    SimpleNamespace,
)
from typing import Any, cast

import numba
import numpy as np

from ..layout import DTYPES, Layout, Slot, layout_of
from . import allowed
from .scipy_forms import compilable_form

Signature = tuple[Any, ...]  # (tag, detail, children)

MAX_ITEMS = 2000
MAX_DEPTH = 24
EXACT_INTEGERS = 2**53
FOREIGN_PACKAGES = sys.stdlib_module_names | {"numpy", "scipy", "pandas", "matplotlib", "numba"}
OPEN_MODULES = ("numba", "scipy", "scipy.constants", "scipy.linalg", "scipy.special")  # in part
HARMLESS_METHODS = {
    "__annotate__", "__annotate_func__", "__call__", "__delattr__", "__eq__", "__getnewargs__",
    "__getstate__", "__hash__", "__init__", "__new__", "__post_init__", "__replace__", "__repr__",
    "__setattr__", "__setstate__", "__str__",
}  # fmt: skip
_FLOAT, _INTEGER, _COMPLEX = (("leaf", ((), kind), ()) for kind in "fic")
_SCALARS = {float: _FLOAT, np.float64: _FLOAT, complex: _COMPLEX, np.complex128: _COMPLEX}


def _opaque(reason: str) -> Signature:
    return "opaque", reason, ()


def _is_foreign(value: Any) -> bool:
    name = value.__name__ if type(value) is ModuleType else value.__module__
    return str(name).partition(".")[0] in FOREIGN_PACKAGES


@lru_cache(maxsize=1024)
def _is_plain(kind: Any) -> bool:
    """Whether instances do no more than hold attributes, and perhaps be called."""
    return kind is SimpleNamespace or all(
        not _is_foreign(base)
        and not any(
            callable(member) and name.startswith("__") and name not in HARMLESS_METHODS
            for name, member in vars(base).items()
        )
        for base in kind.__mro__
        if base not in (object, tuple, ABC)
    )


def _members(value: Any) -> dict[str, tuple[str | None, Any]]:
    """Each attribute of a plain object as Python would find it: (its tag, if a function; it)."""
    members: dict[str, tuple[str | None, Any]] = {}
    for base in reversed(type(value).__mro__[:-1]):
        for name, member in vars(base).items():
            if name.startswith("__") and name != "__call__":
                continue
            if type(member) is property:
                members[name] = "property", member.fget
            elif type(member) is FunctionType:
                members[name] = "method", member
            elif type(member) in (staticmethod, MemberDescriptorType):
                members[name] = None, getattr(value, name, member)
            else:
                members[name] = "descriptor" if hasattr(member, "__get__") else None, member
    for name, member in getattr(value, "__dict__", {}).items():
        tag, shadowed = members.get(name, (None, None))
        if tag != "property" and not hasattr(shadowed, "__set__"):
            members[name] = None, member
    return members


class Snapshot:
    """Of a function, or of a tuple of arguments.

    Attributes
    ----------
    callables : list
        The callable objects met on the way.
    narrow : bool
        Whether a leaf has a type that a kernel does not, such as float32.
    """

    __slots__ = (
        "_budget", "_depth", "_named", "_skipped", "callables", "leaves", "narrow", "signature",
        "value",
    )  # fmt: skip

    def __init__(self, value: Any) -> None:
        self.value = value
        self._named = {"__call__"}  # the attributes that the functions met so far use
        while True:
            self.leaves: list[Any] = []
            self.callables: list[Any] = []
            self._skipped: set[str] = set()
            self._budget, self._depth, self.narrow = MAX_ITEMS, 0, False
            self.signature = self._describe(value)
            if self._skipped.isdisjoint(self._named):
                return

    def _all(self, values: Any, names: Any = None, after: Any = None) -> tuple[Signature, ...]:
        if self._depth > MAX_DEPTH:
            self._budget = -1
        if len(values) > self._budget:
            return (_opaque("it is recursive, or refers to too many objects"),)
        if not values:
            return ()
        self._budget -= len(values)
        self._depth += 1
        children = tuple(map(self._describe, values, names or repeat(""), repeat(after)))
        self._depth -= 1
        return children

    def _describe(self, value: Any, name: str = "", after: Any = None) -> Signature:
        """`after` is `attributes_after` of the function that knows the value by this name."""
        kind = type(value)
        if kind in _SCALARS or (kind is int and abs(value) <= EXACT_INTEGERS):
            self.leaves.append(value)
            return _SCALARS.get(kind, _INTEGER)
        if kind in (np.ndarray, np.memmap) or isinstance(value, np.number):
            letter = value.dtype.kind.replace("u", "i")
            if letter not in DTYPES:
                return _opaque(f"it uses an array of type {value.dtype}")
            self.leaves.append(value)
            self.narrow |= value.dtype != DTYPES[letter]
            return "leaf", (value.shape, letter), ()
        if kind is ModuleType:
            return self._module(value, name, after or {})
        if kind in (tuple, list):
            return "sequence", kind, self._all(value)
        if kind is FunctionType and value not in allowed.CALLABLES and not _is_foreign(value):
            return self._function(value)
        if kind in (NoneType, bool, np.bool_, str, range):
            return "fixed", value, ()
        return self._other(value)

    def _function(self, function: Any) -> Signature:
        code, scope = function.__code__, function.__globals__
        names, attributes, _, after = allowed.usage(code)
        self._named.update(attributes)
        try:
            values = [scope[n] if n in scope else function.__builtins__[n] for n in names]
            values += [cell.cell_contents for cell in function.__closure__ or ()]
        except (KeyError, ValueError):
            return _opaque("it uses a name that is not defined")
        if function.__defaults__ or function.__kwdefaults__:
            values += [function.__defaults__, function.__kwdefaults__]
        return "function", code, self._all(values, (*names, *code.co_freevars, "", ""), after)

    def _module(self, module: ModuleType, name: str, after: Mapping[str, Any]) -> Signature:
        if module in allowed.MODULES:
            return "fixed", module, ()
        if _is_foreign(module) and module.__name__ not in OPEN_MODULES:
            return _opaque(f"it uses the module {module.__name__}")
        names = tuple(x for x in after.get(name, ()) if hasattr(module, x))
        return "module", names, self._all([getattr(module, x) for x in names], names, after)

    def _other(self, value: Any) -> Signature:
        kind: Any = type(value)
        if hasattr(kind, "_numba_type_") and hasattr(value, "py_func"):  # @njit, and flows
            return self._describe(value.py_func)
        if form := callable(value) and compilable_form(value):
            return self._describe(form)
        if value is numba.prange:
            return "fixed", range, ()
        if kind is dict and all(type(key) in (str, int) for key in value):
            return "mapping", tuple(value), self._all(value.values())
        if kind is partial:
            return "partial", None, self._all((value.func, value.args, value.keywords))
        if isinstance(value, tuple):
            if hasattr(value, "_fields") and _is_plain(kind):
                return "record", value._fields, self._all(value)
        elif kind is MethodType:
            if _is_plain(cast(Any, type(value.__self__))):
                return self._bound(value.__func__, value.__self__)
        elif _is_plain(kind) and kind is not object:
            if callable(value):
                self.callables.append(value)
            return self._object(value)
        if callable(value) and kind.__hash__ is not None and value in allowed.CALLABLES:
            return "fixed", value, ()
        return _opaque(f"it uses {getattr(value, '__name__', None) or 'a ' + kind.__name__}")

    def _object(self, value: Any) -> Signature:
        whole = type(self.value) is tuple  # the function that will use these arguments is not here
        members = _members(value)
        names = [name for name in members if whole or name in self._named]
        self._skipped.update(members.keys() - names)
        children = self._all([members[name][1] for name in names])
        tagged = [
            _opaque(f"it uses .{name}") if tag == "descriptor" else (tag, None, (x,)) if tag else x
            for name, x in zip(names, children, strict=False)
            for tag in members[name][:1]
        ]
        return "object", tuple(names[: len(tagged)]), tuple(tagged)

    def _bound(self, function: Any, owner: Any) -> Signature:
        (described,) = self._all((function,))
        owner_part = self._describe(owner) if isinstance(owner, tuple) else self._object(owner)
        return "partial", None, (described, ("sequence", tuple, (owner_part,)), ("mapping", (), ()))


def walk(signature: Signature) -> Iterator[Signature]:
    yield signature
    for child in signature[2]:
        yield from walk(child)


def _reachable(signatures: Sequence[Signature]) -> list[Signature]:
    """All parts but those under an attribute that no function names."""
    parts, named = list(signatures), {"__call__"}
    waiting: list[tuple[str, Signature]] = []
    for tag, detail, children in parts:  # it grows on the way
        if tag == "function":
            named.update(allowed.usage(detail).attributes)
        if tag == "object":
            waiting += zip(detail, children, strict=True)
        else:
            parts += children
        parts += [child for name, child in waiting if name in named]
        waiting = [pair for pair in waiting if pair[0] not in named]
    return parts


def refusal(*signatures: Signature) -> str | None:
    """Why these values cannot be compiled, if they cannot."""
    parts = _reachable(signatures)
    holders = ("record", "object", "module")
    known = allowed.ATTRIBUTES.union(*(detail for tag, detail, _ in parts if tag in holders))
    functions = [allowed.usage(detail) for tag, detail, _ in parts if tag == "function"]
    reasons = [used.refusal for used in functions if used.refusal]
    reasons += [detail for tag, detail, _ in parts if tag == "opaque"]
    reasons += [f"it uses .{x}" for used in functions for x in used.attributes if x not in known]
    return reasons[0] if reasons else None


def leaf_layout(signature: Signature) -> Layout:
    return layout_of(tuple(Slot(*detail) for tag, detail, _ in walk(signature) if tag == "leaf"))
