import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import liegroup_ode as lo

STORED = Path(__file__).parent / "stored"
FIELDS = [
    "t",
    "y",
    "final",
    "t_final",
    "defect",
    "final_defect",
    "observed",
    "max_defect",
    "max_drift",
    "peak_defect",
    "peak_drift",
    "t_events",
    "y_events",
    "status",
    "success",
    "flow",
    "method",
    "t_span",
]


def assert_same(found, expected):
    assert type(found) is type(expected)
    for name in FIELDS:
        np.testing.assert_equal(getattr(found, name), getattr(expected, name), err_msg=name)
    for name in ("steps", "rejected", "evaluations", "backend"):
        np.testing.assert_equal(getattr(found.stats, name), getattr(expected.stats, name))


def upright(t, y, inertia):
    return y[0][2, 2] - 0.9


def tumbling(**options):
    return lo.problems.rigid_body().replace(t_span=(0, 20)).solve(method="rkmk4", **options)


def blowing_up(**options):
    y0 = lo.Batch([0.1j, 2.0, 0.3])
    return lo.solve_ensemble(lambda t, y: y * y, (0, 1), y0, on_failure="return", **options)


@pytest.mark.parametrize(
    "make",
    [
        lambda: tumbling(events=upright),
        lambda: tumbling(save="final", monitor=False),
        lambda: tumbling(save="log", save_states=False),
        lambda: tumbling(events=upright, t_eval=[]),
        lambda: blowing_up(t_eval=[0.25, 1]),
        blowing_up,
    ],
)
def test_a_solution_comes_back_whole(make, tmp_path):
    solution = make()
    solution.save(tmp_path / "run")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    assert_same(lo.load(tmp_path / "run"), solution)
    assert lo.load(tmp_path / "run").stats.run_seconds == solution.stats.run_seconds
    assert_same(pickle.loads(pickle.dumps(solution)), solution)


def test_numpy_alone_reads_it(tmp_path):
    solution = tumbling(events=upright)
    solution.save(tmp_path / "run.npz")
    with np.load(tmp_path / "run.npz", allow_pickle=False) as file:
        assert json.loads(str(file["about"]))["version"] == 2
        np.testing.assert_array_equal(file["y/0"], solution.y[0])
        np.testing.assert_array_equal(file["observed/energy"], solution.observed["energy"])
        np.testing.assert_array_equal(file["events/t"], solution.t_events[0])


def test_foreign_damaged_and_newer_files_are_refused_by_name(tmp_path):
    path = tmp_path / "run.npz"
    tumbling(events=upright).save(path)
    whole, arrays = path.read_bytes(), dict(np.load(path))
    flipped = whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:]
    for content in (b"", b"t,y\n0,1\n", whole[: len(whole) // 2], flipped):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="run.npz is damaged"):
            lo.load(path)
    about = json.loads(str(arrays["about"])) | {"version": 3}
    np.savez(path, **arrays | {"about": json.dumps(about)})
    with pytest.raises(ValueError, match="format version 3"):
        lo.load(path)


def test_files_of_format_1_open():
    """These files stand for what users have stored: they are never written again."""
    solution = lo.load(STORED / "v1_solution.npz")
    assert (solution.flow, solution.status, solution.t.tolist()) == (
        "rigid_body",
        "success",
        [0, 5, 20],
    )
    fresh = tumbling(events=upright, t_eval=[0, 5, 20])
    np.testing.assert_allclose(solution.y[0], fresh.y[0], atol=1e-12)
    np.testing.assert_allclose(solution.t_events[0], fresh.t_events[0], atol=1e-10)
    assert solution.max_drift.keys() == fresh.max_drift.keys()
    runs = lo.load(STORED / "v1_ensemble.npz")
    assert runs.success.tolist() == [True, False, True]
    np.testing.assert_allclose(runs.final, [0.1j / (1 - 0.1j), np.nan, 0.3 / 0.7], rtol=1e-7)
