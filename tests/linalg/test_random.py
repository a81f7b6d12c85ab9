import numpy as np
import pytest

import fieldwarp as fw


def philox(seed, count):
    """NumPy's own Philox4x64-10, which raises its counter before each block."""
    key = np.random.default_rng(seed).bit_generator.random_raw(2)
    return np.random.Philox(counter=2**256 - 1, key=key).random_raw(count)


@pytest.mark.parametrize("order", [4, 2**8, 2**9, 2**16])
def test_binary_fields_take_the_generators_bits(device, order):
    F = fw.GF(order)
    expected = philox(5, 3000).view(F.dtype)[: 7 * 1301].reshape(7, 1301) & order - 1
    assert np.array_equal(F.random((7, 1301), seed=5, device=device), expected)


@pytest.mark.parametrize("columns", [1, 64, 67])
def test_rows_of_bits_end_in_zeros(device, columns):
    A, words = fw.GF(2).random((5, columns), seed=1, device=device), -(-columns // 8)
    bits = np.unpackbits(philox(1, 9).view(np.uint8), bitorder="little")
    expected = bits[: 5 * 8 * words].reshape(5, -1)[:, :columns]
    assert np.array_equal(A, expected)
    assert np.array_equal(A.to("cpu").to_packed(), np.packbits(expected, axis=1))


@pytest.mark.parametrize("order", [3, 3**5, 3**10, 65521, 65537, 2**31 - 1, 2**31 + 11, 2**64 - 59])
def test_other_fields_take_the_digits_of_fractions(device, order):
    F, bits = fw.GF(order), philox(2**70, 2002).tolist()
    each = (16 if order < 16**F.dtype.itemsize else 8) // F.dtype.itemsize
    expected = [
        ((low + (high << 64)) * order**digit >> 128) % order
        for low, high in zip(bits[::2], bits[1::2], strict=True)
        for digit in range(1, each + 1)
    ]
    assert F.random(1001, seed=2**70, device=device).tolist() == expected[:1001]


@pytest.mark.parametrize("shape", [(), 0, (3, 0), (2, 1, 3)], ids=str)
def test_any_shape(device, F, shape):
    A = F.random(shape, seed=3, device=device)
    assert A.shape == np.empty(shape).shape
    assert np.array_equal(A, F(np.asarray(F.random(shape, seed=3))))


def test_threads_change_nothing(monkeypatch):
    monkeypatch.setenv("FIELDWARP_THREADS", "3")
    expected = philox(0, 400_000).view(np.uint8)[:-3]
    assert np.array_equal(fw.GF(256).random(expected.size, seed=0), expected)


def test_calls_without_a_seed_differ(device):
    F = fw.GF(256)
    assert not np.array_equal(F.random(32, device=device), F.random(32, device=device))
