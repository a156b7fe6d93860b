"""NumPy's elementwise functions on symbolic arrays. Complex arithmetic becomes real here."""

import math
from collections.abc import Callable
from itertools import takewhile
from typing import Any

import numpy as np

from ..layout import DTYPES
from .array import IMPLEMENTED, NeedsValue, Traced, from_parts, implements, lift, widest
from .tape import ALWAYS_UNROLLED, FOLDED, Untraceable, active_tape

LIBM = {
    np.sqrt: "sqrt", np.cbrt: "cbrt", np.exp: "exp", np.exp2: "exp2", np.expm1: "expm1",
    np.log: "log", np.log2: "log2", np.log10: "log10", np.log1p: "log1p", np.sin: "sin",
    np.cos: "cos", np.tan: "tan", np.arcsin: "asin", np.arccos: "acos", np.arctan: "atan",
    np.sinh: "sinh", np.cosh: "cosh", np.tanh: "tanh", np.arcsinh: "asinh", np.arccosh: "acosh",
    np.arctanh: "atanh", np.arctan2: "atan2", np.hypot: "hypot", np.floor: "floor",
    np.ceil: "ceil", np.trunc: "trunc", np.rint: "rint", np.fabs: "fabs", np.copysign: "copysign",
    np.fmod: "fmod",
}  # fmt: skip


def _complex_sqrt(x: Any, y: Any) -> Traced:
    """The larger part first and the other by division, so that neither cancels."""
    large = np.sqrt((np.hypot(x, y) + abs(x)) / 2)
    small = np.where(large == 0, 0.0, abs(y) / (2 * large))
    return from_parts(np.where(x < 0, small, large), np.copysign(np.where(x < 0, large, small), y))


def _complex_log(x: Any, y: Any) -> Traced:
    size = np.hypot(x, y)
    large, small = np.maximum(abs(x), abs(y)), np.minimum(abs(x), abs(y))
    near_one = np.log1p((large - 1) * (large + 1) + small * small) / 2
    return from_parts(np.where(abs(size - 1) < 0.3, near_one, np.log(size)), np.arctan2(y, x))


COMPLEX: dict[Any, Callable[[Any, Any], Traced]] = {
    np.sqrt: _complex_sqrt,
    np.log: _complex_log,
    np.exp: lambda x, y: from_parts(np.exp(x) * np.cos(y), np.exp(x) * np.sin(y)),
    np.sin: lambda x, y: from_parts(np.sin(x) * np.cosh(y), np.cos(x) * np.sinh(y)),
    np.cos: lambda x, y: from_parts(np.cos(x) * np.cosh(y), -np.sin(x) * np.sinh(y)),
    np.sinh: lambda x, y: from_parts(np.sinh(x) * np.cos(y), np.cosh(x) * np.sin(y)),
    np.cosh: lambda x, y: from_parts(np.cosh(x) * np.cos(y), np.sinh(x) * np.sin(y)),
}
ON_CONSTANTS: dict[str, Any] = FOLDED | {name: ufunc for ufunc, name in LIBM.items()}
SIGNED = {"atan2": 0, "copysign": 1}  # the operand in which -0 is not 0; see COMPLEX
MAX_POWER = 16


def real_op(op: str, *operands: Any, kind: str | None = None) -> Traced:
    arrays = [lift(x) for x in operands]
    if widest(*arrays) == "c":
        raise NeedsValue(max(arrays, key=lambda x: x.kind == "c"), f"complex {op} is not traced")
    tape, kind = active_tape(), kind or widest(*arrays)
    tape.notes.compares |= kind == "b"
    lost = tape.exact and tape.notes.lost_zero_sign
    if lost and op in SIGNED and not arrays[SIGNED[op]].cells.all():
        raise Untraceable("its result on a branch cut depends on the sign of a zero")
    # Users' constant arrays, such as np.sin(np.linspace(0, 1, n)), are worked out here and once.
    if tape.exact and op in ON_CONSTANTS and any(x.size > ALWAYS_UNROLLED for x in arrays):
        values = list(takewhile(lambda x: x is not None, (tape.values(x.cells) for x in arrays)))
        if len(values) == len(arrays):
            with np.errstate(all="ignore"):
                return Traced(tape.constant(ON_CONSTANTS[op](*values)), kind)
    return Traced(tape.apply(op, *(x.cells for x in arrays)), kind)


def _numbers(*operands: Any) -> list[Traced]:
    arrays = [lift(x) for x in operands]
    if widest(*arrays) == "b":  # NumPy and Python disagree on what True + True is
        raise NeedsValue(arrays[0], "it does arithmetic on booleans alone")
    return arrays


def _register_libm(ufunc: Any, name: str) -> None:
    def apply(*operands: Any) -> Traced:
        first = lift(operands[0])
        if first.kind == "c" and ufunc in COMPLEX:
            return COMPLEX[ufunc](first.real, first.imag)
        if first.kind in "bi" and name in ("floor", "ceil", "trunc"):
            return first.copy()
        return real_op(name, *operands, kind="f")

    IMPLEMENTED[ufunc] = apply


for _ufunc, _name in LIBM.items():
    _register_libm(_ufunc, _name)

IMPLEMENTED |= {
    np.positive: lambda x: x.copy(),
    np.conjugate: lambda x: x.conj().copy(),
    np.subtract: lambda a, b: add(a, Traced(-lift(b).cells, lift(b).kind)),
    np.square: lambda x: x * x,
    np.maximum: lambda a, b: real_op("max", a, b),
    np.minimum: lambda a, b: real_op("min", a, b),
    np.less: lambda a, b: real_op("lt", a, b, kind="b"),
    np.less_equal: lambda a, b: real_op("le", a, b, kind="b"),
    np.greater: lambda a, b: real_op("lt", b, a, kind="b"),
    np.greater_equal: lambda a, b: real_op("le", b, a, kind="b"),
    np.equal: lambda a, b: _compare("eq", "and", a, lift(b)),
    np.not_equal: lambda a, b: _compare("ne", "or", a, lift(b)),
    np.logical_xor: lambda a, b: (a != 0) != (lift(b) != 0),
    np.bitwise_xor: lambda a, b: np.not_equal(*_booleans(a, b)),
    np.logical_and: lambda a, b: real_op("and", a, b, kind="b"),
    np.logical_or: lambda a, b: real_op("or", a, b, kind="b"),
    np.logical_not: lambda x: x == 0,
    np.bitwise_and: lambda a, b: np.logical_and(*_booleans(a, b)),
    np.bitwise_or: lambda a, b: np.logical_or(*_booleans(a, b)),
    np.invert: lambda x: np.logical_not(*_booleans(x)),
    np.isnan: lambda x: (x.real != x.real) | (x.imag != x.imag),
    np.isfinite: lambda x: (abs(x.real * 1.0) < np.inf) & (abs(x.imag * 1.0) < np.inf),
    np.isinf: lambda x: (abs(x.real * 1.0) == np.inf) | (abs(x.imag * 1.0) == np.inf),
    np.sign: lambda x: np.where(x > 0, 1, np.where(x < 0, -1, x)),
    np.heaviside: lambda x, at_zero: np.where(x == 0, at_zero, np.maximum(np.sign(x), 0.0)),
    np.fmax: lambda a, b: np.where((a < b) | (a != a), b, a),
    np.fmin: lambda a, b: np.where((a > b) | (a != a), b, a),
    np.isclose: lambda a, b, rtol=1e-5, atol=1e-8: (
        (abs(a - b) <= atol + rtol * abs(lift(b))) & np.isfinite(lift(b)) | (a == b)
    ),
    np.float_power: lambda a, b: (a * 1.0) ** b,
    np.divmod: lambda a, b: (a // b, a % b),
    np.radians: lambda x: np.deg2rad(x),
    np.degrees: lambda x: np.rad2deg(x),
    np.deg2rad: lambda x: x * (np.pi / 180),
    np.rad2deg: lambda x: x * (180 / np.pi),
}


def _compare(op: str, join: str, a: Traced, b: Traced) -> Traced:
    if widest(a, b) != "c":
        return real_op(op, a, b, kind="b")
    parts = real_op(op, a.real, b.real), real_op(op, a.imag, b.imag)
    return real_op(join, *parts, kind="b")


def _booleans(*operands: Any) -> Any:
    arrays = [lift(x) for x in operands]
    for array in arrays:
        if array.kind != "b":
            raise NeedsValue(lift([x.ravel()[0] for x in arrays]), "it does bit arithmetic")
    return arrays


@implements(np.negative)
def negative(x: Traced) -> Traced:
    return Traced(-_numbers(x)[0].cells, x.kind).note_zero_sign()


def _lies_in_pairs(z: Traced) -> bool:
    """Whether a loop can take this complex array as it lies, as twice as many real numbers."""
    if z.kind != "c" or z.size <= ALWAYS_UNROLLED:
        return False
    view = active_tape().strided(_pairs(z).cells)
    return view is not None and view.strides == (1,)


def _pairs(z: Traced) -> Traced:
    return Traced(z.cells.ravel().view(float))


def _from_pairs(pairs: Traced, shape: tuple[int, ...]) -> Traced:
    return Traced(pairs.cells.view(complex).reshape(shape), "c")


@implements(np.add)
def add(a: Any, b: Any) -> Traced:
    a, b = _numbers(a, b)
    if a.shape == b.shape and _lies_in_pairs(a) and _lies_in_pairs(b):
        return _from_pairs(real_op("add", _pairs(a), _pairs(b)), a.shape)
    if widest(a, b) == "c":
        return from_parts(real_op("add", a.real, b.real), real_op("add", a.imag, b.imag))
    return real_op("add", a, b)


@implements(np.multiply)
def multiply(a: Any, b: Any) -> Traced:
    a, b = lift(a).note_zero_sign(), lift(b).note_zero_sign()
    if a.kind == b.kind == "c":
        return from_parts(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)
    if widest(a, b) == "c":
        z, x = (a, b) if a.kind == "c" else (b, a)
        if not x.ndim and _lies_in_pairs(z):
            return _from_pairs(_pairs(z) * x, z.shape)
        return from_parts(z.real * x, z.imag * x)
    return real_op("mul", a, b)


@implements(np.divide)
def divide(a: Any, b: Any) -> Traced:
    a, b = lift(a).note_zero_sign(), lift(b).note_zero_sign()
    if b.kind == "c":
        if active_tape().exact:  # |b|^2 may overflow where the quotient does not
            size = np.maximum(abs(b.real), abs(b.imag))
            a, b = a / size, b / size
        return a * b.conj() / (b.real * b.real + b.imag * b.imag)
    if a.kind == "c":
        return from_parts(a.real / b, a.imag / b)
    divisor = active_tape().values(b.cells) if b.ndim == 0 else None
    # Multiplying is faster, and for a power of two it is the same.
    if divisor and (abs(np.frexp(divisor)[0]) == 0.5 or not active_tape().exact):
        return a * (1 / divisor)
    return real_op("div", a, b, kind="f")


@implements(np.absolute)
def absolute(x: Traced) -> Any:
    if x.kind != "c":
        return real_op("fabs", x)
    if active_tape().exact:
        return np.hypot(x.real, x.imag)
    return np.sqrt(x.real * x.real + x.imag * x.imag)


@implements(np.remainder)
def remainder(a: Any, b: Any) -> Traced:
    a, b = _numbers(a, b)
    if widest(a, b) == "i":  # doubles cannot hold every product of integers
        return a.concrete() % b.concrete()
    rest = np.fmod(a, b)
    return np.where((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest)  # the divisor's sign


@implements(np.floor_divide)
def floor_divide(a: Any, b: Any) -> Traced:
    a, b = _numbers(a, b)
    if widest(a, b) == "i":
        return a.concrete() // b.concrete()
    return np.where(b == 0, a / b, np.rint((a - remainder(a, b)) / b))


def rough_power(base: Any, exponent: float) -> Any:
    """A monotone stand-in for a small power of base >= 0, with no call and no branch.

    It is within 2% where the power lies between 0.6 and 2, and too small elsewhere, even negative.
    """
    # The bits of a positive double are nearly its logarithm; 0.043 is their mean shortfall.
    scale = exponent * math.log(2)
    z = real_op("bits", abs(base)) * (scale * 2.0**-52) - scale * (1023 - 0.043)
    return (1 + z) + (z * z) * (1 / 2 + z * (1 / 6))


@implements(np.power)
def power(base: Any, exponent: Any) -> Any:
    base, exponent = _numbers(base, exponent)
    kind = widest(base, exponent)
    value = None
    if exponent.ndim == 0 and exponent.kind != "c":
        value = active_tape().values(exponent.cells)
    if value is None or not abs(value) <= MAX_POWER or (2 * value) % 1:
        if kind == "c":
            if base.kind == "c":
                log = np.log(base)
            else:  # its imaginary zero is positive, whatever other zeros have lost
                log = from_parts(np.log(abs(base)), np.pi * (base < 0))
            exponent = exponent.astype(complex)
            at_zero = np.where(exponent == 0, 1.0, np.where(exponent.real > 0, 0.0, np.nan))
            return np.where(base == 0, at_zero, np.exp(exponent * log))
        return real_op("pow", base, exponent)
    whole, half = divmod(abs(float(value)), 1)
    result = np.sqrt(base) if half else lift(np.ones(base.shape, dtype=int)).astype(DTYPES[kind])
    with active_tape().setting(exact=False):  # only products: nothing to fuse, and 1 * z is z
        for bit in reversed(f"{int(whole):b}"):
            result, base = (result * base if bit == "1" else result), base * base
    return 1 / result if value < 0 else result
