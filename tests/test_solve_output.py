"""What a run saves, where it stops, and sampled inputs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicSpline
from scipy.linalg import expm
from solve_cases import accurate, backends, controls, decay, oscillator

import liegroup_ode as lo

both_controls = pytest.mark.parametrize("steps", [{"dt": 0.01}, {"max_step": 0.01}])


@controls
def test_t_eval_and_dense_output_leave_the_steps_alone(method):
    times = np.array([0, 0.123, 0.123, 1.7, 2])
    plain = lo.solve(oscillator, (0, 2), [1, 0], **accurate(method))
    sol = lo.solve(oscillator, (0, 2), [1, 0], t_eval=times, dense_output=True, **accurate(method))
    assert sol.stats.steps == plain.stats.steps
    assert_allclose(sol.final, plain.final, rtol=1e-13)
    assert_allclose(sol.y, np.stack([np.cos(times), -np.sin(times)], axis=1), atol=1e-6)
    assert_allclose(sol(times), sol.y, atol=1e-14)
    assert_allclose(sol(plain.t), plain.y, atol=1e-9)


def test_final_does_not_depend_on_t_eval():
    for times in ([], [0.5]):
        sol = lo.solve(decay, (0, 1), 1.0, t_eval=times)
        assert (sol.t.tolist(), sol.y.shape, sol.t_final) == (times, (len(times),), 1)
        assert sol.final == pytest.approx(np.exp(-1), rel=1e-7)


@pytest.mark.parametrize("end", [2, -2])
def test_dense_output_takes_any_shape_and_order(end):
    sol = lo.solve(oscillator, (0, end), [1, 0], dense_output=True, save="final")
    times = end * np.random.default_rng(0).random((70, 90))
    assert_allclose(sol(times)[..., 0], np.cos(times), atol=1e-7)
    assert (sol(end / 2).shape, sol([]).shape) == ((2,), (0, 2))
    for outside in (1.01 * end, np.nan):
        with pytest.raises(ValueError, match="t must"):
            sol(outside)
    with pytest.raises(ValueError, match="dense_output"):
        lo.solve(oscillator, (0, end), [1, 0])(0.0)


@both_controls
@pytest.mark.parametrize("end", [1000, -1000])
def test_save_modes(steps, end):
    runs = {
        save: lo.solve(oscillator, (0, end), [1, 0], save=save, **steps)
        for save in ("auto", "log", "steps", "final")
    }
    every = runs["steps"]
    assert len(every.t) == every.stats.steps + 1
    assert runs["final"].t.tolist() == [end]
    assert 1400 <= len(runs["auto"].t) <= 2900
    gaps = np.abs(np.diff(runs["auto"].t))[:-1]
    assert gaps.max() < 1.1 * gaps.min()
    assert 45 <= np.sum(np.abs(runs["log"].t) > 100) <= 55
    for save, sol in runs.items():
        assert sol.t[-1] == end
        assert save == "final" or sol.t[0] == 0
        assert_array_equal(sol.y, every.y[np.isin(every.t, sol.t)])


@both_controls
def test_observables_without_states(steps):
    problem = lo.problems.kepler(orbits=1)
    full, lean = (problem.solve(save_states=flag, **steps) for flag in (True, False))
    assert lean.y is None
    assert_array_equal(lean.final, full.final)
    assert_array_equal(lean.observed["energy"], full.observed["energy"])


def test_peaks_cover_the_steps_that_are_not_saved():
    problem = lo.problems.kepler(orbits=1)
    every, last = (problem.solve(method="rk4", save=save) for save in ("steps", "final"))
    energy = every.observed["energy"]
    assert last.max_drift["energy"] == pytest.approx(np.abs(energy - energy[0]).max(), rel=1e-6)
    unwatched = problem.solve(method="rk4", monitor=False)
    assert (unwatched.max_defect, unwatched.max_drift) == (None, None)


@controls
@pytest.mark.parametrize("span", [(0, 1), (1, 0)])
def test_steps_land_on_stops(method, span):
    stops = [0.777, 0.123, 0.123, 0, 1, 5, -3]
    sol = lo.solve(decay, span, 1.0, tstops=stops, save="steps", **accurate(method))
    assert {0.123, 0.777} <= set(sol.t)
    assert (np.diff(sol.t) * (span[1] - span[0]) > 0).all()
    assert sol.final == pytest.approx(np.exp(span[0] - span[1]), rel=1e-6)


def test_stops_do_not_shift_a_fixed_grid_or_leave_slivers():
    sol = lo.solve(decay, (0, 0.5), 1.0, dt=0.1, tstops=[0.15, 0.3])
    assert_allclose(sol.t, [0, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5], atol=1e-16)


@pytest.mark.parametrize(
    "field", [lambda t, y: np.where(t < 0.37, 1.0, -2.0), lambda t, y: np.where(t <= 0.37, 1.0, -2)]
)
@pytest.mark.parametrize("options", [{"dt": 0.25}, {"method": "rk45"}, {"method": "scipy:Radau"}])
def test_each_side_of_a_stop_sees_its_own_side(field, options):
    sol = lo.solve(field, (0, 1), 0.0, tstops=[0.37], t_eval=[0.3, 0.37, 0.4, 1], **options)
    assert_allclose(sol.y, [0.3, 0.37, 0.31, -0.89], atol=1e-13)


TIMES = np.array([0.0, 0.31, 0.47, 1.13, 1.6])
VALUES = np.random.default_rng(1).standard_normal((5, 3))
INTEGRALS = {
    "hold": np.diff(TIMES) @ VALUES[:-1],
    "linear": np.trapezoid(VALUES, TIMES, axis=0),
    "cubic": CubicSpline(TIMES, VALUES).integrate(0, 1.6),
}
kinds = pytest.mark.parametrize("kind", INTEGRALS)


def driven(t, y, u):
    return u(t)


def test_values_of_a_signal():
    times = np.array([-1, 0, 0.2, 0.31, 1.5, 1.6, 9])
    wanted = {
        "hold": VALUES[[0, 0, 0, 1, 3, 4, 4]],
        "linear": np.transpose([np.interp(times, TIMES, column) for column in VALUES.T]),
        "cubic": CubicSpline(TIMES, VALUES)(np.clip(times, 0, 1.6)),
    }
    for kind, values in wanted.items():
        assert_allclose(lo.Signal(TIMES, VALUES, kind).sample(times), values, atol=1e-14)


@kinds
@pytest.mark.parametrize("captured", [False, True])
@pytest.mark.parametrize("backend", ["unrolled", "python"])
def test_a_signal_is_integrated_exactly(kind, captured, backend):
    for scale in (1, 2):
        u = lo.Signal(TIMES, scale * VALUES, kind)
        field, args = ((lambda t, y: u(t)), ()) if captured else (driven, (u,))  # noqa: B023
        sol = lo.solve(field, (0, 1.6), np.zeros(3), args=args, dt=1, backend=backend)
        assert_allclose(sol.final, scale * INTEGRALS[kind], atol=1e-13)


@pytest.mark.parametrize("captured", [False, True])
def test_a_signal_under_numba(captured):
    u = lo.Signal(TIMES, VALUES, "cubic")
    field, args = ((lambda t, y: u(t)), ()) if captured else (driven, (u,))
    sol = lo.solve(field, (0, 1.6), np.zeros(3), args=args, dt=1, backend="numba")
    assert_allclose(sol.final, INTEGRALS["cubic"], atol=1e-13)


@controls
def test_a_complex_signal_backward_and_beyond_its_samples(method):
    u = lo.Signal(TIMES, 1j * VALUES[:, 0], "hold")
    sol = lo.solve(driven, (2.6, -1), 0.0, args=u, **accurate(method, 1.0))
    assert sol.final == pytest.approx(-1j * (INTEGRALS["hold"] + VALUES[0] + VALUES[-1])[0])


def test_a_signal_in_a_function_that_cannot_be_compiled():
    u, calls = lo.Signal(TIMES, VALUES, "hold"), []

    class Plant:
        def __init__(self):
            self._input = u

        def field(self, t, y):
            return self._input(t)

    def counting(t, y):
        calls.append(t)
        return u(t)

    for field in (counting, Plant().field):
        sol = lo.solve(field, (0, 1.6), np.zeros(3), dt=1)
        assert_allclose(sol.final, INTEGRALS["hold"], atol=1e-13)


@kinds
@pytest.mark.parametrize("options", [{"dt": 1}, {"method": "rk45"}])
def test_a_signal_in_an_ensemble(kind, options):
    gains, u = np.arange(1.0, 8), lo.Signal(TIMES, VALUES, kind)
    runs = lo.solve_ensemble(
        lambda t, y, u, gain: gain * u(t), (0, 1.6), np.zeros(3), args=(u, lo.Batch(gains)),
        **options,
    )  # fmt: skip
    assert_allclose(runs.final, np.outer(gains, INTEGRALS[kind]), atol=1e-12)


def steered(t, y, u):
    return lo.hat(u(t)) @ y


@pytest.mark.parametrize("method", ["rk4", "rkmk4:cayley"])
def test_a_piecewise_constant_control_keeps_order_four(method):
    exact = np.eye(3)
    for length, w in zip(np.diff(TIMES), VALUES, strict=False):
        exact = expm(length * lo.hat(w)) @ exact
    u = lo.Signal(TIMES, VALUES, "hold")
    problem = lo.Problem(steered, (0, 1.6), np.eye(3), (u,), manifold=lo.SpecialOrthogonal())
    steps = 2.0 ** -np.arange(5, 9)
    errors = [np.linalg.norm(problem.solve(method=method, dt=dt).final - exact) for dt in steps]
    assert np.polyfit(np.log(steps), np.log(errors), 1)[0] == pytest.approx(4, abs=0.25)


@backends
def test_an_exception_in_the_field_reaches_the_caller(backend):
    def guarded(t, y):
        if t > 0.5:
            raise ValueError("too late")
        return -y

    with pytest.raises(ValueError, match="cannot run" if backend == "unrolled" else "too late"):
        lo.solve(guarded, (0, 1), 1.0, backend=backend)


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (([0, 0], [1, 2]), "t must"),
        (([0], [1]), "t must"),
        (([0, np.nan], [1, 2]), "t must"),
        (([0, 1], [1, 2, 3]), "values"),
        (([0, 1], [1, np.inf]), "values"),
        (([0, 1], [1, 2], "nearest"), "kind"),
    ],
)
def test_bad_signals(arguments, name):
    with pytest.raises(ValueError, match=name):
        lo.Signal(*arguments)


@pytest.mark.parametrize("options", [{}, {"dt": 0.01}])
def test_rest_before_a_pulse_is_no_steady_state(options):
    pulse = lo.Signal([0, 5, 6], [0, 1, 0], kind="hold")
    sol = lo.solve(lambda t, y: pulse(t), (0, 1e6), 0.0, steady_state=1e-6, **options)
    assert sol.status == "steady_state" and 6 < sol.t_final < 1e6
    assert sol.final == pytest.approx(1, rel=1e-12)


BLIP = lo.Signal([0, 1, 1.01, 3], [0, 100, 0, 0], kind="hold")


@pytest.mark.parametrize("backend", ["unrolled", "numba", "python"])
def test_a_signal_read_at_another_time_brings_the_right_stops(backend):
    def field(t, y, delay, rate):
        return BLIP(rate * (t - delay)) + 2 * BLIP(t)

    run = lo.Problem(field, (0, 50), 0.0, args=(7.0, 1.0)).prepare(backend=backend)
    assert run().final == pytest.approx(3, rel=1e-7)
    assert run(args=(3.0, 0.1)).final == pytest.approx(12, rel=1e-7)


def test_a_signal_whose_stops_cannot_be_placed_says_so():
    with pytest.warns(UserWarning, match="give tstops or max_step"):
        lo.solve(lambda t, y: 1 + BLIP(y), (0, 50), 0.0)


@pytest.mark.parametrize(
    ("field", "total"),
    [
        (lambda t, y: BLIP(t % 3), 17),
        (lambda t, y: BLIP(abs(t - 20)), 2),
        (lambda t, y: BLIP(np.maximum(0, 2 - abs(t - 25))), 2),
        (lambda t, y: BLIP(t // 1 - 6), 100),
        (lambda t, y: BLIP((t / 20) ** 2), 2000 * (1.01**0.5 - 1)),
        (lambda t, y: BLIP(t - 30) if 30 < t < 33 else 0.0, 1),
        (lambda t, y: BLIP(t) if t < 10 else BLIP(t - 40), 2),
    ],
)
@pytest.mark.parametrize("steps", [{}, {"dt": 0.7}])
def test_a_signal_read_at_any_function_of_time(field, total, steps):
    assert lo.solve(field, (0, 50), 0.0, **steps).final == pytest.approx(total, rel=1e-9)


@pytest.mark.parametrize(("rate", "shift"), [(1, 1000.1), (0.1, 7.3), (-3.7, 1e4)])
def test_rounding_in_the_time_of_a_read_costs_no_order(rate, shift):
    knots, values = np.linspace(0, 1, 41), np.random.default_rng(0).random(41)
    order = int(np.sign(rate))
    u = lo.Signal((rate * knots + shift)[::order], values, kind="hold")
    sol = lo.solve(lambda t, y: u(rate * t + shift), (0, 1), 0.0, dt=0.3)
    assert sol.final == pytest.approx(values[:-1].mean(), abs=1e-10)


def test_a_signal_takes_one_time():
    with pytest.raises(TypeError, match="sample"):
        BLIP(np.arange(3.0))


@pytest.mark.parametrize("backend", ["unrolled", "numba", "python"])
def test_dense_output_never_follows_an_argument_changed_later(backend):
    k = np.ones(1)
    options = {"method": "gauss4", "dt": 0.1, "dense_output": True, "backend": backend}
    sol = lo.solve(lambda t, y, k: -k[0] * y, (0, 1), 1.0, args=(k,), **options)
    assert sol(0.55) == pytest.approx(np.exp(-0.55), rel=1e-6)
    k *= 5
    if backend == "python":
        with pytest.raises(ValueError, match="have changed since the run"):
            sol(0.55)
    else:
        assert sol(0.55) == pytest.approx(np.exp(-0.55), rel=1e-6)


@pytest.mark.parametrize("periods", [2, 21, 35, 55, 89, 300])
def test_no_period_of_a_read_hides_between_the_probes(periods):
    pulse = lo.Signal([0, 0.4, 0.41], [0, 100, 0], kind="hold")
    sol = lo.solve(lambda t, y: pulse(t % 1), (0, periods), 0.0)
    assert sol.final == pytest.approx(periods, rel=1e-9)


def test_a_signal_read_in_a_branch_on_the_state():
    sol = lo.solve(lambda t, y: 1 + BLIP(t - 5) if y > 1 else 1.0, (0, 10), 0.0)
    assert sol.final == pytest.approx(11, rel=1e-7)
