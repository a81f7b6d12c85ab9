"""Reduced forms, ranks and determinants, of one matrix or of each in a stack."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from fieldwarp._algorithms.context import Context
from fieldwarp._algorithms.elimination import Elimination
from fieldwarp._algorithms.stacks import Results, each_of, go_together, together
from fieldwarp._algorithms.wide import EliminationOfPivots, far_apart_pivots
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.linalg import Indices


def eliminate(on: Context, words: Array, side: Array | None = None, **options: bool) -> Elimination:
    """Eliminate a copy of one matrix, and its right side in place, with `Elimination`'s options."""
    matrix = working_copy(on, words)
    if (pivots := far_apart_pivots(on, matrix)) is None:
        return Elimination(on, matrix, side, **options)
    return EliminationOfPivots(on, matrix, side, pivots, **options)


def working_copy(on: Context, words: Array) -> Array:
    """Return a copy of one matrix, whose rows are aligned as the kernels like them."""
    height, width = words.shape
    # Padding could multiply the size of a narrow matrix.
    is_wide = width * on.layout.per_word > on.kernels.panel_width
    padding = -width % on.kernels.row_alignment if is_wide else 0
    matrix = on.device.empty((height, width + padding), words.dtype)[:, :width]
    on.device.copy(matrix, words)
    return matrix


def reduced_forms(on: Context, words: Array) -> Array:
    """Return the reduced row echelon form of each matrix."""
    if go_together(on, words):
        return together(on, lambda a: (on.kernels.reduce_each(a),), words.shape[:-2], words)[0]
    return one_by_one(on, words, lambda _, each: eliminate(on, each).into_reduced_form())


def forms_with_pivots(on: Context, words: Array, width: int) -> tuple[Array, Array]:
    """Return the reduced forms of matrices of `width` columns, and an int32 array of their pivots.

    That has an entry for each pivot that the shape allows: the pivots' columns, and then -1.
    """
    stack, most = words.shape[:-2], min(words.shape[-2], width)

    def with_pivots(matrices: Array) -> Results:
        pivots = on.device.empty((len(matrices), most), np.int32)
        return on.kernels.reduce_each(matrices, None, pivots), pivots

    if go_together(on, words):
        forms, pivots = together(on, with_pivots, stack or (1,), words if stack else words[None])
        return forms.reshape(words.shape), pivots.reshape(*stack, most)
    found = np.full((math.prod(stack), most), -1, np.int32)

    def reduced(number: int, matrix: Array) -> Array:
        elimination = eliminate(on, matrix)
        found[number, : elimination.rank] = elimination.pivots
        return elimination.into_reduced_form()

    return one_by_one(on, words, reduced), on.xp.asarray(found).reshape(*stack, most)


def one_by_one(on: Context, words: Array, reduced: Callable[[int, Array], Array]) -> Array:
    """Return the new matrix of the same shape that `reduced` gives for each number and matrix."""
    stack, shape = words.shape[:-2], words.shape[-2:]
    if (count := math.prod(stack)) == 1:
        return reduced(0, words.reshape(shape)).reshape(words.shape)
    forms = on.device.empty((count, *shape), words.dtype)
    for number, matrix in enumerate(each_of(on, words, stack)):
        forms[number] = reduced(number, matrix)
    return forms.reshape(words.shape)


def ranks(on: Context, words: Array) -> Array:
    """Return the rank of each matrix, as an int32 array."""
    stack = words.shape[:-2]
    if go_together(on, words):
        return together(on, on.kernels.measure_each, stack, words)[0]
    found = [eliminate(on, each, pivots_only=True).rank for each in each_of(on, words, stack)]
    return on.xp.asarray(found, np.int32).reshape(stack)


def determinants(on: Context, words: Array) -> Array:
    """Return the words of the determinants of square matrices."""
    stack = words.shape[:-2]
    if go_together(on, words):
        found = together(on, on.kernels.measure_each, stack, words)[1]
    else:
        values = [_determinant(on, each) for each in each_of(on, words, stack)]
        found = on.xp.asarray(values, words.dtype)
    return on.layout.pack(on.xp, found.reshape(stack))


def _determinant(on: Context, words: Array) -> int:
    elimination = eliminate(on, words, pivots_only=True)
    if elimination.rank < len(words):
        return 0
    sign = on.field.minus_one if _is_odd(elimination.row_order()) else 1
    return reduce(on.field.multiply, elimination.leading.tolist(), sign)


def _is_odd(permutation: Indices) -> bool:
    order, exchanges = permutation.tolist(), 0
    for i in range(len(order)):
        while (j := order[i]) != i:
            order[i], order[j] = order[j], j
            exchanges += 1
    return exchanges % 2 == 1
