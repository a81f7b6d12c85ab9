"""Inverting the head of a dense block without waiting for any panel's pivots.

Each panel is taken to have a pivot in every column, among its first rows. The host then needs to
know nothing, queues all the work at once, and looks afterwards whether that was so. The work is
done on a copy, so a wrong guess costs only its time.

With P a panel, S its pivot rows and E the identity in those rows, a step on the whole head H is
H -= (P - E) S^-1 H[pivot rows], after P - E has taken the place of P. That leaves T in the panel.
"""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from fieldwarp._backends.cuda.arithmetic import Kind
from fieldwarp._backends.cuda.kernel import WARP, Kernel, divide_up, instance
from fieldwarp._backends.field_protocol import DenseBlock
from fieldwarp._backends.protocols import Array

if TYPE_CHECKING:
    from fieldwarp._backends.cuda.field import CudaField
    from fieldwarp._backends.cuda.gpu import Gpu

# Where no panel is waited for, narrow ones are faster, and so are narrow blocks of them.
_WIDEST_PANEL, WIDEST_BLOCK = 256, 4096
_BITS_OF_A_THREAD = 256


@cache
def kernel(kind: Kind, height: int) -> Kernel:
    parts = min(kind.panel_width, _WIDEST_PANEL) * kind.bits // _BITS_OF_A_THREAD
    threads = divide_up(height * parts, WARP) * WARP
    return Kernel("dense.cu", instance("dense::invert", kind.name, parts), threads)


def reduce(gpu: "Gpu", field: "CudaField", block: Array) -> DenseBlock | None:
    kind, constants, spare = field.arithmetic.kind, field.arithmetic.constants, field.spare_rows
    width, size = min(field.panel_width, _WIDEST_PANEL), block.shape[1] * kind.per_word
    height, words = width + spare, width // kind.per_word
    if size % width:
        return None
    head, scaled, inverse = (
        gpu.empty(shape, block.dtype)
        for shape in [(size + spare, block.shape[1]), (width, block.shape[1]), (width, words)]
    )
    gpu.xp.copyto(head[: len(block)], block[: len(head)])
    if len(block) < len(head):
        head[len(block) :] = 0  # These never give a pivot, and so never move.
    entry = np.dtype([("moves", np.int64, (2, height)), ("leading", np.int32, width)], align=True)
    log = gpu.empty((size // width * entry.itemsize,))
    entries = {
        top: gpu.address(log) + top // width * entry.itemsize for top in range(0, size, width)
    }

    for top, moves in entries.items():
        panel = head[:, top // kind.per_word : top // kind.per_word + words]
        outputs = gpu.window(inverse), moves, moves + entry["moves"].itemsize
        gpu.launch(
            kernel(kind, height), 1, *outputs, gpu.window(panel[top : top + height]), constants
        )
        field.permute(head[top:], moves, height)
        field.multiply(scaled, inverse, head[top : top + width])
        field.subtract_product(head, panel, scaled)

    panels = gpu.download(log).view(entry)
    if not panels["leading"].all():
        return None
    order, exchanging = np.arange(len(head)), []
    for top, (targets, sources) in zip(entries, panels["moves"], strict=True):
        if (targets != sources).any():
            order[top : top + height] = order[top + sources]
            exchanging.append(top)

    def bring_in_order(matrix: Array) -> None:
        for top in exchanging:
            field.permute(matrix[top:], gpu.address(log) + top // width * entry.itemsize, height)

    return DenseBlock(order[: len(block)], bring_in_order, panels["leading"].ravel(), head[:size])
