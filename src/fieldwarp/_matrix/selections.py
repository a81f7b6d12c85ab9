"""Reading and assigning parts of a Matrix, and changing its shape."""

import os
import threading
from collections.abc import Iterator, Sequence
from typing import Any, Self

from numpy.lib.array_utils import normalize_axis_tuple

from fieldwarp._algorithms.assignment import assign
from fieldwarp._arrays import enter
from fieldwarp._matrix import shapes
from fieldwarp._matrix.conversions import MatrixConversions
from fieldwarp._matrix.indices import item_for_each_axis
from fieldwarp._untraced import traceable, untraced

# Threads that assign take turns, or one could copy the words while another still writes to them.
_assigning = [threading.RLock()]
os.register_at_fork(after_in_child=lambda: _assigning.__setitem__(0, threading.RLock()))


class MatrixSelections(MatrixConversions):
    __slots__ = ()

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("a single element has no length")
        return self._shape[0]

    def __iter__(self) -> Iterator[Self]:
        return (self[index] for index in range(len(self)))

    @traceable
    def __getitem__(self, index: Any) -> Self:
        """Return the elements that NumPy would select with this index."""
        location = self._location
        with enter(location):
            items, is_basic = item_for_each_axis(index, self._shape, location)
            words, shape = self._field._kind.layout.index(
                location.device.xp, self._words, self._shape, items
            )
            return self._view(words, shape) if is_basic else self._like(words, shape)

    @untraced
    def __setitem__(self, index: Any, value: Any) -> None:
        """Set the elements that NumPy would select to anything that the field takes.

        No other matrix or array changes. An error leaves this one as it was.
        """
        self._require_assignable()
        source, location, layout = self._elements(value), self._location, self._field._kind.layout
        with enter(location, source._location):
            items, _ = item_for_each_axis(index, self._shape, location)
            values = source._words  # If these are our own words, this reference makes them shared.
            with _assigning[0]:
                self._unshare()
                xp = location.device.xp
                assign(layout, xp, self._words, self._shape, items, values, source._shape)

    @property
    @traceable
    def T(self) -> Self:
        """The transpose of each matrix. Outside GF(2) it copies nothing."""
        if self.ndim < 2:
            return self._as_view()
        *stack, rows, columns = self._shape
        with enter(self._location):
            words = self._field._kind.layout.transpose(
                self._location.device.xp, self._words, columns
            )
            return self._view(words, (*stack, columns, rows))

    @traceable
    def transpose(self, *axes: int | Sequence[int] | None) -> Self:
        """Return the elements with their axes in this order, or else with all of them reversed.

        >>> fw.GF(7).zeros((2, 3, 4)).transpose(1, 0, 2).shape
        (3, 2, 4)
        """
        given: Any = axes[0] if len(axes) == 1 else axes or None
        order = normalize_axis_tuple(range(self.ndim)[::-1] if given is None else given, self.ndim)
        if len(order) != self.ndim:
            raise ValueError(f"the axes {given} are not all those of the shape {self._shape}")
        with enter(self._location):
            words = self._field._kind.layout.permute(
                self._location.device.xp, self._words, self._shape, order
            )
            return self._view(words, tuple(self._shape[axis] for axis in order))

    @traceable
    def reshape(self, *shape: int | Sequence[int], order: str = "C") -> Self:
        """Return the same elements in another shape, in which one length may be -1.

        They are read and placed row by row, or with `order="F"` column by column.

        >>> fw.GF(7)([1, 2, 3, 4]).reshape(2, -1).tolist()
        [[1, 2], [3, 4]]
        """
        if not shape:
            raise TypeError("reshape takes a shape")
        new = shapes.reshaped(self._shape, shape[0] if len(shape) == 1 else shape)
        if order == "F":
            return self.transpose().reshape(new[::-1]).transpose()
        if order != "C":
            raise ValueError(f"order must be 'C' or 'F', not {order!r}")
        with enter(self._location):
            words = self._field._kind.layout.reshape(
                self._location.device.xp, self._words, self._shape, new
            )
            return self._view(words, new)

    @traceable
    def ravel(self, order: str = "C") -> Self:
        """Return the elements along one axis, as `reshape(-1)` does."""
        return self.reshape(self.size, order=order)

    @untraced
    def flatten(self, order: str = "C") -> Self:
        """Return what `ravel` does, as a matrix that takes assignment."""
        return self.ravel(order)._as_result()
