"""Launching distance.cu, which gives each trial of the distance search to one thread block."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fieldwarp._backends.cuda.runtime.gpu import Gpu
from fieldwarp._backends.cuda.runtime.kernel import (
    WARP,
    WINDOW,
    Kernel,
    divide_up,
    instance,
    structure,
)
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.distance import Tableaux, Weights

_FILE = "codes/distance.cu"
_WEIGH = Kernel(_FILE, "distance::weigh<>", 256)
_SHAPE, _NO_ROWS = struct.Struct("3i"), bytes(WINDOW.size)
# For each run of four words of a vector, a trial has one of the kernel's `Scratch`.
_RUN, _SCRATCH_BYTES = 4, 3 << 10
# The kernel declares 256 bytes of shared memory itself, and the driver keeps 1 KiB a block.
_DECLARED_BYTES, _RESERVED_BYTES = 256, 1 << 10
# So many warps fill a multiprocessor's registers.
_WARPS = 32
# A block that has its tableau in shared memory serves a few trials. More blocks even out the end.
_WAVES = 16


class _Plan(NamedTuple):
    kernel: Kernel
    #: So many blocks run at once.
    blocks: int
    #: A block has so much global memory for its tableau and for its scratch, if any.
    tableau_bytes: int = 0
    scratch_bytes: int = 0


def _kernel(all_shared: bool, warps: int, shared_bytes: int) -> Kernel:
    name = instance("distance::binary_trials", all_shared)
    return Kernel(_FILE, name, warps * WARP, shared_bytes)


def kernels(shared_bytes: int) -> Iterator[Kernel]:
    """Yield the largest launches."""
    yield _WEIGH
    for all_shared in False, True:
        yield _kernel(all_shared, _WARPS, shared_bytes - _DECLARED_BYTES)


class CudaDistance:
    """The `DistanceKernels` of a GPU."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu

    def trials_at_once(self, start: Tableaux) -> int:
        return self._plan(start).blocks

    def binary_trials(self, start: Tableaux, seed: int, trials: range, ceiling: int) -> Weights:
        gpu, plan = self._gpu, self._plan(start)
        blocks = min(len(trials), plan.blocks * (1 if plan.tableau_bytes else _WAVES))
        weights = gpu.empty((len(trials),), np.uint16)
        memory = [gpu.empty((blocks, size)) for size in (plan.tableau_bytes, plan.scratch_bytes)]
        gpu.launch(
            plan.kernel,
            blocks,
            gpu.address(weights),
            len(trials),
            gpu.address(start.words),
            _shape(start),
            struct.pack("Q", seed),
            trials.start,
            ceiling,
            *(gpu.window(rows) if rows.size else _NO_ROWS for rows in memory),
        )
        return gpu.download(weights)

    def weigh(self, tableaux: Tableaux, products: Array, ceiling: int) -> Weights:
        gpu, (count, tiles, *_) = self._gpu, tableaux.words.shape
        weights = gpu.empty((count,), np.uint16)
        gpu.launch(
            _WEIGH._replace(threads=min(tiles * WARP, _WEIGH.threads)),
            count,
            gpu.address(weights),
            gpu.address(tableaux.words),
            _shape(tableaux),
            structure(gpu, products, len(products)),
            ceiling,
        )
        return gpu.download(weights)

    def _plan(self, start: Tableaux) -> _Plan:
        """Keep in shared memory what fits, and give the blocks enough warps to fill the card."""
        gpu, (_, tiles, words, _) = self._gpu, start.words.shape
        runs = divide_up(words, _RUN)
        tableau, scratch = start.words.nbytes, runs * _SCRATCH_BYTES

        def blocks_with(shared_bytes: int) -> int:
            room = gpu.shared_bytes + _RESERVED_BYTES
            return min(room // (shared_bytes + _DECLARED_BYTES + _RESERVED_BYTES), _WARPS)

        if blocks := blocks_with(tableau + scratch):
            warps = min(_WARPS // blocks, max(tiles, runs))
            return _Plan(_kernel(True, warps, tableau + scratch), blocks * gpu.multiprocessors)
        shared = scratch if blocks_with(scratch) else 0
        affordable = max(gpu.workspace_bytes // (tableau + scratch), 1)
        blocks = min(gpu.multiprocessors, affordable)
        return _Plan(_kernel(False, _WARPS, shared), blocks, tableau, scratch - shared)


def _shape(tableaux: Tableaux) -> bytes:
    return _SHAPE.pack(tableaux.vectors, tableaux.check_words, tableaux.words.shape[2])
