"""Key files: the format of secret keys, and checks that keep an output from replacing a key.

No error message repeats a key, the content of a key file, or an argument that may be a key.
"""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import Any

from fieldwarp._files.outputs import Output
from fieldwarp._files.paths import FilePath, path_of, status_of
from fieldwarp._files.reading import input_label, open_input

LONGEST_FILE = 64 << 10
_LONGEST_SECRET_FILE = 4096


def existing_key_file(path: FilePath, role: str) -> Path:
    """Return the path, or raise an OSError that does not quote it: it may be the key itself."""
    try:
        os.lstat(path)
    except OSError as error:
        code, cause = error.errno, error.strerror
    else:
        return Path(path)
    # Outside the handler, the first error does not become the context of this one.
    raise OSError(code, f"{role} must be the path of a file, never the key itself: {cause}")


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
    """Return whether a file's content is this key, as it is or in hexadecimal digits."""
    digits = content.decode("utf-8-sig", errors="replace").strip().lower()
    return key is not None and (content == key or digits == key.hex())


def replacing_a_key(path: Path | None) -> ValueError:
    return ValueError(f"{path}: the output would replace the key file")


def encode_secret(key: bytes) -> bytes:
    """Return the content of a secret key file, which is one line of hexadecimal digits."""
    return f"{key.hex()}\n".encode()


def read_secret(name: str) -> bytes:
    """Return the key in a secret key file. The name "-" stands for standard input."""
    if name != "-":
        existing_key_file(name, "the key")
    with open_input(name) as source:
        content = source.read(_LONGEST_SECRET_FILE + 1)
    digits = content.decode("utf-8-sig", errors="replace").strip()
    if len(content) > _LONGEST_SECRET_FILE or not re.fullmatch(r"[0-9a-fA-F]+", digits):
        raise ValueError(
            f"{input_label(name)}: not a key file, which is one line of hexadecimal digits in"
            " ASCII or UTF-8; 'fieldwarp keygen secret' makes one"
        )
    if len(digits) % 2:
        raise ValueError(
            f"{input_label(name)}: the key has an odd number of hexadecimal digits, {len(digits)}"
        )
    return bytes.fromhex(digits)
