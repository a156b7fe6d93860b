"""The code generator against NumPy, at sizes on both sides of each change of strategy."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liegroup_ode.jit import Program, evaluate, layout_of, per_copy, tree_leaves, while_loop
from liegroup_ode.jit.codegen import schedule
from liegroup_ode.jit.host import LANES
from liegroup_ode.jit.nodes import Gemm

RNG = np.random.default_rng(0)


def assert_as_numpy(function, *arguments):
    """On one lane, and on several where the program allows."""
    program = Program(function, [layout_of(x) for x in arguments])
    expected = layout_of(function(*arguments)).pack(function(*arguments))
    found = program.output.pack(evaluate(program, *arguments))
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-13 * np.abs(expected).max())
    if program.vectorizes:
        scales = np.linspace(0.1, 1, LANES)
        pairs = zip(program.inputs, arguments, strict=True)
        inputs = [np.outer(layout.pack(x), scales) for layout, x in pairs]
        output = np.empty((program.output.size, LANES))
        program.kernel(LANES).bind(inputs, output)()
        for lane in (0, -1):
            lane_inputs = (
                x.unpack(y[:, lane].copy()) for x, y in zip(program.inputs, inputs, strict=True)
            )
            expected = program.output.pack(function(*lane_inputs))
            np.testing.assert_allclose(
                output[:, lane], expected, atol=1e-13 * np.abs(expected).max()
            )


sizes = st.sampled_from([1, 2, 3, 5, 8, 9, 13, 17, 33, 70, 130])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(sizes, sizes, sizes, st.booleans(), st.booleans(), st.sampled_from([0, 1j]))
def test_products_of_any_shape_and_layout(m, k, n, flip_left, flip_right, imaginary):
    left = RNG.standard_normal((k, m) if flip_left else (m, k)) * (1 + imaginary)
    right = RNG.standard_normal((n, k) if flip_right else (k, n)) * (1 - 2 * imaginary)

    def product(a, b):
        return -(a.T if flip_left else a) @ (b.conj().T if flip_right else b)

    assert_as_numpy(product, left, right)


@pytest.mark.parametrize("shape", [(3, 3), (4, 5), (9, 11), (40, 3), (3, 70)])
def test_fused_loops_moves_and_reductions(shape):
    def mixture(x, y):
        shared = x * y[::-1] + 1
        shuffled = shared.ravel()[np.random.default_rng(1).permutation(x.size)]
        wide = np.concatenate([shared, np.zeros(shape), -x, np.roll(shared, 1, axis=1)], axis=1)
        return (
            shared, shared.T * 2, shuffled - x.ravel(), wide * wide.sum(), np.triu(np.sin(shared)),
            shared / abs(x).max() + y[0], np.maximum(x, y).min(axis=0), shared.sum(axis=1),
        )  # fmt: skip

    assert_as_numpy(mixture, *RNG.standard_normal((2, *shape)))


def halved_below_one(x):
    def halve(x, count):
        return np.sum(x * x) > 4, x / 2, count + 1

    return while_loop(halve, np.sum(x * x) > 1, x, 0.0)


@pytest.mark.parametrize(("lead", "size"), [((), 3), ((2,), 20), ((67,), 3), ((5, 7), 20)])
def test_each_copy_and_each_lane_loops_on_its_own(lead, size):
    x = RNG.standard_normal((*lead, size)) * 10 ** RNG.uniform(-1, 3, (*lead, 1))
    counts = tree_leaves(per_copy(halved_below_one, lead, x))[1]
    np.testing.assert_array_equal(
        counts, np.maximum(np.ceil(np.log2(np.linalg.norm(x, axis=-1))), 0)
    )
    assert_as_numpy(lambda x: per_copy(halved_below_one, lead, x), x)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 features")
@pytest.mark.skipif("NUMBA_CPU_NAME" in os.environ, reason="is already such a run")
def test_a_processor_with_short_vectors():
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        __file__,
        "-k",
        "fused or copy or packing",
    ]
    variables = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:]


@pytest.mark.parametrize("imaginary", [0, 1j])
@pytest.mark.parametrize("forms", ["NN", "TC", "CT", "SN", "NR"])
def test_products_by_blas_in_every_layout(forms, imaginary):
    views = {"N": lambda x: x[:170, :165], "T": lambda x: -x[:165, :170].T,
             "C": lambda x: x[:165, :170].conj().T, "S": lambda x: x[::2, 1::2][:170, :165],
             "R": lambda x: x[:170, :165].real}  # fmt: skip
    x, y = RNG.standard_normal((2, 340, 340)) + imaginary * RNG.standard_normal((2, 340, 340))

    def product(a, b):
        return 0.5 * (views[forms[0]](a) @ views[forms[1]](b).T) + a[:170, :170]

    trace = Program(product, [layout_of(x)] * 2).trace()
    assert any(isinstance(node, Gemm) for node in trace.nodes)
    assert_as_numpy(product, x, y)


def small_algebra(a, b, v):
    turned = a @ b - b @ a.T
    w = np.cross(v, turned @ v) / np.sqrt(1 + v * v)
    return turned @ turned + a, np.where(w > 0, w, abs(v) * w), np.maximum(a, -b).sum(axis=0)


def test_packing_scalars_into_vectors_changes_no_bit(monkeypatch):
    arguments = (*RNG.standard_normal((2, 3, 3)), RNG.standard_normal(3))
    found, counts = [], []
    for choice in (lambda *_: [], schedule.profitable, lambda _, packs, __: packs):

        def choose(*given, choice=choice):
            counts.append(len(packs := choice(*given)))
            return packs

        monkeypatch.setattr(schedule, "profitable", choose)
        program = Program(small_algebra, [layout_of(x) for x in arguments])
        found.append(program.output.pack(evaluate(program, *arguments)))
    assert counts[0] == 0 < counts[-1]
    np.testing.assert_array_equal(found[1], found[0])
    np.testing.assert_array_equal(found[2], found[0])
    np.testing.assert_allclose(found[0], program.output.pack(small_algebra(*arguments)), atol=1e-13)
