"""Methods by name."""

import copy
import difflib
from collections.abc import Callable
from functools import cache, partial

from ..manifolds.space import Space
from .base import Method
from .commutator_free import CF4, CG3, CommutatorFree
from .implicit import Gauss, IsospectralMidpoint
from .magnus import Magnus
from .projected import Projected
from .runge_kutta import RKMK, RungeKutta
from .scipy_methods import SCIPY_METHODS, SciPy
from .tableau import stored

CLASSICAL = (
    "euler",
    "heun",
    "midpoint",
    "rk4",
    "rk23",
    "rk45",
    "tsit5",
    "dop853",
    "vern7",
    "vern8",
)
MUNTHE_KAAS = {"lie_euler": "euler", "rkmk2": "heun", "rkmk3": "kutta3", "rkmk4": "rk4",
               "rkmk45": "rk45", "rkmk853": "dop853"}  # fmt: skip


def _classical(name: str) -> Method:
    return RungeKutta(stored(name))


def _munthe_kaas(name: str) -> Method:
    return RKMK(stored(MUNTHE_KAAS[name]), name=name)


_BUILT_IN: dict[str, Callable[[], Method]] = {
    **{name: partial(_classical, name) for name in CLASSICAL},
    "implicit_midpoint": partial(Gauss, "implicit_midpoint", 1),
    "gauss4": partial(Gauss, "gauss4", 2),
    "gauss6": partial(Gauss, "gauss6", 3),
    **{name: partial(_munthe_kaas, name) for name in MUNTHE_KAAS},
    "cg3": partial(CommutatorFree, "cg3", CG3, 3, "Crouch and Grossman 1993"),
    "cf4": partial(CommutatorFree, "cf4", CF4, 4, "Celledoni, Marthinsen and Owren 2003"),
    "magnus4": partial(Magnus, 4),
    "magnus6": partial(Magnus, 6),
    "isospectral_midpoint": partial(IsospectralMidpoint, "isospectral_midpoint", 2),
    "isospectral4": partial(IsospectralMidpoint, "isospectral4", 4),
    **{f"scipy:{name}": partial(SciPy, name) for name in SCIPY_METHODS},
}
_registered: dict[str, Method] = {}
_resolved: dict[str, Method] = {}


def method_names() -> list[str]:
    """The names of all methods, without the suffixes ':exp', ':cayley' and ':project'."""
    return [*_BUILT_IN, *_registered]


def register_method(name: str | Method, method: Method | None = None) -> Method:
    """Make a method available by name: ``register_method("mine", method)``.

    With the method alone, its own name is used. Registering a name again replaces the method;
    the built-in names cannot be replaced.

    Parameters
    ----------
    name : str
    method : Method

    Returns
    -------
    Method
        It has the registered name.
    """
    first, second = (method, name) if isinstance(name, Method) else (name, method)
    if not isinstance(second, Method) or not isinstance(first, (str, type(None))):
        raise TypeError("register_method takes a name and a method, such as RKMK(tableau)")
    label = first or second.name
    if not label or label in _BUILT_IN or ":" in label:
        raise ValueError(f"name must be new and have no colon, not {label!r}")
    if second.name != label:  # the object may be in use under its own name
        second = copy.copy(second)
        second.name = label
    _registered[label] = second
    _resolved.clear()
    return second


def get_method(method: str | Method) -> Method:
    """The method object that a name stands for.

    Parameters
    ----------
    method : str or Method
        One of `method_names`, perhaps with the suffix ":exp", ":cayley" or ":project".

    Returns
    -------
    Method
    """
    if isinstance(method, Method):
        return method
    if not isinstance(method, str):
        raise TypeError(
            f"method must be a name or a method, not {type(method).__name__}; wrap a tableau in "
            "RungeKutta or RKMK, and a step function in @method(order=...)"
        )
    if method not in _resolved:
        _resolved[method] = _resolve(method)
    return _resolved[method]


@cache
def _built_in(name: str) -> Method:
    return _BUILT_IN[name]()


def _resolve(name: str) -> Method:
    if name in _BUILT_IN:
        return _built_in(name)
    if name in _registered:
        return _registered[name]
    stem, _, suffix = name.rpartition(":")
    if stem not in method_names():
        lowered = {known.lower(): known for known in method_names()}
        close = [lowered[x] for x in difflib.get_close_matches(name.lower(), lowered)]
        advice = f"did you mean {' or '.join(close)}?" if close else ", ".join(method_names())
        raise ValueError(f"method {name!r} is unknown: {advice}")
    base = get_method(stem)
    if isinstance(base, RKMK) and suffix in ("exp", "cayley"):
        return RKMK(base.tableau, suffix, name=name)
    if suffix == "project":
        return Projected(base)
    choices = "':exp' or ':cayley'" if isinstance(base, RKMK) else "':project'"
    raise ValueError(f"method {stem!r} takes {choices}, not ':{suffix}'")


def default_method(space: Space, adaptive: bool) -> Method:
    """A method that keeps the manifold, at a cost that suits its shape."""
    if not space.curved:
        return get_method("dop853" if adaptive else "rk4")
    if adaptive:
        return get_method("rkmk853")
    return get_method("cf4" if space.has_tall_part else "rkmk4")
