"""Evaluate the logged steps of a run at any time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..jit.codegen.native import aligned_zeros, raise_pending
from . import compiled
from .logs import address
from .plan import Plan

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
        plan, starts, sign = self.plan, self.steps[:, 3], np.sign(self.steps[0, 4])
        rows = np.maximum(np.searchsorted(sign * starts, sign * times, side="left") - 1, 0)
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
