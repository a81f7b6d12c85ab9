"""Cards without room, and long runs."""

import gc
import itertools
import mmap
import os
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import operations
import pytest

import fieldwarp as fw

KEY = bytes(range(32))


@contextmanager
def room_for(gpu, size):
    pool = gpu.xp.cuda.MemoryPool()
    pool.set_limit(size)
    with gpu.xp.cuda.using_allocator(pool.malloc):
        yield pool


@pytest.mark.parametrize("data", ["cupy", "host"])
def test_each_allocation_may_fail(gpu, data):
    """The error is a MemoryError, nothing stays allocated, and the next call works."""
    calls = operations.every(gpu.xp.array if data == "cupy" else np.array, "cuda", 0, 40)
    expected, pool, left = operations.expected(0, 40), gpu.xp.cuda.MemoryPool(), 0
    operations.results(calls)

    def allocate(size):
        nonlocal left
        if (left := left - 1) <= 0:  # The card stays full, since a call may try again.
            raise MemoryError(f"{size} bytes")
        return pool.malloc(size)

    with gpu.xp.cuda.using_allocator(allocate):
        for name, call in calls.items():
            for attempt in range(1, 500):
                left = attempt
                with suppress(MemoryError):
                    assert operations.results({name: call})[name] == expected[name]
                    break
            assert left > 0, name
            gc.collect()
            assert pool.used_bytes() == 0, name


def test_the_error_says_how_much_was_needed(gpu):
    data = gpu.xp.zeros(3 << 20, np.uint8)
    with room_for(gpu, 1 << 20), pytest.raises(MemoryError, match="3,145,728 bytes"):
        fw.aes.ctr(KEY, bytes(16), data)


def test_pytorch_s_allocator_gives_a_memory_error_too(gpu, package):
    data = package("torch").zeros(1, device="cuda").expand(1 << 38)
    with pytest.raises(MemoryError, match=f"{1 << 40:,} more bytes"):
        fw.aes.ctr(KEY, bytes(16), data)
    assert fw.aes.ctr(KEY, bytes(16), data[:4]).shape == (16,)


@pytest.mark.skipif("PYTEST_XDIST_WORKER" in os.environ, reason="it needs the card to itself")
def test_a_card_that_is_really_full(gpu, monkeypatch):
    expected, ballast = operations.expected(1, 2000), []
    gpu.xp.get_default_memory_pool().free_all_blocks()
    monkeypatch.setattr(fw._backends.streams, "open_gpus", {})  # So kernels have yet to be loaded.
    calls = operations.of_bytes(gpu.xp.array, None, 1, 2000)
    calls |= {
        f"{k} from the host": v for k, v in operations.of_bytes(np.array, "cuda", 1, 2000).items()
    }
    A = fw.GF(256).random((4000, 4000), seed=1, device="cuda")
    for size in (1 << 30, 32 << 20, 2 << 20):
        with suppress(gpu.xp.cuda.runtime.CUDARuntimeError):
            while True:
                ballast.append(gpu.xp.cuda.Memory(size))
    refused = 0
    for call in [A.row_reduce, *calls.values()]:
        try:
            call()
        except MemoryError as error:
            assert "bytes" in str(error) or "MiB" in str(error)  # noqa: PT017
            refused += 1
    ballast.clear()
    assert refused > len(calls) // 2
    assert np.array_equal(A.row_reduce(), np.eye(4000))
    for name, result in operations.results(calls).items():
        assert result == expected[name.removesuffix(" from the host")]


def test_host_batches_larger_than_the_card(gpu):
    room, stream = 400 << 20, fw.aes.Keystream(KEY)
    rows, gcm = stream.random_bytes((1 << 19, 2048)), fw.aes.AESGCM(KEY)
    keys = fw.ed25519.PrivateKeys.from_seeds(rows[:1, :32])
    code = fw.erasure.ReedSolomon(8, 3)
    calls = [
        lambda **there: fw.aes.xts_encrypt(KEY, rows, **there),
        lambda **there: fw.aes.cbc_decrypt(KEY, rows[:, :16], rows, **there),
        lambda **there: gcm.encrypt_batch(rows[:, :12], rows, **there),
        lambda **there: fw.blake3.digests(rows, **there),
        lambda **there: keys.sign(rows, **there),
        lambda **there: code.encode(rows.reshape(8, -1), **there),
        lambda **there: code.encode(rows.reshape(-1, 8, 2048), **there),
    ]
    for call in calls:
        with room_for(gpu, room):
            result = call(device="cuda")
        assert np.array_equal(result, call(device="cpu"))


def resident_pages():
    return int(Path("/proc/self/statm").read_text().split()[1])


def holdings():
    gc.collect()
    return {
        "objects": sys.getallocatedblocks(),
        "pages": resident_pages(),
        "files": len([*Path("/proc/self/fd").iterdir()]),
        "threads": threading.active_count(),
    }


def check_for_leaks(calls, measure, count=10_000):
    def run(count):
        for _ in range(count // len(calls) + 1):
            for call in calls:
                call()

    run(count // 10)
    # One leaked object in each call of one operation would be several times this.
    slack = {"objects": count // len(calls) // 3}
    # A leak adds pages in every round. A new arena of malloc's, or a huge page, does so once.
    for _ in range(4):
        before = measure()
        run(count)
        growth = {name: after - before[name] for name, after in measure().items()}
        pages = growth.pop("pages")
        for name, more in growth.items():
            assert more <= slack.get(name, 0), name
        if pages <= 1000:
            return
    pytest.fail(f"every round took more pages, the last {pages}")


def test_the_check_tells_a_leak_from_a_single_step():
    kept = []

    def keep(pages):
        kept.append(mmap.mmap(-1, pages * mmap.PAGESIZE, mmap.MAP_PRIVATE | mmap.MAP_POPULATE))

    def pages():
        return {"pages": resident_pages()}

    calls = itertools.count()
    check_for_leaks([lambda: next(calls) == 5 and keep(2000)], pages, count=10)
    with pytest.raises(pytest.fail.Exception, match="every round"):
        check_for_leaks([lambda: keep(200)], pages, count=10)


def refused():
    with pytest.raises(fw.aes.InvalidTag):
        fw.aes.AESGCM(KEY).decrypt(KEY, np.zeros(99, np.uint8))


def test_ten_thousand_calls_leak_nothing_on_the_cpu():
    check_for_leaks([*operations.every(np.array, "cpu", 0).values(), refused], holdings)


@pytest.mark.parametrize("data", ["cupy", "torch", "host"])
def test_ten_thousand_calls_leak_nothing_on_a_gpu(gpu, package, data):
    torch, pool = package("torch"), gpu.xp.get_default_memory_pool()
    put = {"cupy": gpu.xp.array, "torch": lambda a: torch.from_numpy(a).cuda(), "host": np.array}

    def measure():
        on_host = holdings()
        pools = {"pool": pool.total_bytes(), "PyTorch's pool": torch.cuda.memory_reserved()}
        return on_host | pools | {"used": pool.used_bytes() + torch.cuda.memory_allocated()}

    check_for_leaks([*operations.every(put[data], "cuda", 0).values()], measure)


def test_sealing_leaks_nothing(device, tmp_path):
    signing, tensors = fw.ed25519.PrivateKeys.generate(1), {"a": np.arange(99)}
    options = {"signer": signing.public_keys(), "key": KEY, "device": device}

    def round_trip():
        fw.sealed.save_file(tensors, tmp_path / "a", signing_key=signing, key=KEY, device=device)
        fw.sealed.unseal(tmp_path / "a", tmp_path / "b", overwrite=True, **options)

    check_for_leaks([round_trip], lambda: holdings() | {"objects": 0}, count=10)
