import pickle

import galois
import numpy as np
import oracles
import pytest

import fieldwarp as fw

F = fw.GF(256)
IRREDUCIBLE = [int(polynomial) for polynomial in galois.irreducible_polys(2, 8)]


def test_exactly_the_irreducible_polynomials_make_a_field():
    assert len(IRREDUCIBLE) == 30
    for polynomial in range(0x100, 0x200):
        if polynomial in IRREDUCIBLE:
            assert fw.GF(256, irreducible_poly=polynomial).irreducible_poly == polynomial
        else:
            with pytest.raises(ValueError, match=r"is reducible: .* divides it"):
                fw.GF(256, irreducible_poly=polynomial)


def test_the_default_field_is_that_of_galois():
    assert F.irreducible_poly == int(galois.GF(256).irreducible_poly)
    np.testing.assert_array_equal(
        oracles.products(), np.multiply.outer(*[galois.GF(256).elements] * 2)
    )


@pytest.mark.parametrize(
    "spelling", [283, "283", "0X11b", "x^8 + x^4 + x^3 + x + 1", "1+X+X**3+X**4+X**8"]
)
def test_ways_to_write_a_polynomial(spelling):
    expected = fw.GF(256, irreducible_poly=galois.Poly.Int(0x11B))
    assert fw.GF(256, irreducible_poly=spelling) == expected != F


@pytest.mark.parametrize(
    ("order", "polynomial", "message"),
    [(7, None, "GF.7. is not supported"), (256, 0x1D, "degree 8"), (256, "y", "not a polynomial")],
)
def test_bad_fields(order, polynomial, message):
    with pytest.raises(ValueError, match=message):
        fw.GF(order, irreducible_poly=polynomial)


def test_all_pairs_in_all_fields_at_once(device):
    fields = [fw.GF(256, irreducible_poly=polynomial) for polynomial in IRREDUCIBLE]
    elements = [field(np.arange(256), device=device) for field in fields]
    for polynomial, x in zip(IRREDUCIBLE, elements, strict=True):
        product = x[:, None] * x
        np.testing.assert_array_equal(np.asarray(product), oracles.products(polynomial))
        assert (product[:, 1:] / x[1:] == x[:, None]).all()


def test_products_and_inverses_in_all_fields(product_device, rng):
    for polynomial in IRREDUCIBLE:
        field = fw.GF(256, irreducible_poly=polynomial)
        a, b = rng.integers(0, 256, (2, 9, 9), np.uint8)
        A, B = field(a, device=product_device), field(b, device=product_device)
        np.testing.assert_array_equal(np.asarray(A @ B), oracles.matmul(a, b, polynomial))
        inverse = np.asarray(fw.linalg.inv(A))
        np.testing.assert_array_equal(oracles.matmul(a, inverse, polynomial), np.identity(9))


@pytest.mark.parametrize("shape", [(), (0,), (1,), (17,), (0, 3), (33, 131), (2, 3, 5)])
def test_elementwise_arithmetic(device, shape, rng):
    a, b = (rng.integers(low, 256, shape, np.uint8) for low in (0, 1))
    A, B, G = F(a, device=device), F(b, device=device), oracles.galois_field()
    for operation in (
        lambda x, y: x + y,
        lambda x, y: -x - y,
        lambda x, y: x * y,
        lambda x, y: x / y,
    ):
        result = np.asarray(operation(A, B))
        np.testing.assert_array_equal(result, np.asarray(operation(G(a), G(b))), strict=True)


def test_division_by_zero(device):
    with pytest.raises(ZeroDivisionError, match=r"\[1, 0\]"):
        F([[1, 2], [3, 4]], device=device) / F([[1, 2], [0, 4]], device=device)


@pytest.mark.parametrize(
    ("entries", "named"),
    [
        ([[1, 2], [3, 300]], r"300 at \[1, 1\]"),
        ([256], r"256 at \[0\]"),
        (np.array([1, -1], np.int8), r"-1 at \[1\]"),
        ([1.0, 0.5], r"0.5 at \[1\]"),
        ([np.nan], "nan"),
        ([np.inf], "inf"),
        ([1, 2**70], str(2**70)),
        ([1, None], "None"),
        (-1, "entry -1 is"),
    ],
)
def test_entries_outside_the_field(entries, named):
    with pytest.raises(ValueError, match=named):
        F(entries)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint16, np.int64, np.float16, float, object])
def test_exact_entries_of_any_dtype(dtype):
    assert np.asarray(F(np.array([[0, 1]]).astype(dtype))).tolist() == [[0, 1]]


def test_things_that_are_no_matrix():
    with pytest.raises(ValueError, match="same length"):
        F([[1, 2], [3]])
    for value in ("12", ["1"], [1j], None):
        with pytest.raises(TypeError):
            F(value)


def test_mismatches():
    A, other = F.identity(2), fw.GF(256, irreducible_poly=0x11B)
    for operation in (
        lambda x, y: x + y,
        lambda x, y: x * y,
        lambda x, y: x / y,
        lambda x, y: x @ y,
        fw.linalg.solve,
    ):
        with pytest.raises(TypeError, match=r"fields differ.*0x11d.*0x11b"):
            operation(A, other.identity(2))
        with pytest.raises(ValueError, match=r"\(2, 2\) and \(3, 3\) do not match"):
            operation(A, F.identity(3))
        with pytest.raises(TypeError, match="call the field on it"):
            operation(A, 3)
    for foreign in (A, oracles.galois_field()([1])):
        with pytest.raises(TypeError, match="fields differ"):
            other(foreign)


def test_mismatched_devices(emulated_gpu):
    with pytest.raises(ValueError, match="different devices, cpu and cuda:0"):
        F.identity(2) @ F.identity(2, device="cuda")


def test_numpy_never_does_integer_arithmetic():
    A = F([[2, 3], [4, 5]])
    for misuse in (np.sum, np.sqrt, np.linalg.det, lambda a: np.ones((2, 2)) @ a):
        with pytest.raises(TypeError):
            misuse(A)
    assert np.array_equal(np.linalg.inv(A) @ A, F.identity(2))
    assert np.linalg.matrix_rank(A) == 2


def test_constructors_agree_on_every_device(device):
    A = F.random((5, 7), seed=3, device=device)
    assert A.device.startswith(device)
    assert np.array_equal(A, F.random((5, 7), seed=3))
    assert not np.array_equal(A, F.random((5, 7), seed=4))
    assert np.array_equal(F.zeros((2, 3), device=device), np.zeros((2, 3)))
    assert np.array_equal(F.identity(3, device=device), np.identity(3))
    assert np.array_equal(A.to("cpu").T[1:, ::-2], np.asarray(A).T[1:, ::-2])
    assert int(A[2, 3]) == np.asarray(A)[2, 3]
    assert (A != A).sum() == 0


def test_repr_and_pickle():
    A = pickle.loads(pickle.dumps(F([1, 2])))
    assert repr(A) == "Matrix([1, 2], GF(2**8, irreducible_poly=0x11d), device='cpu')"
