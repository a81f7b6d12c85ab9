"""The choice between one kernel for each whole matrix, and a blocked elimination of each.

Blocked elimination does the same work sooner by products, which threads share, but has costs of its
own. Those grow on sparse input and low ranks, where the kernel's shrink. So the kernel is kept
until it loses clearly, and the time does not jump where the way changes.
"""

from typing import NamedTuple

from fieldwarp import _native
from fieldwarp._backends import costs
from fieldwarp._backends.cpu.memory import CACHE_LINE
from fieldwarp._backends.threads import thread_count

# Beyond a few thousand rows, csrc/field/tall.cpp takes at most so many at once for each pivot.
_ROWS_FOR_A_PIVOT = 32


def fit_at_once(rows: int, row_bytes: int) -> bool:
    """Return whether the kernel has room for all these rows."""
    return rows * (row_bytes + 2 * CACHE_LINE) <= _native.MATRIX_BYTES


class EliminationCosts(NamedTuple):
    """The estimates for matrices of one shape, in one family and instruction set."""

    steps: costs.EliminationSteps
    instruction_set: str
    per_word: int
    panel_width: int
    word_bytes: int
    rows: int
    words: int
    more_words: int

    def whole_seconds(self) -> float:
        """Return roughly what one thread takes for a matrix in one call of a kernel."""
        # A pivot leaves the columns before it alone, and a row takes at least a vector.
        row_bytes = self._row_bytes - self._pivot_bytes / 2
        rows = self.rows + self.steps.rows_to_prepare
        eliminated = self._pivots * rows * (row_bytes + CACHE_LINE / 2) * self._byte_seconds
        return eliminated + self.rows * (costs.ROW + row_bytes * costs.MEMORY_BYTE)

    def go_whole(self, count: int, is_sparse: bool) -> bool:
        """Return whether the kernel can take so many matrices, and should."""
        seconds, threads = self.whole_seconds(), thread_count()
        whole = seconds * self.steps.sparse_share if is_sparse else seconds
        at_once = min(self.rows, _ROWS_FOR_A_PIVOT * self._pivots)
        if whole > costs.LONGEST_PART or not fit_at_once(at_once, self._row_bytes):
            return False
        if is_sparse and self.per_word > 1:  # The kernel for bits skips zeros.
            return True
        spread = costs.SPARSE_SPREAD * (self._pivots + self.panel_width)
        columns = min(spread, self.words) if is_sparse else self._pivots
        panels = (columns / self.panel_width + 1 / 2) * self.steps.panel
        # A single dense matrix that its panels outweigh is done in a moment either way.
        if count > 1 or is_sparse:
            panels *= costs.HARD_INPUT
        passed = self._row_bytes - self._pivot_bytes
        passed += costs.HARD_INPUT * (self._pivot_bytes + CACHE_LINE)
        passes = self.steps.pivots_in_passes * self.rows * passed * self._byte_seconds
        # The passes wait for memory and are partly serial, so threads gain less on them.
        blocked = panels + seconds * self.steps.products_share / threads + passes / threads**0.5
        return bool(whole / min(count, threads) <= blocked)

    @property
    def _byte_seconds(self) -> float:
        return self.steps.byte[self.instruction_set]

    @property
    def _pivots(self) -> int:
        return min(self.rows, self.words * self.per_word)

    @property
    def _pivot_bytes(self) -> float:
        return self._pivots / self.per_word * self.word_bytes

    @property
    def _row_bytes(self) -> int:
        return (self.words + self.more_words) * self.word_bytes
