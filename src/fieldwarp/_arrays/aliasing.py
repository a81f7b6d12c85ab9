"""Whether an array may be written to, and what memory it shares with another."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from fieldwarp._arrays.places import Place
from fieldwarp._backends.protocols import Array, Device

# Arrays whose strides take NumPy longer to tell apart count as overlapping.
_MOST_OVERLAP_WORK = 10_000


def writable_bytes(value: Any, place: Place, name: str) -> Array:
    """`Kind.view_bytes` of an argument that is to receive a result."""
    kind, device = place
    if not kind.is_writable(value):
        raise ValueError(f"{name} is read-only: a {type(value).__name__} that cannot be written to")
    view = kind.view_bytes(value, device)
    if not view.flags.c_contiguous and _repeats(view):
        raise ValueError(f"{name} is a broadcast array, whose elements share memory")
    return view


def _repeats(view: Array) -> bool:
    return any(size > 1 and not step for step, size in zip(view.strides, view.shape, strict=True))


def overlap(a: Array, b: Array, device: Device) -> bool:
    """By addresses. CuPy's own test misses two views that it got from another library."""
    if not isinstance(a, np.ndarray):
        if not (a.size and b.size):
            return False
        if a.flags.c_contiguous and b.flags.c_contiguous:
            return bool(-b.nbytes < device.address(b) - device.address(a) < a.nbytes)
        a, b = _addresses(a, device), _addresses(b, device)
    return np.may_share_memory(a, b, _MOST_OVERLAP_WORK)  # type: ignore[arg-type]


def _addresses(array: Array, device: Device) -> Array:
    """A NumPy array that lies where a GPU's bytes do, and so must never be read."""
    layout = {"shape": array.shape, "strides": array.strides, "typestr": "|u1", "version": 3}
    interface = layout | {"data": (device.address(array), True)}
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def coincide(a: Array, b: Array, device: Device) -> bool:
    both_contiguous = a.flags.c_contiguous and b.flags.c_contiguous
    same_layout = both_contiguous or (a.shape, a.strides) == (b.shape, b.strides)
    return same_layout and device.address(a) == device.address(b)
