"""The ways in which compiling a function could change its meaning."""

import collections
import dataclasses
import functools
import math
import random as stdlib_random
import types

import numba
import numpy as np
import pytest
import scipy.constants
import scipy.linalg
import scipy.special
from kernels import Compiled, random

import liegroup_ode as lo

Y = np.array([0.5, -1.0, 2.0])
POINTS = [(2.0, np.array([0.0, 1.0, -2.0])), (-0.5, Y), (3.5, np.array([1.0, 1.0, 0.0]))]
count = 0


def check(function, backend, *args, force=None):
    compiled = Compiled(function, Y, *args, backend=force)
    assert compiled.backend == backend, compiled.reason
    for point in POINTS:
        compiled.check(*point)
    return compiled


def declines(function, *args):
    with pytest.raises(ValueError, match="backend='unrolled' cannot run"):
        Compiled(function, Y, *args, backend="unrolled")


@pytest.mark.parametrize(
    "function",
    [
        lambda t, y: y if y[0] == 0 else -y,
        lambda t, y: y * (t in {2.0}),
        lambda t, y: y * (t in (2.0, 3.0)),
        lambda t, y: y * {2.0: 5}.get(t, 0),
        lambda t, y: y * int(t),
        lambda t, y: y * round(t),
        lambda t, y: y * math.floor(t),
        lambda t, y: y * (t > 1 and y[0] < 1),
        lambda t, y: y * (not t),
        lambda t, y: y[np.argmax(y)],
        lambda t, y: y[y > 0].sum(),
        lambda t, y: sum(y for _ in range(int(t))),
        lambda t, y: max((y[0], 1), (y[1], 2))[1],
        lambda t, y: np.full(3, t, int),
        lambda t, y: np.ravel(np.outer(y, y + 1).T * 2, "K"),
        lambda t, y: (y > 0) + (y > 1),
    ],
)
def test_a_trace_does_not_bake_in_one_branch(function):
    declines(function)


def test_arithmetic_is_done_as_written():
    def f(t, y):
        a, b = y[0] + 0.1, y[1] + 0.1
        return np.where(y != 0, 1 / y, 0), t % 2, np.sqrt(a**2 - b**2), 0 * (1 / y), y - y, 0 / y

    check(f, "unrolled")
    check(f, "numba", force="numba")
    long = Compiled(lambda t, y: (np.sqrt(y[0] ** 2 - y[1] * y[1]), 0 * (1 / y)), random(2, 33))
    long.check(0.0, np.tile(np.append(random(32), 0), (2, 1)))


def test_complex_values_have_parts():
    def f(t, y):
        return y.real, y.imag, np.linalg.norm(y), np.zeros(3, y.dtype) + y, y.dtype == complex

    Compiled(f, Y + 1j, backend="unrolled").check(0.0, random(3, kind="c"))


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
def test_a_store_casts_as_numpy_does():
    def into_floats(t, y):
        out = np.zeros(3)
        out[:] = y * (1 + 1j)
        return out

    def into_integers(t, y):
        out = np.array([0, 0, 0])
        out[0] = y[0] * 3
        return out

    def into_argument_type(t, y, k):
        out = np.array([k, k])
        out[0] = t
        return out

    declines(into_floats)
    declines(into_integers)
    declines(into_argument_type, 1)
    check(into_argument_type, "unrolled", 1.0)


def with_try(t, y):
    try:
        return y * math.sqrt(t)
    except ValueError:
        return y


def with_import(t, y):
    import math

    return y * math.pi


def with_global(t, y):
    global count
    count += 1
    return y


def with_attribute(t, y):
    with_attribute.last = t
    return y


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (with_try, "try"),
        (with_import, "imports"),
        (with_global, "global"),
        (with_attribute, "attribute"),
        (lambda t, y: y if isinstance(t, float) else -y, "isinstance"),
        (lambda t, y: y if np.isscalar(t) else -y, "isscalar"),
        (lambda t, y: np.nan_to_num(1 / y), "nan_to_num"),
        (lambda t, y: y if type(y) in (np.ndarray,) else -y, "type"),
        (lambda t, y: y * y.flags.writeable, "flags"),
        (lambda t, y: y + 0 * np.random.default_rng().random(), "random"),
        (lambda t, y: y + 0 * stdlib_random.random(), "random"),
        (lambda t, y: print(end="") or y, "print"),
    ],
)
def test_what_is_not_listed_runs_in_python(function, reason):
    assert reason in check(function, "python").reason


def test_a_field_of_a_record_does_not_unlock_the_same_name_in_numpy():
    p = types.SimpleNamespace(isscalar=1.0)
    check(lambda t, y: y * p.isscalar * np.isscalar(t), "python")
    check(lambda t, y: y * p.isscalar, "unrolled")


def test_side_effects_happen_at_every_call():
    log, counter, scalar, table, ordered, calls = (
        [],
        np.zeros(1),
        np.array(0),
        {"n": 0},
        [2.0, 1.0],
        0,
    )

    def appends(t, y):
        log.append(t)
        return -y

    def increments(t, y, p):
        p[0] += 1
        return -y

    def increments_scalar(t, y, p):
        p += 1
        return -y

    def assigns(t, y):
        table["n"] += 1
        return -y

    def counts(t, y):
        nonlocal calls
        calls += 1
        return -y

    def sorts(t, y):
        ordered.sort()
        return -y

    for function, args in [(appends, ()), (increments, counter), (increments_scalar, scalar),
                           (assigns, ()), (counts, ()), (sorts, ())]:  # fmt: skip
        assert lo.solve(function, (0, 1), Y, args=args, dt=0.1).stats.backend == "python"
    assert min(len(log), counter[0], scalar, table["n"], calls) >= 40


def test_a_side_effect_in_a_later_branch_is_not_lost():
    hits = np.zeros(1)

    def f(t, y):
        if t > 3:
            hits[0] += 1
        return y

    Compiled(f, Y)(4.0, Y)
    assert hits[0] == 1


@pytest.mark.parametrize("backend", ["unrolled", "numba", "python"])
def test_a_function_may_change_its_state(backend):
    def f(t, y):
        y *= -1
        return y

    y0 = np.ones(3)
    final = lo.solve(f, (0, 1), y0, dt=0.01, backend=backend).final
    np.testing.assert_allclose(final, np.exp(-1), rtol=1e-9)
    assert (y0 == 1).all()


def test_a_kernel_that_disagrees_with_python_is_not_used(monkeypatch):
    from liegroup_ode.jit.tracing.array import IMPLEMENTED

    monkeypatch.setitem(IMPLEMENTED, np.tanh, np.sin)
    with pytest.raises(ValueError, match="other values than Python"):
        lo.solve(lambda t, y: np.tanh(y), (0, 1), np.zeros(3), dt=0.1, backend="unrolled")


def test_integers_keep_their_meaning():
    def f(t, y, n):
        padded = np.array([y[0]] + [0.0] * n + n * [t])
        return padded.sum(), len(padded), 10**-n, n / 2, -n // 2, -n % 3, y[n - 1], n**40 % 7, n & 2

    for n in (1, 2, 3):
        check(f, "unrolled", n)


def test_a_boolean_argument_picks_the_branch():
    for flag in (True, False, np.True_, None, "", "on", [], [0.0], {}, types.SimpleNamespace()):
        check(lambda t, y, flag: y if flag else -y, "unrolled", flag)


@pytest.mark.parametrize(
    ("function", "data", "backend"),
    [
        (lambda t, y, Z: Z @ y, random(3, 3).astype(np.float32), "unrolled"),
        (lambda t, y, Z: Z @ Z @ y, random(3, 3).astype(np.float32), "python"),
        (lambda t, y, k: k / 3 * y, np.float32(0.7), "python"),
        (lambda t, y, Z: Z @ y, np.eye(3, dtype=np.uint8), "unrolled"),
        (lambda t, y, Z: -Z @ y, np.eye(3, dtype=np.uint8), "python"),
        (lambda t, y, Z: (Z * Z) @ y, np.full((3, 3), 10**5, np.int32), "python"),
        (lambda t, y, Z: Z @ y * Z[0], np.eye(3, dtype=bool), "unrolled"),
        (lambda t, y, Z: Z @ y, np.asfortranarray(random(3, 6))[:, ::2], "unrolled"),
        (lambda t, y, Z: (Z * y).sum(), np.ma.masked_less(Y, 0), "python"),
    ],
)
def test_narrow_types_round_and_wrap_as_in_numpy(function, data, backend):
    Compiled(function, Y, np.asarray(data, float))  # a kernel for doubles must not be taken over
    check(function, backend, data)


@dataclasses.dataclass(slots=True)
class Slotted:
    k: float


class Spring:
    damping = 0.25

    def __init__(self, k):
        self._k, self.notes = k, collections.Counter()
        vars(self)["stiffness"] = "hidden by the property"

    @property
    def stiffness(self):
        return 2 * self._k

    @staticmethod
    def shape(y):
        return y**3

    def force(self, y):
        return -self.stiffness * self.shape(y)

    def field(self, t, y):
        return self.force(y) - self.damping * y

    def report(self):
        print(self.notes)


class Doubling(collections.namedtuple("Doubling", "a b")):
    def __mul__(self, other):
        return Doubling(self.a * other, self.b * other)


class Lazy:
    @functools.cached_property
    def k(self):
        return 3.0


def test_objects_keep_their_meaning():
    check(Spring(2.0).field, "unrolled")
    check(lambda t, y, spring: spring.field(t, y), "unrolled", Spring(3.0))
    check(lambda t, y, p: p.k * y, "unrolled", Slotted(3.0))
    check(lambda t, y, p: p.k * y, "python", Lazy())
    check(lambda t, y, p: (p * 2)[0] * y, "python", Doubling(1.0, 2.0))
    check(lambda t, y, p, q: y * (p == q), "python", Spring(1.0), Spring(1.0))
    check(lambda t, y, spring: spring.notes["a"] + y, "python", Spring(1.0))


def test_objects_and_containers_under_numba():
    Pair = collections.namedtuple("Pair", "a b")
    spring, helpers = Spring(2.0), types.ModuleType("helpers")
    helpers.SCALE = 1.5

    def scaled(x, by=2.0, *, plus=1.0):
        return x * by + plus

    thrice = functools.partial(scaled, by=3.0)

    def f(t, y, pair, table, listed, empty, mask, k=4.0):
        a, b = listed
        if t > 1 and empty:
            return spring.field(t, y)[0], pair.a * table["k"], scaled(t), thrice(t)
        return a * b * k, helpers.SCALE * pair.b[1], scaled(t, 7), y[mask].sum()

    args = (
        Pair(1.5, np.arange(3)),
        {"k": 2.5, "name": "x"},
        [2, 0.5],
        types.SimpleNamespace(),
        Y > 0,
    )
    check(f, "numba", *args)


def test_a_list_of_indices_is_not_taken_for_a_tuple():
    compiled = Compiled(lambda t, y, rows: np.outer(y, y)[rows].sum() if t > 1 else t, Y, [0, 1])
    compiled.check(2.0, Y)


def test_numba_keeps_the_meaning_of_python():
    def f(t, y, n, table):
        A = np.outer(y, y + 1)
        A += A.T
        B = A.copy()
        B[1:] = B[:-1]
        B[:, 1:] -= B[:, :-1]
        factorial, power = 1, 10
        for i in range(1, 26 if t > 3 else 5):
            factorial *= i
        power **= -n if t < 0 else n
        powers = [10**-i for i in range(2 if t == 2 else 1)]
        return A, B, table[int(t)], factorial * 1.0, power, powers[-1], t % 2, -7 // n

    compiled = check(f, "numba", 2, np.arange(4.0))
    with pytest.raises(IndexError):
        compiled(4.5, Y)


def test_numba_raises_where_python_does():
    def f(t, y, rows):
        if t < 1:
            x = 1.0
        elif t < 2:
            x = y[rows + int(t) * 5].sum()
        elif t < 3:
            x = 1 // (int(t) - 2)
        elif t < 4:
            x = math.sqrt(-t)
        elif t < 5:
            x = (y @ y[1:]) * 1.0
        elif t < 6:
            x = y[rows >= 0].sum()
        return x

    compiled = Compiled(f, Y, np.arange(2), backend="numba")
    errors = IndexError, ZeroDivisionError, ValueError, ValueError, IndexError, UnboundLocalError
    for t, error in enumerate(errors, 1):
        with pytest.raises(error):
            compiled(float(t), Y)


def test_an_inner_function_keeps_its_meaning_under_numba():
    def apply(g, n):
        return g(n)

    check(lambda t, y: apply(lambda n: 10**-n, int(t > 1)), "numba")
    check(lambda t, y, n: 10**-n * (1 if t > 1 else 2), "unrolled", 2)


def test_numba_does_not_add_booleans_as_integers():
    check(lambda t, y: (y[0] > 0) + (y[1] > 0) if t > 1 else False, "python")


def test_prange_is_a_plain_loop():
    @numba.njit(parallel=True)
    def f(t, y):
        out = np.empty(3)
        for i in numba.prange(3):
            out[i] = t * y[i]
        return out

    assert Compiled(f.py_func, Y).backend == "unrolled"


def test_a_recursive_function_runs():
    def power(y, n):
        return y * power(y, n - 1) if n else 1.0

    check(lambda t, y: power(y, 3), "python")


def test_arrays_of_booleans_add_as_in_numpy():
    def f(t, y):
        return ((y > 0) + (y > -1.5)) * (1.0 if t > 0 else 2.0)

    for point in POINTS:
        Compiled(f, Y * -1e3 - 1e4).check(*point)


def test_an_output_that_overlaps_an_input():
    def f(t, y):
        B = np.outer(y, y + 1) * (t > 1)
        np.add(B, B.T, B)
        return B

    check(f, "numba", force="numba")


@pytest.mark.parametrize(
    "root", [lambda y: np.sqrt(-(y + 0j)), lambda y: np.log((y + 0j).conj() - 0.7)]
)
def test_the_side_of_a_branch_cut(root):
    compiled = Compiled(lambda t, y: root(y * (t - 1)), np.ones(1) * -2)
    for point in [(3.0, np.ones(1)), (-3.0, np.ones(1))]:
        compiled.check(*point)
    check(lambda t, y: np.sqrt(y + 0j), "unrolled")


def test_a_comparison_does_not_hide_a_domain_error():
    with pytest.raises(lo.IntegrationError) as caught:
        lo.solve(lambda t, y: -1 - max(0.0, math.log(y)), (0, 3), 1.0, dt=0.1)
    assert isinstance(caught.value.__cause__, ValueError) and caught.value.t < 1.1


def test_branches_around_what_numba_lacks_are_unrolled():
    def f(t, y):
        if t > 1 and y[0] >= 0:
            y = np.concatenate([y[1:], [math.sqrt(t - 1)]])
        elif y[1] < 0:
            y[0] = t
        return np.einsum("i,j->ij", y, y).mean(axis=0)

    check(f, "unrolled").check_everywhere(lambda seed: random(3, seed=seed))


def test_constants_and_common_functions_of_scipy_are_unrolled():
    def f(t, y):
        matrix = np.outer(y, y) + np.eye(3)
        bent = scipy.special.erf(y) + scipy.special.erfc(t) + scipy.special.expit(y * t)
        return scipy.constants.g * scipy.linalg.solve(matrix, bent) * scipy.linalg.det(matrix)

    check(f, "unrolled")
    check(lambda t, y: scipy.special.j0(y), "python")
