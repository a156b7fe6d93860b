"""Turns NumPy-style functions into kernels. Nothing here knows of ODEs."""

from .backends.python import through_python
from .layout import Layout, Slot, Tree, layout_of, tree_leaves, tree_like, tree_map
from .shelf import Shelf
from .tracing.array import is_traced
from .tracing.calls import call, outlined, per_copy, rarely, while_loop
from .tracing.program import Callee, Program, evaluate
from .tracing.ufuncs import rough_power

__all__ = [
    "Callee", "Layout", "Program", "Shelf", "Slot", "Tree", "call", "evaluate", "is_traced",
    "layout_of", "outlined", "per_copy", "rarely", "rough_power", "through_python", "tree_leaves",
    "tree_like", "tree_map", "while_loop",
]  # fmt: skip
