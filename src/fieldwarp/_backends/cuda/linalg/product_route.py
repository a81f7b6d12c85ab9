"""What the ways to multiply matrices have in common: sizes, estimates and arguments."""

import struct
from collections.abc import Callable
from typing import NamedTuple

from fieldwarp._backends.cuda.linalg.product_mode import Mode
from fieldwarp._backends.cuda.runtime.gpu import Gpu
from fieldwarp._backends.protocols import Array

#: This is the layout of the `Stack` structure of product/operands.cuh.
STACK = struct.Struct("5q")


class Sizes(NamedTuple):
    """All that decides how a product, or a stack of them, is best made."""

    batch: int
    rows: int
    depth: int
    #: A row of the result has so many bytes.
    row_bytes: int
    #: An operand has `batch` matrices, or a single one that serves all.
    a_count: int
    b_count: int
    #: The result holds `a` in its columns, or `b` in its rows.
    holds_a: bool
    holds_b: bool


class Route(NamedTuple):
    """One way to make a product of given sizes."""

    seconds: float
    workspace_bytes: int
    #: The inner dimension is cut into so many pieces.
    pieces: int
    #: This takes `out`, `a` and `b`, where `out` has a matrix for each piece of each product.
    launch: Callable[[Array, Array, Array, Mode], None]


def stack_argument(gpu: Gpu, matrices: Array) -> bytes:
    """Return a stack as a kernel's `Stack`. A matrix of two axes is a stack of one."""
    (rows, words), strides = matrices.shape[-2:], matrices.strides
    row_bytes = words * matrices.itemsize
    return STACK.pack(gpu.address(matrices), rows, row_bytes, strides[-2], strides[0])


def copy_of(matrices: Array) -> Array:
    """Return a copy of an operand that the result holds."""
    return matrices.copy(order="C")


def filling_pieces(parts: int, room: int, steps: int) -> set[int]:
    """Return the numbers of pieces that are worth an estimate, besides one.

    With them, so many parts of a result fill a card that has `room` for so many, once or a few
    times. The inner dimension has so many `steps`, and no piece is empty.
    """
    wanted = (room // (4 * parts), *(waves * room // parts for waves in (1, 2, 4)))
    return {even_pieces(pieces, steps) for pieces in wanted}


def even_pieces(wanted: int, steps: int) -> int:
    """Return the most pieces up to `wanted` that have equal lengths, but for a shorter last one."""
    length = -(-steps // max(wanted, 1))
    return -(-steps // length)
