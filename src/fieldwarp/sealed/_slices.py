"""Reading a part of a stored tensor, from only those blocks that hold some of it."""

import math
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from fieldwarp._backends.protocols import Array, Shape
from fieldwarp._calls import Call
from fieldwarp.sealed._reading import Reader
from fieldwarp.sealed._safetensors import Entry

# Rows of which only a part is wanted pass through a buffer of this size.
_BATCH = 32 << 20


class Selection(NamedTuple):
    """What an index takes from each axis of a tensor, and the shape of the result."""

    axes: list[range]
    shape: Shape


def selection_of(index: Any, shape: Shape) -> Selection:
    """Interpret an index of integers, slices, None and one ellipsis, as NumPy does."""
    items = [*index] if isinstance(index, tuple) else [index]
    ellipses = [at for at, item in enumerate(items) if item is Ellipsis]
    count = sum(item is not None for item in items) - len(ellipses)
    if count > len(shape) or len(ellipses) > 1:
        raise IndexError(f"too many indices for a tensor of shape {shape}")
    at = ellipses[0] if ellipses else len(items)
    items[at : at + 1] = [slice(None)] * (len(shape) - count)
    axes, result = list[range](), []
    for item in items:
        if item is None:
            result.append(1)
        elif isinstance(item, slice):
            axes.append(range(shape[len(axes)])[item])
            result.append(len(axes[-1]))
            if axes[-1].step < 0:
                raise ValueError("the step of a slice must be positive")
        else:
            number = _position(item, shape[len(axes)])
            axes.append(range(number, number + 1))
    return Selection(axes, tuple(result))


def _position(item: Any, length: int) -> int:
    if isinstance(item, bool) or not isinstance(item, Integral):
        raise TypeError(f"an index must be integers and slices, not {type(item).__name__}")
    if not -length <= (number := int(item)) < length:
        raise IndexError(f"the index {number} is outside an axis of length {length}")
    return number % length


class Part(NamedTuple):
    """A range of the file, which is an array of bytes of some shape, and what is wanted of that."""

    start: int
    shape: Shape
    #: This is None if all of it is wanted.
    wanted: tuple[slice, ...] | None
    #: This is the offset of its bytes in the result.
    offset: int

    @property
    def stop(self) -> int:
        return self.start + math.prod(self.shape)


def parts_of(entry: Entry, axes: Sequence[range], block_size: int) -> list[Part]:
    """Return the ranges to read, in order. Gaps within one are shorter than a block."""
    if not all(axes):
        return []
    if entry.bits >= 8:
        width = entry.bits // 8
        return [*_parts(entry.start, 0, (*entry.shape, width), [*axes, range(width)], block_size)]
    last = axes[-1]
    bits = [count * entry.bits for count in (last[0], last[-1] + 1, entry.shape[-1])]
    if last.step > 1 or any(count % 8 for count in bits):
        raise IndexError(f"{entry.dtype} is packed, so a slice must take whole bytes of each row")
    start, stop, width = (count // 8 for count in bits)
    shape = *entry.shape[:-1], width
    return [*_parts(entry.start, 0, shape, [*axes[:-1], range(start, stop)], block_size)]


def _parts(start: int, offset: int, shape: Shape, axes: list[range], gap: int) -> Iterator[Part]:
    (rows, *inner), stride = axes, math.prod(shape[1:])
    taken = math.prod(map(len, inner))
    if taken == stride and (rows.step == 1 or len(rows) == 1):
        yield Part(start + rows[0] * stride, (len(rows) * stride,), None, offset)
    elif rows.step * stride > gap:
        for count, row in enumerate(rows):
            yield from _parts(start + row * stride, offset + count * taken, shape[1:], inner, gap)
    else:
        wanted = slice(None, None, rows.step), *(slice(x.start, x.stop, x.step) for x in inner)
        for count in range(0, len(rows), batch := max(_BATCH // (rows.step * stride), 1)):
            some = rows[count : count + batch]
            span = some[-1] - some[0] + 1, *shape[1:]
            yield Part(start + some[0] * stride, span, wanted, offset + count * taken)


def fill(result: Array, parts: Sequence[Part], reader: Reader) -> None:
    """Read the parts into the flat bytes of the result."""
    for part in parts:
        size = part.stop - part.start
        if part.wanted is None:
            reader.read_into(result[part.offset : part.offset + size], part.start)
            continue
        with Call(reader.location) as call:
            reader.read_into(span := call.wiped(reader.device.empty((size,))), part.start)
            wanted = span.reshape(part.shape)[part.wanted]
            result[part.offset : part.offset + wanted.size].reshape(wanted.shape)[...] = wanted
