"""The checks that the modes share."""

import operator
from typing import Any, NamedTuple

import numpy as np

from fieldwarp._arrays import locate
from fieldwarp._arrays.aliasing import overlap
from fieldwarp._backends import CPU, choose_device
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.aes import BLOCK
from fieldwarp._backends.protocols.spans import Spans
from fieldwarp._calls import Call, host_bytes
from fieldwarp._calls.operands import Form, is_batch, locate_batch, short_strings, single_bytes
from fieldwarp._calls.operators import is_in_a_program

_KEY_SIZES = (16, 24, 32)
_ON_THE_HOST = bytes, bytearray, np.ndarray, list, tuple


def checked_key(key: Any) -> bytes:
    raw = key if type(key) is bytes else host_bytes(key, "the key")
    if len(raw) not in _KEY_SIZES:
        raise _no_key(len(raw))
    return raw


def _no_key(size: int) -> ValueError:
    return ValueError(f"an AES key must be 16, 24 or 32 bytes, not {size}")


def checked_block(value: Any, name: str) -> bytes:
    block = value if type(value) is bytes else host_bytes(value, name)
    if len(block) != BLOCK:
        raise _no_block(len(block), name)
    return block


def _no_block(size: int, name: str) -> ValueError:
    return ValueError(f"{name} must be {BLOCK} bytes, not {size}")


def not_negative(value: int, name: str) -> int:
    if (value := operator.index(value)) < 0:
        raise ValueError(f"{name} must not be negative, but is {value}")
    return value


def key_rows(call: Call, value: Any, name: str) -> Spans:
    """Adopt a batch of keys, which must all have one size."""
    keys = short_strings(call, value, name)
    shortest, longest = keys.size_range()
    if shortest != longest:
        raise ValueError(f"the keys of a batch must be of one size, not {shortest} to {longest}")
    if (count := len(keys)) and shortest not in _KEY_SIZES:
        raise _no_key(shortest)
    return Spans(keys.data.reshape(count, shortest))


# In a compiled program or a CUDA graph, a key that is on the data's GPU is read there. Nothing then
# waits for the card, and a graph holds the key's address. A plain call is quicker with a download.


class OnCard(NamedTuple):
    """One key for a whole batch, as an array on the GPU that is to use it."""

    array: Any


def are_on_the_card(device: str | None, data: Any, key: Any, *others: Any) -> bool:
    """Return whether the key is to be read on the GPU that `device` means, which holds them all."""
    if isinstance(key, _ON_THE_HOST) or not is_in_a_program():
        return False
    if (location := locate(key, "the key")).device is CPU:
        return False
    return (
        all(locate_batch(each, "an operand") == location for each in (data, *others))
        and choose_device(device, holder=location.device) is location.device
    )


def for_a_batch(key: Any, data: Any, device: str | None) -> Any:
    """Return one key as `bytes` or `OnCard`, and a batch of keys as it is."""
    if is_batch(key):
        return key
    return OnCard(key) if are_on_the_card(device, data, key) else checked_key(key)


def small_array(call: Call, value: Any, name: str) -> Array:
    """Adopt a key or a block. `out` may overlap it, since it is read before anything is written."""
    array = call.read(single_bytes(call.view(value, name), name))
    call.viewed.pop()
    return array


def key_array(call: Call, value: Any, name: str) -> Array:
    if (key := small_array(call, value, name)).size not in _KEY_SIZES:
        raise _no_key(key.size)
    return key


def _block_array(call: Call, value: Any, name: str) -> Array:
    if (block := small_array(call, value, name)).size != BLOCK:
        raise _no_block(block.size, name)
    return block


def apart_from(out: Array, block: Array, call: Call) -> Array:
    """Return a counter or an IV that writing to `out` does not change."""
    return block.copy() if overlap(out, block, call.device) else block


KEY_ARRAY, BLOCK_ARRAY = Form(key_array), Form(_block_array)
