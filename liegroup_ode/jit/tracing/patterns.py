"""Find strided patterns in arrays of cell ids."""

import numpy as np

from ..nodes import Piece, Scatter, View

MAX_PIECES = 48


def strides_of(cells: np.ndarray) -> tuple[int, ...] | None:
    """Strides s with cells[index] = cells[0] + index . s, if there are such."""
    strides = []
    for _ in range(cells.ndim):
        step = int(cells[1].flat[0] - cells[0].flat[0]) if len(cells) > 1 else 0
        if len(cells) > 1 and (cells[1:] - cells[:-1] != step).any():
            return None
        strides.append(step)
        cells = cells[0]
    return tuple(strides)


def _run_length(pairs: np.ndarray) -> int:
    steps = np.diff(pairs, axis=0)
    changes = np.flatnonzero((steps != steps[:1]).any(axis=1))
    return int(changes[0]) + 1 if len(changes) else len(pairs)


def _box(source: View, pairs: np.ndarray) -> Piece | None:
    shape: tuple[int, ...] = ()
    starts = pairs
    while len(starts) > 1:
        length = _run_length(starts)
        if len(starts) % length:
            return None
        shape, starts = (length, *shape), starts[::length]
    target, origin = (strides_of(pairs[:, side].reshape(shape)) for side in (0, 1))
    if target is None or origin is None:
        return None
    view = source._replace(offset=int(pairs[0, 1]), strides=origin)
    return Piece(view, shape, int(pairs[0, 0]), target)


def copies(source: View, pairs: np.ndarray) -> list[Piece | Scatter]:
    """Few loops that carry out the copies (target offset, source offset) in `pairs`."""
    pieces: list[Piece | Scatter] = []
    rest = pairs
    while len(rest) and len(pieces) < MAX_PIECES:
        whole = _box(source, rest)
        length = len(rest) if whole else _run_length(rest)
        pieces.append(whole or _box(source, rest[:length]) or Scatter(source, rest[:length]))
        rest = rest[length:]
    return [Scatter(source, np.ascontiguousarray(pairs))] if len(rest) else pieces
