"""A kernel that was not traced, in the form that a trace can call."""

from dataclasses import dataclass

from ..codegen.native import Kernel
from ..layout import Layout


@dataclass(eq=False)
class Opaque:
    """A finished kernel for one lane."""

    inputs: tuple[Layout, ...]
    output: Layout
    code: Kernel
    vectorizes: bool = False

    def kernel(self, lanes: int = 1) -> Kernel:
        return self.code
