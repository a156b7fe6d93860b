"""The problem under study: its states as real vectors, its step, and the methods that suit it."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..binding import Binding
from ..jit import Tree, layout_of
from ..manifolds.space import Space
from ..methods import Method, get_method
from ..options import positive
from ..problem import Problem
from ..remote import run_all
from ..solution import Solution
from ..starts import as_start
from ..stepping.progress import Progress

Methods = Iterable[str | Method] | str | Method | None

ATOL_SHARE = 1e-2
LARGE = 1000  # numbers in a state, beyond which the default sweeps are shortened


class Subject:
    """A problem with what every study needs to know of it. It can be sent to other processes."""

    def __init__(self, problem: Problem, dt: float | None = None) -> None:
        if not isinstance(problem, Problem):
            advice = "; call it to get one" if callable(problem) else ""
            raise TypeError(f"problem must be a Problem, not {problem!r:.60}{advice}")
        self.problem, (self.t0, self.t1) = problem, problem.t_span
        self.length, self.direction = abs(self.t1 - self.t0), float(np.sign(self.t1 - self.t0))
        if not self.length:
            raise ValueError("t_span must have some length for a study")
        self._dt = problem.dt if dt is None else positive("dt", dt)
        self.start = self._binding().start
        self._layout = layout_of(self.start.parts)
        self.size = self._layout.size

    def _binding(self) -> Binding:
        problem = self.problem
        start = as_start(problem.y0, problem.flow)
        return Binding(problem.flow, problem.t_span, start, problem.args, None)

    @cached_property
    def space(self) -> Space:
        return self._binding().space

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "space"}

    @cached_property
    def dt(self) -> float:
        """The given step; failing that, a twentieth of the mean step of DOP853."""
        if self._dt is not None:
            return self._dt
        run = self.solve("dop853", rtol=1e-6, atol=1e-9, save="final", max_steps=10**5)
        return self.length / max(20 * run.stats.steps, 200)

    def solve(
        self, method: str | Method, y0: Tree = None, t_span: Any = None, **options: Any
    ) -> Solution:
        """A quiet run, from which a failure returns."""
        problem = self.problem.replace(
            y0=self.start.value if y0 is None else y0, t_span=t_span or self.problem.t_span
        )
        quiet = {"on_failure": "return", "progress": False}
        with np.errstate(all="ignore"):  # for a flow that runs in Python
            return problem.solve(method=method, **quiet | options)

    def tolerances(self, rtol: float) -> dict[str, Any]:
        size = max(float(np.abs(x).max()) for x in self.start.parts) or 1.0
        return {"rtol": rtol, "atol": ATOL_SHARE * rtol * size}

    def pack(self, y: Tree) -> np.ndarray:
        """A state as one real vector."""
        return self._layout.pack(y)

    def parts(self, vector: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(self._layout.views(vector.copy()))

    def unpack(self, vector: np.ndarray) -> Tree:
        return self.start._replace(parts=self.parts(vector)).value

    def state(self, name: str, value: Any) -> Tree:
        """A user's state, checked against the start."""
        several, wanted = self.start.is_tuple, [x.shape for x in self.start.parts]
        try:
            parts = tuple(np.asarray(x) for x in (value if several else [value]))
            fits = [x.shape for x in parts] == wanted and all(np.isfinite(x).all() for x in parts)
        except (TypeError, ValueError):
            fits = False
        if not fits:
            shapes = " and ".join(map(str, wanted))
            raise ValueError(f"{name} must be a finite state like y0, of shape {shapes}")
        return parts if several else parts[0]

    def velocity(self, t: float, vector: np.ndarray) -> np.ndarray:
        """The rate of change of a packed state, in the direction of the run."""
        value = self.problem.flow(t, self.unpack(vector), *self.problem.args)
        values = value if self.start.is_tuple else (value,)
        rows = zip(self.space.parts, values, strict=True)
        arrays = tuple(np.broadcast_to(x, part.value_shape) for part, x in rows)
        return self.direction * self.pack(self.space.flat.slope(self.parts(vector), arrays))

    def methods(self, given: Methods, flat: str, curved: str) -> list[Method]:
        """The user's methods, or else those of the two lists that suit this space."""
        if given is None:
            names = (curved if self.space.curved else flat).split()
            given = [suited for name in names if (suited := self._suited(name))]
        listed: Any = given if np.iterable(given) and not isinstance(given, str) else [given]
        methods = [get_method(method) for method in listed]
        if not methods:
            raise ValueError("methods must name at least one method")
        names = [method.name for method in methods]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"two methods are called {name!r}: give each its own name=")
        return methods

    def _suited(self, name: str) -> str | None:
        curved = [part for part in self.space.parts if part.curved]
        if name.endswith(":project"):
            return name if all(part.manifold.defines("project") for part in curved) else None
        if name == "rkmk4" and self.space.has_tall_part:
            cayley = all(part.manifold.has_cayley(part.shape) for part in curved)
            return "rkmk4:cayley" if cayley else "cf4"
        return name


def sweep(function: Callable[[Any], Any], items: Sequence[Any], executor: Any, label: str) -> list:
    """Untimed work, in parallel."""
    with Progress(None, label) as progress:
        return run_all(
            function, items, executor, report=lambda done: progress.show(done / len(items))
        )


def positive_values(name: str, values: Any) -> list[float]:
    """Distinct positive numbers, largest first."""
    numbers = {positive(name, x) for x in (values if np.iterable(values) else [values])}
    if not numbers:
        raise ValueError(f"{name} must not be empty")
    return sorted(numbers, reverse=True)
