"""Sizes that fill a real card, where races show, and that pass 32-bit indices."""

import numpy as np
import oracles
import pytest
import structured

import fieldwarp as fw

F = fw.GF(256)


@pytest.fixture(params=["wgmma", "portable"])
def each_product(request, gpu, monkeypatch):
    if request.param == "wgmma" and gpu.architecture != 90:
        pytest.skip("the card has no wgmma")
    monkeypatch.setenv("FIELDWARP_CUDA_PRODUCT", request.param)


@pytest.mark.parametrize(
    "sizes", [(3001, 2050, 4099), (5000, 130, 5000), (300, 9000, 300), (72, 64, 1 << 16)], ids=str
)
def test_products_equal_those_of_the_cpu(each_product, sizes):
    A, B = F.random(sizes[:2], seed=1), F.random(sizes[1:], seed=2)
    product = np.asarray(A.to("cuda") @ B.to("cuda"))
    assert np.array_equal(product, A @ B)
    assert np.array_equal(product[-2:], oracles.matmul(np.asarray(A)[-2:], np.asarray(B)))


@pytest.mark.parametrize("make", structured.ALL)
def test_reduced_forms_equal_those_of_the_cpu(gpu, make, rng):
    A = F(make(rng, 1100, 1700))
    assert np.array_equal(A.to("cuda").row_reduce(), A.row_reduce())
    assert np.array_equal(A.T.to("cuda").row_reduce(), A.T.row_reduce())


def test_keys_equal_those_of_the_cpu(gpu, rng):
    seeds = rng.integers(0, 256, (2_500_001, 32), np.uint8)
    public = fw.ed25519.PrivateKeys.from_seeds(seeds, device="cuda").public_keys()
    assert np.array_equal(
        public[::50], fw.ed25519.PrivateKeys.from_seeds(seeds[::50]).public_keys()
    )


def test_aes_past_4_gib(gpu, rng):
    size, tail, key = (4 << 30) + 4096, 1 << 20, rng.bytes(32)
    if gpu.memory_bytes < 2 * size:
        pytest.skip("the card is too small")
    data = gpu.xp.zeros(size, np.uint8)
    fw.aes.ctr(key, bytes(16), data, out=data)
    stream = oracles.aes_ctr(key, ((size - tail) // 16).to_bytes(16), bytes(tail))
    assert data[-tail:].get().tobytes() == stream
    fw.aes.ecb_decrypt(key, data, out=data)
    counters = data.view(np.uint64).reshape(-1, 2)
    assert not counters[:, 0].any()
    assert bytes(data[-16:].get()) == (size // 16 - 1).to_bytes(16)
