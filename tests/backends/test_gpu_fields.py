"""A GPU's kernels for each family of fields, where their launches or their sums change."""

from functools import reduce

import numpy as np
import oracles
import pytest

from fieldwarp._backends import choose_device
from fieldwarp._backends.cuda.linalg import folds
from fieldwarp._backends.protocols.linalg import Elementwise, Fold

pytestmark = pytest.mark.parametrize("device", ["emulated", "cuda"], indirect=True)

LARGEST_PRIME = 2**64 - 59
WIDE = [2**9, 2**13, 2**16, 2**31 + 11, 2**61 - 1, 2**64 - 2**32 + 1, LARGEST_PRIME]
# Each of the last ones has the largest sums of its number of digits.
ODD = [9, 7**3, 3**5, 251**2, 37**3, 13**4, 7**5, 5**6, 3**7, 3**9, 3**10]


def fields(*orders):
    return pytest.mark.parametrize("F", orders, indirect=True, ids="GF({})".format)


every_family = fields(2, 256, 2**16, 2**31 - 1, LARGEST_PRIME, 3**10)
new_arithmetic = fields(2**16, LARGEST_PRIME, 7**3)


@pytest.fixture
def gpu_in_use(device):
    return choose_device(device)


@pytest.fixture
def kernels(F, gpu_in_use):
    return F._kernels(gpu_in_use)


@pytest.fixture(params=["wgmma", "mma", "portable"])
def variant(request, gpu_in_use, monkeypatch):
    if request.param != "portable" and gpu_in_use.architecture != 90:
        pytest.skip("the card has other kernels")
    monkeypatch.setenv("FIELDWARP_CUDA_PRODUCT", request.param)


def words(F, elements):
    return F(elements, device="cuda")._words


def unpacked(F, array, columns):
    return np.unpackbits(array, -1, columns, "little") if F.order == 2 else array


def with_edges(reference, rng, shape):
    values = reference.random(rng, shape)
    edges = np.array([0, 1, reference.order - 1, reference.order // 2], values.dtype)
    return np.where(rng.random(shape) < 0.2, rng.choice(edges, shape), values)


@fields(*WIDE, *ODD)
def test_elementwise(F, gpu_in_use, kernels, reference, rng):
    a, b = with_edges(reference, rng, (2, 1001))
    if F.order > 2**31:
        a[:64] = [2**i % F.order for i in range(64)]
    for operation, expected in {
        Elementwise.ADD: reference.add(a, b),
        Elementwise.SUBTRACT: reference.subtract(a, b),
        Elementwise.MULTIPLY: reference.multiply(a, b),
        Elementwise.NEGATE: reference.subtract(0, a),
        Elementwise.INVERT: np.array([reference.invert(x) if x else 0 for x in a], a.dtype),
        Elementwise.EQUAL: a == b,
    }.items():
        out = gpu_in_use.empty(a.shape, expected.dtype)
        kernels.elementwise(operation, out, words(F, a), words(F, b))
        np.testing.assert_array_equal(gpu_in_use.download(out), expected, operation.name)


@fields(4, 256, 2**9, 2**16, 2**31 - 1, LARGEST_PRIME, 9, 3**10)
@pytest.mark.parametrize("sizes", [(1, 1), (1, 67), (67, 1), (67, 67)], ids=str)
def test_powers(F, gpu_in_use, kernels, reference, sizes, rng):
    a, exponents = (with_edges(reference, rng, size) for size in sizes)
    exponents = exponents.astype(np.uint64)
    exponents[1::3] = rng.integers(2**64, size=len(exponents[1::3]), dtype=np.uint64)
    exponents[2:7] = np.array([F.order, F.order - 1, 0, 2**64 - 1, 2**63], np.uint64)[
        : len(exponents[2:])
    ]
    expected, square = np.ones(max(sizes), a.dtype), a
    for bit in range(64):
        is_set = [e >> bit & 1 for e in exponents.tolist()]
        expected = np.where(is_set, reference.multiply(expected, square), expected)
        square = reference.multiply(square, square)
    out = gpu_in_use.empty(expected.shape, a.dtype)
    kernels.power(out, words(F, a), gpu_in_use.upload(exponents))
    np.testing.assert_array_equal(gpu_in_use.download(out), expected)


@fields(*WIDE, *ODD)
def test_products_in_each_field(F, variant, reference, rng):
    a, b = with_edges(reference, rng, (9, 41)), with_edges(reference, rng, (41, 70))
    assert np.array_equal(F(a, device="cuda") @ F(b, device="cuda"), reference.matmul(a, b))


@new_arithmetic
def test_products_of_several_tiles(F, variant, reference, rng):
    a, b = reference.random(rng, (131, 37)), reference.random(rng, (37, 531))
    assert np.array_equal(F(a, device="cuda") @ F(b, device="cuda"), reference.matmul(a, b))


# The first prime is the largest whose sums fit ten moduli.
@fields(4_645_627_673, LARGEST_PRIME, 251**2)
def test_the_longest_sums(F, gpu_in_use, reference, monkeypatch):
    if gpu_in_use.architecture < 80:
        pytest.skip("the card has other kernels")
    monkeypatch.setenv("FIELDWARP_CUDA_PRODUCT", "mma")
    depth, values = 2**15, np.array([F.order - 1, F.order - 2, 1], F.dtype)
    A = F(np.repeat(values[:, None], depth, axis=1), device="cuda")
    expected = reference.multiply(values[:, None], values)
    assert np.array_equal(A @ A.T, reference.multiply(expected, depth % F.characteristic))


@fields(LARGEST_PRIME, 7**3)
@pytest.mark.parametrize("sizes", [(300, 8, 200), (250, 8, 300)], ids=str)
def test_residues_fit_the_workspace(F, gpu_in_use, kernels, reference, sizes, monkeypatch, rng):
    if gpu_in_use.architecture < 80:
        pytest.skip("the card has other kernels")
    monkeypatch.setenv("FIELDWARP_CUDA_PRODUCT", "mma")
    # This holds the slabs and the residues of 256 rows and columns.
    most = kernels.arithmetic.plans[0].products * (256 * 256 + 512 * 32)
    monkeypatch.setattr(gpu_in_use, "memory_bytes", 8 * most)
    rows, depth, columns = sizes
    a, c = reference.random(rng, (rows, depth)), reference.random(rng, (rows, columns))
    A, C = words(F, a), words(F, c)
    sizes, empty = [], gpu_in_use.empty

    def noting_workspaces(shape, dtype=np.uint8):
        if len(shape) == 1:
            sizes.extend(shape)
        return empty(shape, dtype)

    monkeypatch.setattr(gpu_in_use, "empty", noting_workspaces)
    kernels.subtract_product(C, A, C[:depth])
    expected = reference.subtract(c, reference.matmul(a, c[:depth]))
    np.testing.assert_array_equal(gpu_in_use.download(C), expected)
    assert len(sizes) == 2
    assert max(sizes) <= most


def folded(reference, fold, values):
    """Fold the first axis, by halves."""
    if fold == Fold.WEIGHT:
        return np.count_nonzero(values, axis=0)
    combine, rest = reference.add if fold == Fold.SUM else reference.multiply, []
    while half := len(values) // 2:
        rest.extend(values[2 * half :, None])
        values = combine(values[:half], values[half : 2 * half])
    return reduce(combine, rest, values)[0]


def to_fold(reference, fold, rng, shape, length):
    """Return elements of which about half of all products along this length are zero."""
    if fold != Fold.PRODUCT:
        return with_edges(reference, rng, shape)
    return reference.random(rng, shape, low=1) * (rng.random(shape) > 0.5 / length)


@every_family
@pytest.mark.parametrize("fold", Fold, ids=lambda fold: fold.name)
def test_folds_of_rows(F, gpu_in_use, kernels, reference, fold, monkeypatch, rng):
    monkeypatch.setattr(folds, "_LOADS_OF_PIECE", 5)
    per_word = kernels.family.per_word
    short = [(1, 1), (2100, 3), (9, 6), (1100, 7), (9, 10), (9, 16), (9, 31), (9, 32)]
    for rows, size in [*short, (70, 37), (19, 300), (3, 20_001)]:
        columns = max(size // F.dtype.itemsize * per_word - 3 * (per_word > 1), 1)
        a = to_fold(reference, fold, rng, (rows, columns + 3 * per_word), columns)
        window = words(F, a)[::-1, 1 : 1 - (-columns // per_word)]
        expected = folded(reference, fold, a[::-1, per_word : per_word + columns].T)
        found = gpu_in_use.download(kernels.fold_rows(fold, window, columns))
        np.testing.assert_array_equal(found, expected, str((rows, size)), strict=True)


@every_family
@pytest.mark.parametrize("fold", Fold, ids=lambda fold: fold.name)
def test_folds_of_columns(F, gpu_in_use, kernels, reference, fold, monkeypatch, rng):
    monkeypatch.setattr(folds, "_LOADS_OF_PIECE", 32)
    for count, rows, size in [(1, 1, 1), (300, 2, 3), (2, 17, 32), (3, 700, 19), (1, 40_001, 1)]:
        columns = size * kernels.family.per_word
        a = to_fold(reference, fold, rng, (count + 1, rows, columns), rows)
        found = gpu_in_use.download(kernels.fold_columns(fold, words(F, a)[1:]))
        found = found if fold == Fold.WEIGHT else unpacked(F, found, columns)
        expected = folded(reference, fold, a[1:].swapaxes(0, 1))
        np.testing.assert_array_equal(found, expected, str((count, rows, size)), strict=True)


@fields(*ODD)
def test_sums_of_every_element(F, gpu_in_use, kernels, reference):
    elements = np.arange(F.order, dtype=F.dtype)
    a = np.stack([elements, np.roll(elements, 1), elements[::-1]]).repeat([11, 4, 2], axis=0)
    found = gpu_in_use.download(kernels.fold_columns(Fold.SUM, words(F, a[None])))
    np.testing.assert_array_equal(found[0], folded(reference, Fold.SUM, a))
    found = gpu_in_use.download(kernels.fold_rows(Fold.SUM, words(F, a.T.copy()), len(a)))
    np.testing.assert_array_equal(found, folded(reference, Fold.SUM, a))


@fields(9, 49, 251**2, 3**10)
def test_words_outside_the_field_stay_inside_its_tables(F, gpu_in_use, kernels):
    pairs = np.array([(0, 65535), (65535, 0), (65535, 65535), (0, 0), (1, 1)], F.dtype)
    a, b = map(gpu_in_use.upload, pairs.T)
    for operation, last in (Elementwise.ADD, 2), (Elementwise.SUBTRACT, 0):
        kernels.elementwise(operation, out := gpu_in_use.empty(a.shape, a.dtype), a, b)
        assert gpu_in_use.download(out)[-1] == last


@fields(2)
@pytest.mark.parametrize("size", [1, 17, 4096, 9001])
def test_comparing_bits(F, gpu_in_use, kernels, size, rng):
    a, b = rng.integers(2, size=(2, 8 * size + 8), dtype=np.uint8)
    for operation, is_wanted in (Elementwise.EQUAL, np.equal), (Elementwise.UNEQUAL, np.not_equal):
        out = gpu_in_use.empty((8 * size,), bool)
        kernels.elementwise(operation, out, words(F, a)[1:], words(F, b)[:-1])
        np.testing.assert_array_equal(gpu_in_use.download(out), is_wanted(a[8:], b[:-8]))


@fields(2, 256)
def test_weights_past_a_byte(F, gpu_in_use, kernels, monkeypatch):
    monkeypatch.setattr(folds, "_FILLING_THREADS", 0)
    for rows in 255, 256, 5000:
        ones = words(F, np.ones((1, rows, 160), np.uint8))
        assert (gpu_in_use.download(kernels.fold_columns(Fold.WEIGHT, ones)) == rows).all()


@every_family
def test_one_matrix_under_many_orders(F, gpu_in_use, kernels, reference, rng):
    xp, (rows, columns) = gpu_in_use.xp, (12, 40)
    a = reference.matmul(reference.random(rng, (rows, 9)), reference.random(rng, (9, columns)))
    b = reference.matmul(a, reference.random(rng, (columns, 8)))
    A, B = (xp.broadcast_to(each, (3, *each.shape)) for each in (words(F, a), words(F, b)))
    for listed in columns, 5:
        orders = np.array([rng.permutation(columns) for _ in range(3)], np.int32)
        given, pivots = gpu_in_use.upload(orders)[:, :listed], gpu_in_use.empty((3, 11), np.int32)
        results = kernels.reduce_each(A, given, pivots), *kernels.solve_each(A, B, columns, given)
        found = zip(orders, *map(gpu_in_use.download, (pivots, *results)), strict=True)
        for order, its_pivots, form, x, is_solved, rank in found:
            form, expected = unpacked(F, form, columns), reference.rref(a[:, order[:listed]])
            assert np.array_equal(form[:, order[:listed]], expected)
            assert np.array_equal(reference.rref(form), reference.rref(a))
            leading = order[[*oracles.leading_columns(expected)]].tolist()
            assert (rank, its_pivots.tolist()) == (len(leading), leading + [-1] * (11 - rank))
            assert is_solved == (listed == columns)
            x = unpacked(F, x, 8)
            assert np.array_equal(reference.matmul(a, x), b * is_solved)
            assert not np.delete(x, leading, axis=0).any()


@new_arithmetic
@pytest.mark.parametrize("is_sparse", [False, True])
def test_blocks_mixing_and_factors(F, device, kernels, reference, is_sparse, monkeypatch, rng):
    monkeypatch.setattr(kernels, "takes_stack", lambda *sizes: False)
    a = reference.random(rng, (300, 135))
    a[:, 70] = a[:, 3]
    if is_sparse:
        a *= rng.random(a.shape) < 0.02
    A = F(a, device=device)
    assert np.array_equal(A.row_reduce(), reference.rref(a))
    permutation, lower, upper = map(np.asarray, A.plu_decompose())
    assert np.array_equal(reference.matmul(lower[:, :135], upper[:135])[permutation.argmax(1)], a)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint64])
@pytest.mark.parametrize(
    "taken",
    [np.s_[1:6, 3:40], np.s_[::2, 1:38], np.s_[5:0:-1, 2:39], np.s_[:5, :74:2], np.s_[2:3, 5:42]],
    ids=["window", "every other row", "backwards", "every other column", "one row for all"],
)
def test_copies_of_windows(gpu_in_use, dtype, taken, rng):
    gpu, values = gpu_in_use, rng.integers(1, 256, (9, 75), dtype)
    target, expected = gpu.xp.zeros((7, 43), dtype), np.zeros((7, 43), dtype)
    gpu.copy(target[1:6, 1:38], gpu.xp.broadcast_to(gpu.upload(values)[taken], (5, 37)))
    expected[1:6, 1:38] = values[taken]
    np.testing.assert_array_equal(gpu.download(target), expected)
