"""Ready problems. Each function returns a `Problem`, and all its arguments have defaults.

The catalogue is whatever the modules of this package list in their ``__all__``.
"""

import importlib
import pkgutil
from collections.abc import Callable

from ..problem import Problem

_CATALOGUE: dict[str, Callable[..., Problem]] = {}
for _found in pkgutil.iter_modules(__path__):
    _module = importlib.import_module(f"{__name__}.{_found.name}")
    _CATALOGUE |= {name: getattr(_module, name) for name in _module.__all__}
globals().update(_CATALOGUE)  # a problem may have the name of its module


def names() -> list[str]:
    """The names of the problems."""
    return list(_CATALOGUE)


def __getattr__(name: str) -> Callable[..., Problem]:
    raise AttributeError(f"there is no problem {name!r}: there are {', '.join(_CATALOGUE)}")
