"""Cut the text of a table into rows of cells, without its comments and margins."""

import csv
import re

from .matrix_cells import CELL_ERROR, Row, is_number, looks_like_data

WHITESPACE = " "
# In order of preference: the comma is late because it can also be a decimal mark.
SEPARATORS = ("\t", ";", "|", ",", WHITESPACE)
_COMMENT = re.compile(rf'\s*"?(?!{CELL_ERROR})[#%]|"?sep=."?$')
_END_COMMENT = re.compile(rf"^([-+\d\s.,;()eEij]+?)(?:(?!{CELL_ERROR})#|\s%\s*[A-Za-z]).*")
_GAP_IN_COMPLEX = re.compile(r" ([-+]) +(?=[\d.,]+(?:[eE][-+]?\d+)?[ij])")


def refuse_structured_text(text: str) -> None:
    """These formats keep their layout in comments, so they would parse as a wrong matrix."""
    if text.startswith("%%MatrixMarket"):
        raise ValueError("this is a Matrix Market file; rename it to end in .mtx")
    if text.startswith("# Created by Octave") and (
        text.count("# name:") > 1 or re.search("# ndims:|# type: .*(sparse|diagonal|range)", text)
    ):
        raise ValueError("Octave text that is not one full matrix; use save -v7 and a .mat file")
    if "\0" in text:
        raise ValueError("not UTF-8 text (it has NUL bytes); save it as CSV UTF-8")


def lines_and_comments(text: str) -> tuple[list[tuple[int, str]], list[tuple[int, str]]]:
    lines, comments = [], []
    pending = ""
    text = text.replace("\u2212", "-").replace("\r\n", "\n").replace("\r", "\n")
    for number, line in enumerate(text.split("\n"), start=1):
        if not pending:
            start = number
        line, pending = pending + line, ""
        if _COMMENT.match(line):
            comments.append((number, line))
        elif '"' in line and line.count('"') % 2 and re.search(r'(^|[,;\t])"[^"]*$', line):
            pending = line + " "  # a heading wrapped inside its cell
        elif line.strip(" \u00a0"):
            if "#" in line or "%" in line:
                line = _END_COMMENT.sub(r"\1", line)
            lines.append((number, line))
    if pending:
        raise ValueError(f"the quote opened on line {start} is never closed")
    return lines, comments


def split_row(number: int, line: str, separator: str) -> Row:
    bare = line if separator == ";" else line.rstrip(" ;")  # MATLAB's end of a row
    if "i" in bare or "j" in bare:
        bare = _GAP_IN_COMPLEX.sub(r"\1", bare)
    if separator == WHITESPACE:
        bare = bare.replace("\t", " ").strip()
    try:
        cells = next(csv.reader([bare], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # one enormous cell: a wide row tried with the wrong separator
        cells = [bare]
    return Row(number, line, list(map(str.strip, cells)))


def choose_separator(sample: list[str]) -> str:
    """The separator that leaves the most numbers and the least debris."""

    def score(separator: str) -> int:
        rows = [split_row(0, line[:2000], separator).cells for line in sample]
        return sum(
            1 if is_number(cell) else -1
            for cells in rows
            if any(map(looks_like_data, cells))
            for column, cell in enumerate(cells)
            if cell and (column > 0 or looks_like_data(cell))
        )

    candidates = [mark for mark in SEPARATORS if any(mark in line for line in sample)]
    return max(candidates, key=score, default=WHITESPACE)


def without_margins(rows: list[Row]) -> list[Row]:
    """Drop the empty rows below the table and the empty columns to its left."""
    while rows and not any(rows[-1].cells):
        rows.pop()
    wide = [row.cells for row in rows if len(row.cells) - row.cells.count("") > 1]
    margin = min((next(i for i, cell in enumerate(cells) if cell) for cells in wide), default=0)
    return [
        row if any(row.cells[:margin]) else row._replace(cells=row.cells[margin:]) for row in rows
    ]
