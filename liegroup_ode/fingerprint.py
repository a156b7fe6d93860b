"""Digests of a run's inputs, by name, so that a checkpoint resumes only the run that wrote it."""

import hashlib
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np
import scipy

from .arrangement import Arrangement
from .binding import Binding
from .jit import tree_leaves, tree_map
from .jit.backends.allowed import MODULES
from .jit.backends.reach import reachable
from .jit.backends.snapshot import Snapshot, walk

PACKAGE = str(Path(__file__).parent)
BLOCK = 2**20
# Bytecode differs between versions of Python, so it is compared within one version only.
CODE = "the flow's code (Python {}.{})".format(*sys.version_info)
SCIPY_DATA = f"the data of an object of SciPy {scipy.__version__}"
BEHAVIOUR_POINTS = 200


def _digest(values: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for value in values:
        array = np.asarray(value)
        if array.dtype.kind not in "biufc":
            digest.update(repr(value).encode())
            continue
        digest.update(repr(array.shape).encode())
        for start in range(0, array.size, BLOCK):
            block = array.flat[start : start + BLOCK]
            digest.update(block.astype(complex if array.dtype.kind == "c" else float).tobytes())
    return digest.hexdigest()


def _code_text(code: CodeType) -> str:
    if code.co_filename.startswith(PACKAGE):  # a later release may word its flows otherwise
        return ""
    constants = [
        _code_text(x)
        if isinstance(x, CodeType)
        else sorted(map(repr, x))
        if isinstance(x, frozenset)
        else x
        for x in code.co_consts
    ]
    return repr((code.co_code, code.co_names, constants))


def _settings(snapshots: Iterable[Snapshot]) -> list[Any]:
    """The numbers, flags, words and names of library functions in these values."""
    found: list[Any] = []
    for snapshot in snapshots:
        fixed = [part[1] for part in walk(snapshot.signature) if part[0] == "fixed"]
        found += [*snapshot.leaves, *(getattr(x, "__name__", x) for x in fixed if x not in MODULES)]
    return found


def _values(function: Callable[..., Any], *arguments: Any) -> list[np.ndarray]:
    try:
        with np.errstate(all="ignore"):
            return [np.asarray(x).astype(np.complex64) for x in tree_leaves(function(*arguments))]
    except Exception:  # a point outside its domain
        return [np.zeros(0)]


def _in_python(binding: Binding) -> list[Any]:
    return [x.value for x, compiled in binding.functions if compiled.backend == "python"]


def _behaviour(binding: Binding, batched_args: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """A function in Python may depend on anything; its values at many points stand for that."""
    in_python = _in_python(binding)
    shares = np.linspace(0, 1, BEHAVIOUR_POINTS) if in_python else ()
    for i, (t, y) in enumerate(binding.samples(None, shares)):
        args = list(binding.args.value)
        for position, values in zip(binding.varying, batched_args, strict=True):
            args[position] = values[i * len(values) // (BEHAVIOUR_POINTS + 1)].copy()
        for function in in_python:
            yield from _values(function, t, tree_map(np.copy, y), *args)


def _tables_of_scipy(binding: Binding) -> Iterator[np.ndarray]:
    """Those of interpolants and sparse matrices, where a change may show at few points."""
    functions = _in_python(binding)
    for value in reachable(functions, binding.args.value) if functions else ():
        if type(value).__module__.startswith(("scipy.interpolate", "scipy.sparse")):
            attributes = sorted(getattr(value, "__dict__", {}).items())
            yield from (x for _, x in attributes if isinstance(x, np.ndarray))


def _flow(arrangement: Arrangement, with_values: bool) -> Iterator[Any]:
    binding, contents = arrangement.binding, arrangement.contents
    yield from (contents.flow, repr(contents.invariants + contents.observables))
    for t, y in binding.samples(None) if with_values else ():
        yield from _values(binding.flow.py_func, t, y, *binding.args.value)


def earlier_fingerprint(arrangement: Arrangement, segments: np.ndarray) -> dict[str, str]:
    """As a release gave it that ran the flow in Python, or that had these segments."""
    return {"flow": _digest(_flow(arrangement, True)), "tstops": _digest([segments[:, 0]])}


def fingerprint(arrangement: Arrangement, batches: Sequence[np.ndarray] = ()) -> dict[str, str]:
    """`batches` ends with those of the args. What a released name covers never changes."""
    binding, course, options = arrangement.binding, arrangement.course, arrangement.options
    method = arrangement.method
    functions = [snapshot for snapshot, _ in binding.functions]
    codes = [
        _code_text(part[1])
        for snapshot in (*functions, binding.args)
        for part in walk(snapshot.signature)
        if part[0] == "function"
    ]
    tableau, contents = getattr(method, "tableau", None), arrangement.contents
    adaptive = arrangement.plan.features.adaptive
    inputs = {
        "flow": _flow(arrangement, binding.backends[0] == "python"),
        CODE: filter(None, codes),
        "the values that the flow captured": _settings(functions),
        "the values of a function in Python": _behaviour(
            binding, batches[len(batches) - len(binding.varying) :]
        ),
        SCIPY_DATA: _tables_of_scipy(binding),
        "manifold": [f"{part.manifold!r} {part.generator}" for part in binding.space.parts],
        "args": _settings([binding.args]),
        "y0": binding.start.parts,
        "a Batch": batches,
        "t_span": contents.t_span,
        "method": (
            contents.method,
            *((tableau.a, tableau.b, tableau.c, *tableau.errors) if tableau else ()),
        ),
        "order or chart": (method.order, getattr(method, "chart", None)),
        "dt or first_step": (course.dt, adaptive),
        "rtol or atol": (*course.tolerances, course.small_start) if adaptive else (),
        "tstops": (course.segments[:, 0],),
        "events": (course.event_rules,),
        **{
            name: (getattr(options, name),)
            for name in (
                "t_eval",
                "save",
                "save_states",
                "dense_output",
                "monitor",
                "max_step",
                "max_steps",
                "steady_state",
            )
        },
    }
    return {name: _digest(values) for name, values in inputs.items()}
