"""Open a stored solution."""

import os
from typing import Any

from .ensemble_solution import EnsembleSolution
from .solution import Solution
from .storage import read


def load(path: str | os.PathLike[str]) -> Any:
    """Open what ``sol.save(path)`` or ``checkpoint=path`` wrote.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    Solution or EnsembleSolution
        Everything but the dense output, which needs the compiled flow.
    """
    contents, summary, rows, events, seconds, detail = read(path)[0]
    kind = Solution if summary.ndim == 1 else EnsembleSolution
    return kind(contents, summary, rows, *seconds, events, None, detail)
