"""`stability` against the closed forms of the step limits."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import liegroup_ode as lo
from liegroup_ode.analysis import stability, stability_function, stability_interval

EULERS = ["euler", "lie_euler"]


def singular_values(problem):
    return np.linalg.svd(problem.args[0], compute_uv=False)


def assert_limits(summary, expected):
    np.testing.assert_allclose(summary["predicted"], expected, rtol=1e-3)
    np.testing.assert_allclose(summary["measured"], expected, rtol=0.02)


@pytest.mark.parametrize(
    ("name", "limits", "manifold"),
    [
        ("wh2", lambda s: [1 / (s[0] + s[1])] * 2, "attracts"),
        ("wh4", lambda s: [1 / s[0], 2 / (s[0] + s[1])], "attracts"),
        ("hm_body", lambda s: [2 / (5 * (s[0] + s[1]))] * 2, "neutral"),
        ("hm_ambient", lambda s: [2 / (5 * (s[0] + s[1]))] * 2, "attracts in part"),
    ],
)
def test_local_limits_of_the_svd_flows(name, limits, manifold):
    problem = getattr(lo.problems, name)()
    summary = stability(problem, EULERS).summary
    assert_limits(summary, limits(singular_values(problem)))
    assert (summary["manifold"] == manifold).all()
    assert summary["from_start"]["lie_euler"] == pytest.approx(summary["along"].min(), rel=0.05)
    assert summary["from_start"]["euler"] < summary["diverges_at"]["euler"]


@pytest.mark.parametrize(
    ("name", "largest_hessian_entry"), [("jd_off", 128), ("jd_likelihood", 12.8), ("jd_linear", 64)]
)
def test_local_limits_of_joint_diagonalization(name, largest_hessian_entry):
    summary = stability(getattr(lo.problems, name)(), EULERS, dts=[0.01]).summary
    assert_limits(summary, 4 / largest_hessian_entry)


def test_a_large_complex_state_needs_no_jacobian():
    real, imaginary = np.random.default_rng(0).standard_normal((2, 100, 12))
    problem = lo.problems.wh2(real + 1j * imaginary, p=2)
    summary = stability(problem, "euler", dts=[problem.dt]).summary
    assert_limits(summary, 1 / (2 * singular_values(problem)[0]))
    assert summary["manifold"].item() == "attracts"


def test_a_run_on_the_manifold_can_be_wrong():
    frame = stability(lo.problems.wh2(), ["euler", "lie_euler:exp"], dts=[0.05, 0.12]).frame
    assert frame["status"].tolist() == ["right", "diverged", "right", "wrong"]
    assert frame["final_objective"][2:].tolist() == pytest.approx([12.125, 11.35], abs=0.01)
    assert frame["final_defect"][3] < 1e-13


def test_the_manifold_repels_at_the_minimum():
    problem = lo.problems.wh2()
    U, _, Vh = np.linalg.svd(problem.args[0])
    summary = stability(problem, "euler", dts=[0.05], equilibrium=(U[:, :3], -Vh[:3].T)).summary
    assert summary.loc["euler", ["manifold", "predicted", "measured"]].tolist() == ["repels", 0, 0]
    with pytest.raises(ValueError, match="equilibrium is not one"):
        stability(problem, "euler", equilibrium=problem.y0)


def spiral(t, y, rate):
    return np.array([-rate * y[0] - y[1], y[0] - rate * y[1]])


def spiral_problem(rate):
    return lo.Problem(spiral, (0, 400), np.ones(2), (float(rate),), dt=0.05)


def test_complex_modes_and_the_map_over_a_parameter():
    steps = [0.2, 0.5, 0.9, 1.3]
    over = "rate", [0.2, 0.5, 1], spiral_problem
    study = stability(spiral_problem(0.5), "euler", dts=steps, over=over)
    assert_limits(study.summary, 2 * 0.5 / (1 + 0.5**2))
    grid = study.tables["map"]
    stable = grid["dt"] < 2 * grid["value"] / (1 + grid["value"] ** 2)
    assert len(grid) == 12 and ((grid["status"] == "right") == stable).all()
    ax = Figure().subplots()
    study.plot(ax, "map euler")
    assert set(ax.get_yticks()) == {0.2, 0.5, 1}


def test_a_flow_that_never_settles_is_judged_along_its_path():
    summary = stability(spiral_problem(0).replace(t_span=(0, 10)), "euler").summary
    assert summary[["measured", "predicted"]].isna().all(axis=None)
    # Euler's radius grows to exp(h t / 2), which may be 5% off.
    assert summary["from_start"].item() == pytest.approx(np.log(1.05) / 5, rel=0.02)


def test_stability_functions():
    assert stability_interval("rk4") == pytest.approx(2.785293, abs=1e-4)
    assert stability_interval("cf4") == pytest.approx(2.785293, abs=1e-4)
    assert stability_interval("euler:project") == pytest.approx(2, abs=1e-4)
    z = np.array([-0.5, 0.3j, -0.2 + 0.4j])
    np.testing.assert_allclose(stability_function("implicit_midpoint")(z), (2 + z) / (2 - z))


def test_a_stiff_flow_settles():
    n = 60
    second = (np.eye(n, k=1) + np.eye(n, k=-1) - 2 * np.eye(n)) * (n + 1) ** 2
    heat = lo.Problem(lambda t, y, A: A @ y + 1, (0, 0.5), np.zeros(n), (second,), dt=1e-4)
    assert_limits(stability(heat, "euler").summary, 2 / abs(np.linalg.eigvalsh(second)).max())


def test_a_field_that_bends_on_a_scale_far_below_the_state():
    enzyme = lo.Problem(lambda t, y: 0.5e-2 - 1e-2 * y / (1e-5 + y), (0, 300), 1.0, dt=1e-3)
    assert stability(enzyme, "euler").summary["predicted"].item() == pytest.approx(2 / 250, 1e-3)
