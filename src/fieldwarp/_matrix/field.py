"""Finite fields, and the ways to make a matrix over one."""

import math
import operator
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, SupportsInt

import numpy as np

from fieldwarp._arrays import BYTES, HOST_ARRAY, NATIVE, Location, enter, locate
from fieldwarp._backends import CPU, choose_device
from fieldwarp._backends.cpu.linalg import field_kernels
from fieldwarp._backends.protocols import Array, Device, Shape
from fieldwarp._backends.protocols.linalg import FieldKernels
from fieldwarp._backends.streams import refuse_recording
from fieldwarp._backends.threads import thread_count
from fieldwarp._fields import SUPPORTED, FieldKind, conway, describe, entries, moduli
from fieldwarp._fields.layouts import BITS
from fieldwarp._fields.primes import is_prime
from fieldwarp._forks import cached_property
from fieldwarp._matrix.matrix import Matrix
from fieldwarp._matrix.not_a_dtype import NotADtype
from fieldwarp._untraced import traceable, untraced

_MOST_LISTED = 1 << 26


class TooManyElements(ValueError, AttributeError):
    """Tools that read every attribute, such as `inspect.getmembers`, pass over this error."""


@traceable
def GF(
    order: int, degree: int | None = None, *, irreducible_poly: SupportsInt | str | None = None
) -> "Field":
    """Return the field of `order` elements: a prime below 2^64, or a power of one up to 2^16.

    With a `degree`, the first argument is the characteristic, so `GF(7, 3)` is `GF(7**3)`.

    `irreducible_poly` is for the powers: a text such as "x^8 + x^4 + x^3 + x + 1", a `galois.Poly`,
    or an integer whose digits in the base of the characteristic are the coefficients. It need not
    be primitive. The default is the Conway polynomial, as in galois and Sage.

    >>> fw.GF(2**8)
    GF(2**8, irreducible_poly=0x11d)
    >>> fw.GF(7, 3) == fw.GF(343, irreducible_poly="x^3 + 6x^2 + 4")
    True
    >>> F = fw.GF(2**8, irreducible_poly="x^8 + x^4 + x^3 + x + 1")
    >>> hex(int(F(0x57) * F(0x83)))
    '0xc1'
    """
    order = operator.index(order)
    if degree is not None:
        order = _power(order, operator.index(degree))
    default = conway.POLYNOMIALS.get(order)
    if irreducible_poly is None:
        return Field(order, default)
    characteristic = describe(order, default).characteristic
    return Field(order, moduli.from_argument(irreducible_poly, characteristic))


@cache
def field_of_galois(array_class: Any) -> "Field":
    """Return the field that a class of galois's arrays stands for."""
    polynomial = array_class.irreducible_poly if array_class.degree > 1 else None
    return GF(array_class.order, irreducible_poly=polynomial)


def _power(characteristic: int, degree: int) -> int:
    if characteristic.bit_length() > 64:
        return characteristic  # No field has this order, and a test of its primality may take long.
    if not is_prime(characteristic):
        raise ValueError(
            f"GF(p, m) has p^m elements, so p must be a prime, not {characteristic};"
            " a polynomial goes in irreducible_poly="
        )
    if not 1 <= degree <= 16:
        raise ValueError(f"GF({characteristic}^{degree}) is not supported; {SUPPORTED}")
    return int(characteristic**degree)


@dataclass(frozen=True, repr=False)
class Field(NotADtype):
    """A finite field, as `GF` returns it. Call it on an array to get a `Matrix`.

    `order` is the number of elements. `irreducible_poly` is an integer whose digits in the base of
    the characteristic are the coefficients, or None in a prime field.

    >>> F = fw.GF(7)
    >>> F.order, F.characteristic, F.degree
    (7, 7, 1)
    >>> F([3, 5]) + F([4, 4])
    Matrix([0, 2], GF(7), device='cpu')
    """

    order: int
    irreducible_poly: int | None

    @traceable
    def __post_init__(self) -> None:
        describe(self.order, self.irreducible_poly)  # This refuses what is not a field of ours.
        super().__post_init__()

    @cached_property
    def _kind(self) -> FieldKind:
        return describe(self.order, self.irreducible_poly)

    def __hash__(self) -> int:
        try:
            return hash((self.order, self.irreducible_poly))
        except AttributeError:  # PyTorch 2.11 hashes a blank stand-in for a field that it traces.
            return 0

    def __reduce__(self) -> tuple[type["Field"], tuple[int, int | None]]:
        return Field, (self.order, self.irreducible_poly)

    @property
    def characteristic(self) -> int:
        """The prime of which the order is a power."""
        return self._kind.characteristic

    @property
    def degree(self) -> int:
        """The exponent of that power, which is 1 in a prime field."""
        return self._kind.degree

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype of the arrays that a matrix gives.

        It is uint8 for the powers of two up to 256, int32 for the odd primes below 2^31, uint64 for
        the larger primes, and uint16 for all other fields.
        """
        return self._kind.dtype

    @property
    def prime_subfield(self) -> "Field":
        """The field of `characteristic` elements."""
        return GF(self.characteristic)

    @property
    def primitive_element(self) -> Matrix:
        """The least element whose powers are all the nonzero ones, on the CPU.

        >>> int(fw.GF(7).primitive_element), int(fw.GF(7**3).primitive_element)
        (3, 7)
        """
        return self(self._kind.primitive_element)

    @property
    def elements(self) -> Matrix:
        """All the elements from 0 on, on the CPU. A field of more than 2^26 raises ValueError.

        >>> fw.GF(5).elements
        Matrix([0, 1, 2, 3, 4], GF(5), device='cpu')
        """
        return self._counting_from(0)

    @property
    def units(self) -> Matrix:
        """All of `elements` but the zero."""
        return self._counting_from(1)

    @untraced
    def _counting_from(self, first: int) -> Matrix:
        if self.order > _MOST_LISTED:
            raise TooManyElements(
                f"{self._name} has too many elements to list; call the field on range(n) for the"
                " first n"
            )
        return self(np.arange(first, self.order, dtype=self.dtype), copy=False)

    def __repr__(self) -> str:
        if self.irreducible_poly is None:
            return self._name
        polynomial = self._kind.spell_polynomial(self.irreducible_poly)
        return f"GF({self.characteristic}**{self.degree}, irreducible_poly={polynomial})"

    @traceable
    def __call__(self, array: Any, *, copy: bool = True, device: str | None = None) -> Matrix:
        """Return a matrix with its own copy of these elements, on `device` or where they are.

        With `copy=False` the matrix takes over the array's memory where it can: outside GF(2), if
        the array has the field's dtype and stays on its device. The array must then not change.
        """
        for part in entries.arrays_within(array):
            self._require_ours(part)
        if isinstance(array, Matrix):
            return _placed(array, device, copy=copy)
        if (shape := _shape_of_matrices(array)) is not None:
            words = np.empty(self._kind.layout.stored_shape(shape), self.dtype)
            _fill(words, array)
            return self._holding(words, shape, HOST_ARRAY, device)
        if isinstance(array, list | tuple | range | int | float | np.generic):
            array, copy = entries.from_lists(array), False
        if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(array):
            return self._holding(
                entries.from_sparse(array, self._kind), array.shape, HOST_ARRAY, device
            )
        library, holder = location = locate(array, "a matrix")
        with enter(location):
            view = library.view(array, holder)
            words = entries.from_dense(view, holder, self._kind)
        return self._holding(words, view.shape, location, device, copy=copy and words is view)

    @untraced
    def from_packed(
        self,
        packed: Any,
        columns: int,
        *,
        bitorder: Literal["big", "little"] = "big",
        device: str | None = None,
    ) -> Matrix:
        """Return a GF(2) matrix from uint8 rows as `np.packbits` makes them, or from their bytes.

        The rows are copied. As in `np.unpackbits`, bits after the last column are ignored.

        >>> np.asarray(fw.GF(2).from_packed(bytes([0b10100000, 0b01100000]), 3)).tolist()
        [[1, 0, 1], [0, 1, 1]]
        """
        self._require_packing(bitorder)
        columns = operator.index(columns)
        library, holder = location = locate(packed, "packed")
        with enter(location):
            view, words = library.view(packed, holder), BITS.words(columns)
            if view.dtype != np.uint8:
                raise TypeError(f"packed bits must be of dtype uint8, not {view.dtype}")
            if library is BYTES and view.ndim == 1 and words > 0 and view.size % words == 0:
                view = view.reshape(-1, words)
            if columns < 0 or view.shape[-1:] != (words,):
                raise ValueError(
                    f"{columns} columns take {words} bytes a row, but the shape is {view.shape}"
                )
            own, shape = BITS.in_order(view, bitorder), (*view.shape[:-1], columns)
            BITS.clear_padding(own, shape)
        return self._holding(own, shape, location, device)

    @untraced
    def zeros(self, shape: int | Shape, *, device: str | None = None) -> Matrix:
        """Return a matrix of zeros, on `device` or else on the CPU."""
        return self._new(shape, device, lambda holder, stored: holder.xp.zeros(stored, self.dtype))

    @untraced
    def ones(self, shape: int | Shape, *, device: str | None = None) -> Matrix:
        """Return a matrix of ones, on `device` or else on the CPU."""

        def make(holder: Device, stored: Shape) -> Array:
            words = holder.xp.full(stored, 2**self._kind.layout.per_word - 1, self.dtype)
            self._kind.layout.clear_padding(words, np.broadcast_shapes(shape))
            return words

        return self._new(shape, device, make)

    @untraced
    def vandermonde(self, points: Any, columns: int, *, device: str | None = None) -> Matrix:
        """Return a row for each point, which holds its powers from the 0th on.

        The points are elements of this field in any shape, and the result lies on `device` or
        where they are.

        >>> np.asarray(fw.GF(7).vandermonde([0, 2, 3], 4)).tolist()
        [[1, 0, 0, 0], [1, 2, 4, 1], [1, 3, 2, 6]]
        """
        if (columns := operator.index(columns)) < 0:
            raise ValueError(f"columns must not be negative, but is {columns}")
        return self(points, device=device)[..., None] ** np.arange(columns)

    @untraced
    def identity(self, size: int, *, device: str | None = None) -> Matrix:
        """Return the identity matrix of `size` rows, on `device` or else on the CPU."""
        matrix = self.zeros((size, size), device=device)
        with enter(matrix._location):
            diagonal = np.arange(size)
            self._kind.layout.set_ones(
                matrix._location.device.xp, matrix._words, diagonal, diagonal
            )
        return matrix

    @untraced
    def random(
        self, shape: int | Shape, *, seed: int | None = None, device: str | None = None
    ) -> Matrix:
        """Return uniform elements from the Philox generator, which is not fit for secrets.

        A seed gives the same matrix on every device. Without one, each call draws a new key from
        the operating system.

        >>> fw.GF(256).random((2, 3), seed=1).shape
        (2, 3)
        """

        def make(holder: Device, stored: Shape) -> Array:
            if seed is None:
                refuse_recording("elements")
            low, high = np.random.default_rng(seed).bit_generator.random_raw(2).tolist()
            words, bound = holder.empty(stored, self.dtype), self.order**self._kind.layout.per_word
            if words.size:
                holder.fill_random(words.reshape(-1), (low, high), bound)
            self._kind.layout.clear_padding(words, np.broadcast_shapes(shape))
            return words

        return self._new(shape, device, make)

    def _new(
        self, shape: int | Shape, device: str | None, make: Callable[[Device, Shape], Array]
    ) -> Matrix:
        shape = np.broadcast_shapes(shape)
        location = Location(NATIVE, self._device_for(device, shape, CPU))
        with enter(location):
            words = make(location.device, self._kind.layout.stored_shape(shape))
            return Matrix._of(self, words, shape, location)._owning()

    def _holding(
        self,
        words: Array,
        shape: Shape,
        location: Location,
        device: str | None,
        *,
        copy: bool = False,
    ) -> Matrix:
        matrix = Matrix._of(
            self, words, shape, HOST_ARRAY if location.library is BYTES else location
        )
        return _placed(matrix, device, copy=copy)

    @property
    def _name(self) -> str:
        return self._kind.name

    def _kernels(self, device: Device) -> FieldKernels:
        """Return this field's kernels on a device, which must be active."""
        return device.field(self._kind)

    def _bytes_for(self, shape: Shape) -> int:
        return math.prod(self._kind.layout.stored_shape(shape)) * self.dtype.itemsize

    def _device_for(self, name: str | None, shape: Shape, holder: Device) -> Device:
        """Return the device that `name` means. "auto" weighs the cost of eliminating the shape."""
        macs = math.prod(shape) * min(shape[-2:]) / 2 if len(shape) > 1 else 0
        seconds = macs * field_kernels(self._kind).seconds_per_mac / thread_count()
        return choose_device(name, holder=holder, cpu_seconds=seconds)

    def _require_same(self, other: "Field") -> None:
        if other != self:
            raise TypeError(f"the fields differ: {self} and {other}")

    def _require_ours(self, array: Any) -> None:
        """Refuse arrays that say that their numbers are not all elements of this field."""
        if isinstance(array, Matrix):
            self._require_same(array.field)
        elif hasattr(type(array), "irreducible_poly"):
            self._require_same(field_of_galois(array.__class__))
        elif isinstance(array, np.ndarray):
            locate(array, "a matrix")  # This refuses masked entries, which a list would hide.

    def _require_packing(self, bitorder: str) -> None:
        if self._kind.layout is not BITS:
            raise TypeError(f"only GF(2) packs its elements as bits, not {self._name}")
        if bitorder not in ("big", "little"):
            raise ValueError(f"bitorder must be 'big' or 'little', not {bitorder!r}")


# Pickles of fields and matrices hold this name, so it is the public one.
Field.__module__ = "fieldwarp"


def _shape_of_matrices(nested: Any) -> Shape | None:
    """Return the shape of nested lists that hold only matrices with axes, if they have one."""
    if isinstance(nested, Matrix):
        return nested.shape or None
    if not (
        isinstance(nested, list | tuple) and nested and (shape := _shape_of_matrices(nested[0]))
    ):
        return None
    are_alike = all(_shape_of_matrices(each) == shape for each in nested[1:])
    return (len(nested), *shape) if are_alike else None


def _fill(words: Array, nested: Any) -> None:
    """Copy the words of those matrices to the host's array, so that bits stay packed."""
    if isinstance(nested, Matrix):
        words[...] = nested._words_on_host()
    else:
        for place, each in zip(words, nested, strict=True):
            _fill(place, each)


def _placed(matrix: Matrix, device: str | None, *, copy: bool) -> Matrix:
    """Return the matrix on `device`. A move to another device is copy enough."""
    placed = matrix._as_result() if device is None else matrix.to(device)
    return placed.copy() if copy and placed._words is matrix._words else placed
