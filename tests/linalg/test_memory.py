"""Calls that could take many times the memory of their operands and result, and must not."""

from functools import partial

import numpy as np
import oracles
import pytest

import fieldwarp as fw
from fieldwarp._algorithms import wide
from fieldwarp._backends import CPU, choose_device
from fieldwarp._bench import memory

GF2, GF256 = fw.GF(2), fw.GF(256)


def peak(call):
    return memory.measure(CPU, call, operands=0, result=0).peak


@pytest.mark.parametrize(
    ("call", "copies"),
    [
        (repr, 0.1),
        (lambda A: A[..., :8, :8], 0.1),
        (lambda A: A[None, :], 0.1),
        (lambda A: np.array_equal(A, A), 1.1),
        (lambda A: np.stack([A, A]), 2.1),
        (lambda A: GF2([A, A]), 2.1),
        (lambda A: GF2([[A], (A,)]), 2.1),
        (lambda A: A[:, np.arange(4096)[::-1]], 5.5),
    ],
)
def test_bits_stay_packed(call, copies):
    A = GF2.random((4096, 4096), seed=1)
    assert peak(lambda: call(A)) < copies * 4096 * 512


@pytest.mark.parametrize(
    "call",
    [
        lambda A, _: A ** np.arange(4096)[:, None],
        lambda A, _: A ** np.arange(-2048, 2048),
        lambda A, exponents: A**exponents,
        lambda A, _: GF256.vandermonde(A[0], 4096),
    ],
)
def test_exponents_are_expanded_in_parts(call, monkeypatch):
    monkeypatch.setenv("FIELDWARP_THREADS", "1")
    A, exponents = GF256.ones((4096, 4096)), np.full((4096, 4096), -3, np.int8)
    assert peak(lambda: call(A, exponents)) < 1.25 * 4096**2


def test_an_inverse_takes_the_place_of_the_identity():
    A = GF256.random((2048, 2048), seed=1)
    assert peak(lambda: fw.linalg.inv(A)) < 2.5 * 2048**2


def test_a_missing_inverse_takes_no_more():
    A = GF256.random((2048, 2048), seed=1)[np.r_[0, :2047]]
    assert peak(lambda: fw.linalg.inv_each(A)) < 2.5 * 2048**2


def test_few_rows_of_a_wide_matrix_are_copied(monkeypatch):
    monkeypatch.setattr(wide, "_MOST_COPIED_BYTES", 0)
    starts = np.arange(200) % 100 * 2000
    A = GF256((np.arange(200_000) >= starts[:, None]).astype(np.uint8))
    assert peak(A.pivots) < 1.6 * 200 * 200_000
    assert A.pivots() == tuple(starts[:100])


def test_a_transposed_matrix_is_not_copied_for_a_vector():
    A, x = GF256.random((1000, 1000), seed=1), GF256.random(1000, seed=2)
    assert peak(lambda: A.T @ x) < A.size / 4
    assert peak(lambda: x @ A.T) < A.size / 4


def test_one_matrix_is_not_copied_for_each_of_a_stack():
    A, columns = GF256.random((200, 200), seed=1).T, GF256.random((500, 200, 1), seed=2)
    assert peak(lambda: A @ columns) < 10 * 500 * 200
    assert peak(lambda: fw.linalg.solve(A, columns)) < 10 * 500 * 200


@pytest.mark.parametrize("shape", [(16 << 20,), (4096, 4096)], ids=str)
def test_spare_shards_are_checked_in_pieces(shape):
    rs, out = fw.erasure.ReedSolomon(2, 5), np.empty(shape, np.uint8)
    shards = dict.fromkeys(range(1, 7), np.zeros(shape, np.uint8))
    assert peak(lambda: rs.rebuild(shards, [0], out=[out])) < 9 << 20


@pytest.mark.parametrize("product_device", ["emulated portable", "cuda portable"], indirect=True)
@pytest.mark.parametrize("side", ["left", "right"])
def test_an_operand_within_the_result_is_copied_in_parts(product_device, side, monkeypatch, rng):
    gpu, reference = choose_device(product_device), oracles.Reference(GF256)
    monkeypatch.setattr(gpu, "memory_bytes", 8 * 20_000)
    long = reference.random(rng, (20_001, 8) if side == "left" else (8, 20_001))
    square = reference.random(rng, (8, 8))
    C, S = (GF256(each.copy(), device=product_device) for each in (long, square))
    operands = (C._words, S._words) if side == "left" else (S._words, C._words)
    call = partial(GF256._kernels(gpu).subtract_product, C._words, *operands)
    call()  # Compiles the kernel.
    assert memory.measure(gpu, call, operands=0, result=0).peak < long.nbytes / 2
    for _ in range(2):
        long ^= reference.matmul(long, square) if side == "left" else reference.matmul(square, long)
    assert np.array_equal(C, long)


def test_a_stack_is_gathered_in_parts():
    A, B = GF256.random((40, 1, 64, 64), seed=1), GF256.random((250, 64, 1), seed=2)
    assert peak(lambda: fw.linalg.solve_each(A, B)) < 40 * 250 * 64 * 64 / 4
    assert np.array_equal(A[39, 0] @ fw.linalg.solve_each(A, B).result[39], B)
    turned = GF256.random((10_000, 64, 64), seed=3).T
    assert peak(lambda: fw.linalg.matrix_rank(turned)) < turned.size / 4


def test_the_factors_of_a_stack_are_gathered_in_parts():
    A, B = GF256.random((40, 1, 64, 64), seed=1), GF256.random((250, 64, 1), seed=2)
    assert peak(lambda: A @ B) < 40 * 250 * 64 * 64 / 4
    turned = GF256.random((10_000, 64, 64), seed=3).T
    assert peak(lambda: turned @ B[0]) < turned.size / 4
    assert peak(lambda: B[0].T @ turned) < turned.size / 4


def test_matrices_that_go_one_by_one_are_not_copied_to_broadcast(monkeypatch):
    monkeypatch.setattr(GF256._kernels(CPU), "takes_stack", lambda *_: False)
    A, B = GF256.random((2, 1, 200, 200), seed=1), GF256.random((30, 200, 1), seed=2)
    assert peak(lambda: fw.linalg.solve_each(A, B)) < 30 * A.size / 4


@pytest.mark.parametrize("shape", [(1 << 22, 8), (2, 1 << 26)], ids=str)
def test_a_vector_of_bits_stays_packed(shape):
    A, x = GF2.random(shape, seed=1), GF2.random(shape[1], seed=2)
    assert peak(lambda: A @ x) < 0.6 * A.size / 8
