"""AES on the CPU: OpenSSL, through `cryptography`, on threads."""

from typing import TYPE_CHECKING

import numpy as np

from fieldwarp._backends.cpu.threads import split
from fieldwarp._backends.protocols import HostBytes

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers import CipherContext

_BLOCK = 16
_SECONDS_PER_BYTE = 0.2e-9
# `cryptography` refuses to work in place. Pieces of this size are copied aside within the cache.
_IN_PLACE_PIECE = 128 << 10


class CpuAes:
    def ecb(self, out: HostBytes, data: HostBytes, key: bytes, decrypt: bool) -> None:
        def job(part: slice) -> None:
            _run(_context(key, None, decrypt), out[part], data[part])

        split(job, data.size, multiple=_BLOCK, seconds=data.size * _SECONDS_PER_BYTE)

    def ctr(self, out: HostBytes, data: HostBytes, key: bytes, counter: int, skip: int) -> None:
        def job(part: slice) -> None:
            context = _context(key, (counter + part.start // _BLOCK) % 2**128, False)
            context.update(bytes(skip))
            _run(context, out[part], data[part])

        split(job, data.size, multiple=_BLOCK, seconds=data.size * _SECONDS_PER_BYTE)


def _context(key: bytes, counter: int | None, decrypt: bool) -> "CipherContext":
    """CTR from the counter, or ECB without one."""
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    mode = modes.ECB() if counter is None else modes.CTR(counter.to_bytes(_BLOCK, "big"))
    cipher = Cipher(algorithms.AES(key), mode)
    return cipher.decryptor() if decrypt else cipher.encryptor()


def _run(context: "CipherContext", out: HostBytes, data: HostBytes) -> None:
    # In ECB, `update_into` wants a spare block of room, so the last block goes by `update`.
    body = max(data.size - _BLOCK, 0)
    if np.may_share_memory(out, data):
        for start in range(0, body, _IN_PLACE_PIECE):
            piece = data[start : min(start + _IN_PLACE_PIECE, body)].tobytes()
            context.update_into(piece, out[start:].data)
    elif body:
        context.update_into(data[:body].data, out.data)
    out.data[body:] = context.update(data[body:].data)
