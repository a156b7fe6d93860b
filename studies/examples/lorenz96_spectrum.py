"""The Lyapunov spectrum of Lorenz-96 with 40 variables, by continuous QR."""

import numpy as np

import liegroup_ode as lo

FORCING = 8.0


def lorenz96(t: float, x: np.ndarray) -> np.ndarray:
    return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + FORCING


def jacobian(t: float, x: np.ndarray) -> np.ndarray:
    i = np.arange(len(x))
    J = -np.eye(len(x))
    J[i, (i + 1) % len(x)] = np.roll(x, 1)
    J[i, i - 2] = -np.roll(x, 1)
    J[i, i - 1] = np.roll(x, -1) - np.roll(x, 2)
    return J


def main(n: int = 40, horizon: float = 1000) -> np.ndarray:
    """Returns the exponents, the largest first."""
    start = FORCING + 0.01 * np.random.default_rng(0).standard_normal(n)
    on_attractor = lo.solve(lorenz96, (0, 50), start).final
    system = lo.Problem(lorenz96, (0, horizon), on_attractor, dt=0.01)
    sol = lo.problems.lyapunov(system, jacobian).solve(method="rkmk4:cayley", save="final")
    exponents = np.sort(sol.observed["exponents"][-1])[::-1]
    print(exponents.round(2))
    print(f"their sum is {exponents.sum():.6f}, and the trace of the Jacobian is {-n}")
    return exponents


if __name__ == "__main__":
    main()
