"""Studies of methods on a problem: error, order, cost, stability and drift."""

from .amplification import stability_function, stability_interval
from .comparison import compare, work_precision
from .long_runs import drift
from .orders import convergence
from .reports import report
from .step_limits import stability
from .study import Study

__all__ = [
    "Study", "compare", "convergence", "drift", "report", "stability", "stability_function",
    "stability_interval", "work_precision",
]  # fmt: skip
