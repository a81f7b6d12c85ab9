"""Operators that read their seeds at each run, and keep nothing. They wait for no GPU."""

from typing import Any

from fieldwarp._backends.protocols import Array, Device
from fieldwarp._backends.protocols.curve import SIZE, Form
from fieldwarp._backends.protocols.spans import Spans
from fieldwarp._calls import Call, operands
from fieldwarp._calls.items import items
from fieldwarp._calls.operands import Held, locate_batch
from fieldwarp._calls.operators import operator
from fieldwarp.ed25519._operations import SIGN, SIGNING_KEYS, base_multiples, location_to_sign
from fieldwarp.ed25519._pairs import starts_with_pair


def require_no_pair(seeds: Array, device: Device) -> None:
    if len(seeds) > 1 and starts_with_pair(seeds, device, Form.SEED_TO_POINT):
        raise ValueError("the first 64 bytes are a seed and its public key; use from_key_pairs")


def _seeds(call: Call, value: Any, name: str) -> Spans:
    require_no_pair((seeds := items(call, value, name, SIZE)).data, call.device)
    return seeds


_PUBLIC_KEYS = base_multiples("seeds", operands.Form(_seeds))


@operator("ed25519_public_keys", _PUBLIC_KEYS, secret="seeds")
def public_keys_of(seeds: Any, device: str | None) -> Any:
    return _PUBLIC_KEYS.call((seeds,), None, device, (Form.SEED_TO_POINT,))


@operator("ed25519_sign_with_seeds", SIGN, leading=("messages", "keys"), secret="keys")
def sign_with_seeds(keys: Any, messages: Any, out: Any = None, device: str | None = None) -> Any:
    with call_to_sign(keys, messages) as call:
        seeds = _seeds(call, keys, "seeds")
        rows = Spans(call.wiped(call.device.empty((len(seeds), 3 * SIZE))))
        SIGNING_KEYS.compute(call, [rows], [seeds], device, ())
        return sign_with_rows(call, rows, messages, out, device)


def call_to_sign(keys: Any, messages: Any) -> Call:
    return Call(location_to_sign(messages, Held(None, locate_batch(keys, "keys"))))


def sign_with_rows(call: Call, rows: Spans, messages: Any, out: Any, device: str | None) -> Any:
    return SIGN.call(
        (messages, Held(rows.data, call.location)), out, device, (True, out is not None)
    )
