"""The `liegroup-ode` program: it picks the command, and turns errors into short messages."""

import argparse
import inspect
import os
import shlex
import sys
import traceback
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__, flows, problems
from ..methods import get_method, method_names
from . import decomposition_commands, study_commands

NAME = "liegroup-ode"
EXAMPLES = f"""examples:
  {NAME} compare wh2
  {NAME} compare wh2 --matrix Z.csv --set p=5
  {NAME} stability my_file.py:problem --methods euler,lie_euler
  {NAME} svd Z.npy -p 3

'{NAME} COMMAND --help' lists the options of a command."""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{NAME}: error: {message}\nSee '{self.prog} --help'.\n")


def _first_line(thing: Any) -> str:
    return (inspect.getdoc(thing) or "").partition("\n")[0]


def _method_line(name: str) -> str:
    method = get_method(name)
    steps = "adaptive" if method.adaptive else "fixed steps"
    return f"order {method.order}, {steps}" + ", keeps the manifold" * method.keeps_manifold


def _list(options: argparse.Namespace) -> int:
    listings = {
        "problems": {name: _first_line(getattr(problems, name)) for name in problems.names()},
        "methods": {name: _method_line(name) for name in method_names()},
        "flows": {name: _first_line(flows.get(name).py_func) for name in flows.names()},
    }
    for title in [options.what] if options.what else ["problems", "methods"]:
        width = max(map(len, listings[title]))
        print(f"{title}:")
        for name, text in listings[title].items():
            print(f"  {name:{width}}  {text}")
        if title == "methods":
            print("Add :exp or :cayley to lie_euler and rkmk*, or :project to a classical method.")
    return 0


def _parser() -> Parser:
    parser = Parser(
        prog=NAME,
        description="Study integrators for ODEs on Lie groups, and decompose matrices by flows.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"{NAME} {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    study_commands.add_to(commands)
    decomposition_commands.add_to(commands)
    listing = commands.add_parser("list", help="the problems, methods and flows of the catalogue")
    listing.add_argument("what", nargs="?", choices=("problems", "methods", "flows"))
    listing.set_defaults(run=_list)
    for command in commands.choices.values():
        command.add_argument("--traceback", action="store_true", help="show an error in full")
    return parser


def _explained(error: Exception, options: argparse.Namespace) -> str:
    """One line, with the place in the user's own file if the error arose there."""
    text = " ".join([*str(error).split(), *getattr(error, "__notes__", ())])
    if not isinstance(error, (ValueError, TypeError, OSError, RuntimeError)) or not text:
        text = f"{type(error).__name__}: {text}"
    file = getattr(options, "problem", "").rpartition(":")[0]
    frames = traceback.extract_tb(error.__traceback__)
    lines = [x.lineno for x in frames if file and x.filename == str(Path(file).resolve())]
    return f"{file}, line {lines[-1]}: {text}" if lines else text


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    print(f"{NAME}: warning: {message}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return the exit status."""
    try:
        options = _parser().parse_args(arguments)
    except SystemExit as stop:
        return int(stop.code or 0)
    options.command_line = shlex.join([NAME, *(sys.argv[1:] if arguments is None else arguments)])
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            status = options.run(options)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        print(f"{NAME}: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as under `| head`; Python would complain again when it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if options.traceback:
            raise
        print(f"{NAME}: error: {_explained(error, options)}", file=sys.stderr)
        return 1
