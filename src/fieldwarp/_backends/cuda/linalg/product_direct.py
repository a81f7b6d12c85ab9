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
)
from fieldwarp._backends.cuda.runtime.gpu import Gpu
from fieldwarp._backends.cuda.runtime.kernel import CHUNK, WARP, Kernel, divide_up, instance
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
    """An operand that the result holds is copied, unless the pieces' products go elsewhere."""

    def __init__(self, gpu: Gpu, field: Arithmetic) -> None:
        self._gpu, self._field = gpu, field

    def routes(self, sizes: Sizes) -> Iterator[Route]:
        family, steps = self._field.family, divide_up(sizes.depth, _STEP)
        held = sizes._replace(a_count=sizes.holds_a, b_count=sizes.holds_b)
        copied = sizes.batch * held.operand_bytes(family)
        copying = (
            sizes.holds_a + sizes.holds_b
        ) * 2 * costs.LAUNCH + 2 * copied * costs.PRODUCT_BYTE
        for patch in _patches(family):
            across = divide_up(sizes.row_bytes, family.word_bytes * patch.words)
            threads = sizes.batch * divide_up(sizes.rows, patch.rows) * across
            for pieces in filling_pieces(threads, self._room(patch), steps):
                depth = min(divide_up(steps, pieces) * _STEP, sizes.depth)
                layout, is_whole = (
                    _Layout(patch, across, threads * pieces, pieces, depth),
                    pieces == 1,
                )
                seconds = self._seconds(sizes, layout) + is_whole * copying
                yield Route(
                    f"direct, {patch.rows} high",
                    seconds,
                    is_whole * copied,
                    pieces,
                    partial(self._launch, sizes, layout),
                )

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
        # Only the share of the patches that lies within the rows is stored.
        share = sizes.row_bytes / (across * patch.words * family.word_bytes)
        stored = patch.words * each.direct_store + (share < 1) * costs.DIRECT_RAGGED
        stored *= max(share, 1 / 2)
        work = depth * row + min(patch.rows, sizes.rows) * stored
        group = 8 if patch.words == 1 or family.bits == 1 else 2
        wait = costs.DIRECT_START + depth / group * costs.DIRECT_LATENCY
        traffic = sizes.operand_bytes(family) + pieces * sizes.result_bytes
        return costs.LAUNCH + overlapped(self._gpu, threads, self._room(patch), work, wait, traffic)

    def _launch(
        self, sizes: Sizes, layout: _Layout, out: Array, a: Array, b: Array, mode: Mode
    ) -> None:
        gpu, field, (patch, _, threads, pieces, depth) = self._gpu, self._field, layout
        if pieces == 1:
            a, b = a.copy() if sizes.holds_a else a, b.copy() if sizes.holds_b else b
        stacks = stack_argument(gpu, out), stack_argument(gpu, a), stack_argument(gpu, b)
        kernel, blocks = _kernel(field.family, patch), divide_up(threads, _THREADS)
        count = sizes.batch * pieces
        gpu.launch(kernel, blocks, *stacks, count, pieces, depth, int(mode), field.constants)
