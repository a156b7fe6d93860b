"""Small cases in which a wrong side, sign, stage time or chart shows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm
from solve_cases import LX, LZ, SCIPY, J, accurate, given_generator, rotation

import liegroup_ode as lo

SO = lo.SpecialOrthogonal()
LIE = ["lie_euler", "rkmk4", "rkmk4:cayley", "cf4", "cg3", "magnus4", "rkmk45", "rkmk853"]


def turn(end, y0=None, omega=J, manifold=SO, generator="spatial", **options):
    return lo.solve(
        given_generator, (0, end), np.eye(2) if y0 is None else y0, args=omega,
        manifold=manifold, generator=generator, linear=True, **options,
    )  # fmt: skip


def coning(t, y):
    return lo.hat(np.array([2 * np.cos(t), 2 * np.sin(t), 1.0]))


def coning_by_state(t, y):
    """The same solution, from a generator that depends on the state: Y e1 = (cos t, sin t, 0)."""
    return lo.hat(2 * y[:, 0] + np.array([0.0, 0.0, 1.0]))


CONING = lo.Problem(coning, (0, 1), np.eye(3), manifold=SO, generator="spatial", linear=True)
CONED = expm(LZ) @ expm(2 * LX)


@pytest.mark.parametrize("method", ["rkmk45", "rkmk853", "rkmk853:exp", *SCIPY])
def test_a_generator_that_does_not_commute_with_itself(method):
    final = CONING.solve(**accurate(method)).final
    assert_allclose(final[0], [0.540302306, 0.350175488, 0.765147401], atol=1e-6)
    assert_allclose(final, CONED, atol=1e-6)


@pytest.mark.parametrize("field", [coning, coning_by_state])
@pytest.mark.parametrize("method", ["rkmk3:exp", "rkmk4:exp", "rkmk4:cayley", "cf4", "cg3"])
def test_slopes_between_successive_small_steps(method, field):
    problem = CONING.replace(flow=field, manifold=SO, generator="spatial")
    finals = [problem.solve(method=method, dt=2.0**-k).final for k in range(5, 9)]
    errors = np.linalg.norm(finals - CONED, axis=(1, 2))
    assert_allclose(-np.diff(np.log2(errors)), lo.get_method(method).order, atol=0.1)


@pytest.mark.parametrize("method", ["rk4", "rkmk4", "cf4", "magnus4", "rkmk45", *SCIPY])
@pytest.mark.parametrize(
    ("generator", "wanted"),
    [("spatial", [[0, 0, 1], [1, 0, 0], [0, 1, 0]]), ("body", [[0, -1, 0], [0, 0, -1], [1, 0, 0]])],
)
def test_side(method, generator, wanted):
    sol = turn(np.pi / 2, expm(LX * np.pi / 2), LZ, generator=generator, **accurate(method))
    assert_allclose(sol.final, wanted, atol=1e-6)


def test_one_lie_euler_step():
    assert_allclose(turn(1, method="lie_euler:exp", dt=1).final, rotation(1), atol=1e-15)
    cayley = turn(1, method="lie_euler:cayley", dt=1).final
    assert_allclose(cayley, [[0.6, -0.8], [0.8, 0.6]], atol=1e-15)


@pytest.mark.parametrize("method", LIE)
def test_output_between_steps_is_on_the_manifold(method):
    (state,) = turn(1, method=method, dt=0.5, t_eval=[0.25]).y
    assert_allclose(state.T @ state, np.eye(2), atol=1e-15)
    in_cayley_chart = method in ("rkmk4:cayley", "rkmk45", "rkmk853")
    assert_allclose(state, rotation(0.25), atol=1e-4 if in_cayley_chart else 1e-15)


def test_classical_methods_drift_and_nothing_hides_it():
    euler = turn(10, method="euler", dt=0.1)
    assert_allclose(euler.final.T @ euler.final, 2.704813829 * np.eye(2), atol=1e-9)
    assert euler.max_defect == pytest.approx(1.704813829 * np.sqrt(2))
    rk4 = turn(1000, method="rk4", dt=0.1).final
    assert_allclose(rk4.T @ rk4 - np.eye(2), -1.38706e-4 * np.eye(2), atol=1e-9)


@pytest.mark.parametrize("method", LIE)
def test_lie_methods_do_not_drift(method):
    assert turn(1000, method=method, dt=0.1).max_defect < 1e-12


def test_a_small_defect_is_not_accuracy():
    sol = turn(1000, method="lie_euler:cayley", dt=0.1)
    assert_allclose(sol.final, rotation(20_000 * np.arctan(0.05)), atol=1e-11)
    assert np.abs(sol.final - rotation(1000)).max() > 0.5


def test_the_unitary_defect_conjugates():
    assert turn(1, 1j * np.eye(2), manifold=lo.Unitary(), dt=0.1).defect[0] == 0


@pytest.mark.parametrize("method", ["rk4", "rkmk4", "rkmk853", "scipy:RK45"])
def test_starts_and_generators_off_the_group_are_refused(method):
    for y0 in (2 * np.eye(2), np.diag([1, -1])):
        with pytest.raises(ValueError, match="y0"):
            turn(1, y0, **accurate(method))
    with pytest.raises(ValueError, match="generator|skew|tangent"):
        turn(1, omega=np.eye(2), **accurate(method))


@pytest.mark.parametrize("manifold", [lo.Orthogonal(), lo.Stiefel()])
@pytest.mark.parametrize("method", ["rkmk4", "rk4:project"])
def test_a_reflection_stays_one(manifold, method):
    sol = turn(10, np.diag([1, -1]), manifold=manifold, method=method, dt=0.1)
    assert_allclose(np.linalg.det(sol.y), -1, atol=1e-13)


def test_nearest_points():
    assert_allclose(SO.project(np.diag([3.0, 2, -1])), np.eye(3), atol=1e-15)
    assert_allclose(lo.Orthogonal().project(np.diag([3.0, 2, -1])), np.diag([1, 1, -1]), atol=1e-15)


@pytest.mark.parametrize("method", ["euler:project", "lie_euler", "lie_euler:cayley"])
def test_a_zero_step_keeps_the_signs_of_a_frame(method):
    frame = np.array([[0.6, 0], [0.8, 0], [0, 1]])
    sol = lo.solve(lambda t, y: 0 * y, (0, 1), frame, manifold=lo.Stiefel(), method=method, dt=1)
    assert_allclose(sol.final, frame, atol=1e-15)


@pytest.mark.parametrize("n", [2, 3, 4])
def test_exponentials_of_zero_and_of_a_large_generator(n):
    step = {"method": "lie_euler", "dt": 1, "y0": np.eye(n)}
    assert_array_equal(turn(1, omega=np.zeros((n, n)), **step).final, np.eye(n))
    final = turn(1, omega=np.pad(1000 * J, (0, n - 2)), **step).final
    assert_allclose(final[:2, 0], [0.5623790763, 0.8268795405], atol=1e-10)


@pytest.mark.parametrize("n", [2, 4])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_the_exponential_of_a_value_that_is_not_finite_ends(n, bad):
    omega = np.pad([[0, -bad], [bad, 0]], (0, n - 2))
    with pytest.raises((ValueError, lo.IntegrationError)):
        turn(1, np.eye(n), omega, method="lie_euler", dt=1)
