import numpy as np
import pytest
from paper_cases import close, gaussian

import liegroup_ode as lo

Z = gaussian(np.random.default_rng(0), (3, 3))
AWKWARD = {
    "negative definite": -Z @ Z.T,
    "rank one": -np.ones((3, 3)),
    "critical at the identity": np.diag([0.0, -1, 2]),
    "zero": 0 * Z,
    "wide and complex": Z[:2] + 1j * Z[1:],
    **{f"scale {scale:g}": scale * Z for scale in (1e-300, 1e-90, 1e90, 1e300)},
}


@pytest.mark.parametrize("name", AWKWARD)
def test_euler_reaches_the_maximum_of_any_matrix(name):
    problem = lo.problems.wh2(AWKWARD[name])
    sol = problem.solve(method="euler", dt=problem.dt)
    best = np.linalg.svd(problem.args[0], compute_uv=False).sum()
    close(sol.observed["objective"][-1], best, 1e-6 * best)
    assert sol.max_defect < 0.1


def test_a_matrix_of_one_entry():
    close(lo.problems.wh3([[-1.0]]).solve().observed["objective"][-1], 0.5, 1e-12)


@pytest.mark.parametrize(
    "options", [{"Z": [1, 2]}, {"Z": [[np.nan]]}, {"p": 7}, {"weights": [1, 2]}]
)
def test_bad_input_is_named(options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))} must"):
        lo.problems.hm_thin(**options)
