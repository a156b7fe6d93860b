"""Random states near a given one, and random directions from it."""

from contextlib import suppress
from typing import Any

import numpy as np

from ..jit import Tree, tree_map
from ..manifolds.algebra import adjoint
from ..manifolds.frames import Frames
from ..manifolds.space import Part
from .subject import Subject

TINY = 20  # numbers in a state
SPREAD = 1e-2  # of the starts, relative to the state


def noise(shape: tuple[int, ...], like: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    real, imaginary = rng.standard_normal((2, *shape))
    return real + 1j * imaginary if np.iscomplexobj(like) else real


def _has_normal(part: Part) -> bool:
    return part.generator != "body" and part.manifold.defines("lift")


def _tangent(part: Part, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if not part.curved:
        return noise(y.shape, y, rng)
    if _has_normal(part):  # it forms no generator, which is large for a tall state
        v = noise(y.shape, y, rng)
        return v - part.each(part.manifold.normal, y, v)
    omega = part.each(part.action.omega, y, noise(part.value_shape, y, rng))
    return part.each(part.action.push, y, omega)


def random_tangent(subject: Subject, at: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    pairs = zip(subject.space.parts, subject.parts(at), strict=True)
    return subject.pack(tuple(_tangent(part, y, rng) for part, y in pairs))


def _moved(part: Part, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if part.manifold.defines("project"):
        push = noise(y.shape, y, rng)
        moved = y + SPREAD * np.linalg.norm(y) * push / np.linalg.norm(push)
        moved = part.each(part.manifold.project, moved) if part.curved else moved
        if isinstance(frames := part.manifold, Frames):
            # A Newton-Schulz step: the SVD leaves as much rounding as 1e5 steps of a Lie method.
            q = frames.columns(moved)
            moved = frames.from_columns(q - q @ (adjoint(q) @ q - np.eye(q.shape[-1])) / 2)
        return moved
    from scipy.linalg import expm

    omega = part.each(part.action.omega, y, noise(part.value_shape, y, rng))
    change = expm(SPREAD * omega / (np.linalg.norm(omega) or 1.0)) - np.eye(omega.shape[-1])
    return y + part.each(part.action.act, y, change)


def nearby_starts(subject: Subject, starts: Any, seed: int) -> list[Tree]:
    starts = (32 if subject.size <= TINY else 8) if starts is None else starts
    states: list[Tree] = []
    if np.iterable(starts):
        states = [subject.state("each of starts", y) for y in starts]
    elif isinstance(starts, (int, np.integer)) and starts > 0:
        rng, start = np.random.default_rng(seed), subject.start
        pairs = list(zip(subject.space.parts, start.parts, strict=True))
        moved = [tuple(_moved(part, y, rng) for part, y in pairs) for _ in range(starts - 1)]
        states = [start._replace(parts=parts).value for parts in [start.parts, *moved]]
    if not states:
        raise ValueError("starts must be a positive integer, or a list of states")
    return states


def own_size(subject: Subject, quantity: Any) -> float:
    """That of a function of the state, or how much it varies near the start: its zero is free."""
    rng, start, args = np.random.default_rng(0), subject.start.value, subject.problem.args

    def pushed(y: np.ndarray) -> np.ndarray:
        return y + SPREAD * abs(y).max() * noise(y.shape, y, rng)

    value = np.asarray(quantity(subject.t0, tree_map(np.copy, start), *args))
    sizes = [abs(value).max()]
    for _ in range(8):
        with suppress(Exception), np.errstate(all="ignore"):  # a point outside its domain
            change = quantity(subject.t0, tree_map(pushed, start), *args) - value
            sizes.append(abs(change).max() / SPREAD)
    return float(np.nanmax(sizes)) or 1.0
