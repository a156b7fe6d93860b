"""Over which steps and horizons is Euler good enough for the SVD flows, and where do Lie-Euler
and Lie-Runge-Kutta pay? Section 4.3 of Fiori (2003) leaves that open.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from presentation import panels, parser, save, show

import liegroup_ode as lo
from liegroup_ode import diagnostics
from liegroup_ode.flows import hm_body, wh2

METHODS = ("euler", "lie_euler:cayley", "rk4", "rkmk4:cayley")
TRIALS = 16
SINGULAR_VALUES = np.array([5.2506, 3.5342, 1.6557])
W = np.eye(3, 8) * [[3.0], [2.0], [1.0]]
FRACTIONS = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 0.9, 1.1, 1.3, 1.5])  # of Euler's limit
PATH_END, END = 1.0, 20.0
TURNING, LONG_END, LONG_FRACTION = 0.1, 1000.0, 0.1


@lo.flow(manifold=(lo.Stiefel(), lo.Stiefel()))
def turning_wh2(t: float, y: Any, Z: np.ndarray, speed: float) -> Any:
    """WH2 on a matrix whose left singular vectors turn at this speed."""
    return wh2(t, y, np.cos(speed * t) * Z[0] + np.sin(speed * t) * Z[1])


@lo.flow(manifold=(lo.Orthogonal(), lo.Orthogonal()), generator="body")
def turning_hm(t: float, y: Any, Z: np.ndarray, speed: float) -> Any:
    """The same for HM in body form."""
    return hm_body(t, y, np.cos(speed * t) * Z[0] + np.sin(speed * t) * Z[1], W)


class Trials:
    """One flow on 8 x 3 matrices with the paper's singular values and random vectors."""

    def __init__(self, name: str) -> None:
        rng, is_hm = np.random.default_rng(0), name == "hm_body"
        U, V = (lo.Stiefel().random((TRIALS, *shape), rng) for shape in ((8, 6), (3, 3)))
        self.Z = np.stack([x * SINGULAR_VALUES @ V.mT for x in (U[..., :3], U[..., 3:])], axis=1)
        self.name, self.flow, self.p = name, turning_hm if is_hm else turning_wh2, 3 if is_hm else 2
        self.y0 = (np.eye(8), np.eye(3)) if is_hm else (np.eye(8, 2), np.eye(3, 2))
        self.limit = diagnostics.svd_step_limit(name, self.Z[0, 0], p=self.p)

    def run(self, method: str, dt: float, times: Any, speed: float = 0.0) -> lo.EnsembleSolution:
        """A trial that overflows has rows of NaN."""
        return lo.solve_ensemble(
            self.flow, (0, times[-1]), self.y0, args=(lo.Batch(self.Z), speed), method=method,
            dt=dt, t_eval=times, on_failure="return",
        )  # fmt: skip

    def value_errors(self, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        """The relative error of the sum of the singular values that the flow has found."""
        found = np.trace(A[..., : self.p].mT @ self.Z[:, 0] @ B, axis1=-2, axis2=-1)
        return np.abs(found / SINGULAR_VALUES[: self.p].sum() - 1)


def median(errors: np.ndarray) -> Any:
    """Over the trials, among which an overflow counts as the worst."""
    return np.median(np.where(np.isnan(errors), np.inf, errors), axis=0)


def step_rows(trials: Trials) -> list[dict[str, Any]]:
    exact = trials.run("rk4", trials.limit / 500, [PATH_END]).final[0]
    rows = []
    for method in METHODS:
        for fraction in FRACTIONS:
            runs = trials.run(method, fraction * trials.limit, [END])
            early = trials.run(method, fraction * trials.limit, [PATH_END]).final[0]
            with np.errstate(over="ignore", invalid="ignore"):
                rows.append({
                    "flow": trials.name, "method": method, "step / limit": fraction,
                    "path error": median(np.linalg.norm(early - exact, axis=(1, 2))),
                    "value error": median(trials.value_errors(*runs.final)),
                    "final defect": median(diagnostics.orthonormality(runs.final[0])),
                    "overflows": int((~runs.success).sum()),
                })  # fmt: skip
    return rows


def horizon_table(trials: Trials) -> pd.DataFrame:
    """The defect while the flow follows a matrix that never comes to rest."""
    times, dt = np.geomspace(0.1, LONG_END, 41), LONG_FRACTION * trials.limit
    defects = {method: median(trials.run(method, dt, times, TURNING).defect) for method in METHODS}
    return pd.DataFrame(defects, index=pd.Index(times, name="time"))


def draw(steps: pd.DataFrame, horizons: dict[str, pd.DataFrame], out: Path) -> None:
    figure, axes = panels(2, 3, f"Median of {TRIALS} trials; a curve ends where most overflow")
    for (path, value, drift), (name, horizon) in zip(axes, horizons.items(), strict=True):
        for method, marker in zip(METHODS, "os^v", strict=True):
            rows = steps.loc[name, method]
            for axis, column in ((path, "path error"), (value, "value error")):
                errors = rows[column].clip(lower=1e-16)
                axis.loglog(errors, marker=marker, markersize=4, fillstyle="none", label=method)
            drift.loglog(horizon[method])
        path.set(title=f"{name}: the path at t = {PATH_END:g}", ylabel="error of A")
        value.set(title=f"{name}: the singular values at t = {END:g}", ylabel="relative error")
        drift.set(title=f"{name}: following a turning Z", xlabel="time", ylabel="defect")
        for axis in (path, value):
            axis.set_xlabel("step / Euler's limit")
    axes[0, 0].legend(fontsize="small")
    save(figure, out, "step-size")


def main(out: Path) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    flows = [Trials(name) for name in ("wh2", "hm_body")]
    steps = pd.DataFrame([row for trials in flows for row in step_rows(trials)])
    steps = steps.set_index(["flow", "method", "step / limit"]).sort_index()
    horizons = {trials.name: horizon_table(trials) for trials in flows}
    print(*(f"Euler's step limit for {x.name}: {x.limit:.4g}" for x in flows), sep="\n")
    show("\nBy step", steps, digits=3)
    for name, table in horizons.items():
        show(f"Defect of {name} on a turning Z, at {LONG_FRACTION} of the limit", table[::10], 3)
    draw(steps, horizons, out)
    return steps, horizons


if __name__ == "__main__":
    main(parser(__doc__).parse_args().out)
