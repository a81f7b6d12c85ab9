"""The class for GCM. _gcm_operations.py declares what it runs."""

import operator
import os
from typing import Any, NamedTuple

from cryptography.exceptions import InvalidTag

from fieldwarp._arrays import Secret
from fieldwarp._backends.streams import refuse_recording
from fieldwarp._calls import Call, host_bytes
from fieldwarp._calls.operands import Held, is_batch, is_listed, locate_batch
from fieldwarp._calls.results import size_of
from fieldwarp._untraced import untraced
from fieldwarp.aes import _nonces
from fieldwarp.aes._arguments import checked_key, key_rows
from fieldwarp.aes._gcm_operations import DECRYPT_BATCH, DECRYPT_ONE, ENCRYPT_BATCH, ENCRYPT_ONE

_USUAL_NONCE = 12
_encrypt, _decrypt = ENCRYPT_ONE.call, DECRYPT_ONE.call


class Decrypted(NamedTuple):
    """The result of `AESGCM.decrypt_batch`.

    >>> gcm = fw.aes.AESGCM(bytes(16))
    >>> gcm.decrypt_batch([bytes(12)], [b"not a cipher text"])
    Decrypted(messages=[None], valid=array([False]))
    """

    #: A message that is not valid is None in a list, its cipher text in place, and else zeros.
    messages: Any
    #: A boolean array.
    valid: Any


class AESGCM(Secret):
    """Authenticated encryption, with the calls of `cryptography`'s class of this name.

    `key` is 16, 24 or 32 bytes; or, for batches with a key for each message, a batch of keys, which
    is copied. A 16-byte tag follows each cipher text. A nonce is 8 to 128 bytes, best 12, and must
    never serve two messages under one key. Within a batch, that is checked.

    >>> gcm, nonce = fw.aes.AESGCM(fw.aes.AESGCM.generate_key(256)), os.urandom(12)
    >>> gcm.decrypt(nonce, gcm.encrypt(nonce, b"secret", b"header"), b"header")
    b'secret'
    """

    @untraced
    def __init__(self, key: Any) -> None:
        #: One key as `bytes`, or a `Held` row for each.
        self._keys: Any
        #: A nonce of this size needs no further check. With a batch of keys, every one does.
        self._unchecked_size = -1
        if not is_batch(key):
            self._keys, self._unchecked_size = checked_key(key), _USUAL_NONCE
            return
        with Call(locate_batch(key, "keys")) as call:
            self._keys = Held(key_rows(call, key, "keys").data.copy(), call.location)
            self._wipe_when_collected(self._keys.rows, call.device)
            call.device.synchronize()  # A call on any stream may follow.

    @staticmethod
    @untraced
    def generate_key(bit_length: int) -> bytes:
        """Return a key of 128, 192 or 256 bits, from the operating system's generator."""
        if operator.index(bit_length) not in (128, 192, 256):
            raise ValueError(f"bit_length must be 128, 192 or 256, not {bit_length}")
        refuse_recording("key")
        return os.urandom(bit_length // 8)

    @untraced
    def encrypt(
        self,
        nonce: Any,
        data: Any,
        associated_data: Any = None,
        *,
        out: Any = None,
        device: str | None = None,
    ) -> Any:
        """Return the cipher text and its tag, flat. `out` is 16 bytes longer than `data`."""
        if type(nonce) is not bytes or len(nonce) != self._unchecked_size:
            nonce = self._checked(nonce)
        operands = data, b"" if associated_data is None else associated_data
        return _encrypt(operands, out, device, (self._keys, nonce, False))

    @untraced
    def decrypt(
        self,
        nonce: Any,
        data: Any,
        associated_data: Any = None,
        *,
        out: Any = None,
        device: str | None = None,
    ) -> Any:
        """Undo `encrypt`, or raise `InvalidTag`. Then `out` is zeros, or in place as it was."""
        if type(nonce) is not bytes or len(nonce) != self._unchecked_size:
            nonce = self._checked(nonce)
        operands = data, b"" if associated_data is None else associated_data
        result = _decrypt(operands, out, device, (self._keys, nonce, True))
        if result is None:
            raise InvalidTag(
                "the tag is wrong: the key, the nonce, the associated data or the message differs"
            )
        return result

    def encrypt_into(self, nonce: Any, data: Any, associated_data: Any, buf: Any) -> int:
        """Encrypt with `out=buf`, as `cryptography` spells it, and return the number of bytes."""
        return size_of(self.encrypt(nonce, data, associated_data, out=buf))

    def decrypt_into(self, nonce: Any, data: Any, associated_data: Any, buf: Any) -> int:
        """Decrypt with `out=buf`, as `cryptography` spells it, and return the number of bytes."""
        return size_of(self.decrypt(nonce, data, associated_data, out=buf))

    @untraced
    def encrypt_batch(
        self,
        nonces: Any,
        messages: Any,
        associated_data: Any = None,
        *,
        out: Any = None,
        device: str | None = None,
    ) -> Any:
        """Encrypt each message, and return the results in the form that the messages came in.

        `nonces` is a batch. So is `associated_data`, or it is the same flat bytes for all. A nonce
        that comes twice under one key raises ValueError before anything is written.

        >>> gcm, nonces = fw.aes.AESGCM(bytes(16)), [os.urandom(12), os.urandom(12)]
        >>> gcm.decrypt_batch(nonces, gcm.encrypt_batch(nonces, [b"one", b"three"])).messages
        [b'one', b'three']
        """
        refuse_recording("nonces")
        return ENCRYPT_BATCH.call((messages, self._keys, nonces, associated_data), out, device, ())

    @untraced
    def decrypt_batch(
        self,
        nonces: Any,
        messages: Any,
        associated_data: Any = None,
        *,
        out: Any = None,
        device: str | None = None,
    ) -> Decrypted:
        """Undo `encrypt_batch`. A wrong tag raises nothing, so read `valid` before `messages`.

        In a list or a `Ragged`, a nonce of an impossible length makes just its message invalid.
        """
        operands = messages, self._keys, nonces, associated_data
        results, valid = DECRYPT_BATCH.call(operands, out, device, ())
        if is_listed(messages):
            results = [text if ok else None for text, ok in zip(results, valid, strict=True)]
        return Decrypted(results, valid)

    def _checked(self, nonce: Any) -> bytes:
        """Return the nonce of a single message, which needs a single key."""
        if type(self._keys) is not bytes:
            raise ValueError("this AESGCM has a batch of keys; use encrypt_batch or decrypt_batch")
        if is_batch(nonce):
            raise ValueError("a batch of nonces goes to encrypt_batch or decrypt_batch")
        if len(raw := host_bytes(nonce, "the nonce")) not in _nonces.SIZES:
            raise _nonces.wrong_size(len(raw))
        return raw
