"""Solutions as files: NumPy's .npz with named arrays and no pickle. See docs/file-format.md."""

import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from .jit import Layout, Slot, layout_of
from .stepping.monitors import Measures, Peaks
from .stepping.records import LAST_ROW
from .version import __version__

FORMAT, VERSION = "liegroup_ode", 2
COUNTS = ("status", "rows", "steps", "rejected", "evaluations")

Arrays = dict[str, np.ndarray]


class Contents(NamedTuple):
    """What the rows of a run hold: see `stepping.output`."""

    flow: str
    method: str
    backend: str
    t_span: tuple[float, float]
    states: Layout
    measures: Layout
    peaks: Layout
    invariants: tuple[str, ...]
    observables: tuple[str, ...]
    event_count: int
    save_states: bool
    t_eval: np.ndarray | None


class Tables(NamedTuple):
    """The results of a run, or with a leading axis those of an ensemble."""

    contents: Contents
    summary: np.ndarray
    rows: np.ndarray | None
    events: np.ndarray | None
    seconds: tuple[float, float]  # of compiling, and of running
    detail: str


def _state_columns(contents: Contents, table: np.ndarray, prefix: str) -> Arrays:
    """Views of the time and the state, with which `table`'s last axis begins."""
    views = contents.states.views(table[..., 1 : 1 + contents.states.size])
    return {f"{prefix}t": table[..., 0]} | {f"{prefix}y/{i}": x for i, x in enumerate(views)}


def _row_columns(contents: Contents, rows: np.ndarray, prefix: str, states: bool) -> Arrays:
    end = rows.shape[-1] - contents.peaks.size
    names = [f"observed/{name}" for name in contents.invariants + contents.observables]
    views = contents.measures.views(rows[..., end - contents.measures.size : end])
    names.append("defect")
    if contents.peaks.size:
        names += ["peak_defect", *(f"peak_drift/{name}" for name in contents.invariants)]
        views += contents.peaks.views(rows[..., end:])
    head = _state_columns(contents, rows, prefix) if states else {f"{prefix}t": rows[..., 0]}
    return head | {prefix + name: view for name, view in zip(names, views, strict=True)}


def _columns(tables: Tables) -> Arrays:
    """Every number of the results, as named views. Writing and reading both go through them."""
    contents, summary, events = tables.contents, tables.summary, tables.events
    columns = {name: summary[..., i] for i, name in enumerate(COUNTS)}
    columns |= _row_columns(contents, summary[..., LAST_ROW:], "final/", True)
    if tables.rows is not None:
        columns |= _row_columns(contents, tables.rows, "", contents.save_states)
    if events is not None:
        columns |= {"events/member": events[:, 0], "events/index": events[:, 1]}
        columns |= _state_columns(contents, events[:, 2:], "events/")
    return columns


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """The file at `path` is at all times the whole old one or the whole new one."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"{path} cannot be written: there is no folder {path.parent}")
    partial = path.with_name(path.name + ".partial")
    try:
        with open(partial, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def write(tables: Tables, path: str | os.PathLike[str], extra: Arrays | None = None) -> None:
    contents = tables.contents
    about = {
        "format": FORMAT, "version": VERSION, "written_by": __version__,
        "flow": contents.flow, "method": contents.method, "backend": contents.backend,
        "t_span": contents.t_span, "parts": len(contents.states.slots),
        "state_is_tuple": isinstance(contents.states.tree, tuple),
        "invariants": contents.invariants, "observables": contents.observables,
        "events": contents.event_count, "save_states": contents.save_states,
        "compile_seconds": tables.seconds[0], "run_seconds": tables.seconds[1],
        "detail": tables.detail,
    }  # fmt: skip
    arrays: dict[str, Any] = {
        "about": np.array(json.dumps(about)),
        **_columns(tables),
        **(extra or {}),
    }
    if contents.t_eval is not None:
        arrays["t_eval"] = contents.t_eval
    with _replacing(Path(path)) as file:
        np.savez(file, **arrays)


def read(path: str | os.PathLike[str]) -> tuple[Tables, Arrays, int]:
    """The results in a file, the arrays that are not part of them, and the format's version."""
    with open(path, "rb") as file:
        try:
            with np.load(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            about = json.loads(str(arrays.pop("about")))
            if about["format"] != FORMAT:
                raise KeyError("format")
            if about["version"] <= VERSION:
                return _tables(about, arrays), arrays, about["version"]
        except (KeyError, ValueError, TypeError, EOFError, OSError, NotImplementedError,
                RuntimeError, zipfile.BadZipFile, zlib.error) as error:  # fmt: skip
            raise ValueError(f"{path} is damaged, or is not a file of liegroup_ode") from error
    raise ValueError(
        f"{path} has format version {about['version']}, and this release reads up to {VERSION}; "
        "upgrade liegroup_ode"
    )


def _tables(about: dict[str, Any], arrays: Arrays) -> Tables:
    """It takes its arrays out of `arrays`."""
    lead = arrays["status"].shape

    def slots(*names: str) -> tuple[Slot, ...]:
        finals = [arrays[f"final/{name}"] for name in names]
        return tuple(Slot(x.shape[len(lead) :], x.dtype.kind) for x in finals)

    parts = slots(*(f"y/{i}" for i in range(about["parts"])))
    invariants, observables = tuple(about["invariants"]), tuple(about["observables"])
    readings = (slots(*(f"observed/{x}" for x in names)) for names in (invariants, observables))
    monitored = "final/peak_defect" in arrays
    peaks = Peaks(Slot(), slots(*(f"peak_drift/{x}" for x in invariants))) if monitored else ()
    contents = Contents(
        about["flow"], about["method"], about["backend"], tuple(about["t_span"]),
        layout_of(parts if about["state_is_tuple"] else parts[0]),
        layout_of(Measures(None, *readings, defect=Slot())), layout_of(peaks),  # type: ignore[misc]
        invariants, observables, about["events"], about["save_states"], arrays.pop("t_eval", None),
    )  # fmt: skip
    size, tail = contents.states.size, contents.measures.size + contents.peaks.size
    summary, rows, events = np.empty((*lead, LAST_ROW + 1 + size + tail)), None, None
    if "t" in arrays:
        rows = np.empty((*arrays["t"].shape, 1 + size * contents.save_states + tail))
    if "events/t" in arrays:
        events = np.empty((len(arrays["events/t"]), 3 + size))
    seconds = about["compile_seconds"], about["run_seconds"]
    tables = Tables(contents, summary, rows, events, seconds, about["detail"])
    for name, view in _columns(tables).items():
        view[...] = arrays.pop(name)
    return tables
