"""What a device must supply for the distance search.

A code of dimension k has a word for each column of an *information set*, with a one there and zeros
in the set's other columns. The rest of such a word is its *vector*, and a *tableau* holds all k of
them. After those entries, a vector of a CSS code has a *signature*: the word's products with some
logical operators of the other side, which are zero for a combination of stabilizers.

A *candidate* is one of the k words, or the difference of one and a multiple of another. In a CSS
code, it counts only if its signature is not zero.

In each trial, every column gets a different *key*. Pivots of the checks are sought in the order of
the keys, and the columns without a pivot are the trial's information set. Columns are numbered as
the first tableau has them: those of its vectors, and then those of their entries.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fieldwarp._backends.protocols.device import Array

Weights = NDArray[np.uint16]

TILE = 32
#: Keys and weights have 16 bits.
MOST_COLUMNS = 2**16 - 1


class Tableaux(NamedTuple):
    """Some tableaux of one shape. An element takes a bit in GF(2), and otherwise a byte."""

    #: The axes of these uint32 are the tableaux, their tiles, the words of a vector, and the `TILE`
    #: vectors of a tile. Zeros fill the last tile, and the last word of entries and of a signature.
    words: Array
    vectors: int
    #: So many words hold a vector's entries, and the rest its signature. There is at least one.
    check_words: int


class DistanceKernels(Protocol):
    """Each method returns the least weight of a candidate in each tableau, or `ceiling` if less."""

    def trials_at_once(self, start: Tableaux) -> int:
        """Return how many binary trials keep the device busy."""

    def binary_trials(self, start: Tableaux, seed: int, trials: range, ceiling: int) -> Weights:
        """Bring one tableau over GF(2) to the information set of each trial, and weigh it."""

    def weigh(self, tableaux: Tableaux, products: Array, ceiling: int) -> Weights:
        """Weigh tableaux whose elements are bytes below 128.

        products[c - 1, x] is c x, for each unit c. If that has no rows, pairs are left out.
        """


def keys(xp: Any, seed: int, trials: range, columns: int) -> Array:
    """Return the uint16 key of each column in each trial, as `Keys` of shared/tableau.h does."""
    x = (np.arange(trials.start, trials.stop, dtype=np.uint64) + 1) * 0x9E3779B97F4A7C15 + seed
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9
    x = (x ^ x >> 27) * 0x94D049BB133111EB
    rounds = xp.asarray((x ^ x >> 31).astype("<u8").view("<u2").reshape(-1, 4))
    mixed = xp.arange(columns, dtype=np.uint16)
    for number in range(4):
        mixed = (mixed ^ rounds[:, number, None]) * np.uint16(0x9E35)
        mixed ^= mixed >> 7
    return mixed
