"""The class for GCM. _gcm_operations.py declares what it runs."""

import operator
import os
from typing import Any, NamedTuple

import numpy as np
from cryptography.exceptions import InvalidTag

from fieldwarp._arrays import Secret, enter, locate
from fieldwarp._arrays.secrets import is_in_a_graph
from fieldwarp._backends import CPU
from fieldwarp._backends.protocols import Array, Device
from fieldwarp._backends.streams import is_capturing, refuse_recording
from fieldwarp._calls import Call, host_bytes
from fieldwarp._calls.operands import Held, is_batch, is_listed, locate_batch
from fieldwarp._calls.results import size_of
from fieldwarp._untraced import traceable, untraced
from fieldwarp.aes import _nonces
from fieldwarp.aes._arguments import checked_key, for_a_batch, key_rows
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

    #: In a trace or a capture, the object only holds a copy of the caller's array, for each call to
    #: read. Then it has no `_keys`.
    _given: Any = None
    #: The device that a single key came from.
    _home: Device = CPU

    @traceable
    def __init__(self, key: Any) -> None:
        #: One key as `bytes`, or a `Held` row for each.
        self._keys: Any
        #: A nonce of this size needs no further check. With a batch of keys, every one does.
        self._unchecked_size = -1
        if is_in_a_graph(key):
            self._leave_unread(self._copy_in_graph(key))
            return
        if not is_batch(key):
            self._keys, self._unchecked_size = checked_key(key), _USUAL_NONCE
            if type(key) is not bytes:
                self._home = locate(key, "the key").device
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

    @traceable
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
            if is_in_a_graph(nonce):
                refuse_recording("nonce")
            nonce = self._checked(nonce)
        operands = data, b"" if associated_data is None else associated_data
        return _encrypt(operands, out, device, (self._keys, nonce, False))

    @traceable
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

    @traceable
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
        locate_batch(nonces, "nonces")  # If they are traced, this leads to the operator.
        refuse_recording("nonces")
        operands = messages, self._for_a_batch(messages, device), nonces, associated_data
        return ENCRYPT_BATCH.call(operands, out, device, ())

    @traceable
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
        operands = messages, self._for_a_batch(messages, device), nonces, associated_data
        results, valid = DECRYPT_BATCH.call(operands, out, device, ())
        if is_listed(messages):
            results = [text if ok else None for text, ok in zip(results, valid, strict=True)]
        return Decrypted(results, valid)

    def _leave_unread(self, key: Any) -> None:
        self._given, self._keys, self._unchecked_size = key, None, -1

    def _for_a_batch(self, messages: Any, device: str | None) -> Any:
        """Return the keys as the operations on batches take them."""
        if self._given is not None:
            return for_a_batch(self._given, messages, device)
        if not is_capturing():
            return self._keys
        self._outlive_graphs()
        if type(self._keys) is not bytes:
            return self._keys
        library, holder = location = locate_batch(messages, "messages")
        with enter(location):
            return for_a_batch(library.wrap(self._array_on(holder), holder), messages, device)

    def _array_on(self, device: Device) -> Array:
        """Return a single key as an array of that device, or else the rows where they are."""
        if type(self._keys) is not bytes:
            return self._keys.rows
        if device is CPU:
            return np.frombuffer(bytearray(self._keys), np.uint8)
        if device not in (copies := vars(self).setdefault("_copies", {})):
            with device.lasting():
                self._wipe_when_collected(copy := device.upload(self._array_on(CPU)), device)
            copies[device] = copy
        return copies[device]

    def _checked(self, nonce: Any) -> bytes:
        """Return the nonce of a single message, which needs a single key."""
        if self._given is not None and not is_batch(self._given):
            self._keys = checked_key(self._given)
        if type(self._keys) is not bytes:
            raise ValueError("this AESGCM has a batch of keys; use encrypt_batch or decrypt_batch")
        if is_batch(nonce):
            raise ValueError("a batch of nonces goes to encrypt_batch or decrypt_batch")
        if len(raw := host_bytes(nonce, "the nonce")) not in _nonces.SIZES:
            raise _nonces.wrong_size(len(raw))
        return raw
