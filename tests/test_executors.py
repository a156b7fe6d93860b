import multiprocessing
import queue
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from test_storage import assert_same

import liegroup_ode as lo
from liegroup_ode.remote import run_all


def oscillators(**options):
    @lo.flow  # a local function, which plain pickle could not send
    def oscillator(t, y, k):
        return np.array([y[1], -k * np.sin(y[0])])

    @oscillator.invariant
    def energy(t, y, k):
        return y[1] ** 2 / 2 - k * np.cos(y[0])

    args = (lo.Batch(np.linspace(1, 9, 43)),)
    return lo.solve_ensemble(oscillator, (0, 5), [1.0, 0.0], args=args, t_eval=[1, 5], **options)


@pytest.mark.parametrize("events", [(), lambda t, y, k: y[0]])
def test_executors_give_the_local_bits(events, tmp_path):
    expected = oscillators(events=events)
    with ThreadPoolExecutor(2) as threads:
        assert_same(oscillators(events=events, executor=threads), expected)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        found = oscillators(events=events, executor=processes, checkpoint=tmp_path / "run.npz")
    assert_same(found, expected)
    # Nothing is left to do, so the closed executor is not used.
    found = oscillators(events=events, executor=processes, checkpoint=tmp_path / "run.npz")
    assert_same(found, expected)


def test_run_all_keeps_the_order_and_raises_what_a_task_raised():
    assert run_all(lambda x: x * x, range(700)) == [x * x for x in range(700)]
    with pytest.raises(ZeroDivisionError):
        run_all(lambda x: 1 / x, [1, 0, 2])
    with pytest.raises(TypeError, match="executor must be"):
        run_all(abs, [1], executor=4)


CLUSTER = """
import os, signal, threading, time
import numpy as np
from distributed import Client, LocalCluster
import liegroup_ode as lo

@lo.flow(manifold=lo.Sphere(), generator="spatial")
def top(t, m, inertia):
    return -lo.hat(m / inertia)

def compilations():
    from liegroup_ode.jit.codegen.native import Compilations
    return Compilations.count

def kill_one(client):
    while len(client.get_task_stream()) < 3:
        time.sleep(0.01)
    pid = next(iter(client.run(os.getpid).values()))
    os.kill(pid, signal.SIGKILL)
    killed.append(len(client.get_task_stream()))

if __name__ == "__main__":
    inertias = lo.Batch(np.random.default_rng(0).uniform(1, 2, (320, 3)))
    def solve(**options):
        start = [0.6, 0, 0.8]
        return lo.solve_ensemble(top, (0, 3000), start, args=(inertias,), dt=0.01, **options)
    local, killed = solve(), []
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
        with Client(cluster) as client:
            client.get_task_stream()
            killer = threading.Thread(target=kill_one, args=(client,))
            killer.start()
            remote = solve(executor=client)
            killer.join()
            assert killed[0] < len(client.get_task_stream()), "the worker died after the work"
            assert np.array_equal(remote.final, local.final)
            assert np.array_equal(remote.max_defect, local.max_defect)
            assert 0 < max(client.run(compilations).values()) <= compilations()
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_cluster_gives_the_local_bits_though_a_worker_is_killed(tmp_path):
    """The flow is defined in __main__, and each worker compiles it once."""
    (tmp_path / "cluster.py").write_text(CLUSTER)
    command = [sys.executable, "cluster.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr[-3000:]


def test_giving_up_on_threads_ends_their_runs():
    started, ended = threading.Event(), queue.Queue()

    def endless(_):
        started.set()
        try:
            lo.solve(lambda t, y: 1.0, (0, 1e12), 0.0, method="euler", dt=1.0)
        except KeyboardInterrupt as interrupt:
            ended.put(interrupt)

    def give_up(_):
        if started.is_set():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_all(endless, [0], report=give_up)
    assert isinstance(ended.get(timeout=60), KeyboardInterrupt)


def test_a_study_on_a_cluster_equals_the_local_one():
    from distributed import Client

    problem, methods = lo.problems.kepler(orbits=1), ["heun", "rk4"]
    with Client(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as client:
        remote = lo.analysis.convergence(problem, methods, executor=client)
    np.testing.assert_array_equal(
        remote.frame["error"], lo.analysis.convergence(problem, methods).frame["error"]
    )
