"""Read users' matrices from NumPy, MATLAB, Matrix Market and text files.

Every failure is a ValueError with a one-line message that starts with the file's name, or an
OSError if the file cannot be opened.
"""

import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from liegroup_ode.cli.matrix_text import parse_matrix

# A small sparse file can describe a matrix that would exhaust memory once it is dense.
MAX_DENSE_ENTRIES = 25_000_000
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xls", ".ods", ".numbers"}


def read_matrix(path: str) -> np.ndarray:
    """A finite, non-empty float64 or complex128 matrix; a 1-D array becomes a column.

    `FILE:NAME` picks a variable of a .npz or .mat file.
    """
    with _errors_naming(path):
        file, name = _split_variable_name(path)
        array = _dense(_only_one(_load(file, name), file))
        if array.ndim > 2:
            raise ValueError(f"expected a matrix, found a {_size(array)} array")
        return array if array.ndim == 2 else array.reshape(-1, 1)


def read_matrices(path: str) -> np.ndarray:
    """A K x n x n stack, from one square matrix, a 3-D array or several square variables."""
    with _errors_naming(path):
        file, name = _split_variable_name(path)
        variables = _load(file, name)
        # Vectors saved beside the matrices (weights, eigenvalues) are not part of the stack.
        matrices = {key: a for key, a in variables.items() if sum(n > 1 for n in a.shape) > 1}
        variables = matrices or variables
        shape, *other_shapes = {array.shape for array in variables.values()}
        if len(variables) > 1 and not other_shapes and len(shape) == 2 and shape[0] == shape[1]:
            return _stack_variables(variables)
        return _as_stack(_dense(_only_one(variables, file)), file.suffix.lower() == ".mat")


@contextmanager
def _errors_naming(subject: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{subject}: {error}") from error


@contextmanager
def _decoding(expected: str) -> Iterator[None]:
    """On a damaged file NumPy and SciPy raise anything from IndexError to zlib.error."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"cannot be read as {expected}: {' '.join(str(error).split())}") from error


def _split_variable_name(path: str) -> tuple[Path, str | None]:
    match = re.fullmatch(r"(.*\.(?:npz|mat)):([^/\\]*)", path, flags=re.IGNORECASE)
    return (Path(match[1]), match[2]) if match else (Path(path), None)


def _load(file: Path, name: str | None) -> dict[str, Any]:
    """The file's candidate arrays, dense or sparse, by name; there is at least one."""
    suffix = file.suffix.lower()
    content = file.read_bytes()
    if not content:
        raise ValueError("the file is empty")
    if suffix in WORKBOOK_SUFFIXES:
        raise ValueError("workbooks are not read; save the sheet as CSV UTF-8")
    if suffix in (".npy", ".npz"):
        return _candidates(_load_numpy(content), name)
    if suffix == ".mat":
        return _candidates(_load_matlab(content), name)
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError("not UTF-8 text; save it as CSV UTF-8, .npy, .npz or .mat") from error
    return {"matrix": _load_matrix_market(text) if suffix == ".mtx" else parse_matrix(text)}


def _load_numpy(content: bytes) -> dict[str, Any]:
    # NumPy calls anything else a pickle and suggests loading it unsafely.
    if not content.startswith((b"\x93NUMPY", b"PK")):
        raise ValueError("not written by numpy.save or numpy.savez (pickles are never loaded)")
    with _decoding("a NumPy file of numbers"):
        loaded = np.load(io.BytesIO(content), allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"array": loaded}
        if {"format", "shape", "data"} <= set(loaded):
            from scipy.sparse import load_npz

            return {"matrix": load_npz(io.BytesIO(content))}
        variables = {}
        for name in loaded:
            try:
                variables[name] = np.asarray(loaded[name])
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                variables[name] = np.array(None)  # stands in for the unread Python objects
        return variables


def _load_matlab(content: bytes) -> dict[str, Any]:
    from scipy.io import loadmat

    if content.startswith(b"MATLAB 7.3"):
        raise ValueError("MATLAB 7.3 (HDF5) files are not read; save it again with -v7")
    with _decoding("a binary MAT-file (save -v7)"):
        variables = loadmat(io.BytesIO(content), spmatrix=False)
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def _load_matrix_market(text: str) -> Any:
    from scipy.io import mminfo, mmread

    content = text.rstrip().encode() + b"\n"
    with _decoding("Matrix Market"):
        rows, columns, entries, layout, field, _ = mminfo(io.BytesIO(content))
    _check_dense_size((rows, columns))
    if entries > rows * columns:
        raise ValueError(f"{entries} entries are too many for a {rows} x {columns} matrix")
    # SciPy stops at the first character it does not expect, so it would read 1,5 as 1.
    number = r"[-+]?\d+" if "integer" in field else r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
    parts = [r"\d+"] * 2 * (layout == "coordinate")
    parts += [number] * {"pattern": 0, "complex": 2}.get(field, 1)
    entry = re.compile(r"\s+".join(parts))
    lines = [(n, line) for n, line in enumerate(map(str.strip, text.split("\n")), 1) if line]
    for n, line in [(n, line) for n, line in lines if line[0] != "%"][1:]:
        if not entry.fullmatch(line):
            raise ValueError(f"line {n}: {line[:60]!r} is not a finite '{layout} {field}' entry")
    with _decoding("Matrix Market"):
        return mmread(io.BytesIO(content), spmatrix=False)


def _candidates(variables: dict[str, Any], name: str | None) -> dict[str, Any]:
    if name is not None:
        if name not in variables:
            raise ValueError(f"no variable {name!r}; the file holds {_listing(variables)}")
        variables = {name: variables[name]}
    numeric = {key: array for key, array in variables.items() if _is_numeric(array)}
    if not numeric:
        raise ValueError(f"expected an array of numbers, found {_listing(variables)}")
    # Scalars saved beside a matrix are parameters.
    return {key: array for key, array in numeric.items() if math.prod(array.shape) > 1} or numeric


def _only_one(variables: dict[str, Any], file: Path) -> Any:
    name, *others = variables
    if others:
        raise ValueError(f"several arrays: {_listing(variables)}; pick one as in {file}:{name}")
    return variables[name]


def _is_numeric(array: Any) -> bool:
    return array.dtype.kind in "biufc"


def _size(array: Any) -> str:
    return " x ".join(map(str, array.shape)) or "scalar"


def _listing(variables: dict[str, Any]) -> str:
    described = [
        f"{name} ({_size(array) if _is_numeric(array) else 'text, cells, records or objects'})"
        for name, array in variables.items()
    ]
    return ", ".join(described) or "no variables"


def _check_dense_size(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_DENSE_ENTRIES:
        size = " x ".join(map(str, shape))
        raise ValueError(f"{size} is past the limit of {MAX_DENSE_ENTRIES:,} dense entries")


def _dense(array: Any) -> np.ndarray:
    if not isinstance(array, np.ndarray):
        _check_dense_size(array.shape)
        array = array.toarray()
    if array.size == 0:
        raise ValueError(f"the array is empty ({_size(array)})")
    array = np.ascontiguousarray(array, dtype=complex if array.dtype.kind == "c" else float)
    if not np.isfinite(array).all():
        index = np.argwhere(~np.isfinite(array))[0]
        position = ", ".join(map(str, index + 1))
        raise ValueError(f"entry ({position}), counting from 1, is {array[*index]}, not finite")
    return array


def _stack_variables(variables: dict[str, Any]) -> np.ndarray:
    if sparse := [array for array in variables.values() if not isinstance(array, np.ndarray)]:
        _check_dense_size((len(sparse), *sparse[0].shape))
    matrices = []
    for name, array in variables.items():
        with _errors_naming(f"variable {name}"):
            matrices.append(_dense(array))
    return np.stack(matrices)


def _as_stack(array: np.ndarray, from_matlab: bool) -> np.ndarray:
    stack = array[np.newaxis] if array.ndim == 2 else array
    if array.ndim == 3 and from_matlab:
        stack = np.ascontiguousarray(np.moveaxis(array, -1, 0))
    if stack.ndim == 3 and stack.shape[1] == stack.shape[2]:
        return stack
    layout = "n x n x K" if from_matlab else "K x n x n"
    reorder = "permute(A, [2 3 1])" if from_matlab else "numpy.moveaxis(A, -1, 0)"
    hint = f"; if it is stacked along the other end, save {reorder}" if array.ndim == 3 else ""
    raise ValueError(f"expected a square matrix or a stack {layout}, found {_size(array)}{hint}")
