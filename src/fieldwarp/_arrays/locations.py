"""The location of an array is its library and its device. These functions find and enter one."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

import numpy as np

from fieldwarp._arrays.libraries import BYTES, DLPACK, JAX, NATIVE, TORCH, Library
from fieldwarp._backends import CPU, gpu
from fieldwarp._backends.protocols import Array, Device
from fieldwarp._backends.streams import wait_for_current_streams
from fieldwarp._untraced import Untraceable

_ARRAY_CLASSES = (("cupy", "ndarray", NATIVE), ("torch", "Tensor", TORCH), ("jax", "Array", JAX))
# DLPack's device types: ordinary and pinned host memory; plain and managed CUDA memory.
_DLPACK_PINNED = 3
_DLPACK_HOST, _DLPACK_CUDA = (1, _DLPACK_PINNED), (2, 13)

TEXT_HINT = "; use .encode() on a message, or bytes.fromhex on the hexadecimal digits of a key"


class Location(NamedTuple):
    library: Library
    device: Device


HOST_ARRAY, HOST_BUFFER = Location(NATIVE, CPU), Location(BYTES, CPU)
_BUFFERS = {bytes, bytearray, memoryview}


def locate(value: Any, name: str) -> Location:
    """Return the location of a caller's argument. `name` is what errors call it.

    A copy may still be filling pinned memory, so for that this waits for the current streams.
    """
    if (cls := type(value)) in _BUFFERS:
        return HOST_BUFFER
    if isinstance(value, np.ndarray):
        if cls is not np.ndarray and np.any(getattr(value, "mask", False)):
            raise ValueError(f"{name} has masked entries; give them values with its filled()")
        if value.base is not None and _views_pinned_memory(value.base):
            wait_for_current_streams()
        return HOST_ARRAY
    if cls is getattr(sys.modules.get("cupy"), "ndarray", None):
        return Location(NATIVE, gpu(value.data.device_id))
    if (library := library_of(value)).is_traced(value):
        raise Untraceable(
            f"{name} is being traced, but fieldwarp has no operator for this call;"
            " make it outside the traced function"
        )
    if hasattr(value, "__dlpack_device__"):
        device_type, index = _dlpack_device(value, name)
        if device_type not in _DLPACK_HOST + _DLPACK_CUDA:
            raise ValueError(f"{name} is on a device that is neither the CPU nor a CUDA GPU")
        if device_type == _DLPACK_PINNED:
            wait_for_current_streams()
        return Location(library, CPU if device_type in _DLPACK_HOST else gpu(index))
    try:
        memoryview(value).release()
    except TypeError:
        raise TypeError(
            f"{name} must be bytes or a NumPy, CuPy, PyTorch or JAX array,"
            f" not {type(value).__name__}{TEXT_HINT * isinstance(value, str)}"
        ) from None
    return HOST_BUFFER


def _views_pinned_memory(owner: Any) -> bool:
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if owner is None or type(owner) is bytes:
        return False
    if type(owner) is memoryview:
        return _views_pinned_memory(owner.obj)
    if type(owner).__name__ == "PinnedMemoryPointer":
        return bool(gpu())  # It is CuPy's, whose streams are known once a card is open.
    return hasattr(owner, "is_pinned") and bool(owner.is_pinned())  # It is PyTorch's.


def _dlpack_device(value: Any, name: str) -> tuple[int, int]:
    try:
        device_type, index = value.__dlpack_device__()
    except BufferError:
        if library_of(value) is not JAX or len(value.devices()) == 1:
            raise
        raise ValueError(
            f"{name} is a JAX array on {len(value.devices())} devices; bring it to one with"
            " jax.device_put(array, jax.devices()[0]), or call on each of its addressable_shards"
        ) from None
    return device_type, index


def library_of(value: Any) -> Library:
    """Return the library of an array that is not NumPy's."""
    for module, class_name, library in _ARRAY_CLASSES:
        if isinstance(value, getattr(sys.modules.get(module), class_name, ())):
            return library
    return DLPACK


def enter(location: Location, other: Location | None = None) -> AbstractContextManager[object]:
    """Work on the device and stream of `location`, with perhaps an operand from another library."""
    library, device = location
    if other and other.device is not device:
        raise ValueError(
            f"the operands are on different devices, {device.name} and {other.device.name}"
        )
    two_streams = other is not None and other.library is not library
    if device is CPU or (library is NATIVE and not two_streams):
        return device.activate()
    return _in_order(location, two_streams)


@contextmanager
def _in_order(location: Location, two_streams: bool) -> Iterator[None]:
    library, device = location
    with device.activate(), library.ordered(device):
        if two_streams:
            device.synchronize()
        yield
        if two_streams:
            device.synchronize()


def move(array: Array, source: Location, target: Location) -> Array:
    """Return the array on the target's device. If it is there already, it is not copied."""
    if source.device is target.device:
        return array
    with enter(source):
        on_host = source.device.download(array)
    with enter(target):
        return target.device.upload(on_host)


def view_or_download(value: Any, location: Location, name: str) -> Array:
    """Return a view of an array at `location`, which is entered. Any other comes to the host."""
    library, device = own = locate(value, name)
    if own == location:
        return library.view(value, device)
    with enter(own):
        return device.download(library.view(value, device))
