"""Calling the distance search of csrc/codes/distance."""

import numpy as np
from numpy.typing import NDArray

from fieldwarp import _native
from fieldwarp._backends.cpu.linalg.fields import instruction_set
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.distance import Tableaux, Weights
from fieldwarp._backends.threads import thread_count


class CpuDistance:
    """The `DistanceKernels` of the CPU. Each call takes one thread."""

    def trials_at_once(self, start: Tableaux) -> int:
        return thread_count()

    def binary_trials(self, start: Tableaux, seed: int, trials: range, ceiling: int) -> Weights:
        weights = np.empty(len(trials), np.uint16)
        _native.binary_trials(instruction_set(), weights, *start, seed, trials.start, ceiling)
        return weights

    def weigh(self, tableaux: Tableaux, products: Array, ceiling: int) -> Weights:
        return lightest_candidates(tableaux, products, ceiling)[:, 0].astype(np.uint16)


def lightest_candidates(
    tableaux: Tableaux, products: Array | None, ceiling: int
) -> NDArray[np.int32]:
    """Return the weight, a, c and b of each tableau's first candidate of the least weight.

    That is c times word a, less word b unless b is -1. Without products, the elements are bits.
    """
    found = np.empty((len(tableaux.words), 4), np.int32)
    _native.lightest_candidates(instruction_set(), found, *tableaux, products, ceiling)
    return found
