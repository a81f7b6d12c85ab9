"""The GPU's kernels that read a key, and a counter or an IV, from the card's memory."""

import numpy as np
import oracles
import pytest

from fieldwarp import _backends
from fieldwarp._backends.protocols.aes import GcmBatch
from fieldwarp._backends.protocols.spans import Spans


class Card:
    def __init__(self):
        self.gpu = _backends.gpu()

    def put(self, data):
        return self.gpu.upload(np.frombuffer(data, np.uint8))

    def run(self, kernel, data, *arguments):
        out = self.gpu.empty((len(data),))
        on_card = (self.put(x) if type(x) is bytes else x for x in (data, *arguments))
        getattr(self.gpu.aes, kernel)(out, *on_card)
        return self.gpu.download(out).tobytes()


@pytest.fixture(params=["emulated", "cuda"])
def card(request):
    request.getfixturevalue("gpu" if request.param == "cuda" else "emulated_gpu")
    with _backends.gpu().activate():
        yield Card()


@pytest.mark.parametrize("size", [16, 24, 32])
def test_ecb_and_cbc(card, rng, size):
    key, iv, plain = rng.bytes(size), rng.bytes(16), rng.bytes(16 * 2100)
    assert card.run("ecb", plain, key, False) == oracles.aes_ecb(key, plain)
    assert card.run("ecb", oracles.aes_ecb(key, plain), key, True) == plain
    assert card.run("cbc_one", plain, key, iv, False) == oracles.aes_cbc(key, iv, plain)
    assert card.run("cbc_one", oracles.aes_cbc(key, iv, plain), key, iv, True) == plain


@pytest.mark.parametrize("first", [0, 255, 2**32 - 3, 2**64 - 300, 2**128 - 5, 0x1234 << 100 | 77])
def test_ctr_carries_into_every_byte_of_the_counter(card, rng, first):
    key, counter, plain = rng.bytes(32), first.to_bytes(16), rng.bytes(9001)
    for offset in 0, 15, 4099, 2**70 + 21:
        later, skip = ((first + offset // 16) % 2**128).to_bytes(16), offset % 16
        expected = oracles.aes_ctr(key, later, bytes(skip) + plain)[skip:]
        assert card.run("ctr_of_arrays", plain, key, counter, offset) == expected


@pytest.mark.parametrize("sector", [16, 520, 4096])
def test_xts(card, rng, sector):
    key, plain = rng.bytes(64), rng.bytes(sector * 11)
    assert card.run("xts", oracles.aes_xts(key, plain, sector, 7), key, 7, sector, True) == plain


@pytest.mark.parametrize("size", [100, 9000])
def test_gcm_with_one_key_for_a_batch(card, rng, size):
    key, nonces, plain = rng.bytes(16), [rng.bytes(12), rng.bytes(12)], rng.bytes(size)
    sealed = b"".join(oracles.aes_gcm(key, nonce, plain) for nonce in nonces)
    out, valid = card.gpu.empty((2, size)), card.gpu.empty((2, 1))
    inputs = (sealed, 2), (key, 1), (b"".join(nonces), 2)
    rows = [Spans(card.put(data).reshape(count, -1)) for data, count in inputs]
    card.gpu.aes.gcm(GcmBatch(Spans(out), *rows, Spans(card.gpu.empty((1, 0)))), valid, False)
    assert card.gpu.download(out).tobytes() == 2 * plain
    assert card.gpu.download(valid).all()
