"""The words among which a distance search looks: a classical code's, or one side of a CSS code."""

from typing import NamedTuple

import numpy as np

from fieldwarp._backends.protocols.linalg import Indices
from fieldwarp._matrix import Matrix
from fieldwarp.codes._logicals import basis, paired_logicals
from fieldwarp.linalg import matrix_rank

# A signature has at least so many values, or else one for each class of logical operators.
_SIGNATURES = 2**32


class Side(NamedTuple):
    """A code's first tableau, in the terms of `protocols.distance`. Its matrices are the CPU's."""

    #: This is "X" or "Z", or None in a classical code.
    name: str | None
    #: The search's column i is the code's columns[i].
    columns: Indices
    #: Both have a row for each vector.
    entries: Matrix
    signatures: Matrix
    #: The keys of its trials come from these 64 bits.
    seed: int


def sides_of(H: Matrix, Hz: Matrix | None, seed: int) -> list[Side]:
    """Return the one side of a classical code, or the two of a CSS code whose checks commute."""
    length = H.shape[1]
    x_seed, z_seed, mixing = map(int, np.random.SeedSequence(seed).generate_state(3, np.uint64))
    if Hz is None:
        side = _side(None, H, H[:0], x_seed)
        if not len(side.entries):
            raise ValueError(
                f"the code has no word but zero, since H has rank {length} and as many columns;"
                " H needs a row for each check, and a column for each symbol"
            )
        return [side]
    Lx, Lz = paired_logicals(H, Hz)
    if not len(Lx):
        raise ValueError(
            f"the code has no logical word, since the ranks of Hx and Hz, {matrix_rank(H)} and"
            f" {matrix_rank(Hz)}, add up to its {length} columns"
        )
    return [_side("X", Hz, _few(Lz, mixing), x_seed), _side("Z", H, _few(Lx, mixing), z_seed)]


def _side(name: str | None, checks: Matrix, logicals: Matrix, seed: int) -> Side:
    reduced, pivots = basis(checks)
    free = np.delete(np.arange(checks.shape[1]), pivots)
    entries, by_column = -reduced.T[free], logicals.T
    signatures = by_column[free] + entries @ by_column[pivots]
    return Side(name, np.concatenate([free, pivots]), entries, signatures, seed)


def _few(logicals: Matrix, seed: int) -> Matrix:
    """Return so few combinations of the operators that signatures are short.

    A logical word commutes with them all by a chance of at most 1 in `_SIGNATURES`, and is then
    passed over. No other word is ever taken for a logical one.
    """
    field = logicals.field
    count = next(n for n in range(1, 65) if field.order**n >= _SIGNATURES)
    if len(logicals) <= count:
        return logicals
    return (
        logicals[:count]
        + field.random((count, len(logicals) - count), seed=seed) @ logicals[count:]
    )
