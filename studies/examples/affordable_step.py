"""Which step can WH2 afford under Euler, RK4 and Lie-Euler?"""

from pathlib import Path

import pandas as pd

import liegroup_ode as lo


def main(out: Path) -> pd.DataFrame:
    """Returns the local limit, predicted and measured, and the limit from the paper's start."""
    study = lo.analysis.stability(lo.problems.wh2(), ["euler", "rk4", "lie_euler"])
    study.report(out)
    print(study.summary[["predicted", "measured", "from_start"]])
    return study.summary


if __name__ == "__main__":
    main(Path("results/affordable_step"))
