"""Launching direct.cu."""

import numpy as np

from fieldwarp._backends import costs
from fieldwarp._backends.cuda.erasure.tables import Shape, Sums, Table, padded
from fieldwarp._backends.cuda.runtime.gpu import Gpu
from fieldwarp._backends.cuda.runtime.kernel import CHUNK, Kernel, divide_up, instance
from fieldwarp._backends.protocols import HostBytes

_MOST_SOURCES, _MOST_TARGETS, _MOST_COPIES = 128, 8, 120
_COMBINE = {
    targets: Kernel("erasure/direct.cu", instance("erasure::combine", targets), 128)
    for targets in (1, 2, 4, _MOST_TARGETS)
}
_COPY = Kernel("erasure/direct.cu", "erasure::copy<>", 256)
KERNELS = (*_COMBINE.values(), _COPY)


def seconds(targets: int, sources: int, columns: int) -> float:
    """Return the time for weighted sums of shards that have so many bytes each."""
    passes = divide_up(targets, _MOST_TARGETS)
    rows = _room(targets) if passes == 1 else targets + -targets % 4
    column = max(
        sources * (rows + passes) * costs.DIRECT_SHARD_PRODUCT,
        (sources * passes + targets) * costs.SHARD_TRAFFIC,
    )
    # A thread takes its sources one after another, however short the shards are.
    return passes * (costs.LAUNCH + sources * costs.DIRECT_SHARD_LATENCY) + columns * column


def _room(targets: int) -> int:
    return 1 << (targets - 1).bit_length()


def combine(gpu: Gpu, sums: Sums, weights: HostBytes, field: bytes) -> None:
    """Make the sums. `field` is the kernel's `Gf2m`."""
    for top in range(0, len(sums.targets), _MOST_TARGETS):
        rows = slice(top, top + _MOST_TARGETS)
        targets, addends = sums.targets[rows], sums.addends[rows]
        kernel = _COMBINE[room := _room(len(targets))]
        blocks = divide_up(sums.shape.pieces(CHUNK), kernel.threads)
        for left in range(0, len(sums.sources), _MOST_SOURCES):
            sources = sums.sources[left : left + _MOST_SOURCES]
            part = np.zeros((_MOST_SOURCES, room), np.uint8)
            part[: len(sources), : len(targets)] = weights[rows, left : left + _MOST_SOURCES].T
            job = padded(targets, room) + padded(addends, room) + padded(sources, _MOST_SOURCES)
            gpu.launch(
                kernel, blocks, job + part.tobytes(), len(sources), sums.shape.argument, field
            )
            addends = targets


def copy(gpu: Gpu, pairs: Table, shape: Shape) -> None:
    """Copy the second shard of each pair to the first, unless they are the same."""
    pairs = pairs[pairs[:, 0, 0] != pairs[:, 1, 0]]
    blocks = divide_up(shape.pieces(CHUNK), _COPY.threads)
    for start in range(0, len(pairs), _MOST_COPIES):
        some = pairs[start : start + _MOST_COPIES]
        gpu.launch(
            _COPY, blocks * len(some), padded(some, 2 * _MOST_COPIES), blocks, shape.argument
        )
