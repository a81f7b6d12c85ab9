"""Matrices to time, made on the device: random ones, and those that are hard to eliminate."""

import math
from collections.abc import Callable

import numpy as np

from fieldwarp._arrays import NATIVE, Location
from fieldwarp._backends.protocols import Array, HostBytes, Shape
from fieldwarp._bench.rig import Rig
from fieldwarp._matrix import Field, Matrix

_ENTRIES_IN_A_SPARSE_ROW = 6
_ROUNDS = 13
# A fault hits one qubit, and at times a second. Each is in three checks, of which the last few
# notice it a round late.
_FAULTY_QUBITS = [((0, 1, 18), 1), ((3, 6, 12), 0.2)]

Maker = Callable[[Rig, Field, Shape], Matrix]


def in_words(make: Maker) -> str:
    """Return what the name of a row adds for such input."""
    return "" if make is dense else ", " + make.__name__.replace("_", " ")


def dense(rig: Rig, field: Field, shape: Shape) -> Matrix:
    return _matrix(rig, field, _random_words(rig, field, shape), shape)


def half_rank(rig: Rig, field: Field, shape: Shape) -> Matrix:
    return _of_rank(rig, field, shape, min(shape[-2:]) // 2)


def low_rank(rig: Rig, field: Field, shape: Shape) -> Matrix:
    return _of_rank(rig, field, shape, min(shape[-2:]) // 8)


def sparse(rig: Rig, field: Field, shape: Shape) -> Matrix:
    """Return a matrix with a few entries in each row, like the checks of an LDPC code."""
    layout, xp, height = field._kind.layout, rig.device.xp, math.prod(shape[:-1])
    words = xp.zeros((height, layout.stored_shape(shape)[-1]), field.dtype)
    for _ in range(_ENTRIES_IN_A_SPARSE_ROW):
        place, value = rig.random((2, 8 * height)).view(np.uint64)
        place %= np.uint64(shape[-1])
        value = value % np.uint64(field.order - 1) + 1 << place % layout.per_word
        words[xp.arange(height), place // layout.per_word] = value
    return _matrix(rig, field, words.reshape(layout.stored_shape(shape)), shape)


def faults_in_time(rig: Rig, field: Field, shape: Shape) -> Matrix:
    """Return checks like those of a quantum memory's circuit, with its faults in order of time.

    A column has two to six ones, in the rows of one round of checks and the next. So the pivots
    lie far apart, and they reach the last columns.
    """
    return field(_faults(rig, *shape), device=rig.device.name)


def faults_by_belief(rig: Rig, field: Field, shape: Shape) -> Matrix:
    """Return those checks with the faults in a decoder's order, which each matrix draws anew."""
    *stack, height, width = shape
    columns = field(_faults(rig, height, width).T, device=rig.device.name)
    orders = rig.rng.random((*stack, width)).argsort()
    shuffled: Matrix = columns[orders].T.copy()
    return shuffled


def _faults(rig: Rig, height: int, width: int) -> HostBytes:
    """Return the checks of a quasi-cyclic code over several rounds. Each column is a fault."""
    checks, faults = -(-height // _ROUNDS), np.arange(width)
    start, qubit = faults * _ROUNDS // width * checks, rig.rng.integers(checks, size=width)
    matrix = np.zeros((checks * (_ROUNDS + 1), width), np.uint8)
    for offsets, share in _FAULTY_QUBITS:
        is_hit, first_late = rig.rng.random(width) < share, rig.rng.integers(4, size=width)
        for place, offset in enumerate(offsets):
            matrix[start + (qubit + offset) % checks + checks * (place >= first_late), faults] ^= (
                is_hit
            )
    return matrix[:height]


def zero_columns_first(rig: Rig, field: Field, shape: Shape) -> Matrix:
    words = _random_words(rig, field, shape)
    words[:, : 2 * words.shape[1] // 3] = 0
    return _matrix(rig, field, words, shape)


def last_rows(rig: Rig, field: Field, shape: Shape) -> Matrix:
    """Return zeros but for the last quarter of the rows, or for as many as there are columns."""
    words = _random_words(rig, field, shape)
    words[: -min(shape[0] // 4, shape[1])] = 0
    return _matrix(rig, field, words, shape)


def _of_rank(rig: Rig, field: Field, shape: Shape, rank: int) -> Matrix:
    *stack, height, width = shape
    return dense(rig, field, (*stack, height, rank)) @ dense(rig, field, (*stack, rank, width))


def _random_words(rig: Rig, field: Field, shape: Shape) -> Array:
    layout, size = field._kind.layout, field.dtype.itemsize
    *leading, last = layout.stored_shape(shape)
    words = rig.random((*leading, size * last)).view(f"u{size}")
    if (values := field.order**layout.per_word) < 256**size:
        words %= words.dtype.type(values)
    layout.clear_padding(words, shape)
    return words.view(field.dtype)


def _matrix(rig: Rig, field: Field, words: Array, shape: Shape) -> Matrix:
    return Matrix._of(field, words, shape, Location(NATIVE, rig.device))
