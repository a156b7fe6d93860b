"""The kernel signature, and machine code from LLVM text.

Every kernel is `int32 kernel(in0*, in1*, in2*, in3*, out*, work*)` on flat buffers of doubles.
With several lanes, entry k of lane l lies at k * lanes + l. A non-zero result means that Python
code raised an exception, which `raise_pending` raises again.
"""

import ctypes
import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple, NoReturn

import llvmlite.binding as llvm
import numpy as np
from numba.core.compiler_lock import global_compiler_lock

from ..host import CPU_FEATURES, CPU_NAME

COMPILER_LOCK = global_compiler_lock  # numba's own, since both compilers share one LLVM
SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 6)

pending = threading.local()  # .error: the exception of this thread's failed kernel


class Compilations:
    """Counts what this process has compiled or loaded, so that a caller can tell if it waited."""

    count = 0


def compile_cached(
    compiler: Callable[..., Any], signature: Any, function: Any, **options: Any
) -> Any:
    """One of the library's own functions, by numba, with a cache on disk if one can be had."""
    Compilations.count += 1
    try:
        return compiler(signature, cache=True, **options)(function)
    except (RuntimeError, OSError):  # there is nowhere to write
        return compiler(signature, **options)(function)


def raise_pending() -> NoReturn:
    error = pending.error
    del pending.error
    raise error


def aligned_zeros(size: int) -> np.ndarray:
    """Doubles that start on a cache line, as vector loads like."""
    memory = np.zeros(size + 8)
    return memory[-memory.ctypes.data % 64 // 8 :][:size]


class Kernel(NamedTuple):
    address: int
    work: int  # doubles of scratch memory
    in_python: bool  # it may call back into Python, and so may fail
    retained: Any  # keeps the code alive

    def bind(self, inputs: Sequence[np.ndarray], output: np.ndarray) -> Callable[[], None]:
        """A call of the kernel on these buffers."""
        buffers = [*inputs, *[output] * (5 - len(inputs)), aligned_zeros(self.work)]
        function, pointers = SIGNATURE(self.address), [x.ctypes.data for x in buffers]

        def run(_alive: Any = (self, buffers)) -> None:
            if function(*pointers):
                raise_pending()

        return run


@cache
def _target() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple())


def compile_function(text: str) -> tuple[int, Any]:
    """The address of the function `kernel` in `text`, and the object that owns its code."""
    with COMPILER_LOCK:
        Compilations.count += 1
        machine = _target().create_target_machine(CPU_NAME, CPU_FEATURES, opt=2, jit=True)
        module = llvm.parse_assembly(text)
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        # The text is already vectorised and scheduled. It only needs its variables in registers.
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
        engine = llvm.create_mcjit_compiler(module, machine)
        engine.finalize_object()
        return engine.get_function_address("kernel"), engine
