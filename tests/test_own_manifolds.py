"""Manifolds that users write, in whatever style plain NumPy allows."""

import argparse
from dataclasses import dataclass

import numpy as np
import pytest
import scipy.linalg
from geometry_cases import scipy_reference
from order_measurement import assert_orders

import liegroup_ode as lo

SPAN, START = (0.0, 2.0), np.array([1.2, 0.0, 1.6])
RADIUS = 2.0


def swirl(t, y):
    return np.cross(np.array([np.cos(t), 1.0, 0.3]) + np.sin(y), y)


class Ball(lo.Manifold):
    ndim = 1

    def defect(self, y):
        return y @ y / RADIUS**2 - 1  # signed

    def lift(self, y, v):
        return lo.hat(np.cross(y, v) / (y @ y))

    def project(self, y):
        y *= RADIUS / np.linalg.norm(y)  # in place
        return y


class WithAssignments(Ball):
    def lift(self, y, v):
        omega = np.zeros((3, 3))
        for i in range(3):
            for j in range(3):
                omega[i, j] = self._entry(y, v, i, j)
        return omega

    def _entry(self, y, v, i, j):
        return float(v[i] * y[j] - y[i] * v[j]) / RADIUS**2


@dataclass(frozen=True)
class WithLiterals(Ball):
    options: dict

    def defect(self, y):
        return [max(abs(y @ y - self.options["square"]), 0.0), 0.0]

    def lift(self, y, v):
        a, b, c = np.cross(y, v) / self.options["square"]
        return np.array([[0, -c, b], [c, 0, -a], [-b, a, 0]])


class WithBranch(Ball):
    def lift(self, y, v):
        if np.linalg.norm(v) == 0:
            return np.zeros((3, 3), int)
        return lo.hat(np.cross(y, v) / (y @ y))


class WithSciPy(Ball):
    def lift(self, y, v):
        return lo.hat(scipy.linalg.lstsq(-lo.hat(y), v, cond=1e-8)[0])


def check_orders(flow, y0, manifold, methods, generator=None, velocity=None):
    exact = scipy_reference(velocity or flow, SPAN, y0)
    problem = lo.Problem(flow, SPAN, y0, manifold=manifold, generator=generator)
    for method in methods:
        assert_orders(problem, method, exact)
        assert problem.solve(method=method, dt=0.05, t_eval=[1.01]).max_defect < 1e-12


@pytest.mark.parametrize(
    "manifold", [Ball(), WithAssignments(), WithLiterals({"square": 4})], ids=repr
)
def test_numpy_styles_compile_without_a_warning(manifold):
    check_orders(swirl, START, manifold, ["rkmk4", "rk4:project"])


@pytest.mark.parametrize("manifold", [WithBranch(), WithSciPy()], ids=repr)
def test_other_styles_run_in_python_and_say_so(manifold):
    with pytest.warns(UserWarning, match=r"\.lift runs in Python"):
        check_orders(swirl, START, manifold, ["cf4"])


@pytest.mark.filterwarnings("ignore:.*runs in Python")
@pytest.mark.parametrize("manifold", [WithAssignments(), WithBranch()], ids=repr)
def test_copies_and_ensembles(manifold):
    starts = RADIUS * lo.Sphere().random((9, 3), 0)
    exact = scipy_reference(swirl, SPAN, starts)(np.array([2.0])).reshape(9, 3)
    assert lo.solve(swirl, SPAN, starts, manifold=manifold).final == pytest.approx(exact, abs=1e-6)
    runs = lo.solve_ensemble(swirl, SPAN, lo.Batch(starts), manifold=manifold, dt=0.01)
    assert runs.final == pytest.approx(exact, abs=1e-6)


def test_a_signed_defect_counts_by_its_size():
    with pytest.raises(ValueError, match="defect is 0.75"):
        lo.solve(swirl, SPAN, START / 2, manifold=Ball())


def test_a_changed_global_is_not_stale(monkeypatch):
    lo.solve(swirl, SPAN, START, manifold=Ball(), method="euler:project", dt=0.5)
    monkeypatch.setitem(globals(), "RADIUS", 1.0)
    sol = lo.solve(swirl, SPAN, START / 2, manifold=Ball(), method="euler:project", dt=0.5)
    assert np.linalg.norm(sol.final) == pytest.approx(1)


def test_random_points_come_from_the_projection():
    assert np.linalg.norm(Ball().random((4, 3), 0), axis=1) == pytest.approx(RADIUS)


class Congruence(lo.Orbit):
    """G Y G^T for det G = 1."""

    generators = ("spatial",)

    def casimirs(self, y):
        return y[0, 0] * y[1, 1] - y[0, 1] * y[1, 0]

    def algebra(self, omega):
        return omega - np.trace(omega) / 2 * np.eye(2)

    def velocity(self, omega, y):
        return omega @ y + y @ omega.T

    def act(self, e, y):
        return e @ y + y @ e.T + e @ y @ e.T


def shear(t, y):
    return np.array([[np.sin(t), np.cos(y[0, 0])], [y[0, 1] / 4 - 1, -np.sin(t)]]) / 2


def test_an_orbit_with_its_own_action():
    def velocity(t, y):
        return shear(t, y) @ y + y @ shear(t, y).T

    check_orders(shear, np.eye(2), Congruence(), ["rkmk4", "cg3"], "spatial", velocity)


class HalfPlane(lo.Manifold):
    """Complex scalars under Moebius maps: the group's size is not that of a point."""

    ndim = 0

    def defect(self, z):
        return np.maximum(-z.imag, 0)

    def lift(self, z, v):
        a = v.imag / z.imag
        return np.array([[a / 2, v.real - a * z.real], [0, -a / 2]])

    def velocity(self, omega, z):
        return omega[0, 1] + (omega[0, 0] - omega[1, 1]) * z - omega[1, 0] * z * z

    def act(self, e, z):
        return self.velocity(e, z) / (1 + e[1, 1] + e[1, 0] * z)


def test_a_nonlinear_action_on_scalars():
    def flow(t, z):
        return z.imag * np.exp(1j * (t + z.real))

    check_orders(flow, np.complex128(0.3 + 1j), HalfPlane(), ["rkmk4"])


class FirstOrderAction(Congruence):
    def act(self, e, y):
        return e @ y + y @ e.T


class OtherVelocity(Congruence):
    def velocity(self, omega, y):
        return omega @ y


class FromTheRight(Congruence):
    def velocity(self, omega, y):
        return y @ omega

    act = velocity


@pytest.mark.parametrize(
    ("manifold", "cause"),
    [
        (FirstOrderAction(), "not a left action"),
        (FromTheRight(), "not a left action"),
        (OtherVelocity(), "not its velocity"),
    ],
)
def test_an_action_that_would_cost_order_is_refused(manifold, cause):
    with pytest.raises(ValueError, match=cause):
        lo.solve(shear, SPAN, np.eye(2), manifold=manifold, generator="spatial", dt=0.1)


def sphere_with(base=lo.Manifold, **methods):
    return type("Mine", (base,), {"ndim": 1, **methods})()


@pytest.mark.parametrize(
    ("manifold", "error", "cause"),
    [
        (sphere_with(lift=Ball.lift), TypeError, r"must define defect\(\)"),
        (sphere_with(defect=Ball.defect), TypeError, r"must define lift\(\)"),
        (sphere_with(lo.Orbit, lift=Ball.lift), TypeError, r"must define casimirs\(\)"),
        (sphere_with(Ball, velocity=Congruence.velocity), TypeError, r"must define act\(\)"),
        (sphere_with(Ball, lift=lambda self, y, v: v), ValueError, "lift must return a square"),
        (sphere_with(Ball, defect=lambda self, y: None), ValueError, "defect must return numbers"),
        (sphere_with(Ball, lift=lambda self, y, v: y[5]), IndexError, "index 5"),
        (sphere_with(Ball, lift=lambda self, y, v: lo.hat(v)), ValueError, "not tangent"),
    ],
)
def test_mistakes_are_named(manifold, error, cause):
    with pytest.raises(error, match=cause):
        lo.solve(swirl, SPAN, START, manifold=manifold, dt=0.1)


@pytest.mark.parametrize(
    ("method", "cause"), [("rk4:project", "projection"), ("rkmk4:cayley", "Cayley")]
)
def test_methods_that_need_more_of_the_manifold(method, cause):
    manifold = sphere_with(defect=Ball.defect, lift=Ball.lift)
    with pytest.raises(ValueError, match=cause):
        lo.solve(swirl, SPAN, START, manifold=manifold, method=method, dt=0.1)


def test_a_subclass_of_a_built_in_manifold():
    class Loose(lo.Sphere):
        def defect(self, y):
            return np.array([np.sum(self.columns(y) ** 2) - 1]) / 10

    check_orders(swirl, START / 2, Loose(), ["rkmk4:cayley"])


class Size:
    radius = 1.0


class Sized(Ball):
    def __init__(self, size):
        self.size = size

    def defect(self, y):
        return y @ y / self.size.radius**2 - 1


@pytest.mark.filterwarnings("ignore:.*runs in Python")
@pytest.mark.parametrize("size", [Size(), argparse.Namespace()], ids=["plain", "opaque"])
def test_a_changed_helper_object_is_never_stale(size):
    for size.radius in (2.0, 4.0):
        sol = lo.solve(swirl, SPAN, START * size.radius / RADIUS, manifold=Sized(size), dt=0.1)
        assert sol.max_defect < 1e-13
