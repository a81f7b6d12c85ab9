"""Launching shards.cu."""

import struct
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from fieldwarp._backends.cuda.arithmetic import Arithmetic
from fieldwarp._backends.cuda.kernel import Kernel, divide_up, instance
from fieldwarp._backends.protocols import Array, HostBytes

if TYPE_CHECKING:
    from fieldwarp._backends.cuda.gpu import Gpu

_CHUNK, _MOST_SOURCES, _MOST_TARGETS = 16, 128, 8
_SHARD = struct.Struct("2q")
_KERNELS = {
    targets: Kernel("shards.cu", instance("shards::combine", targets), 128)
    for targets in (1, 2, 4, _MOST_TARGETS)
}


def kernels() -> Iterable[Kernel]:
    return _KERNELS.values()


def combine(
    gpu: "Gpu",
    field: Arithmetic,
    targets: Sequence[Array],
    weights: HostBytes,
    sources: Sequence[Array],
) -> None:
    def packed(shards: Sequence[Array], count: int) -> bytes:
        each = (_SHARD.pack(gpu.address(shard), shard.strides[0]) for shard in shards)
        return b"".join(each).ljust(count * _SHARD.size, b"\0")

    batch, length = targets[0].shape
    for top in range(0, len(targets), _MOST_TARGETS):
        some = targets[top : top + _MOST_TARGETS]
        room = 1 << (len(some) - 1).bit_length()
        kernel = _KERNELS[room]
        blocks = divide_up(batch * divide_up(length, _CHUNK), kernel.threads)
        for left in range(0, len(sources), _MOST_SOURCES):
            read = sources[left : left + _MOST_SOURCES]
            table = np.zeros((_MOST_SOURCES, room), np.uint8)
            table[: len(read), : len(some)] = weights[top:, left:][: len(some), : len(read)].T
            job = packed(some, room) + packed(read, _MOST_SOURCES) + table.tobytes()
            gpu.launch(
                kernel, blocks, job, len(read), batch, length, int(left > 0), field.constants
            )
