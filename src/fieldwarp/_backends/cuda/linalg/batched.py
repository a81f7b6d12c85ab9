"""Eliminating all the matrices of a stack together, a panel at a time.

In a step, each matrix takes as its panel P the first columns in which a row without a pivot is not
zero. panel.cu finds pivots in a choice of such rows, and inverts their square S. With E the
identity in those rows, two products then eliminate them from the whole matrix X:

    X -= (P - E) S^-1 X[pivot rows]

Each pivot is its row's first nonzero element, and stays that. So pivots may be found in any order:
one that the chosen rows lacked comes in a later step, and the rows are sorted at the end. Nothing
moves before that, and every choice is made on the card. The host learns only how large the next
step is.

Where pivots lie far apart, as in a banded matrix, the first columns hold few. A step may then take
the columns in which rows start, and one row for each. Their square is triangular, so all those
starts become pivots.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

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
    "mark_starts",
    "choose_columns",
    "choose_rows",
    "record",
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


class _Survey(NamedTuple):
    """The kernels' `Survey`, its two arrays, and room for an `Extent`."""

    argument: bytes
    masks: Array
    reach: Array
    extent: Array


class _Pace:
    """How many pivots the slowest matrix gained in the last step of either kind."""

    def __init__(self, width: int) -> None:
        # The rows' starts get their first trial once the first columns give less than half.
        self._gains = {False: width, True: width // 2}
        self._takes_starts, self._rows_left = False, 0

    def favours_starts(self, rows_left: int) -> bool:
        """Return whether the next step should take the rows' starts. Call this before each."""
        gains, took_starts = self._gains, self._takes_starts
        if self._rows_left:
            gains[took_starts] = self._rows_left - rows_left
        # Near the end, the first columns are likely to give all that is left.
        is_far = took_starts or 2 * gains[False] < rows_left
        self._takes_starts, self._rows_left = is_far and gains[True] > gains[False], rows_left
        return self._takes_starts


class BatchedElimination:
    """The Gauss-Jordan elimination of a copy of a stack and of its right sides.

    The operands are as for `FieldKernels.solve_each`, but have three axes. The results go to
    contiguous arrays.
    """

    _may_take_starts = True

    def __init__(
        self, gpu: Gpu, field: MatrixKernels, a: Array, b: Array | None, orders: Array | None
    ) -> None:
        self._gpu, self._field, xp = gpu, field, gpu.xp
        self._count, self._height, words = count, height, words = a.shape
        self._left_words = padded(words, a.itemsize)
        right_words = 0 if b is None else padded(b.shape[-1], a.itemsize)
        #: The matrices lie one below the other here, each beside its right side.
        self._work = gpu.empty((count * height, self._left_words + right_words), a.dtype)
        self._left = self._work[:, : self._left_words]
        self._right = self._work[:, self._left_words :]
        for target, source in (self._left, a), (self._right, b):
            if source is not None and source.size:
                rows = source.reshape(len(target), -1) if source.strides[0] else source[0]
                field.take_rows(target, rows)
        turns = words * field.family.per_word if orders is None else orders.shape[1]
        self._orders = structure(gpu, self._window(orders), turns)
        self._most = most = min(height, turns)
        self._has_pivot, self.ranks = xp.zeros(count * height, bool), xp.zeros(count, np.int32)
        self._rows_argument = height, gpu.address(self._has_pivot)
        #: The value of each pivot when it was chosen, and then zeros.
        self.values = xp.zeros((count, most), a.dtype)
        self._pivots = gpu.empty((count, most, 2), np.int64)
        self._found = structure(gpu, self._pivots, self.values, most, self.ranks, count)
        self._run()

    def _run(self) -> None:
        """Find and eliminate every pivot."""
        gpu, count, per_word = self._gpu, self._count, self._field.family.per_word
        widest, size, left = self._widest(), self._work.itemsize, 0
        columns, turns = gpu.empty((2, count, widest), np.int64)
        panel, pace = structure(gpu, columns, turns, widest), _Pace(widest)
        while True:
            self._survey = survey = self._surveyed(self._left, left)
            self._choose_columns(survey, panel)
            width, rows_left, reach = gpu.download(survey.extent).tolist()
            if not width:
                return
            if takes_starts := self._may_take_starts and pace.favours_starts(rows_left):
                self._mark_starts(survey)
                self._choose_columns(survey, panel)
            words = divide_up(min(width, widest), per_word)
            factors = self._take_columns(self._left, columns[:, : words * per_word])
            chosen = self._choose_rows(factors, rows_left, takes_starts)
            inverses, rows = self._reduce(panel, factors, chosen, rows_left)
            left = self._left_words - reach // size
            self._eliminate(self._work[:, left:], factors, inverses, rows)

    def _widest(self) -> int:
        """Return the most columns of a panel."""
        return self._field.panel_width

    # Choosing

    def _surveyed(self, stack: Array, left: int = 0) -> _Survey:
        """Search the rows without a pivot, from a word on."""
        gpu, count, row_bytes = self._gpu, self._count, stack.shape[1] * stack.itemsize
        end = count * row_bytes // 8
        zeros, rest = gpu.xp.zeros(end + count + 3, np.int64), stack[:, left:]
        masks, reach, extent = zeros[:end].reshape(count, -1), zeros[end:-3], zeros[-3:]
        argument = structure(gpu, gpu.window(masks), reach)
        threads = count * divide_up(self._height, _BAND) * rest.shape[1] * rest.itemsize // CHUNK
        launch(gpu, "survey", threads, gpu.window(rest), *self._rows_argument, argument)
        return _Survey(argument, masks, reach, extent)

    def _mark_starts(self, survey: _Survey) -> None:
        gpu, bits = self._gpu, self._field.family.bits
        survey.masks.fill(0)
        arguments = *self._rows_argument, self._orders, bits, survey.argument
        launch(gpu, "mark_starts", len(self._left) * WARP, gpu.window(self._left), *arguments)

    def _choose_columns(self, survey: _Survey, panel: bytes) -> None:
        gpu = self._gpu
        sizes = self._field.family.bits, self._height, gpu.address(self.ranks)
        arguments = survey.argument, self._orders, *sizes, panel, gpu.address(survey.extent)
        launch(gpu, "choose_columns", self._count * _THREADS, *arguments)

    def _choose_rows(self, panel: Array, rows_left: int, takes_starts: bool) -> Array:
        """Return a list of rows for each matrix, in which its panel's pivots are sought."""
        gpu, field, width = self._gpu, self._field, panel.shape[1] * self._field.family.per_word
        starts = field.count_leading_zeros(panel)
        room = min(rows_left, width + field.spare_rows, panels.most_height(field.family))
        chosen = gpu.empty((self._count, room), np.int64)
        arguments = width, *self._rows_argument, gpu.address(chosen), room, not takes_starts
        launch(gpu, "choose_rows", self._count * _THREADS, gpu.address(starts), *arguments)
        return chosen

    # Eliminating

    def _reduce(
        self, panel: bytes, factors: Array, chosen: Array, rows_left: int
    ) -> tuple[Array, Array]:
        """Find and keep the pivots, and turn P into P - E. Return S^-1 and the pivots' rows.

        These have a place for each column of the panel, or for each row left if those are fewer.
        """
        gpu, field, count = self._gpu, self._field, self._count
        width = factors.shape[1] * field.family.per_word
        rows, values = gpu.empty((count, width), np.int64), gpu.empty((count, width), factors.dtype)
        inverses = self._empty(rows.size, width)
        pivots = panels.pivots_argument(gpu, gpu.address(rows), gpu.address(values), inverses)
        panels.launch_each(gpu, field.arithmetic, factors, chosen, pivots)
        listed_rows, places = gpu.empty((2, count, depth := min(width, rows_left)), np.int64)
        reduced = structure(gpu, rows, values, width, factors.itemsize)
        listed, has_pivot = structure(gpu, listed_rows, places, depth), gpu.address(self._has_pivot)
        launch(gpu, "record", count * WARP, panel, reduced, has_pivot, self._found, listed)
        return (
            (self._take_columns(inverses, places), listed_rows)
            if depth < width
            else (inverses, rows)
        )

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
        columns = words * self._field.family.per_word
        out = self._empty(count * rows, columns).reshape(count, rows, words)
        self._field.multiply(out, a, b)
        return out

    # Results

    def leaves_rows(self) -> bool:
        """Return whether a row without a pivot is not zero, as it can be outside the orders."""
        return bool(self._survey.reach.any())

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
        xp.equal(self._surveyed(self._right).reach, 0, out=solved)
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
