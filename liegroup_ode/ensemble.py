"""`solve_ensemble`: many runs of one flow."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .arrangement import Arrangement
from .definition import Flow, Generators, Manifolds, as_flow
from .ensemble_run import EnsembleRun
from .ensemble_solution import EnsembleSolution
from .members import Members
from .methods.base import positive_integer
from .options import Options, read_options, read_span
from .remote import available_cores
from .signal_stops import NO_STOPS, Stops, merged
from .solution import IntegrationError
from .starts import Start, as_args

MAX_COMMON_STOPS, GROUP = 100_000, 64


class _Task(NamedTuple):
    """All of an ensemble but its batches. It can travel, and solves any group of the members."""

    flow: Flow
    span: tuple[float, float]
    first_start: Start
    first_args: tuple[Any, ...]
    varying_parts: tuple[int, ...]
    varying_args: tuple[int, ...]
    options: Options
    workers: int

    def arranged(self, batches: Sequence[np.ndarray]) -> EnsembleRun:
        arrangement = Arrangement(
            self.flow, self.span, self.first_start, self.first_args, self.options,
            members=len(batches[0]), varying=self.varying_args,
        )  # fmt: skip
        parts = dict(zip(self.varying_parts, batches, strict=False))
        args = dict(zip(self.varying_args, batches[len(parts) :], strict=True))
        # The interpreter runs one thread at a time, and side effects keep their order.
        in_python = arrangement.binding.slowest == "python" or not arrangement.method.takes_dt
        return EnsembleRun(arrangement, parts, args, 1 if in_python else self.workers)

    def __call__(self, batches: Sequence[np.ndarray]) -> EnsembleSolution:
        return self.arranged(batches).run()


def solve_ensemble(
    flow: Any,
    t_span: Any,
    y0: Any,
    *,
    args: Any = (),
    manifold: Manifolds | None = None,
    generator: Generators = None,
    linear: bool | None = None,
    workers: int | None = None,
    executor: Any = None,
    **options: Any,
) -> EnsembleSolution:
    """Integrate many members of one flow. It takes the arguments of `solve`, except as follows.

    Parameters
    ----------
    y0, args
        `y0`, any of its parts and any of the `args` may be a `Batch`. Several are zipped.
    save : str
        "final" by default. With adaptive steps "auto" and "log" save at times common to all.
    workers : int, optional
        The number of threads; all cores by default. The result does not depend on it.
    executor : concurrent.futures.Executor or distributed.Client, optional
        Run groups of members there, each on `workers` threads (one by default).
    on_failure : {None, "return", "raise"}
        A member that fails stops alone. By default one warning counts the failures; "return" is
        silent, and "raise" raises for the first of them, after the others have run.

    Returns
    -------
    EnsembleSolution
    """
    flow = as_flow(flow, manifold, generator, linear)
    workers = None if workers is None else positive_integer("workers", workers)
    members, on_failure = Members(flow, y0, as_args(args)), options.get("on_failure")
    defaults = {"save": "final"} if options.get("t_eval") is None else {}
    read = read_options(defaults | options | {"on_failure": on_failure or "return"})
    if executor is not None and read.dense_output:
        raise ValueError("dense_output cannot come back from an executor; give t_eval")
    # An executor has workers of its own.
    threads = int(workers or (available_cores() if executor is None else 1))
    task = _Task(flow, read_span(t_span), members.first_start, members.first_args,
                 tuple(members.parts), tuple(members.args), read, threads)  # fmt: skip
    run = task.arranged(members.batches)
    if stops := _stops_of_all(run.arrangement, members):
        task = task._replace(options=read._replace(signal_stops=stops))
        run = task.arranged(members.batches)
    run.check_starts()
    remote = task._replace(options=task.options._replace(checkpoint=None, progress=False))
    solution = run.run(executor, remote)
    report_failures(solution, on_failure)
    return solution


def _stops_of_all(arrangement: Arrangement, members: Members) -> Stops | None:
    """Members share their stops. None if those of the first serve all, or the user's must."""
    binding, options = arrangement.binding, arrangement.options
    if binding.stops is NO_STOPS or options.tstops is not None or options.max_step < np.inf:
        return None
    if all(binding.stops_with(members.args_of(i)).equals(binding.stops) for i in members.spread()):
        return None
    stops = binding.stops
    for first in range(0, members.count, GROUP):
        group = range(members.count)[first : first + GROUP]
        stops = merged([stops, *(binding.stops_with(members.args_of(i)) for i in group)])
        if np.size(stops.times) > MAX_COMMON_STOPS:  # type: ignore[arg-type]
            raise ValueError(
                f"the members read a Signal at different times, which makes over "
                f"{MAX_COMMON_STOPS:,} stops for each; give tstops or max_step, or fewer members"
            )
    return stops


def report_failures(solution: EnsembleSolution, on_failure: str | None) -> None:
    failed = np.flatnonzero(~solution.success)
    if not len(failed) or on_failure == "return":
        return
    if on_failure == "raise":
        error = IntegrationError(solution[failed[0]])
        error.add_note(f"This is member {failed[0]}; `ensemble` has them all.")
        error.ensemble = solution  # type: ignore[attr-defined]
        raise error
    kinds = ", ".join(
        f"{n} {name}" for name, n in Counter(solution.status[failed].tolist()).items()
    )
    warnings.warn(
        f"{len(failed)} of {len(solution)} members failed ({kinds}); see `status`. "
        f"Member {failed[0]}: {solution[failed[0]].message}",
        RuntimeWarning,
        stacklevel=3,
    )
