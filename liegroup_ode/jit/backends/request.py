"""What every back end is asked for: a kernel for `function(t, y, *args)`.

The kernel's inputs are t, y, a buffer that starts with the leaves of `args`, and the leaves that
the function captured, after a handle on the live function.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..layout import Layout, Slot, Tree
from ..tracing.program import Callee
from .snapshot import Signature

CAPTURED, ARGS = 3, 2  # their places among the kernel's inputs
Position = tuple[int, int]  # (ARGS or CAPTURED, index among the leaves)


class Declined(Exception):
    """A back end cannot promise the function's meaning; the next one takes over."""


@dataclass(frozen=True)
class Request:
    name: str
    function: Signature
    args: Signature
    inputs: tuple[Layout, Layout, Layout, Layout]
    result: Tree  # of slots
    # With a callback g(t, y, in2), the call is function(g, t[0], y, t[1], *args), and the
    # kernel's output is the result followed by the number of calls of g.
    callback: Callee | None = None

    def arrange(self, callback: Any, t: Any, y: Tree) -> tuple[Any, ...]:
        """The leading arguments. Times that are a pair are (t, h), with y between them."""
        variables = (t[0], y, t[1]) if isinstance(t, tuple) else (t, y)
        return variables if self.callback is None else (callback, *variables)

    def with_count(self, result: Tree, calls: Any) -> Tree:
        return result if self.callback is None else (result, calls)


def conform(
    value: Any, template: Tree, name: str, convert: Callable[[Any], Any] = np.asarray
) -> Tree:
    """`value` as a tree of arrays shaped like the slots of `template`. Nothing is broadcast."""
    if not isinstance(template, Slot):
        has_length = isinstance(value, (tuple, list)) or (hasattr(value, "ndim") and value.ndim)
        count = len(value) if has_length else None
        if count != len(template):
            found = f"a {type(value).__name__}" if count is None else f"{count}"
            raise ValueError(f"{name} must return {len(template)} parts, but returned {found}")
        return tuple(conform(*pair, name, convert) for pair in zip(value, template, strict=True))
    array = convert(value)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"{name} must return numbers, but returned {value!r:.80}")
    if array.shape != template.shape and not array.size == 1 == np.prod(template.shape):
        raise ValueError(f"{name} must return shape {template.shape}, but returned {array.shape}")
    if array.dtype.kind == "c" and template.kind != "c":
        raise TypeError(f"{name} turned complex during the run: give it a complex y0")
    return array.reshape(template.shape)
