"""Launching ed25519.cu."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from fieldwarp._backends.base_table import base_table
from fieldwarp._backends.cuda.kernel import Kernel, divide_up, instance
from fieldwarp._backends.protocols import Array

if TYPE_CHECKING:
    from fieldwarp._backends.cuda.gpu import Gpu

# Eight bits are 3% faster on an H100, but spill secret registers to memory.
WINDOW_BITS = 7
_THREADS, _BLOCKS_PER_MULTIPROCESSOR = 128, 4
# The most points of one thread that share an inversion, and the scratch memory that each needs.
_BATCH, _PENDING_BYTES = 32, 128


def _kernel(seeds: bool) -> Kernel:
    parameters = (seeds, WINDOW_BITS, _THREADS, _BLOCKS_PER_MULTIPROCESSOR)
    return Kernel("ed25519.cu", instance("ed25519::base_multiples", *parameters), _THREADS)


def kernels() -> Iterator[Kernel]:
    return map(_kernel, (False, True))


class CudaEd25519:
    def __init__(self, gpu: "Gpu") -> None:
        self._gpu = gpu
        # From [group][lane][part] to the [group][part][lane] of ShuffledTable.
        self._table = gpu.upload(base_table(WINDOW_BITS).reshape(-1, 32, 6, 16).swapaxes(1, 2))

    def base_multiples(self, out: Array, values: Array, seeds: bool) -> None:
        gpu, count = self._gpu, values.size // 32
        blocks = min(gpu.multiprocessors * _BLOCKS_PER_MULTIPROCESSOR, divide_up(count, _THREADS))
        batch = min(_BATCH, divide_up(count, blocks * _THREADS))
        pending = gpu.empty((blocks * _THREADS, batch, _PENDING_BYTES))
        gpu.launch(
            _kernel(seeds),
            blocks,
            gpu.address(out),
            gpu.address(values),
            count,
            gpu.address(self._table),
            gpu.address(pending),
            batch,
        )
