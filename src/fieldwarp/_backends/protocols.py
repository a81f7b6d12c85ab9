"""What a device must supply. The layers above are written against these alone.

Arrays here are the device's own (NumPy or CuPy) and hold uint8. Arguments are already checked.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Array = Any
HostBytes = NDArray[np.uint8]
Shape = tuple[int, ...]


class DeviceError(RuntimeError):
    """The device that was asked for cannot be used. The message says what is missing."""


class AesKernels(Protocol):
    """`out` and `data` are flat, contiguous and of one size. They may be the same memory."""

    def ecb(self, out: Array, data: Array, key: bytes, decrypt: bool) -> None: ...

    def ctr(self, out: Array, data: Array, key: bytes, counter: int, skip: int) -> None:
        """Add the keystream that starts `skip` bytes, fewer than 16, into block `counter`."""


class Ed25519Kernels(Protocol):
    def base_multiples(self, out: Array, values: Array, seeds: bool) -> None:
        """Turn 32-byte scalars, or seeds, into encoded points. Arrays are as for AES."""


class ReducedBlock(NamedTuple):
    """The outcome of Gauss-Jordan elimination on a few rows of a panel."""

    #: The rows of the panel that hold a pivot, and those pivots' columns, which ascend.
    rows: list[int]
    columns: list[int]
    #: The echelon form's nonzero rows. Its pivot columns, which would hold the identity, hold the
    #: inverse of panel[rows][:, columns] instead.
    reduced: Array
    #: A square matrix that takes exactly the combinations of those rows to zero. Absent when
    #: every column has a pivot.
    annihilator: Array | None


class FieldKernels(Protocol):
    """Arithmetic in one field. Matrices are nonempty, with the elements of each row adjacent."""

    #: The most columns and rows that `reduce_block` takes.
    panel_width: int
    panel_height: int
    #: Kernels are fastest on matrices whose rows start at multiples of this.
    row_alignment: int

    def multiply_elements(self, out: Array, a: Array, b: Array) -> None:
        """All three are flat and contiguous."""

    def invert_elements(self, out: Array, a: Array) -> None: ...

    def multiply(self, out: Array, a: Array, b: Array) -> None:
        """out = a b. `out` may be the object `b` if that has at most `panel_width` rows."""

    def subtract_product(self, out: Array, a: Array, b: Array) -> None:
        """out -= a b."""

    def reduce_block(self, panel: Array, rows: Sequence[int]) -> ReducedBlock:
        """Eliminate a copy of the given rows."""

    def nonzero_rows(self, matrix: Array) -> NDArray[np.intp]: ...

    def move_rows(self, matrix: Array, targets: list[int], sources: list[int]) -> None:
        """matrix[targets] = matrix[sources], a permutation of at most 2 `panel_width` rows.

        The matrix may be a transposed view.
        """


class Device(Protocol):
    #: "cpu" or "cuda:N".
    name: str
    #: NumPy or CuPy.
    xp: Any

    @property
    def description(self) -> str: ...

    @property
    def variants(self) -> dict[str, str]:
        """The kernel in use, for each job that has several."""

    @property
    def aes(self) -> AesKernels: ...

    @property
    def ed25519(self) -> Ed25519Kernels: ...

    def gf256(self, polynomial: int) -> FieldKernels: ...

    def activate(self) -> AbstractContextManager[object]:
        """Allocation and kernels need this to be entered."""

    def synchronize(self) -> None:
        """Wait for the work of every stream."""

    def empty(self, shape: Shape) -> Array: ...

    def address(self, array: Array) -> int: ...

    def upload(self, array: NDArray[Any]) -> Array:
        """The array on this device, complete and ready for any stream."""

    def download(self, array: Array) -> NDArray[Any]: ...
