"""The table of docs/methods.md comes from the methods' records. Run this file to write it again."""

import re
from pathlib import Path

import liegroup_ode as lo
from liegroup_ode.methods.registry import _BUILT_IN

PAGE = Path(__file__).parent.parent / "docs" / "methods.md"
TABLE = re.compile(r"^\| Name \| Order \|.*?\n(?=\n)", re.S | re.M)
COLUMNS = ("Name", "Order", "Between steps", "Steps", "Keeps the manifold", "Source")


def row(method):
    steps = "fixed" if not method.adaptive else "either" if method.takes_dt else "adaptive"
    keeps = "yes" if method.keeps_manifold else "with `:project`" if method.takes_dt else "no"
    sources = (re.match(r"(.*?),? (\d{4})", text.strip()) for text in method.citation.split(";"))
    source = "; ".join(" ".join(match.groups()) for match in sources)
    return f"`{method.name}`", method.order, method.dense_order, steps, keeps, source


def current_page():
    rows = [COLUMNS, ["---"] * len(COLUMNS), *(row(lo.get_method(name)) for name in _BUILT_IN)]
    table = "".join(f"| {' | '.join(map(str, cells))} |\n" for cells in rows)
    page, count = TABLE.subn(table, PAGE.read_text(encoding="utf-8"))
    assert count == 1
    return page


def test_the_table_is_current():
    assert PAGE.read_text(encoding="utf-8") == current_page(), f"run python {__file__}"


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
