"""Erasure codes on a GPU, by whichever kernel is quickest for a call."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from fieldwarp._backends import costs
from fieldwarp._backends.cuda.erasure import bit_matrix, direct, transform
from fieldwarp._backends.cuda.erasure.tables import Shape, Sums, table
from fieldwarp._backends.cuda.linalg.field import CudaField
from fieldwarp._backends.cuda.linalg.product import product_variant
from fieldwarp._backends.cuda.runtime.gpu import Gpu
from fieldwarp._backends.cuda.runtime.kernel import CHUNK, ONE_BIT_TENSOR_CORES, Kernel
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.linalg import FieldSpec
from fieldwarp._backends.protocols.shards import RUN, Cauchy, Recipe, Rectangle


def kernels(architecture: int) -> Iterator[Kernel]:
    """Yield every kernel of erasure codes that such a card may launch."""
    yield from (*direct.KERNELS, *transform.KERNELS)
    if architecture in ONE_BIT_TENSOR_CORES:
        yield from bit_matrix.kernels(architecture)


class CudaShards:
    """The `ShardKernels` of a GPU."""

    def __init__(self, gpu: Gpu, field: Callable[[FieldSpec], CudaField]) -> None:
        self._gpu, self._field = gpu, field

    def make(
        self, targets: Array, sources: Array, recipe: Recipe, at: Rectangle | None = None
    ) -> None:
        gpu, shape = self._gpu, Shape.of(sources)
        read = table(gpu, sources, shape)
        if at:
            read[:, 0] += read[:, 1] * at[0].start + at[1].start
            shape = Shape.of(targets)
        written = table(gpu, targets, shape)
        if len(recipe.sums):
            terms, addends = read[: recipe.matrix.shape[1]], read.take(recipe.addends, 0)
            self._sum(Sums(written.take(recipe.sums, 0), terms, addends, shape), recipe)
        if len(recipe.copies):
            numbers = recipe.copies + np.array([recipe.sources, 0])
            direct.copy(gpu, np.concatenate([read, written])[numbers], shape)

    def _sum(self, sums: Sums, recipe: Recipe) -> None:
        gpu, size = self._gpu, (*recipe.matrix.shape, sums.shape.padded(CHUNK))
        directly = math.inf if recipe.is_wide else direct.seconds(*size)
        by_bits, by_transform, levels = math.inf, math.inf, 0
        if directly > costs.SHARD_TABLES:
            if not recipe.is_wide and product_variant(gpu) != "portable":
                by_bits = bit_matrix.seconds(*size)
            to_beat = min(directly, by_bits)
            if isinstance(recipe.matrix, Cauchy) and transform.least(*size) < to_beat:
                by_transform, levels = transform.quickest(recipe, sums.shape.padded(RUN))

        if by_transform < min(directly, by_bits):
            transform.combine(gpu, sums, recipe, levels)
        elif by_bits < directly:
            bit_matrix.combine(gpu, sums, recipe.weights)
        else:
            direct.combine(gpu, sums, recipe, self._field(recipe.byte_field).arithmetic.constants)
