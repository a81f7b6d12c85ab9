"""Calls on batches of items of a fixed size, such as keys, of which one may stand for all."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fieldwarp._arrays.batches import Batch, is_batch, is_listed, locate_batch, view_batch
from fieldwarp._arrays.bulk import require_single_bytes
from fieldwarp._arrays.call import Call
from fieldwarp._arrays.kinds import BYTES
from fieldwarp._arrays.places import Place, locate
from fieldwarp._arrays.scheduling import run_batch
from fieldwarp._backends import CPU
from fieldwarp._backends.cpu.curve import SECONDS_PER_HASHED_BYTE
from fieldwarp._backends.protocols import Array, Shape

# "auto" gives a GPU messages of more than this many bytes only if there are many of them.
_LONGEST_FOR_AUTO, _LEAST_FOR_AUTO = 4096, 4096


def home_of(operands: Mapping[str, Any]) -> Place:
    """The place of the first operand that is on a GPU, or else an array, or else of the first."""
    places = (locate_batch(value, name) for name, value in operands.items())
    return min(places, key=lambda place: (place.device is CPU, place.kind is BYTES))


def view_items(call: Call, value: Any, item: str, size: int) -> Batch:
    """An array whose last axis is an item, `bytes` that hold them end to end, or a list of them."""
    if is_listed(value):
        batch = view_batch(call, value, f"{item}s")
        if wrong := next(((i, len(x)) for i, x in enumerate(value) if len(x) != size), None):
            raise ValueError(f"each {item} is {size} bytes, but number {wrong[0]} has {wrong[1]}")
        return batch
    view = call.view(value, f"{item}s")
    require_single_bytes(view, f"each {item}")
    if locate(value, item).kind is BYTES and view.ndim == 2:
        if view.size % size:
            raise ValueError(f"each {item} is {size} bytes, and {view.size} is no multiple of that")
    elif (row := view.shape[-2] if view.ndim > 1 else 1) != size:
        raise ValueError(
            f"each {item} is {size} bytes, but this array's rows have {row};"
            f" pass uint8 of shape (n, {size})"
        )
    return Batch(view, view.size // size)


def view_messages(call: Call, value: Any) -> Batch:
    """A batch, or one flat message."""
    if not is_batch(value):
        if isinstance(value, np.ndarray) and value.ndim and value.dtype.kind == "S":
            raise TypeError("messages is an array of padded strings; pass its .tolist()")
        return Batch(call.view(value, "messages"), 1)
    batch = view_batch(call, value, "messages")
    return Batch(batch.view, 1) if batch.length == 1 else batch


def common_count(batches: Mapping[str, Batch]) -> int:
    lengths = {batch.length for batch in batches.values()} - {1}
    if len(lengths) > 1:
        counts = ", ".join(f"{batch.length} {name}" for name, batch in batches.items())
        raise ValueError(
            f"each operand must have as many items as the others, or one, not {counts}"
        )
    return lengths.pop() if lengths else 1


def shape_like(value: Any, batch: Batch, size: int) -> Shape:
    """Of a result of `size` bytes for each of the caller's items."""
    is_array = not is_listed(value) and locate(value, "").kind is not BYTES
    return (*batch.view.shape[:-2], size) if is_array else (batch.length, size)


def run_items(
    call: Call,
    kernel: Callable[..., None],
    target: Batch,
    inputs: Sequence[Batch],
    device: str | None,
    seconds_per_item: float,
) -> None:
    """Call `kernel(curve, out, *inputs)` with `Spans` of some items, until all are done."""
    size = max(each.view.size * (target.length if each.length == 1 else 1) for each in inputs)
    seconds = target.length * seconds_per_item + size * SECONDS_PER_HASHED_BYTE
    # A GPU hashes each message on one thread, which is far slower than one of the CPU's.
    is_serial = size > target.length * _LONGEST_FOR_AUTO and target.length < _LEAST_FOR_AUTO
    call.choose(device, 0 if is_serial else seconds, inputs[0].view, target.view)
    run_batch(
        call,
        lambda *spans: kernel(call.worker.curve, *spans),
        [target.write(call)],
        [each.read(call) for each in inputs],
        seconds_per_byte=SECONDS_PER_HASHED_BYTE,
        overhead=int(seconds_per_item / SECONDS_PER_HASHED_BYTE),
    )


def failures(call: Call, valid: Array) -> Any:
    """The indices at which a flat boolean array at home is false, on the host."""
    return (
        np.empty(0, np.intp) if valid.all() else np.flatnonzero(~call.home.device.download(valid))
    )
