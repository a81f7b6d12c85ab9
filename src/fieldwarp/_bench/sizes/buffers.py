"""AES and Reed-Solomon into a given output. The checks cover samples of it, and GCM's tag."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from fieldwarp import aes
from fieldwarp._backends.protocols import Array
from fieldwarp._bench import erasure, limits, peers
from fieldwarp._bench.aes.modes import SHARED_BY_COUNTERS, gcm_accesses, limit, look_ups
from fieldwarp._bench.erasure import CODE, parity_by_tables
from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Timing
from fieldwarp._bench.sizes.series import Case, Series, steps

_BLOCK = _TAG = 16
_WINDOW, _WINDOWS, _COLUMNS, _PIECE = 4096, 64, 4096, 16 << 20


def _into(function: Callable[..., Any], *leading: bytes) -> Callable[..., Any]:
    """Return a `Case.bind` for a function that takes these arguments before its data."""
    return lambda data, out, device: partial(function, *leading, data, out=out, device=device)


def _ctr(rig: Rig, size: int) -> Case:
    key, counter, plain = rig.rng.bytes(32), rig.rng.bytes(_BLOCK), rig.random((size,))

    def peer() -> Any:
        data, out = plain.data, rig.zeros((size + _BLOCK,)).data
        algorithm, mode = algorithms.AES(key), modes.CTR(counter)
        return nullcontext(lambda: Cipher(algorithm, mode).encryptor().update_into(data, out))

    is_right = partial(_is_in_counter_mode, rig, key, counter, plain)
    return Case([plain], _into(aes.ctr, key, counter), is_right, {"cryptography": peer}, [(size,)])


def _gcm(rig: Rig, size: int) -> Case:
    key, nonce, plain = rig.rng.bytes(32), rig.rng.bytes(12), rig.random((size,))

    def peer() -> Any:
        out = rig.zeros((size + _TAG,))
        return nullcontext(partial(AESGCM(key).encrypt_into, nonce, plain.data, None, out.data))

    def is_right(sealed: Array) -> bool:
        text, first_counter = sealed[:size], nonce + (2).to_bytes(4)
        has_tag = _tag(rig, key, nonce, plain) == rig.device.download(sealed[size:]).tobytes()
        return has_tag and _is_in_counter_mode(rig, key, first_counter, plain, text)

    bind = _into(aes.AESGCM(key).encrypt, nonce)
    return Case([plain], bind, is_right, {"cryptography": peer}, [(size + _TAG,)])


def _is_in_counter_mode(rig: Rig, key: bytes, counter: bytes, plain: Array, text: Array) -> bool:
    def agrees_before(stop: int) -> bool:
        part = slice(max(stop - _WINDOW, 0), stop)
        block = (int.from_bytes(counter) + part.start // _BLOCK).to_bytes(_BLOCK)
        cipher = Cipher(algorithms.AES(key), modes.CTR(block)).encryptor()
        given, made = (rig.device.download(each[part]).tobytes() for each in (plain, text))
        return cipher.update(given) == made

    return all(map(agrees_before, range(plain.size, 0, -max(plain.size // _WINDOWS, _WINDOW))))


def _tag(rig: Rig, key: bytes, nonce: bytes, plain: Array) -> bytes:
    cipher = Cipher(algorithms.AES(key), modes.GCM(nonce)).encryptor()
    scratch = bytearray(min(plain.size, _PIECE) + _BLOCK)
    for start in range(0, plain.size, _PIECE):
        cipher.update_into(rig.pinned(plain[start : start + _PIECE]).data, scratch)
    cipher.finalize()
    return cipher.tag


def _reed_solomon(rig: Rig, size: int) -> Case:
    length = size // CODE.data_shards
    data, shape = rig.random((CODE.data_shards, length)), (CODE.parity_shards, length)
    some = np.s_[:, :: -(length // _COLUMNS | 1)]

    def is_right(parity: Array) -> bool:
        return not (parity[some] ^ parity_by_tables(rig, data[some].copy())).max()

    @contextmanager
    def peer() -> Iterator[Callable[[], object]]:
        out = rig.zeros(shape)  # ISA-L holds only its address.
        yield peers.isal(list(data), out)

    return Case([data], _into(CODE.encode), is_right, {"ISA-L": peer}, [shape])


def _aes_limit(is_gcm: bool, rig: Rig, size: int) -> Timing:
    if rig.is_cpu:
        return limits.memory_traffic(rig, 2 * size)
    key = bytes(32)
    accesses = gcm_accesses(rig, key) if is_gcm else look_ups(key) - SHARED_BY_COUNTERS
    return limit(rig, size, accesses, sliced=True)


def _stripe_limit(rig: Rig, size: int) -> Timing:
    return erasure.limit(rig, size // CODE.data_shards)


def _series(name: str, sizes: list[int], case: Any, bound: Any, *, pinned: bool) -> Series:
    return Series(name, "bytes", sizes, case, "GB/s", float, int, bound, pinned)


_MESSAGES, _STRIPES = [*steps(64, 8, 1 << 30), 10 << 30], steps(640, 8, 10 << 30)
SERIES = [
    _series("AES-256 CTR", _MESSAGES, _ctr, partial(_aes_limit, False), pinned=True),
    _series("AES-256 GCM", _MESSAGES, _gcm, partial(_aes_limit, True), pinned=True),
    _series("Reed-Solomon 10+4", _STRIPES, _reed_solomon, _stripe_limit, pinned=False),
]
