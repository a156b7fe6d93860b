"""An error in a user's function reaches the caller as it is, pointing at the user's line."""

import math
import traceback

import numpy as np
import pytest

import liegroup_ode as lo

BACKENDS = ["unrolled", "numba", "python"]


def last_line(error):
    return traceback.extract_tb(error.__traceback__)[-1].line


def root(t, y):
    return math.sqrt(1.02 - t)


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_error_at_the_first_call(backend):
    with pytest.raises(ValueError, match="math domain|nonnegative") as caught:
        lo.solve(root, (2, 3), 0.0, dt=0.1, backend=backend)
    assert last_line(caught.value) == "return math.sqrt(1.02 - t)"


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_late_error_is_the_original(backend):
    with pytest.raises((ValueError, lo.IntegrationError)) as caught:
        lo.solve(root, (0, 2), 0.0, dt=0.1, backend=backend)
    # Straight-line code cannot raise: its run fails, and Python then finds the cause.
    error = caught.value.__cause__ if backend == "unrolled" else caught.value
    assert type(error) is ValueError
    assert last_line(error) == "return math.sqrt(1.02 - t)"
    assert lo.solve(root, (0, 1), 0.0, dt=0.1, backend=backend).final > 0.6


@pytest.mark.parametrize("backend", ["numba", "python"])
def test_a_users_own_raise(backend):
    def f(t, y):
        if y > 1.5:
            raise RuntimeError("too large", y)
        return y

    with pytest.raises(RuntimeError) as caught:
        lo.solve(f, (0, 1), 1.0, dt=0.01, backend=backend)
    assert 1.5 < caught.value.args[1] < 1.52
    assert last_line(caught.value) == 'raise RuntimeError("too large", y)'
    with pytest.raises(RuntimeError, match="too large"):
        lo.solve_ensemble(f, (0, 1), lo.Batch([0.1, 1.0, 0.2]), dt=0.01, backend=backend, workers=2)


def test_an_error_under_a_compiled_step_function_is_not_swallowed():
    @lo.method(order=1)
    def step(f, t, y, h):
        return y + h * f(t, y) if h > 0 else y

    waiting = [KeyboardInterrupt()]

    def f(t, y):
        if y > 1.5 and waiting:
            raise waiting.pop()
        return y

    with pytest.raises(KeyboardInterrupt):
        lo.solve(f, (0, 1), 1.0, method=step, dt=0.01)


@pytest.mark.parametrize("backend", ["numba", "python"])
def test_a_wrong_shape_late_in_a_run_is_not_broadcast(backend):
    with pytest.raises(ValueError, match=r"must return shape \(3,\)"):
        lo.solve(
            lambda t, y: y[:1] if t > 0.95 else y[:], (0, 1), np.ones(3), dt=0.1, backend=backend
        )


def test_a_name_that_is_not_defined():
    with pytest.raises(NameError, match="missing"):
        lo.solve(lambda t, y: missing * y, (0, 1), 1.0)  # noqa: F821


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"function": 3}, TypeError, "must be a function"),
        ({"function": root, "manifold": lo.Sphere}, TypeError, r"write Sphere\(\)"),
        ({"function": root, "manifold": "sphere"}, TypeError, "must be a Manifold"),
        ({"function": root, "generator": "left"}, ValueError, "generator must be"),
    ],
)
def test_a_bad_definition(arguments, error, message):
    with pytest.raises(error, match=message):
        lo.flow(**arguments)
