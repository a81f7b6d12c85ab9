"""The forms of operands: one message, or a batch of them as a list, an array or a `Ragged`."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fieldwarp._arrays.locations import HOST_ARRAY, TEXT_HINT, Location, enter, locate
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.spans import Spans
from fieldwarp._calls.call import Call
from fieldwarp._native import Layout

_SEQUENCES = (list, tuple)


class Form(NamedTuple):
    """How an operand of an operation is adopted."""

    #: It takes the call, the caller's value and its name, and returns what the kernel takes.
    adopt: Callable[[Call, Any, str], Any]
    #: The layout in which a value needs no adoption: `BYTES` stay on the host as they are, `FLAT`
    #: is any contiguous array, and `ROWS` one of uint8 with a row for each item. `HELD_ROWS` and
    #: `SHARDS` are the first field of a `Held` or a `Shards`.
    layout: Layout = Layout.NONE
    #: The bytes of each row, or 0 for any number.
    size: int = 0


class Held(NamedTuple):
    """These rows are held by an object of ours, and came from arrays at this location."""

    rows: Array
    location: Location


class Ragged(NamedTuple):
    """Messages of any lengths, as in Arrow: number i is `data[offsets[i]:offsets[i + 1]]`.

    `data` is a buffer or an array of single bytes. `offsets` is a list or an array of integers.

    >>> fw.blake3.digests(fw.Ragged(b"onethree", [0, 3, 8])) == b"".join(
    ...     fw.blake3.digests(message) for message in (b"one", b"three")
    ... )
    True
    """

    data: Any
    offsets: Any


Ragged.__module__ = "fieldwarp"


def is_listed(value: Any) -> bool:
    return isinstance(value, _SEQUENCES) and not isinstance(value, Ragged)


def is_batch(value: Any) -> bool:
    return isinstance(value, _SEQUENCES) or getattr(value, "ndim", 1) > 1


def locate_batch(value: Any, name: str) -> Location:
    """Return the location of an operand in any form. A list counts as a NumPy array."""
    if not isinstance(value, _SEQUENCES):
        return locate(value, name)
    return locate(value.data, name) if isinstance(value, Ragged) else HOST_ARRAY


def host_bytes(value: Any, name: str) -> bytes:
    """Return a small argument, such as a key, from any library and any device."""
    if type(value) is bytes:
        return value
    library, device = location = locate(value, name)
    with enter(location):
        return device.download(single_bytes(library.view_memory(value, device), name)).tobytes()


def single_bytes(array: Array, name: str) -> Array:
    """Return the array, unless its elements are wider: 4 int64 values would pass for 32 bytes."""
    if array.itemsize != 1:
        raise TypeError(f"{name} must be bytes or uint8, not elements of {array.itemsize} bytes")
    return array


def batch(call: Call, value: Any, name: str) -> Spans:
    """Adopt a list of `bytes`, an array with a row for each message, or a `Ragged`."""
    if isinstance(value, _SEQUENCES):
        return (_from_ragged if isinstance(value, Ragged) else _from_list)(call, value, name)  # type: ignore[arg-type]
    array = call.view(value, name)
    if array.ndim < 2:
        raise ValueError(
            f"{name} must be a batch: a list of bytes, an array with a row for each message, or a"
            " fieldwarp.Ragged"
        )
    return Spans(call.read(array, len(array)))


def messages(call: Call, value: Any, name: str) -> Spans:
    """Adopt a batch, or one flat message. A single message may serve every item of the call."""
    if is_batch(value):
        spans = batch(call, value, name)
        return Spans(spans.data[None]) if spans.offsets is not None and len(spans) == 1 else spans
    array = call.view(value, name)
    if array.dtype.kind == "S" and array.ndim and isinstance(value, np.ndarray):
        raise TypeError(f"{name} is an array of padded strings; pass its .tolist()")
    return Spans(call.read(array, 1))


def short_strings(call: Call, value: Any, name: str) -> Spans:
    """Adopt a batch of keys, nonces or IVs, whose elements must be single bytes."""
    spans = batch(call, value, name)
    if not isinstance(value, _SEQUENCES):
        single_bytes(call.viewed[-1][1], name)
    return spans


def held_rows(call: Call, held: Held, name: str) -> Spans:
    """Adopt rows of our own. They are complete, so no stream is waited for."""
    return Spans(held.rows if held.location.device is call.device else call.view(held.rows, name))


#: This is one message, in a buffer or an array of any shape. `Transformed` flattens it.
MESSAGE = Form(Call.view, Layout.FLAT)
MESSAGES = Form(messages, Layout.ROWS)
HELD_ROWS = Form(held_rows, Layout.HELD_ROWS)


def require_count(spans: Spans, name: str, count: int) -> None:
    if len(spans) != count:
        raise ValueError(f"{name} holds {len(spans)} items, but there are {count} messages")


def offsets_of(sizes: Array, xp: Any) -> Array:
    offsets = xp.zeros(sizes.size + 1, np.int64)
    xp.cumsum(sizes, out=offsets[1:])
    return offsets


def _from_list(call: Call, items: Sequence[Any], name: str) -> Spans:
    try:
        joined = b"".join(items)
        sizes = np.fromiter(map(len, items), np.int64, len(items))
    except TypeError:
        raise _wrong_item(items, name) from None
    if sizes.sum() != len(joined):
        raise _wrong_item(items, name)
    data = call.view(joined, name)
    if (sizes == sizes[:1]).all():
        return Spans(call.read(data, len(sizes)))
    return Spans(data, call.view(offsets_of(sizes, np), name))


def _wrong_item(items: Sequence[Any], name: str) -> TypeError:
    index, item = next((i, x) for i, x in enumerate(items) if not isinstance(x, bytes | bytearray))
    hint = "; pass one array with a row for each, or for messages with offsets a fieldwarp.Ragged"
    return TypeError(
        f"the items of {name} must be bytes, but number {index} is {type(item).__name__}"
        + (TEXT_HINT if isinstance(item, str) else hint)
    )


def _from_ragged(call: Call, value: Ragged, name: str) -> Spans:
    data, given, at = call.view(value.data, name), value.offsets, len(call.viewed) - 1
    if (data.ndim, data.itemsize) != (1, 1):
        raise TypeError(f"the data of {name} must be bytes, or a uint8 array of one dimension")
    if isinstance(given, list | tuple | range | np.ndarray):
        given = np.asanyarray(given)
        given = given.astype(given.dtype.newbyteorder("="), copy=False)
    given = call.view(given, f"the offsets of {name}")
    if given.dtype.kind not in "iu" or given.ndim != 1 or not given.size:
        raise TypeError(f"the offsets of {name} must be integers, one more than there are messages")
    call.device.refuse_capture("it checks the offsets of a Ragged")
    offsets = given.astype(np.int64)
    first, last = int(offsets[0]), int(offsets[-1])
    descents = offsets[1:] < offsets[:-1]
    if descents.any():
        index = int(descents.argmax()) + 1
        raise ValueError(f"the offsets of {name} must not decrease, but number {index} does")
    if first < 0 or last > len(data):
        raise ValueError(
            f"the offsets of {name} run from {first} to {last}, but the data has {len(data)} bytes"
        )
    call.viewed[at] = name, (data := data[first:last])  # So `out` may overlap the rest.
    if offsets.size == 1:
        return Spans(data.reshape(0, 0))
    return Spans(call.read(data), offsets - first)
