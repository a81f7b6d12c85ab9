"""Launching bit_matrix.cu."""

import numpy as np

from fieldwarp._backends import costs
from fieldwarp._backends.cuda.erasure.tables import SHARD_BYTES, Sums, padded, upload
from fieldwarp._backends.cuda.runtime.gpu import Gpu
from fieldwarp._backends.cuda.runtime.kernel import (
    CHUNK,
    WARP,
    Kernel,
    divide_up,
    instance,
    structure,
)
from fieldwarp._backends.protocols import HostBytes

_STEP, _GROUP, _MOST_STEPS, _PIECES_OF_A_WARP = 32, 16, 4, 4
# The bits of a weight take eight bytes.
_BYTES_OF_A_STEP = _STEP * _GROUP * 8
_KERNEL = Kernel("erasure/bit_matrix.cu", instance("erasure::multiply_bits", 4, 384, 1), 384)
KERNELS = (_KERNEL,)


def seconds(targets: int, sources: int, columns: int) -> float:
    """Return the time for weighted sums of shards that have so many bytes each."""
    rows, steps = targets + -targets % _GROUP, divide_up(sources, _STEP)
    passes = divide_up(steps, _MOST_STEPS)
    column = max(
        rows * steps * _STEP * costs.TENSOR_SHARD_PRODUCT
        + rows * passes * costs.TENSOR_SHARD_TARGET,
        (sources + targets * (2 * passes - 1)) * costs.SHARD_TRAFFIC,
    )
    return passes * costs.SHARD_TABLES + columns * column


def combine(gpu: Gpu, sums: Sums, weights: HostBytes) -> None:
    """Make the sums, in as few launches as the registers and the shared memory allow."""
    steps = divide_up(len(sums.sources), _STEP)
    width = divide_up(steps, divide_up(steps, _MOST_STEPS)) * _STEP
    height = (
        (gpu.shared_bytes - width * SHARD_BYTES) // (width // _STEP * _BYTES_OF_A_STEP) * _GROUP
    )
    for top in range(0, len(sums.targets), height):
        rows = slice(top, top + height)
        targets, addends = sums.targets[rows], sums.addends[rows]
        for left in range(0, len(sums.sources), width):
            columns = slice(left, left + width)
            part = Sums(targets, sums.sources[columns], addends, sums.shape)
            _launch(gpu, part, weights[rows, columns])
            addends = targets


def _launch(gpu: Gpu, sums: Sums, weights: HostBytes) -> None:
    steps, groups = divide_up(len(sums.sources), _STEP), divide_up(len(sums.targets), _GROUP)
    whole = np.zeros((groups * _GROUP, steps * _STEP), np.uint8)
    whole[: len(sums.targets), : len(sums.sources)] = weights
    _kept, addresses = upload(
        gpu,
        padded(sums.sources, steps * _STEP),
        padded(sums.targets, groups * _GROUP),
        sums.addends.tobytes(),
        whole.tobytes(),
    )
    shared_bytes = steps * (_STEP * SHARD_BYTES + groups * _BYTES_OF_A_STEP)
    kernel = _KERNEL._replace(shared_bytes=shared_bytes)
    wanted = divide_up(sums.shape.pieces(CHUNK), kernel.threads // WARP * _PIECES_OF_A_WARP)
    job = structure(gpu, *addresses, steps, groups)
    gpu.launch(kernel, min(wanted, gpu.multiprocessors), job, sums.shape.argument)
