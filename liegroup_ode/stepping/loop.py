"""The compiled time loop. Each lane runs one member, and takes the next when that one is done."""

from ..jit.pointers import call_kernel, doubles
from .buffers import (
    Job,
    at,
    clear_lane,
    copy_lane,
    direction,
    get,
    helper,
    job_at,
    put,
    run,
    run_on_sample,
    sample_state,
    summary_of,
    write_lane,
)
from .output import log_step, next_wanted_time, save_steps, save_times
from .records import (
    ACTIVE,
    BAD_START,
    ELAPSED,
    EVALUATIONS,
    EVENT,
    FINISHED,
    FULL,
    GO,
    IN_DOUBT,
    INTERRUPTED,
    MAX_STEPS,
    MEMBER,
    NEXT_CHECK,
    NEXT_SAVE,
    NEXT_TIME,
    NOT_CONVERGED,
    NOT_FINITE,
    NOT_TANGENT,
    OUTCOME,
    PAUSED,
    PENDING,
    RAISED,
    REJECTED,
    RESTART,
    RETRY,
    ROWS,
    RUNNING,
    SAVED_STEP,
    SEGMENT,
    SIGNAL,
    STATUS,
    STEADY_STATE,
    STEPS,
    STOP,
    SUCCESS,
    T0,
    WAKE_STEPS,
    WAKE_TIME,
    T,
    Y,
)

CHECK_SPACING = 4  # the flow is checked again after steps 1, 4, 16, ..., the last, and in doubt
INFINITY = float("inf")
NEW, AFTER_STOP = 1, 2  # the values of RESTART


@helper
def _enter_segment(job: Job, lane: int) -> None:
    """A segment is (its stop, its window)."""
    segment = job.segments + 24 * int(get(job, job.seats, SEGMENT, lane))
    put(job, job.orders, STOP, lane, doubles(segment)[0])
    for i in range(2):
        put(job, job.window, i, lane, doubles(segment)[1 + i])


@helper
def _set_alarms(job: Job, lane: int) -> None:
    """Tell the step kernel when this lane next needs the loop."""
    time = min(direction(job) * get(job, job.orders, STOP, lane), next_wanted_time(job, lane))
    steps = min(
        get(job, job.seats, NEXT_CHECK, lane), job.max_steps - get(job, job.state, REJECTED, lane)
    )
    if job.stride and get(job, job.state, STEPS, lane) < get(job, job.seats, NEXT_SAVE, lane):
        steps = min(steps, get(job, job.seats, NEXT_SAVE, lane))
    elif job.stride:
        time = min(time, get(job, job.seats, NEXT_TIME, lane))
    put(job, job.orders, WAKE_TIME, lane, time)
    put(job, job.orders, WAKE_STEPS, lane, 0.0 if job.event_count or job.dense_log else steps)
    put(job, job.state, SIGNAL, lane, GO)


@helper
def _seat(job: Job, lane: int) -> None:
    """Give the lane the next member that is not done, or let it idle with steps of length zero."""
    while job.next_member < job.end_member and not job.halt:
        member = job.next_member
        job.next_member += 1
        if doubles(job.summaries)[member * job.summary_width + STATUS] > RUNNING:
            continue
        inputs = doubles(job.inputs + 8 * (member - job.first_member) * job.input_count)
        for i in range(job.input_count):
            put(job, job.origin, int(doubles(job.targets)[i]), lane, inputs[i])
        clear_lane(job, at(job, job.seats, 0, lane), job.seat_size)
        clear_lane(job, at(job, job.state, 0, lane), job.carried_size)
        copy_lane(job, at(job, job.state, Y, lane), at(job, job.origin, 0, lane), job.y_size)
        put(job, job.state, T, lane, get(job, job.orders, T0, lane))
        put(job, job.seats, MEMBER, lane, member)
        put(job, job.seats, RESTART, lane, NEW)
        put(job, job.seats, SAVED_STEP, lane, -1)
        put(job, job.seats, NEXT_TIME, lane, -INFINITY)
        put(job, job.seats, NEXT_CHECK, lane, 1.0 if job.running_checks else INFINITY)
        put(job, job.orders, ACTIVE, lane, 1)
        _enter_segment(job, lane)
        sample_state(job, lane)
        return
    t = get(job, job.state, T, lane)
    put(job, job.orders, ACTIVE, lane, 0)
    put(job, job.orders, STOP, lane, t)
    put(job, job.state, ELAPSED, lane, abs(t - get(job, job.orders, T0, lane)))
    put(job, job.state, SIGNAL, lane, GO)
    put(job, job.seats, RESTART, lane, 0)


@helper
def _violates(job: Job, lane: int, first: int, end: int) -> bool:
    for i in range(first, end):
        if get(job, job.checks, 2 * i, lane) > get(job, job.checks, 2 * i + 1, lane):
            job.culprit, job.culprit_check = int(get(job, job.seats, MEMBER, lane)), i
            job.culprit_size = get(job, job.checks, 2 * i, lane)
            return True
    return False


@helper
def _resume(job: Job, lane: int) -> None:
    """Put a member back as a checkpoint left it: a parked row is (seat, state)."""
    for row in range(job.parked_count):
        parked = job.parked + 8 * row * (job.seat_size + job.carried_size)
        if doubles(parked)[MEMBER] == get(job, job.seats, MEMBER, lane):
            write_lane(job, at(job, job.seats, 0, lane), parked, job.seat_size)
            write_lane(
                job, at(job, job.state, 0, lane), parked + 8 * job.seat_size, job.carried_size
            )
            _enter_segment(job, lane)
            _set_alarms(job, lane)


@helper
def _start(job: Job) -> bool:
    """Check and start the lanes that are marked for it. False if a start is refused."""
    any_new = any_marked = False
    for lane in range(job.lanes):
        any_new |= get(job, job.seats, RESTART, lane) == NEW
        any_marked |= get(job, job.seats, RESTART, lane) != 0
    if any_new:
        run_on_sample(job, job.check, job.checks)
        for lane in range(0 if job.raised else job.lanes):
            if get(job, job.seats, RESTART, lane) == NEW and _violates(
                job, lane, 0, job.check_count
            ):
                return False
    if not any_marked or job.check_only:
        return True
    if any_new and job.anchor_count:
        run_on_sample(job, job.measure, job.measures)
        for lane in range(job.lanes):
            if get(job, job.seats, RESTART, lane) == NEW:
                copy_lane(
                    job,
                    at(job, job.anchors, 0, lane),
                    at(job, job.measures, 0, lane),
                    job.anchor_count,
                )
    if any_new and job.peak_count:
        run_on_sample(job, job.measure, job.measures)
    run(job, job.start, job.orders, job.state, job.params, job.work, job.spare)
    for lane in range(0 if job.raised else job.lanes):
        mark = get(job, job.seats, RESTART, lane)
        if mark:
            copy_lane(
                job, at(job, job.state, 0, lane), at(job, job.spare, 0, lane), job.carried_size
            )
            copy_lane(
                job, at(job, job.previous, 0, lane), at(job, job.spare, 0, lane), job.carried_size
            )
            put(job, job.seats, RESTART, lane, 0)
        if mark == NEW:
            if job.peak_count:  # the start's own defect counts
                defect = get(job, job.measures, job.casimir_count + job.measure_count - 1, lane)
                put(job, job.state, job.peaks_at, lane, defect)
            doubles(summary_of(job, lane))[STATUS] = RUNNING
            _resume(job, lane)
    return True


@helper
def _settle(job: Job, lane: int) -> None:
    """Take back a step that did not stand, and decide whether the member is done."""
    signal, outcome = get(job, job.state, SIGNAL, lane), 0.0
    if RETRY <= signal <= NOT_CONVERGED:
        put(job, job.state, T, lane, get(job, job.previous, T, lane))
        put(job, job.state, STEPS, lane, get(job, job.previous, STEPS, lane))
        copy_lane(
            job, at(job, job.state, Y, lane), at(job, job.previous, Y, lane), job.carried_size - Y
        )
    at_stop = get(job, job.state, T, lane) == get(job, job.orders, STOP, lane)
    last_segment = get(job, job.seats, SEGMENT, lane) == job.segment_count - 1
    # A system at rest may be waiting for what happens at a later stop.
    if NOT_FINITE <= signal <= NOT_CONVERGED or (signal == STEADY_STATE and last_segment):
        outcome = signal
    elif at_stop and last_segment:
        outcome = SUCCESS
    elif job.halt:
        outcome = INTERRUPTED
    elif get(job, job.state, STEPS, lane) + get(job, job.state, REJECTED, lane) >= job.max_steps:
        outcome = MAX_STEPS
    put(job, job.seats, OUTCOME, lane, outcome)


@helper
def _check_again(job: Job) -> None:
    """A field may leave the tangent space only later; a Lie method would hide that."""
    checked = False
    for lane in range(job.lanes):
        signal, outcome = get(job, job.state, SIGNAL, lane), get(job, job.seats, OUTCOME, lane)
        steps = get(job, job.state, STEPS, lane)
        in_turn = steps >= get(job, job.seats, NEXT_CHECK, lane)
        ended_well = outcome in (SUCCESS, EVENT, STEADY_STATE)
        if signal == GO or not (ended_well or (not outcome and (in_turn or signal == IN_DOUBT))):
            continue
        if not checked:
            for other in range(job.lanes):
                sample_state(job, other)
            run_on_sample(job, job.check, job.checks)
            checked = True
        if in_turn:
            put(job, job.seats, NEXT_CHECK, lane, CHECK_SPACING * steps)
        first = job.first_running_check
        if not job.raised and _violates(job, lane, first, first + job.running_checks):
            put(job, job.seats, OUTCOME, lane, NOT_TANGENT)


@helper
def _is_full(job: Job) -> bool:
    """Only a single run's rows, and the logs, can be of unknown length."""
    if job.stride and job.single and doubles(job.summaries)[ROWS] >= job.row_capacity:
        return True
    return job.dense_log != 0 and job.dense_rows >= job.dense_capacity


@helper
def _attend(job: Job, stepped: bool) -> int:
    """Serve every lane whose signal is set. PAUSED means that stepping can go on."""
    while True:
        if not _start(job):
            return BAD_START
        if job.raised:
            return RAISED
        waiting = active = False
        for lane in range(job.lanes):
            if job.check_only:
                _seat(job, lane)
            active |= get(job, job.orders, ACTIVE, lane) != 0
            if get(job, job.state, SIGNAL, lane):
                _settle(job, lane)
                waiting = True
        if not active:
            return FINISHED
        if job.check_only:
            continue
        if not waiting:
            return PAUSED
        if _is_full(job):
            job.stepped = stepped
            return FULL

        job.has_interpolant = job.extra_evaluations = 0
        signal = get(job, job.state, SIGNAL, 0)
        moved = stepped and not RETRY <= signal <= NOT_CONVERGED
        if job.event_count and call_kernel(job.scan, job.address, moved, 0, 0, 0, 0):
            job.stepped = stepped
            return FULL
        if job.dense_log and moved:
            log_step(job)
        if job.has_interpolant:
            extra = job.extra_evaluations + get(job, job.dense, job.dense_size, 0)
            put(job, job.state, EVALUATIONS, 0, get(job, job.state, EVALUATIONS, 0) + extra)
        if job.time_count:
            save_times(job)
        if job.running_checks:
            _check_again(job)
        save_steps(job)
        if job.raised:
            return RAISED

        for lane in range(job.lanes):
            if not get(job, job.state, SIGNAL, lane):
                continue
            if get(job, job.seats, OUTCOME, lane):
                _seat(job, lane)
            elif get(job, job.state, T, lane) == get(job, job.orders, STOP, lane):
                put(job, job.seats, SEGMENT, lane, get(job, job.seats, SEGMENT, lane) + 1)
                put(job, job.seats, RESTART, lane, AFTER_STOP)
                _enter_segment(job, lane)
            else:
                _set_alarms(job, lane)
        stepped = False


@helper
def advance(address: int, budget: int, fresh: bool) -> int:
    """Take up to `budget` steps. If `fresh`, begin with the job's first member."""
    job = job_at(address)
    job.raised = 0
    if fresh:
        job.next_member, job.stepped = job.first_member, 0
        if job.single and not job.resumes:
            for i in range(job.summary_width):
                doubles(job.summaries)[i] = PENDING
        for lane in range(job.lanes):
            _seat(job, lane)
    stepped, job.stepped = job.stepped != 0, 0
    while True:
        reason = _attend(job, stepped)
        if reason != PAUSED:
            return reason
        step, state, previous, alert = job.step, job.state, job.previous, 0.0
        while alert == 0 and budget > 0:
            if call_kernel(step, job.orders, state, job.params, job.anchors, previous, job.work):
                job.raised = 1
                break
            state, previous, budget = previous, state, budget - 1
            for lane in range(job.lanes):
                alert += doubles(state)[SIGNAL * job.lanes + lane]
        job.state, job.previous, stepped = state, previous, True
        if alert == 0:
            return RAISED if job.raised else PAUSED
