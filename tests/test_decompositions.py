import doctest

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from paper_cases import close, gaussian, haar

import liegroup_ode as lo
from liegroup_ode import diagnostics as dg
from liegroup_ode.decompositions import ConvergenceWarning, joint, singular

RNG = np.random.default_rng(0)
Z = gaussian(RNG, (8, 6))
MATRICES = [
    Z,
    Z.T,
    Z + 1j * Z[::-1],
    1e300 * Z,
    1e-300 * Z,
    0 * Z,
    np.diag([1, -2]),
    [[3, 0], [4, 5]],
]
MATRICES += [
    haar(RNG, 8, 6) * s @ haar(RNG, 6, 6)
    for s in ([2, 2, 1, 0, 0, 0], 1e-3 ** np.arange(6), 1 + 1e-7 * np.arange(6))
]
WAYS = [(c, m) for c in ("off", "likelihood", "linear") for m in ("jacobi", "flow")]
WAYS += [("off", "two_phase")]


def check_svd(matrix, p):
    U, s, Vh = found = lo.svd(matrix, p)
    exact = np.linalg.svd(matrix, compute_uv=False)
    assert found.converged
    close(s, exact[:p], 1e-12 * exact[0])
    close(matrix @ Vh.conj().T, U * s, 1e-12 * exact[0])
    close([dg.orthonormality(U), dg.orthonormality(Vh.T)], 0, 1e-13)


@pytest.mark.parametrize("p", [None, 2])
@pytest.mark.parametrize("matrix", MATRICES)
def test_svd_agrees_with_lapack(matrix, p):
    check_svd(matrix, p)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(arrays(int, (8, 6), elements=st.integers(-3, 3)), st.integers(1, 6))
def test_svd_of_integer_matrices(matrix, p):
    check_svd(matrix, p)


def test_svd_from_a_start():
    U, s, Vh = np.linalg.svd(Z, full_matrices=False)
    close(lo.svd(Z, start=(U[:, 1:3], Vh[1:3])).s, s[:2], 1e-12)  # exact, but not the leading ones
    close(lo.svd(Z + 1e-6, start=(-U[:, :2], -Vh[:2])).U, -U[:, :2], 1e-4)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize(("criterion", "method"), WAYS)
def test_a_common_basis_is_found_at_any_scale(criterion, method, dtype):
    Q, d = haar(np.random.default_rng(1), 3, 3, dtype), np.array([[1.0, 2, 4], [3, 1, 2]])
    options = {"method": method, "start": np.eye(3), "C": d if criterion == "linear" else None}
    for scale in (1e-200, 1, 1e200):
        matrices = scale * (Q * d[:, None]) @ Q.conj().T
        found = lo.joint_diagonalize(matrices, criterion, **options)
        assert dg.distance_from_identity(Q.conj().T @ found.U, align=True) < 1e-8
        close(np.sort(found.diagonals) / scale, np.sort(d), 1e-12)


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("criterion", ["off", "likelihood"])
def test_matrices_that_do_not_commute_end_at_a_minimum(criterion, dtype):
    G, weights = gaussian(np.random.default_rng(2), (3, 5, 5), dtype), [1, 2, 5]
    matrices = G if criterion == "off" else G @ G.conj().mT
    found = lo.joint_diagonalize(matrices, criterion, weights=weights)
    assert dg.critical_point(found.U, matrices, criterion, weights=weights).stable


@pytest.mark.parametrize("method", ["jacobi", "flow", "two_phase"])
def test_a_saddle_is_left(method):
    found = lo.joint_diagonalize([[2, 1, 0], [1, 2, 0], [0, 0, 5]], method=method, start=np.eye(3))
    close(np.sort(found.diagonals), [[1, 3, 5]], 1e-12)


@pytest.mark.parametrize(("tool", "data"), [("svd", Z), ("joint_diagonalize", Z.reshape(3, 4, 4))])
def test_not_converging_is_never_silent(tool, data):
    with pytest.warns(ConvergenceWarning, match="max_iterations"):
        assert not getattr(lo, tool)(data, max_iterations=1).converged


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"criterion": "likelihood"}, "not positive definite"),
        ({"criterion": "linear"}, "needs a real C"),
        ({"method": "newton"}, "method must"),
        ({"start": np.ones((2, 2))}, "start must"),
        ({"weights": [-1]}, "weights must"),
        ({"tol": np.nan}, "tol must"),
    ],
)
def test_bad_input_is_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        lo.joint_diagonalize(np.diag([1, -1]), **options)


@pytest.mark.parametrize("module", [joint, singular])
def test_the_docstring_examples_hold(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed
