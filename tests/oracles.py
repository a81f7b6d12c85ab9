"""Expected values from other people's code, and from Python's integers."""

from functools import cache

import galois
import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from nacl import bindings as sodium

GROUP_ORDER = 2**252 + 27742317777372353535851937790883648493
IDENTITY_POINT = (1).to_bytes(32, "little")


def aes_ecb(key, data):
    return Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(data)


def aes_ctr(key, counter, data):
    return Cipher(algorithms.AES(key), modes.CTR(counter)).encryptor().update(data)


def public_key(seed):
    return sodium.crypto_sign_seed_keypair(bytes(seed))[0]


def base_multiple(scalar):
    reduced = scalar % GROUP_ORDER
    if not reduced:
        return IDENTITY_POINT
    return sodium.crypto_scalarmult_ed25519_base_noclamp(reduced.to_bytes(32, "little"))


@cache
def galois_field(polynomial=0x11D):
    return galois.GF(256, irreducible_poly=polynomial)


@cache
def products(polynomial=0x11D):
    """Entry [a, b] is a b, by long multiplication and division."""
    a, b = np.indices((256, 256))
    wide = np.bitwise_xor.reduce([(a << bit) * (b >> bit & 1) for bit in range(8)])
    for bit in range(14, 7, -1):
        wide ^= (wide >> bit & 1) * (polynomial << bit - 8)
    return wide.astype(np.uint8)


def matmul(a, b, polynomial=0x11D):
    table, result = products(polynomial), np.zeros((a.shape[0], b.shape[1]), np.uint8)
    for column, row in zip(a.T, b, strict=True):
        result ^= table[:, row][column]
    return result


def rref(matrix, polynomial=0x11D):
    return np.asarray(galois_field(polynomial)(matrix).row_reduce())


def leading_columns(echelon):
    return tuple(int(np.flatnonzero(row)[0]) for row in echelon if row.any())
