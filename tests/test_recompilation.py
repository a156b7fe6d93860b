"""New numbers neither go stale nor recompile; caches survive awkward installations."""

import collections
import dataclasses
import functools
import os
import shutil
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest

import liegroup_ode as lo

RATE = 1.0
helpers = types.ModuleType("helpers")
exec("K = 1.0\ndef slope(y):\n    return -K * y", vars(helpers))
Named = collections.namedtuple("Named", "k")


def decay(t, y, k):
    return -k * y


def branching(t, y, k):
    return -k * y if y > 0 else 0.0


@dataclasses.dataclass
class Model:
    k: float
    history: list = dataclasses.field(default_factory=list)

    def field(self, t, y):
        return -self.k * y

    def __call__(self, t, y):
        return self.field(t, y)


def by_global(k):
    global RATE
    RATE = k
    return (lambda t, y: -RATE * y), ()


def by_module(k):
    helpers.K = k
    return (lambda t, y: helpers.slope(y)), ()


SHARED = np.zeros(1)


def by_array(k):
    SHARED[0] = k
    return (lambda t, y: -SHARED[0] * y), ()


WAYS = {
    "argument": lambda k: (decay, (k,)),
    "closure": lambda k: (lambda t, y: decay(t, y, k), ()),
    "default": lambda k: (lambda t, y, k=k: -k * y, ()),
    "partial": lambda k: (functools.partial(decay, k=k), ()),
    "method": lambda k: (Model(k, [0.0] * int(k)).field, ()),
    "callable": lambda k: (Model(k), ()),
    "dataclass": lambda k: (lambda t, y, p: -p.k * y, (Model(k),)),
    "dict": lambda k: (lambda t, y, p: -p["k"] * y, ({"k": k},)),
    "namedtuple": lambda k: (lambda t, y, p: -p.k * y, (Named(k),)),
    "list": lambda k: (lambda t, y, p: -p[0] * y, ([k, 1],)),
    "function": lambda k: (lambda t, y, g: g(y), (lambda y: -k * y,)),
    "global": by_global,
    "module": by_module,
    "array": by_array,
}


def sweep(make, values, backend):
    for i, k in enumerate(values):
        function, args = make(k)
        solution = lo.solve(function, (0, 1), 1.0, args=args, dt=0.001)
        assert solution.final == pytest.approx(np.exp(-k), rel=1e-10)
        assert solution.stats.backend == backend
        assert i == 0 or solution.stats.compile_seconds == 0


@pytest.mark.parametrize("way", WAYS)
def test_a_sweep_compiles_once(way):
    sweep(WAYS[way], [1, 2, 2.5, np.float64(0.5), np.int64(3)], "unrolled")


def test_a_sweep_over_functions_that_branch_compiles_once():
    def nested(k):
        by_module(k / 4)
        part, model = functools.partial(branching, k=k / 4), Model(k / 4)

        def f(t, y, own=k / 4):
            return part(t, y) + helpers.slope(y) + model.field(t, y) - own * y

        return f, ()

    sweep(nested, [1.0, 2.0, 0.5], "numba")
    sweep(lambda k: (branching, (k,)), [1, 2, 3], "numba")


def test_new_starts_spans_steps_and_tolerances_do_not_recompile():
    def f(t, y):
        return -1.2345 * y

    assert lo.solve(f, (0, 1), 1.0).stats.compile_seconds > 0
    lo.solve(f, (0, 1), 1.0, dt=0.1)
    for span, y0, options in [((0, 2), 3, {}), ((1, -1), 0.5, {"rtol": 1e-11, "atol": 1e-13}),
                              ((2, 3), 2.0, {"dt": 0.003})]:  # fmt: skip
        solution = lo.solve(f, span, y0, **options)
        assert solution.stats.compile_seconds == 0
        assert solution.final == pytest.approx(y0 * np.exp(1.2345 * (span[0] - span[1])), rel=1e-7)


def test_an_integer_that_sets_a_shape_compiles_once_for_each_value():
    def f(t, y, n):
        return -sum([y] * n)

    seconds = []
    for n in (7, 9, 7, 9):
        solution = lo.solve(f, (0, 0.1), 1.0, args=n, dt=0.001)
        assert solution.final == pytest.approx(np.exp(-n / 10), rel=1e-9)
        seconds.append(solution.stats.compile_seconds)
    assert min(seconds[:2]) > 0 == max(seconds[2:])


def test_a_captured_value_that_picks_a_branch_is_not_stale():
    for k in (1.0, -2.0, 1.0):
        solution = lo.solve(lambda t, y, k=k: -y if k > 0 else y, (0, 1), 1.0, dt=0.001)
        assert solution.final == pytest.approx(np.exp(-np.sign(k)))


def test_a_prepared_problem_sees_changes():
    function, _ = by_global(1.0)
    run = lo.Problem(function, (0, 1), 1.0).prepare(dt=0.001)
    for k in (1.0, 2.0, 3):
        by_global(k)
        assert run().final == pytest.approx(np.exp(-k))


def test_a_replaced_callee_gives_a_new_answer(monkeypatch):
    function, _ = by_module(1.0)
    assert lo.solve(function, (0, 1), 1.0, dt=0.001).final == pytest.approx(np.exp(-1))
    monkeypatch.setattr(helpers, "slope", lambda y: 3 * y)
    assert lo.solve(function, (0, 1), 1.0, dt=0.001).final == pytest.approx(np.exp(3))


SCRIPT = """
import liegroup_ode as lo, callee
from liegroup_ode.stepping.compiled import advance
print(lo.solve(lambda t, y: callee.slope(y), (0, 1), 1.0, dt=0.001).final)
print(sum(advance().stats.cache_hits.values()))
"""


def start(folder, *arguments, **variables):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA", "XDG"))}
    environment |= {"PYTHONDONTWRITEBYTECODE": "1", **variables}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(
        [sys.executable, *arguments], cwd=folder, env=environment, text=True, **pipes
    )


def finish(process, typed=None):
    out, errors = process.communicate(typed, timeout=600)
    assert process.returncode == 0 and "Error" not in errors and "Warning" not in errors, errors
    return out.split()


def install(folder):
    package = folder / "liegroup_ode"
    shutil.copytree(Path(lo.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    return package


def test_processes_share_one_cache(tmp_path):
    package = install(tmp_path)

    def run(count, k):
        (tmp_path / "callee.py").write_text(f"def slope(y):\n    return -{k} * y\n")
        results = [finish(x) for x in [start(tmp_path, "-c", SCRIPT) for _ in range(count)]]
        assert [float(final) for final, _ in results] == pytest.approx([np.exp(-k)] * count)
        return int(results[0][1]), sorted(package.rglob("*.nb[ic]"))

    _, files = run(3, k=1)  # at once, on a cold cache
    assert files
    assert run(1, k=2) == run(1, k=3) == (1, files)


def test_a_read_only_installation_and_a_field_typed_at_the_prompt(tmp_path):
    package, home = install(tmp_path), tmp_path / "home"
    # A file in the place of each folder stops the superuser too, which permissions would not.
    for blocked in [home, *(x.parent / "__pycache__" for x in package.rglob("__init__.py"))]:
        blocked.touch()
    typed = """import liegroup_ode as lo
def f(t, y):
    return -y if y > 0 else 0.0

print(lo.__file__, lo.solve(lambda t, y: -y, (0, 1), 1.0, dt=0.001).final)
solution = lo.solve(f, (0, 1), 1.0, dt=0.001)
print(solution.final, solution.stats.backend)
"""
    places = {"HOME": str(home), "PYTHON_HISTORY": str(tmp_path / "history")}
    source, *finals, backend = finish(start(tmp_path, "-i", "-q", **places), typed)
    assert Path(source).parent.samefile(package) and backend == "numba"
    assert list(map(float, finals)) == pytest.approx([np.exp(-1)] * 2)
    assert not list(tmp_path.rglob("*.nb[ic]"))
