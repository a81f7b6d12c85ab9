"""ECB, CTR and XTS, in which any part of the data can be worked on by itself."""

import hmac
from operator import index
from typing import Any

from fieldwarp._arrays.secrets import is_in_a_graph
from fieldwarp._backends.protocols.aes import BLOCK
from fieldwarp._backends.streams import not_captured
from fieldwarp._calls import host_bytes
from fieldwarp._calls.operators import operator
from fieldwarp.aes._arguments import (
    are_on_the_card,
    checked_block,
    checked_key,
    not_negative,
)
from fieldwarp.aes._raw_operations import (
    CTR,
    CTR_ON_CARD,
    ECB,
    ECB_ON_CARD,
    XTS,
    XTS_ON_CARD,
    xts_key,
)

# IEEE 1619 allows 2^20 blocks.
_LONGEST_SECTOR = BLOCK << 20


@operator("aes_ecb_encrypt", ECB, secret="key")
def ecb_encrypt(key: Any, data: Any, *, out: Any = None, device: str | None = None) -> Any:
    """Encrypt whole 16-byte blocks, each by itself. Equal blocks give equal cipher text.

    >>> fw.aes.ecb_encrypt(bytes(16), bytes(16)).hex()
    '66e94bd4ef8a2c3b884cfa59ca342b2e'
    """
    if type(key) is not bytes and are_on_the_card(device, data, key):
        return ECB_ON_CARD.call((data, key), out, None, (False,))
    return ECB.call((data,), out, device, (checked_key(key), False))


@operator("aes_ecb_decrypt", ECB, secret="key")
def ecb_decrypt(key: Any, data: Any, *, out: Any = None, device: str | None = None) -> Any:
    """Undo `ecb_encrypt`."""
    if type(key) is not bytes and are_on_the_card(device, data, key):
        return ECB_ON_CARD.call((data, key), out, None, (True,))
    return ECB.call((data,), out, device, (checked_key(key), True))


@operator("aes_ctr", CTR, secret="key")
def ctr(
    key: Any,
    counter: Any,
    data: Any,
    *,
    offset: int = 0,
    out: Any = None,
    device: str | None = None,
) -> Any:
    """Encrypt or decrypt any number of bytes in counter mode.

    `counter` is the first counter block: 16 bytes, counted up as one big-endian number that wraps
    at 2^128. `data` starts `offset` bytes into the stream. Under one key, no counter block may
    ever serve two different messages.

    >>> key, counter = os.urandom(32), os.urandom(16)
    >>> encrypted = fw.aes.ctr(key, counter, b"any number of bytes")
    >>> fw.aes.ctr(key, counter, encrypted[14:], offset=14)
    b'bytes'
    """
    if type(key) is not bytes and are_on_the_card(device, data, key, counter):
        options = (not_negative(offset, "the offset"),)
        return CTR_ON_CARD.call((data, key, counter), out, None, options)
    first = int.from_bytes(checked_block(counter, "the counter"))
    return CTR.call(
        (data,), out, device, (checked_key(key), first, not_negative(offset, "the offset"))
    )


@operator("aes_xts_encrypt", XTS, secret="key", is_captured=False)
def xts_encrypt(
    key: Any,
    data: Any,
    *,
    sector_size: int = 4096,
    first_sector: int = 0,
    out: Any = None,
    device: str | None = None,
) -> Any:
    """Encrypt a disk's sectors (IEEE 1619), each with its number as a little-endian tweak.

    `key` is 32 or 64 bytes, in halves that differ. A sector is 16 bytes to 16 MiB, and the last may
    be shorter than the others. One that ends in a partial block uses cipher-text stealing.

    >>> key = os.urandom(64)
    >>> disk = fw.aes.xts_encrypt(key, b"a" * 512 + b"the second sector", sector_size=512)
    >>> fw.aes.xts_decrypt(key, disk[512:], sector_size=512, first_sector=1)
    b'the second sector'
    """
    if type(key) is not bytes and is_in_a_graph(key):
        raise not_captured("an XTS key with equal halves must raise an error")
    return XTS.call((data,), out, device, _xts_options(key, sector_size, first_sector, False))


@operator("aes_xts_decrypt", XTS, secret="key")
def xts_decrypt(
    key: Any,
    data: Any,
    *,
    sector_size: int = 4096,
    first_sector: int = 0,
    out: Any = None,
    device: str | None = None,
) -> Any:
    """Undo `xts_encrypt`. The key's halves may be equal here, as other programs have allowed."""
    if type(key) is not bytes and are_on_the_card(device, data, key):
        return XTS_ON_CARD.call(
            (data, key), out, None, (*_sectors(sector_size, first_sector), True)
        )
    return XTS.call((data,), out, device, _xts_options(key, sector_size, first_sector, True))


def _xts_options(key: Any, size: int, first: int, decrypt: bool) -> tuple[bytes, int, int, bool]:
    key = xts_key(key if type(key) is bytes else host_bytes(key, "the key"))
    if not decrypt and hmac.compare_digest(key[: len(key) // 2], key[len(key) // 2 :]):
        raise ValueError("the two halves of an XTS key must differ")
    size, first = _sectors(size, first)
    return key, size, first, decrypt


def _sectors(size: int, first: int) -> tuple[int, int]:
    if not BLOCK <= (size := index(size)) <= _LONGEST_SECTOR:
        raise ValueError(f"a sector must be {BLOCK} to {_LONGEST_SECTOR} bytes, not {size}")
    return size, not_negative(first, "the first sector")
