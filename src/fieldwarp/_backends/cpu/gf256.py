"""GF(2^8) on the CPU. The kernels are csrc/gf256*.cpp."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fieldwarp import _native
from fieldwarp._backends.cpu.threads import split
from fieldwarp._backends.protocols import HostBytes, ReducedBlock
from fieldwarp._backends.variants import choose_variant

SECONDS_PER_MAC = 25e-12
_SECONDS_PER_ELEMENT = 0.4e-9
# Threads share a product in whole strips of the kernel's, so that they rarely share a cache line.
_STRIP = 64

INSTRUCTION_SETS = _native.instruction_sets()


def instruction_set() -> str:
    return choose_variant("FIELDWARP_CPU_PRODUCT", INSTRUCTION_SETS)


class CpuGf256:
    panel_width = 64
    panel_height = 72
    row_alignment = 1

    def __init__(self, polynomial: int) -> None:
        self._field = _native.Gf256(polynomial)

    def multiply_elements(self, out: HostBytes, a: HostBytes, b: HostBytes) -> None:
        kernels = instruction_set()
        split(
            lambda part: self._field.multiply_elements(kernels, out[part], a[part], b[part]),
            out.size,
            multiple=_STRIP,
            seconds=out.size * _SECONDS_PER_ELEMENT,
        )

    def invert_elements(self, out: HostBytes, a: HostBytes) -> None:
        split(
            lambda part: self._field.invert_elements(out[part], a[part]),
            out.size,
            multiple=_STRIP,
            seconds=out.size * _SECONDS_PER_ELEMENT,
        )

    def multiply(self, out: HostBytes, a: HostBytes, b: HostBytes) -> None:
        self._product(out, a, b, accumulate=False)

    def subtract_product(self, out: HostBytes, a: HostBytes, b: HostBytes) -> None:
        self._product(out, a, b, accumulate=True)

    def _product(self, out: HostBytes, a: HostBytes, b: HostBytes, accumulate: bool) -> None:
        kernels = instruction_set()

        def some_rows(part: slice) -> None:
            self._field.product(kernels, out[part], a[part], b, accumulate)

        def some_columns(part: slice) -> None:
            self._field.product(kernels, out[:, part], a, b[:, part], accumulate)

        rows, columns = out.shape
        job, size = (
            (some_rows, rows) if rows > columns and out is not b else (some_columns, columns)
        )
        split(job, size, multiple=_STRIP, seconds=a.size * columns * SECONDS_PER_MAC)

    def reduce_block(self, panel: HostBytes, rows: Sequence[int]) -> ReducedBlock:
        indices = np.asarray(rows)
        block = panel[indices]
        slots = np.empty(panel.shape[1], np.int32)
        self._field.reduce_block(instruction_set(), block, slots)
        columns = np.flatnonzero(slots >= 0)
        used = slots[columns]
        reduced = block[used]
        annihilator = None
        if columns.size < slots.size:
            annihilator = np.identity(slots.size, np.uint8)
            annihilator[columns] = reduced * (slots < 0)
        return ReducedBlock(indices[used].tolist(), columns.tolist(), reduced, annihilator)

    def nonzero_rows(self, matrix: HostBytes) -> NDArray[np.intp]:
        return np.flatnonzero(matrix.max(axis=1))

    def move_rows(self, matrix: HostBytes, targets: list[int], sources: list[int]) -> None:
        matrix[targets] = matrix[sources]
