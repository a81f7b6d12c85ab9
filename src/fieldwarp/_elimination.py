"""One blocked, rank-revealing elimination, for every field and device.

The matrix is cut into panels of a few dozen columns. Each panel's pivots are found from a few
more rows than it has columns, and all else is matrix products, which recursion makes large.

With its rows and columns reordered to put the pivots first, the matrix is L U, and both factors
are stored in its place:

    S0'  U    U    V      Each panel gives a diagonal block S of L, stored as its inverse S'.
    L    S1'  U    V      U has identity blocks there.
    L    L    S2'  V      V is the rest of U: the columns without a pivot.
    L    L    L    0
"""

from typing import NamedTuple

import numpy as np

from fieldwarp._backends.protocols import Array, Device, FieldKernels, ReducedBlock


class _Move(NamedTuple):
    """A permutation: what was at sources[i] is now at targets[i]."""

    targets: list[int]
    sources: list[int]


def _bring_forward(chosen: list[int], start: int) -> _Move | None:
    """Put the chosen lines at `start`, in order, and those that were there in their places."""
    front = range(start, start + len(chosen))
    if chosen == list(front):
        return None
    displaced = sorted(set(front).difference(chosen))
    vacated = [line for line in chosen if line >= front.stop]
    pairs = zip([*front, *vacated], chosen + displaced, strict=True)
    changes = {target: source for target, source in pairs if target != source}
    return _Move(list(changes), list(changes.values()))


class Elimination:
    """The decomposition of a copy of `matrix`.

    With `pivots_only`, it stops at the last pivot, and only `pivots` and `rank` may be used.
    """

    def __init__(
        self, device: Device, kernels: FieldKernels, matrix: Array, *, pivots_only: bool = False
    ) -> None:
        self._device, self._kernels, self._pivots_only = device, kernels, pivots_only
        self._work = self._aligned(*matrix.shape)
        self._work[...] = matrix
        self.pivots: list[int] = []
        # Diagonal block i covers rows and columns _edges[i] to _edges[i + 1].
        self._edges = [0]
        self._row_moves: list[_Move] = []
        self._column_moves: list[_Move] = []
        if matrix.size:
            self._factor(0, matrix.shape[1])

    @property
    def rank(self) -> int:
        return len(self.pivots)

    def into_reduced_form(self) -> Array:
        """The reduced row echelon form. It takes the place of the factors, which are then gone."""
        work, rank = self._work, self.rank
        if rank < work.shape[1]:
            self._divide_by_upper(work[:, rank:], self._edges)
        work[:, :rank] = 0
        self._device.xp.fill_diagonal(work[:rank, :rank], 1)
        for move in reversed(self._column_moves):
            self._kernels.move_rows(work[:rank].T, move.sources, move.targets)
        return self._device.xp.ascontiguousarray(work)

    def solve(self, right_side: Array) -> Array | None:
        """The X with matrix X = right_side whose free variables are 0, or None if there is none."""
        target = self._aligned(*right_side.shape)
        target[...] = right_side
        return self._solve_in(target)

    def inverse(self) -> Array:
        """The inverse of a square matrix of full rank."""
        target = self._aligned(self.rank, self.rank)
        target[...] = 0
        self._device.xp.fill_diagonal(target, 1)
        return self._solve_in(target)

    def _solve_in(self, target: Array) -> Array | None:
        xp, rank, unknowns = self._device.xp, self.rank, self._work.shape[1]
        if target.size:
            for move in self._row_moves:
                self._kernels.move_rows(target, *move)
            self._eliminate(target, self._edges)
            if rank < len(target) and self._kernels.nonzero_rows(target[rank:]).size:
                return None
            self._divide_by_upper(target, self._edges)
        if rank == unknowns == len(target):
            return xp.ascontiguousarray(target)
        solution = xp.zeros((unknowns, target.shape[1]), np.uint8)
        solution[xp.asarray(self.pivots, np.intp)] = target[:rank]
        return solution

    def _aligned(self, rows: int, columns: int) -> Array:
        padding = -columns % self._kernels.row_alignment
        if columns <= self._kernels.panel_width:
            padding = 0  # It could multiply the size of a narrow matrix.
        return self._device.empty((rows, columns + padding))[:, :columns]

    def _factor(self, left: int, right: int) -> None:
        """Factor these columns, from which every earlier pivot has been eliminated."""
        width, height = self._kernels.panel_width, len(self._work)
        if right - left <= width:
            self._factor_panel(left, right)
            return
        panels = (right - left - 1) // width
        middle = left + (width << panels.bit_length() - 1)
        first_edge, earlier_rank = len(self._edges) - 1, self.rank
        self._factor(left, middle)
        if self.rank == height and self._pivots_only:
            return
        rest = self._work[:, middle:right]
        self._eliminate(rest, self._edges[first_edge:])
        if self.rank == height:
            return
        # Few pivots on the left suggest none on the right, and one look can then save many panels.
        few_pivots = 2 * (self.rank - earlier_rank) < middle - left
        if not few_pivots or self._kernels.nonzero_rows(rest[self.rank :]).size:
            self._factor(middle, right)

    def _factor_panel(self, left: int, right: int) -> None:
        top = self.rank
        panel = self._work[top:, left:right]
        block = self._find_pivots(panel)
        found = len(block.rows)
        if not found:
            return
        if move := _bring_forward([top + row for row in block.rows], top):
            self._kernels.move_rows(self._work, *move)
            self._row_moves.append(move)
        panel[:found] = block.reduced
        if found < min(panel.shape):
            # Below the pivots, their columns stay as L, and elimination would clear the others.
            is_pivot = np.zeros(right - left, np.uint8)
            is_pivot[block.columns] = 1
            panel[found:] *= self._device.upload(is_pivot)
        pivots = [left + column for column in block.columns]
        if move := _bring_forward(pivots, top):
            self._kernels.move_rows(self._work.T, *move)
            self._column_moves.append(move)
        self.pivots += pivots
        self._edges.append(self.rank)

    def _find_pivots(self, panel: Array) -> ReducedBlock:
        """Reduce a set of rows that spans the panel.

        For dense input the first rows do. Otherwise one product shows which rows lie outside their
        span, and the next attempt adds some of those, taken evenly so that a run of similar rows
        cannot fill it. Every attempt raises the rank.
        """
        kernels = self._kernels
        block = kernels.reduce_block(panel, range(min(len(panel), kernels.panel_height)))
        while block.annihilator is not None and len(panel) > kernels.panel_height:
            residue = panel
            if block.rows:
                residue = self._device.empty(panel.shape)
                kernels.multiply(residue, panel, block.annihilator)
            outside = kernels.nonzero_rows(residue)
            if not outside.size:
                break
            taken = min(outside.size, kernels.panel_height - len(block.rows))
            sample = outside[np.arange(taken) * outside.size // taken]
            block = kernels.reduce_block(panel, block.rows + sample.tolist())
            if taken == outside.size:
                break
        return block

    def _eliminate(self, target: Array, edges: list[int]) -> None:
        """Apply the row operations of these diagonal blocks to other columns."""
        top, bottom = edges[0], edges[-1]
        if top == bottom:
            return
        self._divide_by_lower(target, edges)
        if bottom < len(target):
            lower = self._work[bottom:, top:bottom]
            self._kernels.subtract_product(target[bottom:], lower, target[top:bottom])

    def _divide_by_lower(self, target: Array, edges: list[int]) -> None:
        if len(edges) == 2:
            span = slice(*edges)
            rows = target[span]
            self._kernels.multiply(rows, self._work[span, span], rows)
            return
        half = len(edges) // 2
        early, late = slice(edges[0], edges[half]), slice(edges[half], edges[-1])
        self._divide_by_lower(target, edges[: half + 1])
        self._kernels.subtract_product(target[late], self._work[late, early], target[early])
        self._divide_by_lower(target, edges[half:])

    def _divide_by_upper(self, target: Array, edges: list[int]) -> None:
        if len(edges) <= 2:
            return
        half = len(edges) // 2
        early, late = slice(edges[0], edges[half]), slice(edges[half], edges[-1])
        self._divide_by_upper(target, edges[half:])
        self._kernels.subtract_product(target[early], self._work[early, late], target[late])
        self._divide_by_upper(target, edges[: half + 1])
