"""Problems with a limit cycle or a strange attractor."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..flows import attractors as flows
from ..manifolds import Stiefel
from ..problem import Problem
from ._inputs import count, numbers

__all__ = ["lorenz", "lyapunov", "van_der_pol"]

LYAPUNOV_HORIZON = 1000.0


def van_der_pol(mu: float = 1.0) -> Problem:
    """About three periods of Van der Pol's oscillator, from (2, 0)."""
    mu = numbers("mu", mu)
    if mu < 0:
        raise ValueError(f"mu must be zero or positive, not {mu}")
    y0 = np.array([2.0, 0.0])
    return Problem(flows.van_der_pol, (0.0, max(20.0, 6 * mu)), y0, (mu,), dt=0.02 / max(mu, 1))


def lorenz(sigma: float = 10.0, rho: float = 28.0, beta: float = 8 / 3) -> Problem:
    """The Lorenz system from (1, 1, 1), over a span short enough for errors to be measured."""
    args = numbers("sigma", sigma), numbers("rho", rho), numbers("beta", beta)
    return Problem(flows.lorenz, (0.0, 10.0), np.ones(3), args, dt=0.005)


def lyapunov(
    system: Problem | None = None,
    jacobian: Callable[..., Any] | None = None,
    k: int | None = None,
) -> Problem:
    """Lyapunov exponents, Lorenz's by default, in ``sol.observed["exponents"]``.

    Parameters
    ----------
    system : Problem, optional
        Its state is one real vector, and its span starts at zero.
    jacobian : callable, optional
        ``jacobian(t, x, *args)`` of the system's flow. It is needed with `system`.
    k : int, optional
        How many of the largest exponents to find; all by default.
    """
    if system is None:
        system = lorenz().replace(t_span=(0.0, LYAPUNOV_HORIZON), dt=0.01)
    if not isinstance(system, Problem):
        raise TypeError(f"system must be a Problem, not {system!r:.60}")
    if jacobian is None and system.flow is flows.lorenz:
        jacobian = flows.lorenz_jacobian
    if not callable(jacobian):
        raise TypeError("jacobian must be a function J(t, x, *args), the Jacobian of the system")
    x = system.y0
    if isinstance(x, tuple) or x.ndim != 1 or np.iscomplexobj(x) or system.flow.generator:
        raise ValueError("system must have one real vector as its state, and give its derivative")
    if system.t_span[0] != 0:
        raise ValueError(f"the span of system must start at 0, not at {system.t_span[0]}")
    k = len(x) if k is None else count("k", k, 1)
    if k > len(x):
        raise ValueError(f"k must be at most {len(x)}, the size of the state, not {k}")
    # Axes of the coordinates may span an invariant subspace, which would hide larger exponents.
    y0 = x, Stiefel().random((len(x), k), 0), np.zeros(k)
    args = (system.flow, jacobian, *system.args)
    return Problem(flows.lyapunov, system.t_span, y0, args, dt=system.dt, tstops=system.tstops)
