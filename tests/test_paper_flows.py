"""Every flow of the papers, real and complex, under a method of each family, against SciPy."""

from functools import cache

import numpy as np
import pytest
from paper_cases import close, gaussian
from scipy.integrate import solve_ivp

import liegroup_ode as lo

SVD_FLOWS = ["wh2", "wh3", "wh4", "hm_body", "hm_ambient", "hm_thin", "oja", "riccati"]
JOINT_FLOWS = ["jd_off", "jd_likelihood", "jd_linear"]
# All of order four or more. The Magnus, isospectral and splitting methods take none of these flows.
METHODS = ["rk4", "rk4:project", "gauss4", "rkmk4", "rkmk45", "cf4", "scipy:RK45"]
STEPS = 10


def parts(state):
    return state if isinstance(state, tuple) else (state,)


def flat(state):
    return np.concatenate([part.ravel() for part in parts(state)])


def reference(problem):
    """The end of the flow's Python function under SciPy's own solver."""
    start = parts(problem.y0)
    ends = np.cumsum([part.size for part in start])[:-1]

    def field(t, x):
        y = tuple(v.reshape(part.shape) for v, part in zip(np.split(x, ends), start, strict=True))
        rates = parts(problem.flow(t, y if len(y) > 1 else y[0], *problem.args))
        if problem.flow.generator == "body":
            rates = tuple(part @ omega for part, omega in zip(y, rates, strict=True))
        return flat(rates)

    return solve_ivp(field, problem.t_span, flat(start), "DOP853", rtol=1e-12, atol=1e-13).y[:, -1]


@cache
def case(name, dtype):
    rng = np.random.default_rng(1)
    if name in JOINT_FLOWS:
        factors = gaussian(rng, (2, 2, 6), dtype)
        problem = getattr(lo.problems, name)(factors @ factors.conj().mT)
    else:
        size = {} if name in ("hm_body", "hm_ambient") else {"p": 1}
        problem = getattr(lo.problems, name)(gaussian(rng, (2, 2), dtype), **size)
    problem = problem.replace(t_span=(0, STEPS * problem.dt))
    return problem, reference(problem)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("name", SVD_FLOWS + JOINT_FLOWS)
def test_a_short_run_matches_scipy(name, dtype, method):
    problem, wanted = case(name, dtype)
    sol = problem.solve(method=method, save="final", monitor=False)
    found, moved = flat(sol.final), np.abs(wanted - flat(problem.y0)).max()
    assert (sol.stats.backend, found.dtype) == ("unrolled", dtype)
    assert moved > 1e-3
    close(found, wanted, 1e-4 * moved)
