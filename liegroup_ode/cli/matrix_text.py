"""Parse CSV or plain text into a matrix.

A row or column is left out only when it cannot be data, and where two readings are plausible
the error says how to choose one. docs/matrix-files.md lists the rules.
"""

import cmath
import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

WHITESPACE = " "
# In order of preference: the comma is late because it can also be a decimal mark.
SEPARATORS = ("\t", ";", "|", ",", WHITESPACE)
INDEX_NAMES = {"", "index", "id", "row", "unnamed: 0"}
SUMMARY_LABELS = {"total", "totals", "grand total", "sum", "mean", "average"}

# Spreadsheet errors start with "#" too, and their rows must not vanish as comments.
_CELL_ERROR = r"#(?:N/A|NV\b|NAME\?|[A-Z/0]+!|#+(?:[,;\t]|$))"
_COMMENT = re.compile(rf'\s*"?(?!{_CELL_ERROR})[#%]|"?sep=."?$')
_END_COMMENT = re.compile(rf"^([-+\d\s.,;()eEij]+?)(?:(?!{_CELL_ERROR})#|\s%\s*[A-Za-z]).*")
_MISSING = re.compile(rf"{_CELL_ERROR}|(?:NA|N/A|n/a|NULL|null|None|<NA>|\?|-+)$")
_DATE_OR_TIME = re.compile(r"\d{4}[-/Q]\d|\d+[-.]\d+[-.]\d{4}|\d+/\d+/\d|\d+:\d\d")
_STARTS_AS_NUMBER = re.compile(r"[-+.,(\['$€£\s]*\d|-?[A-Za-z][.,]\d")
_WORD = re.compile(r"[^\W\d_]{2}")
_GAP_IN_COMPLEX = re.compile(r" ([-+]) +(?=[\d.,]+(?:[eE][-+]?\d+)?[ij])")
_GAP_IN_THOUSANDS = re.compile(r"(?<=\d)[\u00a0\u202f\u2009'’](?=\d{3}(?!\d))")
_GROUPED_BY = {
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}


class Row(NamedTuple):
    line: int
    text: str
    cells: list[str]


def parse_matrix(text: str) -> np.ndarray:
    """The finite float64 or complex128 matrix in `text`, or a ValueError that names the line."""
    _refuse_structured_text(text)
    lines, comments = _lines_and_comments(text)
    separator = _choose_separator([line for _, line in lines[-10:]])
    rows = _without_margins([_split(number, line, separator) for number, line in lines])
    headings, body = _split_off_headings(rows, separator)
    header = _column_names(headings, body, separator)
    _check_rectangular(body, header)
    if _has_row_labels(body, header):
        _check_no_labelled_row_skipped(body, headings, header, comments, separator)
        _check_no_total_row(body[-1])
        body = [row._replace(cells=row.cells[1:]) for row in body]
    else:
        _check_first_column_is_data(body, header)
    if header is None and _starts_with_numbered_header(body):
        body = body[1:]
    _check_one_column_or_two(body, headings)
    return _to_array(body, _decimal_mark(body, separator))


# Lines and cells


def _refuse_structured_text(text: str) -> None:
    """These formats keep their layout in comments, so they would parse as a wrong matrix."""
    if text.startswith("%%MatrixMarket"):
        raise ValueError("this is a Matrix Market file; rename it to end in .mtx")
    if text.startswith("# Created by Octave") and (
        text.count("# name:") > 1 or re.search("# ndims:|# type: .*(sparse|diagonal|range)", text)
    ):
        raise ValueError("Octave text that is not one full matrix; use save -v7 and a .mat file")
    if "\0" in text:
        raise ValueError("not UTF-8 text (it has NUL bytes); save it as CSV UTF-8")


def _lines_and_comments(text: str) -> tuple[list[tuple[int, str]], list[tuple[int, str]]]:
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


def _split(number: int, line: str, separator: str) -> Row:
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


def _choose_separator(sample: list[str]) -> str:
    """The separator that leaves the most numbers and the least debris."""

    def score(separator: str) -> int:
        rows = [_split(0, line[:2000], separator).cells for line in sample]
        return sum(
            1 if _is_number(cell) else -1
            for cells in rows
            if any(map(_looks_like_data, cells))
            for column, cell in enumerate(cells)
            if cell and (column > 0 or _looks_like_data(cell))
        )

    candidates = [mark for mark in SEPARATORS if any(mark in line for line in sample)]
    return max(candidates, key=score, default=WHITESPACE)


def _without_margins(rows: list[Row]) -> list[Row]:
    """Drop the empty rows below the table and the empty columns to its left."""
    while rows and not any(rows[-1].cells):
        rows.pop()
    wide = [row.cells for row in rows if len(row.cells) - row.cells.count("") > 1]
    margin = min((next(i for i, cell in enumerate(cells) if cell) for cells in wide), default=0)
    return [
        row if any(row.cells[:margin]) else row._replace(cells=row.cells[margin:]) for row in rows
    ]


def _filled_width(row: Row) -> int:
    """The number of cells, not counting trailing separators."""
    width = len(row.cells)
    while width and not row.cells[width - 1]:
        width -= 1
    return width


def _show(cell: str) -> str:
    return repr(cell if len(cell) <= 40 else cell[:37] + "...")


# Titles, headers and labels


def _is_number(cell: str) -> bool:
    return _to_number(cell, ".") is not None or _to_number(cell, ",") is not None


def _looks_like_data(cell: str) -> bool:
    """True of numbers, and of mistyped or missing ones, which must not pass for names."""
    if _is_number(cell) or _MISSING.match(cell):
        return True
    return bool(_STARTS_AS_NUMBER.match(cell)) and not (
        _WORD.search(cell) or _DATE_OR_TIME.match(cell)
    )


def _is_name(cell: str) -> bool:
    return bool(cell) and not _looks_like_data(cell)


def _counts_from(start: int, cells: list[str]) -> bool:
    return all(cell == str(count) for count, cell in enumerate(cells, start))


def _first_column(rows: list[Row]) -> list[str]:
    return [row.cells[0] if row.cells else "" for row in rows]


def _all_decimals(rows: list[Row], first_column: int = 0) -> bool:
    """Whether no entry is a bare integer, as in every table of floats that pandas writes."""
    return not any(cell.lstrip("-").isdigit() for row in rows for cell in row.cells[first_column:])


def _split_off_headings(rows: list[Row], separator: str) -> tuple[list[Row], list[Row]]:
    """The title and header rows, and the data rows below them."""
    for start, row in enumerate(rows):
        if any(map(_looks_like_data, row.cells)) and not _is_title(row, rows[-1]):
            start += _is_numeric_header(row, rows[start + 1 :], separator)
            return [row for row in rows[:start] if any(row.cells)], rows[start:]
    example = f" (line {rows[-1].line} is {_show(rows[-1].text)})" if rows else ""
    raise ValueError(f"no rows of numbers{example}")


def _is_title(row: Row, last: Row) -> bool:
    """Whether a row with a number in it, such as "Run 5", does not fit the table as data."""
    if not (_is_name(row.cells[0]) and _WORD.search(row.cells[0])):
        return False
    words, numbers = sum(map(_is_name, row.cells)), sum(map(_looks_like_data, row.cells))
    if words < numbers or _filled_width(last) in (len(row.cells), _filled_width(row)):
        return False
    # Above labelled rows, "Run 5" may be a short row, and "New York 1 2" a whole one.
    return not _is_name(last.cells[0]) or (words > 1 and numbers < _filled_width(last) - 1)


def _is_numeric_header(row: Row, below: list[Row], separator: str) -> bool:
    """Whether `row` is an empty corner and column numbers, as in pandas' ",0,1,2"."""
    names = row.cells[: _filled_width(row)]
    if not below:
        return False
    if separator == WHITESPACE and row.text[0].isspace() and len(names) < len(below[0].cells):
        names = ["", *names]
    corner, *names = names
    if corner.lower() not in INDEX_NAMES or not all(name.isdecimal() for name in names):
        return False
    labels = _first_column(below)
    if all(map(_is_name, labels)):
        return names == sorted(set(names), key=int)
    return any(_counts_from(n, names) and _counts_from(n, labels) for n in (0, 1)) or (
        _counts_from(0, names) and _all_decimals(below, 1)
    )


def _first_column_is_labels(body: list[Row]) -> bool:
    labels = _first_column(body)
    if all(map(_is_name, labels)) or _counts_from(0, labels) or _counts_from(1, labels):
        return True
    return all(map(str.isdecimal, labels)) and _all_decimals(body, 1)


def _column_names(headings: list[Row], body: list[Row], separator: str) -> Row | None:
    """The heading that names the columns, with an empty name over a column of labels."""
    width = max(map(_filled_width, body))
    for row in reversed(headings):
        count = _filled_width(row)
        if count == width:
            return row
        # R quotes its names and pandas indents them; neither names the column of labels.
        is_prose = separator == WHITESPACE or (", " in row.text and ", " not in body[0].text)
        if count == width - 1 and row.text[0] in ' "' and (count > 1 or separator == WHITESPACE):
            if _first_column_is_labels(body):
                return row._replace(cells=["", *row.cells])
            is_prose = False
        if count > 1 and not is_prose and not (count == width - 1 and _is_name(body[0].cells[0])):
            raise ValueError(
                f"line {row.line} names {count} columns but the rows below have {width} values; "
                "correct it, or start it with # if it is a title"
            )
    return None


def _check_rectangular(body: list[Row], header: Row | None) -> None:
    """Trim trailing separators in place, and refuse empty, short and long rows."""
    width = _filled_width(header or body[0])
    for row in body:
        count = _filled_width(row)
        if count == 0:
            raise ValueError(f"line {row.line} is a row of empty cells; fill it in or delete it")
        if count > width and len(body[0].cells) >= count:
            raise ValueError(f"line {body[0].line}: an empty cell in column {width + 1}")
        if count > width or len(row.cells) < width:
            raise ValueError(
                f"line {row.line} ({_show(row.text)}) has {count} values "
                f"but line {(header or body[0]).line} has {width}"
            )
    for row in body:
        del row.cells[width:]


def _has_row_labels(body: list[Row], header: Row | None) -> bool:
    if len(body[0].cells) == 1:
        return False
    if header is not None and header.cells[0].lower() in INDEX_NAMES:
        return True
    return all(map(_is_name, _first_column(body)))


def _check_no_labelled_row_skipped(
    body: list[Row],
    headings: list[Row],
    header: Row | None,
    comments: list[tuple[int, str]],
    separator: str,
) -> None:
    """Among labelled rows, "a,," is not plainly a title, nor "#1,2,3" a comment."""
    width = len(body[0].cells)
    for row in headings:
        below_header = header is None or row.line > header.line
        if below_header and _filled_width(row) == 1 and len(row.cells) >= width:
            raise ValueError(
                f"line {row.line}: {_show(row.cells[0])} has only empty cells; "
                "fill them in, or start the line with # if it is a title"
            )
    for number, line in comments:
        label, *cells = _split(number, line, separator).cells
        if len(label) > 1 and len(cells) == width - 1 and all(map(_is_number, cells)):
            raise ValueError(
                f"line {number}: {_show(label)} may be a row label or start a comment; "
                "rename the row or delete the line"
            )


def _check_no_total_row(last: Row) -> None:
    if last.cells[0].lower().rstrip(":") in SUMMARY_LABELS:
        raise ValueError(
            f"line {last.line}: {_show(last.cells[0])} looks like a summary of the rows above; "
            "delete the row, or rename it if it is data"
        )


def _check_first_column_is_data(body: list[Row], header: Row | None) -> None:
    """Refuse a first column that may be an index with nothing above it to say so."""
    height, width = len(body), len(body[0].cells)
    if height < 2 or width < 2:
        return
    column = _first_column(body)
    if _counts_from(0, column):
        doubtful = height != width or _all_decimals(body, 1)
    else:
        doubtful = header is not None and _counts_from(1, column) and _all_decimals(body, 1)
    if doubtful:
        raise ValueError(
            f"line {body[0].line}: the first column ({column[0]}, {column[1]}, ...) may be row "
            f"numbers or data; delete it or head it 'index', or write {column[0]}.0 if it is data"
        )


def _starts_with_numbered_header(body: list[Row]) -> bool:
    """Whether the first row is pandas' "0,1,2"; an error if it could as well be data."""
    first, below = body[0].cells, body[1:]
    years = len(first) > 1 and re.fullmatch(r"(19|20)\d\d", first[0])
    if not below or not _counts_from(int(first[0]) if years else 0, first):
        return False
    square = len(body) == len(first)
    mirrored = [cell.lstrip("-") for cell in _first_column(body)] == first  # symmetric or skew
    if square and (len(first) == 2 or mirrored):
        return False
    if len(first) == 1 and not _all_decimals(below):
        return False
    if len(first) > 1 and not square and not years and _all_decimals(below):
        return True
    raise ValueError(
        f"line {body[0].line}: {_show(body[0].text)} may be a header or data; "
        f"delete the line if it is a header, or write {first[0]}.0 if it is data"
    )


# Numbers


def _check_one_column_or_two(body: list[Row], headings: list[Row]) -> None:
    """Lines such as "1,5" are two integers, unless something suggests a decimal comma."""
    if not all(re.fullmatch(r"-?\d+,\d+;?", row.text) for row in body):
        return
    one_name = bool(headings) and len(headings[-1].cells) == 1
    for row in body:
        if one_name or re.search(r"^-0,|,0\d|;", row.text):
            raise ValueError(
                f"line {row.line}: {_show(row.text)} may be one number or two; "
                "write a decimal point for one, or a space after the comma for two"
            )


def _cells_with(mark: str, body: list[Row]) -> Iterator[tuple[int, str]]:
    for row in body:
        if mark in "".join(row.cells):
            yield from ((row.line, cell) for cell in row.cells if mark in cell and _is_number(cell))


def _decimal_mark(body: list[Row], separator: str) -> str:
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
            f"line {comma[0]} has {_show(comma[1])} and line {point[0]} has {_show(point[1])}; "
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
        f"line {example[0]}: the {mark!r} in {_show(example[1])} may mark decimals or thousands; "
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


def _to_array(body: list[Row], decimal: str) -> np.ndarray:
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
        raise ValueError(f"line {row.line}: {_show(cell)} is not a number{hint}")
    if not cmath.isfinite(value):
        raise ValueError(f"line {row.line}: {_show(cell)} is not a finite number")
    return value
