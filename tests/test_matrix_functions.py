"""The series and closed forms behind the charts, against exact arithmetic and SciPy."""

import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.polynomial import Polynomial
from scipy.linalg import expm

import liegroup_ode as lo
from liegroup_ode.manifolds import charts, matrix_functions


@pytest.mark.parametrize(
    ("series", "shift"), [(matrix_functions.EXP_SERIES, 0), (matrix_functions.PHI1_SERIES, 1)]
)
def test_four_products_give_the_taylor_polynomial_of_degree_12(series, shift):
    x, c = Polynomial(np.array([Fraction(0), Fraction(1)])), list(map(Fraction, series))
    y = x**3 * (c[0] * x**3 + c[1] * x**2 + c[2] * x)
    top = (y + c[3] * x**3 + c[4] * x**2 + c[5] * x) * (y + c[6] * x**3 + c[7] * x**2)
    found = (top + c[8] * y + c[9] * x**3 + c[10] * x**2 + c[11] * x).coef
    ratios = [float(found[k] * math.factorial(k + shift)) for k in range(1, 13)]
    np.testing.assert_allclose(ratios, 1, rtol=1e-15)


def cayley(u):
    return np.linalg.solve(np.eye(len(u)) - u / 2, np.eye(len(u)) + u / 2)


def one_step(manifold, omega, y0, chart):
    options = {"manifold": manifold, "generator": "spatial", "method": f"lie_euler:{chart}"}
    return lo.solve(lambda t, y, omega: omega, (0, 1), y0, args=(omega,), dt=1, **options).final


@pytest.mark.parametrize("n", [2, 3, 4])
@pytest.mark.parametrize(("chart", "exact"), [("exp", expm), ("cayley", cayley)])
def test_rigid_motions_at_any_angle(n, chart, exact):
    rng, group = np.random.default_rng(n), lo.SpecialEuclidean()
    for size in (0, 1e-9, 0.03, 0.06, 0.4, 3, 40):
        omega, y0 = np.zeros((n + 1, n + 1)), group.random((n + 1, n + 1), rng)
        omega[:n] = rng.standard_normal((n, n + 1))
        omega[:n, :n] = size * (omega[:n, :n] - omega[:n, :n].T)
        found = one_step(group, omega, y0, chart)
        np.testing.assert_allclose(found, exact(omega) @ y0, rtol=0, atol=1e-13 * (1 + size))


@pytest.mark.parametrize("dtype", [float, complex])
def test_cayley_steps_by_block_elimination(dtype):
    n, group = charts.ELIMINATED_FROM + 1, lo.Unitary()
    y0, noise = (group.random((n, n), seed, dtype) for seed in (0, 1))
    for size in (1e-3, 1, 300):
        omega = size * (noise - noise.conj().T)
        found = one_step(group, omega, y0, "cayley")
        np.testing.assert_allclose(found, cayley(omega) @ y0, rtol=0, atol=1e-13)
