"""Types, shapes and aliasing."""

import gc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from solve_cases import J, accurate, backends, controls, decay, linear, oscillator, rotation

import liegroup_ode as lo


@controls
def test_integers_become_floats(method):
    sol = lo.solve(linear, (0, 1), [[1, 0], [0, 1]], args=J.astype(int), **accurate(method))
    assert sol.final.dtype == float
    assert_allclose(sol.final, rotation(1), atol=1e-6)


@controls
def test_a_complex_field_promotes_the_state(method):
    sol = lo.solve(decay, (0, np.pi / 2), [1.0], args=-1j, **accurate(method))
    assert_allclose(sol.final, [1j], atol=1e-6)


@backends
def test_a_real_matrix_times_a_complex_state(backend):
    sol = lo.solve(linear, (0, 1), [1j, 0], args=J, backend=backend)
    assert sol.stats.backend == backend
    assert_allclose(sol.final, 1j * rotation(1)[:, 0], atol=1e-7)


@pytest.mark.parametrize("method", ["dop853", "scipy:RK45"])
@pytest.mark.parametrize(
    "field", [lambda t, y: y[:1], lambda t, y: None, lambda t, y: 1.0, lambda t, y: y[:, None]]
)
def test_a_result_of_the_wrong_shape_is_refused(method, field):
    with pytest.raises((ValueError, TypeError), match="shape|None"):
        lo.solve(field, (0, 1), np.ones(3), method=method)


@controls
def test_the_layout_in_memory_does_not_matter(method):
    wide = np.arange(8.0).reshape(2, 4)
    for y0 in (wide[:, ::2], np.asfortranarray(wide[:, :2]), wide[::-1, 1:3]):
        found, wanted = (
            lo.solve(linear, (0, 1), start, args=matrix, **accurate(method)).final
            for start, matrix in ((y0, np.asfortranarray(J)), (y0.copy(order="C"), J))
        )
        assert_array_equal(found, wanted)


@controls
def test_a_field_may_refill_one_buffer(method):
    buffer = np.empty(2)

    def refilling(t, y):
        buffer[0], buffer[1] = y[1], -y[0]
        return buffer

    found, wanted = (
        lo.solve(f, (0, 1), [1, 0], **accurate(method)).final for f in (refilling, oscillator)
    )
    assert_allclose(found, wanted, rtol=1e-12)


def negating(t, y):
    y *= -1
    return y


@pytest.mark.parametrize(
    "options",
    [accurate(name) for name in ("rk4", "gauss4", "dop853", "scipy:RK45", "scipy:LSODA")]
    + [{"backend": "numba"}, {"backend": "python"}],
)
def test_a_field_may_overwrite_its_state(options):
    y0 = np.ones(1)
    assert_allclose(lo.solve(negating, (0, 1), y0, **options).final, [0.367879441], rtol=1e-6)
    assert y0[0] == 1


def test_args_that_are_no_tuple_are_one_argument():
    assert lo.solve(decay, (0, 1), 1.0, args=2.0).final == pytest.approx(np.exp(-2), rel=1e-7)
    assert_allclose(lo.solve(linear, (0, 1), np.eye(2), args=J).final, rotation(1), atol=1e-7)


@controls
def test_results_outlive_later_solves(method):
    sol = lo.solve(decay, (0, 1), [1.0], **accurate(method))
    views = sol.t[1:], sol.y[1:], sol.final
    copies = [view.copy() for view in views]
    del sol
    gc.collect()
    lo.solve(decay, (0, 2), [5.0], **accurate(method))
    for view, copy in zip(views, copies, strict=True):
        assert_array_equal(view, copy)


def test_a_state_of_mixed_parts_keeps_its_structure():
    def field(t, y):
        return -y[0], 1j * y[1], J @ y[2]

    sol = lo.solve(field, (0, 1), (1, np.ones(3, np.float32), np.eye(2)), t_eval=[0, 0.5, 1])
    assert [(x.shape, x.dtype.kind) for x in sol.y] == [
        ((3,), "f"),
        ((3, 3), "c"),
        ((3, 2, 2), "f"),
    ]
    for found, wanted in zip(sol.final, (np.exp(-1), np.exp(1j), rotation(1)), strict=True):
        assert_allclose(found, wanted, atol=1e-7)


@pytest.mark.parametrize("y0", [[], (), "1", None, [[1, 2], [3]]])
def test_bad_starts(y0):
    with pytest.raises((TypeError, ValueError), match="y0"):
        lo.solve(decay, (0, 1), y0)
