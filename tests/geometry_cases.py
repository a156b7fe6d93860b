"""Flows on every manifold that are nonlinear, non-commuting and time-dependent.

Each case also states dY/dt in plain NumPy, so that SciPy gives a reference which owes nothing to
the package's lifts, actions or charts. The last argument of a flow weighs its nonlinear term.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.integrate import solve_ivp

import liegroup_ode as lo


class Case(NamedTuple):
    manifold: Any
    generator: Any
    flow: Callable
    velocity: Callable
    y0: Any
    data: Any

    def problem(self, span, linear=False):
        return lo.Problem(
            self.flow, span, self.y0, (self.data, 0.0 if linear else 1.0),
            manifold=self.manifold, generator=self.generator, linear=linear,
        )  # fmt: skip


def star(x):
    return x.conj().mT


def noise(rng, shape, dtype):
    real = rng.standard_normal(shape)
    return real if dtype is float else (real + 1j * rng.standard_normal(shape)) / np.sqrt(2)


def matrices(rng, sizes, dtype):
    return tuple(noise(rng, (n, n), dtype) / np.sqrt(2 * n) for n in sizes)


def driven(t, data):
    return np.cos(1.3 * t) * data[0] + np.sin(2 * t + 0.4) * data[1]


def neighbour(y):
    return y if y.ndim == 2 else np.roll(y, 1, axis=0)


def spatial(t, y, data, weight):
    m = driven(t, data) + weight * (y @ data[2] @ star(neighbour(y)) @ data[3])
    return m - star(m)


def body(t, y, data, weight):
    m = driven(t, data) + weight * (star(neighbour(y)) @ data[2] @ y @ data[3])
    return m - star(m)


def traceless(generator):
    def flow(t, y, data, weight):
        omega, identity = generator(t, y, data, weight), np.eye(y.shape[-1])
        return omega - identity * np.sum(omega * identity, axis=(-2, -1), keepdims=True) / len(
            identity
        )

    return flow


def from_the_left(generator):
    return lambda t, y, data, weight: generator(t, y, data, weight) @ y


def from_the_right(generator):
    return lambda t, y, data, weight: y @ generator(t, y, data, weight)


def frames(manifold, shape, dtype, generator):
    rng, (m, p), scale = np.random.default_rng(1), shape[-2:], getattr(manifold, "scale", 1.0)
    a, b, c, d = matrices(rng, (p, p, m, p) if generator == "body" else (m, m, p, m), dtype)
    omega = body if generator == "body" else spatial
    omega = traceless(omega) if isinstance(manifold, lo.SpecialUnitary) else omega
    velocity = (from_the_right if generator == "body" else from_the_left)(omega)
    y0, data = manifold.random(shape, rng, dtype), (a, b, 1.5 * c / scale**2, d)
    return Case(manifold, generator, omega if generator else velocity, velocity, y0, data)


def sphere_generator(t, y, data, weight):
    return spatial(t, y[..., None], data, weight)


def sphere_velocity(t, y, data, weight):
    return (sphere_generator(t, y, data, weight) @ y[..., None])[..., 0]


def sphere(shape, dtype, generator):
    rng, n = np.random.default_rng(2), shape[-1]
    a, b, d = matrices(rng, (n, n, n), dtype)
    flow, y0 = sphere_generator if generator else sphere_velocity, noise(rng, shape, dtype)
    y0 /= np.linalg.norm(y0, axis=-1, keepdims=True)
    return Case(lo.Sphere(), generator, flow, sphere_velocity, y0, (a, b, 1.5 * np.eye(1), d))


def commutator(t, y, data, weight):
    omega = spatial(t, y, data, weight)
    return omega @ y - y @ omega


def isospectral(shape, dtype, hermitian=True):
    rng, n = np.random.default_rng(3), shape[-1]
    y0 = noise(rng, shape, dtype) / np.sqrt(2 * n)
    y0 = (y0 + star(y0)) * 0.7 if hermitian else y0
    return Case(lo.Isospectral(), "spatial", spatial, commutator, y0, matrices(rng, [n] * 4, dtype))


def twist(t, y, data, weight):
    m = driven(t, data) + weight * (np.sin(y) @ data[2])
    identity = np.eye(y.shape[-1])
    last = identity[-1][:, None] * identity[-1]
    return (identity - last) @ (m - m.mT + data[3] @ last)


def rigid_motions(shape, generator):
    rng, n = np.random.default_rng(4), shape[-1]
    velocity = (from_the_right if generator == "body" else from_the_left)(twist)
    manifold, flow = lo.SpecialEuclidean(), twist if generator else velocity
    y0 = np.broadcast_to(np.eye(n), shape).copy()
    y0[..., :-1, :-1] = lo.SpecialOrthogonal().random((*shape[:-2], n - 1, n - 1), rng)
    y0[..., :-1, -1] = rng.standard_normal((*shape[:-2], n - 1))
    return Case(manifold, generator, flow, velocity, y0, matrices(rng, [n] * 4, float))


def screw(t, y, data, weight):
    return driven(t, data) + weight * (np.sin(y) @ data[2])


def coadjoint_velocity(t, y, data, weight):
    uv = screw(t, y, data, weight)
    u, v, pi, gamma = uv[..., 0, :], uv[..., 1, :], y[..., 0, :], y[..., 1, :]
    return np.stack([np.cross(u, pi) + np.cross(v, gamma), np.cross(u, gamma)], axis=-2)


def tangent_sphere_velocity(t, y, data, weight):
    uv = screw(t, y, data, weight)
    u, v, q, w = uv[..., 0, :], uv[..., 1, :], y[..., 0, :], y[..., 1, :]
    return np.stack([np.cross(u, q), np.cross(u, w) + np.cross(v, q)], axis=-2)


def vector_pairs(manifold, shape, generator):
    rng = np.random.default_rng(5)
    y0, velocity = rng.standard_normal(shape), coadjoint_velocity
    if isinstance(manifold, lo.TangentSphere):
        q = y0[..., 0, :] / np.linalg.norm(y0[..., 0, :], axis=-1, keepdims=True)
        y0, velocity = np.stack([q, np.cross(q, y0[..., 1, :])], axis=-2), tangent_sphere_velocity
    data = (*0.7 * rng.standard_normal((2, 2, 3)), *matrices(rng, [3], float))
    return Case(manifold, generator, screw if generator else velocity, velocity, y0, data)


def flat_flow(t, y, data, weight):
    return driven(t, data) @ (y + data[2][0]) + weight * (data[3] @ (y / (1 + abs(y) ** 2)))


def euclidean(n, dtype):
    rng = np.random.default_rng(6)
    data = tuple(2 * x for x in matrices(rng, [n] * 4, dtype))
    return Case(lo.Euclidean(), None, flat_flow, flat_flow, noise(rng, n, dtype), data)


def coupled(first, second):
    """Each part of (first, second, a number) changes the weight of another's nonlinear term."""

    def flow(t, y, data, weight):
        a, b, x = y
        return (
            first(t, a, data[0], weight * np.cos(x)),
            second(t, b, data[1], weight * np.cos(np.sum(a.real))),
            np.cos(3 * t) + weight * np.sin(x + np.sum(b.real)),
        )

    return flow


def product(first, second):
    a, b = case(first), case(second)
    return Case(
        (a.manifold, b.manifold, lo.Euclidean()), (a.generator, b.generator, None),
        coupled(a.flow, b.flow), coupled(a.velocity, b.velocity), (a.y0, b.y0, 0.3),
        (a.data, b.data),
    )  # fmt: skip


BUILDERS = {
    "R^3": partial(euclidean, 3, float),
    "C^3": partial(euclidean, 3, complex),
    "R^70": partial(euclidean, 70, float),
    "O(4)": partial(frames, lo.Orthogonal(), (4, 4), float, None),
    "SO(3)": partial(frames, lo.SpecialOrthogonal(), (3, 3), float, None),
    "SO(3) spatial": partial(frames, lo.SpecialOrthogonal(), (3, 3), float, "spatial"),
    "SO(3) body": partial(frames, lo.SpecialOrthogonal(), (3, 3), float, "body"),
    "SO(5) body": partial(frames, lo.SpecialOrthogonal(), (5, 5), float, "body"),
    "SO(12) spatial": partial(frames, lo.SpecialOrthogonal(), (12, 12), float, "spatial"),
    "SO(70) body": partial(frames, lo.SpecialOrthogonal(), (70, 70), float, "body"),
    "U(2) body": partial(frames, lo.Unitary(), (2, 2), complex, "body"),
    "U(5)": partial(frames, lo.Unitary(), (5, 5), complex, None),
    "SU(2)": partial(frames, lo.SpecialUnitary(), (2, 2), complex, None),
    "SU(3) spatial": partial(frames, lo.SpecialUnitary(), (3, 3), complex, "spatial"),
    "SU(12)": partial(frames, lo.SpecialUnitary(), (12, 12), complex, None),
    "St(3,3)": partial(frames, lo.Stiefel(), (3, 3), float, None),
    "St(4,3) scaled": partial(frames, lo.Stiefel(2.5), (4, 3), float, None),
    "St(3,2) complex": partial(frames, lo.Stiefel(), (3, 2), complex, None),
    "St(4,2) spatial": partial(frames, lo.Stiefel(), (4, 2), float, "spatial"),
    "St(5,3) body": partial(frames, lo.Stiefel(), (5, 3), float, "body"),
    "St(12,2) complex scaled": partial(frames, lo.Stiefel(0.5), (12, 2), complex, None),
    "St(70,5)": partial(frames, lo.Stiefel(), (70, 5), float, None),
    "S^2": partial(sphere, (3,), float, None),
    "S^2 spatial": partial(sphere, (3,), float, "spatial"),
    "S^9 complex": partial(sphere, (5,), complex, None),
    "64 S^2": partial(sphere, (64, 3), float, None),
    "2x3 SO(3) body": partial(frames, lo.SpecialOrthogonal(), (2, 3, 3, 3), float, "body"),
    "64 SU(2) spatial": partial(frames, lo.SpecialUnitary(), (64, 2, 2), complex, "spatial"),
    "3 St(9,2)": partial(frames, lo.Stiefel(), (3, 9, 2), float, None),
    "Iso(5)": partial(isospectral, (5, 5), float),
    "Iso(12) general": partial(isospectral, (12, 12), float, hermitian=False),
    "3 Iso(3) complex": partial(isospectral, (3, 3, 3), complex),
    "SE(3)": partial(rigid_motions, (4, 4), None),
    "SE(3) body": partial(rigid_motions, (4, 4), "body"),
    "3 SE(2) spatial": partial(rigid_motions, (3, 3, 3), "spatial"),
    "SE(11) body": partial(rigid_motions, (12, 12), "body"),
    "se(3)*": partial(vector_pairs, lo.CoadjointSE3(), (2, 3), None),
    "se(3)* spatial": partial(vector_pairs, lo.CoadjointSE3(), (2, 3), "spatial"),
    "TS^2 spatial": partial(vector_pairs, lo.TangentSphere(), (2, 3), "spatial"),
    "5 TS^2": partial(vector_pairs, lo.TangentSphere(), (5, 2, 3), None),
    "SO(3) x S^2 x R": partial(product, "SO(3) body", "S^2 spatial"),
    "St(4,3) x SU(2) x R": partial(product, "St(4,3) scaled", "SU(2)"),
    "Iso(5) x Iso(3) x R": partial(product, "Iso(5)", "3 Iso(3) complex"),
}


@cache
def case(name):
    return BUILDERS[name]()


def parts(value):
    return value if isinstance(value, tuple) else (value,)


def flat(state, lead=()):
    return np.concatenate([np.reshape(x, (*lead, -1)) for x in parts(state)], axis=-1)


def scipy_reference(velocity, span, y0, args=(), steps=160):
    """t -> the flat state, good to rounding: DOP853 in steps far shorter than it would choose."""
    edges = np.cumsum([np.size(x) for x in parts(y0)])[:-1]

    def field(t, vector):
        pairs = zip(np.split(vector, edges), parts(y0), strict=True)
        y = tuple(
            (x if np.iscomplexobj(like) else x.real).reshape(np.shape(like)) for x, like in pairs
        )
        return flat(velocity(t, y if isinstance(y0, tuple) else y[0], *args))

    h = abs(span[1] - span[0]) / steps
    options = {"first_step": h, "max_step": h, "rtol": 1e-13, "atol": 1e-13, "dense_output": True}
    dense = solve_ivp(field, span, flat(y0), "DOP853", **options).sol
    return lambda t: dense(t).T


@cache
def reference(name, span, linear=False):
    given = case(name)
    return scipy_reference(given.velocity, span, given.y0, (given.data, 0.0 if linear else 1.0))
