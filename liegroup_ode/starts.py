"""The start and the arguments of a solve, as the user gives them and as arrays."""

from typing import Any, NamedTuple

import numpy as np

from .definition import Flow
from .inputs import Batch
from .jit import Tree
from .manifolds import Euclidean

Parts = tuple[np.ndarray, ...]


class Start(NamedTuple):
    """A state as float64 or complex128 arrays."""

    parts: Parts
    is_tuple: bool

    @property
    def value(self) -> Tree:
        return self.parts if self.is_tuple else self.parts[0]


def has_parts(y0: Any, flow: Flow) -> bool:
    """A tuple is a product, unless one curved manifold takes it whole, as in (Pi, Gamma)."""
    if isinstance(flow.manifold, tuple):
        if not isinstance(y0, (tuple, list)) or len(y0) != len(flow.manifold):
            raise ValueError(
                f"y0 must be a tuple of {len(flow.manifold)} parts, as the manifold is"
            )
        return True
    if not isinstance(y0, tuple):
        return False
    return isinstance(flow.manifold, Euclidean) or np.ndim(y0[0]) >= flow.manifold.ndim


def _array(value: Any) -> np.ndarray:
    if isinstance(value, Batch):
        raise TypeError("y0 holds a Batch, which only solve_ensemble takes")
    if hasattr(value, "mask") and np.ma.is_masked(value):
        raise ValueError("y0 has masked entries; fill them first")
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError("y0 has parts of several shapes: give them as a tuple") from None
    if array.dtype.kind not in "biufc":
        raise TypeError(f"y0 must hold numbers, not {value!r:.60}")
    if not array.size:
        raise ValueError("y0 must not be empty")
    return array.astype(complex if array.dtype.kind == "c" else float, order="C")


def as_start(y0: Any, flow: Flow) -> Start:
    if type(y0) is tuple and not y0:
        raise ValueError("y0 must not be empty")
    is_tuple = has_parts(y0, flow)
    return Start(tuple(map(_array, y0)) if is_tuple else (_array(y0),), is_tuple)


def as_args(args: Any) -> tuple[Any, ...]:
    """Anything but a plain tuple is one argument: the rows of a matrix are never unpacked."""
    return args if type(args) is tuple else () if args is None else (args,)
