"""Write the text of one LLVM function: vectors of doubles, memory and counted loops."""

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..host import VECTOR_WIDTH
from .vector_math import vector_function

ARITHMETIC = {"add": "fadd", "mul": "fmul", "div": "fdiv"}
COMPARISONS = {"lt": "olt", "le": "ole", "eq": "oeq", "ne": "une"}
INTRINSICS = {"sqrt", "fabs", "floor", "ceil", "trunc", "rint", "copysign", "fmuladd"}


class Index(NamedTuple):
    """constant + the sum of counter * step, for loop counters."""

    constant: int = 0
    terms: tuple[tuple[str, int], ...] = ()

    def plus(self, other: "Index | int", times: int = 1) -> "Index":
        other = Index(other) if isinstance(other, int) else other
        terms = tuple((name, step * times) for name, step in other.terms if times)
        return Index(self.constant + other.constant * times, self.terms + terms)


def literal(address: int) -> str:
    return f"inttoptr (i64 {address} to ptr)"


def vector(width: int, element: str = "double") -> str:
    return element if width == 1 else f"<{width} x {element}>"


class Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.variables: list[str] = []
        self.declarations: set[str] = set()
        self._truths: dict[str, str] = {}  # the comparison behind a value that is 0 or 1
        self._count = 0

    def name(self, prefix: str = "%v") -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def value(self, instruction: str) -> str:
        name = self.name()
        self.lines.append(f"{name} = {instruction}")
        return name

    def do(self, *instructions: str) -> None:
        self.lines.extend(instructions)

    def variable(self, kind: str, initial: str) -> str:
        name = self.name()
        self.variables.append(f"{name} = alloca {kind}")
        self.do(f"store {kind} {initial}, ptr {name}")
        return name

    def array(self, size: int) -> str:
        name = self.name()
        self.variables.append(f"{name} = alloca [{size} x double], align 64")
        return name

    def text(self, symbol: str) -> str:
        parameters = ", ".join(
            f"ptr %{name}" for name in ("in0", "in1", "in2", "in3", "out", "work")
        )
        attributes = 'nounwind "min-legal-vector-width"="512" "prefer-vector-width"="512"'
        head = f"define i32 @{symbol}({parameters}) {attributes} {{"
        return "\n".join([*self.declarations, head, *self.variables, *self.lines, "ret i32 0", "}"])

    # Control

    def tiles(self, total: int, size: int, unroll: int = 1) -> Iterator[tuple[Index, int]]:
        """Cover range(total) with (start, length): a loop over whole tiles, then the rest."""
        whole, rest = divmod(total, size)
        if whole <= unroll:
            yield from ((Index(i * size), size) for i in range(whole))
        else:
            counter, head, done = self.variable("i64", "0"), self.name("b"), self.name("b")
            self.do(f"br label %{head}", f"{head}:")
            i = self.value(f"load i64, ptr {counter}")
            yield Index(0, ((i, size),)), size
            following = self.value(f"add nuw nsw i64 {i}, 1")
            self.do(f"store i64 {following}, ptr {counter}")
            more = self.value(f"icmp ult i64 {following}, {whole}")
            self.do(f"br i1 {more}, label %{head}, label %{done}", f"{done}:")
        if rest:
            yield Index(whole * size), rest

    def fail_if(self, status: str) -> None:
        failed, fine = self.name("b"), self.name("b")
        self.do(f"br i1 {self.value(f'icmp ne i32 {status}, 0')}, label %{failed}, label %{fine}")
        self.do(f"{failed}:", f"ret i32 {status}", f"{fine}:")

    # Memory

    def address(self, base: str, index: Index, scale: int = 1) -> str:
        for name, step in index.terms:
            shift = self.value(f"mul nsw i64 {name}, {step * scale}")
            base = self.value(f"getelementptr double, ptr {base}, i64 {shift}")
        if index.constant:
            base = self.value(f"getelementptr double, ptr {base}, i64 {index.constant * scale}")
        return base

    def load(self, address: str, width: int, stride: int = 1) -> str:
        if width == 1 or stride == 1:
            return self.value(f"load {vector(width)}, ptr {address}, align 8")
        if stride == 0:
            return self.splat(self.load(address, 1), width)
        if stride == 2:  # the parts of complex numbers: two loads that end with the last entry
            low, high = (self.load(self.address(address, Index(i)), width) for i in (0, width - 1))
            return self.shuffle(low, high, width, [2 * i + (2 * i >= width) for i in range(width)])
        return self.join(
            [self.load(self.address(address, Index(i * stride)), 1) for i in range(width)]
        )

    def store(self, value: str, address: str, width: int, stride: int = 1) -> None:
        if width == 1 or stride == 1:
            self.do(f"store {vector(width)} {value}, ptr {address}, align 8")
        else:
            for i, entry in enumerate(self.split(value, width)):
                self.store(entry, self.address(address, Index(i * stride)), 1)

    # Vectors

    @staticmethod
    def constant(number: float, width: int) -> str:
        bits = "0x" + struct.pack(">d", number).hex().upper()
        return bits if width == 1 else f"splat (double {bits})"

    def splat(self, value: str, width: int) -> str:
        if width == 1:
            return value
        kind = vector(width)
        first = self.value(f"insertelement {kind} poison, double {value}, i32 0")
        mask = f"{vector(width, 'i32')} zeroinitializer"
        return self.value(f"shufflevector {kind} {first}, {kind} poison, {mask}")

    def shuffle(self, first: str, second: str, width: int, picks: Sequence[int | None]) -> str:
        """Entries of the two vectors laid end to end; None is any."""
        listed = ", ".join(f"i32 {'poison' if pick is None else pick}" for pick in picks)
        kind, mask = vector(width), f"{vector(len(picks), 'i32')} <{listed}>"
        return self.value(f"shufflevector {kind} {first}, {kind} {second}, {mask}")

    def entry(self, value: str, width: int, i: int) -> str:
        return (
            self.value(f"extractelement {vector(width)} {value}, i32 {i}") if width > 1 else value
        )

    def split(self, value: str, width: int) -> list[str]:
        return [self.entry(value, width, i) for i in range(width)]

    def join(self, entries: list[str]) -> str:
        if len(entries) == 1:
            return entries[0]
        result = "poison"
        for i, entry in enumerate(entries):
            result = self.value(
                f"insertelement {vector(len(entries))} {result}, double {entry}, i32 {i}"
            )
        return result

    # Arithmetic

    def truth(self, value: str, width: int) -> str:
        return self._truths.get(value) or self.value(
            f"fcmp une {vector(width)} {value}, zeroinitializer"
        )

    def operate(self, op: str, operands: list[str], width: int, exact: bool = False) -> str:
        kind, bits = vector(width), vector(width, "i1")
        listed = ", ".join(operands)
        if op in ARITHMETIC:
            return self.value(f"{ARITHMETIC[op]} {'' if exact else 'contract'} {kind} {listed}")
        if op == "fma":
            op = "fmuladd"  # two operations on a processor that has no such instruction
        if op == "bits":  # of a double, read as an integer
            integer = self.value(f"bitcast {kind} {listed} to {vector(width, 'i64')}")
            return self.value(f"sitofp {vector(width, 'i64')} {integer} to {kind}")
        if op == "select":
            condition, a, b = self.truth(operands[0], width), *operands[1:]
            return self.value(f"select {bits} {condition}, {kind} {a}, {kind} {b}")
        if op in ("max", "min"):  # NaN wins, as in NumPy
            a, b = operands
            first = self.value(f"fcmp {'ogt' if op == 'max' else 'olt'} {kind} {listed}")
            best = self.value(f"select {bits} {first}, {kind} {a}, {kind} {b}")
            missing = self.value(f"fcmp uno {kind} {a}, {a}")
            return self.value(f"select {bits} {missing}, {kind} {a}, {kind} {best}")
        if op in COMPARISONS:
            truth = self.value(f"fcmp {COMPARISONS[op]} {kind} {listed}")
        elif op in ("and", "or"):
            truth = self.value(f"{op} {bits} " + ", ".join(self.truth(x, width) for x in operands))
        elif op in INTRINSICS:
            return self._call(f"llvm.{op}.{'' if width == 1 else f'v{width}'}f64", kind, operands)
        elif width == VECTOR_WIDTH and (address := vector_function(op, len(operands))):
            typed = ", ".join(f"{kind} {x}" for x in operands)
            return self.value(f"call {kind} {literal(address)}({typed})")
        else:
            rows = zip(*(self.split(x, width) for x in operands), strict=True)
            return self.join([self._call(op, "double", list(row)) for row in rows])
        one = self.constant(1, width)
        result = self.value(f"select {bits} {truth}, {kind} {one}, {kind} zeroinitializer")
        self._truths[result] = truth
        return result

    def _call(self, function: str, kind: str, operands: list[str]) -> str:
        parameters = ", ".join([kind] * len(operands))
        self.declarations.add(f"declare {kind} @{function}({parameters}) nounwind memory(none)")
        return self.value(f"call {kind} @{function}({', '.join(f'{kind} {x}' for x in operands)})")
