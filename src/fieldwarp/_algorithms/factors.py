"""The decomposition A = P L U, from the factors that an elimination keeps."""

import numpy as np

from fieldwarp._algorithms.context import Context
from fieldwarp._algorithms.echelon import eliminate
from fieldwarp._algorithms.stacks import go_together_at_once
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.linalg import FactoringKernels, Indices


def plu(on: Context, words: Array) -> tuple[Array, Array, Array]:
    """Return a permutation, a square unit lower triangular matrix and an echelon form."""
    (rank, order, lower, upper), height = _factors(on, words), len(words)
    if rank < height:
        rest, first_columns = np.arange(rank, height), lower
        lower = on.with_ones(height, height, rest, rest)
        lower[:, : first_columns.shape[1]] |= first_columns
    elif lower.shape != words.shape:
        lower = lower.copy()  # A view would keep the other columns alive.
    return on.with_ones(height, height, order, np.arange(height)), lower, upper


def _factors(on: Context, words: Array) -> tuple[int, Indices, Array, Array]:
    if isinstance(on.kernels, FactoringKernels) and go_together_at_once(on, words):
        return on.kernels.factor_whole(on.xp.ascontiguousarray(words))
    elimination = eliminate(on, words, keep_factors=True)
    return elimination.rank, elimination.row_order(), *elimination.into_factors()
