"""Shards as the structures of shard.cuh."""

import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fieldwarp._backends.cuda.runtime.gpu import Gpu
from fieldwarp._backends.cuda.runtime.kernel import divide_up
from fieldwarp._backends.protocols import Array

#: Each row is a kernel's `Shard`: an address and a stride.
Table = NDArray[np.int64]
SHARD_BYTES = 16


class Shape(NamedTuple):
    """The shape of every shard of a call."""

    stripes: int
    length: int

    @classmethod
    def of(cls, shards: Array) -> "Shape":
        return cls(*(1, *(shards[0].shape if isinstance(shards, list) else shards.shape[1:]))[-2:])

    @property
    def argument(self) -> bytes:
        return struct.pack("2q", *self)

    def pieces(self, size: int) -> int:
        """Return how many pieces of this size all stripes are cut into."""
        return self.stripes * divide_up(self.length, size)

    def padded(self, size: int) -> int:
        """Return the bytes of a shard, if each stripe is filled up to whole pieces of this size."""
        return self.pieces(size) * size


class Sums(NamedTuple):
    """The shards of a product. Each target gets its addend too, unless there are none."""

    targets: Table
    sources: Table
    addends: Table
    shape: Shape


def table(gpu: Gpu, shards: Array, shape: Shape) -> Table:
    """Return the table of a list of shards, or of an array of them."""
    found = np.zeros((len(shards), 2), np.int64)
    if isinstance(shards, list):
        found[:, 0] = gpu.addresses(shards)
        if shape.stripes > 1:
            found[:, 1] = [shard.strides[0] for shard in shards]
    else:
        found[:, 0] = np.arange(len(shards)) * shards.strides[0] + gpu.address(shards)
        if shape.stripes > 1:
            found[:, 1] = shards.strides[1]
    return found


def padded(shards: Table, count: int) -> bytes:
    """Return the table's bytes, filled up to so many shards with ones that have no data."""
    return shards.tobytes().ljust(count * SHARD_BYTES, b"\0")


def upload(gpu: Gpu, *parts: bytes) -> tuple[Array, list[int]]:
    """Queue one upload of several tables. Return it with their addresses, null for an empty one."""
    aligned = [part + bytes(-len(part) % SHARD_BYTES) for part in parts]
    on_card = gpu.upload_table(np.frombuffer(b"".join(aligned), np.uint8))
    addresses, address = [], gpu.address(on_card)
    for part in aligned:
        addresses.append(address if part else 0)
        address += len(part)
    return on_card, addresses
