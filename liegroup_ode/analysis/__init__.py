"""Studies of methods on a problem: error, order, cost, stability and drift."""

from .comparison import compare
from .reports import report
from .study import Study

__all__ = ["Study", "compare", "report"]
