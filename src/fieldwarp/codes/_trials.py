"""The trials of one side on one device, in the terms of `protocols.distance`.

In any field, the elimination reduces the code in each trial's order of the columns, and a kernel
weighs the tableaux. In GF(2), one kernel does both, and the elimination only recovers the word.
"""

from typing import Any

import numpy as np

from fieldwarp._backends import CPU, costs
from fieldwarp._backends.cpu.codes.distance import lightest_candidates
from fieldwarp._backends.protocols import Array, Device
from fieldwarp._backends.protocols.distance import TILE, Tableaux, Weights, keys
from fieldwarp._backends.threads import split
from fieldwarp._forks import cached_property
from fieldwarp._matrix import Matrix
from fieldwarp._matrix.numpy_joins import hstack, vstack
from fieldwarp.codes._sides import Side
from fieldwarp.linalg import echelon

#: Pairs cost a pass for each unit, so in larger fields more trials are a better use of the time.
MOST_ORDER_WITH_PAIRS = 32
# The reduced forms of one part take this much, and what is made of them a few times as much.
_CPU_PART_BYTES, _GPU_PART_BYTES = 2 << 20, 256 << 20
# An order and its keys take this much for each column.
_COLUMN_BYTES = 16


def cpu_seconds(side: Side) -> float:
    """Return roughly what a trial takes on one thread."""
    (vectors, checks), order = side.entries.shape, side.entries.field.order
    bits = vectors * (vectors + checks) * (checks + TILE)
    if order == 2:
        return (vectors + checks) * costs.BINARY_TRIAL_COLUMN + bits * costs.BINARY_TRIAL_BIT
    return vectors * checks * costs.TRIAL_ELEMENT + bits * costs.TRIAL_PRODUCT


class Trials:
    """The device must be active for every call."""

    def __init__(self, side: Side, device: Device) -> None:
        self._side, self._device, self._field = side, device, side.entries.field
        self._is_binary = self._field.order == 2
        (self._vectors, checks), self._signature = side.entries.shape, side.signatures.shape[1]
        # The elimination takes a signature for more columns of the code, which come first.
        self._others = self._signature + checks
        self._by_checks = 0 < self._others < self._vectors

    @property
    def at_once(self) -> int:
        """So many trials keep the device busy."""
        return self._device.distance.trials_at_once(self._start) if self._is_binary else 1

    def weights(self, trials: range, ceiling: int) -> Weights:
        """Return the least weight of a candidate in each trial, or `ceiling` if that is less."""
        weights = np.empty(len(trials), np.uint16)

        def run(part: slice) -> None:
            weights[part] = self._weights(trials[part], ceiling)

        seconds = len(trials) * cpu_seconds(self._side) if self._device is CPU else 0
        split(run, len(trials), multiple=1, seconds=seconds)
        return weights

    def lightest_word(self, trial: int, ceiling: int) -> Matrix:
        """Return a trial's lightest candidate. The device must be the CPU."""
        vectors, information, others = self._reduced(range(trial, trial + 1))
        products = None if self._is_binary else self._products
        _, a, factor, b = lightest_candidates(self._tiled(vectors), products, ceiling)[0].tolist()
        factors = self._field.zeros(self._vectors)
        if a >= 0:
            factors[a] = factor
        if b >= 0:
            factors[b] = -self._field(1)
        word = self._field.zeros(self._vectors + self._others)
        word[information[0]] = factors
        word[others[0]] = -factors @ vectors[0] if self._by_checks else factors @ vectors[0]
        return word[self._signature + self._side.columns.argsort()]

    def _weights(self, trials: range, ceiling: int) -> Weights:
        kernels = self._device.distance
        if self._is_binary:
            return kernels.binary_trials(self._start, self._side.seed, trials, ceiling)
        room = _CPU_PART_BYTES if self._device is CPU else _GPU_PART_BYTES
        rows, columns = self._matrix.shape
        step = max(room // (columns * (rows * self._field.dtype.itemsize + _COLUMN_BYTES)), 1)
        parts = (self._reduced(trials[at : at + step])[0] for at in range(0, len(trials), step))
        return np.concatenate(
            [kernels.weigh(self._tiled(x), self._products, ceiling) for x in parts]
        )

    def _reduced(self, trials: range) -> tuple[Matrix, Array, Array]:
        """Return each trial's vectors, the columns that they belong to, and those of their entries.

        Signatures come first here. Vectors that are read from the checks are negated.
        """
        xp, count = self._device.xp, len(trials)
        width, each = self._matrix.shape[1], xp.arange(count)[:, None]
        orders = xp.empty((count, width), np.int32)
        orders[:, : self._signature] = xp.arange(self._signature)
        drawn = keys(xp, self._side.seed, trials, width - self._signature)
        orders[:, self._signature :] = xp.argsort(drawn, axis=1, kind="stable") + self._signature
        # The pivots of the words, sought from the other end, are the columns that the checks leave.
        reduced, pivots, _ = echelon(
            self._matrix, column_order=orders if self._by_checks else orders[:, ::-1]
        )
        is_free = xp.ones((count, width), bool)
        is_free[each, pivots] = False
        free = xp.nonzero(is_free)[1].reshape(count, width - len(self._matrix))
        rest = reduced.T[each, free]
        return (rest, free, pivots) if self._by_checks else (rest.T, pivots, free)

    def _tiled(self, vectors: Matrix) -> Tableaux:
        """Lay out vectors as `_reduced` gives them for the kernels."""
        signatures, entries = vectors[..., : self._signature], vectors[..., self._signature :]
        return _tableaux(self._device.xp, self._bytes(entries), self._bytes(signatures))

    def _bytes(self, matrix: Matrix) -> Array:
        """Return the elements as kernels weigh them. Without pairs, any but zero are alike."""
        return matrix._words if self._field.order <= MOST_ORDER_WITH_PAIRS else matrix._words != 0

    @cached_property
    def _start(self) -> Tableaux:
        start = _tableaux(np, self._side.entries._words[None], self._side.signatures._words[None])
        return start._replace(words=self._device.upload(start.words))

    @cached_property
    def _matrix(self) -> Matrix:
        """The checks or a basis of the words, whichever has fewer rows."""
        side, signature = self._side, self._signature
        if self._by_checks:
            unit = self._field.identity(self._others)
            negated = -vstack([side.signatures.T, side.entries.T])
            parts = [unit[:, :signature], negated, unit[:, signature:]]
        else:
            parts = [side.signatures, self._field.identity(self._vectors), side.entries]
        return hstack(parts).to(self._device.name)

    @cached_property
    def _products(self) -> Array:
        if self._field.order > MOST_ORDER_WITH_PAIRS:
            return self._device.empty((0, 1))
        products = self._field.units[:, None] * self._field.elements
        return self._device.upload(np.asarray(products, np.uint8))


def _tableaux(xp: Any, entries: Array, signatures: Array) -> Tableaux:
    """Lay out two stacks of values that each fit a byte, with a row for each vector."""
    count, vectors, width = entries.shape
    tiles, check_words = -(-vectors // TILE), max(-(-width // 4), 1)
    words = check_words + -(-signatures.shape[2] // 4)
    rows = xp.zeros((count, tiles * TILE, 4 * words), np.uint8)
    rows[:, :vectors, :width] = entries
    rows[:, :vectors, 4 * check_words :][..., : signatures.shape[2]] = signatures
    tiled = rows.view(np.uint32).reshape(count, tiles, TILE, words).swapaxes(2, 3)
    return Tableaux(xp.ascontiguousarray(tiled), vectors, check_words)
