"""Cobblestone by its specification, as the oracle where `cryptography` is too old to have it."""

import os

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA512
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand


def _derive(key, salt, context):
    info = b"c2sp.org/chunked-encryption@v1+AEAD_AES_%d_GCM\0" % (8 * len(key)) + salt + context
    derived = HKDFExpand(SHA512(), len(key) + 44, info).derive(key)
    return AESGCM(derived[:-44]), int.from_bytes(derived[-44:-32]), derived[-32:]


def _each_chunk(convert, nonce, data, size):
    starts = enumerate(range(0, len(data) + 1, size))
    return b"".join(
        convert((nonce ^ i).to_bytes(12), data[at : at + size], b"") for i, at in starts
    )


def encrypt(key, data, context):
    cipher, nonce, commitment = _derive(key, salt := os.urandom(24), context)
    return salt + commitment + _each_chunk(cipher.encrypt, nonce, data, 16384)


def decrypt(key, data, context):
    cipher, nonce, commitment = _derive(key, data[:24], context)
    assert data[24:56] == commitment
    return _each_chunk(cipher.decrypt, nonce, data[56:], 16400)
