"""Studies as one self-contained HTML page, with their data and figures beside it."""

import base64
import hashlib
import io
import os
import platform
from collections.abc import Iterable
from datetime import UTC, datetime
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import __version__
from . import drawing, tables
from .saving import write_together

if TYPE_CHECKING:
    from .study import Study

LIBRARIES = ("numpy", "scipy", "numba", "llvmlite", "pandas", "matplotlib")
LISTED_ENTRIES = 100  # a larger array is described by its hash
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff; margin: 2rem auto;
       max-width: 72rem; padding: 0 1rem }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #d5dae1 }
img { max-width: 100%; margin: 1rem 0 }
.advice { background: #edf5fb; border-left: 4px solid #0072b2; padding: .7rem 1rem }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-size: .88rem; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem; text-align: left; border-bottom: 1px solid #e3e7ec;
         white-space: nowrap }
.number { text-align: right }
summary { cursor: pointer; color: #005a8e }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .15rem 1rem; font-size: .88rem }
dt { font-weight: 600 }
dd { margin: 0; overflow-wrap: anywhere }
"""


def describe(value: Any) -> str:
    """An input in full if it is small, and otherwise well enough to recognise it."""
    if type(value) is tuple:
        return f"({', '.join(map(describe, value))})"
    if not isinstance(value, np.ndarray):
        return f"{value!r:.200}"
    if value.size <= LISTED_ENTRIES:
        return repr(value.tolist())
    digest = hashlib.sha256(value.tobytes()).hexdigest()[:16]
    return f"<{value.dtype} array of shape {value.shape}, SHA-256 {digest}>"


def _definitions(entries: dict[str, Any]) -> str:
    rows = (f"<dt>{escape(k)}</dt><dd>{escape(str(value))}</dd>" for k, value in entries.items())
    return f"<dl>{''.join(rows)}</dl>"


def _folded(title: str, content: str) -> str:
    return f"<details><summary>{escape(title)}</summary>{content}</details>"


def findings(study: "Study") -> str:
    notes = "".join(f"<p>{escape(note)}</p>" for note in study.notes)
    advice = f'<p class="advice">{escape(study.recommendation)}</p>'
    return advice + tables.as_html(study.summary) + notes


def _section(study: "Study", png: bytes) -> str:
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    width = round(110 * drawing.figure_size(len(study.panels))[0])
    caption = f"{study.title} ({', '.join(study.panels)})"
    image = f'<img width="{width}" alt="{escape(caption)}" src="{source}">'
    runs = "" if study.kind == "drift" else _folded("Every run", tables.as_html(study.frame))
    settings = _folded("Settings", _definitions(study.settings))
    return f"<h2>{escape(study.title)}</h2>\n{findings(study)}\n{image}\n{runs}\n{settings}"


def _page(title: str, sections: list[str]) -> str:
    versions = {"liegroup_ode": __version__, "Python": platform.python_version()}
    versions |= {name: version(name) for name in LIBRARIES}
    versions["machine"] = f"{platform.platform()}, {os.cpu_count()} cores"
    versions["written"] = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
    return "\n".join([
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title>\n<style>{STYLE}</style>\n<h1>{escape(title)}</h1>",
        *sections, "<h2>Versions</h2>", _definitions(versions), "</html>\n",
    ])  # fmt: skip


def _figures(study: "Study") -> dict[str, bytes]:
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=drawing.figure_size(len(study.panels)), layout="constrained")
    drawing.lay_out(figure, study.panels, study.title)
    images = {}
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # journals refuse the default, Type 3
        for form in ("png", "pdf"):
            buffer = io.BytesIO()
            figure.savefig(buffer, format=form, dpi=200)
            figure.set_layout_engine("none")  # once is enough, and it is most of the time
            images[form] = buffer.getvalue()
    return images


def report(studies: "Iterable[Study] | Study", folder: str | os.PathLike[str]) -> Path:
    """Write one HTML page for several studies, with the CSV, LaTeX, PNG and PDF files of each.

    Earlier files of the same names are replaced only once all the new ones are complete.

    Parameters
    ----------
    studies : Study, or a list of them
    folder : str or path
        It is made if need be.

    Returns
    -------
    Path
        The page: ``report.html``, or for one study its kind, as in ``compare.html``.
    """
    studies = list(studies) if isinstance(studies, Iterable) else [studies]
    if not studies:
        raise ValueError("studies must hold at least one study")
    files: dict[str, bytes] = {}
    sections, kinds = [], [study.kind for study in studies]
    for i, study in enumerate(studies):
        stem = study.kind.replace("_", "-") + (f"-{i + 1}" if kinds.count(study.kind) > 1 else "")
        frames = {"": study.frame, "-summary": study.summary}
        frames |= {f"-{name}": frame for name, frame in study.tables.items()}
        files |= {f"{stem}{end}.csv": tables.as_csv(x).encode() for end, x in frames.items()}
        files |= {f"{stem}.{form}": image for form, image in _figures(study).items()}
        files[f"{stem}.tex"] = study.to_latex().encode()
        sections.append(_section(study, files[f"{stem}.png"]))
    problems = ", ".join(dict.fromkeys(study.settings["problem"] for study in studies))
    page = f"{stem}.html" if len(studies) == 1 else "report.html"
    files[page] = _page(f"Integration methods on {problems}", sections).encode()
    write_together(Path(folder), files)
    return Path(folder) / page
