import itertools

import flint
import numpy as np
import oracles
import pytest

import fieldwarp as fw
from fieldwarp import _backends, _native
from fieldwarp._algorithms import stacks
from fieldwarp._backends.formulas import forms_and_weights


def check(F, sizes, device, rng):
    reference = oracles.Reference(F)
    a, b = reference.random(rng, sizes[:2]), reference.random(rng, sizes[1:])
    product = F(a, device=device) @ F(b, device=device)
    np.testing.assert_array_equal(
        np.asarray(product), reference.matmul(a, b), str(sizes), strict=True
    )


def test_awkward_shapes(product_device, F, rng):
    for sizes in [
        *[(0, 3, 4), (3, 0, 4), (3, 4, 0), (1, 1, 1), (1, 700, 1), (5, 3, 1001), (1001, 3, 5)],
        *[(128, 256, 256), (129, 257, 257), (9, 1024, 33), (7, 2100, 16), (2200, 5, 20)],
    ]:
        check(F, sizes, product_device, rng)


@pytest.mark.parametrize("p", [251, 65521, 2**24 - 3, 2**31 - 1])
def test_sums_that_would_overflow(product_device, p):
    F, depth = fw.GF(p), 70_001 if p == 251 else 33_100
    # The largest element, and the one with the largest bytes.
    values = [
        p - 1,
        max((p >> 8 * (p.bit_length() - 1 >> 3) << 8 * (p.bit_length() - 1 >> 3)) - 1, 1),
    ]
    A = F(np.repeat([values], depth, axis=0).T.copy(), device=product_device)
    assert np.asarray(A @ A.T).tolist() == [[x * y * depth % p for y in values] for x in values]


def test_against_galois(device, rng):
    a, b = rng.integers(0, 256, (2, 70, 70), np.uint8)
    F, G = fw.GF(256), oracles.galois_field()
    A, B = F(a, device=device), F(b, device=device)
    assert np.array_equal(A @ B, G(a) @ G(b))
    assert np.array_equal(A @ B[:, 3], G(a) @ G(b[:, 3]))
    assert np.array_equal(A[3] @ B, G(a[3]) @ G(b))
    assert np.array_equal(A[3] @ B[4], G(a[3]) @ G(b[4]))


def test_terms_of_every_polynomial():
    """Only a few fields meet the kernels here, but each has terms and weights of its own."""
    galois, most = oracles.galois, {2: 3, 3: 6, 4: 9, 5: 14, 6: 18, 7: 22, 8: 24}
    for degree, count in most.items():
        elements = np.arange(1 << degree, dtype=np.uint8)
        for polynomial in map(int, galois.irreducible_polys(2, degree)):
            found, products = forms_and_weights(2, degree, polynomial), 0
            terms, weights = ((each @ 2 ** np.arange(degree)).tolist() for each in found)
            for term, weight in zip(terms, weights, strict=True):
                values = np.bitwise_count(elements & term) & 1
                products ^= np.outer(values, values) * weight
            reference = oracles.Reference(fw.GF(1 << degree, irreducible_poly=polynomial))
            assert np.array_equal(products, reference.matmul(elements[:, None], elements[None]))
            assert len(terms) <= count


@pytest.mark.parametrize("p", [2, 3, 5, 7, 11, 13, 37, 251])
def test_forms_of_every_degree(p, rng):
    most = {2**12: 44, 2**16: 63, 3**5: 12, 3**10: 31, 7**3: 5, 251**2: 3}
    for degree in (m for m in range(2, 17) if p**m <= 2**16):
        modulus = random_irreducible(p, degree, rng)
        polynomial = sum(int(digit) * p**i for i, digit in enumerate(modulus.coeffs()))
        forms, weights = forms_and_weights(p, degree, polynomial)
        assert len(forms) <= most.get(p**degree, 63 if p == 2 else 31)
        for a, b in rng.integers(p, size=(20, 2, degree)):
            expected = flint.nmod_poly(a.tolist(), p) * flint.nmod_poly(b.tolist(), p) % modulus
            assert flint.nmod_poly(((forms @ a) * (forms @ b) @ weights).tolist(), p) == expected


def random_irreducible(p, degree, rng):
    while True:
        polynomial = flint.nmod_poly([*rng.integers(p, size=degree).tolist(), 1], p)
        if polynomial.factor()[1][0][0].degree() == degree:
            return polynomial


def test_views_as_operands(product_device, F, reference, rng):
    a = reference.random(rng, (80, 80))
    for view in [
        lambda x: x.T,
        lambda x: x[3:, 1:-2],
        lambda x: x[16:, 16:],
        lambda x: x[::2, ::2],
        lambda x: x[::-1],
        lambda x: x[:, ::-1],
    ]:
        A = view(F(a, device=product_device))
        np.testing.assert_array_equal(np.asarray(A @ A), reference.matmul(view(a), view(a)))


@pytest.mark.parametrize("few", [(), (3,)], ids=str)
def test_a_transposed_matrix_times_a_few_vectors(device, F, reference, few, rng):
    a, x = reference.random(rng, (37, 37)), reference.random(rng, (37, *few))
    A, X, columns = F(a, device=device), F(x, device=device), x.reshape(37, -1)
    assert np.array_equal(A.T @ X, reference.matmul(a.T, columns).reshape(x.shape))
    assert np.array_equal(X.transpose() @ A.T, reference.matmul(a, columns).reshape(x.shape).T)


@pytest.mark.parametrize("shape", [(4099, 5), (4096, 24), (4111, 61), (3, 1371, 130)], ids=str)
def test_many_short_rows_of_bits_times_a_vector(device, shape, monkeypatch, rng):
    F = fw.GF(2)
    monkeypatch.setattr(F._kernels(_backends.choose_device(device)), "small_bytes", 0)
    a, x = (rng.integers(0, 2, each, np.uint8) for each in (shape, shape[-1]))
    product = F(a, device=device) @ F(x, device=device)
    assert np.array_equal(product, a @ x % 2)
    assert product.weights(None) == np.sum(a @ x % 2)


@pytest.mark.parametrize("order", [2, 251])
def test_stacks_that_are_gathered_in_parts(device, order, monkeypatch, rng):
    monkeypatch.setattr(stacks, "_CPU_PART_BYTES", 2000 if order > 2 else 20)
    monkeypatch.setattr(stacks, "_GPU_PART_BYTES", 2000 if order > 2 else 20)
    F, (a, b) = fw.GF(order), rng.integers(0, order, (2, 3, 2, 19, 19))
    for left, right in [
        (lambda x: x[:, :1], lambda x: x[0]),
        (lambda x: x[:1, :1], lambda x: x.transpose(0, 1, 3, 2)),
        (lambda x: x.transpose(1, 0, 2, 3), lambda x: x[:, 0]),
        (lambda x: x[::-1, ::-1, :3], lambda x: x[0, 0]),
        (lambda x: x.transpose(0, 1, 3, 2), lambda x: x[0, 0, 0]),
        (lambda x: x[0, 0, 0], lambda x: x[::2]),
    ]:
        product = left(F(a, device=device)) @ right(F(b, device=device))
        assert np.array_equal(product, left(a) @ right(b) % order)


def subtract_in_place(F, device, sizes, left, rng):
    """The product's right factor is some rows of a window, whose surroundings must stay."""
    (rows, depth, words), reference, step = sizes, oracles.Reference(F), F._kind.layout.per_word
    a = reference.random(rng, (rows, depth))
    c = reference.random(rng, (rows + 8, step * (left + words + 3)))
    A, C = F(a, device=device), F(c.copy(), device=device)
    window = C._words[4:-4, left : left + words]
    kernels = F._kernels(_backends.choose_device(device))
    kernels.subtract_product(window, A._words, window[2 : 2 + depth])
    expected = c[4:-4, step * left : step * (left + words)]
    expected[...] = reference.subtract(expected, reference.matmul(a, expected[2 : 2 + depth]))
    np.testing.assert_array_equal(np.asarray(C), c)


@pytest.mark.parametrize("left", [0, 5])
def test_a_product_within_a_window(product_device, F, left, rng):
    subtract_in_place(F, product_device, (37, 20, 45), left, rng)


@pytest.mark.parametrize("instruction_set", _native.instruction_sets())
def test_few_rows_that_end_within_a_vector(instruction_set, F, monkeypatch, rng):
    monkeypatch.setenv("FIELDWARP_CPU_PRODUCT", instruction_set)
    for rows, words in itertools.product([1, 2, 5], [15, 17, 33, 70, 97, 259, 290]):
        check(F, (rows, 300, words * F._kind.layout.per_word), "cpu", rng)
        subtract_in_place(F, "cpu", (rows + 4, 3, words), 5, rng)


@pytest.mark.parametrize("instruction_set", _native.instruction_sets())
@pytest.mark.parametrize("F", [2**16, 3**10], indirect=True)
def test_shallow_products_with_a_few_columns_over(instruction_set, F, monkeypatch, rng):
    monkeypatch.setenv("FIELDWARP_CPU_PRODUCT", instruction_set)
    kernels, reference = F._kernels(_backends.CPU), oracles.Reference(F)
    for size in 9, 12, 13, 17, 20, 27, 33, 36:
        for depth in 3, 9:
            subtract_in_place(F, "cpu", (12, depth, 3 * size), 5, rng)
        a, b = reference.random(rng, (5, size)), reference.random(rng, (size, size))
        kernels.multiply(out := a.copy(), out, b)
        assert np.array_equal(out, reference.matmul(a, b))


@pytest.mark.parametrize("sizes", [(700, 30, 20), (20, 700, 30), (30, 20, 700)], ids=str)
def test_a_small_workspace_splits_the_product(emulated_gpu, monkeypatch, sizes, rng):
    monkeypatch.setenv("FIELDWARP_CUDA_PRODUCT", "wgmma")
    monkeypatch.setattr(emulated_gpu, "memory_bytes", 8 * 450_000)
    check(fw.GF(256), sizes, "cuda", rng)
    subtract_in_place(fw.GF(256), "cuda", (max(sizes[0], sizes[1] + 2), *sizes[1:]), 0, rng)


@pytest.mark.parametrize("sizes", [(900, 300, 200), (200, 300, 900)], ids=str)
def test_threads_share_rows_or_columns(F, monkeypatch, sizes, rng):
    monkeypatch.setenv("FIELDWARP_THREADS", "3")
    check(F, sizes, "cpu", rng)


@pytest.mark.parametrize("rows", [511, 512, 513])
def test_a_product_in_halves_may_overwrite_its_left_operand(emulated_gpu, monkeypatch, rows, rng):
    monkeypatch.setenv("FIELDWARP_CUDA_PRODUCT", "wgmma")
    monkeypatch.setattr(emulated_gpu, "memory_bytes", 200_000)
    a, b = (rng.integers(0, 2, (height, 512), np.uint8) for height in (rows, 512))
    A, B = (fw.GF(2)(each, device="cuda") for each in (a, b))
    fw.GF(2)._kernels(emulated_gpu).subtract_product(A._words, A._words, B._words)
    assert np.array_equal(A, a ^ (a.astype(np.float32) @ b % 2).astype(np.uint8))
