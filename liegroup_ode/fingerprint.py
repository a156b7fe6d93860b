"""Digests of a run's inputs, by name, so that a checkpoint resumes only the run that wrote it."""

import hashlib
import sys
from collections.abc import Iterable
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np

from .arrangement import Arrangement
from .jit import tree_leaves
from .jit.backends.allowed import MODULES
from .jit.backends.snapshot import Snapshot, walk

PACKAGE = str(Path(__file__).parent)
BLOCK = 2**20
# Bytecode differs between versions of Python, so it is compared within one version only.
CODE = "the flow's code (Python {}.{})".format(*sys.version_info)


def _digest(*values: Any) -> str:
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


def _behaviour(arrangement: Arrangement) -> list[Any]:
    """A function in Python may depend on anything; its values at a few points stand for that."""
    binding = arrangement.binding
    if binding.functions[0][1].backend != "python":
        return []
    values: list[np.ndarray] = []
    for t, y in binding.samples(None):
        try:
            with np.errstate(all="ignore"):
                result = binding.flow.py_func(t, y, *binding.args.value)
                values += [np.asarray(x).astype(np.complex64) for x in tree_leaves(result)]
        except Exception:  # a point outside its domain
            values.append(np.zeros(0))
    return values


def fingerprint(arrangement: Arrangement, batches: Iterable[np.ndarray] = ()) -> dict[str, str]:
    binding, course, options = arrangement.binding, arrangement.course, arrangement.options
    functions = [snapshot for snapshot, _ in binding.functions]
    codes = [
        _code_text(part[1])
        for snapshot in (*functions, binding.args)
        for part in walk(snapshot.signature)
        if part[0] == "function"
    ]
    tableau, contents = getattr(arrangement.method, "tableau", None), arrangement.contents
    adaptive = arrangement.plan.features.adaptive
    inputs = {
        "flow": (
            contents.flow,
            repr(contents.invariants + contents.observables),
            *_behaviour(arrangement),
        ),
        CODE: filter(None, codes),
        "the values that the flow captured": _settings(functions),
        "manifold": [f"{part.manifold!r} {part.generator}" for part in binding.space.parts],
        "args": _settings([binding.args]),
        "y0": binding.start.parts,
        "a Batch": batches,
        "t_span": contents.t_span,
        "method": (
            contents.method,
            *((tableau.a, tableau.b, tableau.c, *tableau.errors) if tableau else ()),
        ),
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
    return {name: _digest(*values) for name, values in inputs.items()}
