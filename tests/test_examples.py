"""The scripts in studies/examples, in small form."""

import runpy
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import expm
from test_checkpoints import Crash, crash_after
from test_storage import assert_same

import liegroup_ode as lo

STUDIES = Path(__file__).parent.parent / "studies"


def example(name):
    return runpy.run_path(str(STUDIES / "examples" / f"{name}.py"))


def test_own_tableau(tmp_path):
    order = example("own_tableau")["main"](tmp_path, rivals=(), horizon=100)
    assert order == pytest.approx(4, abs=0.25)
    assert "rkmk 3/8" in (tmp_path / "orders.tex").read_text()
    assert len(list(tmp_path.glob("*.html"))) == len(list(tmp_path.glob("*.pdf"))) == 3


def test_three_level_sweep(tmp_path):
    script = example("three_level_sweep")
    populations = script["main"](tmp_path, count=13)
    for detuning, found in zip(np.linspace(-3, 3, 13), populations, strict=True):
        rest = detuning * script["NUMBER"] + script["ANHARMONICITY"]
        pieces = (expm(-0.1j * (rest + u * script["COUPLING"])) for u in script["ENVELOPE"][:-1])
        psi = reduce(lambda psi, piece: piece @ psi, pieces, np.eye(3)[0])
        np.testing.assert_allclose(found, np.abs(psi) ** 2, atol=1e-13)


def test_lorenz96_spectrum():
    """Lorenz and Emanuel (1998) find 13 positive exponents, and a doubling time of 0.42."""
    exponents = example("lorenz96_spectrum")["main"](horizon=200)
    assert exponents.sum() == pytest.approx(-40, abs=1e-3)
    assert exponents[0] == pytest.approx(np.log(2) / 0.42, abs=0.25)
    assert exponents[11] > 0 > exponents[15]


def test_moving_svd():
    error, jump = example("moving_svd")["main"](frames=10)
    assert error < 1e-10 and jump < 0.02


def test_affordable_step(tmp_path):
    limit = 1 / (4.773047081838671 + 3.8197820901357273)
    measured = example("affordable_step")["main"](tmp_path)["measured"]
    np.testing.assert_allclose(measured, [limit, limit * 2.785 / 2, limit], rtol=0.03)


def test_resumed_spin_chain(tmp_path, monkeypatch, capsys):
    main = example("resumed_spin_chain")["main"]
    expected = main(tmp_path / "unbroken", horizon=200)
    crash_after(monkeypatch, 3)
    monkeypatch.setattr(lo.checkpoint.time, "monotonic", iter(range(0, 10**9, 100)).__next__)
    with pytest.raises(Crash):
        main(tmp_path, horizon=200)
    monkeypatch.undo()
    assert 0 < lo.load(tmp_path / "spin_chain.npz").t_final < 200
    assert_same(main(tmp_path, horizon=200), expected)
    assert expected.max_defect < 1e-14 and expected.max_drift["energy"] < 1e-5


def test_long_horizons(tmp_path):
    runs = runpy.run_path(str(STUDIES / "long_horizons.py"))["main"](1e5, tmp_path)
    defects = {run.method: run.max_defect for run in runs}
    assert defects["rk4"] > 1e-11 and max(defects["rkmk4"], defects["cf4"]) < 1e-14
    assert (tmp_path / "long_horizons.png").exists()
