"""What the processor offers."""

import llvmlite.binding as llvm
from numba.core import codegen, config

# Numba's settings apply, so NUMBA_CPU_NAME and NUMBA_CPU_FEATURES steer both compilers.
CPU_NAME: str = llvm.get_host_cpu_name() if config.CPU_NAME is None else config.CPU_NAME
CPU_FEATURES: str = (
    codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
)
_flags = CPU_FEATURES.split(",")

VECTOR_WIDTH = 8 if "+avx512f" in _flags else 4 if "+avx" in _flags else 2
VECTOR_REGISTERS = 32 if "+avx512f" in _flags or "+neon" in _flags else 16
LANES = max(VECTOR_WIDTH, 4)
