"""Elementwise operations and matrix products, with broadcasting."""

from fieldwarp._algorithms.context import Context
from fieldwarp._algorithms.stacks import as_stack
from fieldwarp._backends.protocols import Array, Shape
from fieldwarp._backends.protocols.linalg import Elementwise
from fieldwarp._progress import in_steps

# A band has enough rows that preparing the right factor anew costs little beside its product.
_BAND_ROWS = 2048
_COMPARISONS = (Elementwise.EQUAL, Elementwise.UNEQUAL)


def elementwise(on: Context, operation: Elementwise, shape: Shape, a: Array, b: Array) -> Array:
    """Return the words of a result of this shape, or a comparison's bools.

    The operands are words that broadcast to that shape's. For a unary operation, `b` is `a`.
    """
    stored = on.layout.stored_shape(shape)
    if not (a.flags.c_contiguous and b.flags.c_contiguous) and _are_transposed(on, stored, a, b):
        a, b = (each.swapaxes(-1, -2) if each.size > 1 else each for each in (a, b))
        return elementwise(on, operation, (*shape[:-2], shape[-1], shape[-2]), a, b).swapaxes(
            -1, -2
        )
    if compares := operation in _COMPARISONS:
        out = on.device.empty((*stored[:-1], (stored or (1,))[-1] * on.layout.per_word), bool)
    else:
        out = on.device.empty(stored, on.field.dtype)
    if out.size:
        x = for_elementwise(on, a, stored)
        on.kernels.elementwise(operation, out, x, x if b is a else for_elementwise(on, b, stored))
    if compares and out.shape != shape:
        return on.xp.ascontiguousarray(out[..., : (shape or (1,))[-1]]).reshape(shape)
    return out


def _are_transposed(on: Context, stored: Shape, *operands: Array) -> bool:
    """Return whether the operands need no copy once their last two axes are exchanged."""
    return on.layout.per_word == 1 < len(stored) and all(
        each.size == 1 or (each.shape == stored and each.swapaxes(-1, -2).flags.c_contiguous)
        for each in operands
    )


def matmul(on: Context, a: Array, b: Array, stack: Shape) -> Array:
    """Return a @ b, where `b` is no vector and both broadcast to `stack`."""
    out = on.device.empty((*stack, *a.shape[-2:-1], b.shape[-1]), b.dtype)
    if not (out.size and b.size):
        out.fill(0)
    elif _is_better_transposed(on, a, b):
        _rows(out)[...] = matmul(on, b.T, _rows(a).T, stack).T
    elif b.ndim == 2:
        _multiply_rows(on, _rows(out), _with_adjacent_words(_rows(a)), _with_adjacent_words(b))
    else:
        x, y = (_with_adjacent_words(each) for each in (a, b))
        x, y = as_stack(on, x, stack), as_stack(on, y, stack)
        on.kernels.multiply_stacks(out.reshape(*x.shape[:2], -1), x, y)
    return out


def times_vector(on: Context, a: Array, x: Array, length: Shape) -> Array:
    """Return a @ x for a matrix or a stack, and a vector of this shape."""
    column = on.layout.unpack(on.xp, x, length)[:, None]
    return on.layout.pack(on.xp, matmul(on, a, column, a.shape[:-2])[..., 0])


def _is_better_transposed(on: Context, a: Array, b: Array) -> bool:
    """Return whether the product of the transposes, transposed again, takes less copying."""
    if on.layout.per_word > 1 or b.ndim != 2 or a.ndim > 2:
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


def for_elementwise(on: Context, words: Array, stored: Shape) -> Array:
    """Return an operand as the kernels take it: whole and contiguous, or as a single word."""
    if words.shape != stored and words.size > 1:
        words = on.xp.broadcast_to(words, stored)
    return words if words.flags.c_contiguous else words.copy(order="C")


def _rows(words: Array) -> Array:
    return words if words.ndim == 2 else words.reshape(-1, words.shape[-1])


def _has_adjacent_words(words: Array) -> bool:
    return bool(words.shape[-1] <= 1 or words.strides[-1] == words.itemsize)


def _with_adjacent_words(words: Array) -> Array:
    return words if _has_adjacent_words(words) else words.copy(order="C")
