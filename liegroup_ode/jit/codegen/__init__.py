"""Turn recorded operations into machine code, through the LLVM that numba ships."""
