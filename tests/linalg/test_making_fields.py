"""Which orders and polynomials make a field, and the constants that it has."""

import inspect
import itertools
import pickle

import flint
import galois
import numpy as np
import oracles
import pytest

import fieldwarp as fw
from fieldwarp._fields.primes import is_prime, prime_factors

POWERS = [(p, m) for p in galois.primes(256) for m in range(2, 17) if p**m <= 2**16]
# The last one is twice two primes of 31 bits, plus one, which is the hardest kind to factor.
WIDE_PRIMES = [
    2**31 + 11,
    2**32 + 15,
    2**61 - 1,
    2**64 - 2**32 + 1,
    2**64 - 59,
    9223368231513753323,
]


def is_irreducible(polynomial, p):
    digits = [polynomial // p**i % p for i in range(17)]
    return [count for _, count in flint.nmod_poly(digits, p).factor()[1]] == [1]


def test_exactly_the_promised_orders_make_a_field():
    powers = {p**m for p, m in POWERS}
    for order in [*range(-3, 2500), *range(2**16 - 50, 2**16 + 50), *powers, 2**17, 257**2, 3**11]:
        if order in powers or (order > 1 and flint.fmpz(order).is_prime()):
            field = fw.GF(order)
            assert field.characteristic**field.degree == field.order == order
        else:
            with pytest.raises(ValueError, match=r"prime below 2\^64, or a power .* up to 2\^16"):
                fw.GF(order)


def test_the_default_polynomials_are_those_of_galois():
    for p, m in POWERS:
        galois.GF(p, compile="python-calculate")
        field = fw.GF(p, m)
        assert field == fw.GF(p**m, irreducible_poly=str(galois.conway_poly(p, m)))
        assert field.irreducible_poly == int(galois.conway_poly(p, m))
        assert int(field.primitive_element) == p


@pytest.mark.parametrize(("p", "m"), [*((2, m) for m in range(2, 11)), (3, 2), (3, 6), (7, 3)])
def test_exactly_the_irreducible_polynomials_make_a_field(p, m):
    for polynomial in range(p**m, 2 * p**m):
        if is_irreducible(polynomial, p):
            assert fw.GF(p, m, irreducible_poly=polynomial).irreducible_poly == polynomial
        else:
            with pytest.raises(ValueError, match=r"is reducible: .* divides it"):
                fw.GF(p, m, irreducible_poly=polynomial)


def test_the_primitive_elements_are_those_of_galois():
    for p in [*galois.primes(200), 65521, 2**31 - 1, *WIDE_PRIMES]:
        assert int(fw.GF(p).primitive_element) == galois.primitive_root(p)
    others = 0
    for p, m in [(2, 8), (2, 12), (2, 16), (3, 2), (3, 10), (7, 3), (251, 2)]:
        irreducible = (each for each in itertools.count(p**m) if is_irreducible(each, p))
        for polynomial in itertools.islice(irreducible, 3):
            field = fw.GF(p, m, irreducible_poly=polynomial)
            theirs = int(oracles.uncompiled_galois(field).primitive_element)
            assert int(field.primitive_element) == theirs
            others += theirs != p
    assert others > 7


def test_primes_and_factors_are_those_of_flint():
    # Each of these fools Miller and Rabin's test to several of the first bases.
    hard = [3215031751, 2152302898747, 341550071728321, 3825123056546413051, (2**32 - 5) ** 2]
    near = [base + offset for base in (2**31, 2**61, 2**64 - 400) for offset in range(-400, 400)]
    for number in [*range(3000), *near, *hard]:
        assert is_prime(number) == bool(flint.fmpz(number).is_prime()), number
    assert not is_prime(-7)
    for number in [*range(1, 3000), *near[::20], *hard, 41**11]:
        assert prime_factors(number) == {int(p) for p, _ in flint.fmpz(number).factor()}


@pytest.mark.parametrize(
    ("order", "facts"),
    [
        (2, (2, 1, None, np.uint8)),
        (8, (2, 3, 0xB, np.uint8)),
        (512, (2, 9, 0x211, np.uint16)),
        (7, (7, 1, None, np.int32)),
        (2**31 + 11, (2**31 + 11, 1, None, np.uint64)),
        (9, (3, 2, 17, np.uint16)),
    ],
)
def test_what_a_field_says_of_itself(order, facts):
    field = fw.GF(np.int64(order))
    assert (field.characteristic, field.degree, field.irreducible_poly, field.dtype) == facts
    assert eval(f"fw.{field!r}") == field == fw.GF(*facts[:2]) == pickle.loads(pickle.dumps(field))
    assert field.prime_subfield == fw.GF(facts[0])


@pytest.mark.parametrize(
    ("p", "m", "number", "spellings"),
    [
        (2, 8, 283, ["283", "0X11b", "x^8 + x^4 + x^3 + x + 1", "1+X+X**3+X**4+X**8"]),
        (7, 3, 345, ["x^3 + 2", "x^3 - 5", "-5 + 1*x**3", "x^3 + 0x + 2", "4x^3 + 4*x^3 + -5"]),
    ],
)
def test_ways_to_write_a_polynomial(p, m, number, spellings):
    theirs = galois.Poly([*map(int, np.base_repr(number, p))], galois.GF(p))
    for spelling in [number, theirs, *spellings]:
        field = fw.GF(p, m, irreducible_poly=spelling)
        assert field.irreducible_poly == number
        assert field != fw.GF(p, m)


@pytest.mark.parametrize(
    ("arguments", "polynomial", "message"),
    [
        *[((q,), None, r"below 2\^64") for q in (46337**2, 2**64, 2**64 + 13, 2**127 - 1)],
        ((2 ^ 8,), None, r"write 2\*\*8"),
        ((2 ^ 16,), None, r"write 2\*\*16"),
        ((2 ^ 31 - 1,), None, r"2\^31 - 1 is 28, so write 2\*\*31 - 1"),
        ((2 ^ 61 - 1,), None, r"write 2\*\*61 - 1"),
        ((2**255 - 19,), None, "an order of 255 bits is not supported"),
        ((2**255 - 19, 2), None, "is not supported"),
        ((4, 2), None, "must be a prime, not 4"),
        ((256, 0x11B), None, "goes in irreducible_poly="),
        *[((2, m), None, "is not supported") for m in (0, -1, 17, 10**12)],
        ((256,), 0x1D, "degree 8"),
        ((16,), 0x11D, "degree 4"),
        ((16,), -0x13, "degree 4"),
        ((9,), "2x^2 + 2", "must be monic"),
        ((9,), "x^2 + 3", r"coefficient 3 .* is not in GF\(3\)"),
        ((9,), galois.Poly([1, 0, 0, 1, 1]), r"over GF\(3\), not GF\(2\)"),
        ((9,), "x^2 + 2", r"11, x\^2 \+ 2, is reducible: x \+ 1 divides it"),
        *[((256,), text, "not a polynomial") for text in ("y", "", "x^8 +", "x^-1", "*x", "x -")],
        ((7,), 0xB, "takes no polynomial"),
    ],
)
def test_bad_fields(arguments, polynomial, message):
    with pytest.raises(ValueError, match=message):
        fw.GF(*arguments, irreducible_poly=polynomial)


def test_a_polynomial_is_no_float():
    for polynomial in (283.0, np.float32(283.5)):
        with pytest.raises(TypeError, match="integer or a text"):
            fw.GF(256, irreducible_poly=polynomial)


@pytest.mark.parametrize("order", [2, 256, 2**16, 65537, 3**5])
def test_the_list_of_elements(order):
    field = fw.GF(order)
    assert field.elements.field == field
    assert np.asarray(field.elements).tolist() == list(range(order))
    assert np.asarray(field.units).tolist() == list(range(1, order))


def test_a_large_field_lists_no_elements():
    field = fw.GF(2**31 - 1)
    with pytest.raises(ValueError, match="too many elements"):
        _ = field.elements
    assert "primitive_element" in dict(inspect.getmembers(field))
