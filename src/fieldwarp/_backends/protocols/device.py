"""What a device must supply. The layers above are written against these alone.

Arrays here are the device's own (NumPy or CuPy). Arguments are already checked.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fieldwarp._backends.protocols.spans import Spans

if TYPE_CHECKING:
    from fieldwarp._backends.protocols.aes import AesKernels
    from fieldwarp._backends.protocols.curve import Curve
    from fieldwarp._backends.protocols.decoder import Decoder, Model
    from fieldwarp._backends.protocols.distance import DistanceKernels
    from fieldwarp._backends.protocols.linalg import FieldKernels, FieldSpec
    from fieldwarp._backends.protocols.shards import ShardKernels

Array = Any
HostBytes = NDArray[np.uint8]
Shape = tuple[int, ...]
#: Random words are made in blocks of so many bytes.
RANDOM_BLOCK = 32


class DeviceError(RuntimeError):
    """The device that was asked for cannot be used. The message says what is missing."""


class Transfer:
    """Takes a piece of work to its device and back. This one is for data that is there already."""

    def send(self, array: Array) -> Array:
        return array

    def receive(self, array: Array) -> Array:
        """Return room for a kernel to fill, whose contents reach `array` after the job."""
        return array


#: A job does one part of some work.
Job = Callable[[Transfer, slice], None]


class Memory(Protocol):
    """The part of a device that holds arrays and runs jobs."""

    #: The name is "cpu" or "cuda:N".
    name: str
    #: Its arrays are those of this module, NumPy or CuPy.
    xp: Any

    def activate(self) -> AbstractContextManager[object]:
        """Return the context that allocation and kernels need."""

    def lasting(self) -> AbstractContextManager[object]:
        """Return a context in which to make what later calls keep using, such as a table.

        Its work is complete when it ends, and no CUDA graph records that work or owns its memory.
        """

    def capture(self) -> int:
        """Return the number of the CUDA graph that the current stream records, or else 0."""

    def refuse_capture(self, why: str) -> None:
        """Raise RuntimeError, with this reason, if the current stream records a CUDA graph."""

    def synchronize(self) -> None:
        """Wait for the work of every stream."""

    def empty(self, shape: Shape, dtype: DTypeLike = np.uint8) -> Array: ...

    def copy(self, target: Array, source: Array) -> None:
        """Copy between two arrays of one shape, which has an axis at least."""

    def address(self, array: Array) -> int: ...

    def upload(self, array: NDArray[Any]) -> Array:
        """Return the array on this device, complete and ready for any stream."""

    def start_upload(self, array: NDArray[Any]) -> Array:
        """Queue an upload on the current stream. Only a pinned array must outlive the call."""

    def download(self, array: Array) -> NDArray[Any]: ...

    def in_pieces(self, job: Job, size: int, *, multiple: int, seconds: float) -> None:
        """Call `job` on slices that cover range(size) of some host data, and wait for them all.

        Each starts at a multiple of `multiple`. `seconds` is roughly what one CPU thread needs.
        """


class Device(Memory, Protocol):
    """A processor, with its kernels of every family."""

    @property
    def description(self) -> str: ...

    @property
    def variants(self) -> dict[str, str]:
        """The kernel in use, for each job that has several."""

    @property
    def aes(self) -> "AesKernels": ...

    @property
    def curve(self) -> "Curve": ...

    @property
    def distance(self) -> "DistanceKernels": ...

    @property
    def shards(self) -> "ShardKernels": ...

    def blake3(self, out: Spans, messages: Spans) -> None:
        """Write the 32-byte digest of each message."""

    def decoder(self, model: "Model") -> "Decoder":
        """Return a decoder of syndromes, with its tables on this device."""

    def fill_random(self, out: Array, key: tuple[int, int], bound: int) -> None:
        """Fill a flat array with the words below `bound` that shared/random.h makes of the key."""

    def field(self, spec: "FieldSpec") -> "FieldKernels":
        """Return the kernels of a field, from the family that it names."""
