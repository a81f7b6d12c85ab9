"""What a tracer gets for signing and for `verify_each`."""

from collections.abc import Callable
from typing import Any

from fieldwarp._backends.protocols.curve import SIZE
from fieldwarp._calls.items import items
from fieldwarp._calls.operators import (
    Operator,
    held_secret,
    in_library,
    own_copy,
    show_to_the_compiler,
)
from fieldwarp.ed25519._from_seeds import call_to_sign, sign_with_rows
from fieldwarp.ed25519._keys import PrivateKeys, UnreadKeys
from fieldwarp.ed25519._operations import SIGN
from fieldwarp.ed25519._verify import VERIFY_EACH, verify_each

show_to_the_compiler(PrivateKeys, lambda keys: keys._signing.rows)


def _sign(keys: Any, messages: Any, out: Any = None, device: str | None = None) -> Any:
    """Sign with what `held_secret` gives."""
    if isinstance(keys, PrivateKeys):
        return keys.sign(messages, out=out, device=device)
    with call_to_sign(keys, messages) as call:
        return sign_with_rows(call, items(call, keys, "keys", 3 * SIZE), messages, out, device)


_SIGN = Operator.of("ed25519_sign", _sign, SIGN, leading=("messages", "keys"), secret="keys")
_VERIFY = Operator.of(
    "ed25519_verify_each",
    verify_each,
    VERIFY_EACH,
    leading=("signatures", "messages", "public_keys"),
)


def _traced_from_seeds(_: type, seeds: Any, *, device: str | None) -> PrivateKeys:
    return UnreadKeys.of(own_copy(seeds, "seeds"), device)


def _traced_public_keys(keys: PrivateKeys) -> Any:
    return in_library(
        held_secret(keys)[:, 2 * SIZE :].clone().view(keys._shape), keys._location.library
    )


def _traced_sign(keys: PrivateKeys, messages: Any, *, out: Any, device: str | None) -> Any:
    return _SIGN.trace(held_secret(keys), messages, out, device or keys._device)


COUNTERPARTS: dict[Any, Callable[..., Any]] = {
    vars(PrivateKeys)["from_seeds"].__func__: _traced_from_seeds,
    PrivateKeys.public_keys: _traced_public_keys,
    PrivateKeys.sign: _traced_sign,
    verify_each: _VERIFY.trace,
}
