"""`drift` names the law of growth."""

import numpy as np
import pytest

import liegroup_ode as lo
from liegroup_ode.analysis import drift
from liegroup_ode.analysis.growth import fit_growth

J = np.array([[0.0, -1.0], [1.0, 0.0]])
ROTATION = lo.Problem(
    lambda t, y: J @ y, (0, 10), np.eye(2), manifold=lo.SpecialOrthogonal(), dt=0.1
)


def test_keplers_energy_is_linear_under_rk4_and_bounded_under_gauss():
    summary = drift(lo.problems.kepler(), ["rk4", "gauss4"], starts=4).summary
    energy = summary.xs("energy", level="quantity")
    assert energy["law"].tolist() == ["linear", "bounded"]
    assert energy["exponent"].tolist() == pytest.approx([1, 0], abs=0.05)
    assert energy["crossing"]["gauss4"] == np.inf


def test_a_lie_methods_defect_is_a_random_walk_of_rounding():
    row = drift(lo.problems.rigid_body(), "rkmk4").summary.loc["rkmk4", "defect"]
    assert row["law"] == "square root" and row["peak"] < 1e-13
    assert 0 < row["uncertainty"] < 0.2


def test_eulers_defect_on_wh2_corrects_itself():
    study = drift(lo.problems.wh2(), ["euler", "magnus4"])
    assert study.summary["law"]["euler", "defect"] == "self-correcting"
    assert study.summary["status"].tolist() == ["ok", "refused"]


def test_rate_and_crossing_of_a_rotation_are_the_closed_forms():
    summary = drift(ROTATION, ["euler", "rk4"], horizon=1000, tolerance=1e-2, starts=2).summary
    euler, rk4 = (row for _, row in summary.iterrows())
    assert (euler["law"], rk4["law"]) == ("exponential", "linear")
    assert euler["rate"] == pytest.approx(np.log(1.01) / 0.1, rel=1e-3)
    # |R(ih)|^2 = 1 - h^6 / 72 + ..., and the defect is that of both columns.
    assert rk4["crossing"] == pytest.approx(1e-2 / (2**0.5 * 0.1**5 / 72), rel=0.01)


def test_the_error_is_followed_against_a_reference():
    def turned(t):
        return np.cos(t) * np.eye(2) + np.sin(t) * J

    summary = drift(ROTATION, "rk4", horizon=1000, reference=turned, starts=[np.eye(2)]).summary
    assert summary["law"]["rk4", "error"] == "linear"
    assert summary["final"]["rk4", "error"] == pytest.approx(1000 * 0.1**4 / 120, rel=0.01)


def test_starts_stay_on_a_manifold_that_has_no_projection():
    summary = drift(lo.problems.toda(), "lie_euler", horizon=20, starts=3).summary
    assert summary["peak"].max() < 1e-13


@pytest.mark.parametrize("seed", range(5))
def test_random_walks_are_told_from_noise_and_from_a_bias(seed):
    noise = np.random.default_rng(seed).standard_normal((32, 10**4))
    ends = np.unique(np.geomspace(1, 10**4, 200).round().astype(int))

    def law(paths):
        peaks = np.maximum.reduceat(abs(paths), np.append(0, ends[:-1]), axis=1)
        return fit_growth(ends.astype(float), 1e-16 * peaks, 1.0).law

    assert law(noise) == "bounded"
    assert law(noise.cumsum(axis=1)) == "square root"
    assert law(1000 + (noise + 0.5).cumsum(axis=1)) == "linear"


@pytest.mark.parametrize("starts", [0, 2.5, [], [np.eye(3)]])
def test_bad_starts_are_refused(starts):
    with pytest.raises(ValueError, match="starts must be"):
        drift(ROTATION, "rk4", starts=starts)


def test_the_law_does_not_depend_on_the_zero_of_the_energy():
    def law(zero):
        flow = lo.Flow(lambda t, y: J @ y)
        flow.invariant(lambda t, y: y @ y - zero)
        problem = lo.Problem(flow, (0, 10), [1.0, 0.0], dt=0.05)
        return drift(problem, "rk4", horizon=1e4, starts=1).summary["law"].item()

    assert [law(zero) for zero in (0, 1, 1 - 1e-9)] == ["linear"] * 3
