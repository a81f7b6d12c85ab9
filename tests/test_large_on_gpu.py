"""Sizes that fill a real card, where races show, and that pass 32-bit indices."""

import numpy as np
import oracles
import pytest
import structured

import fieldwarp as fw


def require_memory(gpu, size):
    if gpu.memory_bytes < size:
        pytest.skip("the card is too small")


@pytest.fixture(params=[0, 1 << 40], ids=["long blocks", "single panels"])
def each_blocking(request, gpu, F, monkeypatch):
    monkeypatch.setattr(gpu.field(F.order, F.irreducible_poly), "small_bytes", request.param)


def test_products_equal_those_of_the_cpu(each_product, F, reference):
    for sizes in [
        (1501, 2050, 4099),
        (5000, 130, 3000),
        (300, 9000, 300),
        (72, 64, 1 << 16),
        (3, 5000, 5000),
    ]:
        A, B = F.random(sizes[:2], seed=1), F.random(sizes[1:], seed=2)
        product = np.asarray(A.to("cuda") @ B.to("cuda"))
        assert np.array_equal(product, A @ B), sizes
        assert np.array_equal(
            product[-2:, -9:], reference.matmul(np.asarray(A[-2:]), np.asarray(B[:, -9:]))
        )


@pytest.mark.parametrize("F", [2, 256, 65521], indirect=True, ids="GF({})".format)
@pytest.mark.parametrize("make", structured.ALL)
@pytest.mark.usefixtures("each_blocking")
def test_reduced_forms_equal_those_of_the_cpu(gpu, F, reference, make, monkeypatch, rng):
    monkeypatch.setattr(reference, "matmul", lambda a, b: np.asarray(F(a) @ F(b)))
    block = gpu.field(F.order, F.irreducible_poly).block_width
    A = F(make(reference, rng, block + block // 8 + 1, block + block // 4 + 3))
    for matrix in (A, A.T):
        assert not (matrix.to("cuda").row_reduce() != matrix.row_reduce().to("cuda")).any()


def test_eliminations_with_each_product(each_product, each_blocking, F):
    A = F.random((2500, 2300), seed=1) @ F.random((2300, 2700), seed=2)
    assert np.array_equal(A.to("cuda").row_reduce(), A.row_reduce())


def test_long_stacks_equal_those_of_the_cpu(gpu, F):
    A, B = F.random((50_001, 13, 13), seed=1), F.random((50_001, 13, 2), seed=2)
    ours, theirs = fw.linalg.solve_each(A.to("cuda"), B.to("cuda")), fw.linalg.solve_each(A, B)
    assert np.array_equal(ours.result, theirs.result)
    assert (ours.solved.tolist(), ours.rank.tolist()) == (
        theirs.solved.tolist(),
        theirs.rank.tolist(),
    )
    assert np.array_equal(fw.linalg.det(A.to("cuda")), fw.linalg.det(A))


@pytest.mark.parametrize("F", [2, 256, 65521], indirect=True, ids="GF({})".format)
@pytest.mark.parametrize(
    ("rows", "columns"), [(1 << 16, (1 << 16) + 520), (200, 22_000_000), (22_000_000, 200)]
)
def test_more_than_2_to_the_32_elements(gpu, F, rows, columns):
    """The matrix is a product of full-rank factors, so its rows span what the right one's do."""
    require_memory(gpu, 4.2 * F._bytes_for((rows, columns)))
    left, right = (
        F.random((rows, 40), seed=1, device="cuda"),
        F.random((40, columns), seed=2, device="cuda"),
    )
    A = left @ right
    assert np.array_equal(A[-3:, -99:], left[-3:].to("cpu") @ right[:, -99:].to("cpu"))
    reduced = A.row_reduce()
    del A
    # CuPy would search all of so large an array with one thread block.
    short_axis = int(rows > columns)
    assert not (reduced[:40] != right.row_reduce()).any(short_axis).any()
    assert not reduced[40:]._words.any(short_axis).any()
    del reduced
    gpu.xp.get_default_memory_pool().free_all_blocks()


def test_keys_equal_those_of_the_cpu(gpu, rng):
    seeds = rng.integers(0, 256, (2_500_001, 32), np.uint8)
    public = fw.ed25519.PrivateKeys.from_seeds(seeds, device="cuda").public_keys()
    assert np.array_equal(
        public[::50], fw.ed25519.PrivateKeys.from_seeds(seeds[::50]).public_keys()
    )


def test_aes_past_4_gib(gpu, rng):
    size, tail, key = (4 << 30) + 4096, 1 << 20, rng.bytes(32)
    require_memory(gpu, 2 * size)
    data = gpu.xp.zeros(size, np.uint8)
    fw.aes.ctr(key, bytes(16), data, out=data)
    stream = oracles.aes_ctr(key, ((size - tail) // 16).to_bytes(16), bytes(tail))
    assert data[-tail:].get().tobytes() == stream
    fw.aes.ecb_decrypt(key, data, out=data)
    counters = data.view(np.uint64).reshape(-1, 2)
    assert not counters[:, 0].any()
    assert bytes(data[-16:].get()) == (size // 16 - 1).to_bytes(16)
