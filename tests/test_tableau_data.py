"""Check the stored Runge-Kutta coefficients against the rooted-tree order conditions.

A pair with s stages numbers its slopes so: 0..s-1 are the stages, s is f(t + h, y_new), and the
rest are the interpolant's extra stages.
"""

import json
import math
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import DOP853, RK23, RK45

DIRECTORY = Path(__file__).parents[1] / "liegroup_ode" / "methods" / "tableaux"
STAGES = {"rk23": 3, "rk45": 6, "tsit5": 6, "dop853": 12, "vern7": 10, "vern8": 13}
THETAS = [0.1, 0.3, 0.5, 0.7, 0.95]
EPS = np.finfo(float).eps

each_pair = pytest.mark.parametrize("name", STAGES)
each_interpolant = pytest.mark.parametrize("name", [name for name in STAGES if name != "vern8"])


@cache
def trees(order):
    """All rooted trees with `order` nodes, each a sorted tuple of the root's subtrees."""
    if order == 1:
        return ((),)
    grafted = {
        tuple(sorted((*trunk, branch)))
        for size in range(1, order)
        for branch in trees(size)
        for trunk in trees(order - size)
    }
    return tuple(sorted(grafted))


def node_count(tree):
    return 1 + sum(map(node_count, tree))


@cache
def density(tree):
    return node_count(tree) * math.prod(map(density, tree))


@cache
def load(name):
    return json.loads((DIRECTORY / f"{name}.json").read_text())


@cache
def slope_matrix(name):
    """The square Butcher matrix of all slopes."""
    pair = load(name)
    rows = [*pair["a"], pair["b"], *pair.get("dense", {}).get("a", [])]
    return np.array([padded(row, len(rows)) for row in rows])


def padded(row, length):
    return np.pad(row, (0, length - len(row)))


@cache
def elementary_weights(name, tree):
    matrix = slope_matrix(name)
    product = np.ones(len(matrix))
    for branch in tree:
        product *= matrix @ elementary_weights(name, branch)
    return product


def residual(name, weights, order, theta=1.0):
    """The largest defect in the conditions of one order, for a step to t + theta h.

    Difference weights must annihilate the elementary weights, which is the case theta = 0.
    """
    weights = padded(weights, len(slope_matrix(name)))
    return max(
        abs(weights @ elementary_weights(name, tree) - theta**order / density(tree))
        for tree in trees(order)
    )


def assert_exact_order(name, weights, order, theta=1.0, magnitudes=None):
    """Assert that the conditions hold to rounding up to `order`, and that the next order fails.

    `magnitudes` bounds the terms that were summed to give each weight.
    """
    magnitudes = np.abs(weights) if magnitudes is None else magnitudes
    matrix = np.abs(slope_matrix(name))[: len(weights)]
    # Rounding enters through the weights themselves and through the rows that they weight.
    tolerance = 4 * EPS * (magnitudes.sum() + np.abs(weights) @ matrix.sum(axis=1))
    for k in range(1, order + 1):
        assert residual(name, weights, k, theta) <= tolerance, f"order {k} fails"
    assert residual(name, weights, order + 1, theta) > 100 * tolerance


def test_tree_counts():
    assert [len(trees(n)) for n in range(1, 10)] == [1, 1, 2, 4, 9, 20, 48, 115, 286]


def test_densities_of_order_four():
    assert sorted(map(density, trees(4))) == [4, 8, 12, 24]


@each_pair
def test_layout(name):
    pair, s = load(name), STAGES[name]
    differences = {"b_error", "b_error_coarse"} if name == "dop853" else {"b_error"}
    assert (
        set(pair) - {"dense"} == {"citation", "order", "error_order", "a", "b", "c"} | differences
    )
    assert [len(row) for row in pair["a"]] == list(range(s))
    assert len(pair["b"]) == len(pair["c"]) == s
    assert all(len(pair[key]) == s + 1 for key in differences)


def test_vern8_has_no_interpolant():
    """Verner's has weights so large that it rounds badly, so the method takes partial steps."""
    assert "dense" not in load("vern8")


@each_interpolant
def test_interpolant_layout(name):
    dense, s = load(name)["dense"], STAGES[name]
    assert set(dense) == {"order", "a", "c", "weights"}
    slopes = s + 1 + len(dense["c"])
    assert [len(row) for row in dense["a"]] == list(range(s + 1, slopes))
    # Verner's degree-7 interpolant misses 12 of the 48 conditions of order 7, by about 1e-7.
    degree = 7 if name == "vern7" else dense["order"]
    assert np.shape(dense["weights"]) == (slopes, degree)


@each_pair
def test_rows_sum_to_nodes(name):
    pair = load(name)
    nodes = [*pair["c"], 1.0, *pair.get("dense", {}).get("c", [])]
    for row, node in zip(slope_matrix(name), nodes, strict=True):
        assert abs(math.fsum(row) - node) <= 2 * EPS * np.abs(row).sum()


@each_pair
def test_step_order(name):
    pair = load(name)
    assert_exact_order(name, pair["b"], pair["order"])


@pytest.mark.parametrize("name", [name for name in STAGES if name != "dop853"])
def test_error_order(name):
    pair = load(name)
    assert_exact_order(name, pair["b_error"], pair["error_order"], theta=0.0)


def test_dop853_error_order():
    pair = load("dop853")
    fine, coarse = 5, 3
    assert_exact_order("dop853", pair["b_error"], fine, theta=0.0)
    assert_exact_order("dop853", pair["b_error_coarse"], coarse, theta=0.0)
    # The combined estimate e5^2 / sqrt(e5^2 + 0.01 e3^2) behaves as e5^2 / e3 for small h.
    assert pair["error_order"] + 1 == 2 * (fine + 1) - (coarse + 1)


@each_interpolant
@pytest.mark.parametrize("theta", THETAS)
def test_dense_order(name, theta):
    dense = load(name)["dense"]
    coefficients = np.array(dense["weights"])
    terms = coefficients * theta ** np.arange(1, coefficients.shape[1] + 1)
    assert_exact_order(name, terms.sum(axis=1), dense["order"], theta, np.abs(terms).sum(axis=1))


@each_interpolant
def test_interpolant_ends_at_the_step(name):
    pair = load(name)
    rows = pair["dense"]["weights"]
    for row, weight in zip(rows, padded(pair["b"], len(rows)), strict=True):
        assert abs(math.fsum(row) - weight) <= 2 * EPS * np.abs(row).sum()


@pytest.mark.parametrize(("name", "solver"), [("rk23", RK23), ("rk45", RK45), ("dop853", DOP853)])
def test_same_doubles_as_scipy(name, solver):
    pair = load(name)
    assert pair["a"] == [row[:i].tolist() for i, row in enumerate(solver.A)]
    assert pair["b"] == solver.B.tolist()
    assert pair["c"] == solver.C.tolist()
    assert (pair["order"], pair["error_order"]) == (solver.order, solver.error_estimator_order)
    if solver is DOP853:
        assert pair["b_error"] == solver.E5.tolist()
        assert pair["b_error_coarse"] == solver.E3.tolist()
    else:
        assert pair["b_error"] == solver.E.tolist()
