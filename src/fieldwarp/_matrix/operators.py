"""The arithmetic operators of a Matrix, and its sums, products and weights along axes."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from fieldwarp._algorithms import arithmetic, powers, products
from fieldwarp._algorithms.context import Context
from fieldwarp._algorithms.folds import fold
from fieldwarp._arrays import enter
from fieldwarp._backends.protocols import Array, Shape
from fieldwarp._backends.protocols.linalg import Elementwise, Fold
from fieldwarp._matrix import integers, shapes
from fieldwarp._matrix.selections import MatrixSelections
from fieldwarp._untraced import traceable, untraced

Axes = int | Sequence[int] | None
# The array library has looked at so many words before a fold is under way.
_MOST_SCANNED_WORDS = 4096


class MatrixOperators(MatrixSelections):
    __slots__ = ()

    @traceable
    def __eq__(self, other: object) -> Any:
        """Compare the elements, and return a boolean array of this matrix's kind."""
        return self._compare(Elementwise.EQUAL, other)

    @traceable
    def __ne__(self, other: object) -> Any:
        return self._compare(Elementwise.UNEQUAL, other)

    @untraced
    def __contains__(self, element: Any) -> bool:
        return not (self - self._elements(element)).all()

    @traceable
    def __neg__(self) -> Self:
        return self._map(Elementwise.NEGATE)

    @traceable
    def __add__(self, other: Self) -> Self:
        return self._combine(Elementwise.ADD, other)

    @traceable
    def __sub__(self, other: Self) -> Self:
        return self._combine(Elementwise.SUBTRACT, other)

    @traceable
    def __mul__(self, other: Any) -> Self:
        """Multiply by elements, or by integers: `3 * A` is `A + A + A` in every field."""
        if not isinstance(other, MatrixOperators):
            with self._context() as on:
                times = integers.multiples(other, self._location, self._field.dtype)
                other = self._like(powers.multipliers(on, times), np.shape(times))
        return self._combine(Elementwise.MULTIPLY, other)

    __rmul__ = __mul__

    @traceable
    def __truediv__(self, other: Self) -> Self:
        shapes.common_shape(self._shape, self._operand(other)._shape)
        if (place := other._first_zero()) is not None:
            where = f", at {place} of the divisor" if place else ""
            raise ZeroDivisionError(f"division by zero{where}")
        return self * other._map(Elementwise.INVERT)

    @traceable
    def __pow__(self, exponents: Any) -> Self:
        """Raise each element to an integer of any size, or to those of an array that broadcasts.

        0 ** 0 is 1, and a negative power of zero raises ZeroDivisionError.
        """
        with self._context() as on:
            exponents = integers.exponents(exponents, self._location)
            shape = shapes.common_shape(self._shape, np.shape(exponents))
            has_negative = integers.has_negative(exponents)
            if has_negative and self._has_zero():
                self._require_nonzero_where(on, exponents < 0, shape)
            if isinstance(exponents, int) and exponents == -1:
                return self._map(Elementwise.INVERT)
            bases = self._widened(on, shape)
            words = powers.power(on, bases, exponents, shape, has_negative=has_negative)
            return self._like(words, shape)

    @traceable
    def __matmul__(self, other: Self) -> Self:
        left, right = self._shape, self._operand(other)._shape
        shapes.require_product(left, right)
        if len(left) == len(right) == 1:  # A product of one column would use one lane of a vector.
            return (self * other).sum()
        if len(right) == 1:
            with self._context(other) as on:
                words = products.times_vector(on, self._words, other._words, *right)
            return self._like(words, left[:-1])
        stack = shapes.common_stack(left, right)
        with self._context(other) as on:
            words = products.matmul(on, self._words, other._words, stack)
        return self._like(words, (*stack, *left[-2:-1], right[-1]))

    # Python would fall back on these by itself, but PyTorch 2.11's compiler does not.
    __iadd__, __isub__, __imul__ = __add__, __sub__, __mul__
    __itruediv__, __ipow__ = __truediv__, __pow__

    def _map(self, operation: Elementwise) -> Self:
        return self._like(*self._elementwise(operation, self))

    def _combine(self, operation: Elementwise, other: Self) -> Self:
        return self._like(*self._elementwise(operation, other))

    def _compare(self, operation: Elementwise, other: Any) -> Any:
        if other is None or isinstance(other, str):
            return NotImplemented
        if not isinstance(other, MatrixOperators):
            other = self._elements(other)
        answers, _ = self._elementwise(operation, other)
        with enter(self._location):
            return self._wrap(answers)

    def _elementwise(self, operation: Elementwise, other: Self) -> tuple[Array, Shape]:
        shape = shapes.common_shape(self._shape, self._operand(other)._shape)
        with self._context(other) as on:
            a, b = self._widened(on, shape), other._widened(on, shape)
            return arithmetic.elementwise(on, operation, shape, a, b), shape

    def _widened(self, on: Context, shape: Shape) -> Array:
        """Return words that broadcast to those of `shape`."""
        if self._shape[-1:] == shape[-1:]:
            return self._words
        return on.layout.repeat_column(on.xp, self._words, shape[-1])

    def _has_zero(self) -> bool:
        xp, layout = self._location.device.xp, self._field._kind.layout
        with enter(self._location):
            self._location.device.refuse_capture("it has to look for a zero, as a division does")
            return bool(self._words.size) and layout.has_zero(xp, self._words, self._shape)

    def _first_zero(self) -> list[int] | None:
        """Return the index of the first zero, if there is one."""
        if not self._has_zero():
            return None
        with self._context() as on:
            flat = int(on.layout.unpack(on.xp, self._words, self._shape).argmin())
        return [int(i) for i in np.unravel_index(flat, self._shape)]

    def _require_nonzero_where(self, on: Context, is_negative: Any, shape: Shape) -> None:
        flags = on.xp.asarray(is_negative, self._words.dtype)
        wanted = self._like(on.layout.pack(on.xp, flags), flags.shape)._widened(on, shape)
        one = self._elements(1)._widened(on, shape)
        bases = self._like(on.layout.select(on.xp, wanted, self._widened(on, shape), one), shape)
        if (place := bases._first_zero()) is not None:
            raise ZeroDivisionError(f"a negative power of zero{f', at {place}' if place else ''}")

    # Along axes

    @traceable
    def sum(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        """Return the field's sum along these axes, or of all the elements.

        >>> fw.GF(7)([[1, 2], [3, 6]]).sum(axis=0).tolist()
        [4, 1]
        """
        return self._fold(Fold.SUM, axis, keepdims)

    @traceable
    def prod(self, axis: Axes = None, *, keepdims: bool = False) -> Self:
        """Return the field's product along these axes, or of all the elements."""
        return self._fold(Fold.PRODUCT, axis, keepdims)

    @untraced
    def weights(self, axis: Axes = -1, *, keepdims: bool = False) -> Any:
        """Return the Hamming weight of each row, or count the nonzero elements along other axes.

        The result is an int64 array of this matrix's kind, or NumPy's scalar if it has no axes.

        >>> fw.GF(7)([[1, 0, 5], [0, 0, 2]]).weights().tolist()
        [2, 1]
        """
        with self._context() as on:
            return self._handed_out(self._weights(on, axis, keepdims))

    @untraced
    def any(self, axis: Axes = None, *, keepdims: bool = False) -> Any:
        """Return whether an element along these axes is not zero, in the form of `weights`."""
        if axis is None and not keepdims and self._words.size <= _MOST_SCANNED_WORDS:
            with enter(self._location):
                return np.bool(self._words.any().item())
        with self._context() as on:
            return self._handed_out(self._weights(on, axis, keepdims) != 0)

    @untraced
    def all(self, axis: Axes = None, *, keepdims: bool = False) -> Any:
        """Return whether no element along these axes is zero, in the form of `weights`."""
        if axis is None and not keepdims and self._words.size <= _MOST_SCANNED_WORDS:
            return np.bool(not self._has_zero())
        with self._context() as on:
            weights = self._weights(on, axis, keepdims)
            return self._handed_out(weights == self.size // max(weights.size, 1))

    def _fold(self, how: Fold, axis: Axes, keepdims: bool) -> Self:
        axes = self._axes(axis)
        shape = tuple(n for each, n in enumerate(self._shape) if each not in axes)
        with self._context() as on:
            words = fold(on, how, self._words, self._shape, axes)
            if keepdims:
                kept = self._with_ones(axes)
                return self._like(on.layout.reshape(on.xp, words, shape, kept), kept)
        return self._like(words, shape)

    def _weights(self, on: Context, axis: Axes, keepdims: bool) -> Array:
        axes = self._axes(axis)
        weights = fold(on, Fold.WEIGHT, self._words, self._shape, axes)
        return weights.reshape(self._with_ones(axes)) if keepdims else weights

    def _axes(self, axis: Axes) -> set[int]:
        ndim = len(self._shape)
        return set(range(ndim) if axis is None else normalize_axis_tuple(axis, ndim))

    def _with_ones(self, axes: set[int]) -> Shape:
        return tuple(1 if each in axes else length for each, length in enumerate(self._shape))

    def _handed_out(self, array: Array) -> Any:
        return self._wrap(array) if array.ndim else array.dtype.type(array.item())
