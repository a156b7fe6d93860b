"""Evaluate the logged steps of a run at any time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..jit.codegen.native import aligned_zeros, raise_pending
from . import compiled
from .logs import address
from .plan import Plan
from .records import EPSILON

BATCH = 4096  # evaluations between two looks for Ctrl-C


class DenseOutput:
    """`steps` has the rows of `output.log_step`; `alive` keeps the user's functions reachable."""

    def __init__(
        self, plan: Plan, steps: np.ndarray, params: np.ndarray, alive: Sequence[Any]
    ) -> None:
        self.plan, self.steps, self.params, self.alive = plan, steps, params, alive

    def __reduce__(self) -> Any:
        raise TypeError("dense output is compiled code, and cannot be pickled; give t_eval instead")

    def __call__(self, times: np.ndarray) -> np.ndarray:
        """Flat states, one row for each time."""
        starts, sign = self.steps[:, 3], np.sign(self.steps[0, 4])
        rows = np.maximum(np.searchsorted(sign * starts, sign * times, side="left") - 1, 0)
        if self.plan.kernels["interpolate"].in_python and len(times) and len(starts) > 1:
            self._require_same_flow(min(rows[0], len(starts) - 2))
        return self._evaluate(times, rows)

    def _require_same_flow(self, row: int) -> None:
        """A partial step calls the flow again, and one in Python reads its data as it is now."""
        (t, h), (y, end) = self.steps[row, 3:5], self.steps[row : row + 2, 5 : 5 + self.plan.y.size]
        again = self._evaluate(np.array([t + h]), np.array([row]))[0]
        share = 1e-9 + 8 * EPSILON * abs(t / h)
        if not abs(again - end).max() <= share * abs(end - y).max() + 1e-12 * abs(y).max():
            raise ValueError(
                "the flow or its arguments have changed since the run, and this method evaluates "
                "it between steps; solve again"
            )

    def _evaluate(self, times: np.ndarray, rows: np.ndarray) -> np.ndarray:
        plan = self.plan
        kernel, params = plan.kernels["interpolate"], self.params.copy()
        samples = np.empty((len(times), plan.y.size + 2))
        work = aligned_zeros(kernel.work)
        window = params[plan.params.offsets[1][0] :][:2]
        for begin in range(0, len(times), BATCH):
            part = slice(begin, begin + BATCH)
            arrays = (times[part], rows[part], self.steps, window, samples[part])
            if compiled.evaluate_steps()(kernel.address, address(params), address(work), *arrays):
                raise_pending()
        return samples[:, 1:-1]
