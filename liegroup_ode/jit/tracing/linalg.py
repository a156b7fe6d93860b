"""NumPy's products and small linear algebra on symbolic arrays."""

import functools
import math
import string
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .array import (
    IMPLEMENTED,
    TAKE_SEQUENCES,
    Traced,
    concrete,
    from_parts,
    implements,
    lift,
    widest,
)
from .calls import call, per_copy
from .lapack import transposed_solver
from .products import by_blas, product, suits_blas
from .tape import Untraceable, active_tape

MAX_ELIMINATION = 8
MAX_BROADCAST_TERMS = 20_000  # of a contraction with shared axes; more become matrix products


def _matrix_product(a: Traced, b: Traced) -> Traced:
    if widest(a, b) != "c":
        return Traced(product(active_tape(), a.cells, b.cells), widest(a, b))
    if a.kind == b.kind and suits_blas(active_tape(), a.cells, b.cells):
        return Traced(by_blas(active_tape(), a.cells, b.cells), "c")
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
    if not (a.ndim and b.ndim):
        return a * b
    return a @ b if b.ndim <= 2 else tensordot(a, b, (-1, -2))


@implements(np.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Traced:
    a, b, axes = lift(a), lift(b), concrete(axes)
    if not isinstance(axes, (tuple, list)):
        axes = range(-axes, 0), range(axes)
    ours, theirs = (normalize_axis_tuple(x, y.ndim) for x, y in zip(axes, (a, b), strict=True))
    count = len(ours)
    a, b = np.moveaxis(a, ours, range(-count, 0)), np.moveaxis(b, theirs, range(count))
    terms = math.prod(b.shape[:count])
    result = matmul(a.reshape(-1, terms), b.reshape(terms, -1))
    return result.reshape(a.shape[: a.ndim - count] + b.shape[count:])


@implements(np.linalg.matrix_power)
def matrix_power(matrix: Any, n: Any) -> Any:
    n = concrete(n)
    if n == 0:
        return np.broadcast_to(lift(np.eye(matrix.shape[-1], dtype=matrix.dtype)), matrix.shape) * 1
    result = base = np.linalg.inv(matrix) if n < 0 else matrix
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result @ base if bit == "1" else result @ result
    return result


@implements(np.cross)
def cross(a: Any, b: Any, *, axis: int = -1) -> Any:
    a, b = lift(a), lift(b)
    if axis != -1:
        return np.moveaxis(cross(np.moveaxis(a, axis, -1), np.moveaxis(b, axis, -1)), -1, axis)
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
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = lift(x) * 1.0
    of_vectors = (x.ndim if axis is None else np.size(concrete(axis))) == 1
    ord = concrete(ord)
    if ord is None or ord == (2 if of_vectors else "fro"):
        squares = x.real * x.real + x.imag * x.imag if x.kind == "c" else x * x
        return np.sqrt(squares.sum(axis, keepdims=keepdims))
    if not (of_vectors and ord > 0):
        raise Untraceable("of the matrix norms only Frobenius's is traced")
    if ord == np.inf:
        return abs(x).max(axis, keepdims=keepdims)
    return (abs(x) ** ord).sum(axis, keepdims=keepdims) ** (1 / ord)


def _spell_out(subscripts: str, ranks: list[int]) -> tuple[list[str], str]:
    """Einsum's terms and result, with letters in place of each ellipsis."""
    given, arrow, result = subscripts.replace(" ", "").partition("->")
    terms = given.split(",")
    hidden = [rank - len(x.replace("...", "")) for x, rank in zip(terms, ranks, strict=True)]
    spare = "".join(c for c in string.ascii_letters if c not in given)[: max(hidden)]
    if not arrow:
        result = "..." + "".join(sorted(c for c in given if c.isalpha() and given.count(c) == 1))
    terms = [x.replace("...", spare[len(spare) - n :]) for x, n in zip(terms, hidden, strict=True)]
    return terms, result.replace("...", spare)


def _arranged(x: Traced, letters: str, order: str) -> Any:
    """x with the axes `order`: others are summed, and those that it lacks have length one."""
    own = "".join(c for c in order if c in letters)
    summed = "".join(dict.fromkeys(c for c in letters if c not in order))
    x = Traced(np.einsum(f"{letters}->{own}{summed}", x.cells), x.kind)  # only moves entries
    if summed:
        x = x.sum(tuple(range(len(own), x.ndim)))
    return x[(..., *(slice(None) if c in own else None for c in order))]


def _contract(a: Traced, of_a: str, b: Traced, of_b: str, needed: str) -> tuple[Any, str]:
    """The product, summed over the letters that are not `needed`, and its own letters."""
    shared, left, right, inner = (
        "".join(c for c in dict.fromkeys(of_a + of_b) if (c in of_a, c in of_b, c in needed) == key)
        for key in ((1, 1, 1), (1, 0, 1), (0, 1, 1), (1, 1, 0))
    )
    letters, lead = shared + left + right, len(shared)
    x, y = _arranged(a, of_a, letters + inner), _arranged(b, of_b, letters + inner)
    shape = np.broadcast_shapes(x.shape, y.shape)
    kept, terms = shape[: len(letters)], shape[len(letters) :]
    if not inner or (shared and (math.prod(shape) <= MAX_BROADCAST_TERMS or not left + right)):
        return (x * y).sum(tuple(range(len(letters), len(shape)))), letters
    x, y = (
        np.broadcast_to(z, z.shape[: len(letters)] + terms).reshape(
            *z.shape[:lead], -1, math.prod(terms)
        )
        for z in (x, y)
    )
    return (x @ y.mT).reshape(kept), letters


@implements(np.einsum)
def einsum(subscripts: str, *operands: Any, optimize: Any = False) -> Traced:
    arrays = [lift(x) for x in operands]
    if widest(*arrays) == "b":
        raise Untraceable("np.einsum of booleans is not traced")
    terms, result = _spell_out(subscripts, [x.ndim for x in arrays])
    total, letters = arrays.pop(0), terms.pop(0)
    with active_tape().setting(exact=False):
        while terms:  # the next factor is one that shares the most axes, to keep the total small
            i = max(range(len(terms)), key=lambda i: len(set(terms[i]) & set(letters)))
            factor, term = arrays.pop(i), terms.pop(i)
            total, letters = _contract(total, letters, factor, term, result + "".join(terms))
        total = _arranged(total, letters, result)
    return total if total.ndim else Traced(total.cells.copy(), total.kind)


def eliminate(matrix: Any, right: Any, pivot: bool = True) -> tuple[Traced, Traced]:
    """The solution of matrix @ x = right and the determinant, by Gaussian elimination."""
    matrix, n = lift(matrix), len(matrix)
    if matrix.shape != (n, n) or n > MAX_ELIMINATION:
        raise Untraceable(f"linear systems are traced up to size {MAX_ELIMINATION}")
    with active_tape().setting(exact=False):
        rows = [list(row) for row in np.concatenate([matrix * 1.0, lift(right)], axis=1)]
        determinant: Any = lift(1.0)
        reciprocals = []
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


def _solve_one(matrix: Traced, right: Traced) -> Traced:
    if len(matrix) <= MAX_ELIMINATION:
        return eliminate(matrix, right)[0]
    solver = transposed_solver(*right.shape, widest(matrix, right, lift(1.0)))
    return call(solver, matrix.T, right.T).T.copy()


def _determinant(matrix: Traced) -> Traced:
    return eliminate(matrix, np.zeros((len(matrix), 1)))[1]


@implements(np.linalg.solve)
def solve(matrix: Any, right: Any) -> Traced:
    matrix, right = lift(matrix), lift(right)
    if right.ndim == 1:
        return solve(matrix, right[:, None])[..., 0]
    lead = np.broadcast_shapes(matrix.shape[:-2], right.shape[:-2])
    if not lead:
        return _solve_one(matrix, right)
    stacks = (np.broadcast_to(x, lead + x.shape[-2:]) for x in (matrix, right))
    return per_copy(_solve_one, lead, *stacks)


@implements(np.linalg.det)
def det(x: Traced) -> Traced:
    return per_copy(_determinant, x.shape[:-2], x) if x.ndim > 2 else _determinant(x)


TAKE_SEQUENCES.update([np.einsum, np.linalg.multi_dot])
IMPLEMENTED |= {
    np.outer: lambda a, b: a.reshape(-1, 1) * lift(b).ravel(),
    np.inner: lambda a, b: tensordot(a, b, (-1, -1)) if a.ndim and lift(b).ndim else a * b,
    np.vdot: lambda a, b: (a.conj() * lift(b).reshape(a.shape)).sum(),
    np.vecdot: lambda a, b: (a.conj() * lift(b)).sum(-1),
    np.linalg.inv: lambda matrix: solve(matrix, np.eye(matrix.shape[-1])),
    np.linalg.multi_dot: lambda arrays: functools.reduce(dot, arrays),
}
