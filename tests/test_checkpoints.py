import collections
import errno
import os
import shutil
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from scipy.interpolate import interp1d
from test_storage import STORED, assert_same, upright

import liegroup_ode as lo
from liegroup_ode.methods.tableau import stored
from liegroup_ode.stepping import driver
from liegroup_ode.stepping.plan import Plan
from liegroup_ode.stepping.progress import Progress

BODY = lo.problems.rigid_body().replace(t_span=(0, 300))
INERTIAS = lo.Batch(np.random.default_rng(0).uniform(0.5, 2, (21, 3)))
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


def ensemble(**options):
    return lo.solve_ensemble(BODY.flow, (0, 60), BODY.y0, args=(INERTIAS,), **options)


class Crash(BaseException):
    pass


def crash_after(monkeypatch, rounds, steps=1009):
    """Rounds of a set number of steps, and a death that gives no chance to write."""
    count = iter(range(rounds))

    def watcher(self, _driver):
        if next(count, None) is None:
            raise Crash

    monkeypatch.setattr(driver, "ROUND_SECONDS", 0)
    fixed = property(lambda plan: steps, lambda plan, value: None)
    monkeypatch.setattr(Plan, "steps_per_slice", fixed)
    monkeypatch.setattr(Progress, "__call__", watcher)


@pytest.mark.parametrize(
    "solve",
    [
        lambda **o: BODY.solve(method="rkmk4", dt=1e-2, save="log", **o),
        lambda **o: BODY.solve(method="rk23", rtol=1e-6, tstops=[100.5], **o),
        lambda **o: BODY.solve(method="rk45", events=upright, save="steps", dense_output=True, **o),
        lambda **o: ensemble(method="rk23", t_eval=np.arange(60), workers=2, **o),
        lambda **o: ensemble(method="rk45", events=upright, workers=3, **o),
    ],
)
def test_a_resumed_run_equals_the_unbroken_one(solve, tmp_path, monkeypatch):
    expected, crashes = solve(), 0
    while True:
        crash_after(monkeypatch, 1 + 3 * crashes, steps=211)
        try:
            found = solve(checkpoint=tmp_path / "run.npz", checkpoint_seconds=0)
            break
        except Crash:
            crashes += 1
    assert crashes >= 2
    monkeypatch.undo()
    assert_same(found, expected)
    assert_same(lo.load(tmp_path / "run.npz"), expected)
    assert_same(solve(checkpoint=tmp_path / "run.npz"), expected)
    if getattr(expected, "dense_output", None):
        np.testing.assert_equal(found([1.5, 299.5]), expected([1.5, 299.5]))


def test_other_inputs_and_other_files_are_refused_and_left_alone(tmp_path):
    path, k = tmp_path / "run.npz", 1.0

    def solve(field=lambda t, y, a: -a * k * y, y0=1.0, **changes):
        options = {"args": (1.0,), "dt": 0.1, "checkpoint": path} | changes
        return lo.solve(field, (0, 1), y0, **options)

    def refused(cause, **changes):
        before = path.read_bytes()
        with pytest.raises(ValueError, match=f"run.npz .*{cause}"):
            solve(**changes)
        assert path.read_bytes() == before

    solution = solve()
    refused("differs in args;", args=(2.0,))
    refused("differs in y0;", y0=2.0)
    refused("differs in dt or first_step;", dt=0.2)
    refused("differs in method, order or chart;", method="euler")
    refused("differs in the flow's code", field=lambda t, y, a: a * k * y)
    k = 3.0
    refused("differs in the values that the flow captured;")
    path.write_bytes(path.read_bytes()[:-40])
    refused("is damaged")
    solution.save(path)
    refused("not a checkpoint")
    with pytest.raises(FileNotFoundError):
        solve(checkpoint=tmp_path / "missing" / "run.npz")


def test_a_prepared_run_and_a_library_function_are_inputs_too(tmp_path):
    problem = lo.Problem(lambda t, y, k, g: -k * g(y), (0, 1), 1.0, args=(1.0, np.sin))
    run = problem.prepare(checkpoint=tmp_path / "run.npz")
    assert run().final == run().final == problem.solve().final
    for changes in ({"args": (2.0, np.sin)}, {"args": (1.0, np.cos)}, {"y0": 2.0}):
        with pytest.raises(ValueError, match=f"differs in {next(iter(changes))};"):
            run(**changes)


def test_a_full_disk_leaves_the_last_good_checkpoint(tmp_path, monkeypatch):
    options = {
        "method": "rkmk4",
        "dt": 1e-3,
        "checkpoint": tmp_path / "run.npz",
        "checkpoint_seconds": 0,
    }
    crash_after(monkeypatch, 2)
    with pytest.raises(Crash):
        BODY.solve(**options)
    monkeypatch.undo()
    good = options["checkpoint"].read_bytes()

    def full(file, **arrays):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", full)
    with pytest.warns(UserWarning, match="not updated.*No space"):
        assert BODY.solve(**options).success
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [good]
    assert 0 < lo.load(options["checkpoint"]).t_final < 300


@pytest.mark.parametrize("version", [1, 2])
def test_a_checkpoint_of_every_format_resumes(tmp_path, version):
    path = shutil.copy(STORED / f"v{version}_checkpoint.npz", tmp_path)
    assert 0 < lo.load(path).t_final < 300
    options = {"method": "rk23", "t_eval": [1, 299], "events": upright}
    found, expected = BODY.solve(checkpoint=path, **options), BODY.solve(**options)
    np.testing.assert_allclose(found.y[0], expected.y[0], atol=1e-9)
    np.testing.assert_allclose(found.t_events[0], expected.t_events[0], atol=1e-8)


SCRIPT = """
import sys, liegroup_ode as lo
body = lo.problems.rigid_body().replace(t_span=(0, 3e5))
body.solve(method="rkmk4", dt=0.01, checkpoint=sys.argv[1], checkpoint_seconds=float(sys.argv[2]))
"""


@posix
def test_killed_processes_resume_to_the_same_bits(tmp_path):
    path, rng = tmp_path / "run.npz", np.random.default_rng(0)
    expected = BODY.replace(t_span=(0, 3e5)).solve(method="rkmk4", dt=0.01)

    def start(seconds):
        command = [sys.executable, "-c", SCRIPT, str(path), str(seconds)]
        return subprocess.Popen(command, stderr=subprocess.DEVNULL)

    def reached():
        return lo.load(path).t_final if path.exists() else -1

    for number, seconds in [(signal.SIGTERM, 1e6), (signal.SIGKILL, 0), (signal.SIGKILL, 0)]:
        before, process = reached(), start(seconds)
        while reached() == before and process.poll() is None:
            time.sleep(0.01)
        time.sleep(rng.uniform(0.05, 0.15))
        process.send_signal(number)
        assert process.wait() == -number
        assert max(before, 0) < reached() < 3e5
    assert start(60).wait() == 0
    assert_same(lo.load(path), expected)


@pytest.fixture
def ctrl_c_soon(monkeypatch):
    """Send Ctrl-C a moment after the first round, when all compiling is over."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    timer = threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT))
    monkeypatch.setattr(Progress, "__call__", lambda *_: timer.ident or timer.start())
    yield
    signal.signal(signal.SIGINT, before)


@posix
@pytest.mark.parametrize("backend", ["unrolled", "python"])
@pytest.mark.parametrize("checkpoint", [None, "run.npz"])
def test_ctrl_c_keeps_the_part_computed(backend, checkpoint, tmp_path, ctrl_c_soon):
    problem = lo.Problem(lambda t, y: 1.0, (0, 1e10), 0.0)
    options = {"method": "euler", "dt": 1.0, "backend": backend}
    with pytest.raises(KeyboardInterrupt) as raised:
        problem.solve(checkpoint=checkpoint and tmp_path / checkpoint, **options)
    part = raised.value.solution
    assert part.status == "interrupted" and 0 < part.final == part.t_final == part.t[-1]
    assert checkpoint is None or lo.load(tmp_path / checkpoint).final == part.final
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert problem.replace(t_span=(0, 5)).solve(**options).final == 5


@posix
def test_ctrl_c_stops_every_worker(ctrl_c_soon):
    y0, threads = lo.Batch(np.zeros(100)), threading.active_count()
    with pytest.raises(KeyboardInterrupt) as raised:
        lo.solve_ensemble(lambda t, y: 1.0, (0, 1e11), y0, method="euler", dt=1.0, workers=2)
    runs = raised.value.solution
    assert set(runs.status) == {"interrupted", "pending"}
    assert runs[0].final == runs[0].t_final > 0
    assert threading.active_count() <= threads + 1  # the timer may not have left yet


def test_data_behind_a_function_in_python_is_an_input_too(tmp_path):
    knots, level = np.linspace(0, 1, 5000), collections.UserDict(at=0.5)

    def solve(values=knots, chart="exp"):
        curve, method = interp1d(knots, values), lo.RKMK(stored("rk4"), chart, name="mine")
        options = {"method": method, "dt": 0.1, "checkpoint": tmp_path / "run.npz"}
        return lo.solve(
            lambda t, y: curve(t), (0, 1), 0.0, events=lambda t, y: t - level["at"], **options
        )

    assert solve().final == solve().final == pytest.approx(0.5)
    with pytest.raises(ValueError, match="the data of an object of SciPy"):
        solve(knots + (np.arange(5000) == 1234))
    with pytest.raises(ValueError, match="order or chart"):
        solve(chart="cayley")
    level["at"] = 0.6
    with pytest.raises(ValueError, match="the values of a function in Python"):
        solve()


def test_data_that_only_later_members_feel_is_an_input_too(tmp_path):
    def solve(rate):
        data = collections.UserDict(rate=rate)
        return lo.solve_ensemble(
            lambda t, y, k: k * data["rate"] * y, (0, 1), 1.0, args=(lo.Batch([0.0, 1.0]),),
            checkpoint=tmp_path / "runs.npz",
        )  # fmt: skip

    assert solve(1.0).final == pytest.approx([1, np.e])
    with pytest.raises(ValueError, match="the values of a function in Python"):
        solve(2.0)


def periodic_drive(**options):
    """In release 0.1 it ran in Python, and had only the stops that are given here."""
    u = lo.Signal([0, 1, 2, 2.123], [1.0, -1.0, 0.5, 0.5], kind="hold")
    return lo.solve(
        lambda t, y: np.r_[y[1], u(t % 3) - y[0]], (0, 60), [1.0, 0.0], dt=0.01,
        tstops=np.arange(0.0, 61, 0.5), save="final", **options,
    )  # fmt: skip


def test_a_checkpoint_of_a_flow_that_was_run_otherwise_resumes(tmp_path):
    path = shutil.copy(STORED / "v1_periodic_drive.npz", tmp_path)
    assert 0 < lo.load(path).t_final < 60
    for _ in range(2):
        np.testing.assert_allclose(periodic_drive(checkpoint=path).final, periodic_drive().final)
