"""Checking and converting the keys, paths and codes that callers give."""

import os
import re
from collections.abc import Sequence
from typing import Any

from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from fieldwarp import ed25519
from fieldwarp._calls import host_bytes
from fieldwarp._files import keys
from fieldwarp._files.keys import read_secret
from fieldwarp._files.paths import FilePath
from fieldwarp._files.urls import Place, StorageOptions, Url, place_of
from fieldwarp.ed25519._files import is_private_half, is_public_half
from fieldwarp.erasure import ReedSolomon

Paths = FilePath | Url | Sequence[FilePath | Url]


def paths_in(path: Paths, storage_options: StorageOptions = None) -> list[Place]:
    """Return one path or URL, or several, as a list, which is never empty."""
    given = [path] if isinstance(path, str | os.PathLike | Url) else path
    paths = [place_of(each, storage_options) for each in given]
    if not paths:
        raise ValueError("there must be at least one path")
    return paths


def public_keys(signer: Any) -> list[bytes]:
    """Return the public keys that the caller trusts, of which there is at least one."""
    given = signer if isinstance(signer, list | tuple | set | frozenset) else [signer]
    if not given:
        raise ValueError("the list of signers is empty, so no set could be trusted")
    return list(dict.fromkeys(map(public_key, given)))


def public_key(signer: Any) -> bytes:
    """Return a public key as 32 bytes, from a buffer, an array, a file or cryptography's object."""
    if isinstance(signer, str | os.PathLike):
        return ed25519.load_public_key(signer)
    if hasattr(signer, "public_bytes"):
        try:
            signer = signer.public_bytes(Encoding.Raw, PublicFormat.Raw)
        except ValueError:
            raise ValueError(f"a signer's key is Ed25519's, not {type(signer).__name__}") from None
    return _of_32_bytes(signer, "the signer's public key")


def secret_key(key: Any) -> bytes | None:
    """Return the secret key as 32 bytes, or None if there is none."""
    if isinstance(key, str | os.PathLike):
        key = read_secret(os.fspath(key))
    return None if key is None else _of_32_bytes(key, "the key of a sealed set")


def sealing_key(key: Any, encrypt: bool) -> Any:
    """Return the `key` argument of a writer, which must say so if it means to leave it out."""
    if encrypt and key is None:
        raise ValueError(
            "there is no key to encrypt with; give one, or sign without encrypting by --no-encrypt"
            " or encrypt=False"
        )
    if not encrypt and key is not None:
        raise ValueError("a key does not go with --no-encrypt or encrypt=False")
    return key


def require_other_than_keys(
    target: Any, key: bytes | None, signer: bytes, *, signing: bool = True
) -> None:
    """Refuse an output that holds the secret key, or either half of the signer's pair."""
    keys.require_other_than_key(target, key)
    keys.require_other_than_key(target, signer)
    content = keys.content_of(path := keys.small_file_at(target))
    if is_public_half(content, signer) or is_private_half(content, signer, if_locked=signing):
        raise keys.replacing_a_key(path)


def is_a_secret(content: bytes, key: bytes | None, signer: bytes) -> bool:
    """Return whether a file with this content is the secret key, or the signer's private key."""
    if len(content) > keys.LONGEST_SECRET_FILE and b"PRIVATE KEY-----" not in content:
        return False
    return keys.is_key(content, key) or is_private_half(content, signer)


def _of_32_bytes(value: Any, name: str) -> bytes:
    raw = host_bytes(value, name)
    if len(raw) != 32:
        raise ValueError(f"{name} must be 32 bytes, not {len(raw)}")
    return raw


def code_of(shards: str | tuple[int, int]) -> ReedSolomon:
    """Return the code that "10+4" or (10, 4) stands for."""
    if isinstance(shards, tuple | list) and len(shards) == 2:
        return ReedSolomon(*shards)
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*\+\s*([0-9]{1,9})\s*", str(shards))
    if not match:
        raise ValueError(f"shards must be data + parity, such as 10+4, not {shards!r}")
    return ReedSolomon(int(match[1]), int(match[2]))


def set_id_of(text: str | None) -> bytes | None:
    """Return the bytes of a set id that is given in hexadecimal, or None for None."""
    if text is not None and not re.fullmatch(r"[0-9a-fA-F]{32}", text.strip()):
        raise ValueError(f"a set id is 32 hexadecimal digits, not {text!r}")
    return None if text is None else bytes.fromhex(text)
