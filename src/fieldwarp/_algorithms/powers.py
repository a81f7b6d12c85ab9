"""Powers and integer multiples, for integers of any size and sign.

Integers are an `int`, an integer array of the device, or a NumPy array of Python's integers.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fieldwarp._algorithms.arithmetic import for_elementwise
from fieldwarp._algorithms.context import Context
from fieldwarp._backends import CPU
from fieldwarp._backends.protocols import Array, Shape
from fieldwarp._backends.streams import is_capturing
from fieldwarp._backends.threads import thread_count

# The kernels take a uint64 for each power, so other exponents are expanded for one part of the
# result at a time. No part is too small to repay its calls.
_PARTS, _LEAST_ON_A_GPU, _LEAST_FOR_A_THREAD = 256, 1 << 22, 1 << 16


def power(on: Context, words: Array, exponents: Any, shape: Shape, *, has_negative: bool) -> Array:
    """Return the words of powers of this shape, to whose words the bases broadcast.

    Zero to the power 0 is 1, and to any other it is zero.
    """
    xp, layout = on.xp, on.layout
    stored = layout.stored_shape(shape)
    if layout.per_word > 1:  # A bit is its own square.
        is_zero = exponents == 0
        ones = (
            _single(xp, np.uint8(is_zero)) if type(is_zero) is bool else xp.asarray(is_zero, "u1")
        )
        packed = layout.pack(xp, ones)
        if ones.shape[-1:] != shape[-1:]:
            packed = layout.repeat_column(xp, packed, shape[-1])
        return words | packed
    out = on.device.empty(stored, words.dtype)
    period = on.field.order - 1
    if isinstance(exponents, int) or exponents.dtype == object:
        exponents, has_negative = residues(xp, exponents, period, period), False
    if not out.size:
        return out
    is_whole = exponents.shape == stored and exponents.flags.c_contiguous
    is_ready = (is_whole or exponents.size == 1) and exponents.itemsize == 8 and not has_negative
    most = out.size if is_ready else _part_size(on, out.size)
    for to, bases, part in _in_parts(most, out, words, exponents):
        unsigned = residues(xp, part, period, period) if has_negative else part
        unsigned = unsigned.view(np.uint64) if unsigned.dtype == np.int64 else unsigned
        operands = bases, unsigned.astype(np.uint64, copy=False)
        on.kernels.power(to, *(for_elementwise(on, each, to.shape) for each in operands))
    return out


def _single(xp: Any, value: np.generic) -> Array:
    """Return an array without axes. A CUDA graph can record that a GPU fills it, but no upload."""
    return np.asarray(value) if xp is np else xp.full((), value, value.dtype)


def _part_size(on: Context, size: int) -> int:
    least = _LEAST_FOR_A_THREAD * thread_count() if on.device is CPU else _LEAST_ON_A_GPU
    return max(size // _PARTS, least)


def _in_parts(most: int, out: Array, *operands: Array) -> Iterator[tuple[Array, ...]]:
    """Yield contiguous parts of at most so many words, and what broadcasts to each."""
    if out.size <= most:
        yield out, *operands
        return
    rows = most // (out.size // len(out))
    aligned = [
        each[(None,) * (out.ndim - each.ndim)] if each.ndim < out.ndim else each
        for each in operands
    ]
    for top in range(0, len(out), rows or 1):
        part, only = (slice(top, top + rows), slice(None)) if rows else (top, 0)
        yield from _in_parts(most, out[part], *(x[part if len(x) > 1 else only] for x in aligned))


def multipliers(on: Context, integers: Any) -> Array:
    """Return the words of the elements that are sums of so many ones."""
    elements = residues(on.xp, integers, on.field.characteristic, 0)
    return on.layout.pack(on.xp, elements.astype(on.field.dtype, copy=False))


def residues(xp: Any, integers: Any, modulus: int, for_multiples: int) -> Array:
    """Return remainders as uint64, but `for_multiples` for the modulus's nonzero multiples."""
    if isinstance(integers, int):
        return _single(xp, np.uint64(integers and (integers % modulus or for_multiples)))
    if integers.dtype == object:
        each = [n and (n % modulus or for_multiples) for n in integers.flat]
        return xp.asarray(np.array(each, np.uint64).reshape(integers.shape))
    flat, divisor = integers.reshape(-1), np.uint64(modulus)
    found = flat.astype(np.uint64)
    cannot_look = xp is not np and is_capturing()
    if flat.size and (cannot_look or int(flat.min()) < 0 or int(flat.max()) >= modulus):
        # No signed type holds every modulus, so this works on magnitudes.
        is_negative = flat < 0
        found = xp.where(is_negative, ~found + np.uint64(1), found) % divisor
        is_multiple = (found == 0) & (flat != 0)
        found = xp.where(is_negative & (found != 0), xp.subtract(divisor, found), found)
        found = xp.where(is_multiple, np.uint64(for_multiples), found)
    return found.reshape(integers.shape)
