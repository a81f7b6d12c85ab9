"""A field's kernels on a GPU. Those of products, blocks and shards are launched from elsewhere."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from fieldwarp._backends.cuda import arithmetic, elimination, product, shards
from fieldwarp._backends.cuda.kernel import Kernel, divide_up, instance
from fieldwarp._backends.cuda.product_mode import Mode
from fieldwarp._backends.field_protocol import Indices, ReducedBlock
from fieldwarp._backends.protocols import Array, HostBytes

if TYPE_CHECKING:
    from fieldwarp._backends.cuda.gpu import Gpu

_MARK_NONZERO = Kernel("rows.cu", "rows::mark_nonzero", 256)
_FIND_NONZERO = Kernel("rows.cu", "rows::find_nonzero", 256)
_PERMUTE = Kernel("rows.cu", "rows::permute", 1024)

# What a thread takes: bytes of elementwise work or of a moved row, bytes to search, rows to gather.
_CHUNK, _STRETCH, _GATHERED_ROWS = 16, 64, 16


@cache
def _elementwise(name: str, kind: arithmetic.Kind) -> Kernel:
    return Kernel("elements.cu", instance(f"elements::{name}", kind.name), 256)


@cache
def _take_columns(kind: arithmetic.Kind) -> Kernel:
    word = "u32" if kind is arithmetic.PRIME else "u8"
    return Kernel("rows.cu", instance("rows::take_columns", word, kind.bits), 128)


def kernels(architecture: int) -> Iterator[Kernel]:
    yield from (_MARK_NONZERO, _FIND_NONZERO, _PERMUTE, *shards.kernels())
    for kind in arithmetic.KINDS:
        yield _take_columns(kind)
        yield from elimination.kernels(kind)
        yield from product.kernels(architecture, kind)
        if kind is not arithmetic.BINARY:
            yield from (_elementwise("multiply", kind), _elementwise("invert", kind))


class CudaField:
    def __init__(self, gpu: "Gpu", order: int, polynomial: int | None) -> None:
        self._gpu, self.arithmetic = gpu, arithmetic.describe(gpu, order, polynomial)
        self._product = product.Product(gpu, self.arithmetic)
        kind = self._kind = self.arithmetic.kind
        self.panel_width, self.panel_height = kind.panel_width, kind.panel_height
        self.block_width, self.row_alignment = kind.block_width, 32 // divide_up(kind.bits, 8)

    def multiply_elements(self, out: Array, a: Array, b: Array) -> None:
        self._each_element("multiply", out, a, b)

    def invert_elements(self, out: Array, a: Array) -> None:
        self._each_element("invert", out, a)

    def _each_element(self, name: str, *arrays: Array) -> None:
        gpu, kernel, size = self._gpu, _elementwise(name, self._kind), arrays[0].nbytes
        blocks = divide_up(size, kernel.threads * _CHUNK)
        gpu.launch(kernel, blocks, *map(gpu.address, arrays), size, self.arithmetic.constants)

    def multiply(self, out: Array, a: Array, b: Array) -> None:
        self._product(out, a, b, Mode.ASSIGN)

    def subtract_product(self, out: Array, a: Array, b: Array) -> None:
        self._product(out, a, b, Mode.SUBTRACT)

    def multiply_stacks(self, out: Array, a: Array, b: Array) -> None:
        self._product.of_stacks(out, a, b)

    def combine(
        self, targets: Sequence[Array], weights: HostBytes, sources: Sequence[Array]
    ) -> None:
        shards.combine(self._gpu, self.arithmetic, targets, weights, sources)

    def reduce_block(self, panel: Array, rows: Indices | None) -> ReducedBlock:
        height = min(len(panel), self.panel_height) if rows is None else len(rows)
        return elimination.reduce_block(self._gpu, self.arithmetic, panel, rows, height)

    def takes_stack(self, rows: int, words: int) -> bool:
        return elimination.takes_stack(self._gpu, self._kind, rows, words)

    def reduce_stack(self, a: Array, b: Array) -> tuple[Array, Array]:
        return elimination.reduce_stack(self._gpu, self.arithmetic, a, b)

    def take_columns(self, matrix: Array, columns: Indices) -> Array:
        gpu, kernel = self._gpu, _take_columns(self._kind)
        words = divide_up(len(columns), divide_up(8, self._kind.bits))
        taken = gpu.empty((len(matrix), words + -words % self.row_alignment), matrix.dtype)[
            :, :words
        ]
        indices = gpu.upload(columns)
        blocks = divide_up(divide_up(len(matrix), _GATHERED_ROWS) * words, kernel.threads)
        windows = gpu.window(taken), gpu.window(matrix)
        gpu.launch(kernel, blocks, *windows, gpu.address(indices), len(columns))
        return taken

    def nonzero_rows(self, matrix: Array) -> Indices:
        marks = self._gpu.xp.zeros(len(matrix), bool)
        return np.flatnonzero(self._search(_MARK_NONZERO, marks, matrix))

    def leading_zero_words(self, matrix: Array) -> int:
        first = self._gpu.xp.full(1, matrix.shape[1] * matrix.itemsize, np.int64)
        return int(self._search(_FIND_NONZERO, first, matrix)[0] // matrix.itemsize)

    def _search(self, kernel: Kernel, result: Array, matrix: Array) -> Array:
        gpu, across = self._gpu, divide_up(matrix.shape[1] * matrix.itemsize, _STRETCH)
        blocks = divide_up(len(matrix) * across, kernel.threads)
        gpu.launch(kernel, blocks, gpu.address(result), gpu.window(matrix))
        return gpu.download(result)

    def move_rows(self, matrix: Array, targets: Indices, sources: Indices) -> None:
        gpu, strip = self._gpu, _PERMUTE.threads // len(targets) * _CHUNK
        rows = gpu.upload(np.concatenate([targets, sources]))
        blocks = divide_up(matrix.shape[1] * matrix.itemsize, strip)
        gpu.launch(_PERMUTE, blocks, gpu.window(matrix), gpu.address(rows), len(targets))
