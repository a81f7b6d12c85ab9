"""Powers, multiples, folds and NumPy's products, against textbook arithmetic and galois."""

import functools
import math
import operator
import pickle

import numpy as np
import oracles
import pytest
import random_arrays as draw
from random_arrays import check, every_kind

import fieldwarp as fw

GF7, GF256, WIDE = fw.GF(7), fw.GF(256), fw.GF(2**64 - 59)


def power(reference, base, exponent):
    base, result = reference.invert(base) if exponent < 0 else base, 1
    for bit in f"{abs(int(exponent)):b}":
        result = reference.multiply(result, result)
        result = reference.multiply(result, base) if bit == "1" else result
    return int(result)


def powers(reference, bases, exponents):
    return np.frompyfunc(functools.partial(power, reference), 2, 1)(bases, exponents)


def stored(F, elements):
    return np.asarray(elements, F.dtype)


def folded(operation, start, array, axes, keepdims):
    axes = tuple(range(array.ndim)) if axes is None else np.atleast_1d(axes).astype(int).tolist()
    moved = np.moveaxis(array, axes, range(len(axes)))
    rest = moved.shape[len(axes) :]
    parts = moved.reshape(math.prod(moved.shape[: len(axes)]), *rest)
    result = functools.reduce(operation, parts, np.full(rest, start, array.dtype))
    return np.expand_dims(result, axes) if keepdims else result


@every_kind
def test_one_exponent(device, F, reference, rng):
    q, bases = F.order, reference.random(rng, (2, 5), low=1)
    A, zeros = F(bases, device=device), F.zeros(3, device=device)
    for e in 0, 1, 2, -1, -2, q - 1, q, 1 - q, 2 * q - 2, 2**64, -(3**50), np.int8(-128), True:
        check(A.T**e, stored(F, powers(reference, bases.T, int(e))))
        if e >= 0:
            check(zeros**e, [int(e == 0)] * 3)


@every_kind
@pytest.mark.parametrize("part", [None, 2, 20])
def test_arrays_of_exponents(device, F, reference, rng, monkeypatch, part):
    if part:
        monkeypatch.setattr("fieldwarp._algorithms.powers._part_size", lambda on, size: part)
    q = F.order
    for exponents in [
        np.arange(9),
        np.array([[0], [-(2**63)], [2**63 - 1]]),
        np.array([[[0, 1, 2**64 - 1, 2**63, q - 1, q, 5, 6, 7]]], np.uint64),
        np.arange(-128, -101, dtype=np.int8).reshape(3, 9),
        np.arange(9) % 2 == 0,
        [0, q - 1, 1 - q, 2**63 + 1, -1, 2**70, -(2**70), 1, 2 * q - 2],
    ]:
        for shape in (3, 9), (3, 1), ():
            bases = reference.random(rng, shape, low=1)
            expected = powers(reference, bases, np.array(exponents, object))
            check(F(bases, device=device) ** exponents, stored(F, expected))
    check(F([0, 0, 0, 1], device=device) ** [0, q - 1, 2 * q - 2, -1], [1, 0, 0, 1])
    check(F.zeros((0, 1), device=device) ** np.array([-1, 2]), np.zeros((0, 2), int))


def test_a_negative_power_of_zero(device, F):
    A = F([[1, 0], [0, 1]], device=device)
    for exponents, place in (-1, "0, 1"), (1 - F.order, "0, 1"), ([-2, 1], "1, 0"):
        with pytest.raises(ZeroDivisionError, match=rf"negative power of zero, at \[{place}\]"):
            A**exponents
    with pytest.raises(ZeroDivisionError, match=r"zero$"):
        np.reciprocal(A[0, 1])


@every_kind
def test_integer_multiples(device, F, reference, rng):
    array, p = reference.random(rng, (3, 9)), F.characteristic
    A = F(array, device=device)
    check(3 * A, reference.add(array, reference.add(array, array)))
    check(A * -1, reference.subtract(0, array))
    for times in [
        *(0, p, p + 1, -(7**40), np.int64(5), np.uint8(200), np.array(-3), np.arange(-4, 5)),
        *(np.array([[-(2**63)], [2**63 - 1], [0]]), np.arange(9) > 3, np.array([2**80], object)),
    ]:
        expected = reference.multiply(array, stored(F, np.array(times).astype(object) % p))
        check(times * A, expected)
        check(A * times, expected)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda A: A**A, TypeError, "an exponent is an integer"),
        (lambda A: A**2.0, TypeError, "not float"),
        (lambda A: A ** [1, 2.0], TypeError, "an exponent is an integer"),
        (lambda A: A ** np.ones(2), TypeError, "ndarray of float64"),
        (lambda A: A ** oracles.galois_field()(2), TypeError, "an exponent is an integer"),
        (lambda A: A ** [1, 2, 3], ValueError, "do not match"),
        (lambda A: 2**A, TypeError, "unsupported"),
        (lambda A: np.power(2, A), TypeError, "call the field"),
        (lambda A: A * 0.5, TypeError, "call the field"),
        (lambda A: A * [1, 2], TypeError, "call the field"),
        (lambda A: A * oracles.galois_field()(2), TypeError, "call the field"),
        (lambda A: np.ones(2, np.uint8) * A, TypeError, "as elements or as integer multiples"),
        (lambda A: A + 1, TypeError, "call the field"),
        (lambda A: A / 1, TypeError, "call the field"),
        (lambda A: operator.imul(np.ones(2, int), A), TypeError, "takes no out="),
        (lambda A: np.add(A, A, dtype=int), TypeError, "takes no dtype="),
        (np.add.accumulate, TypeError, "add.accumulate is not defined"),
        (np.subtract.reduce, TypeError, "subtract.reduce is not defined"),
        (lambda A: np.sum(A, dtype=int), TypeError, "dtype"),
        (lambda A: np.sum(A, 0, int), TypeError, "positional"),
        (lambda A: np.sum(np.ones(2), out=A), TypeError, "expected a Matrix"),
        (lambda A: np.prod(A, initial=2), TypeError, "initial"),
        (lambda A: np.any(A, where=False), TypeError, "where"),
        (lambda A: np.dot(A, A, out=A), TypeError, "out"),
        (lambda A: np.trace(A, dtype=int), TypeError, "dtype"),
        (lambda A: A.sum(2), ValueError, "out of bounds"),
        (lambda A: A.sum((0, -2)), ValueError, "repeated axis"),
        (lambda A: A[0, 0].weights(), ValueError, "out of bounds"),
        (lambda A: np.kron(A, np.ones((1, 1), int)), TypeError, "call the field"),
        (lambda A: np.outer([1], A), TypeError, "call its field"),
        (lambda A: np.dot(A[0, 0], 2), TypeError, "call the field"),
        (lambda A: np.vdot(A, A[0]), ValueError, "do not match"),
        (lambda A: np.tensordot(A, A[:1], 1), ValueError, "do not match along the axes"),
        (lambda A: np.tensordot(A, A, -1), ValueError, "-1 axes"),
        (lambda A: np.trace(A[0]), ValueError, "two axes or more"),
    ],
)
def test_what_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call(GF256.identity(2))


@every_kind
def test_folds_along_any_axes(device, F, reference, rng):
    for _ in range(60 if F.order == 2 else 25):
        shape = draw.shape(rng)
        if math.prod(shape) > 1000:
            continue
        array = reference.random(rng, shape, low=1) * (rng.random(shape) < rng.choice([0.5, 0.97]))
        A = draw.in_some_layout(rng, F, array := np.asarray(array), device)
        axes, keepdims = draw.axes(rng, len(shape)), bool(rng.integers(2))
        check(np.sum(A, axes, keepdims=keepdims), folded(reference.add, 0, array, axes, keepdims))
        check(A.prod(axes, keepdims=keepdims), folded(reference.multiply, 1, array, axes, keepdims))
        for ours, theirs in (A.any, np.any), (A.all, np.all), (A.weights, np.count_nonzero):
            found, expected = ours(axes, keepdims=keepdims), theirs(array, axes, keepdims=keepdims)
            assert found.tolist() == np.asarray(expected).tolist()
            assert found.dtype == (np.int64 if theirs is np.count_nonzero else bool)


@every_kind
def test_long_sums_of_the_largest_element(device, F, reference):
    count, top = 70_001, F.order - 1
    A = np.broadcast_to(F(top, device=device), (count, 3))
    expected = int(reference.multiply(top, count % F.characteristic))
    assert A.sum(0).tolist() == A.T.copy().sum(1).tolist() == [expected] * 3
    assert int(A.prod()) == power(reference, top, 3 * count)
    assert (A.weights(0).tolist(), A.weights(None)) == ([count] * 3, 3 * count)


class Element:
    """A field's element as an object, on which NumPy's own functions are the oracle."""

    def __init__(self, reference, value):
        self.reference, self.value = reference, int(value)

    def __add__(self, other):
        return Element(self.reference, self.reference.add(self.value, other.value))

    def __mul__(self, other):
        return Element(self.reference, self.reference.multiply(self.value, other.value))


@pytest.mark.parametrize("p", [23, 29, 37])
def test_products_of_the_largest_three_digits(p, rng):
    """Under x^3 + x^2 + x + c, the digits that wrap around are the largest too."""
    c = next(c for c in range(p) if all((x**3 + x**2 + x + c) % p for x in range(p)))
    F = fw.GF(p, 3, irreducible_poly=f"x^3 + x^2 + x + {c}")
    a, b = rng.integers(p - 4, p, (2, 500, 3)) @ p ** np.arange(3)
    assert np.array_equal(F(a) * F(b), oracles.Reference(F).multiply(a, b))


PRODUCTS = [
    *((np.kron, *shapes) for shapes in [((2, 3), (3, 5)), ((9,), (2, 1, 2)), ((3,), (11,))]),
    *((np.kron, *shapes) for shapes in [((), (2, 3)), ((2, 0), (3, 2)), ((2, 9), (1, 1))]),
    *((np.outer, *shapes) for shapes in [((2, 3), (9,)), ((), ()), ((0,), (3,))]),
    *((np.dot, *shapes) for shapes in [((9,), (9,)), ((2, 9), (9,)), ((), (3,)), ((3,), (3, 9))]),
    *((np.dot, *shapes) for shapes in [((2, 2, 3), (3, 9)), ((2, 3), (2, 3, 5))]),
    *((np.inner, *shapes) for shapes in [((2, 9), (3, 9)), ((3,), (3,)), ((2,), ())]),
    (lambda a, b: np.vdot(a, b) if isinstance(a, fw.Matrix) else a.ravel() @ b, (3, 3), (9,)),
    (np.tensordot, (2, 3, 5), (3, 5, 2)),
    (functools.partial(np.tensordot, axes=0), (2, 3), (5,)),
    (functools.partial(np.tensordot, axes=([2, 0], [0, -1])), (2, 3, 5), (5, 3, 2)),
    (functools.partial(np.tensordot, axes=(0, 1)), (9, 2), (3, 9)),
    (np.multiply.outer, (2, 3), (5,)),
    (np.add.outer, (9,), (2, 1)),
    (np.matmul, (2, 3), (3, 2)),
    (np.square, (9,)),
    (np.add.reduce, (3, 9)),
    (functools.partial(np.multiply.reduce, axis=1, keepdims=True), (2, 3)),
    (np.trace, (9, 11)),
    (lambda a: np.trace(a, -2, 2, 0), (4, 3, 9)),
]


@every_kind
def test_products_of_arrays(device, F, reference, rng):
    wrap = np.frompyfunc(functools.partial(Element, reference), 1, 1)
    unwrap = np.frompyfunc(operator.attrgetter("value"), 1, 1)
    for function, *shapes in PRODUCTS:
        arrays = [np.asarray(reference.random(rng, shape)) for shape in shapes]
        expected = unwrap(function(*(np.asarray(wrap(each)) for each in arrays)))
        operands = (draw.in_some_layout(rng, F, each, device) for each in arrays)
        check(function(*operands), stored(F, expected))


def test_one_program_gives_what_it_does_in_galois(device):
    def program(F, **where):
        x, H = F(np.arange(1, 7), **where), F(np.zeros((3, 6), int), **where)
        for i in range(3):
            H[i] = x**i / (x + F(9, **where))
        H[:, [0, 5]] = H[:, [5, 0]]
        H[1:, 2] += 3 * H[0, 1] ** -2
        G = np.power.outer(x, np.arange(-1, 2)) * np.array([1, 2, 3])
        square = np.dot(H, G) - F(np.diag(np.reciprocal(x[:3])))
        return np.append(np.kron(square, np.roll(H, 1)).sum(0), [np.trace(square), H[1].prod()])

    check(program(GF256, device=device), program(oracles.galois_field()))


@every_kind
def test_lists_of_matrices(device, F, reference, rng):
    a = reference.random(rng, (2, 3, 11))
    A = F(a, device=device)
    check(F([A[0], A[1]], device=device), stored(F, a))
    check(F([list(A[0]), tuple(A[1])], device=device), stored(F, a))
    check(F([A[0].T], device=device), stored(F, a[0].T[None]))
    with pytest.raises(ValueError, match="the same length"):
        F([A[0], A[1, :, :10]])


def test_membership(device):
    A = GF7([[1, 2], [3, 4]], device=device)
    assert [x in A for x in (4, 5, A[0, 1], GF7(0))] == [True, False, True, False]


def test_results_have_the_kind_of_the_matrix(library):
    data = library.make(np.array([[1, 0, 3], [0, 0, 2]], np.int32))
    A = GF7(data)
    arrays = [A.weights(), A.any(0), A.all(1), *np.nonzero(A), np.argwhere(A)]
    arrays += [each.to_array() for each in (A**data, data * A, A.sum(0), np.where(data, A, 5))]
    assert all(library.same_kind(each, data) for each in arrays)
    assert [library.read(each).tolist() for each in arrays] == [
        *([2, 1], [True, False, True], [False, False], [0, 0, 1], [0, 2, 2]),
        *([[0, 0], [0, 2], [1, 2]], [[1, 1, 6], [1, 1, 4]], [[1, 0, 2], [0, 0, 4]], [1, 0, 5]),
        [[1, 5, 3], [5, 5, 2]],
    ]


LARGE = [WIDE.order - 1, 2**53 + 1, 2**32 + 5, 1]


def test_64_bits_leave_whole(device):
    A = WIDE(LARGE, device=device)
    assert A.tolist() == [*map(int, A)] == np.asarray(A, object).tolist() == LARGE
    assert np.array(list(A)).tolist() == pickle.loads(pickle.dumps(A)).tolist() == LARGE
    assert all(str(each) in repr(A) for each in LARGE)
    assert np.array_equal(A, LARGE)
    assert not np.array_equal(A, [LARGE[0] - 1, *LARGE[1:]])
    assert not any(np.array_equal(A, np.array(LARGE, dtype)) for dtype in (float, complex))


def test_rows_of_another_field_are_not_compared():
    for field in fw.GF(5), oracles.uncompiled_galois(fw.GF(5)):
        with pytest.raises(TypeError, match="fields differ"):
            np.array_equal(fw.GF(7)([[1, 2]]), [field([1, 2])])


@pytest.mark.parametrize(
    ("F", "entry", "dtype"),
    [
        *((WIDE.order, entry, float) for entry in LARGE[:2]),
        *((WIDE.order, 2**63, np.int64), (WIDE.order, 2**32, np.uint32), (256, 128, np.int8)),
        *((2**31 - 1, 2**24 + 1, np.complex64), (2**16, 65535, np.float16), (2**16, 256, np.uint8)),
    ],
    indirect=["F"],
)
def test_a_dtype_that_would_change_an_entry_is_refused(device, F, entry, dtype):
    with pytest.raises(ValueError, match=rf"entry {entry} at \[1\] does not fit"):
        np.asarray(F([1, entry], device=device), dtype)
    assert np.asarray(F([1, 127], device=device), dtype).tolist() == [1, 127]


def test_large_entries_that_a_float_holds_are_converted():
    assert np.asarray(WIDE([2**63, 2**60 + 256]), float).tolist() == [2**63, 2**60 + 256]


@pytest.mark.parametrize("F", [2**16, WIDE.order], indirect=True, ids=str)
def test_no_library_cuts_an_element(library, F):
    A, expected = F(library.make(np.array([1, 0], np.uint8))), [F.order - 1, 0]
    A[0] = F.order - 1
    for B in A, pickle.loads(pickle.dumps(A)), A.to("cpu").to(A.device):
        assert B.tolist() == expected
        assert type(B == 0) is type(A == 0)
        if F == WIDE and "jax" in type(A == 0).__module__:
            with pytest.raises(ValueError, match="jax_enable_x64"):
                B.to_array()
        else:
            assert library.read(B.to_array()).tolist() == expected


@pytest.mark.parametrize(
    "convert",
    [
        lambda jnp, A: jnp.asarray(A),
        lambda jnp, A: jnp.asarray(A, np.int32),
        lambda jnp, A: jnp.array([A, A])[0],
        lambda jnp, A: jnp.array(list(A)),
        lambda jnp, A: jnp.zeros(2, np.uint32).at[:].set(A),
        *(lambda jnp, A, x=x: jnp.asarray(A, x) for x in ("bfloat16", "float8_e5m2", "uint4")),
    ],
)
def test_jax_converts_no_element_that_it_would_change(package, device, convert):
    jnp = package("jax").numpy
    assert convert(jnp, WIDE([0, 7], device=device)).tolist() == [0, 7]
    with pytest.raises(ValueError, match=rf"entry {2**32 + 5} .*does not fit"):
        convert(jnp, WIDE([1, 2**32 + 5], device=device))


def test_jax_has_64_bits_when_asked(package):
    jax = package("jax")
    with jax.enable_x64(True):
        A = WIDE(jax.numpy.array(np.array(LARGE, np.uint64)))
        assert (A.to_array().tolist(), A[None].weights().dtype) == (LARGE, np.int64)
        assert jax.numpy.asarray(A).tolist() == LARGE
        pickled = pickle.dumps(A)
    assert pickle.loads(pickled).tolist() == LARGE


def test_jax_gets_no_index_that_it_would_cut(package):
    A = fw.GF(2).from_packed(package("jax").numpy.zeros(2**28 + 1, np.uint8), 2**31 + 8)
    A[2**31 - 1] = 1
    assert np.flatnonzero(A).tolist() == [2**31 - 1]
    A[2**31] = 1
    with pytest.raises(ValueError, match="jax_enable_x64"):
        np.flatnonzero(A)
