"""The records of SciPy's methods; `stepping.scipy_clock` drives them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..jit import Tree, tree_map
from ..manifolds.algebra import Array
from ..manifolds.space import Space, State
from .base import Field, Method, Stepper

# name: (highest order, degree of the interpolant)
SCIPY_METHODS = {"RK23": (3, 3), "RK45": (5, 4), "DOP853": (8, 7), "Radau": (5, 3), "BDF": (5, 5),
                 "LSODA": (12, 12)}  # fmt: skip


class SampledStepper(Stepper):
    """SciPy takes the steps. Its interpolant arrives as values at Chebyshev points."""

    def __init__(self, degree: int) -> None:
        self.nodes = (1 - np.cos(np.linspace(0, np.pi, degree + 1))) / 2

    def interpolant(self, f: Field, t: Array, h: Array, y: State, end: State, stages: Tree) -> Tree:
        return stages

    def interpolate(
        self, f: Field, t: Array, h: Array, y: State, data: Tree, theta: Array
    ) -> State:
        weights = []
        for i, node in enumerate(self.nodes):
            others = np.delete(self.nodes, i)
            weights.append(np.prod(theta - others) / np.prod(node - others))

        def lagrange(first: Array, *samples: Array) -> Array:
            return first + sum(w * (x - first) for w, x in zip(weights, samples, strict=True))

        return tree_map(lagrange, y, *data)


class SciPy(Method):
    takes_dt = False
    citation = "Virtanen et al. 2020"

    def __init__(self, solver: str) -> None:
        self.solver, self.name = solver, f"scipy:{solver}"
        self.order, self.degree = SCIPY_METHODS[solver]
        self.error_order = self.order - 1

    @property
    def dense_order(self) -> int:
        return min(self.order, self.degree + 1)

    def stepper(self, space: Space, helpers: Sequence[Any], adaptive: bool) -> Stepper:
        return SampledStepper(self.degree)
