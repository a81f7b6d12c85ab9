import numpy as np
import oracles
import pytest

from fieldwarp import aes
from fieldwarp._backends.cpu.aes import VARIANTS

KEY = bytes(range(16))
KEY_BITS = pytest.mark.parametrize("bits", [128, 192, 256])


@KEY_BITS
def test_nist_ecb_vectors(device, bits):
    for family in ("GFSbox", "KeySbox", "MMT", "VarKey", "VarTxt"):
        for case in oracles.nist_cases(f"ECB/ECB{family}{bits}.rsp"):
            key, plain, cipher = case["KEY"], case["PLAINTEXT"], case["CIPHERTEXT"]
            assert aes.ecb_encrypt(key, plain, device=device) == cipher
            assert aes.ecb_decrypt(key, cipher, device=device) == plain


@KEY_BITS
def test_rfc_3686_ctr_vectors(device, bits):
    for case in oracles.nist_cases(f"CTR/aes-{bits}-ctr.txt"):
        result = aes.ctr(case["KEY"], case["IV"], case["PLAINTEXT"], device=device)
        assert result == case["CIPHERTEXT"]


@KEY_BITS
def test_ecb_on_awkward_sizes(device, bits, rng):
    for blocks in (0, 1, 2, 31, 33, 1023, 1025, 4099):
        key, plain = rng.bytes(bits // 8), rng.bytes(16 * blocks)
        cipher = oracles.aes_ecb(key, plain)
        assert aes.ecb_encrypt(key, plain, device=device) == cipher
        assert aes.ecb_decrypt(key, cipher, device=device) == plain


@KEY_BITS
def test_ctr_on_awkward_sizes_and_offsets(device, bits, rng):
    for size in (0, 1, 15, 16, 17, 4095, 4097, 300_001):
        for offset in (0, 1, 15, 16, 4099):
            key, counter, data = rng.bytes(bits // 8), rng.bytes(16), rng.bytes(size)
            expected = oracles.aes_ctr(key, counter, bytes(offset) + data)[offset:]
            assert aes.ctr(key, counter, data, offset=offset, device=device) == expected


@KEY_BITS
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_long_stream_from_every_last_byte_of_the_counter(variant, bits, rng, monkeypatch):
    monkeypatch.setenv("FIELDWARP_CPU_AES", variant)
    key, data = rng.bytes(bits // 8), rng.bytes(30_001)
    for last in range(256):
        counter = rng.bytes(12) + (2 ** (16 + last % 3 * 8) - 1280 + last).to_bytes(4)
        assert aes.ctr(key, counter, data) == oracles.aes_ctr(key, counter, data)


@pytest.mark.parametrize("carry_bit", [8, 16, 32, 64, 96, 128])
def test_ctr_carries_through_all_128_bits(device, carry_bit, rng):
    counter, data = (2**carry_bit - 3).to_bytes(16, "big"), rng.bytes(9000)
    assert aes.ctr(KEY, counter, data, device=device) == oracles.aes_ctr(KEY, counter, data)


def test_ctr_known_streams(device):
    def stream(counter, size, offset=0):
        block = counter.to_bytes(16, "big")
        return aes.ctr(KEY, block, bytes(size), offset=offset, device=device).hex()

    assert stream(0, 4) == "c6a13b37"
    assert stream(2, 18).endswith("b9ad")
    assert stream(0, 16, offset=2**31) == "97249d333cbc235758ad2f27379348d0"
    assert stream(5, 16, offset=16 * 2**70) == oracles.aes_ecb(KEY, (2**70 + 5).to_bytes(16)).hex()


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize("in_place", [False, True])
def test_threads_agree_with_one_stream(monkeypatch, rng, in_place, threads):
    monkeypatch.setenv("FIELDWARP_THREADS", threads)
    plain, counter = rng.bytes((5 << 20) + 48), b"\xff" * 14 + bytes(2)
    data = bytearray(plain)
    result = aes.ctr(KEY, counter, data, offset=7, out=data if in_place else None)
    assert result == oracles.aes_ctr(KEY, counter, bytes(7) + plain)[7:]
    data = bytearray(plain)
    assert aes.ecb_encrypt(KEY, data, out=data if in_place else None) == oracles.aes_ecb(KEY, plain)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda **on: aes.ecb_encrypt(bytes(15), bytes(16), **on), ValueError, "32 bytes, not 15"),
        (lambda **on: aes.ctr(b"", bytes(16), b"", **on), ValueError, "32 bytes, not 0"),
        (lambda **on: aes.ecb_encrypt("0" * 32, bytes(16), **on), TypeError, "key must be bytes"),
        (lambda **on: aes.ecb_decrypt(KEY, bytes(17), **on), ValueError, "blocks.* 17 bytes"),
        (lambda **on: aes.ecb_encrypt(KEY, "text", **on), TypeError, "data must be bytes.* str"),
        (lambda **on: aes.ecb_encrypt(KEY, np.array([None]), **on), TypeError, "dtype object"),
        (lambda **on: aes.ctr(KEY, bytes(12), b"x", **on), ValueError, "16 bytes, not 12"),
        (lambda **on: aes.ctr(KEY, 0, b"x", **on), TypeError, "counter must be bytes"),
        (lambda **on: aes.ctr(KEY, KEY, b"x", offset=-1, **on), ValueError, "negative"),
        (lambda **on: aes.ctr(KEY, KEY, b"x", offset=1.0, **on), TypeError, "integer"),
    ],
)
def test_bad_arguments(device, call, error, message):
    with pytest.raises(error, match=message):
        call(device=device)
