"""AES beside `cryptography`, which also checks every byte."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from fieldwarp import aes
from fieldwarp._backends.protocols import Array, HostBytes
from fieldwarp._bench import limits
from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Row, Scale

_GPU_BARS = {128: {"ECB": 740, "CTR": 820}, 256: {"ECB": 540, "CTR": 580}}
_MOST_PEER_BYTES = 64 << 20
# The look-ups of the first two rounds that CTR's kernel shares between blocks.
_SHARED_IN_CTR = 27


def rows(rig: Rig) -> Iterator[Row]:
    on_device = rig.random((rig.choose(gpu=1 << 30, cpu=_MOST_PEER_BYTES, quick=1 << 20),))
    data = rig.device.download(on_device)
    for bits in _GPU_BARS:
        for mode in ("ECB encrypt", "ECB decrypt", "CTR"):
            yield _row(rig, bits, mode, data, on_device)


def _row(rig: Rig, bits: int, mode: str, data: HostBytes, on_device: Array) -> Row:
    work, scale = f"AES-{bits} {mode}, {data.size >> 20} MiB", Scale("GB/s", data.size)
    key, counter = rig.rng.bytes(bits // 8), rig.rng.bytes(16)
    ours: Any = {
        "ECB encrypt": partial(aes.ecb_encrypt, key),
        "ECB decrypt": partial(aes.ecb_decrypt, key),
        "CTR": partial(aes.ctr, key, counter),
    }[mode]
    out = rig.zeros(data.shape)
    seconds, _ = rig.time(lambda: ours(on_device, out=out))

    cipher = Cipher(algorithms.AES(key), modes.CTR(counter) if mode == "CTR" else modes.ECB())
    theirs = cipher.decryptor if mode == "ECB decrypt" else cipher.encryptor
    expected = np.empty(data.size + 16, np.uint8)
    theirs().update_into(data.data, expected.data)
    rig.require(np.array_equal(rig.device.download(out), expected[: data.size]), work)

    def time_peer() -> float:
        part = data[:_MOST_PEER_BYTES].data
        return (
            rig.time(lambda: theirs().update_into(part, expected.data))[0] * data.size / len(part)
        )

    if rig.is_cpu:
        limit = limits.memory_copy(rig, data.size).of(2 * data.size)
    else:
        look_ups = 16 * (bits // 32 + 6) - _SHARED_IN_CTR * (mode == "CTR")
        limit = limits.shared_memory_look_ups(rig).of(look_ups * data.size / 16)
    peers = rig.peer("cryptography", time_peer)
    bar = rig.bar(scale, peers, gpu=_GPU_BARS[bits][mode[:3]], times_peer=0.9)
    return Row(work, rig.name, scale, seconds, limit, peers, bar)
