"""Finding damaged shards, and changing parity after a write."""

from itertools import combinations

import numpy as np
import pytest

from fieldwarp.erasure import InconsistentShards, NotEnoughShards, ReedSolomon, _checking

LOCATING = ["cauchy", "zfec", "backblaze", "leopard"]


def stripes(rs, rng, length, batch=()):
    data = rng.integers(0, 256, (*batch, rs.data_shards, length), np.uint8)
    return np.concatenate([data, rs.encode(data)], axis=-2)


def flip_bits(shards, numbers, rng):
    for number in numbers:
        shards[number, rng.integers(shards.shape[1])] ^= np.uint8(1 << rng.integers(8))


@pytest.mark.parametrize("matrix", LOCATING)
def test_every_set_up_to_half_the_spare_shards_is_found(matrix, rng):
    rs = ReedSolomon(3, 5, matrix=matrix)
    sound = stripes(rs, rng, 70)
    for count in range(3):
        for numbers in combinations(range(8), count):
            flip_bits(shards := sound.copy(), numbers, rng)
            assert rs.locate(shards) == list(numbers)
            shards[list(numbers)] = rng.integers(0, 256, (count, 70))
            assert rs.locate(list(map(bytes, shards))) == list(numbers)


@pytest.mark.parametrize("matrix", LOCATING)
def test_the_verdict_is_that_of_trying_every_set(matrix, rng):
    rs, verdicts = ReedSolomon(2, 5, matrix=matrix), set()

    def agree(shards, numbers):
        first = {i: shards[i] for i in numbers[:2]}
        return np.array_equal(rs.rebuild(first, numbers), shards[numbers])

    for _ in range(40):
        shards, present = stripes(rs, rng, 2), sorted(rng.permutation(7)[: rng.integers(3, 8)])
        # Another word of the code in place of some shards may make the others look damaged.
        changed = rng.random(7) < rng.random()
        shards[changed] = stripes(rs, rng, 2)[changed] ^ (rng.random((7, 2)) < 0.1)[changed]
        counts = range((len(present) - 2) // 2 + 1)
        sets = [list(each) for count in counts for each in combinations(present, count)]
        fitting = [each for each in sets if agree(shards, [i for i in present if i not in each])]
        verdicts.add(bool(fitting))
        if fitting:
            assert rs.locate({i: shards[i] for i in present}) == fitting[0]
        else:
            with pytest.raises(InconsistentShards, match="more are damaged than the"):
                rs.locate({i: shards[i] for i in present})
    assert verdicts == {True, False}


@pytest.mark.parametrize(("matrix", "k", "m"), [("zfec", 128, 128), ("leopard", 700, 300)])
def test_wide_codes(matrix, k, m, rng):
    rs = ReedSolomon(k, m, matrix=matrix)
    sound, numbers = stripes(rs, rng, 200), rng.permutation(k + m).tolist()
    flip_bits(shards := sound.copy(), numbers[: m // 2], rng)
    assert rs.locate(shards) == sorted(numbers[: m // 2])
    flip_bits(shards, numbers[-1:], rng)
    with pytest.raises(InconsistentShards, match=f"than the {m // 2} that {m} spare ones"):
        rs.locate(shards)


@pytest.mark.parametrize("matrix", ["backblaze", "leopard"])
def test_the_same_damage_on_a_subspace_whose_first_syndromes_are_zero(matrix, rng):
    rs = ReedSolomon(128, 128, matrix=matrix)
    shards = stripes(rs, rng, 2)
    shards[[*range(32, 64), 200], 0] ^= 1
    assert rs.locate(shards) == [*range(32, 64), 200]


@pytest.mark.parametrize("matrix", ["cauchy", "leopard"])
def test_each_stripe_has_a_limit_of_its_own(device, matrix, monkeypatch, rng):
    for name in "_CHECKED_ON_THE_CPU", "_CHECKED_ON_A_GPU":
        monkeypatch.setattr(_checking, name, 4 * 130)
    rs = ReedSolomon(6, 4, matrix=matrix)
    shards = stripes(rs, rng, 150, batch=(2, 3))
    shards[:, 1:, 4] ^= 3
    shards[0, 0, 0, 0] ^= 1
    shards[0, 0, 9, -1] ^= 1
    shards[1, 2, 7, 140] ^= 1
    assert rs.locate(shards, device=device) == [0, 4, 7, 9]
    shards[1, 2, 8, 0] ^= 1
    with pytest.raises(InconsistentShards, match="in 5 of 6 stripes") as caught:
        rs.locate(shards, device=device)
    assert caught.value.stripes.tolist() == [[True] * 3, [False, True, True]]


def test_shards_of_every_library(library, rng):
    rs = ReedSolomon(4, 2, matrix="leopard")
    shards, new = stripes(rs, rng, 10, batch=(3,)), rng.integers(0, 256, (3, 10), np.uint8)
    given = library.make(shards)
    parity = rs.update(given[:, 4:], {1: (given[:, 1], library.make(new))})
    shards[:, 1] = new
    assert library.same_kind(parity, given)
    assert np.array_equal(library.read(parity), rs.encode(shards[:, :4]))
    assert rs.locate(library.make(shards)) == [1]


@pytest.mark.parametrize("matrix", [*LOCATING, "isal"])
@pytest.mark.parametrize("numbers", [[], [3], [9, 0, 4], range(10)], ids=len)
def test_an_update_gives_the_parity_of_the_new_data(device, matrix, numbers, rng):
    rs = ReedSolomon(10, 9, matrix=matrix)
    old, new = stripes(rs, rng, 70, batch=(2,)), rng.integers(0, 256, (2, 10, 70), np.uint8)
    data = old[:, :10].copy()
    data[:, numbers] = new[:, numbers]
    changes, parity = {i: (old[:, i], new[:, i]) for i in numbers}, old[:, 10:]
    assert np.array_equal(rs.update(parity, changes, device=device), rs.encode(data))
    as_bytes = {i: (bytes(old[0, i]), bytearray(new[0, i])) for i in numbers}
    assert rs.update([*map(bytes, parity[0])], as_bytes) == rs.encode([*map(bytes, data[0])])
    assert rs.update(parity, changes, out=parity, device=device) is parity
    assert np.array_equal(parity, rs.encode(data))


@pytest.mark.parametrize("length", [17, 33, 70, 130, 87_043])
def test_an_update_in_place_adds_each_byte_once(length, rng):
    rs, new = ReedSolomon(4, 5), rng.integers(0, 256, (3, length), np.uint8)
    shards = stripes(rs, rng, length)
    parity = [bytearray(shard) for shard in shards[4:]]
    rs.update(parity, {i: (shards[i], new[i]) for i in range(3)}, out=parity)
    shards[:3] = new
    assert np.array_equal(parity, rs.encode(shards[:4]))


@pytest.mark.parametrize(("matrix", "k", "m"), [("cauchy", 100, 100), ("leopard", 900, 600)])
def test_an_update_of_a_wide_code_in_place(device, matrix, k, m, rng):
    rs = ReedSolomon(k, m, matrix=matrix)
    shards, new = stripes(rs, rng, 6), rng.integers(0, 256, (70, 6), np.uint8)
    parity = [bytearray(shard) for shard in shards[k:]]
    rs.update(parity, {i: (shards[i], new[i]) for i in range(70)}, out=parity, device=device)
    shards[:70] = new
    assert np.array_equal(parity, rs.encode(shards[:k]))


def test_no_parity_and_no_bytes():
    assert ReedSolomon(2, 0).update([], {0: (b"a", b"b")}) == []
    assert ReedSolomon(2, 0).update(np.zeros((0, 1), np.uint8), {0: (b"a", b"b")}).shape == (0, 1)
    assert ReedSolomon(2, 1).update([b""], {0: (b"", b"")}) == [b""]
    assert ReedSolomon(2, 2).locate([b""] * 4) == []


RS, PARITY = ReedSolomon(2, 2), np.zeros((2, 2), np.uint8)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: RS.locate({0: b"a", 3: b"b"}), NotEnoughShards, "more than 2 shards, and got 2"),
        (lambda: RS.locate([b"a"] * 3), ValueError, "shards must hold 4 shards, not 3"),
        (lambda: ReedSolomon(2, 2, matrix="isal").locate([]), ValueError, "'isal' matrix cannot"),
        (lambda: RS.update(PARITY, {2: (b"ab", b"cd")}), ValueError, "no data shard 2; .* 0 to 1"),
        (lambda: RS.update(PARITY, [(b"ab", b"cd")]), TypeError, "changes must be a dict"),
        (lambda: RS.update(PARITY, {1: b"ab"}), TypeError, r"changes\[1\] must be a pair"),
        (lambda: RS.update(PARITY, {1: (b"ab", b"c")}), ValueError, r"new\[1\] has the shape"),
        (lambda: RS.update([b"ab"], {}), ValueError, "parity must hold 2 shards, not 1"),
        (lambda: RS.update(PARITY, {}, out=PARITY[::-1]), ValueError, "overlaps a shard that is"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
