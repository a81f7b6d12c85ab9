"""The plan by which both devices multiply by a `Cauchy` matrix in n log n time.

The transform is that of Lin, Chung and Han. Let s_l be the polynomial whose roots are the first 2^l
points, scaled to be 1 at the next. It is linear over GF(2), so it is constant on each aligned block
of 2^l points, and its derivative is a constant, its *slope*. Polynomials are written in the basis
whose element i is the product of the s_l at the bits of i. Level l of the transform then takes the
coefficients of a block of 2^(l + 1) points to those of its halves, by the butterflies

    a += twiddle * b;  b += a

where the twiddle is s_l at the block's first point.

The points are cut into blocks of 2^levels. Let f be the polynomial that has the sources' values on
one block, and is zero at its other points. The sum of value / (x + y) over those sources is f(x)
times a constant, the *coupling*, throughout any other block. At a point of the same block that has
no source, it is the derivative of f. So the product takes three steps:

1. Interpolate: scale the sources by their factors, and transform each block into coefficients.
2. Couple: for each block of targets, add up those coefficients times their couplings. Coefficient i
   of a derivative is the sum of slope l times coefficient i + 2^l, over the bits l that i lacks.
3. Evaluate: transform that sum into values, and scale them by the targets' factors.

With no levels this is the plain product, and with all of them it is the decoder of Leopard.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fieldwarp._backends.protocols.shards import Cauchy, Elements, Numbers, Space, subset_sums


class Blocks(NamedTuple):
    """The blocks in which the sources lie, or the targets."""

    #: This is the first point of each.
    starts: Numbers
    #: These have a row for each block: which shard is at each point, or -1, and its factor.
    shards: Numbers
    factors: Elements


class Plan(NamedTuple):
    """The tables of one product."""

    is_wide: bool
    levels: int
    sources: Blocks
    targets: Blocks
    #: A block's twiddle is at the number of its middle point.
    twiddles: Elements
    slopes: Elements
    #: This has a row for each block of targets. A zero stands for the derivative.
    couplings: Elements


class Effort(NamedTuple):
    """What a plan with so many levels does, for each column of the shards."""

    levels: int
    #: So many blocks hold sources, so many hold targets, and so many hold both.
    source_blocks: int
    target_blocks: int
    shared_blocks: int
    #: This leaves out the butterflies of parts that have no shard.
    butterflies: int

    @property
    def couplings(self) -> int:
        """The multiply-adds that join different blocks."""
        return (self.source_blocks * self.target_blocks - self.shared_blocks) << self.levels

    @property
    def derivatives(self) -> int:
        """The terms of all derivatives."""
        return (self.shared_blocks * self.levels << self.levels) // 2


def efforts(matrix: Cauchy) -> list[Effort]:
    """Return the effort for each number of levels, up to that which leaves a single block."""
    rows, columns = matrix.row_points, matrix.column_points
    counts = [_block_counts(points) for points in (columns, rows, np.concatenate([rows, columns]))]
    found, butterflies = [], 0
    for levels, (sources, targets, either) in enumerate(zip(*counts, strict=True)):
        butterflies += (sources + targets) * (1 << levels >> 1)
        found.append(Effort(levels, sources, targets, sources + targets - either, butterflies))
        if either == 1:
            break
    return found


def _block_counts(points: Numbers) -> list[int]:
    """Return how many blocks of each size from 2^0 to 2^16 these points lie in."""
    ordered = np.sort(points)
    # Neighbours are in different blocks up to the size of their highest differing bit.
    lengths = np.frexp(ordered[1:] ^ ordered[:-1])[1]
    counts: list[int] = (len(points) - np.bincount(lengths, minlength=17).cumsum()).tolist()
    return counts


def plan(matrix: Cauchy, levels: int) -> Plan:
    """Return the tables for blocks of 2^levels points."""
    space, rows, columns = matrix.space, matrix.row_points, matrix.column_points
    twiddles, slopes, couplings = _tables(space)
    holds = np.zeros((2, space.period + 1 >> levels), np.bool_)
    holds[0, columns >> levels] = holds[1, rows >> levels] = True

    def side(points: Numbers, logarithms: Numbers, own: Any, others: Any) -> tuple[Blocks, Numbers]:
        # One factor of a block moves into its couplings, so that no multiplication is left where
        # all its factors are the same. A shared block keeps it, since its derivative has none.
        blocks, common = points >> levels, np.zeros(len(own), np.int32)
        common[blocks] = logarithms
        common[others] = 0
        shards = np.full((len(own), 1 << levels), -1, np.int32)
        factors = np.ones(shards.shape, np.uint16)
        shards.put(points, np.arange(len(points)))
        factors.put(points, space.powers.take(logarithms + space.period - common.take(blocks)))
        starts = own.nonzero()[0].astype(np.int32) << levels
        return Blocks(starts, shards[own], factors[own]), common[own]

    sources, of_sources = side(columns, matrix.column_logarithms, *holds)
    targets, of_targets = side(rows, matrix.row_logarithms, *holds[::-1])
    apart = (targets.starts[:, None] ^ sources.starts) >> levels
    joined = space.powers[couplings[levels][apart] + of_targets[:, None] + of_sources]
    joined[apart == 0] = 0
    end = max(sources.starts[-1], targets.starts[-1]) + (1 << levels)
    return Plan(space.is_wide, levels, sources, targets, twiddles[:end], slopes, joined)


@cache
def _tables(space: Space) -> tuple[Elements, Elements, list[Numbers]]:
    """Return the twiddles and the slopes, and each level's couplings.

    Those are logarithms, and their index is the XOR of the two blocks' numbers.
    """
    powers, logarithms, period = space.powers, space.logarithms, space.period
    twiddles, slopes, couplings = np.zeros(period + 1, np.uint16), [], []
    # These are the values of s_l, not yet scaled, at the basis from element l on, and the logarithm
    # of its slope.
    values, slope = np.array(space.basis), 0
    for level in range(len(space.basis)):
        scale = period - logarithms[values[0]]
        values, slope = powers[logarithms[values] + scale], (slope + scale) % period
        on_blocks = subset_sums(values)
        twiddles[1 << level :: 2 << level] = on_blocks[::2]
        slopes.append(powers[slope])
        couplings.append((slope - logarithms[on_blocks]) % period)
        # The next polynomial is s (s + 1), which has the slope of s.
        values = powers[logarithms[values[1:]] + logarithms[values[1:] ^ 1]]
    return twiddles, np.array(slopes), [*couplings, np.zeros(1, np.int32)]
