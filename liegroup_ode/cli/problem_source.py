"""From the PROBLEM of a command line to a `Problem`."""

import ast
import difflib
import importlib.util
import inspect
import sys
from pathlib import Path
from typing import Any

from .. import problems
from ..definition import Flow
from ..problem import Problem

USER_MODULE = "liegroup_ode_user_file"
# The parameter that --matrix fills, and whether it takes a stack.
MATRIX_PARAMETERS = {"Z": False, "matrix": False, "matrices": True}


def literal(text: str) -> Any:
    """A Python number, list or the like; anything else is a string."""
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError):
        return text


def _from_file(file: str, name: str) -> Any:
    path = Path(file).resolve()
    spec = importlib.util.spec_from_file_location(USER_MODULE, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise ValueError(f"there is no Python file {file}")
    sys.modules[USER_MODULE] = module = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the modules beside it
    spec.loader.exec_module(module)
    if not hasattr(module, name):
        found = [key for key, value in vars(module).items() if isinstance(value, Problem)]
        advice = f"; it has {', '.join(found)}" if found else ""
        raise ValueError(f"{file} defines no {name!r}{advice}")
    return getattr(module, name)


def _find(source: str) -> Any:
    file, colon, name = source.rpartition(":")
    if source.endswith(".py"):
        raise ValueError(f"name the problem in that file, as in {source}:problem")
    if colon:
        return _from_file(file, name)
    if source not in problems.names():
        close = difflib.get_close_matches(source.lower().replace("-", "_"), problems.names())
        advice = f"did you mean {' or '.join(close)}?" if close else "see 'liegroup-ode list'"
        raise ValueError(f"there is no problem {source!r}: {advice}")
    return getattr(problems, source)


class ProblemSource:
    """A problem, or a function that makes one, with the arguments that the user gave it."""

    def __init__(
        self, source: str, matrix: str | None, arguments: dict[str, Any], t_end: float | None
    ) -> None:
        self.source, self.arguments, self.t_end = source, arguments, t_end
        self.found: Any = _find(source)
        is_made = isinstance(self.found, Problem)
        if isinstance(self.found, Flow) or not (is_made or callable(self.found)):
            raise TypeError(f"{source} must be a Problem, or a function that returns one")
        self.parameters = [] if is_made else list(inspect.signature(self.found).parameters)
        if matrix is not None:
            self.arguments = arguments | self._matrix(matrix)

    def _matrix(self, path: str) -> dict[str, Any]:
        from .matrix_files import read_matrices, read_matrix

        for name, is_stack in MATRIX_PARAMETERS.items():
            if name in self.parameters:
                return {name: (read_matrices if is_stack else read_matrix)(path)}
        raise ValueError(f"{self.source} takes no --matrix: it has no parameter Z or matrices")

    def make(self, **changes: Any) -> Problem:
        arguments = self.arguments | changes
        for name in arguments:
            if name not in self.parameters:
                known = ", ".join(self.parameters) or "none"
                raise ValueError(f"{self.source} has no parameter {name!r}: it has {known}")
        problem = self.found if isinstance(self.found, Problem) else self.found(**arguments)
        if not isinstance(problem, Problem):
            raise TypeError(f"{self.source} must return a Problem, not {type(problem).__name__}")
        if self.t_end is None:
            return problem
        return problem.replace(t_span=(problem.t_span[0], self.t_end))
