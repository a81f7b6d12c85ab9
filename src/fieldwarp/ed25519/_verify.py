"""Verification, with a verdict for each signature."""

import math
from collections.abc import Sequence
from typing import Any, Literal, get_args

from cryptography import exceptions

from fieldwarp._arrays import Location
from fieldwarp._backends import costs
from fieldwarp._backends.protocols import Shape
from fieldwarp._backends.protocols.curve import SIZE
from fieldwarp._backends.protocols.spans import Spans
from fieldwarp._calls import Call, Cost, Operation, operands
from fieldwarp._calls.items import is_no_batch, items, items_of, location_of
from fieldwarp._calls.results import (
    ItemsError,
    Outline,
    Result,
    as_booleans,
    common_count,
    failures,
    outline_in_bytes,
)
from fieldwarp._untraced import traceable, untraced

Rule = Literal["strict", "zip215"]
_RULES = get_args(Rule)
# These stand in for items of the wrong length. Both rules refuse them, whatever the rest is: no
# point of the curve has y = 2, and this S is above the group's order.
_NO_KEY, _NO_SIGNATURE = (2).to_bytes(SIZE, "little"), b"\xff" * (2 * SIZE)


class InvalidSignature(ItemsError, exceptions.InvalidSignature):
    """Some signatures are not valid. `indices` is a NumPy array of their numbers.

    >>> keys = fw.ed25519.PrivateKeys.generate(1)
    >>> try:
    ...     fw.ed25519.verify(keys.public_keys(), keys.sign([b"a", b"b"]), [b"a", b"c"])
    ... except fw.ed25519.InvalidSignature as error:
    ...     print(error.indices)
    [1]
    """

    _message = "signature {} is not valid"


@untraced
def verify(
    public_keys: Any,
    signatures: Any,
    messages: Any,
    *,
    rule: Rule = "strict",
    device: str | None = None,
) -> None:
    """Raise `InvalidSignature` unless all are valid. `verify_each` describes the rules.

    A key or a signature of the wrong length is a ValueError that names it.

    >>> keys = fw.ed25519.PrivateKeys.generate(1)
    >>> fw.ed25519.verify(keys.public_keys(), keys.sign(b"text"), b"text")
    """
    require_valid(VERIFY.call((messages, signatures, public_keys), None, device, (rule,)))


@traceable
def verify_each(
    public_keys: Any,
    signatures: Any,
    messages: Any,
    *,
    rule: Rule = "strict",
    device: str | None = None,
) -> Any:
    """Return a boolean for each signature, which depends on neither the device nor the others.

    "strict" is libsodium's rule, which refuses non-canonical and small-order points. "zip215"
    allows both and multiplies by the cofactor, as some consensus protocols require. A key or a
    signature of the wrong length makes its own entry false.

    >>> keys = fw.ed25519.PrivateKeys.generate(1)
    >>> fw.ed25519.verify_each(keys.public_keys(), [bytes(keys.sign(b"text")), b"short"], b"text")
    array([ True, False])
    """
    return VERIFY_EACH.call((messages, signatures, public_keys), None, device, (rule,))


def require_valid(verdicts: Any) -> None:
    if (wrong := failures(verdicts)).size:
        raise InvalidSignature(wrong)


def location_to_verify(messages: Any, signatures: Any, keys: Any) -> Location:
    return location_of({"signatures": signatures, "messages": messages, "public_keys": keys})


def _any_signatures(call: Call, value: Any, name: str) -> Spans:
    # Beside one message, flat input that cannot be cut into items is one item of the wrong length.
    is_one = len(call.inputs[0]) == 1 and is_no_batch(value, name, 2 * SIZE)
    return items(call, value, name, 2 * SIZE, _NO_SIGNATURE, is_one)


def _any_keys(call: Call, value: Any, name: str) -> Spans:
    is_one = len(call.inputs[1]) == 1 and not operands.is_batch(value)
    return items(call, value, name, SIZE, _NO_KEY, is_one)


def _check(*arguments: Any) -> None:
    if (rule := arguments[-1]) not in _RULES:
        raise ValueError(f"unknown rule {rule!r}; use 'strict' or 'zip215'")


class _Verdicts(Result):
    """A boolean for each signature."""

    convert = staticmethod(as_booleans)

    def shape(self, inputs: Sequence[Spans], count: int, *_: Any) -> Shape | None:
        return (count, 1) if len(inputs[1].data) == count else None

    def outlines(self, *operands: Any) -> list[Outline]:
        if type(signatures := operands[1]) is bytes:
            count = 1 if len(signatures) % (2 * SIZE) else max(len(signatures) // (2 * SIZE), 1)
        elif type(signatures) in (list, tuple):
            count = len(signatures)
        else:
            count = math.prod(outline_in_bytes(signatures)[:-1])
        return [Outline((count,), "bool")]

    def allocate(self, call: Call, *_: Any) -> Sequence[Spans]:
        count, (messages, signatures, keys) = common_count(call), map(len, call.inputs)
        # Otherwise an empty signature, or an empty list of keys, would pass without a check.
        if signatures != count or count < messages:
            raise ValueError(
                "each message needs a signature and a key, but the counts are"
                f" public keys: {keys}, signatures: {signatures}, messages: {messages}"
            )
        return [Spans(call.device.empty((count, 1)))]

    def finish(self, call: Call, _: Any, outputs: Sequence[Spans]) -> Any:
        return call.location.library.wrap(self.convert(outputs[0].data), call.device)


def _verify(call: Call, out: Spans, messages: Spans, signed: Spans, keys: Spans, rule: str) -> None:
    call.worker.curve.verify(out, keys, signed, messages, rule == "zip215")


#: The first refuses an item of the wrong length, and the second gives it a false verdict.
VERIFY, VERIFY_EACH = (
    Operation(
        {"messages": operands.MESSAGES, "signatures": signatures, "public keys": keys},
        _Verdicts(),
        Cost(costs.SHA512_BYTE, costs.OTHER_POINT, is_serial=True),
        _verify,
        _check,
        locate=location_to_verify,
    )
    for signatures, keys in (
        (items_of(2 * SIZE), items_of(SIZE)),
        (
            items_of(2 * SIZE)._replace(adopt=_any_signatures),
            items_of(SIZE)._replace(adopt=_any_keys),
        ),
    )
)
