"""Erasure codes on a GPU, by whichever kernel is quickest for a call."""

from collections.abc import Callable, Iterator

import numpy as np

from fieldwarp._backends.cuda.erasure import bit_matrix, direct
from fieldwarp._backends.cuda.erasure.tables import Shape, Sums, table
from fieldwarp._backends.cuda.linalg.field import CudaField
from fieldwarp._backends.cuda.linalg.product import product_variant
from fieldwarp._backends.cuda.runtime.gpu import Gpu
from fieldwarp._backends.cuda.runtime.kernel import ONE_BIT_TENSOR_CORES, Kernel
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.linalg import FieldSpec
from fieldwarp._backends.protocols.shards import Recipe


def kernels(architecture: int) -> Iterator[Kernel]:
    """Yield every kernel of erasure codes that such a card may launch."""
    yield from direct.KERNELS
    if architecture in ONE_BIT_TENSOR_CORES:
        yield from bit_matrix.KERNELS


class CudaShards:
    """The `ShardKernels` of a GPU."""

    def __init__(self, gpu: Gpu, field: Callable[[FieldSpec], CudaField]) -> None:
        self._gpu, self._field = gpu, field

    def make(self, targets: Array, sources: Array, recipe: Recipe) -> None:
        gpu, shape = self._gpu, Shape.of(sources)
        written, read = table(gpu, targets, shape), table(gpu, sources, shape)
        if len(recipe.sums):
            terms, addends = read[: recipe.matrix.shape[1]], read.take(recipe.addends, 0)
            self._sum(Sums(written.take(recipe.sums, 0), terms, addends, shape), recipe)
        if len(recipe.copies):
            numbers = recipe.copies + np.array([recipe.sources, 0])
            direct.copy(gpu, np.concatenate([read, written])[numbers], shape)

    def _sum(self, sums: Sums, recipe: Recipe) -> None:
        gpu, size = self._gpu, (*recipe.matrix.shape, sums.shape.stripes * sums.shape.length)
        # A CUDA graph would outlive the tables that the tensor cores' kernel reads.
        if (
            bit_matrix.seconds(*size) < direct.seconds(*size)
            and product_variant(gpu) != "portable"
            and not gpu.is_capturing()
        ):
            bit_matrix.combine(gpu, sums, recipe.weights)
        else:
            field = self._field(recipe.byte_field).arithmetic.constants
            direct.combine(gpu, sums, recipe.weights, field)
