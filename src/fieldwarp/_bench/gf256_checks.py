"""Checking GF(2^8) results too large for any peer, with arithmetic of its own in NumPy.

Each check compares a few random combinations of rows, as Freivalds did for products. A wrong result
passes with a probability of at most 256^-4.
"""

import numpy as np

from fieldwarp import linalg
from fieldwarp._backends.protocols import HostBytes
from fieldwarp._matrix import Matrix

POLYNOMIAL = 0x11D
_COMBINATIONS = 4


def _weights(rows: int) -> HostBytes:
    return np.random.default_rng().integers(0, 256, (_COMBINATIONS, rows), np.uint8)


def _combine(weights: HostBytes, matrix: HostBytes) -> HostBytes:
    """The product: Horner's rule over the bits of the weights, so that rows are only added."""
    sums = np.zeros((len(weights), matrix.shape[1]), np.uint8)
    for total, row_weights in zip(sums, weights, strict=True):
        by_weight = np.array([np.bitwise_xor.reduce(matrix[row_weights == w]) for w in range(256)])
        for bit in reversed(range(8)):
            total[...] = total << 1 ^ (total >> 7) * np.uint8(POLYNOMIAL & 0xFF)
            total ^= np.bitwise_xor.reduce(by_weight[np.arange(256) >> bit & 1 == 1])
    return sums


def is_product(product: HostBytes, a: HostBytes, b: HostBytes) -> bool:
    weights = _weights(len(a))
    return np.array_equal(_combine(weights, product), _combine(_combine(weights, a), b))


def is_reduced_form(reduced: HostBytes, A: Matrix) -> bool:
    """It must have the shape of an echelon form, and each one's rows must span the other's."""
    a, rank = np.asarray(A), int(reduced.any(axis=1).sum())
    basis = reduced[:rank]
    pivots = (basis != 0).argmax(axis=1)
    weights = _weights(rank)
    of_basis, of_a = _combine(weights, basis), _combine(_weights(len(a)), a)
    in_form = (np.diff(pivots) > 0).all() and np.array_equal(of_basis[:, pivots], weights)
    if not (in_form and np.array_equal(_combine(of_a[:, pivots], basis), of_a)):
        return False
    try:  # The library only proposes this combination, so it need not be trusted.
        witness = linalg.solve(A.T, A.field(of_basis.T, device=A.device))
    except linalg.LinAlgError:
        return False
    return np.array_equal(_combine(np.asarray(witness).T, a), of_basis)
