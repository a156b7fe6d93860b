"""Coordinates u around a point y0, in which a classical Runge-Kutta method keeps the manifold.

`value` is always what the flow returned: dY/dt, or a generator. Every method is for one copy.
"""

from itertools import combinations_with_replacement
from typing import Any, Protocol

import numpy as np

from ..jit import Tree
from .algebra import Array, adjoint, safe_norm
from .base import Manifold
from .frames import Frames
from .matrix_functions import (
    accretive_inverse,
    cayley_weights,
    is_plane_rotation,
    phi1,
    rodrigues,
    skew_cayley1_times,
)

# B_k / k! for k = 2, 4, ...: the series of the exponential's inverse differential.
BERNOULLI = (1 / 12, -1 / 720, 1 / 30240, -1 / 1209600, 1 / 47900160, -691 / 1307674368000)
ELIMINATED_FROM = 32  # rows; below, elimination saves only a few percent
MAX_ORDER = 2 * len(BERNOULLI) + 3


class Action:
    """How a flow's values move one point: from the left, or for a body generator the right."""

    def __init__(self, manifold: Manifold, generator: str | None) -> None:
        self.manifold, self.generator = manifold, generator
        self.side = -1 if generator == "body" else 1
        self.multiplies = isinstance(manifold, Frames) and not manifold.defines("act")

    def omega(self, y: Array, value: Array) -> Array:
        """The element of the Lie algebra that the flow's value stands for."""
        if self.generator is None:
            return self.manifold.algebra(self.manifold.lift(y, value))
        return self.manifold.algebra(self.manifold.generator_matrix(value))

    def push(self, y: Array, omega: Array) -> Array:
        return y @ omega if self.side < 0 else self.manifold.velocity(omega, y)

    def act(self, y: Array, e: Array) -> Array:
        return y @ e if self.side < 0 else self.manifold.act(e, y)

    def turns(self, y: Array, u: Array) -> bool:
        """Whether u is a plane rotation that multiplies a few vectors, so that `turn` applies."""
        return self.multiplies and is_plane_rotation(u) and y.size <= u.size

    def turn(self, y: Array, u: Array, first: Array, second: Array) -> Array:
        """`act` for e = first u + second u^2. The products need not wait for the two numbers."""
        once = self.push(y, u)
        return first * once + second * self.push(once, u)

    def bracket(self, a: Array, b: Array) -> Array:
        return self.side * self.manifold.bracket(a, b)

    def velocity(self, y: Array, value: Array) -> Array:
        """dY/dt exactly as the flow wrote it, also off the manifold."""
        return self.push(y, self.manifold.generator_matrix(value))

    def violation(self, y: Array, value: Array) -> Array:
        """The size of the part of `value` that would leave the manifold."""
        if self.generator is None:
            return safe_norm(self.manifold.normal(y, value))
        matrix = self.manifold.generator_matrix(value)
        return safe_norm(matrix - self.manifold.algebra(matrix))

    def inconsistency(self, y: Array, first: Array, second: Array) -> tuple[Array, Array]:
        """How far `act` is from a left action, and from having `velocity` as its derivative.

        Both are relative, and are tried along the two given values of a flow.
        """

        def small(omega: Array) -> Array:
            return omega * (0.1 / np.maximum(safe_norm(omega), 1e-300))

        manifold, a, b = self.manifold, small(self.omega(y, first)), small(self.omega(y, second))
        e, g = manifold.expm1(a), manifold.expm1(b)
        change = manifold.act(e, y)
        composed = change + manifold.act(g, y + change) - manifold.act(g + e + g @ e, y)
        ahead, behind = (manifold.act(manifold.expm1(h * a), y) for h in (1e-3, -1e-3))
        slope = (ahead - behind) / 2e-3 - manifold.velocity(a, y)
        size = np.maximum(safe_norm(y) + safe_norm(change), 1e-300)
        return safe_norm(composed) / size, safe_norm(slope) / size


class Chart(Protocol):
    def slope(self, y0: Array, value: Array) -> Tree:
        """du/dt at u = 0."""

    def point(self, y0: Array, u: Tree) -> Array:
        """The point with coordinates u, for a stage."""

    def pull_back(self, y0: Array, u: Tree, y: Array, value: Array) -> Tree:
        """du/dt at u, whose point is y."""

    def commit(self, y0: Array, u: Tree) -> Array:
        """point(y0, u) - y0, formed so that no error grows from step to step."""

    def tangent(self, y0: Array, u: Tree) -> Array:
        """The first-order part of `commit`: an error in u as an error in the state."""


class Frozen(Protocol):
    """Exact motion along fields that are held constant."""

    def freeze(self, y: Array, value: Array) -> tuple[Array, Any]:
        """A pair, of which the first is linear in the field."""

    def move(self, y: Array, fields: tuple[tuple[Array, Any], ...]) -> Array:
        """The change of y in unit time under the sum of the frozen fields."""


class Flat:
    """The ambient space: u is the change of y. Under it every method is its classical self."""

    def __init__(self, action: Action | None) -> None:
        self.action = action  # None where the flow gives dY/dt

    def slope(self, y0: Array, value: Array) -> Array:
        return value if self.action is None else self.action.velocity(y0, value)

    def point(self, y0: Array, u: Array) -> Array:
        return y0 + u

    def pull_back(self, y0: Array, u: Array, y: Array, value: Array) -> Array:
        return self.slope(y, value)

    def commit(self, y0: Array, u: Array) -> Array:
        return u

    tangent = commit

    def bracket(self, a: Array, b: Array) -> Array:
        return np.zeros_like(a)

    def freeze(self, y: Array, value: Array) -> tuple[Array, None]:
        return self.slope(y, value), None

    def move(self, y: Array, fields: tuple[tuple[Array, Any], ...]) -> Array:
        return sum(field for field, _ in fields)


class _AlgebraChart:
    """u is an element of the Lie algebra (Munthe-Kaas 1999)."""

    def __init__(self, action: Action) -> None:
        self.action = action

    def slope(self, y0: Array, value: Array) -> Array:
        return self.action.omega(y0, value)

    def point(self, y0: Array, u: Array) -> Array:
        return y0 + self.commit(y0, u)

    def commit(self, y0: Array, u: Array) -> Array:
        raise NotImplementedError

    def tangent(self, y0: Array, u: Array) -> Array:
        return self.action.push(y0, u)


class Exponential(_AlgebraChart):
    def __init__(self, action: Action, order: int = 1) -> None:
        super().__init__(action)
        if order > MAX_ORDER:
            raise ValueError(f"the exponential chart serves methods up to order {MAX_ORDER}")
        self.order = order

    def pull_back(self, y0: Array, u: Array, y: Array, value: Array) -> Array:
        """dexp^-1, to the order - 2 nested brackets that the method can see."""
        total = nested = self.action.omega(y, value)
        for depth in range(1, self.order - 1):
            nested = self.action.bracket(u, nested)
            if depth == 1 or depth % 2 == 0:
                total = total + (-0.5 if depth == 1 else BERNOULLI[depth // 2 - 1]) * nested
        return total

    def commit(self, y0: Array, u: Array) -> Array:
        if self.action.turns(y0, u):
            return self.action.turn(y0, u, *rodrigues(u))
        return self.action.act(y0, self.action.manifold.expm1(u))

    def bracket(self, a: Array, b: Array) -> Array:
        return self.action.bracket(a, b)

    def freeze(self, y: Array, value: Array) -> tuple[Array, None]:
        return self.slope(y, value), None

    def move(self, y: Array, fields: tuple[tuple[Array, Any], ...]) -> Array:
        return self.commit(y, sum(field for field, _ in fields))


class Cayley(_AlgebraChart):
    def pull_back(self, y0: Array, u: Array, y: Array, value: Array) -> Array:
        """dcay^-1 is exact: (I - u/2) v (I + u/2)."""
        half, v = u * (self.action.side / 2), self.action.omega(y, value)
        left = v - half @ v
        return self.action.manifold.algebra(left + left @ half)

    def commit(self, y0: Array, u: Array) -> Array:
        if self.action.turns(y0, u):
            return self.action.turn(y0, u, *cayley_weights(u))
        if self.action.multiplies and self.action.side > 0 and len(u) >= ELIMINATED_FROM:
            return skew_cayley1_times(u, y0)
        return self.action.act(y0, self.action.manifold.cayley1(u))


class LowRankCayley:
    """The Cayley chart of a tall frame, at a cost of O(m p^2).

    u = (S, N), with S skew and Y0* N = 0, stands for P Y0* - Y0 P* with P = N + Y0 S / 2.
    """

    def __init__(self, manifold: Frames) -> None:
        self.columns, self.from_columns = manifold.columns, manifold.from_columns

    @staticmethod
    def _denominator(u: Tree) -> tuple[Array, Array]:
        s, n = u
        g = adjoint(n) @ n / 4
        return g, np.eye(len(s)) + g - s / 2

    def slope(self, y0: Array, value: Array) -> Tree:
        y0, f = self.columns(y0), self.columns(value)
        c = adjoint(y0) @ f
        return (c - adjoint(c)) / 2, f - y0 @ c

    def point(self, y0: Array, u: Tree) -> Array:
        """This short form assumes Y0* Y0 = I and would amplify a defect, so it is for stages."""
        (s, n), (g, m) = u, self._denominator(u)
        return y0 + self.from_columns((n + self.columns(y0) @ (s - 2 * g)) @ accretive_inverse(m))

    def pull_back(self, y0: Array, u: Tree, y: Array, value: Array) -> Tree:
        y0, f, (_, m) = self.columns(y0), self.columns(value), self._denominator(u)
        c = adjoint(y0) @ f
        cm = c @ m
        half = m @ cm / 2
        return half - adjoint(half), (f - y0 @ c) @ m - u[1] @ (cm / 2)

    def commit(self, y0: Array, u: Tree) -> Array:
        """The true Cayley transform, an isometry whatever Y* Y is.

        With X the mean of the old and new points, the change is P a - Y b, where a = Y* X and
        b = P* X. Eliminating b leaves a p x p system for a.
        """
        y, (s, n) = self.columns(y0), u
        p = n + y @ (s / 2)
        identity, k, t = np.eye(len(s)), adjoint(y) @ p, adjoint(p) @ p
        # j = (Y* Y)^-1 (I - k/2). The identity is added last: the reciprocal of a number just
        # under one is often nearly a tie, always rounds up, and would make the defect drift.
        # Y* Y itself hardly changes, so it would round alike at each step; its halves do change.
        top, bottom = y[: len(y) // 2], y[len(y) // 2 :]
        excess = (adjoint(top) @ top - identity) + adjoint(bottom) @ bottom
        offset = accretive_inverse(identity + excess) @ (excess @ (k / 2 - identity)) - k / 2
        j = identity + offset
        a = accretive_inverse(identity + (offset + adjoint(k) @ j / 2 + t / 4))
        b = adjoint(k) @ (j @ a) + t @ a / 2  # equal to 2 (I - j a), without its cancellation
        return self.from_columns(p @ a - y @ b)

    def tangent(self, y0: Array, u: Tree) -> Array:
        return self.from_columns(u[1] + self.columns(y0) @ u[0])


class LowRankExponential:
    """Frozen fields P Y* - Y P* on a tall frame: exp(L R*) y = y + L phi1(R* L) R* y."""

    def __init__(self, manifold: Frames) -> None:
        self.manifold = manifold

    def freeze(self, y: Array, value: Array) -> tuple[Array, Array]:
        """Any (P / s, s Y) is the same field. With s = 1, Y* Y would round alike at each step."""
        columns = self.manifold.columns(y)
        s = 1.25 + np.sum(columns[0].real) / (4 * columns.shape[1])
        return self.manifold.factor(y, value) * (1 / s), s * columns

    def move(self, y: Array, fields: tuple[tuple[Array, Any], ...]) -> Array:
        factors, points = zip(*fields, strict=True)
        left, half, y = (*factors, *points), len(factors), self.manifold.columns(y)
        # Block by block: L is never assembled, and half of its Gram matrix is the other's adjoint.
        gram: dict[tuple[int, int], Array] = {}
        for i, j in combinations_with_replacement(range(len(left)), 2):
            gram[i, j] = adjoint(left[i]) @ left[j]
            gram.setdefault((j, i), adjoint(gram[i, j]))
        rows = [
            [gram[i, j] for j in range(len(left))] + [adjoint(x) @ y] for i, x in enumerate(left)
        ]
        # R = [Y, -P] is L with its halves exchanged.
        both = np.concatenate([np.block(rows[half:]), -np.block(rows[:half])])
        weights = np.split(phi1(both[:, : len(both)]) @ both[:, len(both) :], len(left))
        return self.manifold.from_columns(sum(x @ w for x, w in zip(left, weights, strict=True)))
