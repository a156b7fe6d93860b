"""Parse CSV or plain text into a matrix.

A row or column is left out only when it cannot be data, and where two readings are plausible
the error says how to choose one. docs/matrix-files.md lists the rules.
"""

import numpy as np

from .matrix_cells import decimal_mark, to_array
from .matrix_labels import (
    check_first_column_is_data,
    check_no_labelled_row_skipped,
    check_no_total_row,
    check_one_column_or_two,
    check_rectangular,
    column_names,
    has_row_labels,
    split_off_headings,
    starts_with_numbered_header,
)
from .matrix_rows import (
    choose_separator,
    lines_and_comments,
    refuse_structured_text,
    split_row,
    without_margins,
)


def parse_matrix(text: str) -> np.ndarray:
    """The finite float64 or complex128 matrix in `text`, or a ValueError that names the line."""
    refuse_structured_text(text)
    lines, comments = lines_and_comments(text)
    separator = choose_separator([line for _, line in lines[-10:]])
    rows = without_margins([split_row(number, line, separator) for number, line in lines])
    headings, body = split_off_headings(rows, separator)
    header = column_names(headings, body, separator)
    check_rectangular(body, header)
    if has_row_labels(body, header):
        check_no_labelled_row_skipped(body, headings, header, comments, separator)
        check_no_total_row(body[-1])
        body = [row._replace(cells=row.cells[1:]) for row in body]
    else:
        check_first_column_is_data(body, header)
    if header is None and starts_with_numbered_header(body):
        body = body[1:]
    check_one_column_or_two(body, headings)
    return to_array(body, decimal_mark(body, separator))
