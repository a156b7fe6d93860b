"""Record what a NumPy-style function computes by running it once on symbolic arrays."""

from . import functions, linalg, lookups, ufuncs  # noqa: F401  (they register NumPy's operations)
