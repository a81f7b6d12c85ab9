"""ECB, CTR and XTS, in which any part of the data can be worked on by itself."""

import hmac
import operator
from functools import partial
from typing import Any

from fieldwarp._backends import costs
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.aes import BLOCK
from fieldwarp._calls import Call, Cost, Operation, host_bytes
from fieldwarp._calls.operands import MESSAGE
from fieldwarp._calls.results import Transformed, size_of
from fieldwarp._calls.sharing import by_bytes
from fieldwarp._untraced import untraced
from fieldwarp.aes._arguments import checked_block, checked_key, not_negative

# IEEE 1619 allows 2^20 blocks.
_LONGEST_SECTOR = BLOCK << 20


@untraced
def ecb_encrypt(key: Any, data: Any, *, out: Any = None, device: str | None = None) -> Any:
    """Encrypt whole 16-byte blocks, each by itself. Equal blocks give equal cipher text.

    >>> fw.aes.ecb_encrypt(bytes(16), bytes(16)).hex()
    '66e94bd4ef8a2c3b884cfa59ca342b2e'
    """
    return _ECB.call((data,), out, device, (checked_key(key), False))


@untraced
def ecb_decrypt(key: Any, data: Any, *, out: Any = None, device: str | None = None) -> Any:
    """Undo `ecb_encrypt`."""
    return _ECB.call((data,), out, device, (checked_key(key), True))


@untraced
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
    first = int.from_bytes(checked_block(counter, "the counter"))
    return _CTR.call(
        (data,), out, device, (checked_key(key), first, not_negative(offset, "the offset"))
    )


@untraced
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
    return _XTS.call((data,), out, device, _xts_options(key, sector_size, first_sector, False))


@untraced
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
    return _XTS.call((data,), out, device, _xts_options(key, sector_size, first_sector, True))


def _xts_options(key: Any, size: int, first: int, decrypt: bool) -> tuple[bytes, int, int, bool]:
    key, size = host_bytes(key, "the key"), operator.index(size)
    first = not_negative(first, "the first sector")
    if len(key) not in (32, 64):
        raise ValueError(f"an XTS key must be 32 or 64 bytes, not {len(key)}")
    if not decrypt and hmac.compare_digest(key[: len(key) // 2], key[len(key) // 2 :]):
        raise ValueError("the two halves of an XTS key must differ")
    if not BLOCK <= size <= _LONGEST_SECTOR:
        raise ValueError(f"a sector must be {BLOCK} to {_LONGEST_SECTOR} bytes, not {size}")
    return key, size, first, decrypt


def _check_ecb(data: Array, *_: Any) -> None:
    if (size := size_of(data)) % BLOCK:
        raise ValueError(f"ECB takes whole {BLOCK}-byte blocks, but the data has {size} bytes")


def _check_xts(data: Array, _: bytes, size: int, first: int, __: bool) -> None:
    if 0 < (rest := size_of(data) % size) < BLOCK:
        raise ValueError(f"XTS needs {BLOCK} bytes in each sector, but the last has {rest}")
    if first + (size_of(data) - 1) // size >= 2**128:
        raise ValueError("the sectors' numbers must stay below 2^128")


# Each kernel's last argument is how many bytes of the data come before its part.


def _ecb(call: Call, out: Array, data: Array, key: bytes, decrypt: bool, _: int = 0) -> None:
    call.worker.aes.ecb(out, data, key, decrypt)


def add_keystream(
    call: Call, out: Array, data: Array | None, key: bytes, first: int, offset: int, start: int = 0
) -> None:
    """Add the stream from counter `first`, `offset` bytes into it. Without data, write it."""
    blocks, skip = divmod(offset + start, BLOCK)
    call.worker.aes.ctr(out, data, key, (first + blocks) % 2**128, skip)


def _xts(
    call: Call,
    out: Array,
    data: Array,
    key: bytes,
    size: int,
    first: int,
    decrypt: bool,
    start: int = 0,
) -> None:
    call.worker.aes.xts(out, data, key, first + start // size, size, decrypt)


_mode = partial(Operation, {"data": MESSAGE}, Transformed(), Cost(costs.AES_BYTE))
_ECB = _mode(_ecb, _check_ecb, partial(by_bytes, unit=BLOCK))
_CTR = _mode(add_keystream, None, partial(by_bytes, unit=BLOCK))
_XTS = _mode(_xts, _check_xts, lambda call, work: by_bytes(call, work, unit=work.options[1]))
