"""Solving linear systems and inverting matrices, alone or in stacks."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from fieldwarp._algorithms.context import Context
from fieldwarp._algorithms.echelon import eliminate
from fieldwarp._algorithms.elimination import Elimination
from fieldwarp._algorithms.stacks import Results, as_stack, each_of, go_together, together
from fieldwarp._backends.protocols import Array, Shape


def solve(
    on: Context, a: Array, b: Array | None, unknowns: int, stack: Shape
) -> tuple[Array, Array, Array]:
    """Return each x with a @ x == b, whether there is one, and the rank of each `a`.

    Both broadcast to `stack`, and None stands for the identity. If `b` is a vector, so is each x.
    Where there is no x, it is zero.
    """
    is_vector = b is not None and b.ndim == 1
    if is_vector:
        b = as_column(on, b, a.shape[-2])
    words = (a if b is None else b).shape[-1]
    # One matrix is eliminated once, with all its right sides next to each other.
    is_shared = stack != () and math.prod(a.shape[:-2]) == 1 != math.prod(stack)
    if not is_shared and 0 not in stack and go_together(on, a, words):

        def kernel(matrices: Array, sides: Array | None = None) -> Results:
            return on.kernels.solve_each(matrices, sides, unknowns)

        operands, each = (a,) if b is None else (a, b), unknowns * words * a.itemsize
        x, solved, ranks = together(on, kernel, stack, *operands, results=each)
    else:
        matrices = [a.reshape(a.shape[-2:])] if is_shared else each_of(on, a, stack)
        eliminations = [partial(eliminate, on, matrix) for matrix in matrices]
        x, solved, ranks = _one_by_one(on, eliminations, b, a.shape[-2], unknowns, stack)
    return on.layout.pack(on.xp, x[..., 0]) if is_vector else x, solved, ranks


def prepare(on: Context, a: Array) -> Elimination:
    """Eliminate a copy of one matrix, for `solve_prepared`."""
    return eliminate(on, a, a[:, :0], keep_rows=True)


def solve_prepared(
    on: Context, elimination: Elimination, b: Array, shape: Shape, stack: Shape
) -> tuple[Array, Array, Array]:
    """Return what `solve` does for the matrix of this shape, which `prepare` has eliminated."""
    rows, unknowns = shape
    sides = as_column(on, b, rows) if b.ndim == 1 else b
    x, solved, ranks = _one_by_one(on, [elimination.replayed], sides, rows, unknowns, stack)
    return on.layout.pack(on.xp, x[..., 0]) if b.ndim == 1 else x, solved, ranks


def as_column(on: Context, vector: Array, rows: int) -> Array:
    """Return a vector as a matrix of one column."""
    return on.layout.unpack(on.xp, vector, (rows,))[:, None]


def _one_by_one(
    on: Context,
    eliminations: Sequence[Callable[[Array], Elimination]],
    b: Array | None,
    rows: int,
    unknowns: int,
    stack: Shape,
) -> tuple[Array, Array, Array]:
    """Solve with a function for each matrix, or one for all, that eliminates with a right side."""
    xp, count = on.xp, math.prod(stack)
    matrices, sides_each = (1, count) if len(eliminations) == 1 else (count, 1)
    given = on.with_ones(rows, rows, np.arange(rows), np.arange(rows)) if b is None else b
    words = given.shape[-1]
    sides = as_stack(on, given, stack).reshape(matrices, sides_each, rows, words).swapaxes(1, 2)
    if b is not None or count != 1:  # Otherwise the inverse takes the place of our own identity.
        sides = sides.copy(order="C")
    sides = sides.reshape(matrices, rows, sides_each * words)

    in_place = rows == unknowns
    x = sides if in_place else xp.empty((matrices, unknowns, sides.shape[-1]), sides.dtype)
    solved, ranks = xp.ones((matrices, sides_each), bool), []
    for i, eliminate_with in enumerate(eliminations):
        elimination = eliminate_with(sides[i])
        ranks.append(rank := elimination.rank)
        if not elimination.is_consistent():
            apart = sides[i].reshape(rows, sides_each, -1)
            solved[i] = ~apart[rank:].any(axis=0).any(axis=1)
            if not solved[i].any():
                x[i] = 0
                continue
            apart *= solved[i, :, None]
        elimination.finish_right_side()
        if not in_place or rank < unknowns:
            values = sides[i, :rank].copy() if in_place else sides[i, :rank]
            x[i] = 0
            x[i][xp.asarray(elimination.pivots)] = values
    x = x.reshape(matrices, unknowns, sides_each, words).swapaxes(1, 2)
    of_each = xp.asarray(np.array(ranks, np.int32).repeat(sides_each))
    return x.reshape(*stack, unknowns, words), solved.reshape(stack), of_each.reshape(stack)
