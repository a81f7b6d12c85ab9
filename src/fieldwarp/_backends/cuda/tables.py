"""The constant tables that the kernels read, derived from each field's polynomial."""

import numpy as np

from fieldwarp._backends.extensions import product_table
from fieldwarp._backends.protocols import HostBytes

_AES_POLYNOMIAL = 0x11B


def _inverses(products: HostBytes) -> HostBytes:
    return np.asarray((products == 1).argmax(axis=1), np.uint8)


def aes_table(decrypt: bool) -> HostBytes:
    """Return what each value of a byte in row 0 adds to its column, by S-box and mixing."""
    products = product_table(_AES_POLYNOMIAL)
    # The S-box's linear part is a product modulo x^8 + 1.
    box = product_table(0x101)[_inverses(products), 0x1F] ^ np.uint8(0x63)
    if decrypt:
        return products[np.argsort(box)[:, None], [14, 9, 13, 11]]
    return products[box[:, None], [2, 1, 1, 3]]


def multipliers(polynomial: int) -> HostBytes:
    """Return the `Table` of arithmetic/gf2m.cuh."""
    products = product_table(polynomial)
    parts = products[:, np.r_[0:8, 0:64:8]], products[:, ::64], _inverses(products)
    return np.concatenate(parts, axis=None)
