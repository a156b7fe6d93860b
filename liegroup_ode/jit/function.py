"""Compile a user's function with the best back end that keeps its meaning, and remember it."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .backends.python import Callback, Live, in_python
from .backends.rebuild import Rebuilder, read_only
from .backends.request import ARGS, CAPTURED, Declined, Position, Request, conform
from .backends.sharing import shared
from .backends.snapshot import Snapshot, leaf_layout, refusal
from .backends.unrolled import unroll
from .codegen.native import COMPILER_LOCK
from .layout import Layout, Slot, Tree, layout_of, tree_leaves, tree_map
from .tracing.array import NeedsValue
from .tracing.program import Callee, evaluate
from .tracing.tape import Untraceable

BACKENDS = ("unrolled", "numba", "python")
AGREEMENT = 1e-7  # relative; a wrong kernel is off by far more, and rounding by far less
DOUBLE_ROUNDING = 1e-12


class Compiled(NamedTuple):
    callee: Callee
    backend: str
    reason: str  # why it is not one straight trace
    baked: tuple[Position, ...] = ()  # the leaves that are constants in it
    baked_values: Hashable = ()

    def serves(self, function: Snapshot, args: Snapshot) -> bool:
        """Whether it also holds for other values with the same signatures."""
        if function.narrow or args.narrow:  # see `_feels_width`
            return False
        return not self.baked or _values(function, args, self.baked) == self.baked_values


class Site(NamedTuple):
    """A function with the values that it is about to be called with."""

    name: str
    function: Snapshot
    args: Snapshot
    varying: dict[int, int]  # see Live
    times: Layout
    states: Layout
    # The layout of `result(value)` is the kernel's output; it may raise for a bad value.
    result: Callable[[Any], Tree]
    samples: Callable[[], Iterable[tuple[Tree, Tree]]]  # (t, y): the real start, then neighbours
    callback: Callee | None = None
    shared: Tree = None  # the callback's third input, which starts with the leaves of the args

    def leaves(self, place: int) -> list[Any]:
        return (self.args if place == ARGS else self.function).leaves


Variants = dict[tuple[Position, ...], dict[Hashable, Compiled]]


@lru_cache(maxsize=512)
def _variants(*_key: Any) -> Variants:
    """The kernels of one function, by the leaves that are baked into them and their values."""
    return {}


def _values(function: Snapshot, args: Snapshot, positions: Sequence[Position]) -> Hashable:
    leaves = ((args if place == ARGS else function).leaves[i] for place, i in positions)
    return tuple([(array.dtype, array.tobytes()) for array in map(np.asarray, leaves)])


def compile_function(site: Site, backend: str | None, role: Hashable) -> Compiled:
    """`role` stands for all that `site.result` depends on."""
    too_narrow = (site.function.narrow or site.args.narrow) and _feels_width(site)
    variants = _variants(
        site.function.signature, site.args.signature, site.states, tuple(site.varying),
        site.callback, backend, role, too_narrow,
    )  # fmt: skip
    for positions, table in list(variants.items()):
        found = table.get(_values(site.function, site.args, positions) if positions else ())
        # What a function in Python returns may depend on anything, so look again.
        if found and (found.backend != "python" or _output(_probe(site)) is found.callee.output):
            return found
    with COMPILER_LOCK:
        compiled = _choose(site, _probe(site), backend, too_narrow)
    values = _values(site.function, site.args, compiled.baked)
    compiled = compiled._replace(baked_values=values)
    variants.setdefault(compiled.baked, {})[values] = compiled
    return compiled


def _output(request: Request) -> Layout:
    return layout_of(request.with_count(request.result, 0.0))


def _shared(site: Site) -> Tree:
    return tuple(site.args.leaves) if site.callback is None else site.shared


def _call_plain(site: Site, request: Request, function: Any, args: Any, t: Tree, y: Tree) -> Any:
    callback = site.callback and Callback(request, request.inputs[ARGS].pack(site.shared))
    y = site.states.unpack(site.states.pack(y))
    with np.errstate(all="ignore"):
        return function(*request.arrange(callback, tree_map(np.float64, t), y), *args)


def _probe(site: Site) -> Request:
    """Call the function as it is: its own errors surface here, and its result shows its shape."""
    args = leaf_layout(site.args.signature)
    if site.callback is not None:  # whose own layout may be that of a kernel for other types
        args = layout_of((args.tree, *site.callback.inputs[2].tree[1:]))
    captured = layout_of((Slot(), leaf_layout(site.function.signature).tree))
    inputs = (site.times, site.states, args, captured)
    request = Request(
        site.name, site.function.signature, site.args.signature, inputs, (), site.callback
    )
    start = next(iter(site.samples()))
    value = _call_plain(site, request, site.function.value, site.args.value, *start)
    return replace(request, result=site.result(value))


def _choose(site: Site, request: Request, forced: str | None, too_narrow: bool) -> Compiled:
    reason = ""
    try:
        if too_narrow:
            raise Declined("it computes in a type such as float32 or uint8; give it float64 data")
        expected = [] if forced == "python" else _expected(site, request)
    except Declined as error:
        reason = str(error)
    else:
        builders: list[tuple[str, Any]] = [("unrolled", _unrolled), ("numba", _numba)]
        if forced is None and site.callback is None:  # numba takes less of NumPy than a trace
            builders.append(("unrolled", _every_path))
        for backend, build in builders:
            if forced in (None, backend):
                try:
                    callee, baked = build(site, request)
                    _verify(site, callee, expected)
                    return Compiled(callee, backend, reason, baked)
                except Declined as error:
                    if build is not _every_path and str(error) not in reason:
                        reason += f"{', and ' * bool(reason)}{error}"
    if forced not in (None, "python"):
        raise ValueError(f"backend={forced!r} cannot run {site.name}: {reason}")
    return Compiled(in_python(request), "python", reason)


def _feels_width(site: Site) -> bool:
    """Whether it matters that kernels read all data as doubles, as in `0.1 * Z` or `-Z`."""
    if refusal(site.function.signature, site.args.signature):
        return False
    request = _probe(site)
    try:
        widened = _expected(site, request)
    except Declined:
        return False
    function, args = site.function.value, site.args.value
    given = [
        conform(_call_plain(site, request, function, args, t, y), request.result, site.name)
        for t, y, _ in widened
    ]
    return not _agree(given, widened, DOUBLE_ROUNDING)


def _expected(site: Site, request: Request) -> list[tuple[Tree, Tree, Tree]]:
    """(t, y, result) from plain Python, with everything but the state lent read-only."""
    if reason := refusal(site.function.signature, site.args.signature):
        raise Declined(reason)
    function, args = (
        Rebuilder(map(read_only, x.leaves)).build(x.signature) for x in (site.function, site.args)
    )
    results: list[tuple[Tree, Tree, Tree]] = []
    for t, y in site.samples():
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                value = _call_plain(site, request, function, args, t, y)
            results.append((t, y, conform(value, request.result, site.name)))
        except Exception as error:  # a neighbour may lie outside the function's domain
            if not results:
                writes = "read-only" in str(error)
                reason = "it changes an array that it was given" if writes else str(error)
                raise Declined(reason) from None
    return results


def _verify(site: Site, callee: Callee, expected: list[tuple[Tree, Tree, Tree]]) -> None:
    """A net under the other guards: the kernel must agree with plain Python at a few points."""
    live = Live(site.function.value, site.args.value, {})
    captured = (live.handle, tuple(site.function.leaves))

    found = [evaluate(callee, t, y, _shared(site), captured) for t, y, _ in expected]
    if not _agree(found, expected, AGREEMENT):
        raise Declined("its compiled form gave other values than Python")
    if live.calls == len(expected) and np.isfinite(_flat(tuple(found))).all():
        raise Declined("numba hands every call back to Python, as it does for 10 ** -n")


def _flat(tree: Tree) -> np.ndarray:
    return np.concatenate([np.ravel(leaf) for leaf in tree_leaves(tree)]) * np.float64(1)


@np.errstate(all="ignore")
def _agree(results: list[Tree], expected: list[tuple[Tree, Tree, Tree]], rtol: float) -> bool:
    wanted = np.array([_flat(result) for _, _, result in expected])
    found = np.array([_flat(result)[: wanted.shape[1]] for result in results])
    noise = 1e-14 * np.abs(_flat(expected[0][1])).max(initial=0)
    tolerance = rtol * np.abs(wanted[np.isfinite(wanted)]).max(initial=0) + noise
    both_lost = ~np.isfinite(wanted) & ~np.isfinite(found)
    return bool(((np.abs(found - wanted) <= tolerance) | both_lost).all())


def _unrolled(
    site: Site, request: Request, branches: bool = False
) -> tuple[Callee, tuple[Position, ...]]:
    """Trace with every leaf a run-time input, then bake in those whose values Python asks for."""
    baked: dict[Position, Any] = {}
    while True:
        program = unroll(request, dict(baked), branches)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                program.trace()
        except Exception as error:
            # NumPy wraps what a conversion raises.
            cause = error if isinstance(error, Untraceable) else error.__cause__ or error
            needed = _bakeable(site, request, cause) - set(baked)
            if not needed:
                raise Declined(str(cause)) from None
            baked |= {(place, i): read_only(site.leaves(place)[i]) for place, i in needed}
        else:
            return shared(program), tuple(sorted(baked))


def _every_path(site: Site, request: Request) -> tuple[Callee, tuple[Position, ...]]:
    return _unrolled(site, request, branches=True)


def _bakeable(site: Site, request: Request, error: BaseException) -> set[Position]:
    """The leaves behind a needed value, if all are captured constants or integer arguments."""
    positions = set()
    for place, offset in error.inputs if isinstance(error, NeedsValue) else ():
        layout = request.inputs[place]
        index = next(i for i, span in enumerate(layout.spans) if offset < span.stop)
        if place == CAPTURED:
            positions.add((place, index - 1))
        elif (
            place == ARGS
            and layout.slots[index].kind in "ib"
            and index < len(site.args.leaves)
            and index not in site.varying.values()
        ):
            positions.add((place, index))
        else:
            return set()
    return positions


def _numba(site: Site, request: Request) -> tuple[Callee, tuple[Position, ...]]:
    from .backends.numba_kernel import with_numba  # slow to import

    return with_numba(request), ()
