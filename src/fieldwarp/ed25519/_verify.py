"""Verification, with a verdict for each signature."""

from typing import Any, Literal, get_args

import numpy as np
from cryptography import exceptions
from numpy.typing import NDArray

from fieldwarp._arrays import Call
from fieldwarp._arrays.batches import Batch
from fieldwarp._arrays.items import (
    common_count,
    failures,
    home_of,
    run_items,
    view_items,
    view_messages,
)
from fieldwarp._arrays.plain import plain_items
from fieldwarp._backends.cpu.curve import SECONDS_PER_LADDER
from fieldwarp._backends.curve import SIZE, Curve
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.spans import Spans

Rule = Literal["strict", "zip215"]
_RULES = get_args(Rule)


class InvalidSignature(exceptions.InvalidSignature):
    """`indices` is a NumPy array of the signatures that are not valid."""

    def __init__(self, indices: NDArray[np.intp]) -> None:
        super().__init__(indices)
        self.indices = indices

    def __str__(self) -> str:
        more = f"; it is the first of {self.indices.size}" if self.indices.size > 1 else ""
        return f"signature {self.indices[0]} is not valid{more}"


def verify(
    public_keys: Any,
    signatures: Any,
    messages: Any,
    *,
    rule: Rule = "strict",
    device: str | None = None,
) -> None:
    """Raise `InvalidSignature` unless all are valid. See `verify_each`."""
    verdicts = _plain_verdicts(public_keys, signatures, messages, rule, device)
    if isinstance(verdicts, np.ndarray):
        wrong = (~verdicts).nonzero()[0]
    else:
        with _call(public_keys, signatures, messages) as call:
            if verdicts is None:
                verdicts = _verdicts(call, public_keys, signatures, messages, rule, device)
            wrong = failures(call, verdicts)
    if wrong.size:
        raise InvalidSignature(wrong)


def verify_each(
    public_keys: Any,
    signatures: Any,
    messages: Any,
    *,
    rule: Rule = "strict",
    device: str | None = None,
) -> Any:
    """A boolean array, whose entries depend neither on the device nor on the rest of the batch.

    "strict" is libsodium's rule, which refuses non-canonical and small-order points. "zip215"
    allows both and multiplies by the cofactor, as some consensus protocols require.
    """
    if (verdicts := _plain_verdicts(public_keys, signatures, messages, rule, device)) is not None:
        return verdicts
    with _call(public_keys, signatures, messages) as call:
        verdicts = _verdicts(call, public_keys, signatures, messages, rule, device)
        return call.home.kind.wrap(verdicts, call.home.device)


def _plain_verdicts(
    keys: Any, signatures: Any, messages: Any, rule: str, device: str | None
) -> Array | None:
    """For the calls that need no full frame."""
    operands = (keys, SIZE), (signatures, 2 * SIZE), (messages, None)
    if rule not in _RULES or not (plain := plain_items(operands, device, SECONDS_PER_LADDER)):
        return None
    home, count, (key_rows, signature_rows, texts) = plain
    if len(signature_rows.data) != count:
        return None
    with home.activate():
        verdicts = home.empty((count,), np.bool_)
        out = Spans(verdicts.reshape(count, 1))
        home.curve.verify(out, key_rows, signature_rows, texts, zip215=rule == "zip215")
    return verdicts


def _call(keys: Any, signatures: Any, messages: Any) -> Call:
    return Call(home_of({"signatures": signatures, "messages": messages, "public_keys": keys}))


def _checked(
    call: Call, keys: Any, signatures: Any, messages: Any, rule: str
) -> tuple[int, list[Batch]]:
    """The number of verdicts, and the three operands."""
    if rule not in _RULES:
        raise ValueError(f"unknown rule {rule!r}; use 'strict' or 'zip215'")
    inputs = {
        "public keys": view_items(call, keys, "public key", SIZE),
        "signatures": view_items(call, signatures, "signature", 2 * SIZE),
        "messages": view_messages(call, messages),
    }
    count, given = common_count(inputs), inputs["signatures"].length
    # Otherwise an empty signature, or an empty list of keys, would pass without a check.
    if given != count or count < inputs["messages"].length:
        counts = ", ".join(f"{name}: {batch.length}" for name, batch in inputs.items())
        raise ValueError(f"each message needs a signature and a key, but the counts are {counts}")
    return count, [*inputs.values()]


def _verdicts(
    call: Call, keys: Any, signatures: Any, messages: Any, rule: str, device: str | None
) -> Array:
    count, inputs = _checked(call, keys, signatures, messages, rule)
    verdicts = call.own_result((count,))

    def kernel(curve: Curve, out: Spans, keys: Spans, signatures: Spans, messages: Spans) -> None:
        curve.verify(out, keys, signatures, messages, zip215=rule == "zip215")

    run_items(call, kernel, Batch(verdicts, count), inputs, device, SECONDS_PER_LADDER)
    call.finish()
    return verdicts.view(np.bool_)
