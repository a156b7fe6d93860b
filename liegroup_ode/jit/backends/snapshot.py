"""Split a value, be it a function, into its structure and the numbers in it.

The structure (`signature`) decides which kernel applies. The numbers (`leaves`) are read afresh
for each run, so a changed global, closure cell or attribute is never stale.
"""

import sys
from collections.abc import Iterator
from functools import lru_cache, partial
from types import FunctionType, MethodType, ModuleType, NoneType, SimpleNamespace
from typing import Any

import numpy as np

from ..layout import Layout, Slot, layout_of
from . import allowed

Signature = tuple[Any, ...]  # (tag, detail, children)

MAX_ITEMS = 2000
MAX_DEPTH = 24
EXACT_INTEGERS = 2**53
FOREIGN_PACKAGES = sys.stdlib_module_names | {"numpy", "scipy", "pandas", "matplotlib", "numba"}
HARMLESS_METHODS = {"__init__", "__post_init__", "__repr__", "__str__", "__eq__", "__hash__",
                    "__setattr__", "__delattr__", "__call__", "__replace__"}  # fmt: skip
_FLOAT, _INTEGER, _COMPLEX = (("leaf", ((), kind), ()) for kind in "fic")
_SCALARS = {float: _FLOAT, np.float64: _FLOAT, complex: _COMPLEX, np.complex128: _COMPLEX}


def _opaque(reason: str) -> Signature:
    return "opaque", reason, ()


def _is_foreign(value: Any) -> bool:
    name = value.__name__ if isinstance(value, ModuleType) else value.__module__
    return str(name).partition(".")[0] in FOREIGN_PACKAGES


@lru_cache(maxsize=1024)
def _is_record(kind: type) -> bool:
    """Whether instances do no more than hold attributes, and perhaps be called."""
    return kind is SimpleNamespace or all(
        not _is_foreign(base)
        and not any(
            (callable(member) and name.startswith("__") and name not in HARMLESS_METHODS)
            or (isinstance(member, property) and member.fset is not None)
            for name, member in vars(base).items()
        )
        for base in kind.__mro__[:-1]
    )


class Snapshot:
    __slots__ = ("_budget", "_depth", "callables", "leaves", "signature", "value")

    def __init__(self, value: Any) -> None:
        self.value = value
        self.leaves: list[Any] = []
        self.callables: list[Any] = []  # the callable objects met on the way
        self._budget, self._depth = MAX_ITEMS, 0
        self.signature = self._describe(value)

    def _all(self, values: Any, attributes: tuple[str, ...] = ()) -> tuple[Signature, ...]:
        self._budget -= len(values)
        if self._budget < 0 or self._depth > MAX_DEPTH:
            self._budget = -1
            return (_opaque("it is recursive, or refers to too many objects"),)
        self._depth += 1
        children = tuple([self._describe(value, attributes) for value in values])
        self._depth -= 1
        return children

    def _describe(self, value: Any, attributes: tuple[str, ...] = ()) -> Signature:
        kind = type(value)
        if kind in _SCALARS or (kind is int and abs(value) <= EXACT_INTEGERS):
            self.leaves.append(value)
            return _SCALARS.get(kind, _INTEGER)
        if kind in (np.ndarray, np.memmap) or isinstance(value, np.number):
            letter = value.dtype.kind.replace("u", "i")
            if letter not in "bifc":
                return _opaque(f"it uses an array of type {value.dtype}")
            self.leaves.append(value)
            return "leaf", (value.shape, letter), ()
        if kind in (tuple, list):
            return "sequence", kind, self._all(value)
        if kind is FunctionType and value not in allowed.CALLABLES and not _is_foreign(value):
            return self._function(value)
        if kind is ModuleType:
            return self._module(value, attributes)
        if kind in (NoneType, bool, np.bool_, str, range):
            return "fixed", value, ()
        return self._object(value)

    def _function(self, function: FunctionType) -> Signature:
        code, scope = function.__code__, function.__globals__
        names, attributes, _ = allowed.usage(code)
        try:
            values = [scope[n] if n in scope else function.__builtins__[n] for n in names]  # type: ignore[attr-defined]
            values += [cell.cell_contents for cell in function.__closure__ or ()]
        except (KeyError, ValueError):
            return _opaque("it uses a name that is not defined")
        if function.__defaults__ or function.__kwdefaults__:
            values += [function.__defaults__, function.__kwdefaults__]
        return "function", code, self._all(values, attributes)

    def _module(self, module: ModuleType, attributes: tuple[str, ...]) -> Signature:
        if module in allowed.MODULES:
            return "fixed", module, ()
        if _is_foreign(module):
            return _opaque(f"it uses the module {module.__name__}")
        names = tuple(name for name in attributes if name in vars(module))
        return "module", names, self._all([vars(module)[name] for name in names], attributes)

    def _object(self, value: Any) -> Signature:
        kind = type(value)
        if isinstance(getattr(value, "py_func", None), FunctionType):  # @njit, and flows
            return self._describe(value.py_func)
        if kind is dict and all(isinstance(key, (str, int)) for key in value):
            return "mapping", tuple(value), self._all(value.values())
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return "record", value._fields, self._all(value)
        if kind is partial:
            return "partial", None, self._all((value.func, value.args, value.keywords))
        if kind is MethodType and _is_record(type(value.__self__)):
            return self._method(value.__func__, value.__self__)
        if _is_record(kind) and hasattr(value, "__dict__"):
            if not callable(value):
                return self._record(value)
            self.callables.append(value)
            return self._method(kind.__call__, value)
        if callable(value) and kind.__hash__ is not None and value in allowed.CALLABLES:
            return "fixed", value, ()
        return _opaque(f"it uses {getattr(value, '__name__', None) or 'a ' + kind.__name__}")

    def _record(self, value: Any) -> Signature:
        fields = {k: v for k, v in getattr(value, "__dict__", {}).items() if k[0] != "_"}
        return "record", tuple(fields), self._all(fields.values())

    def _method(self, function: Any, owner: Any) -> Signature:
        parts = self._describe(function), ("sequence", tuple, (self._record(owner),))
        return "partial", None, (*parts, ("mapping", (), ()))


def walk(signature: Signature) -> Iterator[Signature]:
    yield signature
    for child in signature[2]:
        yield from walk(child)


def refusal(*signatures: Signature) -> str | None:
    """Why these values cannot be compiled, if they cannot."""
    parts = [part for signature in signatures for part in walk(signature)]
    known = allowed.ATTRIBUTES.union(*(x[1] for x in parts if x[0] in ("record", "module")))
    for tag, detail, _ in parts:
        if tag == "opaque":
            return detail
        if tag == "function":
            _, attributes, reason = allowed.usage(detail)
            unknown = [name for name in attributes if name not in known]
            if reason or unknown:
                return reason or f"it uses .{unknown[0]}"
    return None


def leaf_layout(signature: Signature) -> Layout:
    return layout_of(tuple(Slot(*detail) for tag, detail, _ in walk(signature) if tag == "leaf"))
