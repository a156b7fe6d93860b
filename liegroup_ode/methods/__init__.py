"""Integration methods: coefficients as data, and one stepper for each family."""

from .base import Method
from .projected import Projected
from .registry import get_method, method_names, register_method
from .runge_kutta import RKMK, RungeKutta
from .splitting import Splitting
from .step_function import method
from .tableau import Tableau

__all__ = [
    "RKMK", "Method", "Projected", "RungeKutta", "Splitting", "Tableau", "get_method", "method",
    "method_names", "register_method",
]  # fmt: skip
