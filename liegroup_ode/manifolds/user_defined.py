"""Make the methods of a user's manifold fit for tracing, however they are written.

Each is traced as a flow is, with `np` replaced. One that cannot be is called back in Python.
"""

import copy
import hashlib
import pickle
import warnings
from collections.abc import Callable, Hashable, Iterator
from functools import cache, partial
from types import FunctionType
from typing import Any

import numpy as np

from ..jit import Layout, Program, Slot, call, layout_of, through_python
from ..jit.backends.rebuild import read_only
from ..jit.backends.snapshot import Snapshot, refusal, walk
from ..jit.backends.unrolled import INLINE_COST, MAX_OPERATIONS, SymbolicRebuilder
from ..jit.layout import DTYPES
from ..jit.tracing.array import lift
from ..jit.tracing.tape import Untraceable, active_tape, current_tape
from .algebra import Array, norm
from .base import Manifold, gaussian

# Each method's result has the shape of the argument at this position, or is of another kind.
RESULTS: dict[str, int | str] = {
    "defect": "size", "determinant_error": "size", "casimirs": "vector", "lift": "matrix",
    "generator_matrix": "matrix", "project": 0, "restore": 0, "algebra": 0, "bracket": 0,
    "expm1": 0, "cayley1": 0, "normal": 0, "velocity": 1, "act": 1,
}  # fmt: skip


def own_members(kind: type) -> dict[str, Any]:
    """What the classes outside this package contribute to a manifold."""
    members: dict[str, Any] = {}
    for base in reversed(kind.__mro__[:-1]):
        if base.__module__.rpartition(".")[0] == __package__:
            members = {name: x for name, x in members.items() if name not in vars(base)}
        else:
            members |= {name: x for name, x in vars(base).items() if not name.startswith("__")}
    return members


@cache
def _is_own_class(kind: Any) -> bool:
    return kind.__module__.rpartition(".")[0] != __package__


def identity(manifold: Manifold) -> Hashable:
    """It changes with anything that a kernel would hold as a constant, be it a global."""
    kind: Any = type(manifold)
    if not _is_own_class(kind):
        return kind, *vars(manifold).values()
    members = own_members(kind).values()
    return kind, *map(_setting, vars(manifold).values()), *map(_contents, members)


def _contents(value: Any) -> Hashable:
    snapshot = Snapshot((value,))
    return snapshot.signature, *(np.asarray(leaf).tobytes() for leaf in snapshot.leaves)


def _setting(value: Any) -> Hashable:
    """A space has its own copy of an attribute, so even one that it cannot compile counts."""
    if type(value) in (float, int):
        return value
    if isinstance(value, Manifold):
        return identity(value)
    if all(tag != "opaque" for tag, _, _ in walk(Snapshot((value,)).signature)):
        return _contents(value)
    import cloudpickle

    try:
        return hashlib.sha256(cloudpickle.dumps(value)).digest()
    except (TypeError, pickle.PicklingError):  # nothing tells whether it is the same
        return object()


def traceable(manifold: Manifold) -> Manifold:
    """A private copy of the manifold, all of whose methods take symbols."""
    plain, members = copy.deepcopy(manifold), own_members(type(manifold))
    if not members:
        return plain
    functions = {name: x for name, x in members.items() if isinstance(x, FunctionType)}
    symbolic = _with_methods(plain, {name: _rebuilt(x, plain) for name, x in functions.items()})
    adapted = {name: _Method(name, plain, symbolic) for name in members if name in RESULTS}
    return _with_methods(plain, adapted)


def _with_methods(manifold: Manifold, methods: dict[str, Any]) -> Manifold:
    kind, twin = type(manifold), copy.copy(manifold)
    object.__setattr__(twin, "__class__", type(kind.__name__, (kind,), methods))
    return twin


def _rebuilt(function: FunctionType, owner: Manifold) -> Callable[..., Any]:
    snapshot = Snapshot(function)
    reason = refusal(snapshot.signature, ("record", tuple(dir(owner)), ()))
    leaves = [read_only(leaf) for leaf in snapshot.leaves]

    def method(*arguments: Any, **options: Any) -> Any:
        if reason:
            raise Untraceable(reason)
        return SymbolicRebuilder(iter(leaves)).build(snapshot.signature)(*arguments, **options)

    return method


class _WrongResult(ValueError):
    pass


class _Method:
    def __init__(self, name: str, plain: Manifold, symbolic: Manifold) -> None:
        self.label, self.result = f"{type(plain).__name__}.{name}", RESULTS[name]
        self.plain, self.symbolic = getattr(plain, name), getattr(symbolic, name)
        self.routes: dict[tuple[Layout, ...], Callable[..., Array]] = {}

    def __call__(self, *arguments: Array) -> Array:
        if current_tape.get() is None:
            return self._in_python(*arguments)
        inputs = tuple(map(layout_of, arguments))
        if inputs not in self.routes:
            self.routes[inputs] = self._route(inputs)
        return self.routes[inputs](*arguments)

    def _checked(self, value: Array, arguments: tuple[Array, ...]) -> Array:
        if self.result == "size":
            return norm(value)  # a signed residual would pass every test of its size
        if self.result == "vector":
            return value.reshape(-1)
        if isinstance(self.result, int):
            wanted = arguments[self.result].shape
            fits, text = value.shape == wanted, f"shape {wanted}"
        else:
            fits, text = value.ndim == 2 and len(value) == len(value.T), "a square matrix"
        if not fits:
            raise _WrongResult(f"{self.label} must return {text}, not shape {value.shape}")
        return value

    def _traced(self, *arguments: Array) -> Array:
        tape = active_tape()
        with tape.setting(budget=tape.cost + MAX_OPERATIONS), np.errstate(all="ignore"):
            value = lift(self.symbolic(*(x.copy() for x in arguments))) * 1.0
        return self._checked(value, arguments)

    def _in_python(self, *arguments: Array) -> Array:
        with np.errstate(all="ignore"):
            value = np.asarray(self.plain(*(x.copy() for x in arguments)))
            if value.dtype.kind not in "biufc":
                raise _WrongResult(f"{self.label} must return numbers, not {value.tolist()!r:.60}")
            return self._checked(value * 1.0, arguments)

    def _route(self, inputs: tuple[Layout, ...]) -> Callable[..., Array]:
        program = Program(self._traced, inputs, INLINE_COST)
        try:
            program.trace()
            return partial(call, program)
        except _WrongResult as error:
            raise ValueError(str(error)) from None
        except Exception as error:
            cause = error.__cause__ or error  # NumPy wraps what a conversion raises
        like = self._result_slot([x.tree for x in inputs], isinstance(cause, Untraceable))
        warnings.warn(f"{self.label} runs in Python, without compilation: {cause}", stacklevel=2)

        def guarded(*arguments: Array) -> Array:  # a step that is about to be rejected may overflow
            finite = all(np.isfinite(x).all() for x in arguments)
            return self._in_python(*arguments) if finite else np.nan

        return partial(through_python(guarded), like=like)

    def _result_slot(self, slots: list[Slot], may_be_sound: bool) -> Slot:
        """Try the method in plain Python, so that its own errors surface as they are."""
        is_complex = self.result != "size" and any(slot.kind == "c" for slot in slots)
        for arguments in zip(*map(_trial_values, slots), strict=True):
            try:
                value = self._in_python(*arguments)
            except _WrongResult as error:
                raise ValueError(str(error)) from None
            except Exception as error:  # the trial values may lie outside its domain
                failure = error
            else:
                return Slot(np.shape(value), "c" if is_complex or np.iscomplexobj(value) else "f")
        if may_be_sound and self.result not in ("vector", "matrix"):
            shape = slots[self.result].shape if isinstance(self.result, int) else ()
            return Slot(shape, "c" if is_complex else "f")
        failure.add_note(f"{self.label} was called on trial values, to find what it returns")
        raise failure


def _trial_values(slot: Slot) -> Iterator[Array]:
    dtype = DTYPES[slot.kind]
    yield gaussian(slot.shape, 0, dtype)[()]
    unit: Array = np.eye(*(1, 1, *slot.shape)[-2:], dtype=dtype)  # a point of many manifolds
    yield np.resize(unit, slot.shape)[()]
