"""Launching stack.cu, which gives each small matrix of a stack to one thread block."""

import struct
from collections.abc import Iterator
from functools import lru_cache

from fieldwarp._backends.cuda.linalg.arithmetic import Arithmetic, Family
from fieldwarp._backends.cuda.runtime.gpu import Gpu
from fieldwarp._backends.cuda.runtime.kernel import (
    CHUNK,
    WARP,
    WINDOW,
    Kernel,
    divide_up,
    instance,
)
from fieldwarp._backends.protocols import Array

# Each row notes the column of its pivot in an int.
_COLUMN_BYTES = 4
_RESULTS = struct.Struct("9q")
_NO_ORDERS = bytes(WINDOW.size)
# So many blocks even out the last wave, and still repay each block's copy of the field's table.
_BLOCKS_PER_MULTIPROCESSOR = 256


@lru_cache
def _kernel(family: Family, rows: int, row_bytes: int, is_ordered: bool = False) -> Kernel:
    chunks = divide_up(row_bytes, CHUNK)
    pivot_row = chunks * CHUNK // family.word_bytes * family.operand_bytes
    size = rows * ((chunks | 1) * CHUNK + _COLUMN_BYTES) + pivot_row
    name = instance("stack::reduce", family.name, family.most_stack_rows, is_ordered)
    return Kernel("linalg/stack.cu", name, divide_up(rows, WARP) * WARP, size)


def shared_bytes(family: Family, rows: int, words: int) -> int:
    """Return the shared memory that a matrix takes with its right side."""
    # The two are each padded to whole words of the kernel's, which declares under 1 KiB itself.
    row_bytes = words * divide_up(family.bits, 8) + 2 * (family.word_bytes - 1)
    return _kernel(family, rows, row_bytes).shared_bytes + family.table_bytes + (1 << 10)


def fits(family: Family, rows: int, words: int, room: int) -> bool:
    """Return whether a block with so much shared memory holds a matrix with its right side."""
    return rows <= family.most_stack_rows and shared_bytes(family, rows, words) <= room


def kernels(family: Family, room: int) -> Iterator[Kernel]:
    """Yield the launches with the most rows of a panel's width that fit."""
    words = family.panel_width // family.per_word
    heights = range(WARP, family.most_stack_rows + 1, WARP)
    rows = max(n for n in heights if fits(family, n, words, room))
    for is_ordered in False, True:
        yield _kernel(family, rows, family.panel_width * family.bits // 8, is_ordered)


def reduce(
    gpu: Gpu,
    field: Arithmetic,
    a: Array,
    b: Array | None = None,
    orders: Array | None = None,
    *,
    forms: Array | None = None,
    solutions: Array | None = None,
    solved: Array | None = None,
    ranks: Array | None = None,
    determinants: Array | None = None,
    pivots: Array | None = None,
    labels: Array | None = None,
) -> None:
    """Fill the results that are given. With `solutions` but no `b`, invert the matrices."""
    rows, words = a.shape[-2:]
    unknowns, b_words = (0, 0) if solutions is None else solutions.shape[-2:]
    count, word = a.size // (rows * words), field.family.word_bytes
    a_bytes, b_bytes = words * a.itemsize, b_words * a.itemsize
    arrays = b, forms, solutions, solved, ranks, determinants, pivots, labels
    b_address, *results = [0 if each is None else gpu.address(each) for each in arrays]
    row_bytes = a_bytes + -a_bytes % word + b_bytes + -b_bytes % word
    a_rows = b_rows = count * rows
    if orders is not None:
        a_rows, b_rows = (a_rows if each is None or each.strides[0] else rows for each in (a, b))
    gpu.launch(
        _kernel(field.family, rows, row_bytes, orders is not None),
        min(count, _BLOCKS_PER_MULTIPROCESSOR * gpu.multiprocessors),
        WINDOW.pack(gpu.address(a), a_rows, a_bytes, a_bytes),
        WINDOW.pack(b_address, b_rows, b_bytes, b_bytes),
        _NO_ORDERS if orders is None else gpu.window(orders),
        rows,
        _RESULTS.pack(*results, unknowns, 0 if pivots is None else pivots.shape[-1]),
        field.constants,
    )
