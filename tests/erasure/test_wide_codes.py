"""Codes of many shards, by each kernel that can make them, against schoolbook arithmetic."""

from functools import cache

import numpy as np
import pytest

from fieldwarp import _native
from fieldwarp._backends import CPU, additive_fft
from fieldwarp._backends.cuda.erasure import bit_matrix, direct
from fieldwarp.erasure import InconsistentShards, ReedSolomon
from fieldwarp.erasure._overlaps import overlapping
from fieldwarp.erasure._recipes import Recipes


@cache
def products():
    table, multiples = np.zeros((256, 256), np.uint8), np.arange(256)
    for bit in range(8):
        table[np.arange(256) >> bit & 1 == 1] ^= multiples.astype(np.uint8)
        multiples = multiples << 1 ^ (multiples >> 7) * 0x11D
    return table


def all_shards(rs, rng, stripes, length):
    """They have the shape (stripes, count, length). The weights are checked in test_erasure.py."""
    data = rng.integers(0, 256, (stripes, rs.data_shards, length), np.uint8)
    terms = products()[np.asarray(rs.parity_matrix)[:, :, None], data[:, None]]
    return np.concatenate([data, np.bitwise_xor.reduce(terms, axis=2)], axis=1)


def check_every_call(rs, shards, rng, device):
    k, n = rs.data_shards, rs.total_shards
    assert np.array_equal(rs.encode(shards[:, :k], device=device), shards[:, k:])
    survivors = {i: shards[:, i] for i in rng.permutation(n)[: min(k + 20, n)]}
    wanted = rng.integers(0, n, 40)
    assert np.array_equal(rs.rebuild(survivors, wanted, device=device), shards[:, wanted])
    shards[-1, max(survivors), -1] ^= 4
    with pytest.raises(InconsistentShards) as caught:
        rs.verify(survivors, device=device)
    assert np.flatnonzero(caught.value.stripes).tolist() == [len(shards) - 1]


@pytest.mark.parametrize("instruction_set", _native.instruction_sets())
@pytest.mark.parametrize("matrix", ["cauchy", "isal", "zfec", "backblaze"])
@pytest.mark.parametrize(("k", "m"), [(32, 32), (128, 128), (100, 120), (200, 56), (9, 240)])
def test_on_the_cpu(instruction_set, matrix, k, m, monkeypatch, rng):
    monkeypatch.setenv("FIELDWARP_CPU_PRODUCT", instruction_set)
    rs = ReedSolomon(k, m, matrix=matrix)
    check_every_call(rs, all_shards(rs, rng, 3, 70), rng, "cpu")


@pytest.fixture(params=["direct", "bit_matrix", "transform"])
def gpu_kernel(request, device, monkeypatch):
    """Makes one of the GPU's kernels cost least."""
    for name, module in {"direct": direct, "bit_matrix": bit_matrix}.items():
        monkeypatch.setattr(
            module, "seconds", lambda *_, own=name: 0 if own == request.param else 1
        )
    return device


@pytest.mark.parametrize("device", ["emulated", "cuda"], indirect=True)
@pytest.mark.parametrize(("k", "m", "stripes", "length"), [(30, 34, 3, 21), (150, 17, 1, 67)])
def test_on_a_gpu(gpu_kernel, k, m, stripes, length, rng):
    rs = ReedSolomon(k, m)
    check_every_call(rs, all_shards(rs, rng, stripes, length), rng, gpu_kernel)


@pytest.mark.parametrize("device", ["emulated"], indirect=True)
@pytest.mark.parametrize("k", [20, 100])
def test_a_gpu_takes_shards_at_any_address(gpu_kernel, emulated_gpu, k, monkeypatch, rng):
    """The emulator reaches the host's memory. Here its shared memory holds only some targets."""
    monkeypatch.setattr(emulated_gpu, "shared_bytes", 50 << 10)
    shards = all_shards(ReedSolomon(k, 40), rng, 2, 271).swapaxes(0, 1)
    wanted = (k + 39, 3, *range(39), 50)
    read, recipe = Recipes("cauchy", k, k + 40).making(tuple(range(40, k + 40)), wanted)
    framed = np.zeros((len(wanted), 2, 273), np.uint8)
    emulated_gpu.shards.make(framed[..., 1:-1], [shards[i] for i in read], recipe)
    assert np.array_equal(framed, np.pad(shards[list(wanted)], [(0, 0), (0, 0), (1, 1)]))


@pytest.mark.parametrize("instruction_set", _native.instruction_sets())
@pytest.mark.parametrize(("stripes", "length"), [(1, 2501), (19, 33)])
@pytest.mark.parametrize("matrix", ["cauchy", "zfec"])
def test_the_transform_with_any_number_of_levels(instruction_set, matrix, stripes, length, rng):
    shards = all_shards(ReedSolomon(21, 40, matrix=matrix), rng, stripes, length).swapaxes(0, 1)
    order = tuple(rng.permutation(61).tolist())
    read, recipe = Recipes(matrix, 21, 61).making(order[:21], order[21:])
    for levels in range(9):
        native = _native.ShardRecipe(
            instruction_set, 21, 40, recipe.sums, recipe.addends, recipe.copies
        )
        native.use_transform(*additive_fft.plan(recipe.matrix, levels))
        made = np.zeros((40, stripes, length), np.uint8)
        native.job(made, shards[read]).run(0, stripes, 0, length)
        assert np.array_equal(made, shards[list(order[21:])])


def test_overlaps_are_those_of_every_pair(rng):
    memory = np.zeros(600, np.uint8)
    for _ in range(300):
        arrays = []
        for start, stripes, length in rng.integers((200, 1, 0), (400, 4, 9), (6, 3)):
            strides = rng.choice([-40, 20, 40, 60]), rng.choice([1, 1, 1, -1, 2])
            arrays.append(np.ndarray((stripes, length), np.uint8, memory, start, strides))
        pairs = {(i, j) for i in range(4) for j in range(i + 1, 6)}
        expected = {(i, j) for i, j in pairs if np.shares_memory(arrays[i], arrays[j])}
        assert set(overlapping(arrays, 4, CPU)) == expected


@pytest.mark.parametrize("device", ["emulated"], indirect=True)
def test_a_gpu_reads_a_rectangle_of_its_sources(gpu_kernel, emulated_gpu, rng):
    shards = all_shards(ReedSolomon(5, 3), rng, 4, 1500).swapaxes(0, 1)
    made, at = np.zeros((3, 2, 1301), np.uint8), (slice(1, 3), slice(64, 1365))
    emulated_gpu.shards.make(made, shards[:5], Recipes("cauchy", 5, 8).encoding, at)
    assert np.array_equal(made, shards[5:, *at])
