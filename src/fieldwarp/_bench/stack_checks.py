"""Checking every matrix of a stack on its device, by its products with a few random vectors.

Those are formed with `*` and `sum`, which share no kernel with `@` or the elimination. That takes
milliseconds, where the separate arithmetic of `checks.py` can take seconds for one matrix. A wrong
row passes with a probability of at most 2^-8.
"""

import math

from fieldwarp import linalg
from fieldwarp._backends.protocols import Array
from fieldwarp._bench import inputs
from fieldwarp._bench.rig import Rig
from fieldwarp._matrix import Matrix

_RANDOM_BITS = 8


def is_product(rig: Rig, product: Matrix, a: Matrix, b: Matrix) -> bool:
    """Return whether `product` is a @ b."""
    return all(_are_equal(_times(product, x), _times(a, _times(b, x))) for x in _vectors(rig, b))


def is_reduced_form(rig: Rig, reduced: Matrix, A: Matrix) -> bool:
    """Return whether each matrix has the shape of a reduced form, and A's null space and rank."""
    xp, (count, height, width) = rig.device.xp, A.shape
    is_nonzero = reduced.to_array() != 0
    has_pivot = is_nonzero.any(axis=-1)
    pivots = xp.where(has_pivot, is_nonzero.argmax(axis=-1), width + xp.arange(height))
    places = xp.nonzero(has_pivot)
    if (xp.diff(pivots) <= 0).any() or not are_ranks(has_pivot.sum(axis=-1), A):
        return False

    def at_pivots(values: Matrix) -> Matrix:
        """Return the vectors that have each row's value in the column of its pivot."""
        vectors = xp.zeros((count, width), A.field.dtype)
        vectors[places[0], pivots[places]] = values.to_array()[places]
        return A.field(vectors, device=A.device)

    for x in _vectors(rig, A):
        image = _times(reduced, x)
        same_image = at_pivots(image)
        if not _are_equal(_times(reduced, same_image), image) or _times(A, x - same_image).any():
            return False
    return True


def are_ranks(ranks: Array, A: Matrix) -> bool:
    """Return whether eliminating the transposed matrices gives these ranks."""
    return bool((ranks == linalg.matrix_rank(A.transpose(0, 2, 1))).all())


def _vectors(rig: Rig, matrices: Matrix) -> list[Matrix]:
    count = math.ceil(_RANDOM_BITS / math.log2(matrices.field.order))
    return [inputs.dense(rig, matrices.field, matrices.shape[-1:]) for _ in range(count)]


def _times(matrices: Matrix, vectors: Matrix) -> Matrix:
    total: Matrix = (matrices * vectors[..., None, :]).sum(axis=-1)
    return total


def _are_equal(a: Matrix, b: Matrix) -> bool:
    return a.shape[-1] == b.shape[-1] and not (a - b).any()
