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


class ComposedStepper(Stepper):
    def __init__(self, inner: Stepper, order: int) -> None:
        self.inner, self.fractions = inner, FRACTIONS[order]

    def attempt(self, f: Field, t: Array, h: Array, start: Point, memory: Tree) -> Attempt:
        done = 0.0
        converged: Any = True
        for fraction in self.fractions:
            step = self.inner.attempt(f, t + done * h, fraction * h, start, None)
            start, done = step.end, done + fraction
            converged = np.logical_and(converged, step.converged)
        return Attempt(start, converged=converged)

    def requirements(self, f: Field, t: Array, y: State, nearby: State) -> list[Requirement]:
        return self.inner.requirements(f, t, y, nearby)
