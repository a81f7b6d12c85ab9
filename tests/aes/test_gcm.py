import pickle

import cryptography.exceptions
import numpy as np
import oracles
import pytest

from fieldwarp import aes
from fieldwarp._backends.cpu.aes import VARIANTS
from fieldwarp._backends.cuda.aes import gcm as gpu_gcm
from fieldwarp._backends.cuda.aes import launcher

KEY, NONCE = bytes(range(16)), bytes(12)
GCM = aes.AESGCM(KEY)


def both_ways(route, key, nonce, plain, associated=None):
    gcm, sealed = aes.AESGCM(key), oracles.aes_gcm(key, nonce, plain, associated)
    assert (
        route.bytes(gcm.encrypt(nonce, route.put(plain), associated, device=route.device)) == sealed
    )
    assert (
        route.bytes(gcm.decrypt(nonce, route.put(sealed), associated, device=route.device)) == plain
    )


@pytest.mark.parametrize("bits", [128, 192, 256])
def test_nist_vectors(route, bits):
    """All with nonces of 8 bytes or more. A shortened tag must be the start of ours."""
    files = (f"GCM/gcm{kind}{bits}.rsp" for kind in ("EncryptExtIV", "Decrypt"))
    cases = [case for file in files for case in oracles.nist_cases(file) if len(case["IV"]) >= 8]
    whole = [case for case in cases if len(case["Tag"]) == 16]
    genuine = [case for case in cases if "FAIL" not in case]
    assert (len(cases), len(whole)) == (10_500, 1500)

    def run(method, some, messages):
        keys, nonces, associated = ([case[name] for case in some] for name in ("Key", "IV", "AAD"))
        return method(aes.AESGCM(keys), nonces, messages, associated, device=route.device)

    sealed = run(aes.AESGCM.encrypt_batch, genuine, [case["PT"] for case in genuine])
    assert all(ours.startswith(c["CT"] + c["Tag"]) for ours, c in zip(sealed, genuine, strict=True))
    opened, valid = run(aes.AESGCM.decrypt_batch, whole, [c["CT"] + c["Tag"] for c in whole])
    assert opened == [case.get("PT") for case in whole]
    assert valid.tolist() == ["FAIL" not in case for case in whole]
    for case in genuine[::211]:
        both_ways(route, case["Key"], case["IV"], case["PT"], case["AAD"])


@pytest.mark.usefixtures("each_partition")
def test_awkward_sizes(route, rng):
    sizes = (0, 1, 15, 16, 17, 127, 129, 511, 513, 1024, 1025, 4095, 4097, 33_333, 140_001)
    for index, size in enumerate(sizes):
        key, nonce = rng.bytes(16 + index % 3 * 8), rng.bytes([12, 8, 12, 16, 128][index % 5])
        both_ways(route, key, nonce, rng.bytes(size), rng.bytes(sizes[index * 7 % len(sizes)]))


@pytest.mark.usefixtures("each_partition")
@pytest.mark.parametrize("before", [1, 3, 300, 1500])
def test_the_counter_wraps_in_its_last_32_bits(route, before, rng):
    counter = 2**127 + 2**64 - before
    nonce = oracles.nonce_for_counter(KEY, counter)
    after_wrap = oracles.aes_gcm(KEY, nonce, bytes(16 * before))[16 * before - 16 : -16]
    assert after_wrap == oracles.aes_ecb(KEY, (counter >> 32 << 32).to_bytes(16))
    for size in (100, 30_000):
        both_ways(route, KEY, nonce, rng.bytes(size))


@pytest.mark.parametrize("label", ["emulated resident", "cuda resident"])
def test_hashing_on_the_tensor_cores(route_of, label, rng, monkeypatch):
    monkeypatch.setattr(gpu_gcm, "_LEAST_FOR_MATRIX", 0)
    monkeypatch.setattr(gpu_gcm, "_LEAST_SEGMENT_FOR_MATRIX", 0)
    monkeypatch.setattr(launcher, "_SEGMENT_UNIT", 20 << 10)
    route = route_of(label)
    for size, associated in (1025, 0), (8191, 17), (8193, 9000), (45_001, 0):
        both_ways(route, rng.bytes(32), NONCE, rng.bytes(size), rng.bytes(associated))


@pytest.mark.parametrize("variant", VARIANTS)
def test_messages_of_many_periods_of_the_counter_s_last_byte(route_of, variant, rng):
    route = route_of(f"cpu {variant}")
    for index, size in enumerate([*range(12_000, 17_000, 127), (1 << 20) + 8192]):
        key, nonce, plain = rng.bytes(16 + index % 3 * 8), rng.bytes(12), rng.bytes(size)
        both_ways(route, key, nonce, plain, b"associated")
        text = bytearray(oracles.aes_gcm(key, nonce, plain))
        assert aes.AESGCM(key).decrypt(nonce, text, out=memoryview(text)[:size]) == plain


@pytest.mark.parametrize("threads", ["1", "2"])
def test_a_long_message_whole_and_in_parts(route_of, threads, rng, monkeypatch):
    monkeypatch.setenv("FIELDWARP_THREADS", threads)
    both_ways(route_of("cpu"), KEY, NONCE, rng.bytes((5 << 20) + 3), b"associated")


def test_a_nonce_of_16_bytes(route):
    for data in (b"abc", bytearray(b"abc")):
        sealed = GCM.encrypt(bytes(16), data, device=route.device)
        assert sealed.hex() == "6174189b647024717f548d631cd6a26f60db7d"


@pytest.mark.usefixtures("each_partition")
@pytest.mark.parametrize("size", [40, 25_000])
def test_any_change_is_refused_and_leaves_zeros(route, size, rng):
    associated = rng.bytes(20)
    sealed = oracles.aes_gcm(KEY, NONCE, rng.bytes(size), associated)

    def flipped(data, at):
        return data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :]

    for nonce, data, extra in [
        *((NONCE, flipped(sealed, at), associated) for at in (0, size - 1, size, size + 15)),
        (flipped(NONCE, 11), sealed, associated),
        (NONCE, sealed, flipped(associated, 19)),
        (NONCE, sealed, associated + b"\0"),
        (NONCE, sealed[:-1], associated),
        (NONCE, sealed[:15], associated),
        (NONCE, b"", bytes(25_000)),
    ]:
        out = route.put(b"x" * (len(data) - 16))
        with pytest.raises(aes.InvalidTag, match="the tag is wrong"):
            GCM.decrypt(nonce, route.put(data), extra, out=out, device=route.device)
        assert not out.any()


@pytest.mark.usefixtures("each_partition")
@pytest.mark.parametrize("size", [50, 25_001])
@pytest.mark.parametrize("part", [np.s_[:], np.s_[3:], np.s_[8:], np.s_[::2]], ids=str)
def test_in_place(route, size, part, rng):
    whole = route.put(rng.bytes(2 * size + 60))
    buffer = whole[part][: size + 16]
    before, plain = route.bytes(whole), route.bytes(buffer[:size])
    assert GCM.encrypt(NONCE, buffer[:size], b"a", out=buffer, device=route.device) is buffer
    assert route.bytes(buffer) == (sealed := oracles.aes_gcm(KEY, NONCE, plain, b"a"))
    with pytest.raises(aes.InvalidTag):
        GCM.decrypt(NONCE, buffer, b"b", out=buffer[:size], device=route.device)
    assert route.bytes(buffer) == sealed
    GCM.decrypt(NONCE, buffer, b"a", out=buffer[:size], device=route.device)
    buffer[size:] = route.put(before)[part][size : size + 16]
    assert route.bytes(whole) == before


def test_other_overlaps_are_refused(route):
    buffer = route.put(bytes(100))
    with pytest.raises(ValueError, match="out overlaps the input"):
        GCM.encrypt(NONCE, buffer[12:60], out=buffer[:64], device=route.device)
    with pytest.raises(ValueError, match="out overlaps associated_data"):
        GCM.encrypt(NONCE, buffer[:8], buffer[20:30], out=buffer[:24], device=route.device)
    rows = buffer.reshape(4, 25)
    with pytest.raises(ValueError, match="out overlaps the input"):
        GCM.decrypt(NONCE, rows[:3, :22], out=rows[:2], device=route.device)
    assert not buffer.any()


def test_a_message_past_the_limit_is_refused_before_any_work(device):
    def endless(size):
        return np.broadcast_to(np.uint8(0), (size,))

    with pytest.raises(ValueError, match=rf"at most 2\^36 - 32 bytes .* not {2**36 - 31}"):
        GCM.encrypt(NONCE, endless(2**36 - 31), device=device)
    with pytest.raises(ValueError, match=rf"not {2**36 - 31}"):
        GCM.decrypt(NONCE, endless(2**36 - 15), device=device)
    with pytest.raises(ValueError, match="at most 2"):
        GCM.encrypt_batch([NONCE], endless(2**36)[None], device=device)


def test_2_gib_which_cryptography_refuses_in_one_call():
    sealed = GCM.encrypt(NONCE, np.zeros(2**31, np.uint8))
    assert sealed[-16:].tobytes().hex() == "8da995aace69a550a40d485e1c74e85c"


def test_it_is_used_as_cryptography_s_class_is():
    key = aes.AESGCM.generate_key(256)
    gcm = aes.AESGCM(key)
    assert len(key) == 32
    assert gcm.decrypt(NONCE, gcm.encrypt(NONCE, b"text", None), None) == b"text"
    buffer = bytearray(b"text".ljust(20))
    assert gcm.encrypt_into(NONCE, b"text", None, buffer) == 20
    assert gcm.decrypt_into(NONCE, buffer, None, memoryview(buffer)[:4]) == 4
    assert buffer.startswith(b"text")
    with pytest.raises(cryptography.exceptions.InvalidTag, match="the tag is wrong"):
        gcm.decrypt(NONCE, bytes(20), b"")


@pytest.mark.parametrize("make", [aes.AESGCM, lambda key: aes.AESGCM([key]), aes.Keystream])
def test_keys_stay_out_of_reprs_and_pickles(make):
    holder = make(b"sixteen byte key")
    assert "sixteen" not in repr(holder)
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(holder)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda **on: GCM.encrypt(b"", b"abc", **on), ValueError, "8 to 128 bytes, not 0"),
        (lambda **on: GCM.encrypt(bytes(7), b"", **on), ValueError, "not 7"),
        (lambda **on: GCM.decrypt(bytes(129), bytes(16), **on), ValueError, "not 129"),
        (lambda **on: GCM.encrypt(NONCE, "text", **on), TypeError, "data must be bytes"),
        (lambda **on: GCM.encrypt(NONCE, b"", "text", **on), TypeError, "associated_data must be"),
        (lambda **on: GCM.encrypt(NONCE, b"a", out=bytearray(1), **on), ValueError, "has 17"),
        (lambda **on: GCM.encrypt(np.zeros((2, 12), "B"), b""), ValueError, "batch of nonces"),
        (lambda **on: aes.AESGCM(bytes(20)), ValueError, "not 20"),
        (lambda **on: aes.AESGCM.generate_key(32), ValueError, "128, 192 or 256"),
        (lambda **on: aes.AESGCM([KEY]).encrypt(NONCE, b"", **on), ValueError, "encrypt_batch"),
    ],
)
def test_bad_arguments(device, call, error, message):
    with pytest.raises(error, match=message):
        call(device=device)
