"""What all figures share: a look for each method, and the layout of panels."""

import math
import zlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

Panel = Callable[[Any], None]  # draws on a matplotlib Axes

# The first seven are those of Okabe and Ito, which colour-blind readers can tell apart.
_COLOURS = {
    "euler": "#d55e00", "rk4": "#e69f00", "rk4:project": "#cc79a7", "lie_euler": "#56b4e9",
    "rkmk4": "#0072b2", "rkmk45": "#009e73", "scipy:RK45": "#000000", "rkmk4:cayley": "#332288",
    "heun": "#882255", "dop853": "#999933", "rk45": "#8c564b", "gauss4": "#117733",
    "rkmk2": "#44aa99", "cf4": "#6699cc",
}  # fmt: skip
_SPARE = ("#aa4499", "#777777", "#e7298a", "#66a61e", "#7570b3", "#a6761d", "#17becf", "#b2182b")
_MARKERS = "osD^vP<>X"
PANEL_INCHES = (4.6, 3.4)
CEILING = 1e3  # a run that blows up leaves the panel


def colour(method: str) -> str:
    """The same in every figure. Other methods than the usual take the least used spare colour."""
    if method not in _COLOURS:
        first = zlib.crc32(method.encode()) % len(_SPARE)
        _COLOURS[method] = min(_SPARE[first:] + _SPARE[:first], key=list(_COLOURS.values()).count)
    return _COLOURS[method]


def plain(text: str) -> str:
    """Text that matplotlib neither reads as mathematics nor leaves out of a legend."""
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def look(method: str, markers: bool = False) -> dict[str, Any]:
    style = {"color": colour(method), "label": plain(method), "linewidth": 1.4}
    marker = _MARKERS[list(_COLOURS).index(method) % len(_MARKERS)]
    return style | ({"marker": marker, "markersize": 3.5} if markers else {})


def curves(
    frame: pd.DataFrame, x: str, y: str, labels: tuple[str, str], log_x: bool = True,
    markers: bool = True,
) -> Panel:  # fmt: skip
    """A panel with a line for each method, on a logarithmic y axis."""

    def draw(ax: Any) -> None:
        shown = frame[(frame[y] > 0) & (frame[y] < 1e100) & np.isfinite(frame[x])]
        for method, rows in shown.groupby("method", sort=False):
            ax.plot(rows[x], rows[y], **look(str(method), markers or len(rows) == 1))
        if len(shown):
            ax.set(xscale="log" if log_x else "linear", yscale="log")
            if shown[y].min() < CEILING < shown[y].max():
                ax.set_ylim(shown[y].min() / 3, CEILING)
        else:
            ax.text(0.5, 0.5, "nothing above zero", ha="center", transform=ax.transAxes)
        ax.set(xlabel=plain(labels[0]), ylabel=plain(labels[1]))
        ax.grid(alpha=0.25, linewidth=0.6)

    return draw


def figure_size(count: int) -> tuple[float, float]:
    rows, columns = _grid(count)
    return max(PANEL_INCHES[0] * columns, 6.4), PANEL_INCHES[1] * rows + 0.6


def _grid(count: int) -> tuple[int, int]:
    columns = 2 if count == 4 else min(count, 3)
    return math.ceil(count / columns), columns


def lay_out(figure: Any, panels: Mapping[str, Panel], title: str) -> None:
    """All the panels, above one legend."""
    entries: dict[str, Any] = {}
    for i, draw in enumerate(panels.values()):
        ax = figure.add_subplot(*_grid(len(panels)), i + 1)
        draw(ax)
        ax.spines[["top", "right"]].set_visible(False)
        handles, labels = ax.get_legend_handles_labels()
        entries = entries | dict(zip(labels, handles, strict=True)) | entries
    figure.suptitle(plain(title))
    if entries:
        columns = min(len(entries), (4, 7, 8)[_grid(len(panels))[1] - 1])
        figure.legend(
            entries.values(), entries, loc="outside lower center", ncols=columns, frameon=False
        )
