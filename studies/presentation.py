"""How the studies of the papers take their one option, and show their figures and tables."""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure


def parser(description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument("--out", type=Path, default=Path("results"), help="folder for the figures")
    return result


def panels(rows: int, columns: int, title: str, **options: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(4.2 * columns, 0.4 + 2.6 * rows), layout="constrained")
    figure.suptitle(title)
    return figure, figure.subplots(rows, columns, **options)


def save(figure: Figure, folder: Path, name: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / f"{name}.png", dpi=80)


def show(title: str, table: pd.DataFrame, digits: int = 5) -> None:
    text = table.to_string(float_format=f"{{:.{digits}g}}".format, na_rep="")
    print(f"{title}\n{text}\n")
