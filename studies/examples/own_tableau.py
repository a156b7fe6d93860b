"""A new tableau as a Lie method on the heavy top: its order, its cost and its drift."""

from pathlib import Path

import liegroup_ode as lo

# Kutta's 3/8 rule.
THREE_EIGHTHS = lo.Tableau(
    a=[[1 / 3], [-1 / 3, 1], [1, -1, 1]], b=[1 / 8, 3 / 8, 3 / 8, 1 / 8], c=None, order=4
)


def main(out: Path, rivals: tuple[str, ...] = ("rk4", "cf4"), horizon: float = 1e4) -> float:
    """Writes a report of each study, and the table of orders in LaTeX. Returns the order."""
    top = lo.problems.heavy_top().replace(t_span=(0, 5))
    methods = [lo.RKMK(THREE_EIGHTHS, name="rkmk 3/8"), *rivals]
    orders = lo.analysis.convergence(top, methods)
    orders.report(out)
    (out / "orders.tex").write_text(orders.to_latex())
    lo.analysis.work_precision(top, methods).report(out)
    lo.analysis.drift(top, methods, horizon=horizon).report(out)
    print(orders.summary)
    return orders.summary["order"].iloc[0]


if __name__ == "__main__":
    main(Path("results/own_tableau"))
