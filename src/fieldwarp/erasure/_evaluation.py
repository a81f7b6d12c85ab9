"""Codes that evaluate a polynomial, and the fields in which they do."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fieldwarp._backends.protocols.shards import Cauchy, Numbers, Space
from fieldwarp._matrix import GF

POLYNOMIAL = 0x11D
FIELD = GF(256, irreducible_poly=POLYNOMIAL)
# The Walsh-Hadamard transform takes one hexadecimal digit of the index at a time.
_HADAMARD = 1 - 2 * (np.bitwise_count(np.arange(16)[:, None] & np.arange(16)) % 2).astype(np.int64)


class Evaluation(NamedTuple):
    """A code whose shards are multiples of the values of a polynomial of degree below k."""

    space: Space
    #: Each shard has the number of its point, and the logarithm of its multiplier.
    points: Numbers
    multipliers: Numbers

    def matrix(self, made: Numbers, read: Numbers) -> Cauchy:
        """Return the matrix that gives some shards from k others, by Lagrange's formula."""
        rows, columns, period = self.points[made], self.points[read], self.space.period
        products = products_of_distances(self.space, columns, self.points)
        of_rows = (self.multipliers[made] + products[made]) % period
        of_columns = -(self.multipliers[read] + products[read]) % period
        return Cauchy(self.space, rows, columns, of_rows, of_columns)


def products_of_distances(space: Space, roots: Numbers, points: Numbers) -> Numbers:
    """Return for each point x the logarithm of the product of x + y, over the roots y but x.

    That is a convolution under XOR, which the Walsh-Hadamard transform makes a product. Its inverse
    divides by the size, and the field's order is 1 modulo the period.
    """
    size = 16 ** -(-int(max(roots.max(initial=1), points.max())).bit_length() // 4)
    spectrum = _walsh(np.bincount(roots, minlength=size)) * _spectrum(space, size)
    return (_walsh(spectrum)[points] % space.period).astype(np.int32)


@cache
def _spectrum(space: Space, size: int) -> NDArray[np.int64]:
    return _walsh(space.point_logarithms[:size]) * ((space.period + 1) // size) % space.period


def _walsh(values: NDArray[np.integer]) -> NDArray[np.int64]:
    for _ in range(len(values).bit_length() // 4):
        values = (_HADAMARD @ values.reshape(-1, 16).T).ravel()
    return np.asarray(values, np.int64)


def space_of(powers: NDArray[np.integer], basis: tuple[int, ...]) -> Space:
    """Return the field whose nonzero elements are these powers of one."""
    logarithms = np.zeros(len(powers) + 1, np.int32)
    logarithms[powers] = np.arange(len(powers))
    return Space(np.tile(powers.astype(np.uint16), 3), logarithms, basis)


@cache
def byte_space() -> Space:
    """Return GF(2^8), with each element as its own number."""
    powers = [1]
    while len(powers) < FIELD.order - 1:
        powers.append(powers[-1] << 1 ^ (powers[-1] >> 7) * POLYNOMIAL)
    return space_of(np.array(powers), tuple(1 << bit for bit in range(8)))
