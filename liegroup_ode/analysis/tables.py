"""A frame as text, HTML, LaTeX and CSV. Whatever a user named stays plain text in each."""

import html
import math
from typing import Any

import pandas as pd

MISSING = "-"
COUNTS = ("steps", "evaluations", "declared", "points")
_LATEX = {char: "\\" + char for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}",
}  # fmt: skip


def _cell(column: str, value: Any) -> str:
    if not isinstance(value, float):
        return "".join(char if char.isprintable() else " " for char in str(value))
    if math.isnan(value):
        return MISSING
    if column in COUNTS:
        return f"{value:.0f}"
    return f"{value:.4g}" if value == 0 or 1e-3 <= abs(value) < 1e4 else f"{value:.2e}"


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.reset_index(drop=frame.index.names == [None])


def _columns(frame: pd.DataFrame) -> list[tuple[bool, list[str]]]:
    """Whether it holds numbers, and its heading and cells, for each column that says anything."""
    columns = []
    for name, values in _flat(frame).items():
        cells = [_cell(str(name), value) for value in values.tolist()]
        if set(cells) - {MISSING, ""}:
            columns.append((values.dtype.kind in "fiu", [_cell("", name), *cells]))
    return columns


def as_text(frame: pd.DataFrame) -> str:
    padded = [
        [(cell.rjust if numeric else cell.ljust)(max(map(len, cells))) for cell in cells]
        for numeric, cells in _columns(frame)
    ]
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))


def as_html(frame: pd.DataFrame) -> str:
    def tagged(tag: str, numeric: bool, cell: str) -> str:
        style = ' class="number"' if numeric else ""
        return f"<{tag}{style}>{html.escape(cell)}</{tag}>"

    columns = [
        [tagged("td" if i else "th", numeric, cell) for i, cell in enumerate(cells)]
        for numeric, cells in _columns(frame)
    ]
    rows = "\n".join(f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True))
    return f'<div class="scroll"><table>\n{rows}\n</table></div>'


def as_latex(frame: pd.DataFrame) -> str:
    def typeset(cell: str, numeric: bool) -> str:
        if not numeric:
            return "".join(_LATEX.get(char, char) for char in cell)
        mantissa, _, power = cell.replace("inf", r"\infty").partition("e")
        if power:
            return rf"${mantissa} \times 10^{{{int(power)}}}$"
        return "--" if cell == MISSING else f"${mantissa}$"

    found = _columns(frame)
    columns = [[typeset(x, numeric and i > 0) for i, x in enumerate(xs)] for numeric, xs in found]
    head, *body = (" & ".join(row) + r" \\" for row in zip(*columns, strict=True))
    alignment = "".join("r" if numeric else "l" for numeric, _ in found)
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", head, r"\midrule", *body]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def as_csv(frame: pd.DataFrame) -> str:
    def inert(value: Any) -> Any:
        """A spreadsheet would run text that starts like a formula."""
        is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if is_formula else value

    table = _flat(frame)
    texts = {name: x.map(inert) for name, x in table.items() if x.dtype.kind not in "fiub"}
    return table.assign(**texts).rename(columns=inert).to_csv(index=False, lineterminator="\n")
