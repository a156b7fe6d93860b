"""The C library's vector forms of sin, exp and the like, where it has them (glibc on x86-64)."""

import ctypes
from functools import cache

from ..host import CPU_FEATURES, VECTOR_WIDTH

_FLAGS = CPU_FEATURES.split(",")
_ISA = "e" if "+avx512f" in _FLAGS else "d" if "+avx2" in _FLAGS else None  # of the vector ABI


@cache
def vector_function(name: str, arguments: int) -> int | None:
    """The address of the function on VECTOR_WIDTH doubles. It is within four units of rounding."""
    try:
        function = ctypes.CDLL("libmvec.so.1")[f"_ZGV{_ISA}N{VECTOR_WIDTH}{'v' * arguments}_{name}"]
    except (OSError, AttributeError):
        return None
    return ctypes.cast(function, ctypes.c_void_p).value
