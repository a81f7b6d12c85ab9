"""The operations of ECB, CTR and XTS, with a key on the host or on the data's GPU."""

from functools import partial
from typing import Any

from fieldwarp._backends import costs
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.aes import BLOCK
from fieldwarp._calls import Call, Cost, Operation
from fieldwarp._calls.operands import MESSAGE, Form
from fieldwarp._calls.results import Transformed, size_of
from fieldwarp._calls.sharing import by_bytes
from fieldwarp.aes._arguments import BLOCK_ARRAY, KEY_ARRAY, apart_from, small_array

_RESULT, _COST = Transformed(), Cost(costs.AES_BYTE)


def xts_key(key: Any) -> Any:
    if len(key) not in (32, 64):
        raise ValueError(f"an XTS key must be 32 or 64 bytes, not {len(key)}")
    return key


def _check_ecb(data: Array, *_: Any) -> None:
    if (size := size_of(data)) % BLOCK:
        raise ValueError(f"ECB takes whole {BLOCK}-byte blocks, but the data has {size} bytes")


def _check_xts(data: Array, _: bytes, size: int, first: int, __: bool) -> None:
    if 0 < (rest := size_of(data) % size) < BLOCK:
        raise ValueError(f"XTS needs {BLOCK} bytes in each sector, but the last has {rest}")
    if first + (size_of(data) - 1) // size >= 2**128:
        raise ValueError("the sectors' numbers must stay below 2^128")


# Each kernel's last argument is how many bytes of the data come before its part.


def _ecb(call: Call, out: Array, data: Array, key: bytes, decrypt: bool, _: int = 0) -> None:
    call.worker.aes.ecb(out, data, key, decrypt)


def add_keystream(
    call: Call, out: Array, data: Array | None, key: bytes, first: int, offset: int, start: int = 0
) -> None:
    """Add the stream from counter `first`, `offset` bytes into it. Without data, write it."""
    blocks, skip = divmod(offset + start, BLOCK)
    call.worker.aes.ctr(out, data, key, (first + blocks) % 2**128, skip)


def _xts(
    call: Call,
    out: Array,
    data: Array,
    key: bytes,
    size: int,
    first: int,
    decrypt: bool,
    start: int = 0,
) -> None:
    call.worker.aes.xts(out, data, key, first + start // size, size, decrypt)


_mode = partial(Operation, {"data": MESSAGE}, _RESULT, _COST)
ECB = _mode(_ecb, _check_ecb, partial(by_bytes, unit=BLOCK))
CTR = _mode(add_keystream, None, partial(by_bytes, unit=BLOCK))
XTS = _mode(_xts, _check_xts, lambda call, work: by_bytes(call, work, unit=work.options[1]))


def _ctr_on_card(
    call: Call, out: Array, data: Array, key: Array, first: Array, offset: int
) -> None:
    aes: Any = call.worker.aes
    aes.ctr_of_arrays(out, data, key, apart_from(out, first, call), offset)


def on_card(others: dict[str, Form], kernel: Any, check: Any = None) -> Operation:
    """Return a mode whose key and other operands lie on the GPU of its data."""
    return Operation({"data": MESSAGE, **others}, _RESULT, _COST, kernel, check)


ECB_ON_CARD = on_card({"the key": KEY_ARRAY}, _ecb, _check_ecb)
CTR_ON_CARD = on_card({"the key": KEY_ARRAY, "the counter": BLOCK_ARRAY}, _ctr_on_card)
XTS_ON_CARD = on_card(
    {"the key": Form(lambda *given: xts_key(small_array(*given)))}, _xts, _check_xts
)
