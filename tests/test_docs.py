import doctest
import re
from pathlib import Path

import matplotlib
import pytest

import liegroup_ode as lo

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", list(filter(code_blocks, PAGES)), ids=lambda page: page.name)
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    registered = dict(lo.definition.REGISTRY)
    scope = {"__name__": "page"}
    try:
        for number, block in enumerate(code_blocks(page), 1):
            exec(compile(block, f"{page.name}, block {number}", "exec"), scope)
    finally:
        lo.definition.REGISTRY.clear()
        lo.definition.REGISTRY.update(registered)
    assert len(scope) > 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_public_names_have_docstrings_whose_examples_hold():
    public = {name: getattr(lo, name) for name in dir(lo)}
    assert [name for name, value in public.items() if not value.__doc__] == []
    assert doctest.testmod(lo.problem).failed == 0
