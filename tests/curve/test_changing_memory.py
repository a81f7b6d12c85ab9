"""Keys on busy streams, and memory that changes while it is signed.

A signature whose nonce and challenge come from different bytes gives the private key away.
"""

import mmap
import threading
from contextlib import contextmanager
from functools import partial

import numpy as np
import oracles
import pytest
from nacl.signing import SigningKey

import fieldwarp as fw
from fieldwarp import _backends
from fieldwarp._backends.cpu.curve import long_messages
from fieldwarp._backends.protocols.spans import Spans
from fieldwarp._bench import memory
from fieldwarp.ed25519 import PrivateKeys

SEED = bytes(range(32))


def signed(message, seed=SEED):
    return SigningKey(bytes(seed)).sign(bytes(message)).signature


@contextmanager
def flipping(array):
    """Another thread, on a stream of its own, keeps changing the array between 0 and 1."""
    done = threading.Event()

    def flip():
        if on_card := not isinstance(array, np.ndarray):
            (stream := _backends.gpu().new_stream()).use()
        while not done.is_set():
            array.fill(1)
            array.fill(0)
        if on_card:  # A write that is still queued would hit the next owner of the memory.
            stream.synchronize()

    thread = threading.Thread(target=flip)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@pytest.mark.parametrize("form", ["rows", "ragged"])
def test_a_racing_writer_gets_signatures_of_what_it_wrote(route, form):
    keys = PrivateKeys.from_seeds(route.put(SEED), device=route.device)
    for count, size in (40, 32), (300, 300):
        rows = route.put(np.zeros((count, size), np.uint8))
        offsets = range(0, rows.size + 1, size)
        messages = rows if form == "rows" else fw.Ragged(rows.reshape(-1), offsets)
        with flipping(rows[:, 0]):
            made = {bytes(row) for _ in range(3) for row in route.get(keys.sign(messages))}
        assert made <= {signed(bytes([first]) + bytes(size - 1)) for first in (0, 1)}


def test_a_racing_writer_of_out_cannot_choose_the_challenge(route):
    keys = PrivateKeys.from_seeds(route.put(SEED), device=route.device)
    messages, out = (
        route.put(np.zeros((300, 1), np.uint8)),
        route.put(np.zeros((300, 64), np.uint8)),
    )
    with flipping(out[:, 0]):
        keys.sign(messages, out=out)
    assert {bytes(row[1:]) for row in route.get(out)} == {signed(b"\0")[1:]}


@pytest.mark.parametrize("size", [32, 64, 300])
def test_a_write_between_the_two_readings_changes_nothing(device, size, rng):
    """The kernel stores R between its readings, and here that lands in the message."""
    worker, texts = _backends.choose_device(device), rng.integers(0, 256, (37, 300), np.uint8)
    private = PrivateKeys.from_seeds(SEED)
    with worker.activate():
        keys, both = worker.upload(private._signing.rows), worker.upload(texts)
        both = both[:, : max(size, 64)].copy()
        worker.curve.sign_changing(Spans(both[:, :64]), Spans(keys), Spans(both[:, :size]))
        signatures = worker.download(both)[:, :64]
    assert list(map(bytes, signatures)) == [signed(text[:size]) for text in texts]


def test_copies_are_made_in_bounded_parts(device, monkeypatch, rng):
    worker, sizes = _backends.choose_device(device), [90, 0, 700, 5, 300, 300, 1]
    keys = PrivateKeys.generate(len(sizes), device=device)
    seeds, data = worker.download(keys._secrets), np.frombuffer(rng.bytes(1400), np.uint8)
    monkeypatch.setattr(worker.curve, "most_copied", 400)
    monkeypatch.setattr(long_messages, "_CHUNK", 99)
    offsets = np.cumsum([0, *sizes])
    for messages, texts in [
        (fw.Ragged(data, offsets), np.split(data, offsets[1:])[:-1]),
        (data.reshape(7, 200), data.reshape(7, 200)),
        (data, [data] * 7),
    ]:
        signatures = worker.download(keys.sign(messages))
        assert list(map(bytes, signatures)) == list(map(signed, texts, seeds))


def test_a_long_mapping_is_signed_without_a_copy():
    keys = PrivateKeys.from_seeds(SEED)
    with mmap.mmap(-1, 40 << 20) as mapping:
        mapping[-4:] = b"last"
        assert keys.sign(mapping) == signed(mapping)
        peak = memory.measure(_backends.CPU, partial(keys.sign, mapping), operands=0, result=0).peak
    assert peak < 4 << 20


def test_a_long_message_that_changes_gets_no_signature(monkeypatch):
    keys, curve = PrivateKeys.from_seeds(SEED), _backends.CPU.curve
    message, out, base_multiples = bytearray(17 << 20), bytearray(64), curve.base_multiples
    keys.sign(b"")

    def between_the_readings(*operands):
        message[-1] = 1
        base_multiples(*operands)

    monkeypatch.setitem(vars(curve), "base_multiples", between_the_readings)
    with pytest.raises(RuntimeError, match="changed while it was being signed"):
        keys.sign(message, out=out)
    assert not any(out)


def test_a_gpu_keeps_no_copy_of_a_message(emulated_gpu, monkeypatch):
    keys, empty, made = PrivateKeys.generate(1, device="cuda"), emulated_gpu.empty, []
    keys.sign(b"")
    monkeypatch.setattr(emulated_gpu, "empty", lambda *x: made.append(empty(*x)) or made[-1])
    for size in 32, 300:
        keys.sign(np.full((37, size), 0x77, np.uint8))
    assert not any(b"\x77" * 8 in array.tobytes() for array in made)


MAKERS = {
    "from_seeds": lambda seeds, _: PrivateKeys.from_seeds(seeds),
    "indexing": lambda _, keys: keys[:],
}


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_keys_made_on_a_busy_stream_serve_another(gpu, package, missing, library, make, rng):
    module = package(library)
    if library == "torch":
        if not module.cuda.is_available():
            missing("gpu", "this PyTorch has no CUDA")
        put = partial(module.tensor, device="cuda")
        keep_busy = partial(module.cuda._sleep, 500_000_000)

        def new_stream():
            return module.cuda.stream(module.cuda.Stream())
    else:
        source = 'extern "C" __global__ void spin() {'
        source += "long long end = clock64() + 500000000; while (clock64() < end); }"
        put, new_stream = module.array, gpu.new_stream
        keep_busy = partial(module.RawKernel(source, "spin"), (1,), (1,), ())
    busy, other = new_stream(), new_stream()
    uses = [
        (lambda keys: keys.sign(b"text"), lambda seed: signed(b"text", seed)),
        (lambda keys: keys.public_keys(), oracles.public_key),
        (lambda keys: keys[:].public_keys(), oracles.public_key),
    ]
    # The first round compiles and allocates, which would outlast the busy stream.
    for use, oracle in uses * 2:
        seeds = rng.integers(0, 256, (50, 32), np.uint8)
        on_card = put(seeds)
        earlier = PrivateKeys.from_seeds(on_card)
        gpu.synchronize()
        with busy:
            keep_busy()
            keys = MAKERS[make](on_card, earlier)
        with other:
            results = use(keys).tolist()
        assert list(map(bytes, results)) == list(map(oracle, seeds))
        del keys  # Wiping them waits for every stream.
