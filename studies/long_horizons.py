"""Follow the free rigid body for a billion steps under each family of methods.

    python studies/long_horizons.py [--steps 1e9] [--out results]

Each run keeps a checkpoint, so the script can be stopped and started again.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import liegroup_ode as lo

DT = 0.01
# The implicit method costs the most for each step, so it runs for a tenth of them.
METHODS = {"rk4": 1.0, "rkmk4": 1.0, "cf4": 1.0, "gauss4": 0.1}


def follow(method: str, steps: float, out: Path) -> lo.Solution:
    body = lo.problems.rigid_body().replace(t_span=(0, steps * DT))
    checkpoint = out / f"{method}_{steps:.0e}.npz"
    return body.solve(method=method, dt=DT, save="log", save_states=False, checkpoint=checkpoint)


def draw(runs: list[lo.Solution], path: Path) -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    for run in runs:
        assert run.peak_defect is not None and run.peak_drift is not None
        for axis, peaks in (left, run.peak_defect), (right, run.peak_drift["energy"]):
            axis.loglog(run.t[1:] / DT, np.maximum.accumulate(peaks)[1:], label=run.method)
    steps = np.array([1e3, runs[0].stats.steps])
    for axis, label in (left, "peak defect of R"), (right, "peak error of the energy"):
        axis.loglog(steps, 2e-19 * np.sqrt(steps), "k:", label="slope 1/2")
        axis.set(xlabel="steps", ylabel=label, ylim=(1e-18, None))
        axis.grid(alpha=0.3)
    left.legend()
    figure.savefig(path, dpi=110)


def main(steps: float, out: Path) -> list[lo.Solution]:
    out.mkdir(parents=True, exist_ok=True)
    runs = [follow(method, share * steps, out) for method, share in METHODS.items()]
    for run in runs:
        early = run.peak_defect[run.t <= run.t_final / 10].max()
        print(
            f"{run.method:7} {run.stats.steps:.0e} steps: defect {run.max_defect:.1e} "
            f"({early:.1e} after a tenth), energy error {run.max_drift['energy']:.1e}"
        )
    draw(runs, out / "long_horizons.png")
    return runs


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=float, default=1e9)
    parser.add_argument("--out", type=Path, default=Path("results"))
    main(**vars(parser.parse_args()))
