"""Rebuild a function, and all that it refers to, in forms that numba takes."""

import inspect
from functools import cache
from types import FunctionType
from typing import Any

import numba
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, overload_attribute, overload_method

from . import allowed
from .numba_arrays import REPLACEMENTS, call_in
from .numba_frame import Stored, combined, constant
from .numba_semantics import field_name, jit, list_type
from .rebuild import Member, Rebuilder, read_only, record_type
from .request import Declined
from .snapshot import Snapshot, refusal


@cache
def _offer(name: str, is_property: bool) -> None:
    """Let numba find a method or property of this name on the objects that have one."""

    def find(owner: Any) -> Any:
        member = getattr(owner.instance_class, "members", {}).get(name)
        return member.function if member and member.is_property == is_property else None

    def typed_property(self):  # type: ignore[no-untyped-def]
        function = find(self)
        return function and (lambda self: function(self))

    def typed_method(self, *arguments):  # type: ignore[no-untyped-def]
        function = find(self)
        return function and (lambda self, *arguments: function(self, *arguments))

    if is_property:
        overload_attribute(types.BaseNamedTuple, name)(typed_property)
    else:
        overload_method(types.BaseNamedTuple, name)(typed_method)


def _make_callable(kind: Any, function: Any) -> None:
    """Numba types a call of an object by its `__call__`, but lowers it by the object's type."""

    @lower_builtin(kind, kind, types.VarArg(types.Any))
    def lowered(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        owner, rest = values  # as `typed_method` takes them
        kinds, values = (kind, *signature.args[1]), (owner, *cgutils.unpack_tuple(builder, rest))
        return call_in(context, builder, function, kinds, values)[1]


def _with_defaults(function: Any, defaults: dict[str, Any]) -> Any:
    """A compiled copy with these defaults too. Keyword-only parameters become ordinary ones."""
    code = function.__code__
    count = code.co_argcount + code.co_kwonlyargcount
    defaults = getattr(function, "given_defaults", {}) | defaults
    names = code.co_varnames[count - len(defaults) : count]
    if set(names) != set(defaults) or (defaults and code.co_flags & inspect.CO_VARARGS):
        raise Declined("numba needs the parameters that have values to come last")
    stored = {name: x for name, x in defaults.items() if isinstance(x, Stored)}
    copy = FunctionType(
        code.replace(co_argcount=count, co_kwonlyargcount=0), function.__globals__, None,
        tuple(... if name in stored else defaults[name] for name in names), function.__closure__,
    )  # fmt: skip
    vars(copy).update(given_defaults=defaults, stored_defaults=stored)
    return jit(copy)


class _Items(Stored):
    """A container, whose items are also needed one by one."""

    def __init__(self, whole: Stored, items: Any) -> None:
        super().__init__(whole.kind, whole.emit)
        self.items = items


class NumbaRebuilder(Rebuilder):
    """Its leaves are `Stored` values, and so is each container."""

    def replacement(self, function: Any) -> Any:
        return REPLACEMENTS.get(function, function)

    def sequence(self, kind: type, items: list[Any]) -> Any:
        named = list_type(len(items)) if kind is list and items else None
        return _Items(combined(items, lambda x: types.BaseTuple.from_types(x, named)), items)

    def mapping(self, keys: tuple[Any, ...], items: list[Any]) -> Any:
        if not all(isinstance(key, str) for key in keys):
            raise Declined("numba takes a dict only if its keys are strings")

        def make_type(kinds: list[Any]) -> Any:
            pairs = dict(zip(map(types.literal, keys), kinds, strict=True))
            return types.LiteralStrKeyDict(pairs, {key: i for i, key in enumerate(keys)})

        return _Items(combined(items, make_type), dict(zip(keys, items, strict=True)))

    def record(self, fields: tuple[str, ...], items: list[Any], **members: Member) -> Any:
        kind = type("Record", (record_type(fields),), {"members": members})
        return combined(items, lambda kinds: types.BaseTuple.from_types(kinds, kind))

    def object(self, names: tuple[str, ...], items: list[Any]) -> Any:
        fields = dict(zip(names, items, strict=True))
        members = {field_name(x): fields.pop(x) for x in names if isinstance(fields[x], Member)}
        for name, member in members.items():
            _offer(name, member.is_property)
        # The last field makes it true, as an object is and an empty tuple is not.
        record = self.record((*map(field_name, fields), "_"), [*fields.values(), None], **members)
        if "__call__" in members:
            _make_callable(record.kind, members["__call__"].function)
        return record

    def partial(self, _detail: None, items: list[Any]) -> Any:
        function, bound, keywords = items
        if keywords.items:
            function = _with_defaults(function.py_func, keywords.items)
        return jit(lambda *rest: function(*(bound + rest))) if bound.items else function

    def function(self, code: Any, items: list[Any]) -> Any:
        count = len(allowed.usage(code).globals) + len(code.co_freevars)
        values, keywords = (x and x.items for x in items[count:] or (None, None))
        names = code.co_varnames[: code.co_argcount][::-1]
        defaults = dict(zip(names, (values or [])[::-1], strict=False)) | (keywords or {})
        return _with_defaults(super().function(code, items[:count]), defaults)


def jitted(function: Any) -> Any:
    """For a caller's own numba code, in which captured values are frozen as they always are."""
    snapshot = Snapshot(function)
    if refusal(snapshot.signature):
        return function if hasattr(function, "py_func") else numba.njit(function)
    leaves = (constant(read_only(leaf)) for leaf in snapshot.leaves)
    return NumbaRebuilder(leaves).build(snapshot.signature)
