"""`compare`, `work_precision`, `convergence` and the reference that they share."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

import liegroup_ode as lo
from liegroup_ode.analysis import compare, convergence, work_precision
from liegroup_ode.analysis.orders import fit_order

J = np.array([[0.0, -1.0], [1.0, 0.0]])
ROTATION = lo.Problem(
    lambda t, y: J @ y, (0, 10), np.eye(2), manifold=lo.SpecialOrthogonal(), dt=0.1
)
DECAY = lo.Problem(lambda t, y: -y, (0, 1), np.ones(1), dt=0.1)


def test_errors_and_defects_of_a_rotation_are_the_closed_forms():
    frame = compare(ROTATION, ["euler", "rk4", "lie_euler"]).frame.set_index("method")
    z = 0.1j
    for name, factor in (("euler", 1 + z), ("rk4", 1 + z + z**2 / 2 + z**3 / 6 + z**4 / 24)):
        row = frame.loc[name]
        assert row["final_error"] == pytest.approx(abs(factor**100 - np.exp(10j)), rel=1e-6)
        assert row["max_defect"] == pytest.approx(2**0.5 * abs(abs(factor) ** 200 - 1), rel=1e-6)
    assert frame.loc["lie_euler", ["error", "max_defect"]].max() < 1e-13
    assert frame["evaluations"].tolist() == [100, 400, 100]


def test_the_error_on_wh2_agrees_with_scipy():
    problem = lo.problems.wh2()

    def field(t, x):
        parts = problem.flow(t, (x[:24].reshape(8, 3), x[24:].reshape(6, 3)), *problem.args)
        return np.concatenate([part.ravel() for part in parts])

    x0 = np.concatenate([part.ravel() for part in problem.y0])
    end = solve_ivp(field, problem.t_span, x0, "DOP853", rtol=1e-12, atol=1e-13).y[:, -1]
    true = end[:24].reshape(8, 3), end[24:].reshape(6, 3)
    own, theirs = (compare(problem, "euler", reference=x).frame for x in (None, true))
    assert own["final_error"][0] == pytest.approx(theirs["error"][0], rel=1e-6)
    assert own["max_defect"][0] > 1e-2 and own["final_defect"][0] < 1e-14


def test_failures_are_rows():
    study = compare(lo.problems.wh2(), ["euler", "lie_euler", "magnus4"], dt=0.3)
    assert study.frame["status"].tolist() == ["diverged", "ok", "refused"]
    assert "linear=True" in str(study) and study.recommendation.startswith("No run had")


def test_invariant_drift_is_reported():
    problem = lo.Problem(lambda t, y: J @ y, (0, 10), np.array([1.0, 0.0]), dt=0.1)

    @problem.flow.invariant
    def radius(t, y):
        return y @ y

    assert compare(problem, "euler").frame["drift_radius"][0] == pytest.approx(1.01**100 - 1)


@pytest.mark.parametrize(
    "reference",
    [None, lambda t: np.exp([-t]), np.exp([-1.0]), "solution"],
    ids=["computed", "function", "state", "solution"],
)
def test_every_form_of_reference_and_a_users_error(reference):
    if isinstance(reference, str):
        reference = DECAY.solve(method="dop853", rtol=1e-13, atol=1e-15, dense_output=True)
    study = compare(DECAY, "euler", reference=reference, error=lambda y, x: 7 * (y - x)[0])
    assert study.frame["error"][0] == pytest.approx(7 * (np.exp(-1) - 0.9**10))


def test_a_reference_that_cannot_be_trusted_warns():
    with pytest.warns(RuntimeWarning, match="chaotic"):
        compare(lo.problems.lorenz().replace(t_span=(0, 100)), "euler")


def test_backward_complex_scalar_problem_without_a_step():
    problem = lo.Problem(lambda t, y: 1j * y, (2, 0), 1.0)
    frame = compare(problem, "rk4", reference=lambda t: np.exp(1j * (t - 2))).frame
    assert 0 < frame["error"][0] < 1e-8


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"problem": lo.problems.wh2}, "call it"),
        ({"methods": ["rk5"]}, "unknown"),
        ({"methods": []}, "at least one"),
        ({"methods": ["rk4", "rk4"]}, "two methods"),
        ({"dt": -1}, "dt must be positive"),
        ({"accuracy": 0}, "accuracy"),
        ({"reference": np.ones(3)}, "reference must be"),
        ({"error": lambda y, x: y - x}, "one number"),
        ({"problem": ROTATION.replace(y0=2 * np.eye(2))}, "not on"),
        ({"problem": DECAY.replace(t_span=(1, 1))}, "t_span"),
    ],
)
def test_bad_input_names_its_cause(arguments, complaint):
    with pytest.raises((ValueError, TypeError), match=complaint):
        compare(**{"problem": DECAY} | arguments)


def test_convergence_exposes_one_wrong_coefficient():
    rows = [[0.5], [0.001, 0.499], [0, 0, 1]]  # RK4 has [0, 0.5]; the row sum hides the slip
    slip = lo.RungeKutta(lo.Tableau(rows, np.array([1, 2, 2, 1]) / 6, None, 4, name="slip"))
    study = convergence(lo.problems.wh2(), ["euler", "rk4", slip, "lie_euler", "scipy:RK45"])
    summary = study.summary
    np.testing.assert_allclose(summary["order"][:4], [1, 4, 2, 1], atol=0.1)
    assert summary["verdict"].tolist() == [
        "as declared", "as declared", "below declared", "as declared", "refused",
    ]  # fmt: skip
    assert summary["defect_order"]["euler"] == pytest.approx(1, abs=0.1)
    assert np.isnan(summary["defect_order"]["lie_euler"])
    assert "slip shows order" in study.recommendation


def test_an_exact_method_gets_no_order():
    assert convergence(ROTATION, "lie_euler").summary["verdict"].item() == "exact to rounding"


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 6), st.floats(-15, -11), st.floats(-5, 5), st.booleans())
def test_the_fit_leaves_out_coarse_steps_and_the_floor(order, log_floor, bend, floor_is_known):
    dts, floor = 2.0 ** -np.arange(0, 60 / order, 0.5), 10**log_floor
    noise = np.random.default_rng(0).uniform(0.8, 1, len(dts))
    errors = dts**order * np.exp(bend * dts**2) + floor * noise
    fit = fit_order(dts, errors, floor if floor_is_known else 1e-30)
    assert fit.order == pytest.approx(order, abs=0.05)


def test_work_precision_recommends_a_run_that_meets_the_goal():
    study = work_precision(
        DECAY, ["euler", "rk45"], dts=[0.1, 0.01], rtols=[1e-3, 1e-10], accuracy=1e-8
    )
    assert study.frame["evaluations"][:2].tolist() == [10, 100]
    assert study.summary["meets_goal"].tolist() == [False, True]
    assert study.summary["dt"]["euler"] == 0.01
    assert "cheapest run was rk45 with rtol = 1e-10" in study.recommendation


def test_another_process_gives_the_same_numbers():
    pytest.importorskip("cloudpickle")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        there = convergence(ROTATION, "euler", executor=pool)
        limits = lo.analysis.stability(DECAY, "euler", executor=pool)
    pd.testing.assert_frame_equal(there.frame, convergence(ROTATION, "euler").frame)
    assert limits.summary["measured"].item() == pytest.approx(2, rel=0.01)


def test_a_loose_reference_is_pointed_out():
    study = convergence(DECAY, "rk4", dts=0.5 ** np.arange(1, 10), reference=np.exp([-1.0]) + 1e-8)
    assert study.summary["verdict"].item() == "as declared"
    assert "stops falling at 1.0e-08" in study.notes[0]


def test_the_reference_does_not_pass_over_a_pulse():
    pulse = lo.Problem(lambda t, y: np.exp(-(((t - 61.3) / 0.05) ** 2)), (0, 100), 1.0, dt=0.01)
    assert compare(pulse, "rk4").frame["error"][0] < 1e-5


def test_an_error_that_is_nan_is_no_success():
    frame = compare(DECAY, "rk4", error=lambda y, true: np.nan).frame
    assert frame["status"][0] == "failed"
    with pytest.raises(TypeError, match="method must be a name"):
        compare(DECAY, 0.1)


def test_a_field_that_raises_at_coarse_steps_only():
    def strict(t, y):
        if y < 0:
            raise ValueError("negative")
        return -5 * y

    frame = work_precision(lo.Problem(strict, (0, 2), 1.0), "euler", dts=[0.5, 0.01]).frame
    assert frame["status"].tolist() == ["failed", "ok"]
