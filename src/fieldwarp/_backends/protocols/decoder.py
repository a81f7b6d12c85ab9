"""A decoder's model in integers, and the tables in which kernels take it."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fieldwarp._backends.protocols.device import Array

Ints = NDArray[np.int32]

#: This stands for a scaling of 1. It and `STATE_WORDS` are as in shared/decoding.h.
FULL_SCALE = 1 << 12
#: A check's state takes so many words, and one more for each 32 of its columns.
STATE_WORDS = 4
#: An answer has a bit for each column in words of so many bytes, and then a word that is 0 if it
#: satisfies its syndrome.
WORD_BYTES = 4
# Within these limits, the kernels' indices fit 32 bits and the sweep's scores 64.
MOST_ROWS, MOST_COLUMNS, MOST_ONES = 1 << 16, 1 << 24, 1 << 28
MOST_ORDER, MOST_ITERATIONS, MOST_COST = 1 << 10, 1 << 20, (1 << 21) - 1


class Tables(NamedTuple):
    """The `Model` structure of shared/decoding.h. Most of its fields are those of `Model` below."""

    rows: int
    columns: int
    iterations: int
    scaling: int
    limit: int
    order: int
    least_cost: int
    #: This is the number of words in the states of all checks.
    state_size: int
    #: It has a `Check` structure for each row of H, which points into `members` and the states.
    checks: Array
    #: These are the columns of each check.
    members: Array
    priors: Array
    column_starts: Array
    column_rows: Array
    costs: Array


@dataclass(frozen=True, eq=False)
class Model:
    """All that decides a decoder's answers."""

    rows: int
    #: These two are H as a compressed sparse column matrix.
    column_starts: Ints
    column_rows: Ints
    #: A column's belief starts from its prior, and turns negative if an error is the likelier case.
    priors: Ints
    #: The sweep seeks the answer whose columns have the least sum of these.
    costs: Ints
    #: No prior and no message is larger than this, so that no belief can overflow.
    limit: int
    iterations: int
    scaling: int
    order: int

    @property
    def columns(self) -> int:
        return len(self.priors)

    @property
    def answer_bytes(self) -> int:
        return WORD_BYTES * (-(-self.columns // (8 * WORD_BYTES)) + 1)

    def tables(self, stride: int) -> Tables:
        """Return the tables in which each `stride` checks interleave their columns and states."""
        degrees = np.bincount(self.column_rows, minlength=self.rows)
        # Interleaved checks are padded to the longest, so they are grouped by degree. Otherwise H's
        # own order is kept, in which neighbours tend to share columns and so lines of the cache.
        rows = np.argsort(-degrees, kind="stable") if stride > 1 else np.arange(self.rows)
        longest = degrees[rows][::stride]
        first_members, member_count = _interleaved(longest, stride, self.rows)
        state_words = STATE_WORDS + -(-longest // 32)
        first_states, state_size = _interleaved(state_words, stride, self.rows)

        by_row = np.argsort(self.column_rows, kind="stable")
        places = np.arange(len(by_row)) - np.repeat(np.cumsum(degrees) - degrees, degrees)
        columns = np.repeat(np.arange(self.columns, dtype=np.int32), np.diff(self.column_starts))
        members = np.zeros(member_count, np.int32)
        firsts = np.repeat(first_members[np.argsort(rows)], degrees)
        members[firsts + stride * places] = columns[by_row]
        checks = np.stack([rows, degrees[rows], first_members, first_states], 1).astype(np.int32)
        return Tables(
            self.rows,
            self.columns,
            self.iterations,
            self.scaling,
            self.limit,
            self.order,
            int(self.costs.min(initial=MOST_COST)),
            state_size,
            checks,
            members,
            self.priors,
            self.column_starts,
            self.column_rows,
            self.costs,
        )


def _interleaved(lengths: NDArray[Any], stride: int, count: int) -> tuple[NDArray[Any], int]:
    """Return where each of `count` lists starts, given each group's length, and the total size."""
    group, lane = np.divmod(np.arange(count), stride)
    starts = stride * (np.cumsum(lengths) - lengths)
    return starts[group] + lane, stride * int(lengths.sum())


class Decoder(Protocol):
    """A model on one device."""

    def decode(self, answers: Array, syndromes: Array) -> None:
        """Fill a row of `answer_bytes` for each row of packed bits."""
