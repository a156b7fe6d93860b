import multiprocessing
import os
import tracemalloc

import numpy as np
import pytest
from scipy.linalg import expm
from threadpoolctl import threadpool_info

import liegroup_ode as lo


def decay(t, y, k):
    return -k * y


def square(t, y):
    return y * y


def spin(t, y, A):
    return np.cos(t) * (A @ y)


MATRICES = np.random.default_rng(0).standard_normal((37, 8, 6))
FRAMES = (np.eye(8, 3), np.eye(6, 3))


@pytest.mark.parametrize("options", [{"method": "rk4", "dt": 1e-3}, {"rtol": 1e-11, "atol": 1e-14}])
def test_zipped_batches_meet_the_closed_form(options):
    k, y0 = np.linspace(0.1, 5, 21), np.linspace(1, 2, 21)
    runs = lo.solve_ensemble(decay, (0, 1), lo.Batch(y0), args=(lo.Batch(k),), **options)
    np.testing.assert_allclose(runs.final, y0 * np.exp(-k), rtol=1e-10)
    assert runs.status.tolist() == ["success"] * 21
    assert runs[-1].final == runs.final[20]
    assert runs.y.shape == (21, 1) and runs.t.tolist() == [1]


def test_each_member_takes_the_steps_that_it_would_take_alone():
    k = np.geomspace(0.1, 300, 19)
    runs = lo.solve_ensemble(decay, (0, 1), 1.0, args=(lo.Batch(k),), method="tsit5")
    alone = [lo.solve(decay, (0, 1), 1.0, args=(x,), method="tsit5").stats for x in k]
    assert runs.stats.steps.tolist() == [stats.steps for stats in alone]
    assert runs.stats.evaluations.tolist() == [stats.evaluations for stats in alone]
    assert runs.stats.steps[-1] > 10 * runs.stats.steps[0]


@pytest.mark.parametrize(
    "options",
    [{"method": "lie_euler", "dt": 0.3}, {"method": "rk45"}, {"method": "gauss4", "dt": 0.02}],
)
def test_bits_depend_on_neither_workers_nor_neighbours(options):
    def finals(matrices, workers):
        args = (lo.Batch(matrices),)
        runs = lo.solve_ensemble(
            lo.flows.wh2, (0, 2), FRAMES, args=args, workers=workers, **options
        )
        return np.concatenate([part.reshape(len(matrices), -1) for part in runs.final], axis=1)

    expected = finals(MATRICES, 1)
    for workers in (2, 5):
        np.testing.assert_array_equal(finals(MATRICES, workers), expected)
    np.testing.assert_array_equal(finals(MATRICES[::-3], 2), expected[::-3])


def test_large_members_leave_the_blas_threads_as_they_were():
    rng = np.random.default_rng(1)
    A, y0 = rng.standard_normal((3, 100, 100)) / 10, rng.standard_normal((100, 100))
    lo.solve(spin, (0, 0.1), y0, args=(A[0],), dt=0.05)  # loads SciPy's BLAS
    before = [pool["num_threads"] for pool in threadpool_info()]
    one, two = (
        lo.solve_ensemble(spin, (0, 1), y0, args=(lo.Batch(A),), dt=0.01, workers=n) for n in (1, 2)
    )
    assert [pool["num_threads"] for pool in threadpool_info()] == before
    np.testing.assert_array_equal(one.final, two.final)
    np.testing.assert_allclose(one.final[2], expm(np.sin(1) * A[2]) @ y0, atol=1e-8)


@pytest.mark.parametrize("options", [{"method": "rk4", "dt": 1e-3}, {"rtol": 1e-10}])
def test_a_failed_member_stops_alone(options):
    y0, times = np.array([0.1, 0.2, 2.0, 0.3] * 5), np.array([0.25, 0.75, 1.0])
    with pytest.warns(RuntimeWarning, match="5 of 20 members failed") as caught:
        runs = lo.solve_ensemble(square, (0, 1), lo.Batch(y0), t_eval=times, **options)
    assert len(caught) == 1
    exact = y0[:, None] / (1 - y0[:, None] * times)
    exact[y0 == 2, 1:] = np.nan
    np.testing.assert_allclose(runs.y, exact, rtol=1e-8)
    np.testing.assert_allclose(runs.final, exact[:, -1], rtol=1e-8)
    assert runs.success.tolist() == (y0 != 2).tolist()
    assert runs[2].t.tolist() == [0.25] and runs[2].t_final == pytest.approx(0.5, abs=0.01)
    with pytest.raises(lo.IntegrationError) as raised:
        lo.solve_ensemble(square, (0, 1), lo.Batch(y0), t_eval=times, on_failure="raise", **options)
    np.testing.assert_array_equal(raised.value.ensemble.y, runs.y)


@pytest.mark.parametrize("save", ["auto", "log", "steps"])
def test_saved_steps_are_those_of_a_single_run(save):
    options = {"method": "rk4", "dt": 1e-4, "save": save, "tstops": [0.12345]}
    runs = lo.solve_ensemble(decay, (0, 1), 1.0, args=(lo.Batch([1.0, 2.0, 3.0]),), **options)
    np.testing.assert_array_equal(runs.t, lo.solve(decay, (0, 1), 1.0, args=(2.0,), **options).t)
    np.testing.assert_allclose(runs.y[1], np.exp(-2 * runs.t), rtol=1e-13)


def test_adaptive_members_are_saved_at_common_times():
    runs = lo.solve_ensemble(decay, (0, 1), 1.0, args=(lo.Batch([1.0, 9.0]),), save="auto")
    np.testing.assert_allclose(runs.y, np.exp(-np.outer([1, 9], runs.t)), atol=1e-7)


def test_events_and_dense_output_belong_to_their_member():
    k = np.array([0.1, 1.0, 2.0, 4.0])
    half = lo.Event(lambda t, y, k: y - 0.5, terminal=True)
    runs = lo.solve_ensemble(
        decay, (0, 1), 1.0, args=(lo.Batch(k),), events=half, dense_output=True, workers=2
    )
    assert runs.status.tolist() == ["success", "event", "event", "event"]
    np.testing.assert_allclose(runs.t_final[1:], np.log(2) / k[1:], rtol=1e-7)
    assert [len(member.t_events[0]) for member in runs] == [0, 1, 1, 1]
    np.testing.assert_allclose([member(0.1) for member in runs], np.exp(-0.1 * k), rtol=1e-7)


@pytest.mark.parametrize("method", ["rk45", "scipy:RK45"])
def test_a_python_field_sees_each_members_argument(method):
    seen = set()

    def field(t, y, k, shift):
        seen.add((k, shift))
        return 1j * k * y

    runs = lo.solve_ensemble(field, (0, 1), 1.0, args=(lo.Batch([1, 2]), "x"), method=method)
    assert seen == {(1, "x"), (2, "x")}
    np.testing.assert_allclose(runs.final, np.exp([1j, 2j]), atol=1e-7)


def test_bad_batches_are_named():
    with pytest.raises(ValueError, match="needs a Batch"):
        lo.solve_ensemble(decay, (0, 1), 1.0, args=(1.0,))
    with pytest.raises(ValueError, match=r"same length, not \[2, 3\]"):
        lo.solve_ensemble(decay, (0, 1), lo.Batch([1, 2]), args=(lo.Batch([1, 2, 3]),))
    with pytest.raises(TypeError, match="only solve_ensemble"):
        lo.solve(decay, (0, 1), 1.0, args=(lo.Batch([1.0]),))
    starts = np.tile(np.eye(8, 3), (30, 1, 1))
    starts[27] *= 1.01
    with pytest.raises(ValueError, match=r"member 27: y0\[0\] is not on .* defect is 0.0348"):
        y0 = (lo.Batch(starts), FRAMES[1])
        lo.solve_ensemble(lo.flows.wh2, (0, 1), y0, args=(MATRICES[0],), method="rk45")


def test_output_that_cannot_fit_is_refused_at_once():
    k = lo.Batch(np.ones(10**6))
    with pytest.raises(ValueError, match=r"GiB.*save='final'"):
        lo.solve_ensemble(decay, (0, 1), 1.0, args=(k,), method="rk4", dt=1e-7, save="steps")


def test_a_million_members_take_memory_for_their_results_alone():
    k = np.linspace(0, 1, 10**6)
    lo.solve_ensemble(decay, (0, 1), 1.0, args=(lo.Batch(k[:2]),), method="rk4", dt=0.1)
    tracemalloc.start()
    runs = lo.solve_ensemble(decay, (0, 1), 1.0, args=(lo.Batch(k),), method="rk4", dt=0.1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(runs.final, np.exp(-k), atol=1e-6)
    assert peak < 12 * k.nbytes  # nine numbers a member, and the flags of their status


def finals_in_child(scale):
    k = lo.Batch(scale * np.ones(64))
    return lo.solve_ensemble(decay, (0, 1), 1.0, args=(k,), method="rk4", dt=1e-3, workers=2).final[
        -1
    ]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_it_works_after_fork():
    finals_in_child(1.0)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        finals = pool.map_async(finals_in_child, [1.0, 2.0]).get(timeout=60)
    np.testing.assert_allclose(finals, np.exp([-1, -2]), rtol=1e-11)


@pytest.mark.parametrize("backend", [None, "python"])
def test_each_member_has_its_own_boolean(backend):
    def branching(t, y, falls, k):
        return -k * y if falls else k * y

    def selecting(t, y, falls, k):
        return np.where(falls, -k * y, k * y)

    args = (lo.Batch([True, False, True]), lo.Batch([1, 2, 3]))
    for field in (branching, selecting):
        runs = lo.solve_ensemble(field, (0, 1), 1.0, args=args, backend=backend)
        np.testing.assert_allclose(runs.final, np.exp([-1, 2, -3]), rtol=1e-7)
    assert [member.final for member in runs[1:]] == runs.final[1:].tolist()


def test_members_that_read_a_signal_at_their_own_times_get_all_their_stops():
    blip, delays = lo.Signal([0, 1, 1.01], [0, 100, 0], kind="hold"), np.array([3.0, 7.0, 3.0])

    def solve(args, **options):
        return lo.solve_ensemble(
            lambda t, y, k, d: k * blip(t - d), (0, 50), 0.0, args=args, **options
        )

    np.testing.assert_allclose(solve((lo.Batch(delays), 2.0)).final, delays, rtol=1e-9)
    np.testing.assert_allclose(solve((1.0, lo.Batch(delays))).final, 1, rtol=1e-9)
    np.testing.assert_allclose(solve((1.0, lo.Batch([90, 0, 0.1]))).final, [0, 1, 1], rtol=1e-9)
    long = lo.Signal(np.linspace(0, 1, 2000), np.zeros(2000))
    many = (lo.Batch(np.random.default_rng(0).random(1000)),)
    with pytest.raises(ValueError, match="at different times"):
        lo.solve_ensemble(lambda t, y, d: long(t - d), (0, 2), 0.0, args=many)


def test_rows_end_before_a_terminal_event_and_keep_their_times():
    stop = lo.Event(lambda t, y, k: y - 0.5, terminal=True)
    options = {"args": (lo.Batch([0.1, 2.0]),), "dt": 0.1, "events": stop, "save": "steps"}
    runs = lo.solve_ensemble(decay, (0, 1), 1.0, **options)
    expected = np.where(runs.t < np.log(2) / 2, np.exp(-2 * runs.t), np.nan)
    np.testing.assert_allclose(runs.y[1], expected, rtol=1e-4)
    assert [run.status for run in runs[runs.t_final < 1]] == ["event"]


def test_a_batch_inside_an_argument_is_refused():
    with pytest.raises(TypeError, match="not inside a dict"):
        lo.solve_ensemble(decay, (0, 1), lo.Batch([1.0]), args=({"k": lo.Batch([1.0])},))
