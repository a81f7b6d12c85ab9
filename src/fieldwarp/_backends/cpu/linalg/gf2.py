"""GF(2) on the CPU."""

import math

import numpy as np

from fieldwarp._backends import costs
from fieldwarp._backends.cpu.linalg.fields import CpuField, instruction_set
from fieldwarp._backends.cpu.memory import CACHE_LINE, aligned_empty
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.linalg import Indices
from fieldwarp._backends.threads import split
from fieldwarp._native import Family, transpose_bits


class CpuGf2(CpuField):
    """The kernels of GF(2), on packed bits."""

    _family = Family.GF2
    panel_width = 512
    panel_height = 640
    block_width = 1024
    _least_halved_side = 2000
    _per_word = 8

    def factor_whole(self, a: Array) -> tuple[int, Indices, Array, Array]:
        rows, words = a.shape
        lower = np.empty((rows, min(-(-rows // self._per_word), words)), a.dtype)
        upper, order = np.empty(a.shape, a.dtype), np.empty(rows, np.intp)
        return self._kernels.factor(lower, upper, order, a), order, lower, upper


def transposed_bits(rows: Array, width: int) -> Array:
    """Return the transpose of each matrix of packed bits, which has so many columns."""
    *stack, height, words = rows.shape
    count, variant = math.prod(stack), instruction_set()
    out = aligned_empty((count, width, -(-height // 8)), np.uint8)
    if out.size:
        matrices = rows.reshape(count, height, words)[..., : -(-width // 8)]
        if matrices.strides[-1] != 1:
            matrices = matrices.copy()

        def job(part: slice) -> None:
            if count > 1:
                transpose_bits(out[part], matrices[part], variant)
            else:
                transpose_bits(
                    out[0, 8 * part.start : 8 * part.stop], matrices[0, :, part], variant
                )

        size, multiple = (count, 1) if count > 1 else (matrices.shape[-1], CACHE_LINE)
        split(job, size, multiple=multiple, seconds=2 * out.size * costs.MEMORY_BYTE)
    return out.reshape(*stack, *out.shape[1:])
