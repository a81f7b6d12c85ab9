"""Eliminating the head of a dense block without waiting for any panel's pivots.

Each panel is taken to have its pivots among the first rows that have given none yet. The host then
needs to know nothing, queues all the work at once, and looks afterwards whether that was so. The
work is done on a copy, so a wrong guess costs only its time.

With P a panel, S the square of its pivots and E the identity in those rows, a step on the whole
head H is H -= (P - E) S^-1 H[pivot rows], after P - E has taken the place of P. That leaves T and V
in the panel.

If S = L U, the panel's rows of the block's upper factor are U S^-1 H[pivot rows], and its columns
of the lower factor are T L.
"""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from fieldwarp._backends.cuda.linalg import panel as panels
from fieldwarp._backends.cuda.linalg.matrices import MatrixKernels
from fieldwarp._backends.cuda.linalg.mixing import mix_rows
from fieldwarp._backends.cuda.runtime.gpu import Gpu
from fieldwarp._backends.cuda.runtime.kernel import divide_up
from fieldwarp._backends.cuda.runtime.tape import Tape
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.linalg import DenseBlock, Indices, Triangles

# Each panel's step covers the whole head, so narrow blocks are faster.
_WIDEST_BLOCK = 4096


class _Log:
    """What the kernel reports of a block, and the queue of rows that it keeps between panels."""

    def __init__(self, gpu: Gpu, columns: int, count: int, height: int, dtype: Any) -> None:
        self.height, self._gpu = height, gpu
        fields = [
            ("queue", np.int64, height),
            ("moves", np.int64, (count, 2, height)),
            ("rows", np.int64, columns),
            ("leading", dtype, columns),
        ]
        self._layout: Any = np.dtype(fields)
        self._memory = gpu.empty((self._layout.itemsize,))
        start, described = gpu.address(self._memory), cast(Any, self._layout.fields)
        self._places = {
            name: (start + offset, array.itemsize // array.shape[0])
            for name, (array, offset) in described.items()
        }

    def address(self, name: str, index: int = 0) -> int:
        start, step = self._places[name]
        return int(start + index * step)

    def download(self) -> Any:
        return self._gpu.download(self._memory).view(self._layout)[0]


class _Step:
    """The products of a step, for panels of one width.

    All their operands keep their places, so each step plays the same launches. Preparing those
    anew would take the host longer than the card takes for them.
    """

    def __init__(self, gpu: Gpu, field: MatrixKernels, head: Array, width: int) -> None:
        (height, words), panel_words = head.shape, width // field.family.per_word
        self._field, self._head, self._tape = field, head, Tape(gpu)
        self._pivot_rows, self.scaled = (field.empty(width, words, head.dtype) for _ in range(2))
        self.inverse, self._panel = (
            field.empty(rows, panel_words, head.dtype) for rows in (width, height)
        )
        field.multiply(self.scaled, self.inverse, self._pivot_rows, self._tape)
        field.subtract_product(head, self._panel, self.scaled, self._tape)

    def take(self, panel: Array, rows: int) -> None:
        """Take the step, given P - E and the address of the pivots' rows. `inverse` has S^-1."""
        self._field.take_rows(self._pivot_rows, self._head, rows)
        self._field.take_rows(self._panel, panel)
        self._tape.play()


class CudaDense:
    """The `DenseKernels` of a GPU."""

    def __init__(self, gpu: Gpu, field: MatrixKernels) -> None:
        self._gpu, self._field = gpu, field
        self.width = min(field.family.block_width, _WIDEST_BLOCK)

    def mix_rows(self, matrices: Sequence[Array], rank: int) -> None:
        mix_rows(self._gpu, self._field, matrices, rank)

    def reduce(self, block: Array, keep_factors: bool = False) -> DenseBlock | None:
        field, size = self._field, block.shape[1] * self._field.family.per_word
        lefts = range(0, size, min(field.panel_width, panels.QUEUED_WIDTH))
        log = _Log(self._gpu, size, len(lefts), lefts.step + field.spare_rows, block.dtype)
        head = block[: size + field.spare_rows]
        triangles = panels.zero_triangles(self._gpu, size, block) if keep_factors else None
        update, found = self._queue(head, lefts, log, triangles), log.download()
        columns = np.flatnonzero(found["leading"])
        if len(columns) < size and len(block) > log.height and self._misses(block, update, columns):
            return None

        order, moves = np.arange(size + log.height), found["moves"]
        for targets, sources in moves[(moves[:, 0] != moves[:, 1]).any(axis=1)]:
            order[targets] = order[sources]

        def bring_in_order(matrix: Array) -> None:
            field.permute(matrix, log.address("moves"), log.height, len(moves))

        leading = found["leading"][columns]
        return DenseBlock(order[: len(head)], bring_in_order, columns, leading, update, triangles)

    def _queue(self, source: Array, lefts: range, log: _Log, triangles: Triangles | None) -> Array:
        """Queue all steps on a copy of the head, and return the block's `update`."""
        gpu, field, per_word = self._gpu, self._field, self._field.family.per_word
        size, width, words = lefts.stop, lefts.step, source.shape[1]
        head, update = (field.empty(rows, words, source.dtype) for rows in (len(source), size))
        step, queue = _Step(gpu, field, head, min(width, size)), log.address("queue")
        # Each panel's T is kept here, since the later steps change it in the head.
        steps: Array = triangles and field.empty(len(source), words, source.dtype)
        spans = [slice(left // per_word, (left + width) // per_word) for left in lefts]
        gpu.copy(head, source)
        for number, (left, span) in enumerate(zip(lefts, spans, strict=True)):
            panel, rows = head[:, span], log.address("rows", left)
            if size - left < len(step.inverse):
                step = _Step(gpu, field, head, size - left)
            own = triangles and Triangles(*(each[left : left + width, span] for each in triangles))
            pivots = panels.pivots_argument(gpu, rows, log.address("leading", left), step.inverse)
            earlier, later = queue if left else 0, (queue, log.address("moves", number))
            panels.launch(gpu, field.arithmetic, panel, earlier, log.height, pivots, later, own)
            step.take(panel, rows)
            if triangles and own and span.stop < words:
                gpu.copy(steps[:, span], panel)
                beside = triangles.upper[left : left + width, span.stop :]
                field.multiply(beside, own.upper, step.scaled[:, span.stop :])
        if triangles:
            field.take_rows(update, steps, log.address("rows"))
            for left, span in zip(lefts[:-1], spans, strict=False):
                own_lower, below = (
                    triangles.lower[left : left + width, span],
                    slice(left + width, size),
                )
                field.multiply(triangles.lower[below, span], update[below, span], own_lower)
        field.take_rows(update, head, log.address("rows"))
        return update

    def _misses(self, block: Array, update: Array, columns: Indices) -> bool:
        """Return whether a row that a panel did not look at has a pivot in another column."""
        field = self._field
        if not columns.size:
            return bool(field.leading_zero_words(block) < block.shape[1])
        free = np.delete(np.arange(len(update)), columns)
        v = field.take_columns(update, free)
        # Such a row may have given a later pivot, and then starts before that.
        if (field.leading_columns(v)[columns] < free.searchsorted(columns)).any():
            return True
        step = divide_up(field.most_bytes_aside, v.strides[0])
        for band in (block[top : top + step] for top in range(0, len(block), step)):
            rest = field.take_columns(band, free)
            field.subtract_product(rest, band, v)
            if field.leading_zero_words(rest) < rest.shape[1]:
                return True
        return False
