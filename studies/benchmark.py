"""Time the library against SciPy, NumPy and plain numba: python studies/benchmark.py [SECTION...]

Run it on an idle machine. Each figure is the least of several runs, and each section prints a
Markdown table.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import benchmark_baselines as baselines
import numba
import numpy as np
import scipy.integrate
from threadpoolctl import threadpool_limits

import liegroup_ode as lo

Rows = Iterator[list[str]]
SIZES = (2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 200, 512)
BARE: dict[str, Any] = {"save": "final", "monitor": False, "progress": False}
SOLVERS = lo.solve_ivp, scipy.integrate.solve_ivp
RNG = np.random.default_rng(1)


def seconds(work: Callable[[], Any], budget: float = 0.1) -> float:
    """The least time of a call, after one that may compile."""
    work()
    best, calls, deadline = np.inf, 1, time.perf_counter() + budget
    while best == np.inf or time.perf_counter() < deadline:
        start = time.perf_counter()
        for _ in range(calls):
            work()
        elapsed = time.perf_counter() - start
        best, calls = min(best, elapsed / calls), calls * (2 if elapsed < 0.005 else 1)
    return best


def shown(value: float) -> str:
    scale, unit = next(
        x for x in ((1, "s"), (1e3, "ms"), (1e6, "µs"), (1e9, "ns")) if value * x[0] >= 1
    )
    return f"{value * scale:.3g} {unit}"


def sizes() -> Rows:
    """The time of one more step, and the lead over the faster of NumPy and plain numba."""
    peers = baselines.integrators(None), baselines.integrators(numba.njit)

    def cell(case: str, problem: lo.Problem, method: str, steps: int) -> str:
        h = problem.t_span[1] / steps
        run = problem.prepare(method=method, dt=h, **BARE)
        works = [partial(peer[case], problem.y0, h, steps, *problem.args) for peer in peers]
        np.testing.assert_allclose(run().final, works[0](), atol=1e-6)
        checks = problem.replace(t_span=(0, 0)).prepare(method=method, dt=h, **BARE)
        ours = seconds(run) - seconds(checks)
        return f"{shown(ours / steps)} ({min(map(seconds, works)) / ours:.2f})"

    methods = ("rk4", "lie_euler:cayley", "rkmk4")
    yield [
        "n",
        *(f"{m}, {kind}" for kind in ("real", "complex") for m in methods),
        "rk4, n² phases",
    ]
    for n in SIZES:
        steps, row = max(8, min(400, 200_000 // n**2)), [str(n)]
        for dtype in (float, complex):
            Q, U = (lo.Unitary().random((n, n), RNG, dtype) for _ in range(2))
            N = np.diag(np.linspace(0, 1, n)).astype(dtype)
            problem = lo.Problem(baselines.brockett, (0, steps / 100), U, (Q @ N @ Q.conj().T, N),
                                 manifold=lo.Unitary(), generator="spatial")  # fmt: skip
            row += [cell(method, problem, method, steps) for method in methods]
        ring = lo.Problem(baselines.pendulum_lattice, (0, steps / 100), RNG.random(n * n), (0.5,))
        yield [*row, cell("lattice", ring, "rk4", steps)]


def tall() -> Rows:
    """A step on St(m, 10), with a field that costs little."""

    def oja(t: float, Y: np.ndarray, d: np.ndarray) -> np.ndarray:
        F = d * Y
        return F - Y @ (Y.T @ F)

    yield ["method", "2,000 rows", "20,000 rows", "ratio"]
    for method in ("rkmk4:cayley", "cf4"):
        times = []
        for m in (2000, 20000):
            start, d = lo.Stiefel().random((m, 10), RNG), RNG.random((m, 1))
            problem = lo.Problem(oja, (0, 1), start, (d,), manifold=lo.Stiefel())
            times.append(seconds(problem.prepare(method=method, dt=0.02, **BARE), 0.5) / 50)
        yield [method, *map(shown, times), f"{times[1] / times[0]:.1f}"]


def step_time(problem: lo.Problem, method: str) -> str:
    try:
        run = problem.prepare(method=method, **BARE)
    except ValueError:  # the method does not apply
        return ""
    return shown(seconds(run) / run().stats.steps)


def families() -> Rows:
    """The time of a step of each family, on each manifold of the catalogue."""
    methods = ("rk4", "dop853", "rk4:project", "gauss4", "lie_euler", "rkmk4", "rkmk4:cayley",
               "rkmk853", "cf4", "magnus4", "isospectral4", "scipy:RK45")  # fmt: skip
    yield ["problem", *methods]
    for name in ("lorenz", "rigid_body", "heavy_top", "spherical_pendulum", "spin_chain",
                 "schrodinger", "toda", "wh2", "hm_body"):  # fmt: skip
        problem = getattr(lo.problems, name)()
        problem = problem.replace(t_span=(0, 1000 * problem.dt))
        yield [name, *(step_time(problem, method) for method in methods)]


def manifolds() -> Rows:
    """The time of a step on each manifold, with a generator that costs little."""

    def driven(t: float, y: np.ndarray, omega: np.ndarray) -> np.ndarray:
        return (1 + t * y.ravel()[0].real) * omega

    methods = ("rk4", "rkmk4", "rkmk4:cayley", "cf4")
    yield ["manifold", "shape", *methods]
    for manifold, dtype, shapes in [
        (lo.SpecialOrthogonal(), float, [(3, 3), (20, 20)]),
        (lo.Unitary(), complex, [(2, 2), (20, 20)]),
        (lo.SpecialUnitary(), complex, [(3, 3), (20, 20)]),
        (lo.Stiefel(), float, [(20, 5)]),
        (lo.Stiefel(), complex, [(20, 5)]),
        (lo.Sphere(), float, [(3,), (1000, 3)]),
        (lo.Isospectral(), complex, [(4, 4), (20, 20)]),
        (lo.SpecialEuclidean(), float, [(4, 4), (100, 4, 4)]),
        (lo.CoadjointSE3(), float, [(2, 3)]),
        (lo.TangentSphere(), float, [(2, 3), (100, 2, 3)]),
    ]:
        for shape in shapes:
            size = manifold.generator_shape(shape[-manifold.ndim :])
            omega = lo.Euclidean().random(size, RNG, dtype) / size[0]
            omega = manifold.algebra(omega) if size[0] == size[1] else omega
            omega = np.broadcast_to(omega, shape[: -manifold.ndim] + size)
            problem = lo.Problem(driven, (0, 1), manifold.random(shape, RNG, dtype), (omega,),
                                 manifold=manifold, generator="spatial", dt=0.005)  # fmt: skip
            name = f"`{type(manifold).__name__}`, {'complex' if dtype is complex else 'real'}"
            yield [name, " x ".join(map(str, shape)), *(step_time(problem, m) for m in methods)]


def lorenz(t: float, y: np.ndarray) -> list[float]:
    return [10 * (y[1] - y[0]), y[0] * (28 - y[2]) - y[1], y[0] * y[1] - 8 / 3 * y[2]]


def features() -> Rows:
    """What output, monitors and events add to a step, on the rigid body."""
    body = lo.problems.rigid_body().replace(t_span=(0, 2000))
    yield ["options", "rkmk4", "rkmk853"]
    for label, options in {
        "none": BARE,
        "monitors and 2,000 rows (the default)": {},
        "every step saved": BARE | {"save": "steps"},
        "2,000 times in t_eval": {"monitor": False, "t_eval": np.linspace(0.003, 1999, 2000)},
        "dense output": BARE | {"dense_output": True},
        "an event": BARE | {"events": lambda t, y, inertia: y[1][0]},
    }.items():
        runs = [body.prepare(method=method, **options) for method in ("rkmk4", "rkmk853")]
        yield [label, *(shown(seconds(run) / run().stats.steps) for run in runs)]


def calls() -> Rows:
    """Whole calls through each interface, warm."""
    start, short = np.ones(3), (0, 1e-3)
    wh2 = lo.problems.wh2().replace(t_span=short)
    log: list[float] = []

    def logging(t: float, y: np.ndarray) -> list[float]:
        log[:] = [t]
        return lorenz(t, y)

    yield ["call", "time", "SciPy"]
    for label, work in {
        "one step of Lorenz, `solve`": lambda: lo.solve(lorenz, short, start),
        "one step of Lorenz, prepared": lo.Problem(lorenz, short, start).prepare(save="final"),
        "one step of WH2, `solve`": lambda: lo.solve(
            wh2.flow, short, wh2.y0, args=wh2.args, dt=1e-3
        ),
        "one step of WH2, prepared": wh2.prepare(dt=1e-3, save="final"),
        "one step of 8 members of Lorenz, `solve_ensemble`": lambda: lo.solve_ensemble(
            lorenz, short, lo.Batch(np.ones((8, 3)))
        ),
    }.items():
        yield [label, shown(seconds(work)), ""]
    for label, work in {
        "`solve_ivp`, a few steps of Lorenz": lambda solver: solver(lorenz, short, start),
        "`solve_ivp`, Lorenz to t = 10 by BDF": lambda solver: solver(
            lorenz, (0, 10), start, "BDF"
        ),
    }.items():
        yield [label, *(shown(seconds(partial(work, solver), 0.5)) for solver in SOLVERS)]
    for label, field in ("Lorenz to t = 100", lorenz), ("the same with a side effect", logging):
        times = [
            seconds(partial(solver, field, (0, 100), start, rtol=1e-9), 2.0) for solver in SOLVERS
        ]
        yield [f"`solve_ivp`, {label}", *map(shown, times)]


def scaling() -> Rows:
    """Ensembles of WH2 under Euler."""
    problem, Z = lo.problems.wh2(), RNG.standard_normal((10_000, 8, 6))
    yield ["members", "steps", "threads", "time"]
    for members, steps, workers in (
        (1000, 2000, 1),
        (10_000, 2000, 1),
        (1000, 20_000, 1),
        (10_000, 2000, 2),
    ):
        work = partial(
            lo.solve_ensemble,
            problem.flow,
            (0, steps * 0.005),
            problem.y0,
            method="euler",
            args=(lo.Batch(Z[:members]),),
            dt=0.005,
            workers=workers,
            **BARE,
        )
        yield [f"{members:,}", f"{steps:,}", str(workers), shown(seconds(work, 1.5))]


def tools() -> Rows:
    """The decompositions, warm."""
    Z = RNG.standard_normal((200, 50))
    Q = lo.Orthogonal().random((16, 16), RNG)
    targets = (Q * RNG.uniform(0.5, 3.5, (20, 1, 16))) @ Q.T + 1e-3 * RNG.standard_normal(
        (20, 16, 16)
    )
    yield ["call", "time"]
    yield ["`svd`, 200 x 50, p = 3", shown(seconds(lambda: lo.svd(Z, p=3)))]
    yield ["LAPACK's full SVD of it", shown(seconds(lambda: np.linalg.svd(Z, full_matrices=False)))]
    symmetric = (targets + targets.mT) / 2
    yield [
        "`joint_diagonalize`, 20 of 16 x 16",
        shown(seconds(lambda: lo.joint_diagonalize(symmetric))),
    ]


FIRST_RESULT = """
import numpy as np, liegroup_ode as lo
@lo.flow(manifold=lo.SpecialOrthogonal(), generator="spatial")
def spin(t, R, w):
    return lo.hat(np.cos(t) * R @ w + w)
lo.solve(spin, (0, 10), np.eye(3), args=(np.ones(3),))
"""


def cold() -> Rows:
    """Whole processes, from the start of Python."""
    yield ["process", "time"]
    with tempfile.TemporaryDirectory() as folder:

        def launch(*arguments: str, **variables: str) -> None:
            subprocess.run([sys.executable, *arguments], cwd=folder, env=os.environ | variables,
                           check=True, capture_output=True)  # fmt: skip

        for module in ("numba", "liegroup_ode"):
            yield [
                f"`import {module}`",
                shown(seconds(partial(launch, "-c", f"import {module}"), 2)),
            ]
        yield ["a new flow's first result", shown(seconds(partial(launch, "-c", FIRST_RESULT), 2))]

        def first_use() -> None:
            launch("-c", FIRST_RESULT, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder))

        yield ["the same on first use after installing", shown(seconds(first_use))]
        for study in ("compare", "convergence", "work-precision", "stability", "drift"):
            work = partial(launch, "-m", "liegroup_ode", study, "wh2")
            yield [f"`liegroup-ode {study} wh2`", shown(seconds(work))]
        noise = RNG.standard_normal((5, 8, 8))
        for command, data in ("svd", noise[0]), ("joint-diagonalize", noise @ noise.mT):
            np.save(f"{folder}/data.npy", data)
            work = partial(launch, "-m", "liegroup_ode", command, "data.npy")
            yield [f"`liegroup-ode {command}`, 8 x 8", shown(seconds(work))]


SECTIONS = {
    f.__name__: f for f in (sizes, tall, families, manifolds, features, calls, scaling, tools, cold)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    for name in parser.parse_args().sections or SECTIONS:
        if name not in SECTIONS:
            parser.error(f"there is no section {name!r}")
        print(f"\n## {name}\n\n{SECTIONS[name].__doc__}\n")
        with threadpool_limits(1, "blas"):
            for number, row in enumerate(SECTIONS[name]()):
                print(
                    "| "
                    + " | ".join(row)
                    + " |"
                    + ("\n" + "|---" * len(row) + "|") * (number == 0),
                    flush=True,
                )


if __name__ == "__main__":
    main()
