"""What a cell of a text table holds: a name, or a number in some convention."""

import cmath
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

# Spreadsheet errors start with "#" too, and their rows must not vanish as comments.
CELL_ERROR = r"#(?:N/A|NV\b|NAME\?|[A-Z/0]+!|#+(?:[,;\t]|$))"
_MISSING = re.compile(rf"{CELL_ERROR}|(?:NA|N/A|n/a|NULL|null|None|<NA>|\?|-+)$")
_DATE_OR_TIME = re.compile(r"\d{4}[-/Q]\d|\d+[-.]\d+[-.]\d{4}|\d+/\d+/\d|\d+:\d\d")
_STARTS_AS_NUMBER = re.compile(r"[-+.,(\['$€£\s]*\d|-?[A-Za-z][.,]\d")
WORD = re.compile(r"[^\W\d_]{2}")
_GAP_IN_THOUSANDS = re.compile(r"(?<=\d)[\u00a0\u202f\u2009'’](?=\d{3}(?!\d))")
_GROUPED_BY = {
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}


class Row(NamedTuple):
    line: int
    text: str
    cells: list[str]


def filled_width(row: Row) -> int:
    """The number of cells, not counting trailing separators."""
    width = len(row.cells)
    while width and not row.cells[width - 1]:
        width -= 1
    return width


def quoted(cell: str) -> str:
    return repr(cell if len(cell) <= 40 else cell[:37] + "...")


def is_number(cell: str) -> bool:
    return _to_number(cell, ".") is not None or _to_number(cell, ",") is not None


def looks_like_data(cell: str) -> bool:
    """True of numbers, and of mistyped or missing ones, which must not pass for names."""
    if is_number(cell) or _MISSING.match(cell):
        return True
    return bool(_STARTS_AS_NUMBER.match(cell)) and not (
        WORD.search(cell) or _DATE_OR_TIME.match(cell)
    )


def is_name(cell: str) -> bool:
    return bool(cell) and not looks_like_data(cell)


def _cells_with(mark: str, body: list[Row]) -> Iterator[tuple[int, str]]:
    for row in body:
        if mark in "".join(row.cells):
            yield from ((row.line, cell) for cell in row.cells if mark in cell and is_number(cell))


def decimal_mark(body: list[Row], separator: str) -> str:
    """The file's decimal mark, from a cell in which it cannot be grouping thousands."""
    comma = next(_cells_with(",", body), None)
    if comma is None and separator != ";":
        return "."
    point = next(_cells_with(".", body), None)
    if comma and point:
        for mark, other in (".,", ",."):
            with_both = (cell for _, cell in _cells_with(other, body) if mark in cell)
            if any(map(_GROUPED_BY[other].fullmatch, with_both)):
                return mark
        if separator == "," and _to_number(comma[1], ".") is not None:
            return "."
        raise ValueError(
            f"line {comma[0]} has {quoted(comma[1])} and line {point[0]} has {quoted(point[1])}; "
            "use one decimal mark, and no thousands separators"
        )
    if not (example := comma or point):
        return "."
    mark, other = ",." if comma else ".,"
    if not all(_GROUPED_BY[mark].fullmatch(cell) for _, cell in _cells_with(mark, body)):
        return mark
    if any(cell.count(mark) > 1 for _, cell in _cells_with(mark, body)):
        return other
    raise ValueError(
        f"line {example[0]}: the {mark!r} in {quoted(example[1])} may mark decimals or thousands; "
        f"write {example[1]}0 if decimals, or save without thousands separators"
    )


def _to_number(cell: str, decimal: str) -> complex | None:
    cell = _GAP_IN_THOUSANDS.sub("", cell)
    thousands = "," if decimal == "." else "."
    if thousands in cell and _GROUPED_BY[thousands].fullmatch(cell):
        cell = cell.replace(thousands, "")
    # Python would read 1_0 as 10, the accountant's negative (5) as 5, and the name j as 1j.
    if "_" in cell or cell in ("i", "j", "J") or (cell[:1] == "(" and cell[-2:-1] not in "ij"):
        return None
    cell = cell.replace(decimal, ".").replace("+-", "-").replace("D", "e")  # NumPy, Fortran
    try:
        return complex(cell.replace("i)", "j)") if cell[-1:] != "i" else cell[:-1] + "j")
    except ValueError:
        return None


def to_array(body: list[Row], decimal: str) -> np.ndarray:
    matrix = np.array([_row_values(row, decimal) for row in body])
    is_complex = np.iscomplexobj(matrix) and matrix.imag.any()
    return matrix if is_complex else np.ascontiguousarray(matrix.real)


def _row_values(row: Row, decimal: str) -> np.ndarray:
    # Plain real rows convert in one call; the others go cell by cell, to name the bad one.
    if "_" not in row.text and (decimal == "." or "." not in row.text):
        plain = row.cells if decimal == "." else [cell.replace(",", ".") for cell in row.cells]
        try:
            if np.isfinite(values := np.array(plain, dtype=float)).all():
                return values
        except ValueError:
            pass
    return np.array([_cell_value(row, column, decimal) for column in range(len(row.cells))])


def _cell_value(row: Row, column: int, decimal: str) -> complex:
    cell = row.cells[column]
    if not cell:
        raise ValueError(f"line {row.line}: an empty cell in column {column + 1} of the matrix")
    value = _to_number(cell, decimal)
    if value is None:
        hint = "; remove the brackets" if "[" in cell or "]" in cell else ""
        raise ValueError(f"line {row.line}: {quoted(cell)} is not a number{hint}")
    if not cmath.isfinite(value):
        raise ValueError(f"line {row.line}: {quoted(cell)} is not a finite number")
    return value
