"""CBC, on one stream or on a batch of them."""

import math
from functools import partial
from typing import Any

import numpy as np

from fieldwarp._backends import CPU, costs
from fieldwarp._backends.protocols import Array, HostBytes, Transfer
from fieldwarp._backends.protocols.aes import BLOCK
from fieldwarp._backends.protocols.spans import Keys, Spans
from fieldwarp._calls import Call, Cost, Operation, Work
from fieldwarp._calls.operands import MESSAGE, Form, batch, is_batch, require_count, short_strings
from fieldwarp._calls.operators import operator
from fieldwarp._calls.results import EachTransformed, Transformed, size_of
from fieldwarp._calls.sharing import by_messages
from fieldwarp.aes._arguments import (
    BLOCK_ARRAY,
    KEY_ARRAY,
    OnCard,
    apart_from,
    are_on_the_card,
    checked_block,
    checked_key,
    for_a_batch,
    key_array,
    key_rows,
)
from fieldwarp.aes._raw_operations import on_card

# A stream on the host is decrypted in parts from this size on, at multiples of the second.
_LONG, _PART = 1 << 20, 64 << 10
# The most of one stream that a GPU encrypts at a time.
_MOST_ON_CARD = 256 << 20


def batch_keys(call: Call, value: Any, name: str) -> Keys:
    """Adopt what `for_a_batch` returns."""
    if type(value) is bytes:
        return value
    if type(value) is OnCard:
        return Spans(key_array(call, value.array, "the key")[None])
    require_count(keys := key_rows(call, value, "keys"), "keys", len(call.inputs[0]))
    return keys


def _require_blocks(size: int, holder: str) -> None:
    if size % BLOCK:
        raise ValueError(f"CBC takes whole {BLOCK}-byte blocks, but {holder} has {size} bytes")


def _check_batch(data: Spans, keys: Keys, ivs: Spans, _: bool) -> None:
    if isinstance(sizes := data.sizes, int):
        _require_blocks(sizes, "each stream" if len(data) > 1 else "the data")
    else:
        index = int((sizes % BLOCK).argmax())
        _require_blocks(int(sizes[index]), f"stream {index}")
    require_count(ivs, "iv", len(data))
    if wrong := len(ivs) and set(ivs.size_range()) - {BLOCK}:
        raise ValueError(f"each IV must be {BLOCK} bytes, not {wrong.pop()}")


def _divide_batch(call: Call, work: Work) -> None:
    (out,), (data, keys, ivs), (decrypt,) = work.outputs, work.inputs, work.options

    def alone(index: int) -> None:
        key = keys if isinstance(keys, bytes) else keys.item(index).tobytes()
        _in_parts(call, out.item(index), data.item(index), key, ivs.item(index), decrypt)

    long = _LONG if decrypt else math.inf if call.worker is CPU else _MOST_ON_CARD
    by_messages(call, work, long, alone)


def _divide_one(call: Call, work: Work) -> None:
    """Divide one stream as a batch of one."""
    (out,), (data,), (key, iv, decrypt) = work.outputs, work.inputs, work.options
    outputs, inputs = [Spans(out[None])], [Spans(data[None]), key, Spans.of_bytes(iv)]
    kernel = _BATCH[decrypt].run_kernel
    _divide_batch(call, Work(kernel, outputs, inputs, (decrypt,), work.cost, work.seconds))


def _in_parts(
    call: Call, out: HostBytes, data: HostBytes, key: bytes, iv: HostBytes, decrypt: bool
) -> None:
    """Convert one stream on the host. Each part's IV is the cipher text just before it."""

    def run(part: slice, link: HostBytes, transfer: Transfer, _: object = None) -> None:
        target, source = transfer.receive(out[None, part]), transfer.send(data[None, part])
        call.worker.aes.cbc(
            Spans(target), Spans(source), key, Spans(transfer.send(link[None])), decrypt
        )

    if decrypt:
        # They are copied first, since in place one part overwrites the next one's.
        links = np.vstack([iv, data.reshape(-1, BLOCK)[_PART // BLOCK - 1 :: _PART // BLOCK]])
        call.run(
            lambda transfer, part: run(part, links[part.start // _PART], transfer),
            data.size,
            multiple=_PART,
            seconds=data.size * costs.AES_BYTE,
        )
        return
    for start in range(0, data.size, _MOST_ON_CARD):
        link = out[start - BLOCK : start] if start else iv
        call.run(partial(run, slice(start, start + _MOST_ON_CARD), link), 1, multiple=1, seconds=0)


def _check_one(data: Array, *_: Any) -> None:
    _require_blocks(size_of(data), "the data")


def _one_on_card(call: Call, out: Array, data: Array, key: Array, iv: Array, decrypt: bool) -> None:
    call.worker.aes.cbc_one(out, data, key, apart_from(out, iv, call), decrypt)


_ONE_ON_CARD = on_card({"the key": KEY_ARRAY, "the IV": BLOCK_ARRAY}, _one_on_card, _check_one)
# Each has the operation that encrypts, and then the one that decrypts.
_COSTS = Cost(costs.CBC_ENCRYPTION_BYTE, is_serial=True), Cost(costs.AES_BYTE)
_ONE = [
    Operation(
        {"data": MESSAGE},
        Transformed(),
        cost,
        "aes.cbc_one",
        _check_one,
        _divide_one,
    )
    for cost in _COSTS
]
_BATCH = [
    Operation(
        {"data": Form(batch), "key": Form(batch_keys), "iv": Form(short_strings)},
        EachTransformed(),
        cost,
        "aes.cbc",
        _check_batch,
        _divide_batch,
    )
    for cost in _COSTS
]


@operator("aes_cbc_encrypt", _ONE[False], secret="key")
def cbc_encrypt(key: Any, iv: Any, data: Any, *, out: Any = None, device: str | None = None) -> Any:
    """Encrypt whole 16-byte blocks, each chained to the one before. There is no padding.

    With a batch of IVs, `data` is a batch of as many streams, and `key` may be a batch too. Only
    different streams can be encrypted in parallel. An IV must be unpredictable.

    >>> key, iv = os.urandom(16), os.urandom(16)
    >>> fw.aes.cbc_decrypt(key, iv, fw.aes.cbc_encrypt(key, iv, b"one whole block."))
    b'one whole block.'
    """
    return _cbc(key, iv, data, out, device, decrypt=False)


@operator("aes_cbc_decrypt", _ONE[True], secret="key")
def cbc_decrypt(key: Any, iv: Any, data: Any, *, out: Any = None, device: str | None = None) -> Any:
    """Undo `cbc_encrypt`. All blocks are decrypted in parallel."""
    return _cbc(key, iv, data, out, device, decrypt=True)


def _cbc(key: Any, iv: Any, data: Any, out: Any, device: str | None, *, decrypt: bool) -> Any:
    if is_batch(iv):
        return _BATCH[decrypt].call(
            (data, for_a_batch(key, data, device), iv), out, device, (decrypt,)
        )
    if isinstance(data, list | tuple) or is_batch(key):
        raise ValueError("a batch of streams or keys needs an IV for each, in a list or in rows")
    if type(key) is not bytes and are_on_the_card(device, data, key, iv):
        return _ONE_ON_CARD.call((data, key, iv), out, None, (decrypt,))
    options = checked_key(key), checked_block(iv, "the IV"), decrypt
    return _ONE[decrypt].call((data,), out, device, options)
