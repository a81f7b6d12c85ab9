"""The calls that run each AES mode here and in `cryptography`, and the limit on its speed."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from fieldwarp import aes, cobblestone
from fieldwarp._backends.cuda.aes import bulk
from fieldwarp._backends.cuda.device import CudaDevice
from fieldwarp._backends.cuda.runtime.kernel import ONE_BIT_TENSOR_CORES
from fieldwarp._backends.protocols import HostBytes
from fieldwarp._bench import limits
from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Aim, Timing

# The counters of a run share this many shared-memory accesses in the first two rounds.
SHARED_BY_COUNTERS = 27
# A multiprocessor issues four instructions in the time of one look-up, which needs 2.5 of them.
# Bitsliced warps can use the rest, and take 2.8 for the same work.
_GAIN_BY_SLICES = 1 + (4 - 2.5) / 2.8
AS_CRYPTOGRAPHY = Aim(0.9, 1)
_SECTOR = 4096

#: A peer takes the data and an output buffer, and returns the number of bytes written.
Peer = Callable[[HostBytes, HostBytes], int]


class Mode(NamedTuple):
    name: str
    #: The bar and the goal on a GPU, in GB/s.
    aim: Aim
    accesses: int
    #: Each is called with data, `out` and `device`. One is None where there is nothing to time.
    encrypt: Callable[..., Any] | None
    decrypt: Callable[..., Any] | None
    their_encrypt: Peer
    their_decrypt: Peer
    #: If true, the mode is also timed on host data that a GPU processes.
    pipelined: bool = True
    #: If true, a GPU runs bitsliced warps beside the tables on a large buffer.
    sliced: bool = True


def limit(rig: Rig, size: int, accesses: float, *, sliced: bool = False) -> Timing:
    """Return the least time for `size` bytes, at `accesses` shared-memory accesses per block."""
    if rig.is_cpu:
        return limits.memory_copy(rig, size).of(2 * size)
    by_tables = limits.shared_memory_look_ups(rig).of(accesses * size / 16)
    if sliced and isinstance(rig.device, CudaDevice) and bulk.repays(rig.device, size):
        return Timing("look-ups and logic", by_tables.seconds / _GAIN_BY_SLICES)
    return by_tables


def look_ups(key: bytes) -> int:
    return 16 * (len(key) // 4 + 6)


def gcm_accesses(rig: Rig, key: bytes) -> int:
    """Return the accesses per block of a long message. The tensor cores save some in GHASH."""
    by_matrix = (
        isinstance(rig.device, CudaDevice) and rig.device.architecture in ONE_BIT_TENSOR_CORES
    )
    return look_ups(key) - SHARED_BY_COUNTERS + (17 if by_matrix else 64)


def all_modes(rig: Rig) -> Iterator[Mode]:
    iv, long_key = rig.rng.bytes(16), rig.rng.bytes(64)
    for key, ecb_aim, ctr_aim in [
        (long_key[:16], Aim(850, 1100), Aim(980, 1250)),
        (long_key[:32], Aim(620, 800), Aim(700, 900)),
    ]:
        name, whole = f"AES-{8 * len(key)}", look_ups(key)
        ecb = partial(aes.ecb_encrypt, key), partial(aes.ecb_decrypt, key)
        yield Mode(f"{name} ECB", ecb_aim, whole, *ecb, *cipher_peers(key, modes.ECB()), False)
        ctr = partial(aes.ctr, key, iv), None, *cipher_peers(key, modes.CTR(iv))
        yield Mode(f"{name} CTR", ctr_aim, whole - SHARED_BY_COUNTERS, *ctr, len(key) == 32)
    cbc = None, partial(aes.cbc_decrypt, key, iv)
    yield Mode(
        f"{name} CBC", Aim(450, 600), whole, *cbc, *cipher_peers(key, modes.CBC(iv)), sliced=False
    )
    xts = partial(aes.xts_encrypt, long_key), partial(aes.xts_decrypt, long_key)
    yield Mode(f"{name} XTS", Aim(540, 750), whole, *xts, *_xts_peers(long_key))
    ours, nonce, accesses = aes.AESGCM(key), iv[:12], gcm_accesses(rig, key)
    gcm = partial(ours.encrypt, nonce), partial(ours.decrypt, nonce)
    yield Mode(f"{name} GCM", Aim(500, 700), accesses, *gcm, *gcm_peers(key, nonce))
    try:
        from cryptography import cobblestone as their_cobblestone
    except ImportError:  # It came with release 50, and nothing else can check this mode's results.
        return
    chunked = partial(cobblestone.encrypt, key), partial(cobblestone.decrypt, key)
    kinds = their_cobblestone.Cobblestone256Encryptor, their_cobblestone.Cobblestone256Decryptor
    encrypt, decrypt = (partial(_through, partial(kind, key, b"")) for kind in kinds)
    yield Mode(f"{name} Cobblestone", Aim(450, 700), accesses, *chunked, encrypt, decrypt)


def room(size: int) -> int:
    """Return the room for any mode's output, with the spare bytes that `cryptography` asks for."""
    return size + size // 512 + (32 << 10)


def by_peer(peer: Peer, data: HostBytes) -> HostBytes:
    out = np.empty(room(data.size), np.uint8)
    return out[: peer(data, out)]


def _through(start: Callable[[], Any], data: HostBytes, out: HostBytes) -> int:
    context = start()
    size: int = context.update_into(data.data, out.data)
    rest = context.finalize()
    out.data[size : size + len(rest)] = rest
    return size + len(rest)


def cipher_peers(key: bytes, mode: Any) -> tuple[Peer, Peer]:
    cipher = Cipher(algorithms.AES(key), mode)
    return partial(_through, cipher.encryptor), partial(_through, cipher.decryptor)


def gcm_peers(key: bytes, nonce: bytes) -> tuple[Peer, Peer]:
    gcm = AESGCM(key)
    return (
        lambda data, out: gcm.encrypt_into(nonce, data.data, None, out.data[: data.size + 16]),
        lambda data, out: gcm.decrypt_into(nonce, data.data, None, out.data[: data.size - 16]),
    )


def _xts_peers(key: bytes) -> tuple[Peer, Peer]:
    algorithm = algorithms.AES(key)

    def convert(start: Callable[[Any], Any], data: HostBytes, out: HostBytes) -> int:
        source, target = data.data, out.data
        for number, at in enumerate(range(0, data.size, _SECTOR)):
            cipher = Cipher(algorithm, modes.XTS(number.to_bytes(16, "little")))
            start(cipher).update_into(source[at : at + _SECTOR], target[at:])
        return data.size

    return partial(convert, Cipher.encryptor), partial(convert, Cipher.decryptor)
