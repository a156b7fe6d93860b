"""The compiled loop's access to its job: lane buffers, tables and kernels, all by address."""

from typing import Any

import numba
from numba import types
from numba.extending import intrinsic

from ..jit.pointers import call_kernel, doubles
from .records import DIRECTION, JOB, MEMBER, T, Y

Job = Any  # a record of type JOB

helper = numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


@intrinsic
def job_at(_typing: Any, address: Any) -> Any:
    record = numba.from_dtype(JOB)

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(record))

    return record(types.int64), emit


def _indexed(result: Any, *extra: Any) -> Any:
    """A helper of (job, integers...). Numba would compile a plain one anew for each constant."""

    def decorate(function: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return context.compile_internal(builder, function, signature, arguments)

        def typed(_typing: Any, job: Any, buffer: Any, index: Any, lane: Any) -> Any:
            return result(job, *[types.int64] * 3), emit

        def typed_with_value(
            _typing: Any, job: Any, buffer: Any, index: Any, lane: Any, value: Any
        ) -> Any:
            return result(job, *[types.int64] * 3, *extra), emit

        return intrinsic(typed_with_value if extra else typed)

    return decorate


@_indexed(types.float64)
def get(job: Job, buffer: int, index: int, lane: int) -> float:
    return doubles(buffer)[index * job.lanes + lane]


@_indexed(types.none, types.float64)
def put(job: Job, buffer: int, index: int, lane: int, value: float) -> None:
    doubles(buffer)[index * job.lanes + lane] = value


@_indexed(types.int64)
def at(job: Job, buffer: int, index: int, lane: int) -> int:
    """The address of one entry of a lane."""
    return buffer + 8 * (index * job.lanes + lane)


@helper
def read_lane(job: Job, target: int, source: int, count: int) -> int:
    """Copy from a lane into a row, and return the address after the last entry written."""
    for i in range(count):
        doubles(target)[i] = doubles(source)[i * job.lanes]
    return target + 8 * count


@helper
def write_lane(job: Job, target: int, source: int, count: int) -> None:
    for i in range(count):
        doubles(target)[i * job.lanes] = doubles(source)[i]


@helper
def clear_lane(job: Job, target: int, count: int) -> None:
    for i in range(count):
        doubles(target)[i * job.lanes] = 0.0


@helper
def copy_lane(job: Job, target: int, source: int, count: int) -> None:
    for i in range(count):
        doubles(target)[i * job.lanes] = doubles(source)[i * job.lanes]


@helper
def run(job: Job, kernel: int, a: int, b: int, c: int, d: int, out: int) -> None:
    """After an exception nothing more runs, so that Python can raise it."""
    if not job.raised:
        job.raised = call_kernel(kernel, a, b, c, d, out, job.work)


@helper
def direction(job: Job) -> float:
    return get(job, job.orders, DIRECTION, 0)


@helper
def summary_of(job: Job, lane: int) -> int:
    return job.summaries + 8 * int(get(job, job.seats, MEMBER, lane)) * job.summary_width


@helper
def sample_state(job: Job, lane: int) -> None:
    """The sample is a time and a state, which `measure` and the events read."""
    put(job, job.sample, 0, lane, get(job, job.state, T, lane))
    copy_lane(job, at(job, job.sample, 1, lane), at(job, job.state, Y, lane), job.y_size)


@helper
def run_on_sample(job: Job, kernel: int, out: int) -> None:
    run(job, kernel, job.sample, job.sample + 8 * job.lanes, job.params, job.anchors, out)


@helper
def prepare_interpolant(job: Job) -> None:
    if not job.has_interpolant:
        run(job, job.interpolant, job.previous, job.state, job.params, job.work, job.dense)
        job.has_interpolant = 1


@helper
def interpolate(job: Job) -> None:
    """Set every lane's sample to the solution at its time in `query`."""
    prepare_interpolant(job)
    run(job, job.interpolate, job.query, job.dense, job.params, job.work, job.sample)
