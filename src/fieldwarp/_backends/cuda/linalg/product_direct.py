"""Launching product/direct.cu."""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from fieldwarp._backends import costs
from fieldwarp._backends.cuda.linalg.arithmetic import Arithmetic, Family
from fieldwarp._backends.cuda.linalg.product_mode import Mode
from fieldwarp._backends.cuda.linalg.product_route import (
    Route,
    Sizes,
    filling_pieces,
    overlapped,
    stack_argument,
    with_copies,
)
from fieldwarp._backends.cuda.runtime.gpu import Gpu
from fieldwarp._backends.cuda.runtime.kernel import CHUNK, WARP, Kernel, divide_up, instance
from fieldwarp._backends.cuda.runtime.tape import Launcher
from fieldwarp._backends.protocols import Array


class _Patch(NamedTuple):
    """The part of a product that one thread makes."""

    rows: int
    words: int


_THREADS, _CACHE_LINE = 128, 128
# A piece of the inner dimension is a multiple of this, which is whole bytes of A in any field.
_STEP = 32


def _patches(family: Family) -> tuple[_Patch, ...]:
    words = CHUNK // family.word_bytes
    return _Patch(8, words), _Patch(2, 1)


@cache
def _kernel(family: Family, patch: _Patch) -> Kernel:
    return Kernel(
        "linalg/product/direct.cu", instance("product::direct", family.name, *patch), _THREADS
    )


def kernels(family: Family) -> Iterator[Kernel]:
    return (_kernel(family, patch) for patch in _patches(family))


class _Layout(NamedTuple):
    """How a product is cut among threads."""

    patch: _Patch
    #: A row of patches has so many, and all pieces of all matrices have the second number.
    across: int
    threads: int
    pieces: int
    depth: int


class DirectProduct:
    """The products of any family, on the integer units."""

    def __init__(self, gpu: Gpu, field: Arithmetic) -> None:
        self._gpu, self._field = gpu, field

    def routes(self, sizes: Sizes) -> Iterator[Route]:
        family, steps = self._field.family, divide_up(sizes.depth, _STEP)
        for patch in _patches(family):
            across = divide_up(sizes.row_bytes, family.word_bytes * patch.words)
            threads = sizes.batch * divide_up(sizes.rows, patch.rows) * across
            for pieces in filling_pieces(threads, self._room(patch), steps):
                depth = min(divide_up(steps, pieces) * _STEP, sizes.depth)
                layout = _Layout(patch, across, threads * pieces, pieces, depth)
                name, launch = f"direct, {patch.rows} high", partial(self._launch, sizes, layout)
                route = Route(name, self._seconds(sizes, layout), 0, pieces, launch)
                yield with_copies(self._gpu, route, sizes, family)

    def _room(self, patch: _Patch) -> int:
        return self._gpu.multiprocessors * _THREADS * (4 if patch.words == 1 else 3)

    def _seconds(self, sizes: Sizes, layout: _Layout) -> float:
        (patch, across, threads, pieces, depth), field = layout, self._field
        family, each = field.family, field.seconds
        # The kernel leaves out half of a large patch that has no more rows than that.
        height = patch.rows // 2 if 2 < patch.rows >= 2 * sizes.rows else patch.rows
        apart = min(sizes.a_row_bytes(family) * patch.rows / _CACHE_LINE, 1) / min(across, WARP)
        row = patch.words * (height * each.direct_product + each.direct_operand)
        row += height * apart * costs.DIRECT_SCATTERED / family.per_word
        row += costs.DIRECT_SEPARATE / min(across * divide_up(sizes.rows, patch.rows), WARP)
        # Only the share of the patches that lies within the rows is stored.
        share = sizes.row_bytes / (across * patch.words * family.word_bytes)
        # A row of a single chunk fills only half a sector of memory, and is just as dear.
        is_ragged = share < 1 or (across == 1 and patch.words > 1)
        stored = patch.words * each.direct_store + is_ragged * costs.DIRECT_RAGGED
        stored *= max(share, 1 / 2)
        work = depth * row + min(patch.rows, sizes.rows) * stored
        group = 8 if patch.words == 1 or family.bits == 1 else 2
        wait = costs.DIRECT_START + depth / group * costs.DIRECT_LATENCY
        traffic = sizes.operand_bytes(family) + pieces * sizes.result_bytes
        return costs.LAUNCH + overlapped(self._gpu, threads, self._room(patch), work, wait, traffic)

    def _launch(
        self,
        sizes: Sizes,
        layout: _Layout,
        gpu: Launcher,
        out: Array,
        a: Array,
        b: Array,
        mode: Mode,
    ) -> None:
        field, (patch, _, threads, pieces, depth) = self._field, layout
        stacks = stack_argument(gpu, out), stack_argument(gpu, a), stack_argument(gpu, b)
        kernel, blocks = _kernel(field.family, patch), divide_up(threads, _THREADS)
        count = sizes.batch * pieces
        gpu.launch(kernel, blocks, *stacks, count, pieces, depth, int(mode), field.constants)
