"""The constant tables that the kernels read, derived from each field's polynomial."""

import numpy as np

from fieldwarp._backends.protocols import HostBytes

_AES_POLYNOMIAL = 0x11B
_ELEMENTS = np.arange(256, dtype=np.uint8)


def _products(polynomial: int) -> HostBytes:
    """Entry [a, b] is a b modulo the polynomial, where a has a lower degree than that."""
    table, top = np.zeros((256, 256), np.uint8), polynomial.bit_length() - 2
    shifted = _ELEMENTS
    for bit in range(8):
        table ^= np.outer(shifted, _ELEMENTS >> bit & 1)
        shifted = shifted << 1 ^ (shifted >> top & 1) * np.uint8(polynomial & 0xFF)
    return table


def _inverses(products: HostBytes) -> HostBytes:
    return np.asarray((products == 1).argmax(axis=1), np.uint8)


def aes_table(decrypt: bool) -> HostBytes:
    """What each value of a byte in row 0 adds to its column: the S-box, then column mixing."""
    products = _products(_AES_POLYNOMIAL)
    # The S-box's linear part is a product modulo x^8 + 1.
    box = _products(0x101)[_inverses(products), 0x1F] ^ np.uint8(0x63)
    if decrypt:
        return products[np.argsort(box)[:, None], [14, 9, 13, 11]]
    return products[box[:, None], [2, 1, 1, 3]]


def multipliers(polynomial: int) -> HostBytes:
    """The 256 `Factor` structures of arithmetic/gf2m.cuh."""
    products = _products(polynomial)
    table = np.zeros((256, 32), np.uint8)
    table[:, :20] = products[:, np.r_[0:8, 0:64:8, 0:256:64]]
    table[:, 20] = _inverses(products)
    return table


def karatsuba_weights(polynomial: int) -> list[int]:
    """The weights of product/gf2m.cuh's terms, each added to the next one's."""
    products, degree = _products(polynomial), polynomial.bit_length() - 1
    weights = np.ones(1, np.uint8)
    for distance in (1, 2, 4)[: (degree - 1).bit_length()]:
        # With y = x^distance, (a + b y)(c + d y) = a c (1 + y) + b d (y + y^2) + (a + b)(c + d) y.
        once = products[weights, 1 << distance]
        twice = products[once, 1 << distance]
        weights = np.concatenate([weights ^ once, once ^ twice, once])
    weights[:-1] ^= weights[1:]
    return list(map(int, weights))
