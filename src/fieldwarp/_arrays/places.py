"""Where an array lives, and working there."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from fieldwarp._arrays.kinds import BYTES, DLPACK, JAX, NATIVE, TORCH, Kind
from fieldwarp._backends import CPU, gpu
from fieldwarp._backends.protocols import Array, Device

_ARRAY_CLASSES = (("cupy", "ndarray", NATIVE), ("torch", "Tensor", TORCH), ("jax", "Array", JAX))
# DLPack's device types: ordinary and pinned host memory; plain and managed CUDA memory.
_DLPACK_HOST, _DLPACK_CUDA = (1, 3), (2, 13)


class Place(NamedTuple):
    kind: Kind
    device: Device


def locate(value: Any, name: str) -> Place:
    """The place of a caller's argument. `name` is what errors call it."""
    if isinstance(value, np.ndarray):
        return Place(NATIVE, CPU)
    if hasattr(value, "__dlpack_device__"):
        device_type, index = value.__dlpack_device__()
        if device_type not in _DLPACK_HOST + _DLPACK_CUDA:
            raise ValueError(f"{name} is on a device that is neither the CPU nor a CUDA GPU")
        return Place(_kind_of(value), CPU if device_type in _DLPACK_HOST else gpu(index))
    try:
        memoryview(value).release()
    except TypeError:
        raise TypeError(
            f"{name} must be bytes or a NumPy, CuPy, PyTorch or JAX array,"
            f" not {type(value).__name__}"
        ) from None
    return Place(BYTES, CPU)


def _kind_of(value: Any) -> Kind:
    for library, class_name, kind in _ARRAY_CLASSES:
        if isinstance(value, getattr(sys.modules.get(library), class_name, ())):
            return kind
    return DLPACK


@contextmanager
def enter(place: Place, other: Place | None = None) -> Iterator[None]:
    """Work on the device and stream of `place`, with perhaps an operand from another library."""
    device = place.device
    if other and other.device is not device:
        raise ValueError(
            f"the operands are on different devices, {device.name} and {other.device.name}"
        )
    two_streams = other and other.kind is not place.kind
    with device.activate(), place.kind.ordered(device):
        if two_streams:
            device.synchronize()
        yield
        if two_streams:
            device.synchronize()


def move(array: Array, source: Place, target: Place) -> Array:
    """The array on the target's device: itself, if it is there already."""
    if source.device is target.device:
        return array
    with enter(source):
        on_host = source.device.download(array)
    with enter(target):
        return target.device.upload(on_host)
