"""The records that Python, the traced kernels and the compiled loop share."""

from typing import Any, NamedTuple

import numpy as np

EPSILON = float(np.finfo(float).eps)


class Clock(NamedTuple):
    """The head of a lane's state, which the step kernel advances."""

    t: Any
    signal: Any  # GO, or why the loop must look at this lane
    h: Any  # the length of the next step; zero until it is chosen
    taken: Any  # the last step, with its sign
    tick: Any  # the index of the last grid point passed
    elapsed: Any  # |t - t0|, without the rounding of a large t0
    steps: Any
    rejected: Any
    evaluations: Any
    retrying: Any
    ideal: Any  # the step that the last accepted one would best have been
    rate: Any  # of the state's change in the last step, where a steady state is looked for
    calm_steps: Any


class Orders(NamedTuple):
    """What a lane's step kernel reads. The loop sets the first four."""

    active: Any
    stop: Any
    wake_time: Any  # times the direction
    wake_steps: Any
    t0: Any
    direction: Any
    dt: Any  # the fixed step, or the first adaptive one (zero to have it chosen)
    max_step: Any
    blind_step: Any  # steps grow no longer than this while the field is constant
    small_start: Any  # atol shrinks with a start below this size
    steady: Any
    owner: Any  # tells apart the runs that share a kernel
    rtol: Any
    atol: Any


class Lane(NamedTuple):
    """A lane's state. A kernel that needs only the first fields reads the same buffer."""

    clock: Clock
    point: Any
    atol_scales: Any  # for each part, if the steps are adaptive
    peaks: Any  # since the last saved row
    memory: Any = None
    stages: Any = None


T, SIGNAL, H, TAKEN, TICK, ELAPSED, STEPS, REJECTED, EVALUATIONS = range(9)
Y = len(Clock._fields)
ACTIVE, STOP, WAKE_TIME, WAKE_STEPS, T0, DIRECTION = range(6)

# A seat is the loop's own record of a lane. After these come each event's last value and count.
MEMBER, OUTCOME, DUE, RESTART, SEGMENT, NEXT_SAVE, NEXT_TIME, SAVED_STEP, NEXT_CHECK = range(9)
REACH, SEAT_SIZE = 9, 10  # the longest stretch that is searched for events at once

# A member's summary: these counts, then its last row, whose peaks are those of the whole run.
STATUS, ROWS, TOTAL_STEPS, TOTAL_REJECTED, TOTAL_EVALUATIONS, LAST_ROW = range(6)


# How a member ended. Files store these numbers, so they never change.
STATUS_NAMES = ("pending", "running", "success", "not_finite", "step_too_small", "not_converged",
                "steady_state", "event", "max_steps", "not_tangent", "interrupted")  # fmt: skip
PENDING, RUNNING, SUCCESS, NOT_FINITE, STEP_TOO_SMALL, NOT_CONVERGED = range(6)
STEADY_STATE, EVENT, MAX_STEPS, NOT_TANGENT, INTERRUPTED = range(6, 11)
GO, WAKE, RETRY = range(3)  # signals, as are NOT_FINITE to STEADY_STATE
IN_DOUBT = NOT_TANGENT  # the signal that asks for the checks at once

# Why the compiled loop returned.
FINISHED, PAUSED, FULL, RAISED, BAD_START = range(5)

_INTEGERS = (
    # Kernels
    "step start measure check interpolant interpolate event_values event_peaks scan "
    # Buffers with an entry for each lane
    "orders state previous spare params window anchors origin sample query measures checks dense "
    "values seats scan_stack work "
    # Other addresses
    "address summaries rows times segments inputs targets parked dense_log event_log event_rules "
    # Sizes
    "lanes y_size carried_size peaks_at peak_count casimir_count anchor_count measure_count "
    "check_count first_running_check running_checks dense_size event_count seat_size summary_width "
    "row_width row_capacity time_count stride segment_count input_count parked_count "
    "dense_capacity event_capacity "
    # Counters
    "first_member next_member end_member dense_rows event_rows extra_evaluations culprit "
    "culprit_check "
    # Flags
    "save_states single roots_at_start check_only halt resumes raised stepped has_interpolant"
)
JOB = np.dtype(
    [(name, np.int64) for name in _INTEGERS.split()]
    + [(name, np.float64) for name in ("growth", "max_steps", "culprit_size")]
)
