"""Functions of SciPy that fields often call, written in what can be compiled."""

import math
import sys
from typing import Any

import numpy as np


def expit(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def erf(x: Any) -> Any:
    return np.array([math.erf(entry) for entry in np.ravel(x)]).reshape(np.shape(x)) * 1.0


def erfc(x: Any) -> Any:
    return np.array([math.erfc(entry) for entry in np.ravel(x)]).reshape(np.shape(x)) * 1.0


FORMS: dict[str, tuple[str, Any]] = {
    **{form.__name__: ("scipy.special", form) for form in (expit, erf, erfc)},
    **{name: ("scipy.linalg", getattr(np.linalg, name)) for name in ("solve", "inv", "det")},
}


def compilable_form(value: Any) -> Any:
    """None for any other value. SciPy is not imported here: the user has, if it is SciPy's."""
    name = str(getattr(value, "__name__", ""))
    module, form = FORMS.get(name, ("", None))
    return form if form and getattr(sys.modules.get(module), name, None) is value else None
