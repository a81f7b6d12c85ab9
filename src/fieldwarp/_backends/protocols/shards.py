"""What a device must supply for erasure codes.

The shards of a call have one shape: (stripes, length), or (length,) if there is one stripe. The
bytes of a stripe are adjacent, and each shard has its own address and stride. The sources, and the
targets, are a list of shards or one array whose first axis counts them.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fieldwarp._backends.protocols.device import Array, HostBytes
from fieldwarp._backends.protocols.linalg import FieldSpec
from fieldwarp._forks import cached_property

Numbers = NDArray[np.int32]
Elements = NDArray[np.uint16]
#: Some stripes, and some columns of them.
Rectangle = tuple[slice, slice]
#: Shards may be cut only at multiples of this, as shared/shard_fields.h explains.
RUN = 64
NONE: Numbers = np.zeros(0, np.int32)


@dataclass(frozen=True, eq=False)
class Space:
    """One of the fields of shared/shard_fields.h, with its elements numbered as points.

    Point i is the sum of the basis's elements at the bits of i, so points add as their numbers XOR.
    A shard stores each element as its number.
    """

    #: These are a primitive element's powers, three times round, and the inverse table. The
    #: logarithm of zero is given as zero.
    powers: Elements
    logarithms: Numbers
    basis: tuple[int, ...]

    @property
    def period(self) -> int:
        """The number of nonzero elements."""
        return len(self.logarithms) - 1

    @property
    def is_wide(self) -> bool:
        """Whether this is GF(2^16), and not GF(2^8)."""
        return len(self.basis) > 8

    def product(self, a: Any, b: Any) -> Any:
        """Multiply elements, or arrays of them."""
        powers = self.powers.take(self.logarithms.take(a) + self.logarithms.take(b))
        return powers * ((a != 0) & (b != 0))

    @cached_property
    def point_logarithms(self) -> Numbers:
        """The logarithm of each point."""
        return self.logarithms[subset_sums(self.basis)]


def subset_sums(elements: Any) -> Elements:
    """Return the table whose entry i is the sum of the elements at the bits of i."""
    sums = np.zeros(1 << len(elements), np.uint16)
    for bit, element in enumerate(elements):
        sums[1 << bit : 2 << bit] = sums[: 1 << bit] ^ element
    return sums


class Cauchy(NamedTuple):
    """The matrix whose entry [i, j] is a[i] b[j] / (x[i] + y[j]), for points that all differ.

    Any k shards of a Reed-Solomon code give the others by such a matrix.
    """

    space: Space
    #: These are the numbers of x and of y, and the logarithms of a and of b.
    row_points: Numbers
    column_points: Numbers
    row_logarithms: Numbers
    column_logarithms: Numbers

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.row_points), len(self.column_points)

    def columns(self, numbers: Numbers) -> "Cauchy":
        """Return the matrix of some of the columns."""
        points, logarithms = self.column_points[numbers], self.column_logarithms[numbers]
        return self._replace(column_points=points, column_logarithms=logarithms)

    def entries(self) -> Elements:
        """Return the matrix written out."""
        space = self.space
        divisors = space.point_logarithms.take(self.row_points[:, None] ^ self.column_points)
        factors = self.row_logarithms[:, None] + (self.column_logarithms + space.period)
        return space.powers.take(factors - divisors)


@dataclass(frozen=True, eq=False)
class Recipe:
    """How to make so many targets from so many sources."""

    #: This is the field of a shard's bytes.
    byte_field: FieldSpec
    sources: int
    targets: int
    #: These targets are the rows of `matrix` times the first sources.
    sums: Numbers
    matrix: HostBytes | Cauchy
    #: Unless this is empty, it names a further source that each sum adds, and that it may replace.
    addends: Numbers = field(default_factory=lambda: NONE)
    #: Each row names a target, and the shard that it copies once the sums are made. Here the
    #: sources are numbered first, and the targets after them. A copy may be in its place already.
    copies: Numbers = field(default_factory=lambda: NONE.reshape(0, 2))
    #: Kernels keep here what they derive from the recipe.
    prepared: dict[object, Any] = field(default_factory=dict, init=False)

    @cached_property
    def is_wide(self) -> bool:
        """Whether the matrix is over GF(2^16), so that only the additive FFT can apply it."""
        return isinstance(self.matrix, Cauchy) and self.matrix.space.is_wide

    @cached_property
    def weights(self) -> HostBytes:
        """The matrix written out, if it is over GF(2^8)."""
        return (
            self.matrix.entries().astype(np.uint8)
            if isinstance(self.matrix, Cauchy)
            else self.matrix
        )

    @cached_property
    def sums_alone(self) -> "Recipe":
        """The recipe for just the targets that are sums."""
        sums = np.arange(len(self.sums), dtype=np.int32)
        return replace(self, targets=len(sums), sums=sums, copies=self.copies[:0])

    @cached_property
    def copies_alone(self) -> "Recipe":
        """The recipe for the same targets, of which the sums are made already."""
        return replace(self, sums=NONE, addends=NONE)


class ShardKernels(Protocol):
    """The kernels of erasure codes."""

    def make(
        self, targets: Array, sources: Array, recipe: Recipe, at: Rectangle | None = None
    ) -> None:
        """Fill the targets. Only where the recipe says so may one of them be a source.

        If `at` is given, just that part of each source is read, and the targets have its shape.
        """
