"""The signature of a manifest: making it with a key or a key service, and checking it."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from nacl.exceptions import BadSignatureError
from nacl.signing import VerifyKey

from fieldwarp import ed25519
from fieldwarp._calls import host_bytes
from fieldwarp._files.paths import FilePath
from fieldwarp.sealed import _arguments
from fieldwarp.sealed._format import SIGNATURE, SIGNATURE_LABEL


class KeyService(Protocol):
    """The two methods of cryptography's `Ed25519PrivateKey` that signing needs."""

    def sign(self, data: bytes, /) -> bytes: ...

    def public_key(self) -> Any: ...


class SigningKey:
    """A caller's signing key, of any kind."""

    def __init__(self, key: "AnySigningKey") -> None:
        self._sign: Callable[[bytes], Any]
        self.public: bytes
        if isinstance(key, str | os.PathLike):
            key = ed25519.PrivateKeys.load(key)
        if isinstance(key, SigningKey):
            self._sign, self.public = key._sign, key.public
        elif isinstance(key, ed25519.PrivateKeys):
            if len(key) != 1:
                raise ValueError(f"signing_key must hold one key, not {len(key)}")
            self._sign = partial(key.sign, device="cpu")
            self.public = _arguments.public_key(key.public_keys())
        elif all(callable(getattr(key, name, None)) for name in ("sign", "public_key")):
            self._sign, self.public = key.sign, _arguments.public_key(key.public_key())
        else:
            raise TypeError(
                "signing_key must be PrivateKeys or a path, or have the methods sign and"
                f" public_key, not {type(key).__name__}"
            )

    def sign(self, manifest: bytes) -> bytes:
        """Return the signature. It is checked, since a wrong one would lose the set in silence."""
        signature = host_bytes(self._sign(SIGNATURE_LABEL + manifest), "the signature")
        if len(signature) != SIGNATURE or not is_signed(self.public, manifest, signature):
            raise ValueError(
                "the signing key gave a signature that its public key does not verify; it must be"
                " plain Ed25519's, of the whole message"
            )
        return signature


AnySigningKey = ed25519.PrivateKeys | FilePath | KeyService | SigningKey


def is_signed(signer: bytes, manifest: bytes, signature: bytes) -> bool:
    """Return whether the signature is valid.

    libsodium applies the same strict rule as `fw.ed25519`, whose tables do not pay for one check.
    """
    try:
        VerifyKey(signer).verify(SIGNATURE_LABEL + manifest, signature)
    except BadSignatureError:
        return False
    return True
