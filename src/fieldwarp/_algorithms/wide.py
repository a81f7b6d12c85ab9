"""Very wide matrices whose pivots lie far apart, as those of sparse ones do.

Going through their columns would cost a panel, and a pass over all the rest, for every few pivots.
But once the rows of a basis start in different columns, those columns are the pivots, and only they
need eliminating.
"""

import numpy as np

from fieldwarp._algorithms.context import Context
from fieldwarp._algorithms.elimination import Elimination
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.linalg import Indices

# The search repays itself where rows start in this many times the panels that they could fill.
_LEAST_SPREAD = 6
_MOST_ROUNDS = 8
# The copies may take this, or a quarter of the matrix. They are held twice while they grow.
_MOST_COPIED_BYTES = 1 << 30


def far_apart_pivots(on: Context, matrix: Array) -> Indices | None:
    """Return the pivot columns, if the rows start far enough apart to find them quickly."""
    kernels, height, width = on.kernels, len(matrix), matrix.shape[1] * on.layout.per_word
    most_panels = _LEAST_SPREAD * -(-height // kernels.panel_width)
    if not height or width <= most_panels * kernels.panel_width:
        return None
    starts = kernels.leading_columns(matrix).astype(np.intp)
    if np.unique(starts // kernels.panel_width).size <= most_panels:
        return None

    # Rows that start together are copied, and reduced on as many columns as they number.
    copied, copies, columns = np.empty(0, np.intp), matrix[:0], np.empty(0, np.intp)
    for _ in range(_MOST_ROUNDS):
        ordered = np.sort(starts[starts < width])
        repeats = np.arange(len(ordered)) - ordered.searchsorted(ordered)
        if not repeats.any():
            return ordered
        shared = ordered[repeats > 0]
        added = np.setdiff1d(np.flatnonzero(np.isin(starts, shared)), copied)
        copied = np.concatenate([copied, added])
        if len(copied) * matrix[0].nbytes > max(_MOST_COPIED_BYTES, matrix.nbytes // 4):
            break
        copies = on.xp.concatenate([copies, matrix[on.xp.asarray(added)]])
        wanted = np.concatenate([columns, starts[copied], shared + repeats[repeats > 0]])
        columns = np.unique(wanted[wanted < width])
        Elimination(on, kernels.take_columns(copies, columns), copies)
        starts[copied] = kernels.leading_columns(copies)
    return None


class EliminationOfPivots(Elimination):
    """The elimination of known pivot columns, for which the whole matrix is just a right side."""

    def __init__(
        self, on: Context, matrix: Array, right_side: Array | None, pivots: Indices, **options: bool
    ) -> None:
        if right_side is None and not options.get("pivots_only"):
            right_side = matrix
        self._known = pivots
        super().__init__(on, on.kernels.take_columns(matrix, pivots), right_side, **options)

    @property
    def pivots(self) -> Indices:
        return self._known

    def into_reduced_form(self) -> Array:
        self.finish_right_side()
        return self._right_sides[0]

    def into_factors(self) -> tuple[Array, Array]:
        reduced = self._right_sides[0]
        upper = self._on.xp.zeros(reduced.shape, reduced.dtype)
        for (top, bottom), kept in zip(self._blocks, self._kept, strict=True):
            square = kept.triangles.upper[: bottom - top]
            self._kernels.multiply(upper[top:bottom], square, reduced[top:bottom])
        return super().into_factors()[0], upper
