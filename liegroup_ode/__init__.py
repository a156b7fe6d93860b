"""Compiled integrators for ODEs on Lie groups and matrix manifolds."""

import importlib
from typing import Any

from . import flows, problems
from .definition import Flow, flow
from .ensemble import solve_ensemble
from .ensemble_solution import EnsembleSolution
from .inputs import Batch, Event
from .loading import load
from .manifolds import (
    CoadjointSE3,
    Euclidean,
    Isospectral,
    Manifold,
    Orbit,
    Orthogonal,
    SpecialEuclidean,
    SpecialOrthogonal,
    SpecialUnitary,
    Sphere,
    Stiefel,
    TangentSphere,
    Unitary,
    hat,
    vee,
)
from .methods import (
    RKMK,
    Method,
    Projected,
    RungeKutta,
    Splitting,
    Tableau,
    get_method,
    method,
    method_names,
    register_method,
)
from .problem import Prepared, Problem, solve
from .signals import Signal
from .solution import IntegrationError, Solution, Stats
from .version import __version__ as __version__

# These import pandas, matplotlib or SciPy, so they load on first use: name -> module.
_LAZY = {
    "analysis": "analysis",
    "diagnostics": "diagnostics",
    "joint_diagonalize": "decompositions",
    "svd": "decompositions",
    "solve_ivp": "ivp",
}

__all__ = [
    "RKMK", "Batch", "CoadjointSE3", "EnsembleSolution", "Euclidean", "Event", "Flow",
    "IntegrationError", "Isospectral", "Manifold", "Method", "Orbit", "Orthogonal", "Prepared",
    "Problem", "Projected", "RungeKutta", "Signal", "Solution", "SpecialEuclidean",
    "SpecialOrthogonal", "SpecialUnitary", "Sphere", "Splitting", "Stats", "Stiefel", "Tableau",
    "TangentSphere", "Unitary", "flow", "flows", "get_method", "hat", "load", "method",
    "method_names", "problems", "register_method", "solve", "solve_ensemble", "vee",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = importlib.import_module(f".{_LAZY[name]}", __name__)
    globals()[name] = module if _LAZY[name] == name else getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*__all__, *_LAZY})
