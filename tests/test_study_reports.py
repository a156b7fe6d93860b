"""Pages, tables and figures."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import liegroup_ode as lo
from liegroup_ode.analysis import reports

NAME = r"=_<b>1 & $\x$ 50%"


@pytest.fixture(scope="module")
def study():
    method = lo.RungeKutta(lo.get_method("heun").tableau, name=NAME)
    problem = lo.Problem(lambda t, y: -y, (0, 1), np.ones(1), dt=0.1, name=NAME)
    return lo.analysis.compare(problem, [method, "euler"])


def test_a_report_is_self_contained_and_names_stay_text(study, tmp_path):
    page = study.report(tmp_path / "new").read_text()
    assert "<b>" not in page and "&lt;b&gt;" in page
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="(.{9})', page))
    assert np.__version__ in page and "cheapest" not in page and "No run had" in page
    table = pd.read_csv(tmp_path / "new/compare.csv")
    assert table["method"].tolist() == ["'" + NAME, "euler"]
    np.testing.assert_allclose(table["error"], study.frame["error"], rtol=1e-12)
    assert (tmp_path / "new/compare.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "new/compare.pdf").read_bytes().startswith(b"%PDF")
    assert r"=\_\textless{}b\textgreater{}1 \& \$\textbackslash{}x\$ 50\%" in study.to_latex()


def test_a_failed_report_leaves_the_earlier_one(study, tmp_path, monkeypatch):
    (tmp_path / "compare.csv").write_text("earlier")
    (tmp_path / "compare.html").mkdir()
    monkeypatch.setattr(reports, "_figures", lambda study: {"png": b""})
    with pytest.raises(IsADirectoryError):
        study.report(tmp_path)
    assert (tmp_path / "compare.csv").read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 2


def test_a_method_keeps_its_colour(study):
    problem = lo.Problem(lambda t, y: -y, (0, 1), np.ones(1), dt=0.1)
    first, second = Figure().subplots(2)
    study.plot(first)
    lo.analysis.convergence(problem, "euler").plot(ax=second)
    assert first.lines[0].get_color() != first.lines[1].get_color() == second.lines[0].get_color()
    with pytest.raises(ValueError, match="panel must be"):
        study.plot(first, "speed")
