"""Short calls, which give the same whether the extension or Python takes their steps."""

from functools import partial

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from nacl.signing import SigningKey

from fieldwarp import _backends, _native, aes, blake3, ed25519
from fieldwarp._arrays import locations
from fieldwarp._backends.cpu.aes import VARIANTS
from fieldwarp._bench.checks import multiplication_table
from fieldwarp.erasure import ReedSolomon

KEY, NONCE, IV = bytes(range(32)), bytes(range(12)), b"\xff" * 15 + b"\xfe"
GCM = aes.AESGCM(KEY)


def by_cryptography(mode):
    return lambda data: Cipher(algorithms.AES(KEY), mode).encryptor().update(data)


CALLS = {
    "ECB": (partial(aes.ecb_encrypt, KEY), by_cryptography(modes.ECB())),
    "CTR": (partial(aes.ctr, KEY, IV), by_cryptography(modes.CTR(IV))),
    "CBC": (partial(aes.cbc_encrypt, KEY, IV), by_cryptography(modes.CBC(IV))),
    "GCM": (
        partial(GCM.encrypt, NONCE, associated_data=b"header"),
        partial(AESGCM(KEY).encrypt, NONCE, associated_data=b"header"),
    ),
}


@pytest.fixture(autouse=True, params=["extension", "Python"])
def _each_entry(request, monkeypatch):
    if request.param == "Python":
        monkeypatch.setattr(_native.Entry, "longest", 0)
        monkeypatch.setenv("FIELDWARP_THREADS", "2")


@pytest.fixture(params=[*VARIANTS, "cuda"])
def xp(request, monkeypatch):
    if request.param == "cuda":
        return request.getfixturevalue("gpu").xp
    monkeypatch.setenv("FIELDWARP_CPU_AES", request.param)
    return np


@pytest.mark.parametrize("name", CALLS)
def test_arrays_of_any_shape_and_dtype(xp, rng, name):
    ours, theirs = CALLS[name]
    for shape, dtype in [((16,), "u1"), ((3, 8), "f4"), ((4096,), "u1"), ((2, 257), "i8")]:
        given = rng.integers(0, 256, shape).astype(dtype)
        data, expected = xp.asarray(given), theirs(given.tobytes())
        result = ours(data)
        assert type(result) is xp.ndarray
        assert result.shape == ((len(expected),) if name == "GCM" else given.view("u1").shape)
        out = xp.zeros_like(result)
        assert ours(data, out=out) is out
        assert result.tobytes() == out.tobytes() == ours(given.tobytes()) == expected


@pytest.mark.parametrize("name", CALLS)
def test_a_wrong_out_is_still_refused(xp, name):
    ours, size = CALLS[name][0], 80 if name == "GCM" else 64
    memory = xp.zeros(200, np.uint8)
    with pytest.raises(ValueError, match="out overlaps the input"):
        ours(memory[:64], out=memory[16 : 16 + size])
    with pytest.raises(ValueError, match="out holds 48 bytes"):
        ours(memory[:64], out=memory[-48:])
    with pytest.raises(ValueError, match="read-only"):
        ours(bytes(64), out=np.frombuffer(bytes(size), np.uint8))
    assert not memory.any()


def test_a_wrong_tag_leaves_zeros(xp):
    text = bytes(range(1, 65))
    sealed = xp.array(np.frombuffer(AESGCM(KEY).encrypt(NONCE, text, None), np.uint8))
    out = xp.ones(64, np.uint8)
    assert GCM.decrypt(NONCE, sealed, out=out).tobytes() == text
    for wrong, room in (sealed, out), (sealed[:16], None), (sealed[:5], None):
        with pytest.raises(aes.InvalidTag, match="the tag is wrong"):
            GCM.decrypt(NONCE, wrong, b"other", out=room)
    assert not out.any()


@pytest.mark.parametrize(("k", "m", "length"), [(10, 4, 64), (3, 2, 1), (140, 11, 33), (1, 2, 5)])
def test_one_stripe(xp, rng, k, m, length):
    code, data = ReedSolomon(k, m), rng.integers(0, 256, (k, length), np.uint8)
    table, weights = multiplication_table(code.parity_matrix.field), np.asarray(code.parity_matrix)
    expected = np.bitwise_xor.reduce(table[weights[..., None], data], axis=1).tobytes()
    out = xp.zeros((m, length), np.uint8)
    assert code.encode(xp.asarray(data), out=out) is out
    assert out.tobytes() == code.encode(xp.asarray(data)).tobytes() == expected


@pytest.mark.parametrize("device", ["emulated", "cuda"], indirect=True)
@pytest.mark.parametrize(
    ("size", "nonce_size", "associated_size"),
    [(1, 8, 0), (64, 12, 0), (47, 128, 256), (47, 13, 257), (1008, 12, 0), (1000, 12, 25)],
)
def test_one_gcm_message_on_a_gpu(device, rng, size, nonce_size, associated_size):
    """On either side of what fits a launch's parameters."""
    gpu, key = _backends.choose_device(device), KEY[: 16 + size % 3 * 8]
    text, nonce, associated = map(rng.bytes, (size, nonce_size, associated_size))
    sealed = AESGCM(key).encrypt(nonce, text, associated)

    def convert(data, length, decrypt):
        with gpu.activate():
            out, source = gpu.empty((length,)), gpu.upload(np.frombuffer(data, np.uint8))
            valid = gpu.aes.gcm_one(out, source, associated, key, nonce, decrypt)
            return gpu.download(out).tobytes(), valid

    assert convert(text, size + 16, False) == (sealed, True)
    assert convert(sealed, size, True) == (text, True)
    assert convert(sealed[:-1] + bytes([sealed[-1] ^ 1]), size, True) == (bytes(size), False)


@pytest.mark.parametrize("keys", [1, 3])
def test_a_few_signatures(xp, rng, keys):
    seeds, texts = (rng.integers(0, 256, shape, np.uint8) for shape in [(keys, 32), (3, 41)])
    private, messages = ed25519.PrivateKeys.from_seeds(xp.asarray(seeds)), xp.asarray(texts)
    public, signers = private.public_keys(), [SigningKey(bytes(seed)) for seed in seeds]
    expected = [signers[i % keys].sign(bytes(texts[i])).signature for i in range(3)]
    signatures = private.sign(messages)
    assert (type(signatures), signatures.shape) == (xp.ndarray, (3, 64))
    assert signatures.tobytes() == b"".join(expected)
    assert private.sign(messages[0])[0].tobytes() == expected[0]
    signatures[1, 5] ^= 1
    verdicts = ed25519.verify_each(public, signatures, messages)
    assert (type(verdicts), verdicts.dtype) == (xp.ndarray, np.bool_)
    assert verdicts.tolist() == [True, False, True]
    with pytest.raises(ed25519.InvalidSignature, match=r"signature 1 is not valid$"):
        ed25519.verify(public, signatures, messages)
    with pytest.raises(ValueError, match="each message needs a signature"):
        ed25519.verify_each(public, signatures[0], messages)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("form", [bytes, bytearray, memoryview, partial(np.frombuffer, dtype="f4")])
def test_every_host_buffer_in_place_too(rng, name, form):
    (ours, theirs), text = CALLS[name], rng.bytes(1024)
    expected = theirs(text)
    assert bytes(ours(form(text))) == expected
    room = bytearray(text.ljust(len(expected)))
    assert ours(memoryview(room)[:1024], out=room) is room
    assert room == expected


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("low", [2**32 - 3, 2**64 - 20, 2**128 - 9])
def test_counters_carry_within_a_vector(monkeypatch, rng, variant, low):
    monkeypatch.setenv("FIELDWARP_CPU_AES", variant)
    text = rng.bytes(1500)
    expected = by_cryptography(modes.CTR(low.to_bytes(16)))(text)
    for start, stop in (0, 1500), (5, 9), (7, 700), (16, 33), (47, 1499):
        assert (
            aes.ctr(KEY, low.to_bytes(16), text[start:stop], offset=start) == expected[start:stop]
        )


@pytest.mark.parametrize("shape", [(4, 16), (2, 3, 32), (1, 1, 1, 48)])
def test_arrays_of_several_axes_keep_them(xp, rng, shape):
    data = rng.integers(0, 256, shape, np.uint8)
    for _ in range(500):
        result = aes.ecb_encrypt(KEY, xp.asarray(data))
    assert (result.shape, result.tobytes()) == (shape, CALLS["ECB"][1](data.tobytes()))


def test_shards_in_a_buffer_of_two_axes():
    code, data = ReedSolomon(2, 1), bytes(range(16))
    assert code.encode(memoryview(data).cast("B", (2, 8))) == code.encode([data[:8], data[8:]])


def test_an_empty_batch_keeps_its_width():
    assert GCM.encrypt_batch([], np.zeros((0, 65), np.uint8)).shape == (0, 81)


def test_a_buffer_cannot_be_resized_under_a_kernel(monkeypatch):
    message = bytearray(100)
    monkeypatch.setattr(_backends.CPU, "blake3", lambda *_: message.extend(bytes(10_000)), False)
    with pytest.raises(BufferError):
        blake3.digests(message)


def test_memory_of_another_library_is_waited_for(monkeypatch):
    class Pinned(bytearray):
        def is_pinned(self):
            return True

    monkeypatch.setattr(locations, "wait_for_current_streams", lambda: waits.append(True))
    waits, data = [], np.frombuffer(Pinned(64), np.uint8)
    aes.ctr(KEY, IV, data[16:]), blake3.digests(data)
    assert len(waits) >= 2


def test_host_operands_of_any_dtype_go_beside_gpu_data(gpu):
    rows, ids = np.ones((3, 8), np.uint8), np.arange(3, dtype=">u8")[:, None]
    nonces = np.arange(36, dtype=np.uint8).reshape(3, 12)
    for extra in ids, ids.astype("S12"):
        sealed = GCM.encrypt_batch(nonces, gpu.xp.asarray(rows), extra)
        assert sealed.tobytes() == GCM.encrypt_batch(nonces, rows, extra).tobytes()
