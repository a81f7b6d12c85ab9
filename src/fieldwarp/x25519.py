"""X25519 in batches (RFC 7748), in constant time.

Secrets and public keys are batches of 32-byte items, as in `fieldwarp.ed25519`. A secret is any 32
random bytes, and is clamped here. One secret or one peer may serve all.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fieldwarp._arrays import Call
from fieldwarp._arrays.batches import Batch
from fieldwarp._arrays.items import (
    common_count,
    failures,
    home_of,
    run_items,
    shape_like,
    view_items,
)
from fieldwarp._backends.cpu.curve import SECONDS_PER_LADDER
from fieldwarp._backends.curve import SIZE, Curve, Form
from fieldwarp._backends.protocols import Array
from fieldwarp.ed25519._keys import base_multiples

__all__ = ["Exchanged", "ZeroResult", "exchange", "exchange_each", "public_keys"]


class ZeroResult(ValueError):
    """`indices` is a NumPy array of the exchanges whose peer has small order."""

    def __init__(self, indices: NDArray[np.intp]) -> None:
        super().__init__(indices)
        self.indices = indices

    def __str__(self) -> str:
        more = f"; it is the first of {self.indices.size}" if self.indices.size > 1 else ""
        return f"exchange {self.indices[0]} gives all zeros, which is no secret{more}"


class Exchanged(NamedTuple):
    shared: Any
    #: A boolean array: false where the result is all zeros.
    valid: Any


def public_keys(secrets: Any, *, out: Any = None, device: str | None = None) -> Any:
    return base_multiples(secrets, "secret", Form.SECRET_TO_X25519, out, device)


def exchange(secrets: Any, peers: Any, *, out: Any = None, device: str | None = None) -> Any:
    """The shared secret with each peer's public key. Hash it before use as a key.

    Raises `ZeroResult` if any is all zeros; `out` is filled even then.
    """
    with Call(home_of({"secrets": secrets, "peers": peers})) as call:
        shared, valid = _exchange(call, secrets, peers, out, device)
        if (wrong := failures(call, valid)).size:
            raise ZeroResult(wrong)
        return shared


def exchange_each(
    secrets: Any, peers: Any, *, out: Any = None, device: str | None = None
) -> Exchanged:
    """As `exchange`, with a verdict for each in place of the error."""
    with Call(home_of({"secrets": secrets, "peers": peers})) as call:
        shared, valid = _exchange(call, secrets, peers, out, device)
        return Exchanged(shared, call.home.kind.wrap(valid, call.home.device))


def _exchange(
    call: Call, secrets: Any, peers: Any, out: Any, device: str | None
) -> tuple[Any, Array]:
    own, theirs = (
        view_items(call, secrets, "secret", SIZE),
        view_items(call, peers, "peer key", SIZE),
    )
    count = common_count({"secrets": own, "peers": theirs})
    shape = shape_like(*((secrets, own) if own.length == count else (peers, theirs)), SIZE)
    target = call.result(shape, out)
    if call.in_place and own.length != count:
        raise ValueError("out overlaps the one secret that all exchanges need")
    run_items(call, Curve.exchange, Batch(target, count), [own, theirs], device, SECONDS_PER_LADDER)
    shared = call.finish()
    rows = target if target.flags.c_contiguous else call.wiped(target.copy())
    return shared, call.wiped(rows.reshape(count, SIZE).max(axis=1)) != 0
