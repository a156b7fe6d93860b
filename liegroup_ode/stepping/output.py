"""Rows and summaries, in the compiled loop. A row is (t, y, measures, peaks)."""

from typing import Any

from ..jit.pointers import call_kernel, doubles
from .buffers import (
    Job,
    at,
    clear_lane,
    direction,
    get,
    helper,
    interpolate,
    prepare_interpolant,
    put,
    read_lane,
    run_on_sample,
    sample_state,
    summary_of,
)
from .records import (
    DUE,
    EPSILON,
    EVALUATIONS,
    EVENT,
    LAST_ROW,
    MEMBER,
    NEXT_SAVE,
    NEXT_TIME,
    OUTCOME,
    REJECTED,
    ROWS,
    SAVED_STEP,
    SIGNAL,
    STATUS,
    STEPS,
    SUCCESS,
    T0,
    TOTAL_EVALUATIONS,
    TOTAL_REJECTED,
    TOTAL_STEPS,
    T,
)

SNAP = 2 * EPSILON  # a wanted time this close to the end of a step is that end


@helper
def _write_sample(job: Job, lane: int, target: int, count: int) -> int:
    target = read_lane(job, target, at(job, job.sample, 0, lane), count)
    return read_lane(job, target, at(job, job.measures, job.casimir_count, lane), job.measure_count)


@helper
def _close_window(job: Job, lane: int) -> None:
    """Fold the peaks since the last row into those of the whole run."""
    totals = doubles(summary_of(job, lane) + 8 * (job.summary_width - job.peak_count))
    for i in range(job.peak_count):
        peak = get(job, job.state, job.peaks_at + i, lane)
        if peak > totals[i] or peak != peak:
            totals[i] = peak
    clear_lane(job, at(job, job.state, job.peaks_at, lane), job.peak_count)


@helper
def _write_row(job: Job, lane: int) -> None:
    summary = doubles(summary_of(job, lane))
    row = int(get(job, job.seats, MEMBER, lane)) * job.row_capacity + int(summary[ROWS])
    target = _write_sample(
        job, lane, job.rows + 8 * row * job.row_width, 1 + job.save_states * job.y_size
    )
    read_lane(job, target, at(job, job.state, job.peaks_at, lane), job.peak_count)
    _close_window(job, lane)
    summary[ROWS] += 1


@helper
def _count(job: Job, lane: int, buffer: int, index: int) -> None:
    calls = get(job, job.state, EVALUATIONS, lane) + get(job, buffer, index, lane)
    put(job, job.state, EVALUATIONS, lane, calls)


@helper
def next_wanted_time(job: Job, lane: int) -> float:
    """When the next row of t_eval falls due, times the direction."""
    row = int(doubles(summary_of(job, lane))[ROWS])
    if row >= job.time_count:
        return float("inf")
    wanted = doubles(job.times)[row]
    return direction(job) * wanted - SNAP * abs(wanted)


@helper
def save_times(job: Job) -> None:
    """Write the rows of t_eval that the last step passed, a round of lanes at a time."""
    counted = -job.has_interpolant  # bit l: lane l has paid for its interpolant
    while True:
        any_due = inside = False
        for lane in range(job.lanes):
            t, due = get(job, job.state, T, lane), 0.0
            if get(job, job.state, SIGNAL, lane) and direction(job) * t >= next_wanted_time(
                job, lane
            ):
                wanted = doubles(job.times)[int(doubles(summary_of(job, lane))[ROWS])]
                due = 2.0 if abs(wanted - t) > SNAP * abs(wanted) else 1.0
                t, any_due, inside = wanted, True, inside or due == 2
            put(job, job.seats, DUE, lane, due)
            put(job, job.query, 0, lane, t)
        if not any_due:
            return
        if inside:
            interpolate(job)
        for lane in range(job.lanes):
            if get(job, job.seats, DUE, lane) == 2:
                _count(job, lane, job.sample, 1 + job.y_size)
                if not counted >> lane & 1:
                    _count(job, lane, job.dense, job.dense_size)
                    counted |= 1 << lane
            else:
                sample_state(job, lane)
        run_on_sample(job, job.measure, job.measures)
        if job.raised:
            return
        for lane in range(job.lanes):
            if get(job, job.seats, DUE, lane):
                put(job, job.sample, 0, lane, get(job, job.query, 0, lane))
                _write_row(job, lane)


@helper
def _step_is_due(job: Job, lane: int) -> bool:
    steps, outcome = get(job, job.state, STEPS, lane), get(job, job.seats, OUTCOME, lane)
    if not job.stride or steps == get(job, job.seats, SAVED_STEP, lane):
        return False
    if outcome == SUCCESS or (outcome and job.single):
        return True
    if outcome == EVENT:  # the members' rows share their times
        return False
    now = direction(job) * get(job, job.state, T, lane)
    return steps >= get(job, job.seats, NEXT_SAVE, lane) and now >= get(
        job, job.seats, NEXT_TIME, lane
    )


@helper
def save_steps(job: Job) -> None:
    """Write the rows that lie at the ends of steps, and the summaries of members that are done."""
    needed = False
    for lane in range(job.lanes):
        if get(job, job.state, SIGNAL, lane) and (
            get(job, job.seats, OUTCOME, lane) or _step_is_due(job, lane)
        ):
            sample_state(job, lane)
            needed = True
    if needed:
        run_on_sample(job, job.measure, job.measures)
    for lane in range(job.lanes if needed and not job.raised else 0):
        if not get(job, job.state, SIGNAL, lane):
            continue
        steps = get(job, job.state, STEPS, lane)
        if _step_is_due(job, lane):
            _write_row(job, lane)
            origin = direction(job) * get(job, job.orders, T0, lane)
            elapsed = direction(job) * get(job, job.state, T, lane) - origin
            put(job, job.seats, SAVED_STEP, lane, steps)
            put(job, job.seats, NEXT_SAVE, lane, steps + job.stride)
            put(job, job.seats, NEXT_TIME, lane, origin + elapsed * job.growth)
        if get(job, job.seats, OUTCOME, lane):
            _close_window(job, lane)
            _write_sample(job, lane, summary_of(job, lane) + 8 * LAST_ROW, 1 + job.y_size)
            summary = doubles(summary_of(job, lane))
            summary[TOTAL_STEPS], summary[TOTAL_REJECTED] = (
                steps,
                get(job, job.state, REJECTED, lane),
            )
            summary[TOTAL_EVALUATIONS] = get(job, job.state, EVALUATIONS, lane)
            summary[STATUS] = get(job, job.seats, OUTCOME, lane)


@helper
def log_step(job: Job) -> None:
    """Keep the last step for dense output, as (member, window, dense). There is one lane."""
    prepare_interpolant(job)
    if not job.raised:
        target = job.dense_log + 8 * job.dense_rows * (3 + job.dense_size)
        doubles(target)[0] = get(job, job.seats, MEMBER, 0)
        doubles(target)[1], doubles(target)[2] = doubles(job.window)[0], doubles(job.window)[1]
        read_lane(job, target + 24, job.dense, job.dense_size)
        job.dense_rows += 1


@helper
def evaluate_steps(
    kernel: int,
    params: int,
    work: int,
    times: Any,
    rows: Any,
    steps: Any,
    window: Any,
    samples: Any,
) -> int:
    """Interpolate in the logged steps `rows`. Non-zero if Python code raised."""
    for i in range(len(times)):
        step = steps[rows[i]]
        window[0], window[1] = step[1], step[2]
        query, dense, sample = times[i:].ctypes.data, step[3:].ctypes.data, samples[i].ctypes.data
        if call_kernel(kernel, query, dense, params, work, sample, work):
            return 1
    return 0
