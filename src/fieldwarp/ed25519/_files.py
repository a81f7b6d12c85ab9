"""Key files: PKCS#8 and SubjectPublicKeyInfo, and those of OpenSSH, Solana and Tor.

No message quotes them.
"""

import base64
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat
from nacl.bindings import crypto_scalarmult_ed25519_base_noclamp

from fieldwarp._backends.protocols.curve import SIZE
from fieldwarp._files.keys import LONGEST_FILE, existing_key_file
from fieldwarp._files.outputs import prepare
from fieldwarp._files.paths import FilePath
from fieldwarp._files.reading import text_of
from fieldwarp._untraced import untraced
from fieldwarp.ed25519._seeds import clamped, expanded

#: A password, or a function that is asked for it if a key proves to have one.
Password = bytes | Callable[[], bytes] | None
_UNREADABLE = (ValueError, TypeError, NotImplementedError, UnsupportedAlgorithm)
_FORMATS = {
    "pkcs8": (PrivateFormat.PKCS8, Encoding.PEM, PublicFormat.SubjectPublicKeyInfo),
    "openssh": (PrivateFormat.OpenSSH, Encoding.OpenSSH, PublicFormat.OpenSSH),
}
TOR_SECRET = b"== ed25519v1-secret: type0 ==\0\0\0"
TOR_PUBLIC = b"== ed25519v1-public: type0 ==\0\0\0"
_BYTE = rb"\s*+(?>25[0-5]|2[0-4][0-9]|1?[0-9]{1,2})\s*+"
_SOLANA = re.compile(rb"\[(?:%s,){63}%s\]\s*" % (_BYTE, _BYTE))
_QUOTED = rb'"(?:\\.|[^"\\\n])*+"'
# In allowed_signers and authorized_keys, names and options may stand before the key.
_SSH_LINE = re.compile(
    rb'^(?!#)((?:(?:%s|[^\s"])++[ \t]++){0,2}?)((?:ssh|ecdsa|sk)-\S++\s++AAAA\S+)' % _QUOTED, re.M
)
_SSH_LIMIT = re.compile(rb"cert-authority|@revoked|valid-(?:after|before)|expiry-time", re.I)


class _LockedError(ValueError):
    """A private key has a password, and none was given."""


def write_pair(name: str, seed: bytes, format: str, password: bytes | None, replace: bool) -> None:
    """Write the private key to `name`, and the public one beside it. Both appear, or neither."""
    if Path(name).is_char_device() or Path(name).is_fifo() or name == "/dev/stdout":
        raise ValueError(f"{name}: a pair is two files, and this is not a file")
    private, public = encoded_pair(seed, format, password)
    with (
        prepare(name, replace=replace, private=True) as first,
        prepare(f"{name}.pub", replace=replace) as second,
    ):
        first.write(private)
        second.write(public)
        first.sync()
        second.publish()
        first.publish()


def encoded_pair(seed: bytes, format: str, password: bytes | None = None) -> tuple[bytes, bytes]:
    """Return the contents of the private and of the public file."""
    _require_bytes(password)
    if format not in _FORMATS:
        raise ValueError(f"unknown format {format!r}; use 'pkcs8' or 'openssh'")
    private_format, *public_format = _FORMATS[format]
    encryption = (
        serialization.NoEncryption()
        if password is None
        else serialization.BestAvailableEncryption(password)
    )
    key = Ed25519PrivateKey.from_private_bytes(seed)
    private = key.private_bytes(Encoding.PEM, private_format, encryption)
    public = key.public_key().public_bytes(*public_format)  # type: ignore[arg-type]
    return private, public.rstrip() + b"\n"


def _require_bytes(password: object) -> None:
    if not isinstance(password, bytes | None):
        raise TypeError(f"the password must be bytes, not {type(password).__name__}")


def load_secret(path: FilePath, password: Password) -> bytes:
    """Return the seed in a private key file, or the 64 bytes of an expanded key."""
    with _content_at(path, "the signing key") as content:
        if callable(password):
            with suppress(_LockedError):
                return _secret_in(content, None)
            password = password()
        _require_bytes(password)
        return _secret_in(content, password)


@untraced
def load_public_key(path: FilePath) -> bytes:
    """Return the 32 bytes of the key in a PEM, DER or Tor file, or on an OpenSSH line.

    The line may be one of `authorized_keys` or `allowed_signers`.

    >>> (keys := fw.ed25519.PrivateKeys.generate(1)).save("id")
    >>> fw.ed25519.load_public_key("id.pub") == keys.public_keys().tobytes()
    True
    """
    with _content_at(path, "the public key") as content:
        return _public_key_in(content)


def is_private_half(content: bytes, public_key: bytes, *, if_locked: bool = False) -> bool:
    """Return whether a file's content is the private key of this public one.

    `if_locked` is the answer for a private key that cannot be read without its password.
    """
    try:
        scalar = expanded(_secret_in(content, None))[:SIZE]
    except ValueError as error:
        return if_locked and isinstance(error, _LockedError)
    return bool(crypto_scalarmult_ed25519_base_noclamp(scalar) == public_key)


def is_public_half(content: bytes, public_key: bytes) -> bool:
    with suppress(ValueError):
        return _public_key_in(content) == public_key
    return False


@contextmanager
def _content_at(path: FilePath, role: str) -> Iterator[bytes]:
    """Yield what a key file holds, and name the file in any ValueError."""
    with existing_key_file(path, role).open("rb") as file:
        content = file.read(LONGEST_FILE + 1)
    if len(content) > LONGEST_FILE:
        raise ValueError(f"{path}: too large for a key file")
    try:
        yield content
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _secret_in(content: bytes, password: bytes | None) -> bytes:
    if content.startswith(TOR_SECRET):
        secret = content.removeprefix(TOR_SECRET)
        if len(secret) != 2 * SIZE or not secret.startswith(clamped(secret[:SIZE])):
            raise ValueError("this key of Tor's is damaged: not a clamped scalar and a prefix")
        return secret
    if _is_der(content):
        return _seed_by(serialization.load_der_private_key, content, password)
    text = _tidied(content)
    if _SOLANA.fullmatch(text):
        pair = bytes(map(int, re.findall(rb"[0-9]+", text)))
        return _paired(pair[:SIZE], pair[SIZE:])
    if len(re.findall(rb"-----BEGIN [A-Z ]*PRIVATE KEY-----", text)) != 1:
        if text.startswith(b"["):
            raise ValueError("not a Solana key, which is a list of 64 integers from 0 to 255")
        raise ValueError("not one private key in PKCS#8, or as OpenSSH, Solana or Tor write it")
    if ssh := re.search(rb"BEGIN OPENSSH PRIVATE KEY-----(.*?)-----", text, re.S):
        seed = _seed_by(serialization.load_ssh_private_key, text, password)
        return _paired(seed, base64.b64decode(ssh[1]))
    return _seed_by(serialization.load_pem_private_key, text, password)


def _seed_by(load: Callable[..., Any], data: bytes, password: bytes | None) -> bytes:
    try:
        # An RSA key is refused below, and checking its primes first could take minutes.
        key = load(data, password, unsafe_skip_rsa_key_validation=True)
    except _UNREADABLE as error:
        if isinstance(error, TypeError) and not password:
            raise _LockedError("the key has a password, and none was given") from None
        if isinstance(error, ValueError) and password:
            raise ValueError(f"{_unreadable(error)}; the password may be wrong") from None
        raise ValueError(_unreadable(error)) from None
    if not isinstance(key, Ed25519PrivateKey):
        raise ValueError(f"not an Ed25519 key, but {type(key).__name__}")
    return key.private_bytes_raw()


def _paired(seed: bytes, beside: bytes) -> bytes:
    """Return the seed, if its public key is among the bytes that the file has beside it."""
    if Ed25519PrivateKey.from_private_bytes(seed).public_key().public_bytes_raw() not in beside:
        raise ValueError("the public key in the file is not that of its seed")
    return seed


def _public_key_in(content: bytes) -> bytes:
    if content.startswith(TOR_PUBLIC) and len(content) == len(TOR_PUBLIC) + SIZE:
        return content[-SIZE:]
    text = _tidied(content)
    is_private_der = _is_der(content) and content[2:4] == b"\x02\x01"  # It has a version.
    is_private = is_private_der or content.startswith(TOR_SECRET) or _SOLANA.fullmatch(text)
    if is_private or b"PRIVATE KEY-----" in text:
        raise ValueError("a private key, where a public one is wanted")
    if _is_der(content):
        return _public_key_by(serialization.load_der_public_key, content)
    lines = _SSH_LINE.findall(text)
    if (count := len(lines) + text.count(b"-----BEGIN PUBLIC KEY")) != 1:
        remedy = f", but {count}; put each in a file of its own" * (count > 1)
        raise ValueError(f"not one public key in PEM, DER, OpenSSH's or Tor's format{remedy}")
    if not lines:
        return _public_key_by(serialization.load_pem_public_key, text)
    before, key = lines[0]
    if limit := _SSH_LIMIT.search(re.sub(_QUOTED, b"", before)):
        raise ValueError(
            f"the key is marked {limit[0].decode()}, which cannot be honoured here;"
            " remove that mark to trust the key itself, at all times"
        )
    if b"-cert-" in key.split()[0]:
        raise ValueError(
            "an OpenSSH certificate, whose authority and dates cannot be honoured here;"
            " give the plain key, as KEY.pub for KEY-cert.pub, to trust that at all times"
        )
    if key.startswith(b"sk-"):
        raise ValueError("not a plain Ed25519 key")
    return _public_key_by(serialization.load_ssh_public_key, key)


def _public_key_by(load: Callable[[bytes], Any], data: bytes) -> bytes:
    try:
        key = load(data)
    except _UNREADABLE as error:
        raise ValueError(_unreadable(error)) from None
    if not isinstance(key, Ed25519PublicKey):
        raise ValueError("not a plain Ed25519 key")
    return key.public_bytes_raw()


def _is_der(content: bytes) -> bool:
    """Return whether this is a sequence with the tag of an algorithm's name, which text lacks."""
    return content.startswith(b"\x30") and b"\x06" in content[:16]


def _tidied(content: bytes) -> bytes:
    """Return the text without indentation and blank lines."""
    return "\n".join(filter(None, map(str.strip, text_of(content).split("\n")))).encode() + b"\n"


def _unreadable(error: Exception) -> str:
    """Return the library's message, up to anything that it quotes from the file."""
    cause = re.split(r"\. |:? b['\"]", str(error))[0].rstrip(".")
    return f"the key cannot be read: {cause}"
