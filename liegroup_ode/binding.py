"""From a flow and its inputs to a compiled model and the numbers that go with it."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from .definition import Flow
from .jit import Layout, Slot, Tree, layout_of, tree_leaves, tree_like, tree_map
from .jit.backends.python import Live
from .jit.backends.reach import reachable
from .jit.backends.request import conform
from .jit.backends.snapshot import Snapshot
from .jit.function import BACKENDS, Compiled, Site, compile_function
from .manifolds.space import Space, space_of
from .methods.base import Helper, Method
from .signal_stops import NO_STOPS, Stops, signal_stops
from .signals import Signal
from .starts import Start
from .stepping.model import Model, velocity_program

TIME, TIME_AND_STEP = layout_of(Slot()), layout_of((Slot(), Slot()))
NEIGHBOURS = (0.23, 0.57, 0.91)  # shares of the span, at which new kernels are compared


@lru_cache(maxsize=512)
def _state_layout(is_tuple: bool, *forms: tuple[Any, str]) -> tuple[Layout, tuple[str, ...]]:
    slots = tuple(Slot(*form) for form in forms)
    labels = tuple(f"y0[{i}]" for i in range(len(slots))) if is_tuple else ("y0",)
    return layout_of(slots if is_tuple else slots[0]), labels


def _for_each_part(value: Any, count: int, name: str) -> Sequence[Any]:
    if isinstance(value, tuple) and len(value) != count:
        raise ValueError(f"{name} has {len(value)} entries, but y0 has {count} parts")
    return value if isinstance(value, tuple) else (value,) * count


class _TurnsComplex(Exception):
    """The field is complex where the state is real; `args[0]` says for which parts."""


class Binding:
    """The compiled functions of one solve. `varying` has the positions of batched arguments."""

    def __init__(
        self,
        flow: Flow,
        span: tuple[float, float],
        start: Start,
        args: tuple[Any, ...],
        backend: str | None,
        varying: Sequence[int] = (),
    ) -> None:
        self.flow, self.span, self.start, self.backend = flow, span, start, backend
        self.args = Snapshot(args)
        self.varying = {i: len(Snapshot(args[:i]).leaves) for i in varying}
        self.functions: list[tuple[Snapshot, Compiled]] = []
        self.backends: list[str] = []
        while True:
            try:
                self._bind_field()
                return
            except _TurnsComplex as found:
                pairs = zip(self.start.parts, found.args[0], strict=True)
                parts = tuple(x.astype(complex) if turns else x for x, turns in pairs)
                self.start = start._replace(parts=parts)

    def _bind_field(self) -> None:
        flow, (parts, is_tuple) = self.flow, self.start
        self.states, labels = _state_layout(is_tuple, *[(x.shape, x.dtype.kind) for x in parts])
        manifolds = _for_each_part(flow.manifold, len(parts), "manifold")
        generators = _for_each_part(flow.generator, len(parts), "generator")
        self.space = space_of(manifolds, self.states.slots, generators, labels)
        if not self.space.curved and any(generators):
            raise ValueError("generator= needs a manifold, such as manifold=SpecialOrthogonal()")
        self.field = self._compile_field(flow.py_func, flow.name, self.space, promotes=True)

    def complete(self, method: Method, events: Sequence[Callable[..., Any]], h: float) -> Model:
        """Compile everything beside the field. `h` is a step to try step functions with."""
        flow, helpers = self.flow, method.helpers(len(self.args.value))
        self.model = Model(self.space, self.field)
        if helpers or flow.invariants or flow.observables or events:
            bound = tuple([self._compile_helper(helper, method.name, h) for helper in helpers])
            self.model = Model(
                self.space, self.field, bound,
                tuple([self._compile_reading(*item) for item in flow.invariants.items()]),
                tuple([self._compile_reading(*item) for item in flow.observables.items()]),
                tuple([self._compile_event(g) for g in events]),
            )  # fmt: skip
        self.slowest = max(self.backends[: 1 + len(helpers)], key=BACKENDS.index)
        self.stops = self.stops_with(self.args.value)
        return self.model

    # Compiling

    def samples(
        self, h: float | None, shares: Iterable[float] = NEIGHBOURS
    ) -> Iterator[tuple[Tree, Tree]]:
        (t0, t1), y0 = self.span, self.start.value
        if not all(np.isfinite(x).all() for x in self.start.parts):
            raise ValueError("y0 must be finite")
        yield t0 if h is None else (t0, h), y0
        rng = np.random.default_rng(0)

        def moved(x: np.ndarray) -> np.ndarray:
            noise = rng.standard_normal((2, *x.shape)) * 1e-2 * (np.abs(x).max() or 1.0)
            return x + (noise[0] + 1j * noise[1] if x.dtype.kind == "c" else noise[0])

        for share in shares:
            t = t0 + share * (t1 - t0 - (h or 0.0))
            yield t if h is None else (t, h), tree_map(moved, y0)

    def _compile(
        self,
        function: Any,
        name: str,
        result: Callable[[Any], Tree],
        role: Hashable,
        backend: str | None,
        h: float | None = None,
        **callback: Any,
    ) -> Any:
        snapshot, times = Snapshot(function), TIME if h is None else TIME_AND_STEP
        site = Site(name, snapshot, self.args, self.varying, times, self.states, result,
                    lambda: self.samples(h), **callback)  # fmt: skip
        compiled = compile_function(site, backend, role)
        if compiled.backend == "python" and backend is None and (self.flow.declared or callback):
            _warn_once(f"{name} runs in Python, without compilation: {compiled.reason}")
        self.functions.append((snapshot, compiled))
        self.backends.append(compiled.backend)
        return compiled.callee

    def _compile_field(self, function: Any, name: str, space: Space, promotes: bool = False) -> Any:
        def result(value: Any) -> Tree:
            slots = [Slot(part.value_shape, part.slot.kind) for part in space.parts]
            template = tree_like(self.states.tree, slots)
            lenient = tree_map(lambda slot: Slot(slot.shape, "c"), template)
            arrays = tree_leaves(conform(value, lenient if promotes else template, name))
            turns = [
                x.dtype.kind == "c" != slot.kind for x, slot in zip(arrays, slots, strict=True)
            ]
            if any(turns):
                raise _TurnsComplex(turns)
            return template

        return self._compile(function, name, result, space, self.backend)

    def _compile_helper(self, helper: Helper, method: str, h: float) -> tuple[str, Space, Any]:
        name, space = getattr(helper.function, "__name__", method), self.space
        if helper.form == "field":
            if helper.generator is not ...:
                space = space.with_generators(
                    _for_each_part(helper.generator, len(space.parts), "generator")
                )
            return "field", space, self._compile_field(helper.function, name, space)

        def result(value: Any) -> Tree:
            conform(value, self.states.tree, name)
            return self.states.tree

        callback = {}
        if helper.form == "step":
            name, live = method, self._lives()[0]
            shared = (tuple(self.args.leaves), tuple(sorted(self.span)),
                      (live.handle, tuple(self.functions[0][0].leaves)))  # fmt: skip
            callback = {"callback": velocity_program(space, self.field), "shared": shared}
        backend = self.backend if self.backend != "unrolled" or not callback else None
        return (
            helper.form,
            space,
            self._compile(helper.function, name, result, helper.form, backend, h, **callback),
        )

    def _compile_reading(self, name: str, function: Any) -> Any:
        def result(value: Any) -> Slot:
            slot = Slot(np.shape(value), "c" if np.iscomplexobj(value) else "f")
            conform(value, slot, name)
            return slot

        return self._compile(function, name, result, "reading", self._for_readings())

    def _compile_event(self, function: Any) -> Any:
        name = f"the event {getattr(function, '__name__', '')}".strip()

        def result(value: Any) -> Slot:
            if np.iscomplexobj(value):
                raise TypeError(f"{name} must return a real number")
            if isinstance(value, (bool, np.bool_)):
                raise TypeError(f"{name} must return a number that changes sign, not a comparison")
            conform(value, Slot(), name)
            return Slot()

        return self._compile(function, name, result, "event", self._for_readings())

    def _for_readings(self) -> str | None:
        return "python" if self.backend == "python" else None

    # Values

    def _lives(self) -> list[Any]:
        return [
            Live(snapshot.value, self.args.value, self.varying) for snapshot, _ in self.functions
        ]

    def params(self) -> tuple[list[Any], list[Any]]:
        """The leaves of the model's params, and the objects that their handles stand for."""
        lives = self._lives() if self.may_call_python else []
        values = [*self.args.leaves, 0.0, 0.0]
        for i, (snapshot, _) in enumerate(self.functions):
            values += (lives[i].handle if lives else 0, *snapshot.leaves)
        return values, lives

    @property
    def may_call_python(self) -> bool:
        return self.backends.count("unrolled") < len(self.backends)

    def _signals(self) -> list[Signal]:
        snapshots = [self.args] + [snapshot for snapshot, _ in self.functions]
        found: Iterable[Any] = [x for snapshot in snapshots for x in snapshot.callables]
        if "python" in self.backends:
            found = reachable(*(snapshot.value for snapshot in snapshots))
        return [x for x in found if isinstance(x, Signal)]

    def stops_with(self, args: tuple[Any, ...]) -> Stops:
        """The times at which the field, given these arguments, reaches its signals' samples."""
        signals = self._signals()
        if not signals:
            return NO_STOPS

        def field(t: float, y: Tree) -> None:
            self.flow.py_func(np.float64(t), tree_map(lambda x: x.copy()[()], y), *args)

        compiled = self.functions[0][1]
        may_branch = compiled.backend != "unrolled" or bool(compiled.reason)
        return signal_stops(signals, field, self.span, [*islice(self.samples(None), 2)], may_branch)

    def refreshed(self, args: tuple[Any, ...]) -> "Binding | None":
        """The same model with the present values, if it still holds for them."""
        new = object.__new__(Binding)
        new.__dict__.update(self.__dict__, args=Snapshot(args), functions=[])
        if new.args.signature != self.args.signature or new.args.callables != self.args.callables:
            return None
        for old, compiled in self.functions:
            snapshot = Snapshot(old.value)
            same = snapshot.signature == old.signature and snapshot.callables == old.callables
            if not (same and compiled.serves(snapshot, new.args)):
                return None
            new.functions.append((snapshot, compiled))
        may_have_stops = self.stops is not NO_STOPS or self.slowest == "python"
        return None if may_have_stops and not new.stops_with(args).equals(self.stops) else new


@lru_cache(maxsize=1024)
def _warn_once(message: str) -> None:
    warnings.warn(message, stacklevel=2)
