"""Launching the tensor cores' product, of product/tiles.cuh."""

import struct
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from fieldwarp._backends import costs
from fieldwarp._backends.cuda.linalg.arithmetic import Arithmetic, Family
from fieldwarp._backends.cuda.linalg.product_mode import Mode
from fieldwarp._backends.cuda.linalg.product_route import (
    STACK,
    Route,
    Sizes,
    filling_pieces,
    stack_argument,
)
from fieldwarp._backends.cuda.runtime.gpu import Gpu
from fieldwarp._backends.cuda.runtime.kernel import CHUNK, Kernel, divide_up, instance
from fieldwarp._backends.protocols import Array

_TILE_ROWS, _TILE_COLUMNS, _LINE_BYTES = 128, 256, 32
_SLABS_BYTES = (_TILE_ROWS + _TILE_COLUMNS) * _LINE_BYTES
_JOB = struct.Struct("40s2q6I2q")
# A stage of each kernel's ring may hold so many steps. The fastest choice comes first.
_STAGE_STEPS = {"wgmma": (4, 2, 1), "mma": (1,)}
# Tiles go faster in pairs, one above the other. Past so many, that repays a row of empty ones.
_MOST_UNPAIRED = 16
# Storing and joining a tile of residues takes about as long as so many steps.
_STEPS_OF_RESIDUES = 8
# A thread of join.cu makes so many words.
_JOINED_WORDS = 4


@cache
def _spread(family: Family) -> Kernel:
    return Kernel("linalg/product/spread.cu", instance("product::spread", family.name), 128)


@cache
def _join(family: Family) -> Kernel:
    return Kernel("linalg/product/join.cu", instance("product::join", family.name), 128)


@cache
def _multiply(family: Family, variant: str, stage_steps: int) -> Kernel:
    field = "product::Residues" if family.has_residues else family.name
    if variant == "mma":
        return Kernel(
            "linalg/product/mma.cu", instance("product::mma", field), 256, 6 * _SLABS_BYTES
        )
    name = instance("product::wgmma", field, stage_steps)
    return Kernel("linalg/product/wgmma.cu", name, 384, 16 * _SLABS_BYTES)


def kernels(family: Family, variant: str) -> Iterator[Kernel]:
    yield _spread(family)
    if family.has_residues:
        yield _join(family)
    yield from (_multiply(family, variant, steps) for steps in _STAGE_STEPS[variant])


class _Layout(NamedTuple):
    """How a product is cut into tiles and steps, and the bytes that its workspace then needs."""

    down: int
    across: int
    pieces: int
    #: A piece has so many steps, which are a whole number of stages.
    steps: int
    stage_steps: int
    a_bytes: int
    b_bytes: int
    residue_bytes: int


class TiledProduct:
    """Spreading the operands into slabs keeps them safe from the result."""

    def __init__(self, gpu: Gpu, field: Arithmetic, variant: str) -> None:
        self._gpu, self._field, self._variant = gpu, field, variant
        #: The workspace holds so many bytes for each element of the result.
        self._residues = field.plan.products * field.family.has_residues

    def routes(self, sizes: Sizes) -> Iterator[Route]:
        family, room = self._field.family, self._gpu.multiprocessors
        across = divide_up(sizes.row_bytes * 8, family.bits * _TILE_COLUMNS)
        down, steps = divide_up(sizes.rows, _TILE_ROWS), divide_up(sizes.depth, family.step)
        down += down % 2 * (down > _MOST_UNPAIRED)
        fewest = divide_up(sizes.depth, family.most_depth)
        for pieces in {fewest, *filling_pieces(sizes.batch * down * across, room, steps)}:
            if pieces >= fewest:
                layout = self._layout(sizes, down, across, pieces, divide_up(steps, pieces))
                workspace = layout.a_bytes + layout.b_bytes + layout.residue_bytes
                launch = partial(self._launch, sizes, layout)
                yield Route(self._seconds(sizes, layout), workspace, pieces, launch)

    def _layout(self, sizes: Sizes, down: int, across: int, pieces: int, steps: int) -> _Layout:
        # Longer stages run faster, but the depth is padded to a whole number of them.
        stage = next(size for size in _STAGE_STEPS[self._variant] if -steps % size <= steps // 16)
        steps += -steps % stage
        a_lines, b_lines = down * _TILE_ROWS, across * _TILE_COLUMNS
        line_bytes = self._field.plan.terms * pieces * steps * _LINE_BYTES
        slabs = sizes.a_count * a_lines * line_bytes, sizes.b_count * b_lines * line_bytes
        residues = sizes.batch * pieces * a_lines * b_lines * self._residues
        return _Layout(down, across, pieces, steps, stage, *slabs, residues)

    def _seconds(self, sizes: Sizes, layout: _Layout) -> float:
        tiles = sizes.batch * layout.pieces * layout.down * layout.across
        each = layout.steps * self._field.plan.products + _STEPS_OF_RESIDUES * self._residues
        products = divide_up(tiles, self._gpu.multiprocessors) * each
        workspace = layout.a_bytes + layout.b_bytes + layout.residue_bytes
        launches = 2 + self._field.family.has_residues
        return (
            products * costs.SLAB_PRODUCT
            + workspace * costs.WORKSPACE_BYTE
            + launches * costs.LAUNCH
        )

    def _launch(
        self, sizes: Sizes, layout: _Layout, out: Array, a: Array, b: Array, mode: Mode
    ) -> None:
        gpu, field, family, plan = self._gpu, self._field, self._field.family, self._field.plan
        down, across, pieces, steps, stage_steps, a_bytes, b_bytes, residue_bytes = layout
        workspace = gpu.empty((a_bytes + b_bytes + residue_bytes,))
        a_slabs, count = gpu.address(workspace), sizes.batch * pieces
        b_slabs, tiles = a_slabs + a_bytes, count * down * across
        target = results = stack_argument(gpu, out)
        if residue_bytes:
            rows, columns = down * _TILE_ROWS, across * _TILE_COLUMNS
            target = STACK.pack(b_slabs + b_bytes, rows, columns, columns, residue_bytes // count)
        counts = sizes.a_count, sizes.b_count, down, across, tiles, pieces, steps
        job, spread = _JOB.pack(target, a_slabs, b_slabs, *counts, mode), _spread(family)
        blocks = (a_bytes + b_bytes) // (plan.terms * spread.threads * CHUNK)
        operands = stack_argument(gpu, a), stack_argument(gpu, b)
        gpu.launch(spread, blocks, job, *operands, plan.parts, field.constants)
        if self._variant == "wgmma":
            tiles = 2 * min(divide_up(tiles, 2), gpu.multiprocessors // 2)
        kernel = _multiply(family, self._variant, stage_steps)
        gpu.launch(kernel, tiles, job, plan.pairs, b"\0" if residue_bytes else field.constants)
        if residue_bytes:
            join = _join(family)
            parts = divide_up(sizes.row_bytes, _JOINED_WORDS * family.word_bytes)
            blocks = divide_up(count * sizes.rows * parts, join.threads)
            joined = results, target, count, int(mode)
            gpu.launch(join, blocks, *joined, plan.weights, field.constants)
