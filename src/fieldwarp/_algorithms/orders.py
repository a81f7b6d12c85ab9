"""Reduced forms and solutions whose pivots are sought in a given order of the columns.

Orders broadcast against the matrices. They may lie on the host, and have any integer dtype. The
stack goes in parts, so that what is checked, converted and gathered for it takes bounded memory.
"""

import math

import numpy as np

from fieldwarp._algorithms import echelon, solving
from fieldwarp._algorithms.context import Context
from fieldwarp._algorithms.stacks import bytes_of_one, go_together_at_once, in_parts, part_of
from fieldwarp._backends.protocols import Array, Shape
from fieldwarp._backends.protocols.linalg import Indices

# Checking and converting an order takes at most so much for each column.
_COLUMN_BYTES = 24


def echelon_forms(on: Context, a: Array, orders: Array, stack: Shape) -> tuple[Array, ...]:
    """Return the reduced forms and their pivots, as `echelon.forms_with_pivots` does."""
    most = min(a.shape[-2], orders.shape[-1])

    def compute(part: slice) -> tuple[Array, ...]:
        checked, matrices = _checked(on, orders, stack, part), part_of(on, a, 2, stack, part)
        if go_together_at_once(on, matrices):
            pivots = on.device.empty((len(matrices), most), np.int32)
            return on.kernels.reduce_each(matrices, checked, pivots), pivots
        found, on_host = np.full((len(matrices), most), -1, np.int32), _on_host(on, checked)

        def reduced(number: int, matrix: Array) -> Array:
            order = on_host[number]
            elimination = echelon.eliminate(on, _columns(on, matrix, order))
            found[number, : elimination.rank] = order[elimination.pivots]
            return _columns(on, elimination.into_reduced_form(), order.argsort())

        return echelon.one_by_one(on, matrices, reduced), on.xp.asarray(found)

    each, of_order = bytes_of_one(a), _COLUMN_BYTES * orders.shape[-1]
    return in_parts(on, compute, stack, results=each, more=each + of_order)


def solve(on: Context, a: Array, b: Array, orders: Array, stack: Shape) -> tuple[Array, ...]:
    """Return what `solving.solve` does, where the unknowns last in each order are the free ones."""
    unknowns, is_vector = orders.shape[-1], b.ndim == 1
    if math.prod(a.shape[:-2]) == math.prod(orders.shape[:-1]) == 1:
        only = _checked(on, orders, orders.shape[:-1], slice(0, 1))
        return _solve_one(on, a.reshape(a.shape[-2:]), b, _on_host(on, only)[0], stack)
    sides = solving.as_column(on, b, a.shape[-2]) if is_vector else b

    def compute(part: slice) -> tuple[Array, ...]:
        checked = _checked(on, orders, stack, part)
        matrices, rights = (part_of(on, each, 2, stack, part) for each in (a, sides))
        count, words = len(matrices), sides.shape[-1]
        if go_together_at_once(on, matrices, words):
            x, solved, ranks = on.kernels.solve_each(matrices, rights, unknowns, checked)
        else:
            x = on.device.empty((count, unknowns, words), a.dtype)
            solved, ranks = on.xp.empty(count, bool), on.xp.empty(count, np.int32)
            for i, order in enumerate(_on_host(on, checked)):
                x[i], solved[i], ranks[i] = _solve_one(on, matrices[i], rights[i], order, ())
        return on.layout.pack(on.xp, x[..., 0]) if is_vector else x, solved, ranks

    unpacked = unknowns * sides.shape[-1] * a.itemsize
    results = unpacked // on.layout.per_word if is_vector else unpacked
    gathered = sum(bytes_of_one(each) for each in (a, sides) if math.prod(each.shape[:-2]) > 1)
    more = unpacked + gathered + _COLUMN_BYTES * unknowns
    return in_parts(on, compute, stack, results=results, more=more)


def _solve_one(on: Context, a: Array, b: Array, order: Indices, stack: Shape) -> tuple[Array, ...]:
    """Solve for all the right sides of one matrix, whose columns are put in order for it."""
    x, solved, ranks = solving.solve(on, _columns(on, a, order), b, len(order), stack)
    back = order.argsort()
    return _columns(on, x, back) if b.ndim == 1 else x[..., on.xp.asarray(back), :], solved, ranks


def _columns(on: Context, words: Array, order: Indices) -> Array:
    """Return a matrix or a vector with its columns permuted."""
    shape, rows = (*words.shape[:-1], len(order)), [slice(None)] * (words.ndim - 1)
    if not words.size:
        return words
    return on.layout.index(on.xp, words, shape, [*rows, on.xp.asarray(order)])[0]


def _checked(on: Context, orders: Array, stack: Shape, part: slice) -> Array:
    """Return a part's orders as the kernels take them. Raise ValueError at the first wrong one."""
    xp, width, count = on.xp, orders.shape[-1], part.stop - part.start
    is_shared = math.prod(orders.shape[:-1]) == 1
    given = orders.reshape(1, width) if is_shared else part_of(on, orders, 1, stack, part)
    wide = xp.ascontiguousarray(xp.asarray(given), np.int64)
    if wide.size:
        seen = xp.zeros(wide.shape, bool)
        if int(wide.view(np.uint64).max()) < width:
            seen[xp.arange(len(wide))[:, None], wide] = True
        if not seen.all(axis=1).all():
            first = 0 if is_shared else part.start
            raise _not_an_order(on.device.download(xp.asarray(given)), first, stack, orders.ndim)
    return xp.broadcast_to(wide.astype(np.int32), (count, width))


def _not_an_order(given: Array, first: int, stack: Shape, axes: int) -> ValueError:
    """Describe the first row that is no permutation. The rows start at `first` in the stack."""
    width, ordered = given.shape[1], np.sort(given)
    row = int((ordered != np.arange(width)).any(axis=1).argmax())
    columns = ordered[row]
    if (outside := columns[(columns < 0) | (columns >= width)]).size:
        fault = f"holds {outside[0]}"
    else:
        fault = f"repeats {columns[1:][columns[1:] == columns[:-1]][0]}"
    # One order for all the matrices is checked even if there are none.
    place = np.unravel_index(first + row, [max(length, 1) for length in stack])
    index = [int(i) for i in place[len(stack) + 1 - axes :]]
    return ValueError(
        f"column_order{index or ''} {fault}; an order lists each column from 0 to {width - 1} once"
    )


def _on_host(on: Context, orders: Array) -> Indices:
    return np.asarray(on.device.download(on.xp.ascontiguousarray(orders)), np.intp)
