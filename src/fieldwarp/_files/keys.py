"""Key files: the format of secret keys, and checks that keep an output from replacing a key.

No error message repeats a key, the content of a key file, or an argument that may be a key.
"""

import base64
import os
import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any

from fieldwarp._files.outputs import Output
from fieldwarp._files.paths import FilePath, path_of, status_of
from fieldwarp._files.reading import input_label, open_input, text_of

LONGEST_FILE = 64 << 10
LONGEST_SECRET_FILE = 4096
SECRET_SIZES = (16, 24, 32, 64)
_HEXADECIMAL = re.compile("[0-9a-fA-F]+")
# These match text in UTF-8 and in UTF-16. Sixteen random bytes do so about once in a million times.
_TYPED = re.compile(r"[\t\n\r -~\xa0-\ufffc\U00010000-\U0001ffff]+")
_LATIN = re.compile(r"[\t -~\xa0-\u024f]+")
# This finds the banner of another kind of file, such as Tor's public key, which has 64 bytes.
_BANNER = re.compile(rb"[ -~]{20}")


def existing_key_file(path: FilePath, role: str, secret: str = "key") -> Path:
    """Return the path, or raise an OSError that does not quote it: it may be the key itself."""
    try:
        os.lstat(path)
    except OSError as error:
        code, cause = error.errno, error.strerror
    else:
        return Path(path)
    # Outside the handler, the first error does not become the context of this one.
    raise OSError(code, f"{role} must be the path of a file, never the {secret} itself: {cause}")


def small_file_at(target: Any) -> Path | None:
    """Return a path to the file that an output would replace or extend, if it could hold a key."""
    target = target.stream if isinstance(target, Output) else target
    status = status_of(target)
    if not (status and stat.S_ISREG(status.st_mode) and 0 < status.st_size <= LONGEST_FILE):
        return None
    return Path(target) if isinstance(target, str | os.PathLike) else path_of(target.fileno())


def content_of(path: Path | None) -> bytes:
    """Return what a small file holds, or nothing if it cannot be read."""
    with suppress(OSError):
        return path.read_bytes() if path else b""
    return b""


def require_other_than_key(target: Any, key: bytes | None) -> None:
    """Refuse an output that holds this key, by whatever way the key reached the caller."""
    if is_key(content_of(path := small_file_at(target)), key):
        raise replacing_a_key(path)


def is_key(content: bytes, key: bytes | None) -> bool:
    """Return whether a file's content is this key, in any form that `read_secret` takes."""
    if key is None or len(content) > LONGEST_SECRET_FILE:
        return False
    with suppress(ValueError):
        return content == key or _decode_secret(content) == key
    return False


def replacing_a_key(path: Path | None) -> ValueError:
    return ValueError(f"{path}: the output would replace the key file")


def encode_secret(key: bytes) -> bytes:
    """Return the content of a secret key file, which is one line of hexadecimal digits."""
    return f"{key.hex()}\n".encode()


def read_secret(name: str) -> bytes:
    """Return the key in a secret key file. The name "-" stands for standard input."""
    content = _read_small(name, "the key", "key")
    try:
        return _decode_secret(content)
    except ValueError as error:
        raise ValueError(f"{input_label(name)}: {error}") from None


def read_password(name: str) -> bytes:
    """Return the first line of a file, in UTF-8. The name "-" stands for standard input."""
    return text_of(_read_small(name, "--password-file", "password")).partition("\n")[0].encode()


def _read_small(name: str, role: str, secret: str) -> bytes:
    if name != "-":
        existing_key_file(name, role, secret)
    with open_input(name) as source:
        content = source.read(LONGEST_SECRET_FILE + 1)
    if len(content) > LONGEST_SECRET_FILE:
        raise ValueError(f"{input_label(name)}: too large, and so not a {secret} file")
    return content


def _decode_secret(content: bytes) -> bytes:
    lines = [line.strip() for line in text_of(content).strip().split("\n")]
    word, may_be_raw = "".join(lines), len(content) in SECRET_SIZES
    key = _spelled_by(word)
    if lines[1:] and len(first := _spelled_by(lines[0])) in SECRET_SIZES:
        readings = f"one key of {len(key)} bytes, or one" if key else "a key"
        raise ValueError(
            f"this may be {readings} of {len(first)} bytes with more below it;"
            " put the key alone, on one line"
        )
    if _HEXADECIMAL.fullmatch(word):
        if len(word) % 2:
            raise ValueError(f"the key has an odd number of hexadecimal digits, {len(word)}")
        return key
    if key and may_be_raw and word.encode() == content and "=" not in word:
        raise ValueError(
            f"this may be {len(key)} bytes in base64, or {len(content)} raw bytes; end it with a"
            " line break for the first, or convert it with 'xxd -p' for the second"
        )
    if key:
        return key
    if not may_be_raw:
        raise ValueError(
            "not a key file, which holds 16, 24, 32 or 64 bytes as bare hexadecimal digits, in"
            " base64 or raw; 'fieldwarp keygen secret' makes one"
        )
    is_typed = _TYPED.fullmatch(content.decode(errors="replace")) or _LATIN.fullmatch(word)
    if is_typed or _BANNER.search(content):
        raise ValueError(
            f"this may be {len(content)} raw bytes, or text such as a password or a mistyped key;"
            " if these very bytes are the key, convert it with 'xxd -p'"
        )
    return content


def _spelled_by(word: str) -> bytes:
    """Return the bytes that a word spells in hexadecimal, or else a key in base64, or nothing."""
    if _HEXADECIMAL.fullmatch(word):
        return b"" if len(word) % 2 else bytes.fromhex(word)
    # With a slip or two, the 32 hexadecimal digits of a short key would pass for base64.
    if len(word) == 32 and len(_HEXADECIMAL.sub("", word)) <= 2:
        return b""
    digits = word.rstrip("=").replace("-", "+").replace("_", "/")
    with suppress(ValueError):
        key = base64.b64decode(digits + "==")
        if len(key) in SECRET_SIZES and base64.b64encode(key).decode().rstrip("=") == digits:
            return key
    return b""
