"""AES-128, -192 and -256 as raw modes. Neither mode detects a change to the cipher text.

`data` is `bytes` or an array of any dtype, taken as its bytes in row-major order. The result is of
the same kind and on the same device: uint8, in the input's shape with the last axis counted in
bytes. `out` receives it instead, and may be `data` itself. `device` names where the work is done,
which by default is where the data lives.
"""

import operator
from typing import Any

from fieldwarp._arrays import Place, host_bytes, transform_bytes
from fieldwarp._backends.protocols import Array, Device

__all__ = ["ctr", "ecb_decrypt", "ecb_encrypt"]

_BLOCK = 16


def ecb_encrypt(key: Any, data: Any, *, out: Any = None, device: str | None = None) -> Any:
    """Encrypt whole 16-byte blocks, each by itself. Equal blocks give equal cipher text."""
    return _ecb(key, data, out, device, decrypt=False)


def ecb_decrypt(key: Any, data: Any, *, out: Any = None, device: str | None = None) -> Any:
    """Undo `ecb_encrypt`."""
    return _ecb(key, data, out, device, decrypt=True)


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
    """
    key = _checked_key(key)
    block = host_bytes(counter, "the counter")
    if len(block) != _BLOCK:
        raise ValueError(f"the counter block must be {_BLOCK} bytes, not {len(block)}")
    blocks, skip = divmod(operator.index(offset), _BLOCK)
    if blocks < 0:
        raise ValueError(f"the offset must not be negative, but is {offset}")
    first = (int.from_bytes(block, "big") + blocks) % 2**128

    def kernel(worker: Device, target: Array, source: Array) -> None:
        worker.aes.ctr(target, source, key, first, skip)

    return transform_bytes(kernel, data, "data", out=out, device=device)


def _ecb(key: Any, data: Any, out: Any, device: str | None, *, decrypt: bool) -> Any:
    key = _checked_key(key)

    def kernel(worker: Device, target: Array, source: Array) -> None:
        worker.aes.ecb(target, source, key, decrypt)

    return transform_bytes(kernel, data, "data", out=out, device=device, check=_whole_blocks)


def _checked_key(key: Any) -> bytes:
    raw = host_bytes(key, "the key")
    if len(raw) not in (16, 24, 32):
        raise ValueError(f"an AES key must be 16, 24 or 32 bytes, not {len(raw)}")
    return raw


def _whole_blocks(_: Place, view: Array) -> None:
    size = view.size
    if size % _BLOCK:
        raise ValueError(f"ECB takes whole {_BLOCK}-byte blocks, but the data has {size} bytes")
