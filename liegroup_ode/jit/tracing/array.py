"""The symbolic array.

It holds an ordinary NumPy array of cell ids, real or complex as the data is. Indexing, views,
aliasing and every function that only moves entries therefore behave exactly as NumPy's do.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..layout import DTYPES
from ..nodes import Input, Node, View
from .tape import Cells, Untraceable, active_tape

IMPLEMENTED: dict[Any, Callable[..., Any]] = {}
TAKE_SEQUENCES: set[Any] = set()  # the functions whose first argument is not one array
KINDS = "bifc"  # in order of promotion


class NeedsValue(Untraceable):
    """Python needs the value of a symbol. `inputs` has the (buffer, offset) that it depends on."""

    def __init__(self, array: "Traced", reason: str) -> None:
        super().__init__(reason)
        self.inputs: set[tuple[int, int]] = set()
        pending: list[View] = [
            source._replace(offset=offset)
            for part in (array.cells.real, array.cells.imag)
            for source, _, offsets in active_tape().by_source(part)
            for offset in (int(offsets[0]), int(offsets[-1]))
        ]
        seen: set[Node] = set()
        while pending:
            node, offset, *_ = pending.pop()
            if isinstance(node, Input):
                self.inputs.add((node.buffer, offset))
            elif node not in seen:
                seen.add(node)
                pending.extend(node.reads)


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments, **options: function(*arguments, **options)


class Traced(NDArrayOperatorsMixin):
    """An array whose arithmetic is recorded on the active tape."""

    __slots__ = ("cells", "kind")

    def __init__(self, cells: Cells, kind: str = "f") -> None:
        self.cells, self.kind = np.asarray(cells), kind

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        (target,) = options.pop("out", (None,))
        if method == "outer":
            inputs = lift(inputs[0])[(..., *[None] * lift(inputs[1]).ndim)], inputs[1]
        if method not in ("__call__", "outer") or options:
            raise Untraceable(f"it calls np.{ufunc.__name__} in a form that is not traced")
        result = dispatch(ufunc, inputs, {})
        if target is None or (type(target) is Traced and target.ndim == 0):
            return result  # a scalar is immutable: `x += 1` makes a new one
        if not isinstance(target, Traced):
            raise Untraceable("it updates an array of constants in place")
        target[...] = result
        return target

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return dispatch(function, arguments, options)

    def concrete(self, reason: str = "it branches on a computed value") -> Any:
        """The array's value, if it is a constant."""
        parts = [active_tape().values(x) for x in (self.cells.real, self.cells.imag)]
        if parts[0] is None or parts[1] is None:
            raise NeedsValue(self, reason)
        value = parts[0] + 1j * parts[1] if self.kind == "c" else parts[0]
        value = np.array(value, dtype=self.dtype)
        value.flags.writeable = False  # a write would not reach the symbolic original
        return value[()]

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(self.concrete("it mixes computed values into a plain array"), dtype=dtype)

    def __bool__(self) -> bool:
        tape = active_tape()
        if tape.decide and self.size == 1 and tape.values(self.cells.real) is None:
            return tape.decide(self.reshape(()) != 0)
        return bool(self.concrete())

    def __index__(self) -> int:
        return self.concrete("it uses a computed value as an index or a size").__index__()

    def __int__(self) -> int:
        return int(self.concrete("it turns a computed value into an integer"))

    def __float__(self) -> float:
        return float(self.concrete("it stores a computed value in a plain array"))

    def __complex__(self) -> complex:
        return complex(self.concrete("it stores a computed value in a plain array"))

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.concrete("it rounds a computed value"), digits)

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, (list, tuple)) and self.kind == "i" and not self.ndim:
            return other * self.__index__()  # [0.0] * n repeats the list
        return super().__mul__(other)

    def __rmul__(self, other: Any) -> Any:
        return self * other if isinstance(other, (list, tuple)) else super().__rmul__(other)

    def __hash__(self) -> int:
        return hash(self.concrete())

    def __len__(self) -> int:
        return len(self.cells)

    def __iter__(self) -> Iterator["Traced"]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: Any) -> "Traced":
        cells: Any = self.cells[concrete(index)]
        is_view = isinstance(cells, np.ndarray) and not cells.ndim
        return (EntryView if is_view else Traced)(cells, self.kind)

    def __setitem__(self, index: Any, value: Any) -> None:
        value = lift(value)
        is_scalar = type(self) is Traced and not self.ndim
        if is_scalar or KINDS.index(value.kind) > KINDS.index(self.kind):
            raise Untraceable("it stores a value in an array of a narrower type")
        is_mask = isinstance(index, Traced) and index.kind == "b" and index.shape == self.shape
        if is_mask and not value.ndim:  # y[y < 0] = 0
            index, value = ..., lift(np.where(index, value, self))
        self.cells[concrete(index)] = value.cells

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cells.shape

    @property
    def ndim(self) -> int:
        return self.cells.ndim

    @property
    def size(self) -> int:
        return self.cells.size

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(DTYPES[self.kind])

    @property
    def T(self) -> "Traced":
        return Traced(self.cells.T, self.kind)

    @property
    def mT(self) -> "Traced":
        return Traced(self.cells.mT, self.kind)

    @property
    def real(self) -> "Traced":
        return Traced(self.cells.real, self.kind.replace("c", "f"))

    @property
    def imag(self) -> "Traced":
        return Traced(self.cells.imag, self.kind.replace("c", "f"))

    def copy(self) -> "Traced":
        return Traced(self.cells.copy(), self.kind)

    def flatten(self, order: str = "C") -> "Traced":
        return dispatch(np.ravel, (self, order), {}).copy()

    def reshape(self, *shape: Any, order: str = "C") -> "Traced":
        if order not in ("C", "F"):
            raise Untraceable("it depends on how an array lies in memory")
        return Traced(self.cells.reshape(*concrete(shape), order=order), self.kind)  # type: ignore[call-overload]

    def fill(self, value: Any) -> None:
        self[...] = value

    def transpose(self, *axes: Any) -> "Traced":
        return Traced(self.cells.transpose(*concrete(axes)), self.kind)

    def astype(self, dtype: Any) -> Any:
        dtype = np.dtype(dtype)
        if dtype == np.bool_ and self.kind != "b":
            return self != 0
        if dtype not in DTYPES.values() or KINDS.index(dtype.kind) < KINDS.index(self.kind):
            return self.concrete(f"it converts a computed value to {dtype}").astype(dtype)
        return Traced(self.cells.astype(complex if dtype.kind == "c" else float), dtype.kind)

    def conj(self) -> "Traced":
        self.note_zero_sign()
        return Traced(self.cells.conj(), self.kind)  # as in NumPy, a real array is not copied

    def note_zero_sign(self) -> "Traced":
        """NumPy could make a negative zero of this imaginary part."""
        if self.kind == "c" and active_tape().exact and not self.cells.imag.all():
            active_tape().notes.lost_zero_sign = True
        return self

    def item(self) -> "Traced":
        return self.reshape(()).copy()

    conjugate = conj
    all, any, clip = _method(np.all), _method(np.any), _method(np.clip)
    cumsum, diagonal, dot = _method(np.cumsum), _method(np.diagonal), _method(np.dot)
    max, mean, min = _method(np.max), _method(np.mean), _method(np.min)
    prod, ravel, squeeze = _method(np.prod), _method(np.ravel), _method(np.squeeze)
    sum, swapaxes, trace = _method(np.sum), _method(np.swapaxes), _method(np.trace)
    argmax, argmin, argsort = _method(np.argmax), _method(np.argmin), _method(np.argsort)
    cumprod, nonzero, repeat = _method(np.cumprod), _method(np.nonzero), _method(np.repeat)
    round, std, take, var = _method(np.round), _method(np.std), _method(np.take), _method(np.var)


class EntryView(Traced):
    """What `y[..., 0]` is for a vector: unlike the scalar `y[0]`, it writes through to y."""

    __slots__ = ()


def implements(*functions: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(implementation: Callable[..., Any]) -> Callable[..., Any]:
        IMPLEMENTED.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


def dispatch(function: Any, arguments: Any, options: dict[str, Any]) -> Any:
    if function in IMPLEMENTED:
        if arguments and function not in TAKE_SEQUENCES:
            arguments = (lift(arguments[0]), *arguments[1:])
        return IMPLEMENTED[function](*arguments, **options)
    reason = f"NumPy's {function.__name__} is not traced"
    return function(
        *concrete(tuple(arguments), reason), **{k: concrete(v, reason) for k, v in options.items()}
    )


def concrete(value: Any, reason: str = "it indexes with a computed value") -> Any:
    """`value` with each symbol replaced by the constant that it stands for."""
    if isinstance(value, Traced):
        return value.concrete(reason)
    if isinstance(value, (tuple, list)):
        items = [concrete(item, reason) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value


def is_traced(value: Any) -> bool:
    if isinstance(value, (tuple, list)):
        return any(map(is_traced, value))
    return isinstance(value, Traced)


def widest(*arrays: Traced) -> str:
    return max((array.kind for array in arrays), key=KINDS.index)


def from_parts(real: Any, imag: Any) -> Traced:
    return Traced(lift(real).cells + 1j * lift(imag).cells, "c")


def lift(value: Any) -> Traced:
    """A symbolic array from a number, an array, or nested sequences of those and of symbols."""
    if isinstance(value, Traced):
        return value
    if is_traced(value):
        items = [lift(item) for item in value]
        return Traced(np.array([item.cells for item in items]), widest(*items))
    array = np.asarray(value)
    kind = array.dtype.kind.replace("u", "i")
    if kind not in KINDS or (kind in "fc" and array.dtype != DTYPES[kind]):
        raise Untraceable(f"it computes with values of type {array.dtype}")
    if kind == "c":
        return from_parts(array.real, array.imag)
    return Traced(active_tape().constant(array), kind)
