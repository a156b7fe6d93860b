import numpy as np
import pytest
from paper_cases import VALUES, close, study, value

import liegroup_ode as lo
from liegroup_ode import diagnostics as dg

RUNS = [name for name in VALUES if "_exact_t" in name or name.endswith("_euler")]


@pytest.mark.parametrize("name", RUNS)
def test_final_frames(name):
    flow, kind = name.split("_", 1)
    problem = getattr(lo.problems, "hm_body" if flow == "fixed" else flow)()
    if kind == "euler":
        h = 0.006 if flow == "wh4" else 0.005
        end, options = 8000 * h, {"method": "euler", "dt": h}
    else:
        end, options = float(kind[7:]), {"method": "dop853", "rtol": 1e-13, "atol": 1e-14}
    final = problem.replace(t_span=(0, end)).solve(save="final", **options).final
    for part, key in zip(final, "AB", strict=True):
        close(part, value(name)[key], VALUES[name]["atol"])


@pytest.mark.parametrize("form", ["body", "ambient"])
def test_hm_under_euler(form):
    problem = getattr(lo.problems, f"hm_{form}")().replace(t_span=(0, 8))
    A, B = problem.solve(method="euler", dt=0.001, save="final").final
    Z, expected = problem.args[0], value(f"fixed_euler_{form}")
    close(np.linalg.svd(Z, compute_uv=False), value("fixed_singular_values"), 1e-12)
    close(np.diag(A.T @ Z @ B), expected["diag"], 1e-9)
    close([dg.orthonormality(A), dg.orthonormality(B)], [expected["nA"], expected["nB"]], 1e-9)


def test_the_staggered_update_gives_the_printed_frames():
    problem = lo.problems.wh3().replace(t_span=(0, 40))
    final = problem.solve(method=study("fiori").staggered, dt=0.005, save="final").final
    for part, key in zip(final, "AB", strict=True):
        close(part, value("wh3_staggered")[key], 1e-10)
        close(part, value(f"wh3_{key}"), 1e-4)
    assert dg.decibels(max(dg.subspace_errors(*final, value("Z")))) < -250


def test_the_printed_wh4_matrix_is_of_another_z():
    values = np.linalg.eigvalsh(value("wh4_AtZB"))[::-1]
    close(values, value("wh4_AtZB_eigenvalues"), 1e-12)
    assert (value("Z_singular_values")[:3] - values > 0.5).all()


def test_fioris_experiments(tmp_path):
    ours = study("fiori").main(tmp_path)["ours"]
    assert len(list(tmp_path.glob("*.png"))) == 5
    for flow, percents in value("percent_below_minus_50_db").items():
        close(ours[f"{flow.upper()}: % of trials below -50 dB"], percents[0], 1)
    close(ours["WH2: the same over 1000 trials"], 97, 1.7)
    spread = value("euler_body_percentiles")
    for label, key in {"S11": "S11", "S22": "S22", "S33": "S33", "n(A)": "nA"}.items():
        assert spread[key][0] < ours[f"HM body form: {label}"] < spread[key][2]
    spread = value("euler_body_sudden_change_percentiles")
    for label, key in {"Phi": "phi", "n(A)": "nA", "delta": "delta"}.items():
        assert spread[key][0] < ours[f"HM after the change: {label}"] < spread[key][2]
    close(ours.filter(like="ambient"), [5.2506, 3.5342, 1.6557], 5e-5)


def test_hori_and_mantons_experiments(tmp_path):
    table, counts = study("hori_manton").main(tmp_path)
    assert len(table) == 8
    for (figure, problem), row in table.iterrows():
        known = value(f"fig{figure}_{problem}")
        expected = [min(known["hessian"]), max(known["hessian"]), known["euler_limit"]]
        expected += [known[run][key] for run in ("exact", "euler") for key in ("phi1", "d")]
        np.testing.assert_allclose(row, expected, rtol=1e-4, atol=1e-12)
    steps = counts["iterations"]["B"]
    assert steps["flow"] > 10 * steps["two_phase"] > 100 * steps["jacobi"]
    assert counts["error of U"].max() < 1e-7


def test_the_start_and_the_two_phase_rule():
    problem = lo.problems.jd_off("B")
    close(problem.y0, value("U0"), 1e-14)
    eigenvalues = np.diagonal(problem.args[0], 0, 1, 2)
    close(dg.two_phase_diagonals(eigenvalues), value("C_rule_problem_B"), 1e-10)


def test_sources_are_separated(tmp_path):
    assert study("source_separation").main(tmp_path)["worst correlation"].min() > 0.99


def test_where_euler_is_good_enough(tmp_path):
    steps, horizons = study("step_size").main(tmp_path)
    errors = steps["value error"]
    assert errors["wh2", "euler", 0.9] < 1e-14 and errors["wh2", "euler", 1.1] > 1
    assert (
        errors["hm_body", "lie_euler:cayley", 0.9] < 1e-14 < 1e-3 < errors["hm_body", "euler", 0.01]
    )
    assert horizons["hm_body"]["rkmk4:cayley"].max() < 1e-13
