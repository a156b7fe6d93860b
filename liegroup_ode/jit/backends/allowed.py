"""What a function may name and still be compiled. Everything else runs in Python.

A function means what plain Python gives. These names have no side effects and do not tell a
symbol from a number, so compiling cannot change that meaning.
"""

import builtins
import cmath
import dis
import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise
from types import CodeType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..tracing.array import IMPLEMENTED

MODULES = (np, np.linalg, math, cmath)
_BUILTINS = """abs all any bool complex divmod enumerate float int len list map max min pow range
    reversed round slice sum tuple zip ArithmeticError AssertionError Exception IndexError
    RuntimeError TypeError ValueError ZeroDivisionError"""
_NUMPY = """arange argmax argmin argsort array asarray ascontiguousarray complex128 diag_indices
    empty eye finfo float64 full identity int64 linspace meshgrid nonzero ones round sort
    tril_indices triu_indices zeros"""
_LINALG = "cholesky eigh eigvalsh lstsq pinv qr slogdet svd"
_CONSTANTS = "e inf nan newaxis pi tau"
_OTHER_ATTRIBUTES = """T append astype conj dtype eps extend fill flatten get item items keys linalg
    mT r_ tiny values"""

CALLABLES = frozenset(
    [getattr(builtins, name) for name in _BUILTINS.split()]
    + [getattr(np, name) for name in _NUMPY.split()]
    + [getattr(np.linalg, name) for name in _LINALG.split()]
    + [value for value in vars(np).values() if isinstance(value, np.ufunc)]
    + [value for name, value in vars(math).items() if callable(value) and name[0] != "_"]
    + [value for name, value in vars(cmath).items() if callable(value) and name[0] != "_"]
    + list(IMPLEMENTED)
)
ATTRIBUTES = frozenset(
    f"{_CONSTANTS} {_OTHER_ATTRIBUTES}".split()
    + [
        name
        for module in MODULES
        for name, value in vars(module).items()
        if callable(value) and value in CALLABLES
    ]
)
REFUSED_INSTRUCTIONS = {
    "PUSH_EXC_INFO": "it uses try or with",
    "IS_OP": "it uses `is`",
    "IMPORT_NAME": "it imports a module",
    "LOAD_BUILD_CLASS": "it defines a class",
    "LOAD_SUPER_ATTR": "it uses super()",
    **dict.fromkeys(("MATCH_CLASS", "MATCH_SEQUENCE", "MATCH_MAPPING"), "it matches on a type"),
    **dict.fromkeys(("STORE_GLOBAL", "DELETE_GLOBAL"), "it assigns to a global"),
    **dict.fromkeys(("STORE_ATTR", "DELETE_ATTR"), "it assigns to an attribute"),
}


class _RowJoiner:
    """`np.r_`, through the functions of a restricted NumPy."""

    def __init__(self, numpy: Any) -> None:
        self.numpy = numpy

    def __getitem__(self, key: Any) -> Any:
        items = key if isinstance(key, tuple) else (key,)
        if any(isinstance(item, (str, slice)) for item in items):
            return np.r_[key]
        return self.numpy.concatenate([self.numpy.atleast_1d(item) for item in items])


def restricted(module: ModuleType, replace: Callable[[Any], Any]) -> ModuleType:
    """A copy of one of MODULES with only the allowed names, each passed through `replace`."""
    copy = ModuleType(module.__name__)
    for name in ATTRIBUTES.intersection(vars(module)):
        value = vars(module)[name]
        if value is np.r_:
            setattr(copy, name, _RowJoiner(copy))
        elif value is np.linalg or name in _CONSTANTS.split() or value in CALLABLES:
            setattr(copy, name, replace(value))
    return copy


class Usage(NamedTuple):
    globals: tuple[str, ...]
    attributes: tuple[str, ...]
    refusal: str | None
    attributes_after: dict[str, dict[str, None]]


def _instructions(code: CodeType) -> Iterator[tuple[str, Any]]:
    """Those of `code` and of the functions nested in it."""
    yield from (
        (x.opname, x.argval) for x in dis.get_instructions(code) if x.opname != "EXTENDED_ARG"
    )
    for item in code.co_consts:
        if isinstance(item, CodeType):
            yield from _instructions(item)


@lru_cache(maxsize=4096)
def usage(code: CodeType) -> Usage:
    """The names that `code` and the functions nested in it use."""
    names: dict[str, None] = {}
    attributes: dict[str, None] = {}
    refusal = None
    for op, name in _instructions(code):
        if op == "LOAD_GLOBAL":
            names[name] = None
        elif op in ("LOAD_ATTR", "LOAD_METHOD"):
            attributes[name] = None
        elif op in ("STORE_DEREF", "DELETE_DEREF") and name in code.co_freevars:
            refusal = f"it assigns to the nonlocal {name}"
        refusal = refusal or REFUSED_INSTRUCTIONS.get(op)
    return Usage(tuple(names), tuple(attributes), refusal, _attributes_after(code))


def _attributes_after(code: CodeType) -> dict[str, dict[str, None]]:
    """For each name or attribute `a`, the `b` of every `a.b`."""
    after: dict[str, dict[str, None]] = {}
    for (_, owner), (op, name) in pairwise(_instructions(code)):
        if op in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(owner, str):
            after.setdefault(owner, {})[name] = None
    return after
