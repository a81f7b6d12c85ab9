"""The code of reed-solomon-leopard, over the GF(2^16) of _kernels/shared/shard_fields.h."""

from functools import cache

import numpy as np

from fieldwarp import _native
from fieldwarp._backends.protocols.shards import Space, subset_sums
from fieldwarp.erasure._evaluation import Evaluation, byte_space, products_of_distances, space_of

POINTS = 1 << 16


def require_counts(k: int, m: int) -> None:
    """Raise unless the field has points for so many data and parity shards."""
    if (padded := _padded(min(k, m))) + max(k, m) > POINTS:
        raise ValueError(
            f"a 'leopard' code cannot have {k} + {m} shards: the smaller count is rounded up to a"
            f" power of two, {padded}, and with the larger one that must be at most {POINTS}"
        )


def _padded(count: int) -> int:
    return 1 << max(count - 1, 0).bit_length()


def leopard(k: int, n: int) -> Evaluation:
    """Return the code in which the fewer of data and parity have a block of points to themselves.

    If that is the data, its polynomial is also zero at the rest of the block. Otherwise it is zero
    at all points after the data. The multipliers are the factors for those zeros, which are the
    inverses of the factors for all other points of a subspace.
    """
    space, m = wide_space(), n - k
    block = _padded(min(k, m))
    numbers = np.arange(block + max(k, m), dtype=np.int32)
    if k > m:
        points = np.concatenate([numbers[block:], numbers[:m]])
        return Evaluation(space, points, -products_of_distances(space, numbers, points))
    points = np.concatenate([numbers[:k], numbers[block:]])
    return Evaluation(space, points, products_of_distances(space, numbers[k:block], points))


@cache
def wide_space() -> Space:
    """Return GF(2^16), with each element numbered by its stored symbol."""
    powers, factor = np.ones(1, np.int32), _native.LEOPARD_ROOT
    while len(powers) < POINTS:
        times_factor = subset_sums([_product(1 << bit, factor) for bit in range(16)])
        powers, factor = np.concatenate([powers, times_factor[powers]]), int(times_factor[factor])
    return space_of(powers[:-1], tuple(_native.CANTOR_BASIS))


def _product(a: int, b: int) -> int:
    """Multiply two elements by the schoolbook's rule."""
    (a_high, a_low), (b_high, b_low), times = divmod(a, 256), divmod(b, 256), byte_space().product
    highs = times(a_high, b_high)
    low = times(a_low, b_low) ^ times(highs, 1 << _native.U_SQUARED_POWER)
    return int(low | (times(a_low, b_high) ^ times(a_high, b_low) ^ highs) << 8)
