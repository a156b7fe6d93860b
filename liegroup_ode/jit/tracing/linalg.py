"""NumPy's products and small linear algebra on symbolic arrays."""

import math
from typing import Any

import numpy as np

from .array import IMPLEMENTED, Traced, concrete, from_parts, implements, lift, widest
from .calls import per_copy
from .products import product
from .tape import Untraceable, active_tape

MAX_ELIMINATION = 8
MAX_EINSUM_TERMS = 100_000


def _matrix_product(a: Traced, b: Traced) -> Traced:
    if widest(a, b) != "c":
        return Traced(product(active_tape(), a.cells, b.cells), widest(a, b))
    with active_tape().setting(exact=False):
        real = _matrix_product(a.real, b.real) - _matrix_product(a.imag, b.imag)
        return from_parts(real, _matrix_product(a.real, b.imag) + _matrix_product(a.imag, b.real))


@implements(np.matmul)
def matmul(a: Any, b: Any) -> Traced:
    a, b = lift(a), lift(b)
    if not (a.ndim and b.ndim and a.size and b.size) or widest(a, b) == "b":
        raise Untraceable("it multiplies empty, scalar or boolean matrices")
    if a.ndim == 1:
        return matmul(a[None], b)[(..., 0, slice(None)) if b.ndim > 1 else 0]
    if b.ndim == 1:
        return matmul(a, b[:, None])[..., 0]
    if a.shape[-1] != b.shape[-2]:
        raise ValueError(f"matmul: shapes {a.shape} and {b.shape} do not match")
    if b.ndim == 2:
        return _matrix_product(a.reshape(-1, len(b)), b).reshape(*a.shape[:-1], b.shape[1])
    lead = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = (np.broadcast_to(x, lead + x.shape[-2:]) for x in (a, b))
    return per_copy(_matrix_product, lead, a, b)


@implements(np.dot)
def dot(a: Any, b: Any) -> Traced:
    a, b = lift(a), lift(b)
    if b.ndim > 2:
        raise Untraceable("np.dot of stacks is not traced")
    return a @ b if a.ndim and b.ndim else a * b


@implements(np.cross)
def cross(a: Any, b: Any) -> Traced:
    a, b = lift(a), lift(b)
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        raise Untraceable("np.cross is traced for 3-vectors only")
    pairs = ((1, 2), (2, 0), (0, 1))
    return np.stack([a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in pairs], axis=-1)


@implements(np.kron)
def kron(a: Any, b: Any) -> Traced:
    a, b = lift(a), lift(b)
    ones = np.ones(a.shape), np.ones(b.shape)
    return Traced(np.kron(a.cells, ones[1]), a.kind) * Traced(np.kron(ones[0], b.cells), b.kind)


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Traced:
    x = lift(x) * 1.0
    of_vectors = (x.ndim if axis is None else np.size(concrete(axis))) == 1
    if ord is not None and concrete(ord) != (2 if of_vectors else "fro"):
        raise Untraceable("only the Euclidean norm is traced")
    squares = x.real * x.real + x.imag * x.imag if x.kind == "c" else x * x
    return np.sqrt(squares.sum(axis, keepdims=keepdims))


@implements(np.einsum)
def einsum(subscripts: str, *operands: Any) -> Traced:
    terms, arrow, result = subscripts.replace(" ", "").partition("->")
    letters = sorted(set(terms) - {","})
    if "." in letters:
        raise Untraceable("np.einsum with an ellipsis is not traced")
    result = result if arrow else "".join(c for c in letters if terms.count(c) == 1)
    order = result + "".join(c for c in letters if c not in result)
    factors = []
    for term, operand in zip(terms.split(","), map(lift, operands), strict=True):
        own = "".join(c for c in order if c in term)
        cells = np.einsum(f"{term}->{own}", operand.cells)  # only moves entries
        missing = [i for i, c in enumerate(order) if c not in term]
        factors.append(Traced(np.expand_dims(cells, missing), operand.kind))
    if math.prod(np.broadcast_shapes(*(x.shape for x in factors))) > MAX_EINSUM_TERMS:
        raise Untraceable("np.einsum is traced for small arrays only")
    if len(factors) == 1 and order == result:
        return factors[0]
    with active_tape().setting(exact=False):
        return np.sum(math.prod(factors), axis=tuple(range(len(result), len(order))))


def eliminate(matrix: Any, right: Any, pivot: bool = True) -> tuple[Traced, Traced]:
    """The solution of matrix @ x = right and the determinant, by Gaussian elimination."""
    matrix, n = lift(matrix), len(matrix)
    if matrix.shape != (n, n) or n > MAX_ELIMINATION:
        raise Untraceable(f"linear systems are traced up to size {MAX_ELIMINATION}")
    with active_tape().setting(exact=False):
        rows = [list(row) for row in np.concatenate([matrix * 1.0, lift(right)], axis=1)]
        determinant, reciprocals = lift(1.0), []
        for k in range(n):
            for i in range(k + 1, n if pivot else 0):
                swap = abs(rows[i][k]) > abs(rows[k][k])
                pairs = list(zip(rows[k], rows[i], strict=True))
                rows[k] = [np.where(swap, b, a) for a, b in pairs]
                rows[i] = [np.where(swap, a, b) for a, b in pairs]
                determinant = np.where(swap, -determinant, determinant)
            head = rows[k][k]
            singular = (head.real == 0) & (head.imag == 0) if pivot else False
            determinant = determinant * head
            reciprocals.append(1 / head)
            for i in range(k + 1, n):
                factor = np.where(singular, 0, rows[i][k] * reciprocals[k])
                rows[i] = [a - factor * b for a, b in zip(rows[i], rows[k], strict=True)]
        solution: dict[int, Traced] = {}
        for k in reversed(range(n)):
            known = sum(rows[k][j] * x for j, x in solution.items())
            solution[k] = (lift(rows[k][n:]) - known) * reciprocals[k]
    return lift([solution[k] for k in range(n)]), determinant


@implements(np.linalg.solve)
def solve(matrix: Any, right: Any) -> Traced:
    right = lift(right)
    if right.ndim > 2:
        raise Untraceable("stacks of linear systems are not traced")
    return eliminate(matrix, right.reshape(len(right), -1))[0].reshape(right.shape)


IMPLEMENTED |= {
    np.outer: lambda a, b: lift(a).reshape(-1, 1) * lift(b).ravel(),
    np.vdot: lambda a, b: (lift(a).conj() * lift(b).reshape(lift(a).shape)).sum(),
    np.linalg.inv: lambda matrix: solve(matrix, np.eye(len(matrix))),
    np.linalg.det: lambda matrix: eliminate(matrix, np.zeros((len(matrix), 1)))[1],
}
