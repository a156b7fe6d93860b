"""The result of a study: its data, and the ways to show it."""

import math
import os
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from ..methods import Method
from ..options import positive
from . import drawing, reports, tables
from .subject import Subject

ACCURACY, DEFECT = 1e-6, 1e-10  # the default goal of a recommendation


@dataclass(repr=False, eq=False)
class Study:
    """What `compare`, `convergence`, `work_precision`, `stability` and `drift` return.

    Attributes
    ----------
    frame : DataFrame
        The measurements. A run that failed is a row, with its status and message.
    summary : DataFrame
        The conclusions, indexed by method (for `drift`, by method and quantity).
    tables : dict of DataFrame
        Further data, such as the curves behind the figures.
    recommendation : str
    notes : list of str
        What else was found, and what limits the results.
    settings : dict
        What is needed to repeat the study.
    panels : dict
        The parts of the figure, by name.
    """

    kind: str
    settings: dict[str, Any]
    frame: pd.DataFrame
    summary: pd.DataFrame
    recommendation: str
    notes: list[str] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    panels: dict[str, drawing.Panel] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return f"{self.kind.replace('_', '-').capitalize()}: {self.settings['problem']}"

    def plot(self, ax: Any = None, panel: str | None = None) -> Any:
        """Draw the study, and return the matplotlib Figure.

        Parameters
        ----------
        ax : Axes, optional
            Draw one panel here. By default a new figure holds them all.
        panel : str, optional
            A key of `panels`; with `ax`, the first by default.
        """
        if panel is not None and panel not in self.panels:
            raise ValueError(f"panel must be one of {', '.join(self.panels)}, not {panel!r}")
        if ax is not None:
            self.panels[panel or next(iter(self.panels))](ax)
            if ax.get_legend_handles_labels()[0]:
                ax.legend(fontsize="small", frameon=False)
            return ax.figure
        from matplotlib import pyplot

        panels = {panel: self.panels[panel]} if panel else self.panels
        figure = pyplot.figure(figsize=drawing.figure_size(len(panels)), layout="constrained")
        drawing.lay_out(figure, panels, self.title)
        return figure

    def to_latex(self) -> str:
        """The summary as a LaTeX table, for the booktabs package."""
        return tables.as_latex(self.summary)

    def report(self, folder: str | os.PathLike[str]) -> Path:
        """Write an HTML page, with CSV, LaTeX, PNG and PDF files beside it; return its path."""
        return reports.report([self], folder)

    def __repr__(self) -> str:
        remarks = [textwrap.fill(text, 100) for text in (*self.notes, self.recommendation)]
        return "\n\n".join([self.title, tables.as_text(self.summary), "\n".join(remarks)])

    def _repr_html_(self) -> str:
        return reports.findings(self)


def settings_of(subject: Subject, methods: list[Method], **more: Any) -> dict[str, Any]:
    problem = subject.problem
    return {
        "problem": problem.name,
        "flow": repr(problem.flow),
        "t_span": problem.t_span,
        "y0": reports.describe(problem.y0),
        "args": reports.describe(problem.args),
        "methods": ", ".join(method.name for method in methods),
        "dt": subject.dt,
    } | more


def failure_notes(frame: pd.DataFrame, statuses: tuple[str, ...]) -> list[str]:
    failed = frame[frame["status"].isin(statuses)].drop_duplicates("method")
    return [f"{row.method} {row.status}: {row.message}." for row in failed.itertuples()]


@dataclass(frozen=True)
class Goal:
    """The error and the defect that a recommended run must stay under."""

    accuracy: float
    defect: float

    def __post_init__(self) -> None:
        positive("accuracy", self.accuracy)
        positive("defect", self.defect, infinite=True)

    def met(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame[(frame["error"] <= self.accuracy) & (frame["max_defect"] <= self.defect)]

    def advice(self, frame: pd.DataFrame, cost: str, curved: bool) -> str:
        """Name the cheapest of the runs that met the goal."""
        goal = f"an error under {self.accuracy:g}"
        goal += f" and a defect under {self.defect:g}" if curved else ""
        met, finished = self.met(frame), frame[frame["error"].notna()]
        if finished.empty:
            return "No run finished, so there is nothing to recommend. Try smaller steps."
        if met.empty:
            miss = (finished[["error", "max_defect"]] / [self.accuracy, self.defect]).max(axis=1)
            nearest = _described(finished.loc[miss.idxmin()], cost, curved)
            return f"No run had {goal}; try finer settings. The nearest was {nearest}."
        best = _described(met.loc[met[cost].idxmin()], cost, curved)
        return f"For {goal}, the cheapest run was {best}."


def _described(row: Any, cost: str, curved: bool) -> str:
    setting = f"rtol = {row['rtol']:g}" if math.isnan(row["dt"]) else f"dt = {row['dt']:.4g}"
    spent = f"{1e3 * row[cost]:,.2f} ms" if cost == "seconds" else f"{row[cost]:,.0f} {cost}"
    defect = f", defect {row['max_defect']:.1e}" if curved else ""
    return f"{row['method']} with {setting} (error {row['error']:.1e}{defect}, {spent})"
