"""What is measured along a run, and what is checked before it."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from ..jit import Program, Slot, Tree, layout_of, rarely, tree_map
from ..manifolds.algebra import Array
from ..manifolds.space import Space, State
from ..methods.base import Requirement, largest
from .clocks import all_finite
from .model import Model, TracedField

MAX_START_DEFECT = 1e-8
MAX_NORMAL_PART = 1e-6  # relative to the field and its rate of change
LEAST_DROPPED_MOTION = 1e-11  # in a step; less is rounding at an equilibrium
NUDGE = 1e-8


class Measures(NamedTuple):
    """At the start the first two fields are kept, as the *anchors*. Rows hold all but the first."""

    casimirs: Tree
    invariants: Tree
    observables: Tree = None
    defect: Array = None


class Peaks(NamedTuple):
    defect: Array
    drifts: Tree


def anchors_at(model: Model, t: Array, y: State, params: Tree) -> Measures:
    return Measures(model.space.casimirs(y), model.evaluate("invariants", t, y, params))


def measure(model: Model, t: Array, y: State, params: Tree, anchors: Measures) -> Measures:
    return anchors_at(model, t, y, params)._replace(
        observables=model.evaluate("observables", t, y, params),
        defect=model.space.defect(y, anchors.casimirs),
    )


def peaks_at(model: Model, t: Array, y: State, params: Tree, anchors: Measures) -> Peaks:
    now = measure(model, t, y, params, anchors)
    return Peaks(now.defect, tree_map(lambda a, b: abs(a - b), now.invariants, anchors.invariants))


class Gauges:
    """The kernels that look at one point, which all methods share."""

    def __init__(self, model: Model) -> None:
        self.inputs = (layout_of(Slot()), layout_of(model.space.slots), model.params)
        self.anchors = Program(partial(anchors_at, model), self.inputs).output
        self.measure = Program(partial(measure, model), (*self.inputs, self.anchors))
        self.measures = layout_of(self.measure.output.tree._replace(casimirs=None))
        self.peaks = Program(partial(peaks_at, model), (*self.inputs, self.anchors))
        self.event_values = Program(partial(model.evaluate, "events"), self.inputs)


gauges: Callable[[Model], Gauges] = lru_cache(maxsize=256)(Gauges)


def nearby(y: State) -> State:
    def nudged(x: Array) -> Array:
        pattern = np.sin(np.arange(1, 1 + x.size) ** 2.0).reshape(x.shape)
        size = largest(x)
        shift = NUDGE * np.where(size > 0, size, 1.0) * (1 + 0.7j if np.iscomplexobj(x) else 1)
        return x + shift * pattern

    return tree_map(nudged, y)


def _violations(space: Space, y: State, value: State, on_manifold: bool) -> dict[int, Array]:
    """For each part that can be checked, how much of the flow's value would leave it."""
    return {
        i: np.max(part.each(part.action.violation, y[i], value[i]))
        for i, part in enumerate(space.parts)
        if part.curved and (on_manifold or part.generator)
    }


def may_not_be_tangent(space: Space, y: State, value: State, h: Array, on_manifold: bool) -> Array:
    """A look at a value that a step has anyway. It leaves the verdict to `tangency`."""
    doubt: Array = False
    for i, size in _violations(space, y, value, on_manifold).items():
        scale = 1.0 if space.parts[i].generator else largest(y[i])
        matters = size * abs(h) > LEAST_DROPPED_MOTION * scale
        doubt = doubt | (matters & (size > MAX_NORMAL_PART * largest(value[i])))
    return doubt


def tangency(f: TracedField, t: Array, y: State, on_manifold: bool) -> list[Requirement]:
    parts, here = f.model.space.parts, f(t, y)
    checked = _violations(f.model.space, y, here, on_manifold)
    if not checked:
        return []
    sizes = list(checked.values())
    limits = [MAX_NORMAL_PART * largest(here[i]) for i in checked]

    def widened() -> Array:
        """At an equilibrium the field is all rounding, so its rate of change joins the scale."""
        there = f(t, nearby(y))
        rates = np.stack([largest(there[i] - here[i]) / NUDGE for i in checked])
        return np.stack(limits) + MAX_NORMAL_PART * np.where(rates < np.inf, rates, 0.0)

    in_doubt = np.any(np.stack(sizes) > np.stack(limits))
    complaints = (
        f"the generator for {part.label} is not in the Lie algebra of {part.manifold!r}"
        if part.generator
        else f"the field is not tangent to {part.manifold!r} at {part.label}"
        for part in (parts[i] for i in checked)
    )
    rows = zip(sizes, rarely(in_doubt, widened, np.stack(limits)), complaints, strict=True)
    return [
        Requirement(size, limit, text + ": it is off by {size:.3g}") for size, limit, text in rows
    ]


def start_requirements(model: Model, y: State, on_manifold: bool) -> list[Requirement]:
    found = [Requirement(~all_finite(y), 0.0, "y0 must be finite")]
    for part, x in zip(model.space.parts, y, strict=True):
        if not (part.curved and on_manifold):
            continue
        where = f"{part.label} is not on {part.manifold!r}: "
        advice = "; project it, or pass check_start=False"
        complaint = f"its defect is {{size:.3g}}, above {MAX_START_DEFECT:g}{advice}"
        found.append(
            Requirement(part.defect(x, part.casimirs(x)), MAX_START_DEFECT, where + complaint)
        )
        if part.manifold.defines("determinant_error"):
            error = np.max(part.each(part.manifold.determinant_error, x))
            found.append(Requirement(error, 1.0, where + "its determinant is off by {size:.3g}"))
    return found


def sizes_and_limits(requirements: Sequence[Requirement]) -> Tree:
    return tuple((1.0 * size, 1.0 * limit) for size, limit, _ in requirements)


class CommonChecks:
    """What every method requires of a start. Tracing the program fills in the other fields."""

    def __init__(self, model: Model, on_manifold: bool) -> None:
        self.complaints: list[str] = []
        self.only_for_starts = 0

        def check(t: Array, y: State, params: Tree) -> Tree:
            first = start_requirements(model, y, on_manifold)
            found = first + tangency(TracedField(model, params), t, y, on_manifold)
            self.complaints = [requirement.complaint for requirement in found]
            self.only_for_starts = len(first)
            return sizes_and_limits(found)

        self.program = Program(check, gauges(model).inputs)


common_checks: Callable[[Model, bool], CommonChecks] = lru_cache(maxsize=256)(CommonChecks)
