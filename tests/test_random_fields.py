"""Random NumPy-style fields: each back end must give what plain Python does."""

import numpy as np
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from kernels import Compiled, random

# Each keeps matrices square and of moderate size, and is continuous or exactly reproducible.
UNARY = [
    "(-{0})", "{0}.T", "{0}[::-1]", "{0}[:, ::-1]", "{0}.conj()", "{0}.real", "{0}.imag",
    "np.abs({0})", "np.sin({0}.real)", "np.triu({0})", "({0} * t)", "({0} / 3)", "(k - {0})",
    "({0} * 1j)", "({0} ** 2 / 4)", "({0} * 0)", "np.diag(np.diag({0}))", "{0}.copy()",
    "np.maximum({0}.real, 0.1)", "np.eye(n)", "np.zeros((n, n))", "({0} - {0}.T)",
]  # fmt: skip
BINARY = [
    "({0} + {1})", "({0} - {1})", "({0} * {1})", "({0} @ {1} / n)", "({0} / (2 + np.abs({1})))",
    "({0} + {1}[0])", "({0} * {1}[:, :1])", "({0} - {1}.sum() / n**2)", "({0} * {1}[1, 0])",
    "np.where(y.real > 0, {0}, {1})", "np.outer({0}[0], {1}[:, 1])", "({0} + {1}.sum(0) / n)",
    "np.vstack(({0}[:1] + 0j, {1}[1:] + 0j))", "({0} * np.linalg.norm({1}) / n)",
]  # fmt: skip
STATEMENTS = [
    "a = {0}", "b = {0}", "a = ({0} + 0j).copy()\n a += {1}",
    "b = ({0} + 0j).copy()\n a = b.T\n b[0] = {1}[1]",
    "a = ({0} + 0j).copy()\n a[1:] -= a[:-1]",
    "b = np.zeros((n, n))\n b[::2, 1:] = {0}.real[::2, :-1]",
    "a = ({0} + 0j).copy()\n np.add(a, a.T, a)", "b = ((y.real > 0) & (Z < 0)) * {0}",
]  # fmt: skip
BRANCHES = [
    "a = ({0} + 0j).copy()\n if t > 0.3:\n  a = ({1} + 0j).copy()",
    "b = ({0} + 0j).copy()\n for i in range(n):\n  if y[i, 0].real > 0:\n   b[i] *= t",
]  # fmt: skip


def filled(templates, *parts):
    return st.builds(str.format, st.sampled_from(templates), *parts)


def sources(leaves, statements, kinds=STATEMENTS):
    expressions = st.recursive(
        st.sampled_from(["y", "Z", "a", "b"]),
        lambda x: filled(UNARY, x) | filled(BINARY, x, x),
        max_leaves=leaves,
    )
    lines = st.lists(filled(kinds, expressions, expressions), min_size=2, max_size=statements)
    template = "def f(t, y, Z, k):\n n, a, b = len(y), y, Z\n {}\n return a, b, {}"
    return st.builds(
        template.format, lines.map("\n ".join), filled(BINARY, expressions, expressions)
    )


def check(source, n, kind, backend):
    scope = {"np": np}
    exec(source, scope)

    def state(seed):
        return random(n, n, kind=kind, seed=seed) / 2

    compiled = Compiled(scope["f"], state(0), random(n, n, seed=99) / 2, 2, backend=backend)
    compiled.check_everywhere(state, tolerance=1e-11)


def seeded(count):
    return settings(max_examples=count, derandomize=True, deadline=None, database=None,
                    suppress_health_check=list(HealthCheck), phases=[Phase.generate])  # fmt: skip


@seeded(80)
@given(sources(4, 4), st.sampled_from([2, 3, 4, 5, 7, 9, 17]), st.sampled_from("fc"))
def test_unrolled(source, n, kind):
    check(source, n, kind, "unrolled")


@seeded(8)
@given(sources(2, 2, STATEMENTS + 3 * BRANCHES), st.sampled_from([3, 9]), st.sampled_from("fc"))
def test_numba(source, n, kind):
    check(source, n, kind, "numba")
