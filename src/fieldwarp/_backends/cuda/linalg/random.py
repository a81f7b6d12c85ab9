"""Launching random.cu."""

import struct

from fieldwarp._backends.cuda.runtime.gpu import Gpu
from fieldwarp._backends.cuda.runtime.kernel import Kernel, divide_up
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.device import RANDOM_BLOCK

KERNEL = Kernel("linalg/random.cu", "random_words::fill", 256)
_SOURCE = struct.Struct("4Q")


def fill(gpu: Gpu, out: Array, key: tuple[int, int], bound: int) -> None:
    blocks, source = (
        divide_up(out.nbytes, KERNEL.threads * RANDOM_BLOCK),
        (*key, bound, out.itemsize),
    )
    gpu.launch(KERNEL, blocks, gpu.address(out), out.nbytes, _SOURCE.pack(*source))
