"""Launching the GF(2^8) kernels."""

import struct
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fieldwarp._backends.cuda import gf256_product
from fieldwarp._backends.cuda.kernel import Argument, Kernel, divide_up
from fieldwarp._backends.cuda.tables import multipliers
from fieldwarp._backends.protocols import Array, ReducedBlock

if TYPE_CHECKING:
    from fieldwarp._backends.cuda.gpu import Gpu

_MULTIPLY = Kernel("gf256_elements.cu", "gf256::multiply_elements", 256)
_INVERT = Kernel("gf256_elements.cu", "gf256::invert_elements", 256)
_REDUCE_BLOCK = Kernel("gf256_panel.cu", "gf256::reduce_block", 512)
_MARK_NONZERO = Kernel("rows.cu", "rows::mark_nonzero", 256)
_PERMUTE = Kernel("rows.cu", "rows::permute", 256)

# How much a thread of the elementwise and marking kernels takes, and a block of `permute`.
_ELEMENTS, _MARKED_BYTES, _PERMUTED_STRIP = 16, 64, 32
_WIDTH, _HEIGHT, _MOST_MOVED = 128, 160, 256
_CANDIDATES = struct.Struct(f"{_HEIGHT}q")
_PERMUTATION = struct.Struct(f"{_MOST_MOVED}q{_MOST_MOVED}s")


def kernels(architecture: int) -> Iterator[Kernel]:
    yield from (_MULTIPLY, _INVERT, _REDUCE_BLOCK, _MARK_NONZERO, _PERMUTE)
    yield from gf256_product.kernels(architecture)


class CudaGf256:
    panel_width = _WIDTH
    panel_height = _HEIGHT
    row_alignment = 32

    def __init__(self, gpu: "Gpu", polynomial: int) -> None:
        self._gpu, self._polynomial = gpu, polynomial
        self._multipliers = gpu.upload(multipliers(polynomial))
        self._product = gf256_product.Product(gpu, polynomial, self._multipliers)

    def multiply_elements(self, out: Array, a: Array, b: Array) -> None:
        self._elementwise(_MULTIPLY, (out, a, b), self._polynomial)

    def invert_elements(self, out: Array, a: Array) -> None:
        self._elementwise(_INVERT, (out, a), self._gpu.address(self._multipliers))

    def _elementwise(self, kernel: Kernel, arrays: Sequence[Array], field: Argument) -> None:
        size = arrays[0].size
        blocks = divide_up(size, kernel.threads * _ELEMENTS)
        self._gpu.launch(kernel, blocks, *map(self._gpu.address, arrays), size, field)

    def multiply(self, out: Array, a: Array, b: Array) -> None:
        self._product(out, a, b, accumulate=False)

    def subtract_product(self, out: Array, a: Array, b: Array) -> None:
        self._product(out, a, b, accumulate=True)

    def reduce_block(self, panel: Array, rows: Sequence[int]) -> ReducedBlock:
        gpu, width = self._gpu, panel.shape[1]
        # The kernel's `Results`: two square matrices, then an int32 for each column.
        results = gpu.empty((2 * _WIDTH + 4, _WIDTH))
        gpu.launch(
            _REDUCE_BLOCK,
            1,
            gpu.address(results),
            gpu.window(panel),
            _CANDIDATES.pack(*rows, *[-1] * (_HEIGHT - len(rows))),
            gpu.address(self._multipliers),
        )
        slots = gpu.download(results[2 * _WIDTH :]).view(np.int32).ravel().tolist()
        columns = [column for column, slot in enumerate(slots) if slot >= 0]
        return ReducedBlock(
            [rows[slots[column]] for column in columns],
            columns,
            results[: len(columns), :width],
            results[_WIDTH : _WIDTH + width, :width] if len(columns) < width else None,
        )

    def nonzero_rows(self, matrix: Array) -> NDArray[np.intp]:
        gpu, (rows, columns) = self._gpu, matrix.shape
        marks = gpu.xp.zeros(rows, np.uint8)
        blocks = divide_up(rows * divide_up(columns, _MARKED_BYTES), _MARK_NONZERO.threads)
        gpu.launch(_MARK_NONZERO, blocks, gpu.address(marks), gpu.window(matrix))
        return np.flatnonzero(gpu.download(marks).view(bool))

    def move_rows(self, matrix: Array, targets: list[int], sources: list[int]) -> None:
        position = {row: index for index, row in enumerate(targets)}
        permutation = _PERMUTATION.pack(
            *targets, *[0] * (_MOST_MOVED - len(targets)), bytes(position[row] for row in sources)
        )
        blocks = divide_up(matrix.shape[1], _PERMUTED_STRIP)
        window = self._gpu.window(matrix)
        self._gpu.launch(_PERMUTE, blocks, window, matrix.strides[1], len(targets), permutation)
