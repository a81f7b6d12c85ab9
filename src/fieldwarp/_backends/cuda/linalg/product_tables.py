"""Launching product/tables.cu, and in GF(2^m) product/bit_matrices.cu around it."""

import math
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
    stack_argument,
    with_copies,
)
from fieldwarp._backends.cuda.runtime.gpu import Gpu
from fieldwarp._backends.cuda.runtime.kernel import CHUNK, Argument, Kernel, divide_up, instance
from fieldwarp._backends.cuda.runtime.tape import Launcher
from fieldwarp._backends.protocols import Array

# A thread block makes so many rows, and so many bytes of each.
_ROWS, _ENTRY_BYTES, _ENTRIES = 1024, 128, 256
_TABLES = Kernel("linalg/product/tables.cu", "product::tables", 512, 2 * _ENTRIES * _ENTRY_BYTES)
# The rows of terms, and the pieces of the inner dimension, are multiples of so many bits.
_BITS = 8 * CHUNK


@cache
def _of_terms(name: str, family: Family) -> Kernel:
    return Kernel("linalg/product/bit_matrices.cu", instance(f"product::{name}", family.name), 128)


def kernels(family: Family) -> Iterator[Kernel]:
    yield _TABLES
    if family.bits > 1:
        yield from (_of_terms("split", family), _of_terms("merge", family))


class _Layout(NamedTuple):
    """So many thread blocks make a product, whose pieces have this depth."""

    blocks: int
    pieces: int
    depth: int


class TableProduct:
    """The products of a family whose terms are bits."""

    def __init__(self, gpu: Gpu, field: Arithmetic) -> None:
        self._gpu, self._field, self._terms = gpu, field, field.plans[0].terms

    def routes(self, sizes: Sizes) -> Iterator[Route]:
        family, room = self._field.family, self._gpu.multiprocessors
        down, chunks = divide_up(sizes.rows, _ROWS), divide_up(sizes.depth, _BITS)
        across = divide_up(sizes.row_bytes, family.bits * _ENTRY_BYTES)
        blocks = sizes.batch * self._terms * down * across
        step = costs.TABLE_STEP + sizes.rows / down * costs.TABLE_ROW
        for pieces in filling_pieces(blocks, room, chunks):
            layout = _Layout(blocks * pieces, pieces, divide_up(chunks, pieces) * _BITS)
            each = costs.TABLE_BLOCK + divide_up(min(layout.depth, sizes.depth), 8) * step
            seconds = costs.LAUNCH + divide_up(layout.blocks, room) * each
            if family.bits == 1:
                route = Route("tables", seconds, 0, pieces, partial(_launch, layout))
                yield with_copies(self._gpu, route, sizes, family)
                continue
            workspace = sum(map(math.prod, self._shapes(sizes, pieces)))
            seconds += 3 * costs.LAUNCH + workspace * costs.JOINED_BYTE
            yield Route("tables", seconds, workspace, pieces, partial(self._launch, sizes, layout))

    def _shapes(self, sizes: Sizes, pieces: int) -> list[tuple[int, int, int]]:
        """Return the shapes, in bytes, of the terms of A and of B, and of their products."""
        count, depth = sizes.batch * self._terms, sizes.depth + -sizes.depth % _BITS
        width = divide_up(sizes.row_bytes, self._field.family.bits * CHUNK) * CHUNK
        rows = sizes.rows
        return [(count, rows, depth // 8), (count, depth, width), (count * pieces, rows, width)]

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
        field, (plan,) = self._field, self._field.plans
        of_a, of_b, products = map(gpu.empty, self._shapes(sizes, layout.pieces))

        def launch(name: str, bits: Array, target: Array, source: Array, *more: Argument) -> None:
            kernel = _of_terms(name, field.family)
            blocks = divide_up(bits.size // self._terms, 4 * kernel.threads)
            stacks = stack_argument(gpu, target), stack_argument(gpu, source)
            gpu.launch(kernel, blocks, *stacks, len(bits) // self._terms, *more)

        launch("split", of_a, of_a, a, 0, plan.parts)
        launch("split", of_b, of_b, b, 1, plan.parts)
        _launch(layout, gpu, products, of_a, of_b, Mode.ASSIGN)
        launch(
            "merge", products, out, products, layout.pieces, int(mode), plan.pairs, field.constants
        )


def _launch(layout: _Layout, gpu: Launcher, out: Array, a: Array, b: Array, mode: Mode) -> None:
    stacks = stack_argument(gpu, out), stack_argument(gpu, a), stack_argument(gpu, b)
    gpu.launch(_TABLES, layout.blocks, *stacks, layout.pieces, layout.depth, int(mode))
