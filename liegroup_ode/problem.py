"""Problems, and the ways to solve one: `solve`, `Problem.solve` and `Problem.prepare`."""

from types import ModuleType
from typing import Any

from . import single_run
from .arrangement import Arrangement
from .definition import Generators, Manifolds, as_flow
from .inputs import Batch
from .jit.backends.snapshot import walk
from .options import Options, positive, read_options, read_span
from .solution import Solution
from .starts import Start, as_args, as_start
from .stepping.runner import BadStart, Runner


class Problem:
    """A flow with its span, start and arguments.

    Parameters
    ----------
    flow, t_span, y0, args, manifold, generator, linear
        As for `solve`.
    dt : float, optional
        A step that suits the problem. Methods that need one, and the studies, use it by default.
    tstops : array_like, optional
        Times at which the field jumps; every run lands on them.
    name : str, optional
        The flow's, by default.
    """

    def __init__(
        self,
        flow: Any,
        t_span: Any,
        y0: Any,
        args: Any = (),
        *,
        manifold: Manifolds | None = None,
        generator: Generators = None,
        linear: bool | None = None,
        dt: float | None = None,
        tstops: Any = None,
        name: str | None = None,
    ) -> None:
        self.flow = as_flow(flow, manifold, generator, linear)
        self.t_span, self.args = read_span(t_span), _single_args(args)
        self.y0 = as_start(y0, self.flow).value
        self.dt = None if dt is None else positive("dt", dt)
        self.tstops, self.name = tstops, name or self.flow.name

    def replace(self, **changes: Any) -> "Problem":
        """A problem that differs in the given arguments of the constructor."""
        named_by_flow = {"name": None} if self.name == self.flow.name else {}
        return Problem(**(vars(self) | named_by_flow | changes))

    def solve(self, **options: Any) -> Solution:
        """Solve it, with the options of `solve`."""
        return solve_once(self._arrange(read_options(options)))

    def prepare(self, **options: Any) -> "Prepared":
        """Check and compile once, for an inner loop. It takes the options of `solve`."""
        return Prepared(self, read_options(options))

    def _arrange(self, options: Options) -> Arrangement:
        start = as_start(self.y0, self.flow)
        return Arrangement(self.flow, self.t_span, start, self.args, options, self.dt, self.tstops)

    def __repr__(self) -> str:
        return f"<Problem {self.name}, t from {self.t_span[0]:g} to {self.t_span[1]:g}>"


def _single_args(args: Any) -> tuple[Any, ...]:
    args = as_args(args)
    for arg in args:
        if isinstance(arg, Batch):
            raise TypeError("args holds a Batch, which only solve_ensemble takes")
    return args


def solve_once(arrangement: Arrangement) -> Solution:
    runner, binding = arrangement.take_runner(), arrangement.binding
    params, lives = binding.params()
    runner.load(binding.start.parts, params)
    single_run.begin(arrangement, runner)
    solution = single_run.run(arrangement, runner, lives, arrangement.compile_seconds())
    arrangement.give_back(runner)
    return solution


class Prepared:
    """A problem that is ready to run: ``run()``, or ``run(y0=..., args=..., t_span=...)``.

    What a call gives holds for that call only. Arguments and captured values are read afresh
    each time, and calls may come from several threads.

    Attributes
    ----------
    compile_seconds : float
    """

    def __init__(self, problem: Problem, options: Options) -> None:
        self._problem, self._options = problem.replace(), options
        self._arrangement = arrangement = problem._arrange(options)
        binding, course = arrangement.binding, arrangement.course
        snapshots = [binding.args, *(snapshot for snapshot, _ in binding.functions)]
        captured = [part for x in snapshots for child in x.signature[2] for part in walk(child)]
        # Then nothing can change from one plain call to the next: the runner is ready as it is.
        self._self_contained = not binding.may_call_python and all(
            tag == "fixed" and (isinstance(value, ModuleType) or _is_builtin(value))
            for tag, value, _ in captured
        )
        self._has_output = bool(
            course.saving.capacity or arrangement.plan.features.interpolates or options.checkpoint
        )
        self._idle = [self._new_runner()]
        self._check_start(self._idle[0])
        self.compile_seconds = arrangement.compile_seconds()

    def _new_runner(self) -> Runner:
        runner, binding = self._arrangement.take_runner(), self._arrangement.binding
        params, self._lives = binding.params()
        runner.load(binding.start.parts, params)
        single_run.begin(self._arrangement, runner)
        return runner

    def _check_start(self, runner: Runner) -> None:
        try:
            runner.check_starts()
        except BadStart as refusal:
            raise ValueError(str(refusal)) from None

    def __call__(self, y0: Any = None, args: Any = None, t_span: Any = None) -> Solution:
        arrangement = self._arrangement
        lives: list[Any] = []
        plain = y0 is None and args is None and t_span is None
        if not (plain and self._self_contained):
            binding = arrangement.binding
            start = binding.start if y0 is None else as_start(y0, self._problem.flow)
            fresh = binding.refreshed(self._problem.args if args is None else _single_args(args))
            # A checkpoint belongs to one set of inputs, which only a full solve compares.
            other = t_span is not None or self._options.checkpoint
            if fresh is None or other or not _fits(start, binding.start):
                given = {"y0": y0, "args": args, "t_span": t_span}
                changed = self._problem.replace(**{k: v for k, v in given.items() if v is not None})
                return solve_once(changed._arrange(self._options))
            params, lives = fresh.params()
        try:
            runner = self._idle.pop()
        except IndexError:
            runner = self._new_runner()
        if not (plain and self._self_contained):
            runner.load(start.parts, params)
        if self._has_output:
            single_run.begin(arrangement, runner)
        solution = single_run.run(arrangement, runner, lives, 0.0)
        if self._self_contained and not plain:
            runner.load(arrangement.binding.start.parts, params)
        self._idle.append(runner)
        return solution


def _is_builtin(value: Any) -> bool:
    return getattr(value, "__module__", None) == "builtins" and callable(value)


def _fits(start: Start, prepared: Start) -> bool:
    return start is prepared or (
        start.is_tuple == prepared.is_tuple
        and [(x.shape, x.dtype) for x in start.parts]
        == [(x.shape, x.dtype) for x in prepared.parts]
    )


def solve(
    flow: Any,
    t_span: Any,
    y0: Any,
    *,
    args: Any = (),
    manifold: Manifolds | None = None,
    generator: Generators = None,
    linear: bool | None = None,
    **options: Any,
) -> Solution:
    """Integrate a flow from ``t_span[0]`` to ``t_span[1]``, forward or backward.

    Parameters
    ----------
    flow : Flow, callable or str
        ``flow(t, y, *args)``: a `flow`, its name, or a plain or ``@njit`` function.
    t_span : pair of float
    y0 : scalar, array_like, or tuple of those
        Real or complex. A real one becomes complex if the field is.
    args : tuple
        Further arguments of the flow, its observables and the events. Anything but a tuple is
        one argument.
    manifold, generator, linear
        As for `flow`, whose settings they override.
    method : str or Method, optional
        See `method_names`. The default keeps the manifold: "rkmk853", or with `dt` "rkmk4"
        ("cf4" for tall frames); with no manifold "dop853", or with `dt` "rk4".
    dt : float, optional
        Take fixed steps of this length; the last is shortened to land on the end.
    rtol, atol : float, or the structure of `y0`
        For adaptive steps; 1e-8 and 1e-10 by default. The default `atol` of a part shrinks with
        a start whose largest entry is below 0.01.
    first_step, max_step : float, optional
        For adaptive steps.
    t_eval : array_like, optional
        Save the solution at these times. They do not change the steps.
    save : {"auto", "log", "steps", "final"}
        Otherwise save steps: evenly thinned to about 2,000 (the default), 50 for each decade of
        elapsed time, all of them, or the last alone.
    save_states : bool
        If false, keep only the defect and the observables at the saved times.
    dense_output : bool
        Keep what ``sol(t)`` needs.
    events : Event, callable, or a list of those
    tstops : array_like, optional
        Times to land on. Each side of a stop sees only its own side of a jump in the field.
    steady_state : float, optional
        Stop once no entry of the state changes faster than this, for three steps running and
        without speeding up, and no stop lies ahead.
    monitor : bool
        Look at the defect and the invariants after every step (the default).
    check_start : bool
        Refuse a start with a defect above 1e-8, or a field that is not tangent (the default).
    max_steps : int, optional
        Fail after this many steps, rejected ones included.
    progress : bool, optional
        By default a bar appears after two seconds, in a terminal or a notebook.
    backend : {"unrolled", "numba", "python"}, optional
        By default the fastest that keeps the function's meaning.
    on_failure : {"raise", "return"}
    checkpoint : path, optional
        Keep the run in this file: every `checkpoint_seconds` (60), on Ctrl-C, on SIGTERM and at
        the end. The same call resumes from it, and gives the bits of an unbroken run.

    Returns
    -------
    Solution

    Raises
    ------
    IntegrationError
        If the run cannot be finished; its ``solution`` holds the good part. So does that of
        a KeyboardInterrupt.

    Examples
    --------
    >>> sol = solve(lambda t, y: -y, (0, 1), 1.0)
    >>> print(f"{sol.final:.8f}")
    0.36787944
    """
    flow = as_flow(flow, manifold, generator, linear)
    inputs = read_span(t_span), as_start(y0, flow), _single_args(args)
    return solve_once(Arrangement(flow, *inputs, read_options(options)))
