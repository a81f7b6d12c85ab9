"""What elimination tells of each matrix of a stack. One matrix is a stack without axes.

Stacks of small matrices go to a kernel whole. All others are eliminated one by one.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from fieldwarp._arithmetic import as_stack, common_stack
from fieldwarp._backends.field_protocol import FieldKernels, Indices
from fieldwarp._backends.protocols import Array
from fieldwarp._elimination import Elimination

if TYPE_CHECKING:
    from fieldwarp._matrix import Matrix


@contextmanager
def eliminated(a: "Matrix", *, pivots_only: bool = False) -> Iterator[Elimination]:
    require_one(a)
    with a._working() as kernels:
        yield next(_one_by_one(a, kernels, a._words[None], pivots_only=pivots_only))


def require_one(a: "Matrix") -> None:
    if a.ndim != 2:
        raise ValueError(f"this takes one matrix, of two axes, not the shape {a.shape}")


def reduced_forms(a: "Matrix") -> "Matrix":
    if a.ndim == 2:
        with eliminated(a) as elimination:
            return a._like(elimination.into_reduced_form(), a.shape)
    with a._working() as kernels:
        words = _each(a).copy(order="C")
        if _goes_whole(kernels, words):
            kernels.reduce_stack(words, words[..., :0])
        else:
            for target, elimination in zip(words, _one_by_one(a, kernels, words), strict=True):
                target[...] = elimination.into_reduced_form()
        return a._like(words.reshape(a._words.shape), a.shape)


def ranks(a: "Matrix") -> Array:
    """An int32 array of the device's own."""
    with a._working() as kernels:
        words = _each(a)
        if _goes_whole(kernels, words):
            found = _count(kernels.reduce_stack(words.copy(order="C"), words[..., :0])[0])
        else:
            found = [each.rank for each in _one_by_one(a, kernels, words, pivots_only=True)]
        return a._xp.asarray(found, np.int32).reshape(a.shape[:-2])


def determinants(a: "Matrix") -> "Matrix":
    field, xp, size = a.field, a._xp, a.shape[-1]

    def of_one(elimination: Elimination) -> int:
        if elimination.rank < size:
            return 0
        negated = field.characteristic > 2 and _is_odd(elimination.row_order())
        return reduce(field._times, elimination.leading.tolist(), field.order - 1 if negated else 1)

    with a._working() as kernels:
        words = _each(a)
        if _goes_whole(kernels, words):
            pivots, products = kernels.reduce_stack(words.copy(order="C"), words[..., :0])
            found = products * (pivots[:, -1] >= 0)
        else:
            found = list(map(of_one, _one_by_one(a, kernels, words, pivots_only=True)))
        elements = xp.asarray(found).astype(field.dtype).reshape(a.shape[:-2])
        return a._like(field._layout.pack(xp, elements), elements.shape)


def solutions(a: "Matrix", b: "Matrix") -> tuple["Matrix", Array, Array]:
    """Each X, which is zero where there is none; whether there is one; and the rank of each a."""
    stack, xp, unknowns = common_stack(a, b), a._xp, a.shape[-1]
    with a._working(b) as kernels:
        words, sides = as_stack(a, stack), as_stack(b, stack).copy(order="C")
        # A last row takes the equations that have no pivot.
        x = xp.zeros((len(words), unknowns + 1, sides.shape[-1]), a.field.dtype)
        if _goes_whole(kernels, words, sides.shape[-1]):
            pivots, _ = kernels.reduce_stack(words.copy(order="C"), sides)
            solved, found = ~(sides.any(axis=2) & (pivots < 0)).any(axis=1), _count(pivots)
            sides *= solved[:, None, None]
            x[xp.arange(len(words))[:, None], pivots] = sides
        else:
            solved, found = [], []
            for i, elimination in enumerate(_one_by_one(a, kernels, words, sides)):
                solved.append(elimination.finish_right_side())
                found.append(elimination.rank)
                if solved[-1]:
                    x[i][xp.asarray(elimination.pivots)] = sides[i, : elimination.rank]
        shape = (*stack, unknowns, b.shape[-1])
        return (
            a._like(x[:, :-1].reshape(a.field._layout.stored_shape(shape)), shape),
            xp.asarray(solved, bool).reshape(stack),
            xp.asarray(found, np.int32).reshape(stack),
        )


def _each(a: "Matrix") -> Array:
    if a.ndim < 2:
        raise ValueError(f"this takes a matrix or a stack, of two axes or more, not {a.shape}")
    return as_stack(a, a.shape[:-2])


def _goes_whole(kernels: FieldKernels, words: Array, more_words: int = 0) -> bool:
    count, rows, row_words = words.shape
    return count > 1 and words.size > 0 and kernels.takes_stack(rows, row_words + more_words)


def _one_by_one(
    a: "Matrix",
    kernels: FieldKernels,
    words: Array,
    sides: Array | None = None,
    *,
    pivots_only: bool = False,
) -> Iterator[Elimination]:
    device, layout = a._place.device, a.field._layout
    for i in range(len(words)):
        side = None if sides is None else sides[i]
        yield Elimination(device, kernels, layout, words[i], side, pivots_only=pivots_only)


def _count(pivots: Array) -> Array:
    return (pivots >= 0).sum(axis=1, dtype=np.int32)


def _is_odd(permutation: Indices) -> bool:
    order, exchanges = permutation.tolist(), 0
    for i in range(len(order)):
        while (j := order[i]) != i:
            order[i], order[j] = order[j], j
            exchanges += 1
    return exchanges % 2 == 1
