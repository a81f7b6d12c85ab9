"""The "leopard" code against reed-solomon-leopard."""

import numpy as np
import pytest

from fieldwarp import _native
from fieldwarp._backends import additive_fft
from fieldwarp._backends.cuda.erasure import transform
from fieldwarp.erasure import InconsistentShards, NotEnoughShards, ReedSolomon, _checking
from fieldwarp.erasure._recipes import Recipes


@pytest.fixture
def all_shards(package, rng):
    """Makes them in the shape (stripes, count, length), with the other library's parity."""
    encode = package("reed_solomon_leopard").encode

    def make(k, m, length, stripes=1):
        data = [[rng.bytes(length) for _ in range(k)] for _ in range(stripes)]
        joined = b"".join(b"".join(each + encode(each, m)) for each in data)
        return np.frombuffer(joined, np.uint8).reshape(stripes, k + m, length).copy()

    return make


def leopard(k, m):
    return ReedSolomon(k, m, matrix="leopard")


def check(shards, k, rng, device=None):
    rs = leopard(k, shards.shape[1] - k)
    assert np.array_equal(rs.encode(shards[:, :k], device=device), shards[:, k:])
    survivors = {i: shards[:, i] for i in rng.permutation(rs.total_shards)[:k].tolist()}
    assert np.array_equal(rs.reconstruct(survivors, device=device), shards[:, :k])


@pytest.mark.parametrize("instruction_set", _native.instruction_sets())
@pytest.mark.parametrize(
    ("k", "m", "length"),
    [(1, 1, 2), (3, 5, 62), (10, 4, 2114), (300, 260, 130), (260, 300, 64), (1000, 200, 66)],
)
def test_on_the_cpu(all_shards, instruction_set, k, m, length, monkeypatch, rng):
    monkeypatch.setenv("FIELDWARP_CPU_PRODUCT", instruction_set)
    check(all_shards(k, m, length, stripes=3), k, rng)


def test_all_small_counts(all_shards, rng):
    for k, m in np.ndindex(9, 9):
        check(all_shards(k + 1, m + 1, 6), k + 1, rng)


@pytest.mark.parametrize(("k", "m"), [(32768, 32768), (65535, 1), (3000, 61440)])
def test_the_largest_counts(all_shards, k, m, rng):
    shards, rs = list(map(bytes, all_shards(k, m, 2)[0])), leopard(k, m)
    assert rs.encode(shards[:k]) == shards[k:]
    survivors = {i: shards[i] for i in rng.permutation(k + m)[:k].tolist()}
    assert rs.reconstruct(survivors) == shards[:k]


@pytest.mark.parametrize("device", ["emulated", "cuda"], indirect=True)
@pytest.mark.parametrize(("k", "m", "length"), [(3, 5, 62), (10, 4, 200), (520, 70, 66)])
def test_on_a_gpu(all_shards, device, k, m, length, rng):
    check(all_shards(k, m, length, stripes=2), k, rng, device)


@pytest.mark.parametrize("device", ["emulated", "cuda"], indirect=True)
@pytest.mark.parametrize("levels", [0, 3, 8, 9, 11])
def test_a_gpu_with_any_number_of_levels(all_shards, device, levels, monkeypatch, rng):
    monkeypatch.setattr(transform, "quickest", lambda *_: (0, levels))
    monkeypatch.setattr(transform, "_ROOM_BYTES", 1)
    k, m = (5, 3) if levels < 4 else (600, 500)
    check(all_shards(k, m, 138), k, rng, device)


def test_the_cpu_with_any_number_of_levels(all_shards, rng):
    shards, order = all_shards(300, 200, 70)[0], tuple(rng.permutation(500).tolist())
    read, recipe = Recipes("leopard", 300, 500).making(order[:300], order[300:])
    for levels in range(13):
        name = _native.instruction_sets()[0]
        native = _native.ShardRecipe(name, 300, 200, recipe.sums, recipe.addends, recipe.copies)
        native.use_transform(*additive_fft.plan(recipe.matrix, levels))
        native.job(made := np.zeros((200, 70), np.uint8), shards[read]).run(0, 1, 0, 70)
        assert np.array_equal(made, shards[list(order[300:])])


def test_stripes_are_cut_only_between_runs(all_shards, device, each_partition, monkeypatch, rng):
    for name in "_CHECKED_ON_THE_CPU", "_CHECKED_ON_A_GPU":
        monkeypatch.setattr(_checking, name, 2 * 30_001)
    shards, rs = all_shards(3, 2, 60_010, stripes=2), leopard(3, 2)
    assert np.array_equal(rs.encode(shards[:, :3], device=device), shards[:, 3:])
    shards[1, 2, -1] ^= 1
    with pytest.raises(InconsistentShards, match=r"in 1 of 2 stripes, first at \[1\]"):
        rs.verify(shards, device=device)


def test_the_counts_are_those_of_the_other_library(package):
    peer = package("reed_solomon_leopard")
    for power in 1, 2, 4096, 32768:
        for few, many in (power, 65536 - power), (power + 1, 65536 - power), (power, 65537 - power):
            for k, m in (few, many), (many, few):
                if peer.supports(k, m):
                    assert leopard(k, m).total_shards == 65536
                else:
                    with pytest.raises(ValueError, match=f"cannot have {k} . {m} shards"):
                        leopard(k, m)


RS = leopard(2, 1)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: RS.encode([b"abc", b"def"]), ValueError, "even number of bytes, not 3"),
        (lambda: RS.encode(np.zeros((2, 1), np.uint8)), ValueError, "even number of bytes, not 1"),
        (lambda: RS.reconstruct({0: b"a", 1: b"b"}), ValueError, "even number"),
        (lambda: RS.verify([b"a"] * 3), ValueError, "even number"),
        (lambda: RS.update([b"a"], {0: (b"a", b"b")}), ValueError, "even number"),
        (lambda: RS.reconstruct({0: b"ab"}), NotEnoughShards, "takes 2 shards, and got 1"),
        (lambda: RS.parity_matrix, ValueError, "no matrix over GF"),
        (lambda: ReedSolomon(1000, 200), ValueError, "matrix='leopard' takes more"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
