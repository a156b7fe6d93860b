"""Every function and attribute that a compiled field may use, held to NumPy."""

import cmath
import math
import re

import numpy as np
import pytest
from kernels import Compiled, random

from liegroup_ode.jit.backends import allowed, unrolled
from liegroup_ode.jit.tracing.array import IMPLEMENTED

# A and B are (n, n + 2), S is a well-conditioned (n, n), X is (3, n, n), v has length n.
ANY_KIND = {
    "arithmetic": """A + B; A - v[:, None]; A * B[0]; A / B; -A; +A; 2 - A; 3 / A; A / 4;
        A * 1j; A**2; A**-3; v**0; np.square(A); np.add(A, 1); np.subtract(1, A);
        np.multiply(A, t); np.divide(A, t); np.true_divide(t, A); np.negative(v);
        np.positive(v); np.power(v, 4); pow(v, 3); np.float_power(v, 2);
        A[::-1, ::2] * B[:, ::-2]; A.T * v; X * v - S""",
    "parts": """A.real; A.imag; A.conj(); A.conjugate(); np.real(A); np.imag(A); np.conj(A);
        np.conjugate(A); abs(A); np.abs(v); np.absolute(v); np.angle(v); A.astype(complex);
        np.isnan(v); np.isinf(v); np.isfinite(v); np.equal(A, A[:1]); np.not_equal(A, A[:1]);
        v.astype(bool); np.iscomplexobj(v) * t; np.zeros(2, v.dtype) + t; complex(v[0]);
        np.complex128(v[0]); np.count_nonzero(A, 0)""",
    "analytic": """np.exp(v); np.sin(v); np.cos(v); np.sinh(v); np.cosh(v); np.sqrt(v * v);
        np.log(v * v); (v * v) ** 0.5; (v * v) ** -1.5; (v * v) ** t; 2**v; np.sinc(v);
        cmath.exp(v[0]); cmath.sqrt(v[0]); cmath.log(v[0]); cmath.sin(v[0]); cmath.cos(v[0]);
        cmath.sinh(v[0]); cmath.cosh(v[0]); cmath.phase(v[0]); np.polyval([1, t, 3], v)""",
    "moves": """A.T; X.mT; A.copy(); A.flatten(); A.T.ravel(); A.reshape(-1, n);
        X.transpose(1, 0, 2); X.swapaxes(0, 2); A[None].squeeze(); A.diagonal(1); v.repeat(2);
        v.take([1, 0]); A[[1, 0]]; np.array_split(v, 2)[1]; np.split(X, 3)[2]; np.atleast_1d(t);
        np.atleast_2d(v); np.copy(v); np.broadcast_to(v, (2, n)); np.delete(v, 1);
        np.diag(v, 1); np.diag(S); np.diagonal(X, 0, 1, 2); np.expand_dims(v, 1); np.flip(A);
        np.fliplr(A); np.flipud(A); np.matrix_transpose(X); np.moveaxis(X, 0, 2);
        np.ravel(A.T, "F"); np.repeat(v, 2); np.reshape(A, (-1, n)); np.roll(A, 1, 1) - A;
        np.squeeze(A[:1]); np.swapaxes(X, 0, 1); np.take(A, [2, 0], axis=1); np.tile(v, 2);
        np.transpose(X); np.tril(-S); np.triu(S, 1)""",
    "joins": """np.block([[S, A], [np.eye(n), B]]); np.column_stack([v, A]);
        np.concatenate([v, [t]]); np.hstack([A, -B]); np.vstack([A, B[0]]);
        np.stack([A, B], -1); np.append(v, t); np.append(A, B, axis=0); np.array([v[0], 1, t]);
        np.asarray([v, -v]); np.asarray(A); np.ascontiguousarray(A.T); np.zeros_like(A) + t;
        np.ones_like(v) * t; np.zeros_like(t) + t; np.full_like(A, t);
        np.empty_like(A).size * t; np.empty(n).ndim * t; np.full(n, t); np.shape(A)[1] * t;
        np.ndim(X) * t; np.size(A) * t; A.shape[0] * t; len(v) * t""",
    "sums": """A.sum(); A.sum(0); np.sum(X, axis=(0, 2), keepdims=True); np.sum([v, v], axis=0);
        A.mean(1); np.mean(A); v.prod() if v.dtype == float else t; v.cumsum(); np.cumsum(A, 1);
        v.cumprod(); np.cumprod(v); np.diff(A); np.diff(A, 2, 0); S.trace();
        np.trace(X, axis1=1, axis2=2); np.trace(A, 1); A.var(); np.var(A, 0, ddof=1); A.std(1);
        np.std(v); sum(v); np.linalg.norm(A); np.linalg.norm(A, axis=1, keepdims=True);
        np.linalg.norm(X, "fro", (1, 2)); np.linalg.norm(v, 1); np.linalg.norm(v, np.inf);
        np.linalg.norm(v, 3); np.linalg.norm([t, v[0]])""",
    "products": """S @ A; A @ B.T; v @ S; S @ v; v @ v; X @ A; S @ X; X @ X; X @ v; v @ X;
        S.real @ A; np.matmul(A[::-1].T, -S); np.dot(S, A); S.dot(v); np.dot(t, v);
        np.dot(A.T, X); np.vdot(A, B); np.inner(A, B); np.outer(v, A[0]); np.vecdot(A, B);
        np.kron(S[:2, :2], A); np.subtract.outer(v, v); np.cross(A[:, :3], B[0, :3]);
        np.linalg.multi_dot([S, A, B.T])""",
    "tensors": """np.tensordot(X, S); np.tensordot(X, A, 1);
        np.tensordot(X, X, ([0, 2], [0, 1])); np.tensordot(v, v, 0);
        np.linalg.matrix_power(S, 5); np.linalg.matrix_power(X, 2);
        np.linalg.matrix_power(S, 0); np.einsum("ij,jk", S, A); np.einsum("ii", S);
        np.einsum("kii->ki", X); np.einsum("ji,kjl,lm->kim", S, X, S, optimize=True);
        np.einsum("...ij,...j", X, X[:, 0]); np.einsum("kij,kjl->kil", X, X);
        np.einsum("ij,ij->i", A, B); np.einsum("i,j", v, v); np.einsum("ij,kl->ik", A, B);
        np.einsum("ij->", A); np.einsum(",i", t, v)""",
    "stencils": """np.pad(A, 1); np.pad(v, (2, 1), "wrap"); np.pad(A, 1, mode="edge");
        np.pad(v, 2, "reflect"); np.convolve(v, [1, -2, t]); np.convolve([1, t], v, "same");
        np.convolve(v, [1, 2, t], "same"); np.convolve(v, A[0], "valid"); A.flatten("F");
        A.reshape(-1, order="F"); np.cross(A[:3], B[:3], axis=0); np.array(v, copy=None);
        S[np.diag_indices(n)]; np.gradient(v); np.gradient(A, t, axis=1); np.insert(v, 1, t);
        np.insert(A, [0, 2], 0.5, axis=1); np.diff(v, prepend=t); np.diff(A, 2, 0, append=B[:1]);
        v[0].item(); np.r_[t, v, 1, A[0]]; t * np.r_[0:3]; t * np.finfo(float).eps * 1e16""",
    "systems": """np.linalg.solve(S, v); np.linalg.solve(S[::-1], A);
        np.linalg.solve(S.real, v); np.linalg.inv(S); np.linalg.solve(X / n + S, v);
        np.linalg.matrix_power(S, -2); np.linalg.det(S[:3, :3]); np.linalg.det(X[:, :2, :2])""",
}
REAL = {
    "libm": """np.cbrt(v); np.exp2(v); np.expm1(v); np.log2(v * v); np.log10(v * v);
        np.log1p(v * v); np.tan(v / 9); np.arcsin(v / 9); np.arccos(v / 9); np.arctan(v);
        np.tanh(v); np.arcsinh(v); np.arccosh(2 + v * v); np.arctanh(v / 9); np.arctan2(A, B);
        np.hypot(A, B); np.floor(A); np.ceil(A); np.trunc(A); np.rint(A); np.fabs(v);
        np.copysign(A, B); np.fmod(A, B); np.sqrt(v); np.deg2rad(v); np.rad2deg(v);
        np.radians(v); np.degrees(v); np.sign(v); np.heaviside(v, 0.5); A % 0.7; A % -0.7;
        A // 0.7; np.remainder(A, B); np.floor_divide(t, v); np.divmod(v, 0.3)[0];
        divmod(t, 0.3)[1]; np.mod(t, 2)""",
    "choices": """np.where(A > B, A, t); np.maximum(A, B); np.minimum(A, 0);
        np.fmax(np.sqrt(v), t); np.fmin(t, np.sqrt(v)); np.maximum(np.sqrt(v), 1); A.clip(0, 1);
        np.clip(A, None, t); np.clip(A, min=0); A.max(); A.min(0); np.max(A, 1); np.min(A);
        np.amax(v); np.amin(v); np.prod(A, 0); (A > 2).any(0); (A > -2).all(); np.any(v > 1);
        np.all(A > -1, 1); np.less(A, B); np.less_equal(A, A); np.greater(A, t);
        np.greater_equal(A, A); np.logical_and(A > 0, B > 0); np.logical_or(A > 0, B > 0);
        np.logical_xor(A > 0, B > 0); np.logical_not(A > 0); np.bitwise_and(A > 0, B > 0);
        np.bitwise_or(A > 0, B > 0); np.bitwise_xor(A > 0, B > 0); np.invert(A > 0);
        (A > 0).sum(); (v > 0).astype(int) - (v < 0); max(t, v[0], 0); min(v[:3]);
        np.select([A > 1, A > B], [t, B], -1); np.isclose(A, B, 0.5, 0.1);
        np.searchsorted(np.linspace(-1, 1, n), v[:3]);
        np.interp(v[:3], np.linspace(-1, 1, n), A[:, 0])""",
    "math": """math.sqrt(t * t); math.cbrt(t); math.exp(t); math.exp2(t); math.expm1(t);
        math.log(t * t); math.log(t * t, 3); math.log2(t * t); math.log10(t * t);
        math.log1p(t * t); math.sin(t); math.cos(t); math.tan(t); math.asin(t / 9);
        math.acos(t / 9); math.atan(t); math.sinh(t); math.cosh(t); math.tanh(t); math.asinh(t);
        math.acosh(2 + t * t); math.atanh(t / 9); math.atan2(t, v[0]); math.hypot(t, v[0], 1);
        math.fabs(t); math.copysign(2, t); math.fmod(t, 0.4); math.pow(2, t); math.erf(t);
        math.erfc(t); math.radians(t); math.degrees(t); math.prod(v[:3]); float(t);
        np.float64(t); math.pi * math.e * math.tau * t; math.factorial(3) * t""",
    "constants": """v * np.arange(n); v * np.linspace(0, 1, n); np.identity(n) @ v;
        v + np.ones(n); v[np.argsort(-np.arange(n))]; v[np.argmax(np.ones(n))];
        v[np.argmin(np.eye(n)[0])]; S[np.triu_indices(n, 1)]; S[np.tril_indices(n)];
        v[np.nonzero(np.eye(n)[1])]; v[:, np.newaxis];
        S * np.meshgrid(np.arange(n), np.arange(n))[0]; v * np.round(np.linspace(0, 2, n));
        v * np.sort(np.cos(np.arange(n))); v[np.linspace(0, 1, 2).astype(np.int64)];
        t * np.convolve(np.ones(2), np.ones(3)); v @ np.linalg.cholesky(np.eye(n) + 1);
        v * np.linalg.eigh(np.eye(n) + 1)[0]; v * np.linalg.eigvalsh(np.eye(n) + 1);
        v @ np.linalg.pinv(np.eye(n) + 1); v @ np.linalg.qr(np.eye(n) + 1)[0];
        v * np.linalg.svd(np.eye(n) + 1)[1]; t * np.linalg.slogdet(np.eye(n) + 1)[1];
        v * np.linalg.lstsq(np.eye(n) + 1, np.ones(n))[0]; np.minimum(v, np.inf)""",
}


def check(expressions, n, kind):
    scope = {"np": np, "math": math, "cmath": cmath}
    listed = " ".join(expressions.replace(";", ",").split())
    exec(f"def f(t, y):\n A, B, S, X, v = y\n n = len(v)\n return ({listed},)", scope)

    def state(seed):
        A, B = random(2, n, n + 2, kind=kind, seed=seed)
        S, X = np.split(random(4, n, n, kind=kind, seed=seed), [1])
        return A, B, S[0] / (2 * n) + np.eye(n), X, random(n, kind=kind, seed=seed)

    Compiled(scope["f"], state(0), backend="unrolled").check_everywhere(state)


@pytest.fixture(autouse=True)
def room_for_many_expressions(monkeypatch):
    monkeypatch.setattr(unrolled, "MAX_OPERATIONS", 10**6)


@pytest.mark.parametrize(("n", "kind"), [(3, "f"), (3, "c"), (13, "f"), (15, "c")])
@pytest.mark.parametrize("group", ANY_KIND)
def test_real_and_complex_functions(group, n, kind):
    check(ANY_KIND[group], n, kind)


@pytest.mark.parametrize("n", [3, 13])
@pytest.mark.parametrize("group", REAL)
def test_real_functions(group, n):
    check(REAL[group], n, "f")


def test_the_tables_leave_out_no_traced_function():
    text = " ".join([*ANY_KIND.values(), *REAL.values()])
    names = re.findall(r"\b(?:np|c?math)(?:\.\w+)+", text)
    used = {eval(name) for name in names}
    listed = {*IMPLEMENTED, *unrolled.REPLACEMENTS}
    listed |= {x for x in allowed.CALLABLES if str(getattr(x, "__module__", "")).startswith("numpy")
               and not isinstance(x, np.ufunc)}  # fmt: skip
    missing = {x.__name__ for x in listed - used}
    of_signals = {"clipped_row", "piece_index"}
    assert missing == {"fill_diagonal", "float", "complex", "max", "min", *of_signals}


@pytest.mark.parametrize("n", [2, 15])
def test_writes_through_views(n):
    def f(t, y):
        D = np.zeros((n, n))
        D.fill(t)
        np.fill_diagonal(D, y[0])
        row, corner = D[1], y[..., 0, 0]
        row += t
        D.T[0] *= 2
        corner += 1
        y += y.T
        y[1:] = y[:-1]
        same, scalar = y.conj(), y[0, 0]
        scalar += 5
        same[0, 1] = 7
        copy = np.ascontiguousarray(y.T)
        copy[0] = 0
        np.add(D, y, out=D)
        copy[copy < 0] = t
        return D, y, scalar, copy

    Compiled(f, random(n, n), backend="unrolled").check_everywhere(lambda s: random(n, n, seed=s))


def test_large_contractions_are_products():
    def f(t, X):
        return np.einsum("kij,kjl->kil", X, X), np.einsum("kij,kil", X, X)

    Compiled(f, random(5, 40, 40), backend="unrolled").check(0.0, random(5, 40, 40, seed=1))


@pytest.mark.parametrize("z", [0j, -4 + 0j, complex(-4, -0.0), 1 + 1e-9j, 1e200 + 1e200j, 3e-200j])
def test_complex_roots_and_logarithms_at_their_edges(z):
    compiled = Compiled(lambda t, z: (np.sqrt(z), np.log(z), z**0.3), 1j, backend="unrolled")
    np.testing.assert_allclose(compiled(0.0, z), compiled.plain(0.0, z), rtol=1e-13)


@pytest.mark.parametrize("n", [2, 12])
def test_a_singular_system_has_no_finite_solution(n):
    compiled = Compiled(lambda t, A: np.linalg.solve(A, np.ones(n)), np.eye(n), backend="unrolled")
    assert not np.isfinite(compiled(0.0, np.ones((n, n)))).any()
