"""The commands `svd` and `joint-diagonalize`."""

import argparse
import io
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .matrix_files import read_matrices, read_matrix

FORMATS = ".npy, .npz, .mat, .mtx or CSV; FILE:NAME picks a variable"
SHOWN = 20  # lines of numbers in the terminal


def add_to(commands: Any) -> None:
    purpose = "leading singular values and vectors of a matrix, by a flow"
    svd = commands.add_parser("svd", help=purpose, description=f"Find the {purpose}.")
    svd.add_argument("file", metavar="FILE", help=FORMATS)
    svd.add_argument("-p", type=int, help="how many (default: all)")
    svd.set_defaults(run=_svd)

    purpose = "one orthogonal or unitary U that makes every U* A U nearly diagonal"
    joint = commands.add_parser("joint-diagonalize", help=purpose, description=f"Find {purpose}.")
    add = joint.add_argument
    add("files", metavar="FILE", nargs="+", help=f"square matrices or stacks of them: {FORMATS}")
    add("--criterion", choices=("off", "likelihood", "linear"), help="default: off")
    add("--method", choices=("jacobi", "flow", "two_phase"), help="default: jacobi")
    add("--weights", type=float, nargs="+", metavar="W", help="one for each matrix")
    add("--C", metavar="FILE", help="for the linear criterion: a row of weights for each matrix")
    joint.set_defaults(run=_joint_diagonalize)

    for command, tol in ((svd, "1e-12"), (joint, "1e-10")):
        command.add_argument("--tol", type=float, help=f"when to stop (default: {tol})")
        command.add_argument("--max-iterations", type=int, metavar="N", help="when to give up")
        command.add_argument("--out", metavar="DIR", type=Path, help="default: results/FILE")


def _folder(options: argparse.Namespace, file: str) -> Path:
    from ..analysis.saving import check_folder

    folder = options.out or Path("results", Path(file).stem)
    check_folder(folder)
    return folder


def _converged(decompose: Callable[..., Any], data: Any, given: dict[str, Any], names: str) -> Any:
    arguments = {name: given[name] for name in names.split() if given[name] is not None}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = decompose(data, **arguments)
    if not result.converged:
        raise RuntimeError(
            f"no convergence in {result.iterations} iterations (residual {result.residual:.1e}), "
            "so nothing was written; raise --max-iterations or --tol"
        )
    for warning in caught:
        warnings.warn(warning.message, stacklevel=1)
    return result


def _save(folder: Path, stem: str, result: Any, names: tuple[str, ...]) -> None:
    from ..analysis.saving import write_together

    arrays, archive = {name: getattr(result, name) for name in names}, io.BytesIO()
    np.savez(archive, **arrays)
    files = {f"{stem}.npz": archive.getvalue()}
    for name, array in arrays.items():
        rows = array.reshape(len(array), -1).tolist()
        lines = (",".join(repr(x).strip("()") for x in row) + "\n" for row in rows)
        files[f"{stem}-{name}.csv"] = "".join(lines).encode()
    write_together(folder, files)
    print(f"residual {result.residual:.1e} after {result.iterations} iterations")
    print(f"Wrote {folder / stem}.npz with {', '.join(names)}, and a CSV file of each.")


def _show(title: str, values: np.ndarray) -> None:
    print(title)
    for row in values.reshape(len(values), -1)[:SHOWN]:
        print("".join(f"  {x:16.10g}" for x in row[:6]) + "  ..." * (len(row) > 6))
    if len(values) > SHOWN:
        print(f"  ... and {len(values) - SHOWN} more")


def _svd(options: argparse.Namespace) -> int:
    from ..decompositions import svd

    folder = _folder(options, options.file)
    result = _converged(svd, read_matrix(options.file), vars(options), "p tol max_iterations")
    _show("singular values", result.s)
    _save(folder, "svd", result, ("U", "s", "Vh"))
    return 0


def _joint_diagonalize(options: argparse.Namespace) -> int:
    from ..decompositions import joint_diagonalize

    folder, stacks = _folder(options, options.files[0]), [read_matrices(x) for x in options.files]
    for file, stack in zip(options.files, stacks, strict=True):
        if (n := stack.shape[-1]) != (first := stacks[0].shape[-1]):
            raise ValueError(f"{file} is {n} x {n}, but {options.files[0]} is {first} x {first}")
    given = vars(options) | {"C": options.C and read_matrix(options.C)}
    names = "criterion method weights C tol max_iterations"
    result = _converged(joint_diagonalize, np.concatenate(stacks), given, names)
    _show("diagonals, a column for each matrix", result.diagonals.T)
    _save(folder, "joint", result, ("U", "diagonals"))
    return 0
