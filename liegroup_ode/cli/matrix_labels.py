"""Tell a text table's titles, header and row labels from its data, or refuse to guess."""

import re

from .matrix_cells import WORD, Row, filled_width, is_name, is_number, looks_like_data, quoted
from .matrix_rows import WHITESPACE, split_row

INDEX_NAMES = {"", "index", "id", "row", "unnamed: 0"}
SUMMARY_LABELS = {"total", "totals", "grand total", "sum", "mean", "average"}


def _counts_from(start: int, cells: list[str]) -> bool:
    return all(cell == str(count) for count, cell in enumerate(cells, start))


def _first_column(rows: list[Row]) -> list[str]:
    return [row.cells[0] if row.cells else "" for row in rows]


def _all_decimals(rows: list[Row], first_column: int = 0) -> bool:
    """Whether no entry is a bare integer, as in every table of floats that pandas writes."""
    return not any(cell.lstrip("-").isdigit() for row in rows for cell in row.cells[first_column:])


def split_off_headings(rows: list[Row], separator: str) -> tuple[list[Row], list[Row]]:
    """The title and header rows, and the data rows below them."""
    for start, row in enumerate(rows):
        if any(map(looks_like_data, row.cells)) and not _is_title(row, rows[-1]):
            start += _is_numeric_header(row, rows[start + 1 :], separator)
            return [row for row in rows[:start] if any(row.cells)], rows[start:]
    example = f" (line {rows[-1].line} is {quoted(rows[-1].text)})" if rows else ""
    raise ValueError(f"no rows of numbers{example}")


def _is_title(row: Row, last: Row) -> bool:
    """Whether a row with a number in it, such as "Run 5", does not fit the table as data."""
    if not (is_name(row.cells[0]) and WORD.search(row.cells[0])):
        return False
    words, numbers = sum(map(is_name, row.cells)), sum(map(looks_like_data, row.cells))
    if words < numbers or filled_width(last) in (len(row.cells), filled_width(row)):
        return False
    # Above labelled rows, "Run 5" may be a short row, and "New York 1 2" a whole one.
    return not is_name(last.cells[0]) or (words > 1 and numbers < filled_width(last) - 1)


def _is_numeric_header(row: Row, below: list[Row], separator: str) -> bool:
    """Whether `row` is an empty corner and column numbers, as in pandas' ",0,1,2"."""
    names = row.cells[: filled_width(row)]
    if not below:
        return False
    if separator == WHITESPACE and row.text[0].isspace() and len(names) < len(below[0].cells):
        names = ["", *names]
    corner, *names = names
    if corner.lower() not in INDEX_NAMES or not all(name.isdecimal() for name in names):
        return False
    labels = _first_column(below)
    if all(map(is_name, labels)):
        return names == sorted(set(names), key=int)
    return any(_counts_from(n, names) and _counts_from(n, labels) for n in (0, 1)) or (
        _counts_from(0, names) and _all_decimals(below, 1)
    )


def _first_column_is_labels(body: list[Row]) -> bool:
    labels = _first_column(body)
    if all(map(is_name, labels)) or _counts_from(0, labels) or _counts_from(1, labels):
        return True
    return all(map(str.isdecimal, labels)) and _all_decimals(body, 1)


def column_names(headings: list[Row], body: list[Row], separator: str) -> Row | None:
    """The heading that names the columns, with an empty name over a column of labels."""
    width = max(map(filled_width, body))
    for row in reversed(headings):
        count = filled_width(row)
        if count == width:
            return row
        # R quotes its names and pandas indents them; neither names the column of labels.
        is_prose = separator == WHITESPACE or (", " in row.text and ", " not in body[0].text)
        if count == width - 1 and row.text[0] in ' "' and (count > 1 or separator == WHITESPACE):
            if _first_column_is_labels(body):
                return row._replace(cells=["", *row.cells])
            is_prose = False
        if count > 1 and not is_prose and not (count == width - 1 and is_name(body[0].cells[0])):
            raise ValueError(
                f"line {row.line} names {count} columns but the rows below have {width} values; "
                "correct it, or start it with # if it is a title"
            )
    return None


def check_rectangular(body: list[Row], header: Row | None) -> None:
    """Trim trailing separators in place, and refuse empty, short and long rows."""
    width = filled_width(header or body[0])
    for row in body:
        count = filled_width(row)
        if count == 0:
            raise ValueError(f"line {row.line} is a row of empty cells; fill it in or delete it")
        if count > width and len(body[0].cells) >= count:
            raise ValueError(f"line {body[0].line}: an empty cell in column {width + 1}")
        if count > width or len(row.cells) < width:
            raise ValueError(
                f"line {row.line} ({quoted(row.text)}) has {count} values "
                f"but line {(header or body[0]).line} has {width}"
            )
    for row in body:
        del row.cells[width:]


def has_row_labels(body: list[Row], header: Row | None) -> bool:
    if len(body[0].cells) == 1:
        return False
    if header is not None and header.cells[0].lower() in INDEX_NAMES:
        return True
    return all(map(is_name, _first_column(body)))


def check_no_labelled_row_skipped(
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
        if below_header and filled_width(row) == 1 and len(row.cells) >= width:
            raise ValueError(
                f"line {row.line}: {quoted(row.cells[0])} has only empty cells; "
                "fill them in, or start the line with # if it is a title"
            )
    for number, line in comments:
        label, *cells = split_row(number, line, separator).cells
        if len(label) > 1 and len(cells) == width - 1 and all(map(is_number, cells)):
            raise ValueError(
                f"line {number}: {quoted(label)} may be a row label or start a comment; "
                "rename the row or delete the line"
            )


def check_no_total_row(last: Row) -> None:
    if last.cells[0].lower().rstrip(":") in SUMMARY_LABELS:
        raise ValueError(
            f"line {last.line}: {quoted(last.cells[0])} looks like a summary of the rows above; "
            "delete the row, or rename it if it is data"
        )


def check_first_column_is_data(body: list[Row], header: Row | None) -> None:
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


def starts_with_numbered_header(body: list[Row]) -> bool:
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
        f"line {body[0].line}: {quoted(body[0].text)} may be a header or data; "
        f"delete the line if it is a header, or write {first[0]}.0 if it is data"
    )


def check_one_column_or_two(body: list[Row], headings: list[Row]) -> None:
    """Lines such as "1,5" are two integers, unless something suggests a decimal comma."""
    if not all(re.fullmatch(r"-?\d+,\d+;?", row.text) for row in body):
        return
    one_name = bool(headings) and len(headings[-1].cells) == 1
    for row in body:
        if one_name or re.search(r"^-0,|,0\d|;", row.text):
            raise ValueError(
                f"line {row.line}: {quoted(row.text)} may be one number or two; "
                "write a decimal point for one, or a space after the comma for two"
            )
