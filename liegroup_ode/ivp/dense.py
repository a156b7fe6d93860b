"""The dense output of a compiled run, as SciPy's `OdeSolution`."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import DenseOutput, OdeSolution

from ..solution import Solution


class PiecewisePolynomial(OdeSolution):
    """It holds only arrays, so that it pickles, and makes no object for a step until asked."""

    def __init__(self, solution: Solution) -> None:
        log = solution.dense_output
        starts, self.lengths, states, data = log.plan.dense.unpack(log.steps[:, 3:])
        self.ts = np.append(starts, solution.t_final)
        self.states = np.concatenate([states[0], solution.final[None]])
        # By power of the share of the step, from the first; then by step.
        self.coefficients = np.stack([part for (part,) in data])
        self.n_segments, self.ascending = len(starts), solution.t_span[1] > solution.t_span[0]
        self.ts_sorted = self.ts if self.ascending else self.ts[::-1]
        self.t_min, self.t_max = self.ts_sorted[0], self.ts_sorted[-1]
        self.side = "left" if self.ascending else "right"

    @cached_property
    def interpolants(self) -> list[DenseOutput]:
        return [_Piece(self, i) for i in range(self.n_segments)]

    def in_steps(self, t: np.ndarray, steps: ArrayLike) -> np.ndarray:
        i = np.asarray(steps)
        theta, change = ((t - self.ts[i]) / self.lengths[i])[..., None], 0.0
        for coefficient in self.coefficients[::-1]:
            change = (change + coefficient[i]) * theta
        at_end = (t == self.ts[i + 1])[..., None]
        return np.where(at_end, self.states[i + 1], self.states[i] + change).T

    def __call__(self, t: ArrayLike) -> np.ndarray:
        times = np.asarray(t)
        if times.ndim > 1:
            raise ValueError("`t` must be a float or a 1-D array.")
        if not self.n_segments:  # the run failed at its start
            return np.multiply.outer(self.states[0], np.ones(times.shape))
        before = np.searchsorted(self.ts_sorted[1:-1], times, "left" if self.ascending else "right")
        return self.in_steps(times, before if self.ascending else self.n_segments - 1 - before)


class _Piece(DenseOutput):
    def __init__(self, whole: PiecewisePolynomial, step: int) -> None:
        super().__init__(whole.ts[step], whole.ts[step] + whole.lengths[step])
        self.whole, self.step = whole, step

    def _call_impl(self, t: np.ndarray) -> np.ndarray:
        return self.whole.in_steps(t, self.step)
