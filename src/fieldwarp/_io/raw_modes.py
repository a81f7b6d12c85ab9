"""Cipher text as `openssl enc -K -iv` writes it: no header, and PKCS#7 padding in ECB.

Each function turns pieces of any length into pieces, and holds no more than a few at a time.
"""

from collections.abc import Iterable, Iterator

from cryptography.hazmat.primitives.padding import PKCS7

from fieldwarp import aes

_BLOCK = 16
_PADDING = PKCS7(8 * _BLOCK)


def ctr(key: bytes, iv: bytes, pieces: Iterable[bytes], device: str) -> Iterator[bytes]:
    offset = 0
    for piece in pieces:
        yield aes.ctr(key, iv, piece, offset=offset, device=device)
        offset += len(piece)


def ecb_encrypt(key: bytes, pieces: Iterable[bytes], device: str) -> Iterator[bytes]:
    rest = b""
    for piece in pieces:
        blocks, rest = _split_blocks(rest + piece)
        yield aes.ecb_encrypt(key, blocks, device=device)
    padder = _PADDING.padder()
    yield aes.ecb_encrypt(key, padder.update(rest) + padder.finalize(), device=device)


def ecb_decrypt(key: bytes, pieces: Iterable[bytes], device: str) -> Iterator[bytes]:
    rest = held = b""
    for piece in pieces:
        blocks, rest = _split_blocks(rest + piece)
        if blocks:
            yield held
            held = aes.ecb_decrypt(key, blocks, device=device)
    if rest or not held:
        raise ValueError(
            "the input is truncated or not ECB cipher text,"
            f" which is one or more whole blocks of {_BLOCK} bytes"
        )
    unpadder = _PADDING.unpadder()
    try:
        last = unpadder.update(held) + unpadder.finalize()
    except ValueError:
        raise ValueError(
            "bad padding: the key is wrong, or the input is damaged, truncated or not ECB"
        ) from None
    yield last


def _split_blocks(data: bytes) -> tuple[bytes, bytes]:
    whole = len(data) - len(data) % _BLOCK
    return data[:whole], data[whole:]
