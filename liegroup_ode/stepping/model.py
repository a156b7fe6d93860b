"""The user's compiled functions, and the flow as a traced stepper sees it."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..jit import Callee, Layout, Program, Slot, Tree, call, layout_of, tree_leaves, tree_like
from ..manifolds.algebra import Array
from ..manifolds.space import Space, State

WINDOW = (Slot(), Slot())


class Model(NamedTuple):
    """The kernels' `params` are (args, window, then what each of `functions` captured).

    The window is the range of times at which the flow may be evaluated: the span, or the part of
    it between two stops. Clipping to it gives each side of a jump its own value.
    """

    space: Space
    field: Callee
    helpers: tuple[tuple[str, Space, Callee], ...] = ()
    invariants: tuple[Callee, ...] = ()
    observables: tuple[Callee, ...] = ()
    events: tuple[Callee, ...] = ()

    @property
    def functions(self) -> tuple[Callee, ...]:
        helpers = (callee for *_, callee in self.helpers)
        return (self.field, *helpers, *self.invariants, *self.observables, *self.events)

    @property
    def params(self) -> Layout:
        captured = (function.inputs[3].tree for function in self.functions)
        return layout_of((self.field.inputs[2].tree, WINDOW, *captured))

    def evaluate(self, kind: str, t: Array, y: State, params: Tree) -> tuple[Array, ...]:
        """The values of the "invariants", "observables" or "events"."""
        before = self._fields[2 : self._fields.index(kind)]
        first = 3 + sum(len(getattr(self, name)) for name in before)
        functions = getattr(self, kind)
        return tuple(call(g, t, y, params[0], params[first + i]) for i, g in enumerate(functions))


class TracedField:
    """See `methods.base.Field`."""

    def __init__(self, model: Model, params: Tree) -> None:
        self.model, self.params = model, params
        self.calls: Any = 0

    def _clipped(self, t: Array) -> Array:
        return np.clip(t, *self.params[1])

    def room(self, t: Array) -> Array:
        low, high = self.params[1]
        return np.where(high - t > t - low, high - t, low - t)

    def __call__(self, t: Array, y: State) -> State:
        self.calls += 1
        args, _, captured, *_ = self.params
        return tuple(tree_leaves(call(self.model.field, self._clipped(t), y, args, captured)))

    def velocity(self, t: Array, y: State) -> State:
        return self.model.space.flat.slope(y, self(t, y))

    def helper(self, index: int, t: Tree, y: State) -> State:
        form, _, callee = self.model.helpers[index]
        captured = self.params[3 + index]
        if form == "step":
            result, calls = call(callee, t, y, self.params[:3], captured)
        else:
            t = self._clipped(t) if form == "field" else (self._clipped(t[0]), t[1])
            result, calls = call(callee, t, y, self.params[0], captured), 1
        self.calls += calls
        return tuple(tree_leaves(result))


@lru_cache(maxsize=256)
def velocity_program(space: Space, field: Callee) -> Program:
    """dY/dt as a kernel of (t, y, the first three params), in the user's structure."""
    model = Model(space, field)

    def velocity(t: Array, y: Tree, params: Tree) -> Tree:
        values = TracedField(model, params).velocity(t, tuple(tree_leaves(y)))
        return tree_like(
            y, [value.astype(x.dtype) for value, x in zip(values, tree_leaves(y), strict=True)]
        )

    return Program(velocity, (*field.inputs[:2], model.params), inline_cost=400)
