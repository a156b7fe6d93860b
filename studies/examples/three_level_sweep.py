"""A three-level ladder driven by a sampled pulse, swept over 10,000 detunings."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import liegroup_ode as lo

COUPLING = np.array([[0, 1, 0], [1, 0, np.sqrt(2)], [0, np.sqrt(2), 0]]) / 2
NUMBER, ANHARMONICITY = np.diag([0.0, 1, 2]), np.diag([0.0, 0, -2])
TIMES = np.linspace(0, 10, 101)
ENVELOPE = np.sin(np.pi * TIMES / 10) ** 2 * np.pi / 5  # its area is pi


@lo.flow(manifold=lo.Sphere(), generator="spatial", linear=True)
def ladder(t: float, psi: np.ndarray, detuning: float, pulse: lo.Signal) -> np.ndarray:
    return -1j * (detuning * NUMBER + ANHARMONICITY + pulse(t) * COUPLING)


def main(out: Path, count: int = 10_000) -> np.ndarray:
    """Returns the final populations, a row for each detuning."""
    detunings, pulse = np.linspace(-3, 3, count), lo.Signal(TIMES, ENVELOPE, kind="hold")
    args = (lo.Batch(detunings), pulse)
    runs = lo.solve_ensemble(ladder, (0, 10), [1, 0, 0], args=args, method="magnus4", dt=0.1)
    populations = np.abs(runs.final) ** 2
    print(f"largest error of the norm: {runs.max_defect.max():.1e}")

    figure = Figure(figsize=(6, 3), layout="constrained")
    axis = figure.subplots()
    axis.plot(detunings, populations, label=[f"level {k}" for k in range(3)])
    axis.set(xlabel="detuning", ylabel="final population")
    axis.legend()
    out.mkdir(parents=True, exist_ok=True)
    figure.savefig(out / "three_level_sweep.png")
    return populations


if __name__ == "__main__":
    main(Path("results"))
