"""What a device must supply. The layers above are written against these alone.

Arrays here are the device's own (NumPy or CuPy). Arguments are already checked.
"""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

if TYPE_CHECKING:
    from fieldwarp._backends.field_protocol import FieldKernels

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

    def field(self, order: int, polynomial: int | None) -> "FieldKernels":
        """The kernels of a prime field, or of GF(2^m) under that polynomial."""

    def activate(self) -> AbstractContextManager[object]:
        """Allocation and kernels need this to be entered."""

    def synchronize(self) -> None:
        """Wait for the work of every stream."""

    def empty(self, shape: Shape, dtype: DTypeLike = np.uint8) -> Array: ...

    def address(self, array: Array) -> int: ...

    def upload(self, array: NDArray[Any]) -> Array:
        """The array on this device, complete and ready for any stream."""

    def download(self, array: Array) -> NDArray[Any]: ...
