"""What a tracer gets for the methods of `AESGCM`, and the operators behind them."""

from collections.abc import Callable
from typing import Any

from fieldwarp._backends.streams import refuse_recording
from fieldwarp._calls import Operation
from fieldwarp._calls.operators import Operator, held_secret, own_copy, show_to_the_compiler
from fieldwarp.aes._gcm import AESGCM, Decrypted
from fieldwarp.aes._gcm_operations import DECRYPT_BATCH, DECRYPT_ONE, ENCRYPT_BATCH, ENCRYPT_ONE

show_to_the_compiler(AESGCM, lambda gcm: gcm._array_on(gcm._home))


def _with(key: Any) -> AESGCM:
    """Return the object for one run of an operator, whose key is that or what makes one."""
    if isinstance(key, AESGCM):
        return key
    gcm = object.__new__(AESGCM)
    gcm._leave_unread(key)
    return gcm


def _encrypt(
    key: Any,
    nonce: Any,
    data: Any,
    associated_data: Any,
    out: Any = None,
    device: str | None = None,
) -> Any:
    refuse_recording("nonce")
    return _with(key).encrypt(nonce, data, associated_data, out=out, device=device)


def _decrypt(
    key: Any,
    nonce: Any,
    data: Any,
    associated_data: Any,
    out: Any = None,
    device: str | None = None,
) -> Any:
    return _with(key).decrypt(nonce, data, associated_data, out=out, device=device)


def _encrypt_batch(
    key: Any,
    nonces: Any,
    messages: Any,
    associated_data: Any,
    out: Any = None,
    device: str | None = None,
) -> Any:
    return _with(key).encrypt_batch(nonces, messages, associated_data, out=out, device=device)


def _decrypt_batch(
    key: Any,
    nonces: Any,
    messages: Any,
    associated_data: Any,
    out: Any = None,
    device: str | None = None,
) -> Any:
    return _with(key).decrypt_batch(nonces, messages, associated_data, out=out, device=device)


def _counterpart(
    function: Callable[..., Any], operation: Operation, **traits: Any
) -> Callable[..., Any]:
    """Declare an operator, and return a method that calls it with the object's key."""
    operator = Operator.of(
        f"aes_gcm{function.__name__}", function, operation, secret="key", **traits
    )

    def method(gcm: AESGCM, *operands: Any, **options: Any) -> Any:
        key = held_secret(gcm) if gcm._given is None else gcm._given
        result = operator.trace(key, *operands, **options)
        return Decrypted(*result) if type(result) is tuple else result

    return method


COUNTERPARTS = {
    AESGCM.__init__: lambda gcm, key: gcm._leave_unread(own_copy(key, "the key")),
    AESGCM.encrypt: _counterpart(_encrypt, ENCRYPT_ONE, nonce="nonce", is_captured=False),
    AESGCM.decrypt: _counterpart(_decrypt, DECRYPT_ONE, is_a_check=True, is_captured=False),
    AESGCM.encrypt_batch: _counterpart(
        _encrypt_batch, ENCRYPT_BATCH, nonce="nonces", is_captured=False
    ),
    AESGCM.decrypt_batch: _counterpart(_decrypt_batch, DECRYPT_BATCH),
}
