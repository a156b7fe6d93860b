"""Flows: a right-hand side with its manifold, invariants and observables; and their registry."""

import functools
from collections.abc import Callable
from typing import Any

import numba

from .manifolds import Euclidean, Manifold

Function = Callable[..., Any]
Manifolds = Manifold | tuple[Manifold, ...]
Generators = str | None | tuple[str | None, ...]

REGISTRY: dict[str, "Flow"] = {}
_EUCLIDEAN = Euclidean()


def _checked_manifold(manifold: Any) -> Manifolds:
    if manifold is None:
        return _EUCLIDEAN
    if isinstance(manifold, (tuple, list)):
        if any(isinstance(item, (tuple, list)) for item in manifold):
            raise TypeError("manifold must be a flat tuple, with one manifold for each part of y0")
        return tuple(_checked_manifold(item) for item in manifold)  # type: ignore[misc]
    if not isinstance(manifold, Manifold):
        is_class = isinstance(manifold, type) and issubclass(manifold, Manifold)
        advice = f"write {manifold.__name__}()" if is_class else f"not {manifold!r}"
        raise TypeError(f"manifold must be a Manifold or a tuple of them: {advice}")
    return manifold


class Flow:
    """A right-hand side ``function(t, y, *args)``, with its geometry. See `flow`.

    Calling it calls the function, in Python or inside ``@numba.njit`` code.

    Parameters
    ----------
    function, manifold, generator, linear, name
        As for `flow`, which also registers it.

    Attributes
    ----------
    name, manifold, generator, linear
    invariants, observables : dict
        Functions ``g(t, y, *args)`` by name.
    """

    def __init__(
        self,
        function: Function,
        manifold: Manifolds | None = None,
        generator: Generators = None,
        linear: bool = False,
        name: str | None = None,
    ) -> None:
        if not callable(function):
            raise TypeError(f"flow must be a function f(t, y, *args), not {function!r:.60}")
        generator = tuple(generator) if isinstance(generator, list) else generator
        for kind in generator if isinstance(generator, tuple) else (generator,):
            if kind not in (None, "spatial", "body"):
                raise ValueError(f"generator must be None, 'spatial' or 'body', not {kind!r}")
        self.py_func: Function = function.py_func if isinstance(function, Flow) else function
        self.name: str = name or getattr(function, "__name__", None) or type(function).__name__
        self.manifold, self.generator, self.linear = _checked_manifold(manifold), generator, linear
        parent = function if isinstance(function, Flow) else None
        self.invariants: dict[str, Function] = dict(parent.invariants) if parent else {}
        self.observables: dict[str, Function] = dict(parent.observables) if parent else {}
        # By `flow`, so that its author expects it to be compiled.
        self.declared: bool = parent.declared if parent else False

    def __call__(self, t: Any, y: Any, *args: Any) -> Any:
        return self.py_func(t, y, *args)

    @property
    def _numba_type_(self) -> Any:
        return numba.typeof(_jitted(self.py_func))

    def _add(self, table: dict[str, Function], function: Function) -> Function:
        if not callable(function):
            raise TypeError(f"a function g(t, y, *args) must be decorated, not {function!r:.60}")
        name = getattr(function, "__name__", type(function).__name__)
        if name == "<lambda>":  # it names nothing, so it must not replace another
            name = f"<lambda {len(self.invariants) + len(self.observables)}>"
        self.invariants.pop(name, None)
        self.observables.pop(name, None)
        table[name] = function
        return function

    def observable(self, function: Function) -> Function:
        """Decorate ``g(t, y, *args)`` to record it at the saved times, in ``sol.observed``."""
        return self._add(self.observables, function)

    def invariant(self, function: Function) -> Function:
        """Like `observable`, for a conserved quantity: its drift is also tracked at every step."""
        return self._add(self.invariants, function)

    def __repr__(self) -> str:
        return f"<flow {self.name} on {self.manifold!r}>"


@functools.lru_cache(maxsize=256)
def _jitted(function: Function) -> Any:
    from .jit.backends.numba_values import jitted  # slow to import

    return jitted(function)


def flow(
    function: Function | None = None,
    *,
    manifold: Manifolds | None = None,
    generator: Generators = None,
    linear: bool = False,
    name: str | None = None,
) -> Any:
    """Declare ``function(t, y, *args)`` as a flow, to be compiled on first use, and register it.

    Parameters
    ----------
    manifold : Manifold or tuple of Manifold, optional
        It has the structure of the state. `Euclidean` by default.
    generator : {None, "spatial", "body"}, or a tuple with one for each part
        What the function returns for a curved part: dY/dt (None), the Omega of dY/dt = Omega Y
        ("spatial"), or that of dY/dt = Y Omega ("body"). For a Euclidean part it is always dY/dt.
    linear : bool
        The generator depends on time alone, as the Magnus methods need.
    name : str, optional
        The name in `liegroup_ode.flows`. Defining a flow again replaces it there.

    Returns
    -------
    Flow
    """

    def declare(function: Function) -> Flow:
        declared = Flow(function, manifold, generator, linear, name)
        functools.update_wrapper(declared, function, updated=())
        declared.declared, REGISTRY[declared.name] = True, declared
        return declared

    return declare if function is None else declare(function)


def registered(name: str) -> Flow:
    """The flow that was last defined under this name."""
    if name not in REGISTRY:
        raise ValueError(f"flow {name!r} is unknown: there are {', '.join(REGISTRY)}")
    return REGISTRY[name]


def as_flow(function: Any, manifold: Any, generator: Generators, linear: bool | None) -> Flow:
    """A flow from a flow, its name or a function, with whatever the call overrides."""
    if isinstance(function, str):
        function = registered(function)
    if not isinstance(function, Flow):
        return Flow(function, manifold, generator, bool(linear))
    if manifold is None and generator is None and linear is None:
        return function
    return Flow(
        function,
        function.manifold if manifold is None else manifold,
        generator or function.generator,
        function.linear if linear is None else linear,
        function.name,
    )
