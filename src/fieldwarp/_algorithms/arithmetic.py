"""Elementwise operations, with broadcasting."""

from fieldwarp._algorithms.context import Context
from fieldwarp._backends.protocols import Array, Shape
from fieldwarp._backends.protocols.linalg import Elementwise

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


def for_elementwise(on: Context, words: Array, stored: Shape) -> Array:
    """Return an operand as the kernels take it: whole and contiguous, or as a single word."""
    if words.shape != stored and words.size > 1:
        words = on.xp.broadcast_to(words, stored)
    return words if words.flags.c_contiguous else words.copy(order="C")
