"""The program `liegroup-ode`."""

import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from liegroup_ode.cli import main

MY_FILE = """
import numpy as np
import liegroup_ode as lo

def decay(t, y, rate):
    return -rate * y

def family(rate=2.0):
    return lo.Problem(decay, (0, 30), np.ones(1), (float(rate),), dt=0.05)

problem = family()

def broken():
    return 1 / 0
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("mine.py").write_text(MY_FILE)
    return lambda line: (main(shlex.split(line)), *capsys.readouterr())


def test_compare_with_its_defaults_on_a_badly_scaled_spreadsheet(run):
    Z = 1e5 * np.random.default_rng(0).standard_normal((8, 6))
    pd.DataFrame(Z, columns=list("abcdef")).to_csv("Z.csv", sep=";", decimal=",", index=False)
    status, out, err = run("compare wh2 --matrix Z.csv")
    assert (status, err) == (0, "") and "lie_euler" in out
    table = pd.read_csv("results/wh2/compare.csv").set_index("method")
    assert (table["status"] == "ok").all()
    assert table["dt"]["rkmk4"] == pytest.approx(0.1 / np.linalg.norm(Z, 2))
    assert table["max_defect"]["rkmk4"] < 1e-14 and table["error"]["rkmk4"] < 1e-4


def test_all_studies_of_a_users_problem(run):
    assert run("report mine.py:problem --methods euler --out all")[0] == 0
    page = Path("all/report.html").read_text()
    assert page.count("<img") == 5 and "report mine.py:problem" in page
    assert pd.read_csv("all/stability-summary.csv")["predicted"][0] == pytest.approx(1, rel=1e-3)


def test_parameters_of_a_users_problem(run):
    line = "stability mine.py:family --methods euler --set rate=4 --over rate=1,4 --dts 0.1,1"
    assert run(line)[0] == 0
    grid = pd.read_csv("results/family/stability-map.csv").sort_values(["value", "dt"])
    assert grid["status"].tolist() == ["right", "right", "right", "diverged"]
    limit = pd.read_csv("results/family/stability-summary.csv")["predicted"][0]
    assert limit == pytest.approx(0.5, rel=1e-3)


def test_svd_and_a_failed_rerun(run):
    Z = np.random.default_rng(0).standard_normal((8, 6))
    np.save("Z.npy", Z)
    assert run("svd Z.npy -p 2")[0] == 0
    status, _, err = run("svd Z.npy --max-iterations 1")
    assert status == 1 and "no convergence" in err
    expected = np.linalg.svd(Z, compute_uv=False)[:2]
    np.testing.assert_allclose(np.loadtxt("results/Z/svd-s.csv"), expected, rtol=1e-10)
    with np.load("results/Z/svd.npz") as saved:
        np.testing.assert_allclose(Z @ saved["Vh"].T, saved["U"] * expected, atol=1e-9)


def test_joint_diagonalize_several_files(run):
    Q = np.linalg.qr(np.random.default_rng(0).standard_normal((3, 3)))[0]
    np.savetxt("a.txt", Q * [1, 2, 3] @ Q.T)
    np.save("b.npy", Q * [5, 5, 1] @ Q.T)
    assert run("joint-diagonalize a.txt b.npy --out here")[0] == 0
    overlap = abs(Q.T @ np.loadtxt("here/joint-U.csv", delimiter=","))
    np.testing.assert_allclose(overlap.max(axis=0), 1)
    np.save("c.npy", np.eye(2))
    assert "c.npy is 2 x 2" in run("joint-diagonalize a.txt c.npy")[2]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "COMMAND"),
        ("compare wh22", "did you mean wh2"),
        ("compare wh2 --methods rk5", "'rk5' is unknown"),
        ("compare wh2 --dt 0", "dt must be positive"),
        ("compare wh2 --dt fast", "--dt"),
        ("compare wh2 --set q=1", "no parameter 'q'"),
        ("compare wh2 --set p=9", "p must be"),
        ("compare wh2 --matrix none.csv", "none.csv"),
        ("compare wh2 --out mine.py/results", "not a folder"),
        ("compare rigid_body --matrix Z.csv", "takes no --matrix"),
        ("compare mine.py", "mine.py:problem"),
        ("compare other.py:problem", "no Python file"),
        ("compare mine.py:porblem", "it has problem"),
        ("compare mine.py:np", "must be a Problem"),
        ("compare mine.py:broken", "mine.py, line 14: ZeroDivisionError"),
        ("convergence mine.py:problem --methods scipy:RK45", "no method could run"),
        ("stability mine.py:family --over rate=1", "several numbers"),
        ("svd mine.py", "mine.py"),
    ],
)
def test_errors_are_short_and_write_nothing(run, line, cause):
    status, _, err = run(line)
    assert status != 0 and cause in err and len(err.splitlines()) <= 2
    assert not Path("results").exists()


@pytest.mark.parametrize(
    "command", ["", "compare", "stability", "drift", "svd", "joint-diagonalize"]
)
def test_help(run, command):
    status, out, _ = run(f"{command} --help")
    assert status == 0 and out.startswith(f"usage: liegroup-ode {command}")


def test_list_as_a_module():
    command = [sys.executable, "-m", "liegroup_ode", "list"]
    out = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    assert "  wh2 " in out and "  rkmk4 " in out
