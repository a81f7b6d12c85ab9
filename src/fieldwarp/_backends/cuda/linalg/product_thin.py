"""Launching product/gather.cu and product/thin.cu."""

import math
import struct
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from fieldwarp._backends import costs
from fieldwarp._backends.cuda.linalg.arithmetic import Arithmetic, Family
from fieldwarp._backends.cuda.linalg.convolutions import OCTETS
from fieldwarp._backends.cuda.linalg.copies import copy_of
from fieldwarp._backends.cuda.linalg.product_mode import Mode
from fieldwarp._backends.cuda.linalg.product_route import (
    STACK,
    Route,
    Sizes,
    filling_pieces,
    overlapped,
    stack_argument,
)
from fieldwarp._backends.cuda.runtime.gpu import Gpu
from fieldwarp._backends.cuda.runtime.kernel import CHUNK, WARP, Kernel, divide_up, instance
from fieldwarp._backends.cuda.runtime.tape import Launcher
from fieldwarp._backends.protocols import Array

_WARPS, _WARP_LINES, _STEP_BYTES = 4, 64, 64
# So many warps run on a multiprocessor at once.
_RESIDENT_WARPS = 12
# A count takes up to eight products of bytes for each element, and so many fit its 32 bits.
_MOST_DEPTH_OF_BYTES = 1 << 13
# Shorter lines do not repay the pieces that folding makes.
_LEAST_FOLDED_BYTES = 1024
# A thread of gather.cu makes so many bytes.
_GATHERED_BYTES = 32
_JOB = struct.Struct("40s40s40s10Iq")
_GATHER = Kernel("linalg/product/gather.cu", "product::gather<>", 256)
_GATHER_BITS = Kernel("linalg/product/gather.cu", "product::gather_bits<>", 256)


@cache
def _thin(family: Family, on_tensor_cores: bool) -> Kernel:
    name = instance("product::thin", family.name, on_tensor_cores)
    return Kernel("linalg/product/thin.cu", name, WARP * _WARPS)


def kernels(family: Family, on_tensor_cores: bool) -> Iterator[Kernel]:
    yield _GATHER if family.per_word == 1 else _GATHER_BITS
    yield _thin(family, on_tensor_cores)


class _Layout(NamedTuple):
    """How a product is cut among warps."""

    #: The large factor is B, whose lines are columns. Otherwise it is A.
    of_columns: bool
    #: The small factor has so many matrices of so many lines, each of so many steps.
    matrices: int
    lines: int
    steps: int
    tiles: int
    bands: int
    #: A warp takes one of the pieces, and so many of its steps at once.
    pieces: int
    folds: int

    @property
    def gathered_bytes(self) -> int:
        return self.matrices * self.lines * self.steps * _STEP_BYTES


class ThinProduct:
    """Gathering the small factor keeps it safe from the result."""

    def __init__(self, gpu: Gpu, field: Arithmetic, on_tensor_cores: bool) -> None:
        self._gpu, self._field, self._on_tensor_cores = gpu, field, on_tensor_cores
        self._room = _RESIDENT_WARPS * gpu.multiprocessors

    def routes(self, sizes: Sizes) -> Iterator[Route]:
        family = self._field.family
        words = divide_up(sizes.row_bytes, divide_up(family.bits, 8))
        yield from self._of_side(sizes, sizes.rows, words, of_columns=False)
        if family.per_word == 1:  # Columns of bits would take too long to turn into rows.
            yield from self._of_side(sizes, words, sizes.rows, of_columns=True)

    def _of_side(
        self, sizes: Sizes, large: int, small: int, *, of_columns: bool
    ) -> Iterator[Route]:
        """Yield the routes for so many lines of the large factor, with so many words for each."""
        family, line_bytes = self._field.family, sizes.a_row_bytes(self._field.family)
        few = OCTETS // family.octets if self._on_tensor_cores else divide_up(2, family.octets)
        tiles, bands = divide_up(large, _WARP_LINES), divide_up(small, few)
        matrices, is_held = (
            (sizes.a_count, sizes.holds_b) if of_columns else (sizes.b_count, sizes.holds_a)
        )
        is_folded = small == 1 and line_bytes >= _LEAST_FOLDED_BYTES
        folds = min(few, max(_WARP_LINES >> (large - 1).bit_length(), 1)) if is_folded else 1
        steps, lines = divide_up(line_bytes, folds * _STEP_BYTES), small * family.word_lines
        fewest = (
            divide_up(sizes.depth, _MOST_DEPTH_OF_BYTES * folds) if family.has_byte_terms else 1
        )
        for pieces in filling_pieces(sizes.batch * tiles * bands, self._room, steps, fewest):
            layout = _Layout(
                of_columns, matrices, lines, folds * steps, tiles, bands, pieces, folds
            )
            seconds, copied = self._seconds(sizes, layout, folds * small / bands), 0
            if is_held and pieces * folds == 1:
                copied = sizes.batch * large * line_bytes
                seconds += 2 * (costs.LAUNCH + copied * costs.PRODUCT_BYTE)
            launch = partial(self._launch, sizes, layout, copied > 0)
            yield Route(
                "thin, of columns" if of_columns else "thin, of rows",
                seconds,
                layout.gathered_bytes + copied,
                pieces * folds,
                launch,
            )

    def _seconds(self, sizes: Sizes, layout: _Layout, words: float) -> float:
        """Return the time of a product in which a warp makes so many words for each line."""
        family, each = self._field.family, self._field.seconds
        step = each.thin_step + words * each.thin_word
        if not self._on_tensor_cores:
            step += math.ceil(words * family.octets / 2) * each.thin_portable_round
        if layout.of_columns:
            step += costs.THIN_TURN / family.bits
            row_bytes, gathering = sizes.row_bytes, costs.GATHERED_ROW_BYTE
        else:
            row_bytes, gathering = sizes.a_row_bytes(family), each.gathered_column_byte
        if row_bytes % min(family.bits if layout.of_columns else CHUNK, CHUNK):
            step += costs.THIN_UNALIGNED
        steps = divide_up(layout.steps, layout.pieces * layout.folds)
        work, wait = steps * step + words * each.thin_store, (steps + 1) * costs.THIN_LATENCY
        warps = sizes.batch * layout.pieces * layout.tiles * layout.bands
        traffic = sizes.operand_bytes(family) + layout.pieces * layout.folds * sizes.result_bytes
        multiplying = overlapped(self._gpu, warps, self._room, work, wait, traffic)
        return 2 * costs.LAUNCH + layout.gathered_bytes * gathering + multiplying

    def _launch(
        self,
        sizes: Sizes,
        layout: _Layout,
        copies: bool,
        gpu: Launcher,
        out: Array,
        a: Array,
        b: Array,
        mode: Mode,
    ) -> None:
        field = self._field
        of_columns, matrices, lines, steps, tiles, bands, pieces, folds = layout
        large, small = (b, a) if of_columns else (a, b)
        large, workspace = (
            copy_of(self._gpu, large) if copies else large,
            gpu.empty((layout.gathered_bytes,)),
        )
        padded = steps * _STEP_BYTES
        step = lines * padded * (matrices > 1)
        gathered = STACK.pack(gpu.address(workspace), lines, padded, padded, step)
        stacks = gathered, stack_argument(gpu, small), matrices
        self._gather(gpu, stacks, len(workspace), of_columns=not of_columns)
        count, operands = sizes.batch * pieces, (stack_argument(gpu, large), gathered)
        counts = count, pieces, divide_up(steps, pieces * folds) * folds, tiles, bands, of_columns
        each = field.family.word_lines
        words = (folds, _STEP_BYTES) if folds > 1 else (lines // each, each * padded)
        folding = folds, _WARP_LINES // folds
        job = _JOB.pack(stack_argument(gpu, out), *operands, *counts, *words, *folding, mode)
        kernel, blocks = _thin(field.family, self._on_tensor_cores), count * tiles * bands
        gpu.launch(
            kernel, divide_up(blocks, _WARPS), job, field.convolution.weights, field.constants
        )

    def _gather(
        self, gpu: Launcher, stacks: tuple[bytes, bytes, int], size: int, *, of_columns: bool
    ) -> None:
        family, tops = self._field.family, self._field.convolution.tops
        blocks = divide_up(size, _GATHERED_BYTES * (2 if tops else 1) * _GATHER.threads)
        if family.per_word == 1:
            gpu.launch(_GATHER, blocks, *stacks, int(of_columns), family.bits, tops)
        else:
            gpu.launch(_GATHER_BITS, blocks, *stacks)
