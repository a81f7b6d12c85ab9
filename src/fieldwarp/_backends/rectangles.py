"""Cutting all the shards of a call alike, along their stripes laid end to end."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from fieldwarp._backends.protocols.shards import RUN, Rectangle

# Cuts within a stripe are a page apart, unless that holds more than so many bytes of all shards.
_PAGE, _MOST_BETWEEN_CUTS, _FINEST_CUT = 4096, 2 << 20, 512


class Line(NamedTuple):
    """Stripes of some length that start `pitch` apart. It may be cut at multiples of `unit`."""

    length: int
    pitch: int
    unit: int

    @classmethod
    def in_units_of(cls, most: int, length: int) -> "Line":
        """Return the line whose unit is at most so long, and is whole stripes if it can be."""
        if length <= most:
            return cls(length, length, most - most % length)
        return cls(length, length + -length % RUN, most - most % RUN)

    @classmethod
    def to_share(cls, shards: int, length: int) -> "Line":
        """Return the line by which work on so many shards is shared out."""
        return cls.in_units_of(max(min(_PAGE, _MOST_BETWEEN_CUTS // shards), _FINEST_CUT), length)

    def rectangles(self, start: int, stop: int) -> Iterator[Rectangle]:
        """Cover a range of the line with whole stripes and parts of one."""
        length, pitch, _ = self
        while start < stop:
            stripe, column = divmod(start, pitch)
            count = 1 if column else max((stop - start) // pitch, 1)
            width = min(pitch - column, stop - start)
            yield slice(stripe, stripe + count), slice(column, min(column + width, length))
            start += count * width


def cut(at: Rectangle, shards: Any) -> Any:
    """Return a rectangle of each shard. A flat shard has only the columns."""
    if isinstance(shards, list):
        return [shard[at[-shard.ndim :]] for shard in shards]
    return shards[:, *at[1 - shards.ndim :]]
