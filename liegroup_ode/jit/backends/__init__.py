"""Three ways from a user's function to a kernel: unrolled, numba and Python."""
