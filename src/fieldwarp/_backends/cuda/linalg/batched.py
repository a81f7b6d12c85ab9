"""Eliminating all the matrices of a stack together, a panel at a time.

In a step, each matrix takes as its panel P the first columns in which a row without a pivot is not
zero. panel.cu finds pivots in a choice of such rows, and inverts their square S. With E the
identity in those rows, two products then eliminate them from the whole matrix X:

    X -= (P - E) S^-1 X[pivot rows]

Each pivot is its row's first nonzero element, and stays that. So pivots may be found in any order:
one that the chosen rows lacked comes in a later step, and the rows are sorted at the end. Nothing
moves before that, and every choice is made on the card. The host learns only how large the next
step is.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from fieldwarp._backends.cuda.linalg import panel as panels
from fieldwarp._backends.cuda.linalg.matrices import MatrixKernels
from fieldwarp._backends.cuda.runtime.gpu import Gpu
from fieldwarp._backends.cuda.runtime.kernel import (
    CHUNK,
    WARP,
    WINDOW,
    Argument,
    Kernel,
    divide_up,
    structure,
)
from fieldwarp._backends.protocols import Array

NONE = -1
_THREADS, _BAND = 256, 32
_NAMES = (
    "survey",
    "choose_columns",
    "choose_rows",
    "record",
    "measure_pivots",
    "sort_pivots",
    "take_transposed",
)
_NO_WINDOW = bytes(WINDOW.size)


@cache
def _kernel(name: str) -> Kernel:
    return Kernel("linalg/batched.cu", f"batched::{name}<>", _THREADS)


def kernels() -> Iterator[Kernel]:
    return map(_kernel, _NAMES)


def launch(gpu: Gpu, name: str, threads: int, *arguments: Argument) -> None:
    """Queue one of the kernels of batched.cu."""
    gpu.launch(_kernel(name), divide_up(threads, _THREADS), *arguments)


def padded(words: int, itemsize: int) -> int:
    """Return the words of the whole chunks that hold so many."""
    return words + -words % (CHUNK // itemsize)


class BatchedElimination:
    """The Gauss-Jordan elimination of a copy of a stack and of its right sides.

    The operands are as for `FieldKernels.solve_each`, but have three axes. The results go to
    contiguous arrays.
    """

    def __init__(
        self, gpu: Gpu, field: MatrixKernels, a: Array, b: Array | None, orders: Array | None
    ) -> None:
        self._gpu, self._field, xp = gpu, field, gpu.xp
        self._count, self._height, words = count, height, words = a.shape
        self._left_words = padded(words, a.itemsize)
        right_words = 0 if b is None else padded(b.shape[-1], a.itemsize)
        #: The matrices lie one below the other here, each beside its right side.
        self._work = gpu.empty((count * height, self._left_words + right_words), a.dtype)
        self._left, self._right = (
            self._work[:, : self._left_words],
            self._work[:, self._left_words :],
        )
        for target, source in (self._left, a), (self._right, b):
            if source is not None and source.size:
                rows = source.reshape(len(target), -1) if source.strides[0] else source[0]
                field.take_rows(target, rows)
        turns = words * field.family.per_word if orders is None else orders.shape[1]
        self._orders = structure(gpu, self._window(orders), turns)
        self._most = most = min(height, turns)
        self._has_pivot, self.ranks = xp.zeros(count * height, bool), xp.zeros(count, np.int32)
        #: The value of each pivot when it was chosen, and then zeros.
        self.values = xp.zeros((count, most), a.dtype)
        self._pivots = gpu.empty((count, most, 2), np.int64)
        self._found = structure(gpu, self._pivots, self.values, most, self.ranks, count)
        self._run()

    def _run(self) -> None:
        """Find and eliminate every pivot."""
        gpu, family, count = self._gpu, self._field.family, self._count
        widest, size, left, thin_above = self._widest(), self._work.itemsize, 0, self._height
        columns, turns = gpu.empty((2, count, widest), np.int64)
        panel = structure(gpu, columns, turns, widest)
        while True:
            survey, self._reach, extent = self._survey(self._left, left)
            sizes = family.bits, self._height, gpu.address(self.ranks)
            arguments = survey, self._orders, *sizes, panel, gpu.address(extent)
            launch(gpu, "choose_columns", count * _THREADS, *arguments)
            width, rows_left, reach = gpu.download(extent).tolist()
            if not width:
                return
            words = min(padded(divide_up(width, family.per_word), size), widest // family.per_word)
            left, chosen = self._left_words - reach // size, columns[:, : words * family.per_word]
            self._step(panel, chosen, rows_left, self._work[:, left:], rows_left > thin_above)
            thin_above = rows_left - widest // 2

    def _widest(self) -> int:
        """Return the most columns of a panel."""
        return self._field.panel_width

    def _survey(self, stack: Array, left: int = 0) -> tuple[bytes, Array, Array]:
        """Search the rows without a pivot, from a word on.

        Return the kernel's `Survey`, its reaches, and room for an `Extent`.
        """
        gpu, count, row_bytes = self._gpu, self._count, stack.shape[1] * stack.itemsize
        zeros = gpu.xp.zeros(count * (row_bytes // 8 + 1) + 3, np.int64)
        reach, extent = zeros[-3 - count : -3], zeros[-3:]
        masks = WINDOW.pack(gpu.address(zeros), count, row_bytes, row_bytes)
        survey, rest = structure(gpu, masks, reach), stack[:, left:]
        threads = count * divide_up(self._height, _BAND) * rest.shape[1] * rest.itemsize // CHUNK
        has_pivot = gpu.address(self._has_pivot)
        launch(gpu, "survey", threads, gpu.window(rest), self._height, has_pivot, survey)
        return survey, reach, extent

    def _step(
        self, panel: bytes, columns: Array, rows_left: int, target: Array, is_thin: bool
    ) -> None:
        """Find pivots in each matrix's `columns`, and eliminate them from `target`.

        A step `is_thin` if the last found few pivots. Waiting for this one's then saves work, since
        they are likely to be few too, and in a banded matrix their rows end early.
        """
        gpu, field, (count, width) = self._gpu, self._field, columns.shape
        factors = self._take_columns(self._left, columns)
        chosen, inverses = self._choose_rows(factors, rows_left), self._empty(columns.size, width)
        rows, values = gpu.empty((count, width), np.int64), gpu.empty((count, width), target.dtype)
        pivots = panels.pivots_argument(gpu, gpu.address(rows), gpu.address(values), inverses)
        panels.launch_each(gpu, field.arithmetic, factors, chosen, pivots)
        listed_rows, places = gpu.empty((2, count, depth := min(width, rows_left)), np.int64)
        reduced = structure(gpu, rows, values, width, target.itemsize)
        listed, has_pivot = structure(gpu, listed_rows, places, depth), gpu.address(self._has_pivot)
        launch(gpu, "record", count * WARP, panel, reduced, has_pivot, self._found, listed)
        if is_thin:
            span, chunks = gpu.xp.zeros(2, np.int64), target[0].nbytes // CHUNK
            arguments = gpu.window(target), listed, count, gpu.address(span)
            launch(gpu, "measure_pivots", places.size * chunks, *arguments)
            depth, end = gpu.download(span).tolist()
            target = target[:, : end // target.itemsize]
        if depth < width:
            rows = gpu.xp.ascontiguousarray(listed_rows[:, :depth])
            inverses = self._take_columns(inverses, places[:, :depth])
        self._eliminate(target, factors, inverses, rows)

    def _eliminate(self, target: Array, factors: Array, inverses: Array, rows: Array) -> None:
        """Subtract factors @ inverses @ target[rows], multiplying in the cheaper order."""
        sources = self._gpu.empty((rows.size, target.shape[1]), target.dtype)
        self._gather(sources, target, rows)
        target, factors, inverses, sources = (
            each.reshape(self._count, -1, each.shape[1])
            for each in (target, factors, inverses, sources)
        )
        if factors.size < sources.size or sources.shape[1] < inverses.shape[1]:
            factors = self._product(factors, inverses)
        else:
            sources = self._product(inverses, sources)
        self._field.subtract_product(target, factors, sources)

    def _empty(self, rows: int, columns: int) -> Array:
        """Return a matrix whose rows are aligned."""
        words, like = divide_up(columns, self._field.family.per_word), self._work
        return self._gpu.empty((rows, padded(words, like.itemsize)), like.dtype)[:, :words]

    def _take_columns(self, matrices: Array, lists: Array) -> Array:
        taken = self._empty(len(matrices), lists.shape[1])
        self._field.take_columns_of_each(taken, matrices, lists)
        return taken

    def _product(self, a: Array, b: Array) -> Array:
        (count, rows, _), words = a.shape, b.shape[2]
        out = self._empty(count * rows, words * self._field.family.per_word).reshape(
            count, rows, words
        )
        self._field.multiply(out, a, b)
        return out

    def _choose_rows(self, panel: Array, rows_left: int) -> Array:
        """Return a list of rows for each matrix, in which its panel's pivots are sought."""
        gpu, field, width = self._gpu, self._field, panel.shape[1] * self._field.family.per_word
        starts = field.count_leading_zeros(panel)
        room = min(rows_left, width + field.spare_rows, panels.most_height(field.family))
        chosen = gpu.empty((self._count, room), np.int64)
        rows = gpu.address(starts), width, self._height, gpu.address(self._has_pivot)
        launch(gpu, "choose_rows", self._count * _THREADS, *rows, gpu.address(chosen), room)
        return chosen

    # Results

    def leaves_rows(self) -> bool:
        """Return whether a row without a pivot is not zero, as it can be outside the orders."""
        return bool(self._reach.any())

    def write_pivots(self, pivots: Array) -> None:
        """Write the columns of each matrix's pivots, and then NONE."""
        pivots.fill(NONE)
        self._sort(columns=pivots)

    def write_forms(self, forms: Array) -> None:
        """Write the rows of each matrix's pivots, and then zeros."""
        rows = self._gpu.xp.full((self._count, self._height), NONE, np.int64)
        self._sort(rows=rows)
        self._gather(forms, self._left, rows)

    def write_solutions(self, solutions: Array, solved: Array) -> None:
        """Write each solution, or zeros, and whether there is one."""
        if not self._right.size:
            solved.fill(True)
            return
        xp = self._gpu.xp
        xp.equal(self._survey(self._right)[1], 0, out=solved)
        rows = xp.full(solutions.shape[:2], NONE, np.int64)
        self._sort(row_of_column=rows)
        self._gather(solutions, self._right, xp.where(solved[:, None], rows, NONE))

    def are_odd(self) -> Array:
        """Return whether sorting each matrix's pivots takes an odd number of exchanges."""
        parities = self._gpu.xp.zeros(self._count, np.uint32)
        self._sort(is_odd=parities)
        return parities

    def _sort(
        self,
        rows: Array | None = None,
        columns: Array | None = None,
        row_of_column: Array | None = None,
        is_odd: Array | None = None,
    ) -> None:
        out = structure(self._gpu, *map(self._window, (rows, columns, row_of_column)), is_odd)
        launch(self._gpu, "sort_pivots", self._count * self._most, self._found, self._orders, out)

    def _gather(self, out: Array, source: Array, rows: Array) -> None:
        self._field.take_rows(out.reshape(rows.size, -1), source, self._gpu.address(rows))

    def _window(self, lists: Array | None) -> bytes:
        return _NO_WINDOW if lists is None else self._gpu.window(lists)
