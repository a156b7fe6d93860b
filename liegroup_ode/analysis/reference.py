"""The solution that runs are held against, and their distance from it."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from ..jit import Tree, tree_leaves, tree_map
from ..solution import IntegrationError, Solution
from ..stepping.records import EPSILON
from .subject import LARGE, Subject

Error = Callable[[Any, Any], float] | None

SAMPLES, SAMPLE_DOUBLES = 100, 2 * 10**7
TOLERANCES = (1e-14, 1e-15)  # the second gives the reference, and the first checks it
STIFF_TOLERANCES = (1e-12, 1e-13)
LEAST_STEPS, MAX_STEPS = (1000, 1500), 10**6  # a pulse that both runs passed over would not show
TIGHT, USELESS = 1e-9, 1e-3


def states_of(solution: Solution) -> list[Tree]:
    parts = tree_leaves(solution.y)
    return list(zip(*parts, strict=True)) if isinstance(solution.y, tuple) else list(solution.y)


class Reference:
    """The true states at `times`.

    Attributes
    ----------
    uncertainty : float
        The error between two computed references of different tolerances; zero for a given one.
    floor : float
        Errors below this are rounding, or the reference's own.
    """

    def __init__(
        self, subject: Subject, given: Any = None, error: Error = None, times: Any = None
    ) -> None:
        if error is not None and not callable(error):
            raise TypeError("error must be a function error(y, y_reference) that returns a number")
        self.subject, self.measure, self.uncertainty, self.method = subject, error, 0.0, "dop853"
        count = int(np.clip(SAMPLE_DOUBLES // subject.size, 4, SAMPLES))
        self.times = np.linspace(subject.t0, subject.t1, count + 1)[1:] if times is None else times
        self.notes: list[str] = []
        if given is None:
            self._compute()
        else:
            self._take(given)
        rounded = [tree_map(lambda x: x * (1 + 4 * EPSILON), y) for y in self.states]
        self.floor = max(self.uncertainty, float(self.errors(rounded).max()))

    def _take(self, given: Any) -> None:
        subject, self.description = self.subject, "given"
        subject.problem.prepare(method=self.method, t_eval=self.times)  # refuses a bad start
        if isinstance(given, Solution):
            if given.t_span != subject.problem.t_span or not given.success:
                raise ValueError("reference must be a finished Solution over the problem's t_span")
            given = given if given.dense_output else given.final
        if callable(given):
            self._keep([subject.state("reference(t)", given(t)) for t in self.times])
        else:
            self.times = np.array([subject.t1])
            self._keep([subject.state("reference", given)])

    def _keep(self, states: list[Tree]) -> None:
        self.states = states
        sizes = [[np.linalg.norm(x) for x in tree_leaves(y)] for y in states]
        sizes.append([np.linalg.norm(x) for x in self.subject.start.parts])
        self.scales = [size or 1.0 for size in np.max(sizes, axis=0)]

    def _compute(self) -> None:
        subject = self.subject
        run = self._try("dop853", TOLERANCES)
        if run.status == "max_steps":
            run = self._try("scipy:Radau", STIFF_TOLERANCES)
        elif subject.space.curved and not (run.success and run.max_defect < TIGHT):
            run = self._try("rkmk853", TOLERANCES)  # the manifold repels
        if not run.success:
            failure = IntegrationError(run)
            failure.add_note("(That was the reference run: shorten t_span, or give a reference.)")
            raise failure
        if self.uncertainty > TIGHT:
            self.notes.append(
                f"The reference is only good to {self.uncertainty:.1e}, so smaller errors mean "
                "nothing. The flow may be chaotic: shorten the span, or give a reference."
            )
        if self.uncertainty > USELESS:
            warnings.warn(self.notes[-1], RuntimeWarning, stacklevel=4)

    def _try(self, method: str, tolerances: tuple[float, float]) -> Solution:
        subject, runs = self.subject, []
        for rtol, steps in zip(tolerances, LEAST_STEPS, strict=True):
            run = subject.solve(
                method, **subject.tolerances(rtol), t_eval=self.times, max_steps=MAX_STEPS,
                max_step=subject.length / (steps if subject.size < LARGE else steps / 20),
                progress=None,
            )  # fmt: skip
            if not run.success:
                return run
            runs.append(states_of(run))
        self._keep(runs[1])
        self.method, self.uncertainty = method, float(self.errors(runs[0]).max())
        self.description = f"{method} at rtol {rtol:g}, good to {self.uncertainty:.1e}"
        return run

    def distance(self, y: Tree, true: Tree) -> float:
        """The largest Frobenius distance of any part, relative to that part's size on the path."""
        rows = zip(tree_leaves(y), tree_leaves(true), self.scales, strict=True)
        with np.errstate(all="ignore"):
            return float(np.max([np.linalg.norm(a - b) / scale for a, b, scale in rows]))

    def errors(self, states: list[Tree]) -> np.ndarray:
        """The error at each of `times` that these states reach."""
        measure = self.measure or self.distance
        with np.errstate(all="ignore"):
            values = [measure(y, true) for y, true in zip(states, self.states, strict=False)]
        if any(value is None or np.ndim(value) for value in values):
            raise TypeError("error(y, y_reference) must return one number")
        return np.abs(np.array(values)).astype(float)

    @property
    def settings(self) -> dict[str, str]:
        name = getattr(self.measure, "__name__", "given") if self.measure else "relative distance"
        where = "at the end" if len(self.times) == 1 else f"largest of {len(self.times)} times"
        return {"reference": self.description, "error": f"{name}, {where}"}
