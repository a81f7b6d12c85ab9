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
    copy_of,
    filling_pieces,
    stack_argument,
)
from fieldwarp._backends.cuda.runtime.gpu import Gpu
from fieldwarp._backends.cuda.runtime.kernel import CHUNK, Kernel, divide_up, instance
from fieldwarp._backends.protocols import Array


class _Patch(NamedTuple):
    """The part of a product that one thread makes."""

    rows: int
    words: int


_THREADS = 128
# A piece of the inner dimension is a multiple of this, which is whole bytes of A in any field.
_STEP = 32


def _patches(family: Family) -> tuple[_Patch, ...]:
    words = CHUNK // family.word_bytes
    return _Patch(8, words), _Patch(4, words), _Patch(2, 1)


@cache
def _kernel(family: Family, patch: _Patch) -> Kernel:
    return Kernel(
        "linalg/product/direct.cu", instance("product::direct", family.name, *patch), _THREADS
    )


def kernels(family: Family) -> Iterator[Kernel]:
    return (_kernel(family, patch) for patch in _patches(family))


class DirectProduct:
    def __init__(self, gpu: Gpu, field: Arithmetic) -> None:
        self._gpu, self._field = gpu, field

    def routes(self, sizes: Sizes) -> Iterator[Route]:
        family, steps = self._field.family, divide_up(sizes.depth, _STEP)
        a_bytes = sizes.holds_a * sizes.rows * divide_up(sizes.depth * family.bits, 8)
        copied = sizes.batch * (a_bytes + sizes.holds_b * sizes.depth * sizes.row_bytes)
        for patch in _patches(family):
            across = divide_up(sizes.row_bytes, family.word_bytes * patch.words)
            threads = sizes.batch * divide_up(sizes.rows, patch.rows) * across
            room = _THREADS * self._gpu.multiprocessors * (6 if patch.words == 1 else 3)
            for pieces in {1, *filling_pieces(threads, room, steps)}:
                depth = min(divide_up(steps, pieces) * _STEP, sizes.depth)
                each = self._field.word_seconds * patch.rows * patch.words
                each *= 2 if patch.words == 1 else 8 / 5 if patch.rows == 4 else 1
                seconds = depth * each * max(threads * pieces, room) + costs.LAUNCH
                if pieces == 1:
                    seconds += 2 * costs.LAUNCH * (sizes.holds_a + sizes.holds_b)
                launch = partial(self._launch, sizes, patch, threads, pieces, depth)
                yield Route(seconds, copied if pieces == 1 else 0, pieces, launch)

    def _launch(
        self,
        sizes: Sizes,
        patch: _Patch,
        threads: int,
        pieces: int,
        depth: int,
        out: Array,
        a: Array,
        b: Array,
        mode: Mode,
    ) -> None:
        gpu, field = self._gpu, self._field
        if pieces == 1:
            a, b = copy_of(a) if sizes.holds_a else a, copy_of(b) if sizes.holds_b else b
        stacks = stack_argument(gpu, out), stack_argument(gpu, a), stack_argument(gpu, b)
        kernel, blocks = _kernel(field.family, patch), divide_up(threads * pieces, _THREADS)
        count = sizes.batch * pieces
        gpu.launch(kernel, blocks, *stacks, count, pieces, depth, int(mode), field.constants)
