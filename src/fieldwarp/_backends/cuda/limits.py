"""Launching limits.cu, whose loops show what a card can do at most."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fieldwarp._backends.cuda.gpu import Gpu
from fieldwarp._backends.cuda.kernel import Kernel


class Probe(NamedTuple):
    kernel: Kernel
    steps: int
    #: Of one thread in one step.
    operations: int


def _kernel(name: str, shared_bytes: int = 0) -> Kernel:
    return Kernel("limits.cu", f"limits::{name}", 256, shared_bytes)


_BIT_TILES = (64 + 256) * 32
LOOK_UPS = Probe(_kernel("look_ups"), 4096, 8)
BYTE_PRODUCTS = Probe(_kernel("byte_products"), 2048, 32)
FIELD_PRODUCTS = Probe(_kernel("field_products"), 128, 2)
BIT_PRODUCTS = Probe(_kernel("bit_products", _BIT_TILES), 512, 4 * 64 * 256 * 256 // 128)


def kernels(architecture: int) -> Iterator[Kernel]:
    yield from (LOOK_UPS.kernel, BYTE_PRODUCTS.kernel, FIELD_PRODUCTS.kernel)
    if architecture == 90:
        yield BIT_PRODUCTS.kernel


def prepare(gpu: Gpu, probe: Probe) -> tuple[Callable[[], None], int]:
    """A function that runs the probe on the whole card, and how many operations that is."""
    blocks = 24 * gpu.multiprocessors
    threads = blocks * probe.kernel.threads
    data = gpu.upload(np.random.default_rng(0).integers(0, 256, 4 * threads + _BIT_TILES, np.uint8))

    def run() -> None:
        gpu.launch(probe.kernel, blocks, gpu.address(data), probe.steps)

    return run, threads * probe.steps * probe.operations
