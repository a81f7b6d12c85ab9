"""Which of many shards share memory, found without comparing each with every other."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from fieldwarp._arrays.aliasing import overlap
from fieldwarp._backends.protocols import Array, Device, Shape


class _Extent(NamedTuple):
    """An array's bytes lie between two addresses, in runs that are multiples of `period` apart."""

    start: int
    end: int
    run: int
    period: int
    number: int


def overlapping(arrays: list[Array], written: int, device: Device) -> Iterator[tuple[int, int]]:
    """Yield the indices i < j of arrays that share a byte, where i is below `written`."""
    extents = []
    for number, array in enumerate(arrays):
        if array.size:
            start, end, run, period = _layout(array.shape, array.strides, array.itemsize)
            address = device.address(array)
            extents.append(_Extent(address + start, address + end, run, period, number))
    for chain in _chains(extents):
        for suspects in _chains(_folded(chain)):
            numbers = sorted({each.number for each in suspects})
            for at, i in enumerate(numbers):
                if i < written:
                    later = numbers[at + 1 :]
                    yield from ((i, j) for j in later if overlap(arrays[i], arrays[j], device))


@lru_cache(64)
def _layout(shape: Shape, strides: Shape, itemsize: int) -> tuple[int, int, int, int]:
    """Return the first four members of an extent, counted from the array's address."""
    axes = [(size, step) for size, step in zip(shape, strides, strict=True) if size > 1]
    start = sum((size - 1) * min(step, 0) for size, step in axes)
    end = sum((size - 1) * max(step, 0) for size, step in axes) + itemsize
    run, period = itemsize, 0
    for step, size in sorted((abs(step), size) for size, step in axes):
        run, period = (
            (run * size, 0) if step == run and not period else (run, math.gcd(period, step))
        )
    return start, end, run, period


def _chains(extents: list[_Extent]) -> Iterator[list[_Extent]]:
    """Yield the groups of two or more extents that reach each other, directly or through others."""
    chain: list[_Extent] = []
    end = 0
    for extent in sorted(extents):
        if extent.start >= end:
            if len(chain) > 1:
                yield chain
            chain = []
        chain.append(extent)
        end = max(end, extent.end)
    if len(chain) > 1:
        yield chain


def _folded(chain: list[_Extent]) -> list[_Extent]:
    """Return each array's run modulo the common period, which tells interleaved shards apart.

    A run that passes the period's end also appears at its start.
    """
    if not (period := math.gcd(*(each.period for each in chain))):
        return chain
    folded = []
    for start, _, run, _, number in chain:
        folded.append(_Extent(start % period, start % period + run, run, 0, number))
        if start % period + run > period:
            folded.append(_Extent(0, start % period + run - period, run, 0, number))
    return folded
