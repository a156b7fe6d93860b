"""A method that the user writes as one function."""

import inspect
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from ..jit import Tree
from ..manifolds.algebra import Array
from ..manifolds.space import Space
from .base import Attempt, Field, Helper, Method, Point, Stepper, positive_integer


class FunctionStepper(Stepper):
    def attempt(self, f: Field, t: Array, h: Array, start: Point, memory: Tree) -> Attempt:
        return Attempt(Point.exact(f.helper(0, (t, h), start.y)))


def _without_args(step: Callable[..., Any]) -> Callable[..., Any]:
    def call_step(f: Any, t: Any, y: Any, h: Any, *_args: Any) -> Any:
        return step(f, t, y, h)

    return call_step


class StepFunction(Method):
    def __init__(self, step: Callable[..., Any], order: int, name: str | None) -> None:
        parameters = inspect.signature(step).parameters.values()
        required = [p for p in parameters if p.default is p.empty]
        if len(required) < 4:
            raise TypeError("a step function takes (f, t, y, h), and may go on to take the args")
        self.step, self.order = step, positive_integer("order", order)
        self.name = name or str(getattr(step, "__name__", "step"))
        self._function = step if len(required) > 4 else _without_args(step)
        self.__doc__ = step.__doc__

    def __call__(self, *arguments: Any) -> Any:
        return self.step(*arguments)

    @property
    def key(self) -> Hashable:
        return "step function"

    def helpers(self, argument_count: int) -> tuple[Helper, ...]:
        return (Helper(self._function, "step"),)

    def stepper(self, space: Space, helpers: Sequence[Any], adaptive: bool) -> Stepper:
        return FunctionStepper()


def method(
    step: None = None, /, *, order: int | None = None, name: str | None = None
) -> Callable[[Callable[..., Any]], StepFunction]:
    """Make a fixed-step method of ``step(f, t, y, h)``, which returns the next state.

    ``f(t, y)`` gives dY/dt in the structure of y. If the function has further parameters, they
    receive the flow's ``args``. It is compiled as a flow is.

    Parameters
    ----------
    order : int
        The order that it is meant to have.
    name : str, optional
    """
    if step is not None or order is None:
        raise TypeError("a method needs its order: write @method(order=2) above the function")
    return lambda function: StepFunction(function, order, name)
