"""The catalogue of flows, and the registry that ``@flow`` adds to.

Every registered flow, a user's too, is an attribute of this module. Each module of this package
registers its flows as a user's would, so a new file is all that a new flow needs.
"""

import importlib
import pkgutil

from ..definition import REGISTRY, Flow, registered

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
for _module in pkgutil.iter_modules(__path__):
    del globals()[_module.name]  # or the module `svd` would hide a user's flow of that name

get = registered


def names() -> list[str]:
    """The names of the registered flows."""
    return list(REGISTRY)


def __getattr__(name: str) -> Flow:
    if name not in REGISTRY:
        raise AttributeError(f"there is no flow {name!r}")
    return REGISTRY[name]


def __dir__() -> list[str]:
    return ["get", "names", *REGISTRY]
