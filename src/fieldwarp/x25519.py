"""X25519 in batches (RFC 7748), in constant time.

Secrets and public keys are batches of 32-byte items, as in `fieldwarp.ed25519`. A secret is any 32
random bytes, and is clamped here. One secret or one peer may serve all.
"""

import hmac
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fieldwarp._backends import costs
from fieldwarp._backends.protocols.curve import SIZE, Form
from fieldwarp._backends.protocols.spans import Spans
from fieldwarp._calls import Call, Cost, Operation, operands
from fieldwarp._calls.items import is_no_batch, items, items_of, location_of, refuse_flat_text
from fieldwarp._calls.results import ItemsError, Rows, failures
from fieldwarp._untraced import untraced
from fieldwarp.ed25519._operations import base_multiples
from fieldwarp.ed25519._pairs import starts_with_pair

__all__ = ["Exchanged", "ZeroResult", "exchange", "exchange_each", "public_keys"]

# This point has small order, and stands in for a peer of the wrong length.
_NO_PEER = _ZEROS = bytes(SIZE)


class ZeroResult(ItemsError, ValueError):
    """Some peers have small order. `indices` is a NumPy array of their exchanges' numbers.

    >>> fw.x25519.exchange(os.urandom(32), bytes(32))
    Traceback (most recent call last):
    fieldwarp.x25519.ZeroResult: exchange 0 gives all zeros, which is no secret
    """

    _message = "exchange {} gives all zeros, which is no secret"


class Exchanged(NamedTuple):
    """The result of `exchange_each`.

    >>> fw.x25519.exchange_each(os.urandom(32), [fw.x25519.public_keys(bytes(32)), b""]).valid
    array([ True, False])
    """

    shared: Any
    #: A boolean array: false where the result is all zeros, which is no secret.
    valid: Any


@untraced
def public_keys(secrets: Any, *, out: Any = None, device: str | None = None) -> Any:
    """Return the 32-byte public key of each secret, in the library and shape of the secrets.

    >>> fw.x25519.public_keys(np.zeros((5, 32), np.uint8)).shape
    (5, 32)
    """
    return _PUBLIC_KEYS.call((secrets,), out, device, (Form.SECRET_TO_X25519,))


@untraced
def exchange(secrets: Any, peers: Any, *, out: Any = None, device: str | None = None) -> Any:
    """Return the shared secret with each peer's public key. Hash it before use as a key.

    Raises `ZeroResult` if any is all zeros. The others are then wiped, in `out` too.

    >>> ours, theirs = os.urandom(32), os.urandom(32)
    >>> shared = fw.x25519.exchange(ours, fw.x25519.public_keys(theirs))
    >>> shared == fw.x25519.exchange(theirs, fw.x25519.public_keys(ours))
    True
    """
    is_one = type(secrets) is type(peers) is bytes and len(secrets) == len(peers) == SIZE
    if not is_one or out is not None:
        return _EXCHANGE.call((secrets, peers), out, device, ())
    shared = _EXCHANGE_ONE.call((secrets, peers), None, device, ())
    if hmac.compare_digest(shared, _ZEROS):
        raise ZeroResult(np.zeros(1, np.intp))
    return shared


@untraced
def exchange_each(
    secrets: Any, peers: Any, *, out: Any = None, device: str | None = None
) -> Exchanged:
    """Return what `exchange` does, with a verdict for each secret in place of the error.

    A peer's key of the wrong length gives zeros and a false verdict, as one of small order does.
    """
    return Exchanged(*_EXCHANGE_EACH.call((secrets, peers), out, device, ()))


def _secrets(call: Call, value: Any, name: str) -> Spans:
    own, forms = items(call, value, name, SIZE), (Form.SECRET_TO_X25519, Form.SEED_TO_POINT)
    if len(own) > 1 and starts_with_pair(own.data, call.device, *forms):
        raise ValueError("the first 64 bytes are a secret and its public key; pass only secrets")
    return own


def _peers(stand_in: bytes | None, call: Call, value: Any, name: str) -> Spans:
    # As an empty batch, a peer's empty key would give an empty secret and no error.
    is_one = len(call.inputs[0]) == 1 and is_no_batch(value, name, SIZE)
    theirs = items(call, value, name, SIZE, stand_in, is_one)
    if stand_in and len(theirs) > 1:
        refuse_flat_text(value, "peer key")
    return theirs


@dataclass(frozen=True)
class _SharedSecrets(Rows):
    """The secrets, with whether each is other than zeros; or if it `raises`, an error for zeros."""

    raises: bool = False

    def finish(self, call: Call, values: Sequence[Any], outputs: Sequence[Spans]) -> Any:
        valid = call.wiped(outputs[0].data.reshape(-1, SIZE).max(axis=1)) != 0
        if not self.raises:
            return call.finish(), call.location.library.wrap(valid, call.device)
        if (wrong := failures(valid)).size:
            raise ZeroResult(wrong)
        return call.finish()


def _exchange(call: Call, out: Spans, secrets: Spans, peers: Spans) -> None:
    call.withholds_result = True
    call.worker.curve.exchange(out, secrets, peers)


_COST = Cost(costs.SHA512_BYTE, costs.OTHER_POINT)
#: One exchange of `bytes` has no other result to wipe and no shape to keep, so it needs no Python.
_EXCHANGE_ONE = Operation(
    dict.fromkeys(("secrets", "peer keys"), items_of(SIZE)), Rows(SIZE), _COST, "curve.exchange"
)
_PUBLIC_KEYS = base_multiples("secrets", operands.Form(_secrets))
_EXCHANGE, _EXCHANGE_EACH = (
    Operation(
        {"secrets": operands.Form(_secrets), "peer keys": operands.Form(partial(_peers, stand_in))},
        _SharedSecrets(SIZE, replaces_items=True, raises=stand_in is None),
        _COST,
        _exchange,
        locate=lambda secrets, peers: location_of({"secrets": secrets, "peers": peers}),
    )
    for stand_in in (None, _NO_PEER)
)
