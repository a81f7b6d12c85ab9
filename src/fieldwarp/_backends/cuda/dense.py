"""Inverting the head of a dense block without waiting for any panel's pivots.

Each panel is taken to have a pivot in every column, among its first rows. The host then needs to
know nothing, queues all the work at once, and looks afterwards whether that was so. The work is
done on a copy, so a wrong guess costs only its time.

With P a panel, S its pivot rows and E the identity in those rows, a step on the whole head H is
H -= (P - E) S^-1 H[pivot rows], after P - E has taken the place of P. That leaves T in the panel.
"""

from typing import TYPE_CHECKING

import numpy as np

from fieldwarp._backends.cuda import elimination
from fieldwarp._backends.field_protocol import DenseBlock
from fieldwarp._backends.protocols import Array

if TYPE_CHECKING:
    from fieldwarp._backends.cuda.field import CudaField
    from fieldwarp._backends.cuda.gpu import Gpu


def reduce(
    gpu: "Gpu", field: "CudaField", block: Array, width: int, spare: int
) -> DenseBlock | None:
    """In panels of `width` columns, whose pivots may come from `spare` more rows than that."""
    per_word, height = field.arithmetic.kind.per_word, width + spare
    size = block.shape[1] * per_word
    if size % width or len(block) < size + spare:
        return None
    head, scaled = block[: size + spare].copy(), gpu.empty((width, block.shape[1]), block.dtype)
    entry = np.dtype(
        [("moves", np.int64, (2, height)), ("found", np.int32, (width, 3))], align=True
    )
    log = gpu.empty((size // width * entry.itemsize,))
    entries = {
        top: gpu.address(log) + top // width * entry.itemsize for top in range(0, size, width)
    }

    for top, moves in entries.items():
        panel = head[:, top // per_word : (top + width) // per_word]
        found = moves + entry["moves"].itemsize
        results = elimination.start_block(
            gpu, field.arithmetic, panel[top:], height, found=found, moves=moves
        )
        field.permute(head[top:], moves, height)
        field.multiply(scaled, results[:width], head[top : top + width])
        field.subtract_product(head, panel, scaled)

    panels = gpu.download(log).view(entry)
    if (panels["found"][..., 0] < 0).any():
        return None
    order, exchanging = np.arange(len(head)), []
    for top, (targets, sources) in zip(entries, panels["moves"], strict=True):
        if (targets != sources).any():
            order[top : top + height] = order[top + sources]
            exchanging.append(top)

    def bring_in_order(matrix: Array) -> None:
        for top in exchanging:
            field.permute(matrix[top:], gpu.address(log) + top // width * entry.itemsize, height)

    return DenseBlock(order, bring_in_order, panels["found"][..., 2].ravel(), head[:size])
