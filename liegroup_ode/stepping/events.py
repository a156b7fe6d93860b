"""Find the roots of the event functions inside a step, in the compiled loop. There is one lane.

The ends of a step can have the same sign with roots between them. So an interval is sampled at
two inner points, and split there until every function is plainly free of roots on it, or nearly
linear. Four samples say nothing of many periods, so no interval is more than twice as long as one
that was resolved before it. The log's rows are (member, event, t, y).
"""

import numpy as np
from numba.extending import register_jitable

from ..jit.pointers import doubles
from .buffers import (
    Job,
    at,
    copy_lane,
    helper,
    interpolate,
    job_at,
    read_lane,
    run_on_sample,
    sample_state,
)
from .records import EPSILON, EVENT, MEMBER, OUTCOME, REACH, SEAT_SIZE, STEPS, T0, T, Y

INNER = (0.3183, 0.6931)  # unrelated fractions, so that no period hides between them
FIRST_REACH = 1 / 1024  # of the first step
MAX_SAMPLES = 2000  # in one reach; a function that needs more is rounding noise there
SAME_TIME = 64 * EPSILON  # relative
ROOT_ROUNDING = 16 * EPSILON  # of a root, with room for a slower way back across it
STACK_DEPTH = 64
MAX_ROOT_ITERATIONS = 200
GO_ON, ENDED, NO_ROOM = 0, 1, 2


@helper
def _sample(job: Job, t: float, target: int) -> None:
    """Write (t, g(t)) to `target`, leaving the state at t in the sample."""
    if t == doubles(job.state)[T]:
        sample_state(job, job.lanes - 1)
    else:
        doubles(job.query)[0] = t
        interpolate(job)
        job.extra_evaluations += int(doubles(job.sample)[1 + job.y_size])
    run_on_sample(job, job.event_values, job.values)
    doubles(target)[0] = t
    read_lane(job, target + 8, job.values, job.event_count)


@helper
def _crosses(job: Job, k: int, before: float, after: float, at_start: bool) -> bool:
    """A root belongs to the interval that it ends; one at t0 counts only on request."""
    wanted = doubles(job.event_rules)[2 * k]
    leaves = at_start and before == 0
    rises = (before < 0 or leaves) and after >= 0
    falls = (before > 0 or leaves) and after <= 0
    return (rises and wanted >= 0) or (falls and wanted <= 0)


@register_jitable
def may_hide_roots(a: float, p: float, q: float, b: float) -> bool:
    """Whether these values, in order, are neither plainly clear of zero nor nearly linear."""
    undefined = (a != a) + (p != p) + (q != q) + (b != b)
    if undefined:  # a root may lie just before the function's domain ends
        return undefined < 4
    bend = max(abs(p - a - INNER[0] * (b - a)), abs(q - a - INNER[1] * (b - a)))
    clearance = max(min(a, b, p, q), -max(a, b, p, q))
    return bend > clearance / 2 and bend > abs(b - a) / 16


@register_jitable
def next_end(a: float, b: float, reach: float) -> float:
    """Where the next stretch from a towards b ends."""
    if abs(b - a) <= max(reach, 4 * SAME_TIME * abs(a)):
        return b
    return a + np.sign(b - a) * max(min(reach, abs(b - a) / 2), SAME_TIME * abs(a))


@register_jitable
def next_reach(reach: float, length: float, longest: float, samples: int) -> float:
    """After a stretch of this `length`, of which the longest resolved part was `longest`."""
    return max(reach, 2 * length) if samples <= 2 or samples >= MAX_SAMPLES else 2 * longest


@helper
def _is_resolved(job: Job, left: int, first: int, second: int, right: int) -> bool:
    for k in range(1, 1 + job.event_count):
        a, b, p, q = doubles(left)[k], doubles(right)[k], doubles(first)[k], doubles(second)[k]
        if may_hide_roots(a, p, q, b):
            return False
    return True


@helper
def _root(job: Job, k: int, left: int, right: int, spare: int) -> float:
    """The Illinois method, with bisection when it stalls. It ends at or just past the root."""
    a, b, ga, gb = doubles(left)[0], doubles(right)[0], doubles(left)[1 + k], doubles(right)[1 + k]
    if ga == 0:
        return a
    kept = 0
    for iteration in range(MAX_ROOT_ITERATIONS):
        if gb == 0 or job.raised or abs(b - a) <= 2 * EPSILON * max(abs(a), abs(b)):
            break
        share = ga / (ga - gb)
        least = min(EPSILON * max(abs(a), abs(b)) / abs(b - a), 0.5)
        share = 0.5 if iteration % 8 == 7 or share != share else min(max(share, least), 1 - least)
        t = a + share * (b - a)
        _sample(job, t, spare)
        g = doubles(spare)[1 + k]
        if g != 0 and (g > 0) == (ga > 0):
            a, ga, gb, kept = t, g, gb / 2 if kept == 1 else gb, 1
        else:
            b, gb, ga, kept = t, g, ga / 2 if kept == -1 else ga, -1
    return b


@helper
def _log_roots(job: Job, left: int, right: int, roots: int, spare: int, counts: int) -> int:
    """Log the crossings between two samples in order, up to one that ends the run."""
    start, t0, none = doubles(left)[0], doubles(job.orders)[T0], float("inf")
    at_start = (
        job.roots_at_start and doubles(job.state)[STEPS] == 1 and start == doubles(job.previous)[T]
    )
    for k in range(job.event_count):
        crosses = _crosses(job, k, doubles(left)[1 + k], doubles(right)[1 + k], at_start)
        root = _root(job, k, left, right, spare) if crosses else none
        # A run that goes on from an event starts within rounding of that root, on either side.
        is_start = abs(root - t0) <= ROOT_ROUNDING * abs(t0) and not job.roots_at_start
        doubles(roots)[k] = none if is_start else root
    result, end = GO_ON, none
    while not job.raised:
        earliest = 0
        for k in range(job.event_count):
            if abs(doubles(roots)[k] - start) < abs(doubles(roots)[earliest] - start):
                earliest = k
        t = doubles(roots)[earliest]
        if t == none or (result == ENDED and t != end):
            break
        if job.event_rows >= job.event_capacity:
            return NO_ROOM
        _sample(job, t, spare)
        row = job.event_log + 8 * job.event_rows * (3 + job.y_size)
        doubles(row)[0], doubles(row)[1] = doubles(job.seats)[MEMBER], earliest
        read_lane(job, row + 16, job.sample, 1 + job.y_size)
        job.event_rows += 1
        doubles(roots)[earliest] = none
        doubles(counts)[earliest] += 1
        if doubles(counts)[earliest] == doubles(job.event_rules)[2 * earliest + 1]:
            result, end = ENDED, t
    return result


@helper
def _end_at_sample(job: Job) -> None:
    """The rest of the step is no part of the run, nor of its peaks."""
    doubles(job.state)[T], doubles(job.seats)[OUTCOME] = doubles(job.sample)[0], EVENT
    copy_lane(job, job.state + 8 * Y, job.sample + 8, job.y_size)
    if job.peak_count:
        run_on_sample(job, job.event_peaks, job.spare)
    for i in range(job.peak_count):
        before = doubles(job.previous)[job.peaks_at + i]
        doubles(job.state)[job.peaks_at + i] = np.maximum(before, doubles(job.spare)[i])


@helper
def scan(address: int, moved: int) -> int:
    """Non-zero if the log is full; nothing has changed then, and the step is scanned again."""
    job = job_at(address)
    count = job.event_count
    size = 8 * (1 + count)
    left, first, second = job.scan_stack, job.scan_stack + size, job.scan_stack + 2 * size
    roots, spare, counts = second + size, second + 2 * size, second + 3 * size
    bottom = counts + size  # a stack of right ends, the nearest on top
    last_values, totals = at(job, job.seats, SEAT_SIZE, 0), at(job, job.seats, SEAT_SIZE + count, 0)
    if not moved and doubles(job.state)[STEPS] > 0:
        return 0
    _sample(job, doubles(job.state)[T], bottom)
    doubles(left)[0] = doubles(job.previous)[T]
    read_lane(job, left + 8, last_values, count)
    read_lane(job, counts, totals, count)
    end, rows_before, result = doubles(bottom)[0], job.event_rows, GO_ON
    reach = doubles(job.seats)[REACH] or FIRST_REACH * abs(end - doubles(left)[0]) * moved
    while moved and doubles(left)[0] != end and result == GO_ON and not job.raised:
        start, top, samples, longest = doubles(left)[0], bottom + size, 0, 0.0
        stop = next_end(start, end, reach)
        if stop == end:
            read_lane(job, top, bottom, 1 + count)
        else:
            _sample(job, stop, top)
        while top > bottom and result == GO_ON and not job.raised:
            a, b = doubles(left)[0], doubles(top)[0]
            room = top - bottom < (STACK_DEPTH - 3) * size and samples < MAX_SAMPLES
            if room and abs(b - a) > SAME_TIME * max(abs(a), abs(b)):
                _sample(job, a + INNER[0] * (b - a), first)
                _sample(job, a + INNER[1] * (b - a), second)
                samples += 2
                if not _is_resolved(job, left, first, second, top):
                    read_lane(job, top + size, second, 1 + count)
                    read_lane(job, top + 2 * size, first, 1 + count)
                    top += 2 * size
                    continue
            result = _log_roots(job, left, top, roots, spare, counts)
            read_lane(job, left, top, 1 + count)
            top, longest = top - size, max(longest, abs(b - a))
        reach = next_reach(reach, abs(stop - start), longest, samples)
    if result == NO_ROOM or job.raised:
        job.event_rows = rows_before
        return result == NO_ROOM
    read_lane(job, last_values, bottom + 8, count)
    read_lane(job, totals, counts, count)
    doubles(job.seats)[REACH] = reach
    if result == ENDED:
        _end_at_sample(job)
    return 0
