"""Redraw Figs. 1 to 4 of Hori and Manton, and print what each flow does on their two problems."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from presentation import panels, parser, save, show

import liegroup_ode as lo
from liegroup_ode import diagnostics

# Figure -> its criterion, and the arguments of that.
FIGURES: dict[int, tuple[str, dict[str, Any]]] = {
    1: ("off", {}),
    2: ("likelihood", {}),
    3: ("linear", {"C": [[1, 2, 3, 4, 5], [5, 4, 3, 2, 1]]}),
    4: ("linear", {"C": [[1, 2, 3, 4, 14], [14, 13, 12, 11, 1]]}),
}
ROTATIONS = 10


def figure_rows(number: int, out: Path) -> list[dict[str, Any]]:
    """Draw one figure. Each problem's diagonalizer is I, so d(U, I) is the error of U."""
    criterion, options = FIGURES[number]
    detail = "".join(f", $C_{k}$ = diag{tuple(c)}" for k, c in enumerate(options.get("C", []), 1))
    figure, (left, right) = panels(1, 2, f"Fig. {number}: {criterion} criterion{detail}")
    rows = []
    for name, color in (("A", "C0"), ("B", "C1")):
        problem = getattr(lo.problems, f"jd_{criterion}")(name, **options)
        setting = np.eye(5), problem.args[0], criterion
        point = diagnostics.critical_point(*setting, **options)
        row = {"figure": number, "problem": name, "min H": point.sensitivity}
        row |= {"max H": point.curvatures[-1]}
        row |= {"step limit": diagnostics.joint_step_limit(*setting, **options)}
        times = np.linspace(0, problem.t_span[1], 101)
        for method, label, style in (("rkmk4", "", "-"), ("euler", ", Euler", ":")):
            sol = problem.solve(method=method, dt=problem.dt, t_eval=times)
            off, distance = sol.observed["off"], diagnostics.distance_from_identity(sol.y)
            left.semilogy(times, off, style, color=color, label=f"Problem {name}{label}")
            right.semilogy(times, distance, style, color=color)
            row |= {f"off{label}": off[-1], f"d{label}": distance[-1]}
        rows.append(row)
    left.set(xlabel="time", ylabel="off criterion")
    right.set(xlabel="time", ylabel="d(U, I)")
    left.legend(fontsize="small")
    save(figure, out, f"hori-manton-{number}")
    return rows


def iteration_counts() -> pd.DataFrame:
    """The median iterations of each method, from the identity, on the problems turned at random."""
    rotations, rows = lo.Orthogonal().random((ROTATIONS, 5, 5), 0), []
    for name in "AB":
        targets = lo.problems.jd_off(name).args[0]
        for method in ("flow", "two_phase", "jacobi"):
            for Q in rotations:
                found = lo.joint_diagonalize(
                    Q @ targets @ Q.T, method=method, start=np.eye(5), tol=1e-8
                )
                error = diagnostics.distance_from_identity(Q.T @ found.U, align=True)
                rows.append((name, method, found.iterations, error))
    table = pd.DataFrame(rows, columns=["problem", "method", "iterations", "error of U"])
    return table.groupby(["problem", "method"], sort=False).median()


def main(out: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows = [row for number in FIGURES for row in figure_rows(number, out)]
    table, counts = pd.DataFrame(rows).set_index(["figure", "problem"]), iteration_counts()
    show("The Hessian at U = I, and the final values", table, digits=4)
    show(f"Iterations to tol=1e-8, median of {ROTATIONS} random rotations", counts, digits=6)
    return table, counts


if __name__ == "__main__":
    main(parser(__doc__).parse_args().out)
