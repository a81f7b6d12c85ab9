"""The frame around every call that turns bytes into as many other bytes."""

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from fieldwarp._arrays.kinds import NATIVE
from fieldwarp._arrays.places import Place, enter, locate
from fieldwarp._backends import choose_device
from fieldwarp._backends.protocols import Array, Device, Shape

#: Takes a device, an output and an input: flat, contiguous, and perhaps the same memory.
Kernel = Callable[[Device, Array, Array], None]

# Arrays whose strides take NumPy longer to tell apart count as overlapping.
_MOST_OVERLAP_WORK = 10_000


def host_bytes(value: Any, name: str) -> bytes:
    """A small argument, such as a key, of any kind and from any device."""
    if isinstance(value, bytes):
        return value
    kind, device = place = locate(value, name)
    with enter(place):
        view = kind.view_bytes(value, device)
        require_single_bytes(view, name)
        return device.download(view).tobytes()


def require_single_bytes(view: Array, name: str) -> None:
    """Wider elements in a key are a mistake: 4 int64 values would pass for 32 bytes."""
    if view.shape[-1] != 1:
        raise TypeError(f"{name} must be bytes or uint8, not elements of {view.shape[-1]} bytes")


def bytes_in_shape(view: Array) -> Shape:
    """The shape that counts the last axis of a `Kind.view_bytes` array's source in bytes."""
    return (*view.shape[:-2], math.prod(view.shape[-2:]))


def transform_bytes(
    kernel: Kernel,
    data: Any,
    name: str,
    *,
    out: Any,
    device: str | None,
    check: Callable[[Place, Array], None] | None = None,
    cpu_seconds_per_byte: float = 0.0,
) -> Any:
    """Run the kernel over `data`. Returns `out`, or else a new array of the same kind and shape."""
    home = locate(data, name)
    out_place = None if out is None else locate(out, "out")
    with enter(home, out_place):
        source = home.kind.view_bytes(data, home.device)
        shape = bytes_in_shape(source)
        if check:
            check(home, source)
        cpu_seconds = source.size * cpu_seconds_per_byte
        worker = choose_device(device, home=home.device, cpu_seconds=cpu_seconds)
        if out_place:
            run_kernel(kernel, _output(out, out_place, source), source, home.device, worker)
            out_place.kind.note_change(out)
            return out
        target, finish = home.kind.allocate(shape, home.device)
        run_kernel(kernel, target, source, home.device, worker)
        return finish()


def _output(out: Any, place: Place, source: Array) -> Array:
    target = writable_bytes(out, place, "out")
    if target.size != source.size:
        raise ValueError(f"out holds {target.size} bytes, but the result has {source.size}")
    if overlap(target, source, place.device) and not coincide(target, source, place.device):
        raise ValueError("out overlaps the input; it must be the same memory, or apart from it")
    return target


def writable_bytes(value: Any, place: Place, name: str) -> Array:
    """`Kind.view_bytes` of an argument that is to receive a result."""
    kind, device = place
    if not kind.is_writable(value):
        raise ValueError(f"{name} is read-only: a {type(value).__name__} that cannot be written to")
    view = kind.view_bytes(value, device)
    steps = (step for step, size in zip(view.strides, view.shape, strict=True) if size > 1)
    if not view.flags.c_contiguous and 0 in steps:
        raise ValueError(f"{name} is a broadcast array, whose elements share memory")
    return view


def overlap(a: Array, b: Array, device: Device) -> bool:
    """By addresses. CuPy's own test misses two views that it got from another library."""
    if not isinstance(a, np.ndarray):
        if not (a.size and b.size):
            return False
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


def run_kernel(kernel: Kernel, target: Array, source: Array, home: Device, worker: Device) -> None:
    """Fill `target` from `source`, both on `home`. Any copy that this needs is wiped after."""
    if not source.size:
        return
    if not target.flags.c_contiguous:
        gathered = home.empty(target.shape)
        run_kernel(kernel, gathered, source, home, worker)
        target[...] = gathered
        gathered.fill(0)
        return
    flat = target.reshape(-1)
    if not source.flags.c_contiguous:
        target.reshape(source.shape)[...] = source
        source = target
    if worker is home:
        kernel(home, flat, source.reshape(-1))
        return
    on_host = home.download(source.reshape(-1))
    with enter(Place(NATIVE, worker)):
        visiting = worker.upload(on_host)
        kernel(worker, visiting, visiting)
        result = worker.download(visiting)
        if result is not visiting:
            visiting.fill(0)
    flat[...] = returned = home.upload(result)
    if returned is not result:
        returned.fill(0)
