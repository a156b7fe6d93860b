"""Redraw Figs. 1 to 5 of Fiori (2003), and print the paper's values beside ours."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from presentation import panels, parser, save, show

import liegroup_ode as lo
from liegroup_ode import diagnostics

TRIALS, STEPS = 100, 8000
SAVED_STEPS = np.arange(0, STEPS + 1, 50)
SUBSPACE_STEP = {"wh2": 0.005, "wh3": 0.005, "wh4": 0.006}
HM_STEP = 0.001

# Printed in sections 4.1 and 4.2.
PRINTED_A = [
    [0.4385, 0.4101, 0.1641],
    [0.0668, 0.3479, -0.1297],
    [0.2208, -0.2714, 0.2575],
    [0.2818, -0.0320, -0.3900],
    [0.0350, -0.1621, -0.0019],
    [-0.0955, -0.0248, -0.4195],
    [-0.3997, 0.3052, 0.1590],
    [-0.0695, 0.1261, -0.1906],
]
PRINTED_B = [
    [-0.0196, -0.5579, 0.2052],
    [-0.1994, 0.1046, -0.1263],
    [0.2354, 0.0735, 0.3370],
    [0.5947, -0.0994, -0.3394],
    [-0.0388, 0.2870, -0.1789],
    [0.2219, 0.2832, 0.4256],
]
PRINTED_PERCENT, PRINTED_DECIBELS = 97, -270
SINGULAR_VALUES = np.array([5.2506, 3.5342, 1.6557])
PRINTED_DIAGONAL = [5.2941, 3.5446, 1.6587]

Rows = dict[str, tuple[float, float]]  # quantity -> (the paper's value, ours)


@lo.method(order=1)
def staggered(f: Any, t: float, y: Any, h: float, Z: np.ndarray) -> Any:
    """Euler for WH3, but B sees the new A. This is what gives the printed A* and B*."""
    A, B = y
    S = A.T @ Z @ B
    T = S + S.T
    A = A + h * (Z @ B - A @ T)
    return A, B + h * (Z.T @ A - B @ T)


def euler_trials(flow: Any, y0: Any, args: tuple[Any, ...], h: float, steps: np.ndarray) -> Any:
    """A and B at these steps, with axes (step, trial, row, column)."""
    runs = lo.solve_ensemble(
        flow, (0, h * steps[-1]), y0, args=args, method="euler", dt=h, t_eval=h * steps,
        monitor=False, check_start=False,
    )  # fmt: skip
    return tuple(part.swapaxes(0, 1) for part in runs.y)


def subspace_trials(name: str, seed: int = 0, steps: np.ndarray = SAVED_STEPS) -> np.ndarray:
    """The subspace errors of A and B, with axes (which, step, trial)."""
    Z = np.random.default_rng(seed).standard_normal((TRIALS, 8, 6))
    problem = getattr(lo.problems, name)()
    A, B = euler_trials(problem.flow, problem.y0, (lo.Batch(Z),), SUBSPACE_STEP[name], steps)
    return np.array(diagnostics.subspace_errors(A, B, Z))


def percent_converged(errors: np.ndarray) -> float:
    return 100 * np.mean(diagnostics.decibels(errors[:, -1].max(axis=0)) < -50)


def draw_subspace(number: int, name: str, errors: np.ndarray) -> Figure:
    title = f"Fig. {number}: {name.upper()}, Euler with step {SUBSPACE_STEP[name]}, {TRIALS} trials"
    figure, axes = panels(2, 2, title)
    for (curve, histogram), frame, error in zip(axes.T, "AB", errors, strict=True):
        curve.plot(SAVED_STEPS, diagnostics.decibels(error.mean(axis=1)), label="mean")
        curve.plot(SAVED_STEPS, diagnostics.decibels(np.median(error, axis=1)), label="median")
        curve.set(xlabel="iteration", ylabel=f"subspace error of {frame} (dB)")
        curve.legend()
        histogram.hist(diagnostics.decibels(error[-1]), bins=np.arange(-320, 1, 10))
        histogram.axvline(-50, color="black", linestyle=":")
        histogram.set(xlabel=f"final error of {frame} (dB)", ylabel="trials")
    return figure


def printed_trial() -> Rows:
    h = SUBSPACE_STEP["wh3"]
    problem, rows = lo.problems.wh3().replace(t_span=(0, h * STEPS)), {}
    for name, method in (("Euler", "euler"), ("staggered", staggered)):
        A, B = problem.solve(method=method, dt=h, save="final").final
        misses = np.abs(np.vstack([A - PRINTED_A, B - PRINTED_B]))
        rows[f"WH3 {name}: entries of A*, B* within 1e-4"] = 42.0, np.sum(misses < 1e-4)
        rows[f"WH3 {name}: largest difference from them"] = np.nan, misses.max()
    error = max(diagnostics.subspace_errors(A, B, *problem.args))
    return rows | {"WH3 staggered: error (dB)": (PRINTED_DECIBELS, diagnostics.decibels(error))}


def hm_trials(changes: int, name: str = "hm_body") -> dict[str, np.ndarray]:
    """HM on matrices whose singular vectors are drawn anew so many times, at even intervals."""
    problem, rng = getattr(lo.problems, name)(), np.random.default_rng(0)
    y0, W = problem.y0, problem.args[1]
    steps, stretches = SAVED_STEPS[: len(SAVED_STEPS) // (changes + 1) + 1], []
    for done in range(changes + 1):
        U, V = (lo.Stiefel().random((TRIALS, rows, 3), rng) for rows in (8, 3))
        Z = U * SINGULAR_VALUES @ V.mT
        A, B = euler_trials(problem.flow, y0, (lo.Batch(Z), W), HM_STEP, steps)
        y0 = lo.Batch(A[-1]), lo.Batch(B[-1])
        stretches.append({
            "step": steps + done * steps[-1],
            "errors": np.stack(diagnostics.vector_errors(A, B, Z), axis=-1),
            "Phi": diagnostics.svd_criterion(A, B, Z, W),
            "optimum": np.broadcast_to(diagnostics.svd_optimum(Z, W), A.shape[:2]),
            "delta": diagnostics.off_diagonality(A, B, Z, W),
            "n": np.stack([diagnostics.orthonormality(x) for x in (A, B)], axis=-1),
            "diagonal": np.diagonal(A.mT @ Z @ B, 0, -2, -1),
        })  # fmt: skip
    return {key: np.concatenate([each[key] for each in stretches]) for key in stretches[0]}


def draw_hm(title: str, record: dict[str, np.ndarray]) -> Figure:
    figure, axes = panels(2, 2, f"{title}, Euler with step {HM_STEP}, mean of {TRIALS} trials")
    (errors, criterion), (delta, drift) = axes
    step = record["step"]
    for axis, key in ((errors, "errors"), (drift, "n")):
        axis.plot(step, record[key][..., 0].mean(axis=1), "-", label="A")
        axis.plot(step, record[key][..., 1].mean(axis=1), "--", label="B")
        axis.legend()
    criterion.plot(step, record["Phi"].mean(axis=1), label="HM")
    criterion.plot(step, record["optimum"].mean(axis=1), "k:", label="optimum")
    criterion.legend()
    delta.semilogy(step, record["delta"].mean(axis=1))
    errors.set_yscale("log")
    labels = "vector error", r"criterion $\Phi$", r"off-diagonality $\delta$", "orthonormality n"
    for axis, label in zip(axes.flat, labels, strict=True):
        axis.set(xlabel="iteration", ylabel=label)
    return figure


def hm_rows(steady: dict[str, np.ndarray], changed: dict[str, np.ndarray]) -> Rows:
    """Medians, since a rare trial lingers near a saddle."""
    rows = {}
    ambient = np.median(hm_trials(0, "hm_ambient")["diagonal"][-1], axis=0)
    for i, value in enumerate(np.median(steady["diagonal"][-1], axis=0)):
        rows[f"HM body form: S{i + 1}{i + 1}"] = PRINTED_DIAGONAL[i], value
    for i, value in enumerate(ambient):
        rows[f"HM ambient form: singular value {i + 1}"] = SINGULAR_VALUES[i], value
    for label, record in (("HM body form", steady), ("HM after the change", changed)):
        rows[f"{label}: Phi"] = np.nan, np.median(record["Phi"][-1])
        rows[f"{label}: n(A)"] = np.nan, np.median(record["n"][-1, :, 0])
        rows[f"{label}: delta"] = np.nan, np.median(record["delta"][-1])
    return rows


def main(out: Path) -> pd.DataFrame:
    rows: Rows = {}
    for number, name in enumerate(SUBSPACE_STEP, 1):
        errors = subspace_trials(name)
        save(draw_subspace(number, name, errors), out, f"fiori-{number}")
        printed = PRINTED_PERCENT if name == "wh2" else np.nan
        rows[f"{name.upper()}: % of trials below -50 dB"] = printed, percent_converged(errors)
    batches = [subspace_trials("wh2", seed, SAVED_STEPS[-1:]) for seed in range(10)]
    percent = percent_converged(np.concatenate(batches, axis=-1))
    rows[f"WH2: the same over {len(batches) * TRIALS} trials"] = PRINTED_PERCENT, percent
    steady, changed = hm_trials(0), hm_trials(1)
    save(draw_hm("Fig. 4: HM", steady), out, "fiori-4")
    save(draw_hm("Fig. 5: HM with a sudden change of Z", changed), out, "fiori-5")
    rows |= printed_trial() | hm_rows(steady, changed)
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["paper", "ours"])
    show("Fiori (2003), section 4", table)
    return table


if __name__ == "__main__":
    main(parser(__doc__).parse_args().out)
