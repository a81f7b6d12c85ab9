import numpy as np
import oracles
import pytest

import fieldwarp as fw
from fieldwarp import _backends

F = fw.GF(256)


def check(a, b, device):
    product = F(a, device=device) @ F(b, device=device)
    np.testing.assert_array_equal(np.asarray(product), oracles.matmul(a, b), strict=True)


@pytest.mark.parametrize(
    "sizes",
    [
        *[(0, 3, 4), (3, 0, 4), (3, 4, 0), (1, 1, 1), (1, 700, 1), (5, 3, 1001), (1001, 3, 5)],
        *[(128, 256, 256), (129, 257, 257), (127, 511, 63), (9, 1024, 33), (7, 4400, 16)],
        *[(530, 9, 528), (2200, 5, 260)],
    ],
    ids=str,
)
def test_awkward_shapes(product_device, sizes, rng):
    rows, depth, columns = sizes
    a = rng.integers(0, 256, (rows, depth), np.uint8)
    check(a, rng.integers(0, 256, (depth, columns), np.uint8), product_device)


def test_against_galois(device, rng):
    a, b = rng.integers(0, 256, (2, 70, 70), np.uint8)
    A, B, G = F(a, device=device), F(b, device=device), oracles.galois_field()
    assert np.array_equal(A @ B, G(a) @ G(b))
    assert np.array_equal(A @ B[:, 3], G(a) @ G(b[:, 3]))
    assert np.array_equal(A[3] @ B, G(a[3]) @ G(b))
    assert np.array_equal(A[3] @ B[4], G(a[3]) @ G(b[4]))


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.T,
        lambda x: x[3:, 1:-2],
        lambda x: x[16:, 16:],
        lambda x: x[::2, ::2],
        lambda x: x[::-1],
        lambda x: x[:, ::-1],
    ],
)
def test_views_as_operands(product_device, view, rng):
    a = rng.integers(0, 256, (80, 80), np.uint8)
    A = view(F(a, device=product_device))
    np.testing.assert_array_equal(np.asarray(A @ A), oracles.matmul(view(a), view(a)))


def test_a_product_leaves_the_surroundings_of_its_window(product_device, rng):
    device = _backends.choose_device(product_device)
    a, b, c = (rng.integers(0, 256, shape, np.uint8) for shape in [(37, 20), (20, 70), (45, 96)])
    for left in (0, 5, 16):
        window, expected, actual = np.s_[4:41, left : left + 70], c.copy(), device.upload(c.copy())
        expected[window] ^= oracles.matmul(a, b)
        device.gf256(0x11D).subtract_product(actual[window], device.upload(a), device.upload(b))
        np.testing.assert_array_equal(device.download(actual), expected)


@pytest.mark.parametrize("sizes", [(600, 30, 20), (20, 600, 30), (30, 20, 600)], ids=str)
def test_a_small_workspace_splits_the_product(emulated_gpu, monkeypatch, sizes, rng):
    monkeypatch.setenv("FIELDWARP_CUDA_PRODUCT", "wgmma")
    monkeypatch.setattr(emulated_gpu, "memory_bytes", 8 * 450_000)
    a, b = rng.integers(0, 256, sizes[:2], np.uint8), rng.integers(0, 256, sizes[1:], np.uint8)
    check(a, b, "cuda")


@pytest.mark.parametrize("sizes", [(900, 300, 200), (200, 300, 900)], ids=str)
def test_threads_share_rows_or_columns(monkeypatch, sizes, rng):
    monkeypatch.setenv("FIELDWARP_THREADS", "3")
    a, b = rng.integers(0, 256, sizes[:2], np.uint8), rng.integers(0, 256, sizes[1:], np.uint8)
    check(a, b, "cpu")
