"""Products of matrices, stacks and vectors, with broadcasting."""

import math
from itertools import pairwise

from fieldwarp._algorithms.context import Context
from fieldwarp._algorithms.solving import as_column
from fieldwarp._algorithms.stacks import as_stack, bytes_of_one, part_of, parts_of
from fieldwarp._backends.protocols import Array, Shape
from fieldwarp._progress import in_steps

# A band has enough rows that preparing the right factor anew costs little beside its product.
_BAND_ROWS = 2048
# So many short rows of bits repay putting them side by side.
_LEAST_SHORT_ROWS = 4096


def matmul(on: Context, a: Array, b: Array, stack: Shape) -> Array:
    """Return a @ b, where `b` is no vector and both broadcast to `stack`."""
    out = on.device.empty((*stack, *a.shape[-2:-1], b.shape[-1]), b.dtype)
    if not (out.size and b.size):
        out.fill(0)
    elif stack:
        _multiply_stacks(on, out, a if a.ndim > 1 else a[None], b, stack)
    elif _is_better_transposed(on, a, b):
        _rows(out)[...] = matmul(on, b.T, _rows(a).T, stack).T
    else:
        _multiply_rows(on, _rows(out), _with_adjacent_words(_rows(a)), _with_adjacent_words(b))
    return out


def times_vector(on: Context, a: Array, x: Array, length: int) -> Array:
    """Return a @ x for a matrix or a stack, and a vector of so many elements."""
    if on.layout.per_word == 1:
        return matmul(on, a, x[:, None], a.shape[:-2])[..., 0]
    if _has_many_short_rows(on, a):
        bits, shape = _short_rows_times_bits(on, _rows(a), x), a.shape[:-1]
        return on.layout.reshape(on.xp, bits, (math.prod(shape),), shape)
    # A column takes a word for each bit, so a long vector goes in parts.
    first, *others = parts_of(on, x.shape, results=0, more=on.layout.per_word)
    total = _times_bits(on, a, x, length, first)
    for part in others:
        total ^= _times_bits(on, a, x, length, part)
    return total


def _times_bits(on: Context, a: Array, x: Array, length: int, words: slice) -> Array:
    """Return the product over GF(2) of some words of each row with those of the vector."""
    bits = min(8 * words.stop, length) - 8 * words.start
    if bits < length:
        a, x = a[..., words], x[words]
    return on.layout.pack(on.xp, matmul(on, a, as_column(on, x, bits), a.shape[:-2])[..., 0])


def _has_many_short_rows(on: Context, a: Array) -> bool:
    words = a.shape[-1]
    least = max(words * _LEAST_SHORT_ROWS, on.kernels.small_bytes)
    return bool(
        0 < words <= on.kernels.short_row_bytes and a.size >= least and a.flags.c_contiguous
    )


def _short_rows_times_bits(on: Context, a: Array, x: Array) -> Array:
    """Return a @ x over GF(2), by taking each group of adjacent rows as one long row.

    The right factor has a copy of x for each row of a group, along its diagonal. So the kernels
    read whole vectors, and the product's bits come out packed.
    """
    xp, (rows, words) = on.xp, a.shape
    group = 16 if words >= 4 else 32
    column = as_column(on, x, 8 * words)
    units = on.layout.pack(xp, xp.eye(group, dtype=a.dtype).reshape(-1))
    diagonal = (units.reshape(group, 1, -1) * column).reshape(-1, group // 8)
    out, whole = on.device.empty((on.layout.words(rows),), a.dtype), rows - rows % group
    groups = a[:whole].reshape(-1, group * words)
    on.kernels.multiply(out[: whole // 8].reshape(len(groups), -1), groups, diagonal)
    if whole < rows:
        out[whole // 8 :] = on.layout.pack(xp, matmul(on, a[whole:], column, ())[:, 0])
    return out


def _multiply_stacks(on: Context, out: Array, a: Array, b: Array, stack: Shape) -> None:
    """Multiply whole stacks if the kernels can take them as they lie, and else gather parts."""
    outs = out.reshape(math.prod(stack), a.shape[-2], -1)
    if b.ndim == 2:
        b = _with_adjacent_words(b)
        if _has_adjacent_words(a) and _are_one_axis(a, a.ndim - 1):
            _multiply_rows(on, _rows(outs), _rows(a), b)
            return
        for part in parts_of(on, stack, results=0, more=2 * bytes_of_one(a)):
            on.kernels.multiply(_rows(outs[part]), _rows(part_of(on, a, 2, stack, part)), b)
        return
    operands = [(each, _stack_view(on, each, stack)) for each in (a, b)]
    if not (gathered := sum(bytes_of_one(each) for each, view in operands if view is None)):
        on.kernels.multiply_stacks(outs, *(view for _, view in operands))
        return
    for part in parts_of(on, stack, results=0, more=2 * gathered):
        on.kernels.multiply_stacks(
            outs[part],
            *(part_of(on, x, 2, stack, part) if v is None else v[part] for x, v in operands),
        )


def _stack_view(on: Context, words: Array, stack: Shape) -> Array | None:
    """Return an operand with three axes, unless that would copy more than one matrix."""
    count = math.prod(words.shape[:-2])
    if count == 1:
        return as_stack(on, _with_adjacent_words(words), stack)
    is_flat = count == math.prod(stack) and _are_one_axis(words, words.ndim - 2)
    return as_stack(on, words, stack) if is_flat and _has_adjacent_words(words) else None


def _are_one_axis(words: Array, axes: int) -> bool:
    """Return whether the first so many axes become one without a copy."""
    if words.flags.c_contiguous:
        return True
    long = [each for each in zip(words.shape[:axes], words.strides, strict=False) if each[0] > 1]
    return all(outer == length * inner for (_, outer), (length, inner) in pairwise(long))


def _is_better_transposed(on: Context, a: Array, b: Array) -> bool:
    """Return whether the product of the transposes, transposed again, takes less copying."""
    if on.layout.per_word > 1:
        return False
    if _has_adjacent_words(a) and _has_adjacent_words(b):
        return False
    a = _rows(a)
    as_they_are, transposed = (
        sum(each.size for each in pair if not _has_adjacent_words(each))
        for pair in ((a, b), (a.T, b.T))
    )
    return bool(transposed + len(a) * b.shape[1] < as_they_are)


def _multiply_rows(on: Context, out: Array, a: Array, b: Array) -> None:
    if len(a) <= _BAND_ROWS:
        on.kernels.multiply(out, a, b)
        return
    for band in in_steps(len(a), _BAND_ROWS):
        on.kernels.multiply(out[band], a[band], b)


def _rows(words: Array) -> Array:
    return words if words.ndim == 2 else words.reshape(-1, words.shape[-1])


def _has_adjacent_words(words: Array) -> bool:
    return bool(words.shape[-1] <= 1 or words.strides[-1] == words.itemsize)


def _with_adjacent_words(words: Array) -> Array:
    return words if _has_adjacent_words(words) else words.copy(order="C")
