"""Launching aes.cu."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from fieldwarp import _native
from fieldwarp._backends.cuda.kernel import Argument, Kernel, divide_up, instance
from fieldwarp._backends.cuda.tables import aes_table
from fieldwarp._backends.protocols import Array

if TYPE_CHECKING:
    from fieldwarp._backends.cuda.gpu import Gpu

_BLOCK, _THREADS, _RUN, _WARP = 16, 1024, 256, 32
_SCHEDULE_WORDS = 60
_TABLE_BYTES = 64 << 10


@cache
def _kernel(mode: str, key_bytes: int, *decrypt: bool) -> Kernel:
    name = instance(f"aes::{mode}", key_bytes // 4 + 6, *decrypt)
    return Kernel("aes.cu", name, _THREADS, _TABLE_BYTES)


def kernels() -> Iterator[Kernel]:
    for key_bytes in (16, 24, 32):
        yield _kernel("ctr", key_bytes)
        yield from (_kernel("ecb", key_bytes, decrypt) for decrypt in (False, True))


class CudaAes:
    def __init__(self, gpu: "Gpu") -> None:
        self._gpu = gpu
        self._table = cache(lambda decrypt: gpu.upload(aes_table(decrypt)))

    def ecb(self, out: Array, data: Array, key: bytes, decrypt: bool) -> None:
        kernel = _kernel("ecb", len(key), decrypt)
        self._launch(kernel, data.size // _BLOCK, out, data, key, decrypt)

    def ctr(self, out: Array, data: Array, key: bytes, counter: int, skip: int) -> None:
        kernel = _kernel("ctr", len(key))
        skip += counter % _RUN * _BLOCK
        first = (counter - counter % _RUN).to_bytes(_BLOCK, "little")
        threads = divide_up(skip + data.size, _RUN * _BLOCK) * _WARP
        self._launch(kernel, threads, out, data, key, False, first, skip)

    def _launch(
        self,
        kernel: Kernel,
        threads: int,
        out: Array,
        data: Array,
        key: bytes,
        decrypt: bool,
        *more: Argument,
    ) -> None:
        gpu = self._gpu
        schedule = np.zeros(_SCHEDULE_WORDS, np.uint32)
        _native.expand_aes_key(schedule, key, decrypt)
        gpu.launch(
            kernel,
            min(gpu.multiprocessors, divide_up(threads, _THREADS)),
            gpu.address(out),
            gpu.address(data),
            data.size,
            gpu.address(self._table(decrypt)),
            schedule.tobytes(),
            *more,
        )
