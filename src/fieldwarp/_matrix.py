"""Matrices over a finite field."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fieldwarp._arrays import Place, enter, move
from fieldwarp._backends import choose_device
from fieldwarp._backends.cpu.gf256 import SECONDS_PER_MAC
from fieldwarp._backends.cpu.threads import thread_count
from fieldwarp._backends.protocols import Array, Device, FieldKernels, Shape
from fieldwarp._elimination import Elimination

if TYPE_CHECKING:
    from fieldwarp.fields import Field


def device_for_matrix(name: str | None, shape: Shape, home: Device) -> Device:
    """The device that `name` means. "auto" goes by the cost of eliminating such a matrix."""
    macs = math.prod(shape) * min(shape) / 2 if len(shape) > 1 else 0
    return choose_device(name, home=home, cpu_seconds=macs * SECONDS_PER_MAC / thread_count())


class Matrix:
    """An array of field elements, made by calling a field. No operation changes it.

    `+`, `-`, `*` and `/` work elementwise and broadcast as in NumPy; `@` is the matrix product.
    Both operands must be matrices over one field, on one device. A result has the array kind of
    its left operand.
    """

    __slots__ = ("_array", "_field", "_place")
    _array: Array
    _field: "Field"
    _place: Place

    def __init__(self) -> None:
        raise TypeError("make a Matrix by calling its field: fieldwarp.GF(256)(array)")

    @classmethod
    def _of(cls, field: "Field", array: Array, place: Place) -> "Matrix":
        matrix = cls.__new__(cls)
        matrix._field, matrix._array, matrix._place = field, place.device.xp.asarray(array), place
        return matrix

    def _like(self, array: Array) -> "Matrix":
        return self._of(self._field, array, self._place)

    @property
    def field(self) -> "Field":
        return self._field

    @property
    def shape(self) -> Shape:
        return tuple(self._array.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def device(self) -> str:
        """Where the elements are: "cpu" or "cuda:N"."""
        return self._place.device.name

    @property
    def T(self) -> "Matrix":
        """The transpose, as a view."""
        return self._like(self._array.swapaxes(-1, -2)) if self.ndim > 1 else self

    def __len__(self) -> int:
        return len(self._array)

    def __iter__(self) -> Iterator["Matrix"]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: Any) -> "Matrix":
        with enter(self._place):
            return self._like(self._array[index])

    def __repr__(self) -> str:
        entries = np.array2string(np.asarray(self), separator=", ", prefix="Matrix(")
        return f"Matrix({entries}, {self._field}, device={self.device!r})"

    # Leaving the field

    def to(self, device: str) -> "Matrix":
        """This matrix on `device`. NumPy and CuPy arrays trade places; other kinds stay."""
        place = Place(self._place.kind, device_for_matrix(device, self.shape, self._place.device))
        return self._of(self._field, move(self._array, self._place, place), place)

    def to_array(self) -> Any:
        """The elements as a uint8 array of the kind that came in, on this device, not copied."""
        with enter(self._place):
            return self._place.kind.wrap(self._array, self._place.device)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        with enter(self._place):
            on_host = self._place.device.download(self._array)
        if copy is False and on_host is not self._array:
            raise ValueError(
                f"a matrix on {self.device} cannot become a NumPy array without a copy"
            )
        return np.asarray(on_host, dtype, copy=copy)

    def __int__(self) -> int:
        return int(np.asarray(self))

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __reduce__(self) -> tuple["Field", tuple[Any]]:
        return self._field, (self.to_array(),)

    # NumPy must never treat the elements as ordinary integers.
    __array_ufunc__ = None

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, kwargs: dict[str, Any]
    ) -> Any:
        from fieldwarp._numpy_functions import counterpart

        return counterpart(function)(*args, **kwargs)

    # Arithmetic

    @contextmanager
    def _working(self, other: "Matrix | None" = None) -> Iterator[FieldKernels]:
        with enter(self._place, None if other is None else other._place):
            yield self._place.device.gf256(self._field.irreducible_poly)

    def _operand(self, other: Any) -> "Matrix":
        if not isinstance(other, Matrix):
            raise TypeError(
                f"a Matrix combines only with another, not with {type(other).__name__};"
                " call the field on it first"
            )
        self._field._require_same(other._field)
        return other

    def _common_shape(self, other: Any) -> Shape:
        shapes = self.shape, self._operand(other).shape
        try:
            return np.broadcast_shapes(*shapes)
        except ValueError:
            raise ValueError("the shapes {} and {} do not match".format(*shapes)) from None

    def _flat(self, shape: Shape) -> Array:
        xp = self._place.device.xp
        return xp.ascontiguousarray(xp.broadcast_to(self._array, shape)).reshape(-1)

    def __eq__(self, other: object) -> Any:
        """Elementwise, as a boolean array of this matrix's kind."""
        if not isinstance(other, Matrix):
            other = self._field(other, device=self.device)
        self._common_shape(other)
        kind, device = self._place
        with self._working(other):
            return kind.wrap(device.xp.asarray(self._array == other._array), device)

    def __ne__(self, other: object) -> Any:
        return ~(self == other)

    def __neg__(self) -> "Matrix":
        return self

    def __add__(self, other: "Matrix") -> "Matrix":
        self._common_shape(other)
        with self._working(other):
            return self._like(self._array ^ other._array)

    __sub__ = __add__

    def __mul__(self, other: "Matrix") -> "Matrix":
        shape = self._common_shape(other)
        with self._working(other) as kernels:
            product = self._place.device.empty(shape)
            if product.size:
                kernels.multiply_elements(
                    product.reshape(-1), self._flat(shape), other._flat(shape)
                )
            return self._like(product)

    def __truediv__(self, other: "Matrix") -> "Matrix":
        self._common_shape(other)
        with self._working(other) as kernels:
            divisors = other._flat(other.shape)
            inverses = self._place.device.empty(other.shape)
            if divisors.size:
                if not divisors.min():
                    index = np.unravel_index(int(divisors.argmin()), other.shape)
                    where = f", at {[int(i) for i in index]} of the divisor" if index else ""
                    raise ZeroDivisionError(f"division by zero{where}")
                kernels.invert_elements(inverses.reshape(-1), divisors)
        return self * self._like(inverses)

    def __matmul__(self, other: "Matrix") -> "Matrix":
        shapes = f"{self.shape} and {self._operand(other).shape}"
        if not {self.ndim, other.ndim} <= {1, 2}:
            raise ValueError(f"@ takes matrices and vectors, not the shapes {shapes}")
        if self.shape[-1] != other.shape[0]:
            raise ValueError(
                f"the shapes {shapes} do not match for @:"
                f" {self.shape[-1]} columns against {other.shape[0]} rows"
            )
        device = self._place.device
        with self._working(other) as kernels:
            a = _with_adjacent_elements(self._array if self.ndim == 2 else self._array[None])
            b = _with_adjacent_elements(other._array if other.ndim == 2 else other._array[:, None])
            product = device.empty((a.shape[0], b.shape[1]))
            if a.size and b.size:
                kernels.multiply(product, a, b)
            else:
                product.fill(0)
            return self._like(product.reshape(self.shape[:-1] + other.shape[1:]))

    # Elimination

    @contextmanager
    def _eliminated(
        self, other: "Matrix | None" = None, *, pivots_only: bool = False
    ) -> Iterator[Elimination]:
        if self.ndim != 2:
            raise ValueError(f"elimination takes a matrix of two axes, not the shape {self.shape}")
        with self._working(other) as kernels:
            yield Elimination(self._place.device, kernels, self._array, pivots_only=pivots_only)

    def row_reduce(self) -> "Matrix":
        """The reduced row echelon form, of the same shape."""
        with self._eliminated() as elimination:
            return self._like(elimination.into_reduced_form())

    def pivots(self) -> tuple[int, ...]:
        """The columns that hold the reduced row echelon form's leading ones, in order."""
        with self._eliminated(pivots_only=True) as elimination:
            return tuple(elimination.pivots)


def _with_adjacent_elements(matrix: Array) -> Array:
    return matrix if matrix.shape[1] <= 1 or matrix.strides[1] == 1 else matrix.copy()
