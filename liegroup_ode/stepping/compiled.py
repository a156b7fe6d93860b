"""The entry points of the compiled loop, loaded on first use and cached on disk."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba import types

from ..jit import pointers
from ..jit.codegen.native import compile_cached
from . import buffers, events, loop, output, records


def _sources() -> str:
    """Numba keys its cache on a function's own file and closure, and so misses its callees."""
    modules = (pointers, buffers, events, loop, output, records)
    text = b"".join(Path(str(module.__file__)).read_bytes() for module in modules)
    return hashlib.sha256(text).hexdigest()


@cache
def advance() -> Callable[[int, int, bool], int]:
    sources = _sources()

    def entry(address: int, budget: int, fresh: bool) -> int:
        _ = sources
        return loop.advance(address, budget, fresh)

    signature = types.int64(types.int64, types.int64, types.boolean)
    return compile_cached(numba.njit, signature, entry, nogil=True)


@cache
def scan() -> Any:
    sources = _sources()

    def entry(address: int, moved: int, _c: int, _d: int, _out: int, _work: int) -> int:
        _ = sources
        return events.scan(address, moved)

    return compile_cached(numba.cfunc, types.int32(*[types.int64] * 6), entry)


@cache
def evaluate_steps() -> Callable[..., int]:
    sources = _sources()

    def entry(kernel: int, params: int, work: int, *arrays: Any) -> int:
        _ = sources
        return output.evaluate_steps(kernel, params, work, *arrays)

    return compile_cached(numba.njit, None, entry, nogil=True)
