"""Every method shows its order and its dense order, and adaptive ones follow the tolerance.

By default each manifold meets each chart and each family once. LIEGROUP_ODE_ALL_ORDERS=1 selects
every method on every manifold.
"""

import os

import numpy as np
import pytest
from geometry_cases import BUILDERS, flat
from order_measurement import (
    BACKWARD,
    FORWARD,
    applies,
    assert_orders,
    full_product,
    posed,
    variants,
)
from scipy.linalg import expm

import liegroup_ode as lo

pytestmark = pytest.mark.filterwarnings("ignore:the exponential chart works with")

FAMILIES = (
    ("rkmk4:exp", "rkmk853:exp", "rkmk3:exp", "cf4", "rkmk45:exp", "cg3", "lie_euler:exp"),
    ("rkmk4:cayley", "rkmk45:cayley", "rkmk3:cayley", "rkmk853:cayley"),
    ("isospectral4", "magnus6", "rk4:project", "magnus4", "gauss4:project", "rk23:project"),
)
VARIANTS = list(variants())
LOW_RANK = ("St(12,2) complex scaled", "St(70,5)", "3 St(9,2)")


def covering_subset():
    pairs = [(method, "SO(3) body") for method in VARIANTS]
    pairs += [("cf4", name) for name in LOW_RANK]
    pairs += [(method, "Iso(5)") for method in ("isospectral_midpoint", "isospectral4")]
    for i, name in enumerate(BUILDERS):
        for family in FAMILIES:
            fitting = [method for method in family if applies(method, name)]
            pairs += [(fitting[i % len(fitting)], name)] if fitting else []
    return [pair for pair in dict.fromkeys(pairs) if applies(*pair)]


PAIRS = full_product() if os.environ.get("LIEGROUP_ODE_ALL_ORDERS") == "1" else covering_subset()


def test_every_method_and_manifold_is_covered():
    methods, names = map(set, zip(*PAIRS, strict=True))
    assert methods == set(VARIANTS)
    assert names == set(BUILDERS)


@pytest.mark.parametrize(("method", "name"), PAIRS)
def test_order_forward_and_backward(method, name):
    # Above order 6 the error reaches rounding while later terms still outweigh the leading one,
    # so the slope may be steeper than the order. The next two tests bound it from both sides.
    at_least = lo.get_method(method).order > 6
    for span in (FORWARD, BACKWARD):
        problem, exact = posed(method, name, span)
        assert_orders(problem, method, exact, at_least)


@pytest.mark.parametrize("method", ["dop853", "vern7", "vern8"])
def test_high_orders_on_an_oscillator(method):
    problem = lo.Problem(lambda t, y: 1j * y, (0, 30), np.ones(1, complex))
    assert_orders(problem, method, lambda t: np.exp(1j * t)[:, None])


@pytest.mark.parametrize("method", ["rkmk853:exp", "rkmk853:cayley"])
def test_high_orders_on_a_group(method):
    problem, exact = posed(method, "SO(3) body", FORWARD)
    assert_orders(problem, method, exact)


NOT_YET_ASYMPTOTIC = pytest.mark.xfail(
    reason="at the rounding floor the slope is still 9.0 (exp) or 7.4 (Cayley) on this flow",
    strict=True,
)


@pytest.mark.parametrize(
    "method",
    ["rkmk4:exp", "rkmk45:cayley", "magnus6", "cf4"]
    + [pytest.param(f"rkmk853:{chart}", marks=NOT_YET_ASYMPTOTIC) for chart in ("exp", "cayley")],
)
def test_orders_against_a_closed_form(method):
    def precession(t, y):
        return lo.hat(np.array([2 * np.cos(t), 2 * np.sin(t), 1.0]))

    def turn(axis, angles):
        w, angles = lo.hat(axis), np.reshape(angles, (-1, 1, 1))
        return np.eye(3) + np.sin(angles) * w + (1 - np.cos(angles)) * (w @ w)

    def exact(times):  # scipy.linalg.expm is good to 1e-13 only, which is above the floor
        return (turn([0, 0, 1], times) @ turn([1, 0, 0], 2 * np.array(times))).reshape(-1, 9)

    assert exact([1.0])[0, :3] == pytest.approx([0.540302306, 0.350175488, 0.765147401])
    geometry = {"manifold": lo.SpecialOrthogonal(), "generator": "spatial", "linear": True}
    assert_orders(lo.Problem(precession, (0, 4), np.eye(3), **geometry), method, exact)


ADAPTIVE = [
    *((method, "C^3") for method in ("rk23", "rk45", "tsit5", "dop853", "vern7", "vern8")),
    ("rkmk45", "SO(3) body"), ("rkmk45:exp", "SE(3)"), ("rkmk853:exp", "64 S^2"),
    ("rkmk853", "St(12,2) complex scaled"), ("rkmk853", "SU(3) spatial"), ("rkmk853", "Iso(5)"),
    ("rkmk853", "se(3)*"), ("rkmk45", "SO(3) x S^2 x R"), ("tsit5:project", "St(4,3) scaled"),
    ("vern8:project", "TS^2 spatial"),
]  # fmt: skip


@pytest.mark.parametrize(("method", "name"), ADAPTIVE)
def test_error_follows_tolerance(method, name):
    tolerances = np.logspace(-4, -12, 9)
    for span in (FORWARD, BACKWARD):
        (problem, exact), times = posed(method, name, span), np.linspace(*span, 41)
        runs = [problem.solve(method=method, rtol=x, atol=x, t_eval=times) for x in tolerances]
        errors = [abs(flat(sol.y, times.shape) - exact(times)).max() for sol in runs]
        assert (errors < 100 * tolerances).all()
        assert np.polyfit(np.log(tolerances), np.log(errors), 1)[0] == pytest.approx(1, abs=0.2)
        if lo.get_method(method).keeps_manifold:
            assert max(max(sol.max_defect, sol.defect.max()) for sol in runs) < 1e-13


@pytest.mark.parametrize("method", ["rkmk45:exp", "rkmk853:exp", "rkmk45", "rkmk853"])
@pytest.mark.parametrize("wobble", [1e-3, 1e-7])
def test_the_estimate_sees_a_small_wobble_on_a_fast_rotation(method, wobble):
    """Long steps are tempting here, and the series for dexp^-1 is far from converged on them."""

    def flow(t, y, wobble):
        return lo.hat(np.array([wobble * np.cos(t), wobble * np.sin(t), 50.0]))

    geometry = {"manifold": lo.SpecialOrthogonal(), "generator": "spatial"}
    sol = lo.solve(flow, (0, 2), np.eye(3), args=wobble, method=method, atol=1e-8, **geometry)
    exact = expm(lo.hat([0, 0, 2.0])) @ expm(2 * lo.hat([wobble, 0, 49]))
    assert abs(sol.final - exact).max() < 1e-6
