"""The options of a solve: their defaults, their checks, and the course that they set."""

import difflib
import math
import os
import warnings
from collections.abc import Sequence
from functools import lru_cache
from numbers import Real
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from .inputs import Event
from .jit.function import BACKENDS
from .methods import Method
from .signal_stops import Stops
from .starts import Start
from .stepping.course import AUTO_ROWS, ROWS_PER_DECADE, Course, Saving, segments, step_saving
from .stepping.records import EPSILON

DEFAULT_ATOL, SMALL_START = 1e-10, 1e-2
SAVE_MODES = ("auto", "log", "steps", "final")
LOG_DECADES = 6  # that the common times of an adaptive ensemble cover
_NO_EVENTS = np.empty((0, 2))


class Options(NamedTuple):
    """See `solve`."""

    method: Any = None
    dt: Any = None
    rtol: Any = 1e-8
    atol: Any = None
    t_eval: Any = None
    save: str = "auto"
    save_states: bool = True
    dense_output: bool = False
    events: Any = ()
    tstops: Any = None
    steady_state: Any = None
    monitor: bool = True
    check_start: bool = True
    first_step: Any = None
    max_step: Any = math.inf
    max_steps: Any = None
    progress: bool | None = None
    backend: str | None = None
    on_failure: str = "raise"
    checkpoint: Any = None
    checkpoint_seconds: Any = 60.0
    # The library's own
    scipy_rules: bool = False  # for `solve_ivp`: see `Features`
    signal_stops: Stops | None = None  # of all the members of an ensemble


PUBLIC_OPTIONS = frozenset(Options._fields[: Options._fields.index("scipy_rules")])
FLAGS = ("save_states", "dense_output", "monitor", "check_start", "progress")


def read_options(given: dict[str, Any]) -> Options:
    for name, value in given.items():
        if name not in PUBLIC_OPTIONS:
            close = difflib.get_close_matches(name, PUBLIC_OPTIONS, 1)
            advice = f"; did you mean {close[0]!r}?" if close else ""
            raise TypeError(f"there is no option {name!r}{advice}")
        if name in FLAGS and not isinstance(value, (int, np.bool_, np.integer, NoneType)):
            raise TypeError(f"{name} must be True or False, not {value!r:.60}")
    options = Options(**given)
    if options.checkpoint and not isinstance(options.checkpoint, (str, os.PathLike)):
        raise TypeError(f"checkpoint must be the path of a file, not {options.checkpoint!r:.60}")
    if options.dt is not None and ("rtol" in given or options.atol is not None):
        warnings.warn(
            "rtol and atol have no effect with dt, which fixes the steps; for adaptive steps "
            "leave it out, or give first_step",
            stacklevel=3,
        )
    for name, value, choices in (
        ("save", options.save, SAVE_MODES),
        ("backend", options.backend, (None, *BACKENDS)),
        ("on_failure", options.on_failure, ("raise", "return")),
    ):
        if not isinstance(value, (str, type(None))) or value not in choices:
            raise ValueError(
                f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}"
            )
    if options.t_eval is not None and options.save != "auto":
        raise ValueError(f"t_eval and save={options.save!r} both choose the output: give one")
    if "events" in given:
        events = options.events
        several = isinstance(events, (list, tuple, np.ndarray))
        listed = events if several else [] if events is None else [events]
        options = options._replace(events=tuple(map(_event, listed)))
    return options


def _event(event: Any) -> Event:
    """A bare function may carry `terminal` and `direction`, as for SciPy."""
    if isinstance(event, Event):
        return event
    return Event(event, getattr(event, "terminal", None) or False, getattr(event, "direction", 0))


def read_span(t_span: Any) -> tuple[float, float]:
    try:
        t0, t1 = t_span
        if isinstance(t_span, str) or isinstance(t0, complex) or isinstance(t1, complex):
            raise TypeError
        span = float(t0), float(t1)
    except (TypeError, ValueError):
        raise ValueError(f"t_span must be two real numbers (t0, t1), not {t_span!r:.60}") from None
    if not math.isfinite(span[1] - span[0]):
        raise ValueError(f"t_span must be finite, not {span}")
    return span


def positive(name: str, value: Any, zero: bool = False, infinite: bool = False) -> float:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return positive(name, value.item(), zero, infinite)
    if type(value) is not float and (isinstance(value, bool) or not isinstance(value, Real)):
        raise TypeError(f"{name} must be a number, not {value!r:.60}")
    number = float(value)
    if not (number >= 0 if zero else number > 0) or (number == math.inf and not infinite):
        sign = "zero or positive" if zero else "positive"
        raise ValueError(f"{name} must be {sign}{'' if infinite else ' and finite'}, not {value}")
    return number


def fixed_step(
    options: Options, method: Method, span: tuple[float, float], suggested: Any
) -> float | None:
    """The length of the fixed step, or None for adaptive steps."""
    dt = suggested if options.dt is None and not method.adaptive else options.dt
    if dt is None:
        if not method.adaptive:
            raise ValueError(f"method {method.name!r} takes fixed steps, so it needs dt")
        return None
    if not method.takes_dt:
        raise ValueError(f"method {method.name!r} chooses its own steps: give max_step, not dt")
    if options.first_step is not None or options.max_step != math.inf:
        raise ValueError("first_step and max_step are for adaptive steps; dt already sets the step")
    backward = span[1] < span[0] and isinstance(dt, Real) and dt < 0
    dt = positive("dt", -dt if backward else dt)
    reach = max(abs(span[0]), abs(span[1]))
    if dt < 16 * EPSILON * reach and span[0] != span[1]:
        raise ValueError(f"dt={dt:g} is too small to advance the time at t={reach:g}")
    return dt


def tolerance(name: str, value: Any, start: Start) -> tuple[bool, tuple[Any, ...]]:
    """Whether it varies from entry to entry, and its value for each part."""
    if isinstance(value, (float, int)):
        return False, (positive(name, value, zero=True),) * len(start.parts)
    each = value if start.is_tuple and np.iterable(value) else [value] * len(start.parts)
    try:
        pairs = zip(each, start.parts, strict=True)
        values = tuple(np.broadcast_to(np.asarray(x, dtype=float), y.shape) for x, y in pairs)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a number, or have the structure of y0") from None
    if not all(((x >= 0) & (x < np.inf)).all() for x in values):
        raise ValueError(f"{name} must be zero or positive, and finite")
    return True, values


def _times(name: str, values: Any) -> np.ndarray:
    try:
        if np.iscomplexobj(values):
            raise TypeError
        times = np.array(values, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a sequence of real times") from None
    if times.ndim != 1 or not np.isfinite(times).all():
        raise ValueError(f"{name} must be a one-dimensional sequence of finite times")
    return times


def read_t_eval(values: Any, span: tuple[float, float]) -> np.ndarray:
    times, (low, high) = _times("t_eval", values), sorted(span)
    slack = 4 * EPSILON * max(abs(low), abs(high))  # 0.1 * 3 lies just past 0.3
    outside = times[(times < low - slack) | (times > high + slack)]
    if len(outside):
        raise ValueError(f"t_eval holds {float(outside[0])!r}, which is outside t_span {span}")
    if (np.diff(times) * (span[1] - span[0]) < 0).any():
        raise ValueError("t_eval must be sorted in the direction of t_span")
    return times


def common_times(options: Options, span: tuple[float, float]) -> Options:
    """Members with their own steps have no steps in common, so their rows go at set times."""
    if options.t_eval is not None or options.save == "final":
        return options
    if options.save == "steps":
        raise ValueError("save='steps' needs dt in an ensemble; give t_eval or dense_output")
    shares = np.linspace(0, 1, AUTO_ROWS + 1)
    if options.save == "log":
        shares = np.append(0, np.logspace(-LOG_DECADES, 0, ROWS_PER_DECADE * LOG_DECADES + 1))
    times = np.append(span[0] + shares[:-1] * (span[1] - span[0]), span[1])
    return options._replace(t_eval=times, save="auto")


def _new_course(
    options: Options,
    span: tuple[float, float],
    dt: float | None,
    tolerances: tuple[Any, ...],
    stops: Sequence[Any],
    blur: float,
    row_width: int,
) -> Course:
    """`options.t_eval` has been read; `stops` holds sequences of times, or None."""
    t0, t1 = span
    given = [_times("tstops", times) for times in stops if times is not None]
    stretches = segments(t0, t1, np.concatenate(given) if given else None, blur)
    if options.t_eval is None:
        steps = None if dt is None else math.ceil(abs(t1 - t0) / dt) + len(stretches) - 1
        shortest = min(dt, abs(stretches[0, 0] - t0)) if dt else 0.0
        decades = math.log10(abs(t1 - t0)) - math.log10(shortest) if shortest else 0.0
        saving = step_saving(options.save, steps, row_width, decades)
    else:
        saving = Saving(np.clip(options.t_eval, min(span), max(span)), capacity=len(options.t_eval))
    first = 0.0 if options.first_step is None else positive("first_step", options.first_step)
    limit = math.inf if options.max_steps is None else options.max_steps
    steady = 0.0 if options.steady_state is None else options.steady_state
    rules = [(event.direction, event.terminal) for event in options.events]
    return Course(
        t0, t1, dt or first, positive("max_step", options.max_step, infinite=True),
        positive("max_steps", limit, infinite=True), positive("steady_state", steady, zero=True),
        tolerances, stretches, saving, bool(options.save_states), bool(options.dense_output),
        np.array(rules, dtype=float) if rules else _NO_EVENTS,
        SMALL_START if options.atol is None else 0.0,
    )  # fmt: skip


_repeated_course = lru_cache(maxsize=16)(_new_course)


def set_course(*inputs: Any) -> Course:
    """A repeated solve gets the same object, and its runner is then already steered."""
    try:
        return _repeated_course(*inputs)
    except TypeError:  # arrays and lists are no keys
        return _new_course(*inputs)


def require_memory(doubles: int, advice: str) -> None:
    if doubles < 2**24 or not hasattr(os, "sysconf"):
        return
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if 8 * doubles > 0.8 * memory:
        raise ValueError(
            f"the output would take {8 * doubles / 2**30:,.1f} GiB, and this machine has "
            f"{memory / 2**30:.1f} GiB of memory; {advice}"
        )
