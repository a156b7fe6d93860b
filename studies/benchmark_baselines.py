"""The same methods written the natural way, to run under NumPy and under plain numba."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg

Array = np.ndarray


def brockett(t: float, U: Array, A: Array, N: Array) -> Array:
    """The generator of a gradient flow on U(n): nonlinear, and three products an evaluation."""
    M = U @ (N @ U.conj().T)
    P = A @ M
    return P - P.conj().T


def pendulum_lattice(t: float, y: Array, k: float) -> Array:
    """Elementwise work: a ring of coupled phases."""
    return k * (np.roll(y, 1) - 2 * y + np.roll(y, -1)) - np.sin(y) + 1.1


def taylor_expm(x: Array) -> Array:
    """Degree 12 with scaling and squaring, since numba has no expm."""
    squarings = max(0, int(np.ceil(np.log2(np.sqrt(np.sum(np.abs(x) ** 2)) / 0.3 + 1e-300))))
    x, eye = x / 2.0**squarings, np.eye(len(x))
    x2 = x @ x
    x3, x4 = x2 @ x, x2 @ x2
    e = eye / 40320 + x / 362880 + x2 / 3628800 + x3 / 39916800 + x4 / 479001600
    e = eye / 24 + x / 120 + x2 / 720 + x3 / 5040 + x4 @ e
    e = eye + x + x2 / 2 + x3 / 6 + x4 @ e
    for _ in range(squarings):
        e = e @ e
    return e


def integrators(compile_: Callable[..., Any] | None) -> dict[str, Callable[..., Array]]:
    """run(y, h, steps, *args) for each case; `compile_` is numba.njit, or None for NumPy."""
    jit = compile_ or (lambda function: function)
    omega, lattice = jit(brockett), jit(pendulum_lattice)
    expm = jit(taylor_expm) if compile_ else scipy.linalg.expm

    @jit
    def velocity(t: float, U: Array, A: Array, N: Array) -> Array:
        return omega(t, U, A, N) @ U

    def rk4(f: Any) -> Any:
        @jit
        def run(y: Array, h: float, steps: int, *args: Any) -> Array:
            for _ in range(steps):
                k1 = f(0.0, y, *args)
                k2 = f(0.0, y + h / 2 * k1, *args)
                k3 = f(0.0, y + h / 2 * k2, *args)
                y = y + h / 6 * (k1 + 2 * (k2 + k3) + f(0.0, y + h * k3, *args))
            return y

        return run

    @jit
    def cayley(U: Array, h: float, steps: int, A: Array, N: Array) -> Array:
        for _ in range(steps):
            U = 2 * np.linalg.solve(np.eye(len(U)) - h / 2 * omega(0.0, U, A, N), U) - U
        return U

    @jit
    def bracket(x: Array, y: Array) -> Array:
        product = x @ y
        return product - product.conj().T

    @jit
    def rkmk4(U: Array, h: float, steps: int, A: Array, N: Array) -> Array:
        """The form with two commutators of Munthe-Kaas and Owren (1999)."""
        for _ in range(steps):
            k1 = h * omega(0.0, U, A, N)
            k2 = h * omega(0.0, expm(k1 / 2) @ U, A, N)
            k3 = h * omega(0.0, expm(k2 / 2 - bracket(k1, k2) / 8) @ U, A, N)
            k4 = h * omega(0.0, expm(k3) @ U, A, N)
            U = expm((k1 + 2 * (k2 + k3) + k4) / 6 - bracket(k1, k4) / 12) @ U
        return U

    return {
        "rk4": rk4(velocity),
        "lie_euler:cayley": cayley,
        "rkmk4": rkmk4,
        "lattice": rk4(lattice),
    }
