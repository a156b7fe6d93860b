"""Methods, small fields and matrices that the tests of `solve` share."""

import numpy as np
import pytest

import liegroup_ode as lo

SCIPY = [f"scipy:{name}" for name in ("RK23", "RK45", "DOP853", "Radau", "BDF", "LSODA")]
ADAPTIVE = ["rk45", "dop853", *SCIPY]
TIGHT = {"rtol": 1e-9, "atol": 1e-12}

adaptive = pytest.mark.parametrize("method", ADAPTIVE)
backends = pytest.mark.parametrize("backend", ["unrolled", "numba", "python"])
# Both step controls of ours, an implicit method, and all of SciPy's.
controls = pytest.mark.parametrize("method", ["rk4", "gauss4", *ADAPTIVE])

J = np.array([[0.0, -1.0], [1.0, 0.0]])
LX, LY, LZ = lo.hat(np.eye(3))


def accurate(method, dt=0.01):
    """Options under which a smooth problem of unit scale is solved to 1e-6."""
    if lo.get_method(method).adaptive:
        return {"method": method, **TIGHT}
    return {"method": method, "dt": dt}


def rotation(angle):
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def decay(t, y, k=1.0):
    return -k * y


def constant(t, y, rate):
    return rate + 0 * y


def linear(t, y, matrix):
    return matrix @ y


def given_generator(t, y, omega):
    return omega


def oscillator(t, y):
    return np.array([y[1], -y[0]])
