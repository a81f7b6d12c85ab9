"""The CPU's field kernels against their protocol, in every instruction set that runs here."""

import tempfile
from functools import cache
from itertools import product

import numpy as np
import pytest
import structured
from cpu_harness.reference import FIELDS, Reference

import fieldwarp as fw
from fieldwarp import _native
from fieldwarp._algorithms.stacks import go_together
from fieldwarp._backends import costs
from fieldwarp._backends.cpu import Cpu
from fieldwarp._backends.cpu.linalg import fields
from fieldwarp._backends.cpu.linalg.gf2 import transposed_bits
from fieldwarp._backends.protocols.linalg import Elementwise, Fold
from fieldwarp._fields import describe
from fieldwarp._fields.conway import POLYNOMIALS

each_field = pytest.mark.parametrize("field", FIELDS, ids=str)


@pytest.fixture(params=_native.instruction_sets())
def kernels(request, monkeypatch, field):
    monkeypatch.setenv("FIELDWARP_CPU_PRODUCT", request.param)
    return Cpu().field(describe(field.order, field.polynomial))


@pytest.fixture(params=["whole", "in pieces", "on the team"])
def pieces(request, monkeypatch):
    """Makes small work take the paths of large work: threads, short parts and bounded copies."""
    if request.param in ("in pieces", "on the team"):
        monkeypatch.setattr(fields, "_MOST_UNPLANNED", 0)
    if request.param == "in pieces":
        monkeypatch.setenv("FIELDWARP_THREADS", "3")
        monkeypatch.setattr(costs, "LEAST_SHARE", 1e-12)
        monkeypatch.setattr(costs, "LONGEST_PART", 1e-7)
        monkeypatch.setattr(fields, "_COPY_BYTES", 1)
    elif request.param == "on the team":
        monkeypatch.setenv("FIELDWARP_THREADS", "3")
        monkeypatch.setattr(costs, "LEAST_TEAM_SHARE", 1e-12)


def framed(words):
    """A copy with its rows backwards, at an odd place in a frame; and a test of that frame."""
    frame = np.full((words.shape[0] + 2, words.shape[1] + 3), 1, words.dtype)
    inside = frame[-2:0:-1, 1:-2]
    inside[...] = words
    return inside, lambda: frame.sum() - inside.sum() == frame.size - inside.size


@cache
def known_product(field, rows, depth, columns):
    """Returns a, b, a @ b, and c with c - a @ b. Every instruction set gets the same."""
    rng = np.random.default_rng([rows, depth, columns])
    a, b, c = (field.random(rng, s) for s in [(rows, depth), (depth, columns), (rows, columns)])
    ab = field.matmul(a, b)
    return a, b, ab, c, field.subtract(c, ab)


@each_field
@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (5, 3, 7), (33, 65, 130), (2, 2100, 9), (2100, 9, 3), (35, 530, 1100)]
)
def test_products(kernels, field, pieces, shape):
    (a, b, expected, c, difference), depth = known_product(field, *shape), shape[1]
    (left, _), (right, _), (out, intact) = (framed(field.pack(x)) for x in (a, b, c))
    if field.order == 2:
        left[:, -1] |= 0xFF << (depth - 1) % 8 + 1 & 0xFF
    kernels.subtract_product(out, left, right)
    assert np.array_equal(out, field.pack(difference))
    kernels.multiply(out, left, right)
    assert np.array_equal(out, field.pack(expected))
    assert intact()


def check_by_combinations(kernels, field, rng, a, b):
    """Subtracts a @ b from a matrix and from itself, and checks random sums of the columns."""
    c, x = field.random(rng, (len(a), b.shape[1])), field.random(rng, (b.shape[1], 3))
    if field.order < 256:
        x = field.random(rng, (b.shape[1], 24 // field.oracle.degree))
    (left, _), (right, _), (out, intact) = (framed(field.pack(each)) for each in (a, b, c))
    if field.order == 2:
        left[:, -1] |= 0xFF << (len(b) - 1) % 8 + 1 & 0xFF
    expected = field.matmul(a, field.matmul(b, x))
    kernels.subtract_product(out, left, right)
    difference = field.unpack(out)[:, : len(x)].copy()
    kernels.multiply(out, left, right)
    found = field.unpack(out)[:, : len(x)]
    assert np.array_equal(field.matmul(found, x), expected)
    assert np.array_equal(field.subtract(c, found), difference)
    assert intact()


@pytest.mark.parametrize(
    ("field", "shape"),
    [
        *((Reference(2**m, POLYNOMIALS[2**m]), (150, 203, 510)) for m in range(2, 17)),
        (FIELDS[3], (1030, 1030, 1030)),
        (FIELDS[5], (130, 1030, 1030)),
    ],
    ids=str,
)
def test_products_by_planes_of_bits(kernels, field, shape, rng):
    a, b = field.oracle.random(rng, shape[:2]), field.oracle.random(rng, shape[1:])
    check_by_combinations(kernels, field, rng, a, b)


@pytest.mark.parametrize(
    ("field", "shape"),
    [
        *product(FIELDS[:6], [(600, 2100, 1), (530, 140, 7), (9, 17_001, 2)]),
        (FIELDS[0], (300, 16500, 120)),
        (FIELDS[0], (9, 30_001, 11)),
        (FIELDS[3], (70, 16500, 16)),
    ],
    ids=str,
)
def test_products_of_few_columns(kernels, field, shape, rng):
    a, b = field.oracle.random(rng, shape[:2]), field.oracle.random(rng, shape[1:])
    check_by_combinations(kernels, field, rng, a, b)


@pytest.mark.parametrize("field", FIELDS[:1], ids=str)
@pytest.mark.parametrize("shape", [(70, 1100, 1300), (3, 70, 33_000), (1100, 64, 600)], ids=str)
@pytest.mark.parametrize("density", [0, 0.002, 0.05])
def test_products_of_sparse_bits(kernels, field, shape, density, rng):
    a = (rng.random(shape[:2]) < density).astype(np.uint8)
    check_by_combinations(kernels, field, rng, a, field.oracle.random(rng, shape[1:]))


@each_field
@pytest.mark.parametrize("shape", [(64, 64, 64), (33, 65, 130), (70, 91, 67)], ids=str)
def test_products_by_quarters(kernels, field, shape, monkeypatch):
    monkeypatch.setattr(kernels, "_least_halved_side", 30)
    monkeypatch.setattr(costs, "STRASSEN_BYTE", 0)
    monkeypatch.setattr(fields, "_MOST_UNPLANNED", 0)
    a, b, expected, c, _ = known_product(field, *shape)
    (left, _), (right, _), (out, intact) = (framed(field.pack(x)) for x in (a, b, c))
    kernels.multiply(out, left, right)
    assert np.array_equal(out, field.pack(expected))
    assert intact()


# These lie on both sides of each change of method: from four elements in a lane to two and to one,
# to doubles, to long primes, and to two limbs. With 26,209 and 1,717,986,953, a fold leaves most.
_EDGE_PRIMES = (
    11,
    13,
    89,
    97,
    251,
    257,
    719,
    727,
    26209,
    28927,
    28933,
    65521,
    65537,
    16777213,
    16777259,
)


@pytest.mark.parametrize(
    "field", [Reference(p) for p in (*_EDGE_PRIMES, 2**30 + 3, 1717986953, 2**31 - 1)], ids=str
)
def test_the_largest_sums_are_exact(kernels, field):
    """Each row and column repeats one element, which is extreme whole, in a limb, or shifted."""
    p, depth = field.order, 2049
    extremes = [p - 1, 127, 128, *(p // 2 - less for less in range(4))]
    for bits in (8, _native.LIMB_BITS):
        middle = (p // 2 >> bits << bits) + (1 << bits - 1)
        extremes += [middle - less - (k << bits) for less in (0, 1) for k in (0, 1)]
        shifted = (p // 2 - np.arange(min(p, 1 << 16) // 8)) * pow(2, -bits, p) % p
        extremes += shifted[np.argsort(abs(shifted - p // 2))[:4]].tolist()
    values = np.resize([*extremes, *(-np.array(extremes))], 128) % p
    a = field.pack(np.repeat(values[:, None], depth, axis=1))
    out = np.empty((len(a), len(a)), np.int32)
    for rows in 7, len(a):  # Only the larger product may be in floating point.
        kernels.multiply(out[:rows], a[:rows], a.T.copy())
        assert np.array_equal(out[:rows], np.outer(values[:rows], values) % p * depth % p)


@pytest.mark.parametrize(
    "field", [Reference(2**m, POLYNOMIALS[2**m]) for m in range(9, 17)], ids=str
)
def test_every_wide_binary_extension(kernels, field):
    a, b, expected, *_ = known_product(field, 9, 20, 70)
    kernels.multiply(out := np.empty_like(expected), a, b)
    assert np.array_equal(out, expected)


# These are the ends of the range, and the last primes that take 6 and 10 residues.
@pytest.mark.parametrize(
    "field",
    [Reference(p) for p in (2**31 + 11, 8464554019, 276606386296826843, 2**63 + 29, 2**64 - 59)],
    ids=str,
)
def test_the_largest_sums_are_exact_modulo_wide_primes(kernels, field):
    """Each row and column repeats an element that is extreme whole or in limbs."""
    p, depth = field.order, 513
    extremes = [p - 1, p // 2, *((p >> bits << bits) - 1 for bits in (16, 22, 31))]
    values = [x * pow(2, -shift, p) % p for x in extremes for shift in (0, 64, 86, 108)]
    values += [p - 1 - less for less in range(30)]
    a = np.repeat(np.array(values, np.uint64)[:, None], depth, axis=1)
    out = np.empty((len(a), len(a)), np.uint64)
    for rows in 5, len(a):  # A thin product goes by limbs, and a large one by residues.
        kernels.multiply(out[:rows], a[:rows], a.T.copy())
        assert out[:rows].tolist() == [[x * y * depth % p for y in values] for x in values[:rows]]


@each_field
def test_product_in_place_of_its_left_factor(kernels, field, pieces):
    for rows, width in [(3, kernels.panel_width), (300, kernels.panel_width), (2100, 8)]:
        a, b, expected, *_ = known_product(field, rows, width, width)
        words = field.pack(a)
        kernels.multiply(words, words, field.pack(b))
        assert np.array_equal(words, field.pack(expected))


@each_field
@pytest.mark.parametrize("shape", [(2100, 5, 9), (310, 300, 40), (40, 33, 2500)])
def test_subtracting_a_product_of_the_outputs_own_rows(kernels, field, pieces, shape):
    a, b, ab, c, difference = known_product(field, *shape)
    out, expected, own = field.pack(c), field.pack(difference), slice(2, 2 + len(b))
    out[own], expected[own] = field.pack(b), field.pack(field.subtract(b, ab[own]))
    kernels.subtract_product(out, field.pack(a), out[own])
    assert np.array_equal(out, expected)


@each_field
@pytest.mark.parametrize("shape", [(40, 3, 5, 9), (2, 130, 140, 150)])
def test_stacked_products(kernels, field, pieces, shape):
    count, rows, depth, columns = shape
    a, b, ab, *_ = known_product(field, count * rows, depth, columns)
    a, expected = a.reshape(count, rows, -1), field.pack(ab.reshape(count, rows, -1))
    out, right = np.ones_like(expected), field.pack(b)
    kernels.multiply_stacks(out, field.pack(a), np.broadcast_to(right, (count, *right.shape)))
    assert np.array_equal(out, expected)


@each_field
@pytest.mark.parametrize("repeated", [None, 0, 1])
def test_elements(kernels, field, rng, pieces, repeated):
    both = field.random(rng, (2, 3000))
    words = list(field.pack(both))
    if repeated is not None:
        words[repeated] = words[repeated][:1]
        both[repeated] = np.resize(both[repeated, : 3000 // len(words[1 - repeated])], 3000)
    (a, b), out = both, field.pack(both[0])
    for operation, expected in [
        (Elementwise.ADD, field.subtract(a, field.subtract(0, b))),
        (Elementwise.SUBTRACT, field.subtract(a, b)),
        (Elementwise.MULTIPLY, field.multiply(a, b)),
        (Elementwise.NEGATE, field.subtract(0, a)),
        (Elementwise.INVERT, np.array([x and field.invert(x) for x in a.tolist()], a.dtype)),
    ]:
        kernels.elementwise(operation, out, *words)
        assert np.array_equal(out, field.pack(expected)), operation
    for operation, expected in (Elementwise.EQUAL, a == b), (Elementwise.UNEQUAL, a != b):
        kernels.elementwise(operation, answers := ~expected, *words)
        assert np.array_equal(answers, expected)


@pytest.mark.parametrize("field", FIELDS[1:], ids=str)
def test_powers(kernels, field, rng, pieces):
    a, exponents = field.random(rng, 301), field.random(rng, 301).astype(np.uint64)
    a[:2], exponents[:2], out = 0, (0, field.order - 1), np.empty_like(a)
    for x, y in (a, exponents), (a, exponents[:1]), (a, exponents[-1:]), (a[-1:], exponents):
        kernels.power(out, x, y)
        assert np.array_equal(out, field.power(np.resize(x, a.shape), y))
    huge = rng.integers(2**64, size=len(a), dtype=np.uint64) >> rng.integers(
        40, size=len(a), dtype=np.uint64
    )
    kernels.power(out, a, huge)
    assert np.array_equal(out, field.power(a, (huge - 1) % (field.order - 1) + 1))


@pytest.mark.parametrize("field", FIELDS[1:], ids=str)
def test_inverses_and_powers_of_long_arrays(kernels, field, rng):
    """These go through tables that are made for the call, or through many batches."""
    distinct, index = field.random(rng, 200), rng.integers(200, size=300_007)
    a = distinct[index]
    expected = np.array([x and field.invert(x) for x in distinct.tolist()], a.dtype)[index]
    kernels.power(out := np.empty_like(a), a, np.array([field.order - 2], np.uint64))
    assert np.array_equal(out, expected)
    kernels.elementwise(Elementwise.INVERT, a, a, a)
    assert np.array_equal(a, expected)


@pytest.mark.parametrize(
    "field", [Reference(q, POLYNOMIALS.get(q)) for q in (3, 4, 9, 251, 256, 4093, 4096)], ids=str
)
def test_many_powers_in_a_small_field(kernels, field, rng):
    """These go through fractions of the period, unless an exponent nearby passes 32 bits."""
    period, count = field.order - 1, 70_001
    a, exponents = field.random(rng, count), rng.integers(2**32, size=count, dtype=np.uint64)
    exponents[::5], exponents[1::5], a[::7] = 0, 2**32 - 1, 0
    exponents[2::5] -= exponents[2::5] % np.uint64(period)
    exponents[3000::9001] = 2**64 - 1
    kernels.power(out := np.empty_like(a), a, exponents)
    reduced = np.where(exponents == 0, 0, (exponents - 1) % period + 1)
    assert np.array_equal(out, field.power(a, reduced))


def folded(field, fold, rows):
    if fold is Fold.WEIGHT:
        return np.count_nonzero(rows, axis=0)
    return field.fold(field.add if fold is Fold.SUM else field.multiply, rows)


@cache
def known_folds(field, fold, shape):
    """Returns elements, and the folds of their first axis. Few products have a zero factor."""
    rng = np.random.default_rng(shape)
    elements = field.random(rng, shape)
    if fold is not Fold.SUM:
        elements[:, ::2] = np.maximum(elements[:, ::2], 1)
    return elements, folded(field, fold, elements)


@pytest.mark.parametrize(
    "field", [Reference(*each) for each in POLYNOMIALS.items() if each[0] % 2], ids=str
)
def test_every_odd_extension(kernels, field, rng):
    """Each has its own divisor and formula, which get every element."""
    elements, a, b = np.arange(field.order, dtype=np.uint16), *known_product(field, 7, 300, 9)[:2]
    others, out = rng.permutation(elements), np.empty_like(elements)
    kernels.elementwise(Elementwise.MULTIPLY, out, elements, others)
    assert np.array_equal(out, field.multiply(elements, others))
    kernels.elementwise(Elementwise.ADD, out, elements, others)
    kernels.elementwise(Elementwise.SUBTRACT, others, out, others)
    assert np.array_equal(others, elements)
    rows = np.stack([elements] * 9)
    sums = kernels.fold_columns(Fold.SUM, rows[None])[0]
    assert np.array_equal(sums, field.multiply(elements, 9 % field.oracle.p))
    largest = kernels.fold_rows(Fold.SUM, np.full((1, 20_001), elements[-1]), 20_001)
    assert largest == field.multiply(elements[-1], 20_001 % field.oracle.p)
    kernels.multiply(out := np.empty((7, 9), np.uint16), a, b)
    assert np.array_equal(out, known_product(field, 7, 300, 9)[2])
    minus_ones = np.full((9, 513), field.oracle.p - 1, np.uint16)
    kernels.multiply(out, minus_ones[:7], minus_ones.T.copy())
    assert (out == 513 % field.oracle.p).all()


@each_field
def test_fold_rows(kernels, field, pieces):
    for fold, shape in product(Fold, [(1, 1), (3, 700), (37, 9), (333, 70), (9001, 2)]):
        columns, expected = known_folds(field, fold, shape)
        result = kernels.fold_rows(fold, framed(field.pack(columns.T))[0], len(columns))
        assert result.dtype == (np.int64 if fold is Fold.WEIGHT else field.dtype)
        assert np.array_equal(result, expected), (fold, shape)


@each_field
def test_sums_and_weights_of_short_rows(kernels, field):
    """Adjacent rows are read in place, but for the last ones. Each length has its own shuffles."""
    per_word = 8 if field.order == 2 else 1
    lengths = [*range(1, 19), 31, 32, 33, 80, 81, 127, 128, 255, 256]
    for fold, words in product([Fold.SUM, Fold.WEIGHT], lengths):
        columns, expected = known_folds(field, fold, (words * per_word, 2100 // words + 70))
        result = kernels.fold_rows(fold, field.pack(columns.T).copy(), len(columns))
        assert np.array_equal(result, expected), (fold, words)


@each_field
@pytest.mark.parametrize("shape", [(4200, 520), (300_001, 8), (9003, 72), (40, 70_000)])
def test_no_counter_of_weights_overflows(kernels, field, shape):
    rows, columns = shape
    words = np.tile(field.pack(np.ones((1, columns), field.dtype)), (rows, 1))
    assert (kernels.fold_rows(Fold.WEIGHT, words, columns) == columns).all()
    assert (kernels.fold_columns(Fold.WEIGHT, words[None]) == rows).all()


@each_field
def test_fold_columns(kernels, field, pieces):
    shapes = [(1, 2, 8), (5, 300, 8), (3001, 1, 24), (400, 2, 72), (2, 1, 33_000), (3, 2, 800)]
    shapes += [(150, 1, 4152), (9, 1, 4104)]
    for fold, shape in product(Fold, shapes):
        elements, expected = known_folds(field, fold, shape)
        result = kernels.fold_columns(fold, field.pack(elements).swapaxes(0, 1).copy())
        assert np.array_equal(result if fold is Fold.WEIGHT else field.unpack(result), expected)


@each_field
@pytest.mark.parametrize(("width", "rank"), [(8, 0), (8, 8), (24, 5), (None, 40), (None, None)])
def test_reduce_block(kernels, field, rng, width, rank):
    width = width or kernels.panel_width
    panel = field.of_rank(rng, (kernels.panel_height + 9, width), width if rank is None else rank)
    chosen = None if rank is None else rng.permutation(len(panel))[: kernels.panel_height]
    found = kernels.reduce_block(framed(field.pack(panel))[0], chosen, True)
    field.check_block(panel, np.arange(kernels.panel_height) if chosen is None else chosen, found)


@each_field
@pytest.mark.parametrize("shape", [(70, 4, 4, 1), (5, 9, 3, 0), (3, 6, 530, 70), (3, 40, 40, 40)])
def test_reduce_stack(kernels, field, rng, pieces, shape):
    count, rows, columns, right = shape
    a, b = field.random(rng, (count, rows, columns)), field.random(rng, (count, rows, right))
    a[1], a[2] = 0, field.of_rank(rng, (rows, columns), 2)
    words = field.pack(a), field.pack(b)
    reports = *kernels.solve_each(*words, columns), *kernels.measure_each(words[0])
    field.check_stack(a, b, kernels.reduce_each(words[0]), *reports)
    assert np.array_equal(words[0], field.pack(a))
    assert np.array_equal(words[1], field.pack(b))


@each_field
@pytest.mark.parametrize("shape", [(40, 3, 5, 5), (3, 9, 530, 530), (4, 9, 70, 6)])
def test_one_matrix_under_many_orders(kernels, field, rng, pieces, shape):
    count, rows, columns, listed = shape
    a = field.of_rank(rng, (rows, columns), rows - 2)
    b = field.random(rng, (count, rows, 2))
    orders = np.array([rng.permutation(columns)[:listed] for _ in range(count)], np.int32)
    b[0] = a[:, orders[0, :2]]
    stack = np.broadcast_to(words := field.pack(a), (count, *words.shape))
    forms = kernels.reduce_each(stack, orders, pivots := np.empty((count, rows), np.int32))
    x, solved, ranks = kernels.solve_each(stack, field.pack(b), columns, orders)
    for i, order in enumerate(orders.tolist()):
        both, found, _ = field.reduce(np.hstack([a, b[i]]), order)
        rank, expected = len(found), np.zeros((columns, 2), field.dtype)
        assert np.array_equal(forms[i], field.pack(both[:, :columns]))
        assert pivots[i].tolist() == found + [-1] * (rows - rank)
        assert (ranks[i], solved[i]) == (rank, not both[rank:, columns:].any())
        expected[found] = both[:rank, columns:] * solved[i]
        assert np.array_equal(x[i], field.pack(expected))
    assert solved[0]
    with pytest.raises(ValueError, match="no such column"):
        kernels.reduce_each(stack, orders - 1000)


@cache
def known_system(make, shape):
    """Returns bits a and b, an order of most columns, and the reduced forms in both orders."""
    field, rng = FIELDS[0], np.random.default_rng(shape)
    a = make(field.oracle, rng, *shape).astype(np.uint8)
    order = rng.permutation(shape[1])[: 3 * shape[1] // 4].astype(np.int32)
    b = field.matmul(a, field.random(rng, (shape[1], 70)))
    forms = (field.reduce(np.hstack([a, b]), each)[:2] for each in (range(shape[1]), order))
    return a, b, order, *forms


@pytest.mark.parametrize("field", FIELDS[:1], ids=str)
@pytest.mark.parametrize("make", structured.ALL)
@pytest.mark.parametrize("shape", [(200, 200), (260, 130), (70, 700)], ids=str)
def test_bits_are_reduced_by_whole_words(kernels, field, make, shape):
    a, b, order, *known = known_system(make, shape)
    words, sides, width = field.pack(a)[None].copy(), field.pack(b)[None], shape[1]
    for orders, (both, found) in zip((None, order[None]), known, strict=True):
        pivots, rank = np.empty((1, len(a)), np.int32), len(found)
        assert np.array_equal(
            kernels.reduce_each(words, orders, pivots)[0], field.pack(both[:, :width])
        )
        assert pivots[0].tolist() == found + [-1] * (len(a) - rank)
        x, solved, ranks = kernels.solve_each(words, sides, width, orders)
        assert (ranks[0], solved[0]) == (rank, not both[rank:, width:].any())
        expected = np.zeros((width, b.shape[1]), np.uint8)
        expected[found] = both[:rank, width:] * solved[0]
        assert np.array_equal(x[0], field.pack(expected))


@pytest.mark.parametrize("field", FIELDS[:1], ids=str)
@pytest.mark.parametrize("shape", [(1, 1), (3, 1100), (1100, 3), (513, 1031), (3, 70, 90)], ids=str)
def test_transposed_bits(kernels, field, rng, pieces, shape):
    bits = field.oracle.random(rng, shape)
    for words in field.pack(bits), np.asfortranarray(field.pack(bits)):
        assert np.array_equal(transposed_bits(words, shape[-1]), field.pack(bits.swapaxes(-1, -2)))


@pytest.mark.parametrize("field", FIELDS[:1], ids=str)
def test_threads_leave_sparse_bits_to_one_kernel(kernels, field, monkeypatch):
    monkeypatch.setenv("FIELDWARP_THREADS", "16")
    sparse, dense = fw.GF(2).identity(5000), fw.GF(2).ones((5000, 5000))
    with sparse._context() as on:
        assert [go_together(on, each._words) for each in (sparse, dense)] == [True, False]


@each_field
def test_matrices_beyond_the_workspace(kernels, field):
    a = np.zeros((1, 3, 3 << 20), np.uint8).view(field.dtype)
    a[0, -1, -1] = 1
    assert kernels.measure_each(a)[0].tolist() == [1]
    too_tall = np.broadcast_to(a[:, :1, :1], (1, _native.MATRIX_BYTES // 64, 1))
    with pytest.raises(ValueError, match="too large"):
        kernels.reduce_each(too_tall, np.zeros((1, 1), np.int32))
    too_wide = np.broadcast_to(np.zeros(_native.MATRIX_BYTES // 64, field.dtype), (1, 64, 1 << 22))
    assert not kernels.takes_stack(2, *too_wide.shape[1:], 0)
    with pytest.raises(ValueError, match="too large"):
        kernels.measure_each(too_wide)


def test_rows_beyond_the_workspace_go_in_pieces_unless_there_is_an_order():
    column = np.zeros((_native.MATRIX_BYTES // 64, 2), np.uint8)
    column[-1] = 1
    A = fw.GF(2)(column)
    with A._context() as on:
        assert go_together(on, A._words)
    for form in A.row_reduce(), fw.linalg.echelon(A, column_order=[1, 0]).reduced:
        assert np.array_equal(form, column[::-1])
    assert np.array_equal(A.row_reduce(ncols=1), column[::-1])


@each_field
@pytest.mark.parametrize("is_solvable", [False, True])
def test_tall_matrices_go_in_pieces(kernels, field, rng, is_solvable):
    """Each piece of the rows brings new pivots, and the first may have no solution."""
    few = field.of_rank(rng, (8, 11), 6)
    sides = field.matmul(few, field.random(rng, (11, 3)))
    few[0], sides[0] = 0, not is_solvable
    rows = np.sort(rng.integers(8, size=9000))
    a, b = field.pack(few)[None, rows], field.pack(sides)[None, rows]
    forms = kernels.reduce_each(a, None, pivots := np.empty((1, 11), np.int32))
    reports = *kernels.solve_each(a, b, 11), *kernels.measure_each(a)
    field.check_stack(few[None], sides[None], forms[:, :8], *reports)
    assert not forms[:, 8:].any()
    assert pivots[pivots >= 0].tolist() == field.reduce(few, range(11))[1]


@each_field
@pytest.mark.parametrize("share", [0.02, 0.5, 0.99, 1])
def test_take_columns(kernels, field, rng, share):
    matrix = field.random(rng, (7, 700))
    columns = np.flatnonzero(rng.random(700) < share)
    taken = kernels.take_columns(framed(field.pack(matrix))[0], columns)
    assert np.array_equal(taken, field.pack(matrix[:, columns]))


@each_field
def test_searches_find_a_lone_word_anywhere(kernels, field):
    matrix, _ = framed(np.zeros((5, 203), field.dtype))
    width = 203 * (8 if field.order == 2 else 1)
    assert kernels.leading_zero_words(matrix) == 203
    assert kernels.leading_columns(matrix).tolist() == [width] * 5
    for word in range(203):
        matrix[word % 5, word] = (field.order + 1) // 2
        assert kernels.leading_zero_words(matrix) == word
        starts = [word * width // 203 if row == word % 5 else width for row in range(5)]
        assert kernels.leading_columns(matrix).tolist() == starts
        matrix[...] = 0


@each_field
def test_move_rows(kernels, field, rng, pieces):
    before = field.pack(field.random(rng, (6, 5000)))
    matrix, intact = framed(before)
    kernels.move_rows(matrix, np.array([0, 5, 2]), np.array([5, 2, 0]))
    assert np.array_equal(matrix, before[[5, 1, 0, 3, 4, 2]])
    assert intact()
    for targets, sources in [([0, 6], [1, 0]), ([0, 1], [-1, 0])]:
        with pytest.raises(ValueError, match="no such row"):
            kernels.move_rows(matrix, np.array(targets), np.array(sources))


@each_field
def test_offsets_beyond_32_bits(kernels, field, rng):
    """The rows lie 2^31 words apart, in a sparse file that is otherwise never touched."""
    a, c = field.random(rng, (3, 3)), field.random(rng, (3, 8))
    with tempfile.TemporaryFile() as file:
        out = np.memmap(file, field.dtype, "w+", shape=(3, 2**31))[:, : field.pack(c).shape[1]]
        out[...] = field.pack(c)
        kernels.subtract_product(out, field.pack(a), field.pack(c))
        c = field.subtract(c, field.matmul(a, c))
        assert np.array_equal(out, field.pack(c))
        assert np.array_equal(kernels.take_columns(out, np.array([1, 6])), field.pack(c[:, [1, 6]]))
        starts = np.where(c.any(axis=1), (c != 0).argmax(axis=1), 8)
        assert np.array_equal(kernels.leading_columns(out), starts)
        field.check_block(c, range(3), kernels.reduce_block(out, None, True))


@each_field
def test_the_probe_is_some_milliseconds_of_work(kernels, field):
    assert 1e-3 < kernels.probe() * kernels.seconds_per_mac < 0.1
