"""`Problem`, `prepare`, failure, and bad options."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from solve_cases import J, adaptive, decay, linear, rotation

import liegroup_ode as lo

DECAY = lo.Problem(decay, (0, 1), [1.0], (1.0,), dt=0.01)


def test_the_suggested_step_serves_only_methods_that_need_one():
    assert DECAY.solve(method="rk4").stats.steps == 100
    assert DECAY.solve(method="rk4", dt=0.5).stats.steps == 2
    assert DECAY.solve().stats.steps < 20


def test_replace_leaves_the_original():
    other = DECAY.replace(args=(2.0,), t_span=(0, 2), y0=[3.0])
    assert_allclose(other.solve().final, [3 * np.exp(-4)], rtol=1e-7)
    assert_allclose(DECAY.solve().final, [np.exp(-1)], rtol=1e-7)
    with pytest.raises(TypeError, match="span"):
        DECAY.replace(span=(0, 2))


def test_a_problem_owns_its_start():
    y0 = np.ones(1)
    problem = lo.Problem(decay, (0, 1), y0)
    y0[0] = 5
    assert_allclose(problem.solve().final, [np.exp(-1)], rtol=1e-7)


def test_the_stops_of_a_problem_join_those_of_the_call():
    assert {0.25, 0.6} <= set(DECAY.replace(tstops=[0.25]).solve(tstops=[0.6]).t)


@pytest.mark.parametrize("method", ["rk4", "dop853", "scipy:RK45"])
@pytest.mark.parametrize("output", [{}, {"save": "final"}, {"t_eval": [0.5], "dense_output": True}])
def test_what_a_prepared_call_gives_holds_for_that_call(method, output):
    run = DECAY.prepare(method=method, **output)
    calls = [
        ({}, np.exp(-1)),
        ({"y0": [2.0]}, 2 * np.exp(-1)),
        ({"args": (3.0,)}, np.exp(-3)),
        ({"args": (3,)}, np.exp(-3)),
        ({"t_span": (0, 2)}, np.exp(-2)),
        ({"y0": [1.0, 1.0]}, np.exp(-1)),
        ({"args": (1j,)}, np.exp(-1j)),
        ({}, np.exp(-1)),
    ]
    solutions = [run(**given) for given, _ in calls]
    for sol, (_, wanted) in zip(solutions, calls, strict=True):
        assert_allclose(sol.final, wanted, rtol=1e-6)
    assert_array_equal(solutions[0].y, solutions[-1].y)
    if output.get("dense_output"):
        assert_allclose(solutions[2](0.5), np.exp(-1.5), rtol=1e-6)


def test_a_prepared_run_reads_its_arguments_afresh():
    matrix = J.copy()
    run = lo.Problem(linear, (0, 1), np.eye(2), (matrix,)).prepare()
    assert_allclose(run().final, rotation(1), atol=1e-7)
    matrix *= 2
    assert_allclose(run().final, rotation(2), atol=1e-7)


def test_a_prepared_run_follows_a_new_signal():
    run = lo.Problem(lambda t, y, u: u(t), (0, 1), 0.0, lo.Signal([0, 0.5], [1, 0], "hold"))
    prepared = run.prepare(dt=1)
    assert prepared().final == pytest.approx(0.5)
    assert prepared(args=lo.Signal([0, 0.3], [1, 0], "hold")).final == pytest.approx(0.3)


def test_a_prepared_run_checks_each_start_and_survives_failures():
    problem = lo.Problem(linear, (0, 1), np.eye(2), (J,), manifold=lo.SpecialOrthogonal())
    run = problem.prepare(max_steps=100)
    for y0 in (2 * np.eye(2), np.full((2, 2), np.nan)):
        with pytest.raises(ValueError, match="y0"):
            run(y0=y0)
    with pytest.raises(lo.IntegrationError):
        run(args=(1e4 * J,))
    assert_allclose(run().final, rotation(1), atol=1e-7)


def test_a_prepared_run_serves_several_threads():
    run, rates = DECAY.prepare(dt=1e-4), np.linspace(0, 2, 60)
    with ThreadPoolExecutor(3) as pool:
        finals = list(pool.map(lambda k: run(args=(k,)).final[0], rates))
    assert_allclose(finals, np.exp(-rates), rtol=1e-12)


def test_an_unstable_step_fails_with_the_last_finite_state():
    options = {"args": 1000.0, "method": "euler", "dt": 0.1}
    with pytest.raises(lo.IntegrationError, match="finite") as caught:
        lo.solve(decay, (0, 100), 1.0, **options)
    returned = lo.solve(decay, (0, 100), 1.0, on_failure="return", **options)
    assert caught.value.status == returned.status == "not_finite"
    assert_array_equal(caught.value.solution.y, returned.y)
    assert returned.final == pytest.approx((-99.0) ** returned.stats.steps)
    assert pickle.loads(pickle.dumps(caught.value)).t == returned.t_final


def test_a_failed_run_keeps_the_times_that_it_reached():
    sol = lo.solve(
        lambda t, y: y * y, (0, 2), 1.0, t_eval=[0.5, 1.5], dense_output=True, on_failure="return"
    )
    assert sol.t.tolist() == [0.5]
    assert_allclose([sol.y[0], sol(0.75)], [2, 4], rtol=1e-6)


@adaptive
def test_a_tolerance_for_each_entry(method):
    rates, y0 = np.array([0.01, 3.0]), [1.0, 1e-12]
    sol = lo.solve(decay, (0, 1), y0, args=rates, method=method, rtol=1e-8, atol=[1e-8, 1e-22])
    assert_allclose(sol.final, y0 * np.exp(-rates), rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("method", "rk5"), ("method", 4), ("method", "scipy:rk"), ("method", "rk4:cayley"),
        ("dt", "0.1"), ("dt", np.inf), ("dt", [0.1, 0.2]),
        ("rtol", -1e-3), ("rtol", np.nan), ("rtol", "tight"), ("rtol", None),
        ("atol", [1e-3, 1e-3]), ("atol", np.inf),
        ("first_step", 0), ("max_step", 0), ("max_step", np.nan),
        ("max_steps", 0), ("max_steps", "many"), ("steady_state", -1), ("steady_state", True),
        ("t_eval", [0.5, 0.2]), ("t_eval", [[0.5]]), ("t_eval", [np.nan]), ("t_eval", "all"),
        ("tstops", [np.nan]), ("tstops", "now"),
        ("save", "all"), ("save", 10), ("backend", "jax"), ("on_failure", "ignore"),
        ("manifold", "SO3"), ("manifold", lo.Sphere), ("generator", "left"), ("generator", "body"),
        ("tolerance", 1e-3),
    ],
)  # fmt: skip
def test_a_bad_option_is_named(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        lo.solve(decay, (0, 1), [1.0], **{name: value})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"t_eval": [1], "save": "steps"}, "t_eval and save"),
        ({"dt": 0.1, "max_step": 0.1}, "max_step"),
        ({"dt": 0.1, "method": "scipy:RK45"}, "dt"),
        ({"dt": 0.1, "method": "magnus4"}, "linear"),
        ({"dt": 1e-13, "save": "steps"}, "memory"),
        ({"dense_ouput": True}, "did you mean 'dense_output'"),
    ],
)
def test_options_that_do_not_fit(options, words):
    with pytest.raises((ValueError, TypeError), match=words):
        lo.solve(decay, (0, 1), [1.0], **options)


def test_a_prepared_run_sees_a_rebound_function():
    shape = np.sin
    run = lo.Problem(lambda t, y: shape(t), (0, 1), 0.0).prepare()
    assert run().final == pytest.approx(1 - np.cos(1))
    shape = np.cos
    assert run().final == pytest.approx(np.sin(1))


@pytest.mark.parametrize("method", ["dop853", "scipy:DOP853"])
def test_the_default_tolerance_follows_a_tiny_start(method):
    sizes = np.array([1e-12, 1.0, 1e-5])
    y0 = lo.Batch(np.outer(sizes, [1, 0]))
    runs = lo.solve_ensemble(lambda t, y: np.array([y[1], -y[0]]), (0, 100), y0, method=method)
    np.testing.assert_allclose(runs.final[:, 0] / sizes, np.cos(100), rtol=1e-5)


def test_names_follow_their_functions():
    assert lo.problems.wh2().replace(flow=lo.flows.wh4).name == "wh4"
    flow = lo.Flow(lambda t, y: 1.0)
    flow.observable(lambda t, y: 2 * y)
    flow.observable(lambda t, y: 3 * y)
    observed = lo.solve(flow, (0, 1), 0.0, save="final").observed
    np.testing.assert_allclose(list(observed.values()), [[2], [3]])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"monitor": "no"}, "monitor must be True or False"),
        ({"t_eval": [0.5j]}, "t_eval must be a sequence of real"),
        ({"scipy_rules": True}, "no option"),
        ({"checkpoint": True}, "checkpoint must be the path"),
        ({"events": np.zeros(2)}, "an event must be a function"),
        ({"manifold": ((lo.Sphere(),),)}, "flat tuple"),
        ({"y0": np.ma.array([1.0, 2.0], mask=[0, 1])}, "masked"),
    ],
)
def test_input_of_the_wrong_kind(options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        lo.solve(lambda t, y: -y, (0, 1), **{"y0": 1.0} | options)


def test_objects_built_from_the_wrong_kind_of_value():
    for build, cause in [
        (lambda: lo.Event(abs, terminal=None), "terminal"),
        (lambda: lo.Event(abs, direction="up"), "direction"),
        (lambda: lo.Tableau(None, [1], None, 1), "a must be a matrix"),
        (lambda: lo.method(lambda f, t, y, h: y), "needs its order"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            build()
