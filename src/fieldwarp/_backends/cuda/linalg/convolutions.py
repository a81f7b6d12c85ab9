"""Each field's product as product/convolutions.cuh takes it."""

from collections.abc import Sequence

import numpy as np

from fieldwarp._backends.cuda.linalg.arithmetic import Convolution
from fieldwarp._backends.extensions import powers_of_x

#: A warp of product/thin.cu has so many octets of counts for each line.
OCTETS = 4
# A word holds so many digits.
_DIGITS = 4
# Two lines of elements of 16 bits take so many top bits.
_TOPS = 3 * 16


def of_columns_of_bits() -> Convolution:
    """Return the convolution of GF(2), where eight columns make a byte."""
    return _packed([1 << column for column in range(8)])


def of_bits(degree: int, polynomial: int) -> Convolution:
    """Return the convolution of GF(2^m)."""
    tops = powers_of_x(2, degree, polynomial, _TOPS)[:, -1].tolist()
    # The element whose top bits are all zeros but for number d is the polynomial over x^(d + 1).
    weights = _packed([polynomial >> d + 1 for d in range(degree)]).weights
    return Convolution(weights, sum(bit << d for d, bit in enumerate(tops)))


def of_bytes(p: int) -> Convolution:
    """Return the convolution of a prime field."""
    return _packed([pow(256, d, p) for d in range(2 * -(-p.bit_length() // 8) - 1)])


def of_digits(p: int, degree: int, polynomial: int) -> Convolution:
    """Return the convolution of GF(p^m): a group for the lowest digits, and one for the others."""
    of_x = powers_of_x(p, degree, polynomial, 2 * degree - 1)
    powers = (of_x @ p ** np.arange(degree)).tolist()
    lowest = powers[: _DIGITS + degree - 1]
    return _packed([*lowest, *[0] * (16 - len(lowest)), *powers[_DIGITS:] * (degree > _DIGITS)])


def _packed(weights: Sequence[int]) -> Convolution:
    padded = np.pad(np.array(weights, np.uint64), (0, 8 * OCTETS - len(weights)))
    return Convolution(padded.tobytes())
