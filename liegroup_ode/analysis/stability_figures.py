"""The panels of a stability study."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from .drawing import Panel, colour, plain
from .equilibria import Spectrum

VERDICTS = {"right": ("o", "#009e73"), "wrong": ("s", "#e69f00"), "diverged": ("x", "#b2182b")}


def _verdicts(ax: Any, rows: pd.DataFrame, heights: Any) -> None:
    for verdict, (marker, shade) in VERDICTS.items():
        chosen = rows["status"].replace("failed", "diverged") == verdict
        if chosen.any():
            ax.plot(rows["dt"][chosen], heights[chosen], marker, c=shade, ms=4, label=verdict)
    ax.set(xscale="log", xlabel="step")
    ax.tick_params(axis="x", which="minor", labelbottom=False)


def steps_panel(frame: pd.DataFrame, summary: pd.DataFrame) -> Panel:
    def draw(ax: Any) -> None:
        _verdicts(ax, frame, frame["method"].map(summary.index.get_loc))
        places, limits = np.arange(len(summary)), summary["predicted"].to_numpy()
        known = np.isfinite(limits) & (limits > 0)
        if known.any():
            ax.plot(limits[known], places[known], "k|", ms=18, label="predicted local limit")
        ax.set_yticks(places, [plain(name) for name in summary.index])
        ax.set(ylim=(len(summary) - 0.5, -0.5), title="Runs from the start")

    return draw


def region_panel(
    method: str, factor: Callable[[Any], np.ndarray], spectrum: Spectrum, dt: float, reach: float
) -> Panel:
    """`reach` is the length of the real stability interval."""

    def draw(ax: Any) -> None:
        width = 1.15 * max(reach if reach < 20 else 4.0, dt * spectrum.radius)
        x, y = np.linspace(-1.3 * width, 0.5 * width, 160), np.linspace(-width, width, 160)
        size = np.nan_to_num(abs(factor(x + 1j * y[:, None])), nan=2.0).clip(max=2.0)
        ax.contourf(x, y, size, [0, 1], colors=[colour(method)], alpha=0.2)
        ax.contour(x, y, size, [1], colors=[colour(method)], linewidths=1.4)
        for modes, name, style in zip(spectrum, ("along", "across"), ("k.", "r+"), strict=True):
            label = f"modes {name} the manifold" if len(spectrum.across) else "modes"
            if len(modes):
                ax.plot(dt * modes.real, dt * modes.imag, style, ms=6, label=label)
        ax.axhline(0, color="0.7", linewidth=0.6, zorder=0)
        ax.axvline(0, color="0.7", linewidth=0.6, zorder=0)
        ax.set(xlabel=r"Re $h\lambda$", ylabel=r"Im $h\lambda$", aspect="equal")
        ax.set_title(plain(f"{method} at h = {dt:.4g}"))

    return draw


def map_panel(grid: pd.DataFrame, method: str, parameter: str) -> Panel:
    def draw(ax: Any) -> None:
        rows = grid[grid["method"] == method]
        _verdicts(ax, rows, rows["value"])
        values = rows["value"]
        if values.min() > 0 and values.max() > 30 * values.min():
            ax.set_yscale("log")
        elif values.nunique() <= 10:
            ax.set_yticks(values.unique())
        ax.set(ylabel=plain(parameter), title=plain(f"{method} over {parameter}"))

    return draw
