import itertools
import pickle

import numpy as np
import oracles
import pytest
import scipy.sparse

from fieldwarp import GF, DeviceError, _backends, _native
from fieldwarp._backends.protocols.distance import keys
from fieldwarp._bench.codes.bicycles import bicycle
from fieldwarp.codes import _trials, distance_bound
from fieldwarp.codes._sides import sides_of

HAMMING = [[0, 0, 0, 1, 1, 1, 1], [0, 1, 1, 0, 0, 1, 1], [1, 0, 1, 0, 1, 0, 1]]


def toric(F, rows, columns):
    """The toric code of qudits, whose two distances are both min(rows, columns)."""
    return product_of(
        F, *(np.eye(n, dtype=int) - np.eye(n, k=1) - np.eye(n, k=1 - n) for n in (rows, columns))
    )


def product_of(F, a, b):
    """The hypergraph product of two matrices of integers."""
    (m, n), (r, s) = a.shape, b.shape
    Hx = np.hstack([np.kron(a, np.eye(s)), np.kron(np.eye(m), b.T)])
    Hz = np.hstack([np.kron(np.eye(n), b), -np.kron(a.T, np.eye(r))])
    return [F((each.astype(int).astype(object) % F.characteristic).tolist()) for each in (Hx, Hz)]


def chain(n):
    return np.eye(n - 1, n) - np.eye(n - 1, n, k=1)


def as_tuple(bound):
    return bound._replace(word=bound.word.tolist())[:]


def confirm(bound, *checks):
    """Check the word with galois."""
    theirs = oracles.uncompiled_galois(checks[0].field)
    word, *matrices = (theirs(each.tolist()) for each in (bound.word, *checks))
    assert np.count_nonzero(word) == bound.weight
    assert word[word.nonzero()[0][0]] == 1
    assert 1 <= bound.hits <= bound.trials
    own, other = matrices[:: 1 if bound.side == "X" else -1] if bound.side else (None, *matrices)
    assert not (other @ word).any()
    if bound.side:
        assert np.linalg.matrix_rank(np.vstack([own, word])) > np.linalg.matrix_rank(own)


# Every trial, against Python's integers


def basis_of(rows):
    """Reduced rows of bits by their highest bit."""
    basis = {}
    for row in rows:
        for bit, other in basis.items():
            row ^= other * (row >> bit & 1)
        if row:
            top = row.bit_length() - 1
            basis = {bit: other ^ row * (other >> top & 1) for bit, other in basis.items()}
            basis[top] = row
    return basis


def lightest_in_order(checks, stabilizers, order):
    """The least weight of a word with one or two ones where the checks have no pivot."""

    def rows(matrix):
        return [int("".join(map(str, row)), 2) for row in np.asarray(matrix)[:, order]]

    reduced, trivial = basis_of(rows(checks)), basis_of(rows(stabilizers))
    words = [
        1 << free | sum((row >> free & 1) << bit for bit, row in reduced.items())
        for free in range(len(order))
        if free not in reduced
    ]
    candidates = sorted(
        [*words, *(a ^ b for a, b in itertools.combinations(words, 2))], key=int.bit_count
    )
    return next(
        word.bit_count()
        for word in candidates
        if len(basis_of([*trivial.values(), word])) > len(trivial)
    )


def binary_codes():
    F, rng = GF(2), np.random.default_rng(1)
    return {
        "one word": (F(chain(5) % 2), None),
        "no checks": (F.zeros((1, 33)), None),
        "whole tiles": (F.random((64, 128), seed=1), None),
        "high rate": (F.random((21, 150), seed=2), None),
        "low rate": (F.random((160, 169), seed=3), None),
        "sparse": (F(rng.random((140, 210)) < 0.06), None),
        "bicycle": tuple(map(F, bicycle((6, 6)))),
        "many logicals": tuple(product_of(F, *rng.integers(2, size=(2, 3, 9)))),
    }


def assert_every_trial_is_right(H, Hz, device, trials=range(2**40, 2**40 + 4)):
    side = sides_of(H, Hz, 7)[0]
    checks, stabilizers = (H, H[:0]) if Hz is None else (Hz, H)
    orders = side.columns[keys(np, side.seed, trials, H.shape[1]).argsort()]
    expected = np.array([lightest_in_order(checks, stabilizers, order) for order in orders])
    with (device := _backends.choose_device(device)).activate():
        for ceiling in H.shape[1] + 1, int(expected.min()) + 1:
            found = _trials.Trials(side, device).weights(trials, ceiling)
            assert found.tolist() == np.minimum(expected, ceiling).tolist()


@pytest.mark.parametrize("name", binary_codes())
@pytest.mark.parametrize("instruction_set", _native.instruction_sets())
def test_every_binary_trial_on_the_cpu(name, instruction_set, monkeypatch):
    monkeypatch.setenv("FIELDWARP_CPU_PRODUCT", instruction_set)
    assert_every_trial_is_right(*binary_codes()[name], "cpu", range(2**40, 2**40 + 12))


@pytest.mark.parametrize("name", binary_codes())
def test_every_binary_trial(name, device):
    assert_every_trial_is_right(*binary_codes()[name], device)


@pytest.mark.parametrize("shared_bytes", [7 << 10, 1 << 10], ids=["the scratch", "nothing"])
def test_a_tableau_beyond_shared_memory(device, shared_bytes, monkeypatch):
    if device == "cpu":
        pytest.skip("the CPU has no shared memory")
    monkeypatch.setattr(_backends.gpu(), "shared_bytes", shared_bytes)
    assert_every_trial_is_right(*binary_codes()["sparse"], device, range(3))


def test_the_keys_put_the_columns_in_any_order_alike():
    drawn = keys(np, 1, range(48_000), 300)
    assert all(len(set(row)) == 300 for row in drawn[:50].tolist())
    for columns in [0, 1, 2, 3], [0, 128, 256, 129], [5, 37, 69, 101]:
        _, counts = np.unique(drawn[:, columns].argsort() @ [1, 4, 16, 64], return_counts=True)
        # Of a chi-squared with 23 degrees of freedom, 1 in 10,000 is larger.
        assert len(counts) == 24
        assert ((counts - 2000) ** 2 / 2000).sum() < 57


# Known distances


def test_the_gross_code():
    checks = [*map(GF(2), bicycle((12, 6)))]
    bound = distance_bound(*checks, seed=1)
    assert (bound.weight, bound.trials, bound.seed) == (12, 10_000, 1)
    confirm(bound, *checks)


@pytest.mark.parametrize("order", [2, 3, 4, 9, 37, 256, 2**16, 2**61 - 1])
def test_a_toric_code_has_its_shorter_side_and_not_its_checks_weight(order):
    checks = toric(GF(order), 5, 6)
    bound = distance_bound(*checks, trials=100, seed=2)
    assert bound.weight == 5
    confirm(bound, *checks)


@pytest.mark.parametrize("order", [2, 5])
def test_the_lighter_side_is_named(order):
    Hx, Hz = product_of(GF(order), chain(3), chain(6))
    bounds = [distance_bound(*checks, trials=50) for checks in ((Hx, Hz), (Hz, Hx))]
    assert [bound.weight for bound in bounds] == [3, 3]
    assert {bound.side for bound in bounds} == {"X", "Z"}
    confirm(bounds[0], Hx, Hz)
    confirm(bounds[1], Hz, Hx)


@pytest.mark.parametrize("order", [16, 31, 7**3, 2**16, 2**31 - 1, 2**64 - 59])
@pytest.mark.parametrize("checks", [3, 11])
def test_a_reed_solomon_code_meets_singletons_bound_in_every_trial(order, checks):
    H = GF(order).vandermonde(range(15), checks).T
    bound = distance_bound(H, trials=20)
    assert (bound.weight, bound.side, bound.hits) == (checks + 1, None, 20)
    confirm(bound, H)


def all_words(F, basis):
    factors = np.array([*itertools.product(range(F.order), repeat=len(basis))])
    theirs = oracles.uncompiled_galois(F)
    return np.asarray((theirs(factors)[..., None] * theirs(basis.tolist())).sum(axis=1))


@pytest.mark.parametrize("order", [2, 3, 4, 9, 32])
def test_one_trial_meets_every_word_of_two_dimensions(order):
    F = GF(order)
    for seed in range(3):
        basis = F.random((2, 23), seed=seed)
        least = np.count_nonzero(all_words(F, basis)[1:], axis=1).min()
        assert distance_bound(basis.null_space(), trials=1, seed=seed).weight == least


def test_a_pair_that_is_a_stabilizer_does_not_count():
    # The stabilizer on the first two qutrits is lighter than the logical word on the others.
    F = GF(3)
    Hx, Hz = F([[1, 2, 0, 0, 0]]), F([[1, 1, 0, 0, 0], [0, 0, 1, 1, 0], [0, 0, 0, 1, 1]])
    weights = _trials.Trials(sides_of(Hx, Hz, 1)[0], _backends.CPU).weights(range(20), 9)
    assert weights.tolist() == [3] * 20


# Seeds, devices and kinds of input


@pytest.mark.parametrize("order", [2, 3, 256])
def test_a_seed_gives_the_same_bound_on_every_device(order, device):
    F = GF(order)
    for checks in toric(F, 3, 4), [F.random((9, 45), seed=1)], [F.random((12, 19), seed=1)]:
        expected = as_tuple(distance_bound(*checks, trials=6, seed=5))
        named = distance_bound(*checks, trials=6, seed=5, device=device)
        resident = distance_bound(*(each.to(device) for each in checks), trials=6, seed=5)
        assert as_tuple(named) == as_tuple(resident) == expected
        assert (named.word.device, resident.word.device[: len(device)]) == ("cpu", device)


@pytest.mark.parametrize("order", [2, 5])
def test_the_hits_are_those_of_the_trials_however_they_are_split(order, monkeypatch):
    H = GF(order).random((30, 60), seed=1)
    weights = _trials.Trials(sides_of(H, None, 3)[0], _backends.CPU).weights(range(700), 99)
    assert 0 < (hits := np.count_nonzero(weights == weights.min())) < 700
    monkeypatch.setattr(_trials, "_CPU_PART_BYTES", 100_000)
    for threads in "1", "3":
        monkeypatch.setenv("FIELDWARP_THREADS", threads)
        bound = distance_bound(H, trials=700, seed=3)
        assert (bound.weight, bound.hits) == (weights.min(), hits)


def test_a_timed_search_can_be_repeated_from_its_bound():
    H = GF(2).random((60, 120), seed=1)
    bound = distance_bound(H, seconds=0.05)
    assert as_tuple(distance_bound(H, trials=bound.trials, seed=bound.seed)) == as_tuple(bound)
    assert distance_bound(H, trials=3, seconds=1000).trials == 3
    assert distance_bound(H, trials=1).seed != bound.seed


def test_other_kinds_of_checks():
    expected = as_tuple(distance_bound(GF(2)(HAMMING), GF(2)(HAMMING), trials=9, seed=1))
    for kind in list, np.array, scipy.sparse.csc_array, oracles.uncompiled_galois(GF(2)):
        bound = distance_bound(kind(HAMMING), kind(HAMMING), trials=9, seed=1)
        assert as_tuple(bound) == expected
    assert type(bound.word) is kind


def test_a_galois_array_keeps_its_field_beside_a_matrix():
    Hx, Hz = toric(GF(3), 2, 2)
    assert distance_bound(Hx, oracles.uncompiled_galois(GF(3))(Hz.tolist()), trials=9).weight == 2


def test_a_bound_says_what_it_is_and_can_be_pickled():
    bound = pickle.loads(pickle.dumps(distance_bound(HAMMING, HAMMING, trials=1200, seed=4)))
    assert repr(bound) == (
        "<Bound: distance <= 3, an upper bound, met on the X side in 1,200 of 1,200 trials with"
        " seed 4>"
    )


@pytest.mark.parametrize("order", [2, 7, 256])
def test_without_checks_any_symbol_is_a_word(order):
    assert distance_bound(GF(order).zeros((0, 3)), trials=2).weight == 1
    assert distance_bound(GF(order).zeros((0, 3)), GF(order).ones((1, 3)), trials=2).weight == 1


# Errors


@pytest.mark.parametrize(
    ("checks", "options", "error", "words"),
    [
        ([[[1, 1, 0]], [[0, 1, 1]]], {}, ValueError, "do not commute"),
        ([[[1, 1]], [[1, 1]]], {}, ValueError, "no logical word.* 1 and 1, add up to its 2"),
        ([np.transpose(HAMMING)], {}, ValueError, "no word but zero"),
        ([np.zeros((2, 0), int)], {}, ValueError, "no word but zero"),
        ([HAMMING, 1000], {}, ValueError, "Hz must have a row for each check"),
        (["hx.mtx"], {}, TypeError, "not a text or a path; see fieldwarp.load_matrix"),
        ([HAMMING], {"seconds": "3"}, TypeError, "seconds must be a number"),
        ([HAMMING], {"trials": 0}, ValueError, "trials must be at least 1"),
        ([HAMMING], {"trials": 1.5}, TypeError, "trials must be an integer"),
        ([HAMMING], {"seed": -1}, ValueError, "seed must be at least 0"),
        ([HAMMING], {"seconds": float("nan")}, ValueError, "seconds must be positive"),
        ([HAMMING], {"device": "gpu"}, ValueError, "unknown device"),
    ],
)
def test_mistakes_are_named(checks, options, error, words):
    with pytest.raises(error, match=words):
        distance_bound(*checks, **options)


def test_a_weight_that_no_word_confirms_is_never_returned(monkeypatch):
    def too_light(start, seed, trials, ceiling):
        return np.full(len(trials), 2, np.uint16)

    monkeypatch.setattr(_backends.CPU.distance, "binary_trials", too_light)
    with pytest.raises(DeviceError, match=r"weight of 2 .* which no word confirms"):
        distance_bound(HAMMING)
