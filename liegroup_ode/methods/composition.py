"""Raise the order of a symmetric second-order step by composing it (Yoshida 1990)."""

from typing import Any

import numpy as np

from ..jit import Tree
from ..manifolds.algebra import Array
from ..manifolds.space import State
from .base import Attempt, Field, Point, Requirement, Stepper


def _palindrome(*outer: float) -> tuple[float, ...]:
    return (*outer, 1 - 2 * sum(outer), *outer[::-1])


FRACTIONS = {
    2: _palindrome(),
    4: _palindrome(1 / (2 - 2 ** (1 / 3))),
    6: _palindrome(0.784513610477557264, 0.235573213359358134, -1.177679984178871007),
}
# More substeps, none of which leaves the step (Suzuki 1990; Kahan and Li 1997).
CONFINED_FRACTIONS = {
    2: _palindrome(),
    4: _palindrome(*[1 / (4 - 4 ** (1 / 3))] * 2),
    6: _palindrome(
        0.392161444007314139, 0.332599136789359439, -0.706246172557639360, 0.082213596293550800
    ),
}


class ComposedStepper(Stepper):
    def __init__(self, inner: Stepper, fractions: tuple[float, ...]) -> None:
        self.inner, self.fractions = inner, fractions

    def attempt(self, f: Field, t: Array, h: Array, start: Point, memory: Tree) -> Attempt:
        done = 0.0
        converged: Any = True
        for fraction in self.fractions:
            step = self.inner.attempt(f, t + done * h, fraction * h, start, None)
            start, done = step.end, done + fraction
            converged = np.logical_and(converged, step.converged)
        return Attempt(start, converged=converged, sample=step.sample)

    def requirements(self, f: Field, t: Array, y: State, nearby: State) -> list[Requirement]:
        return self.inner.requirements(f, t, y, nearby)
