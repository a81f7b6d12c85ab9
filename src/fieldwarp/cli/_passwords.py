"""Opening a signing key that has a password, which comes from a file or from the terminal."""

import getpass
import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import fieldwarp as fw
from fieldwarp._files.keys import read_password
from fieldwarp._files.paths import status_of
from fieldwarp._files.trees import lies_within
from fieldwarp._files.urls import is_url
from fieldwarp.cli._endings import printable

if TYPE_CHECKING:
    from fieldwarp.ed25519 import PrivateKeys

PasswordFile = Annotated[
    str | None,
    typer.Option(
        "--password-file",
        metavar="FILE",
        help="A file whose first line is the signing key's password. Else the terminal asks.",
    ),
]


def opened_key(path: str, password_file: str | None) -> "PrivateKeys":
    """Return the signing key. Only one that has a password makes the terminal ask."""
    password = None if password_file is None else read_password(password_file)
    return fw.ed25519.PrivateKeys.load(
        path, password=lambda: _asked(path) if password is None else password, device="cpu"
    )


def require_outside(sources: list[str], signing_key: str, password_file: str | None) -> None:
    """Refuse a folder that holds these files. The library cannot tell them by their content."""
    folders = [
        Path(x) for x in sources if x not in ("", "-") and not is_url(x) and Path(x).is_dir()
    ]
    for role, name in ("a key", signing_key), ("the password of the key", password_file):
        if name and status_of(name) and any(lies_within(Path(name), x) for x in folders):
            raise ValueError(f"{name}: {role} that seals the folder lies in it; move it out")


def require_other_than_password(outputs: list[str], password_file: str | None) -> None:
    if password_file and (own := status_of(password_file)):
        for name in outputs:
            if (status := status_of(name)) and os.path.samestat(status, own):
                raise ValueError(f"{name}: the output would replace the password file")


def _asked(path: str) -> bytes:
    # Without a terminal, getpass would warn, and take a line of the data on standard input.
    with warnings.catch_warnings(action="error", category=getpass.GetPassWarning):
        try:
            return getpass.getpass(f"Password for {printable(path)}: ").encode()
        except (getpass.GetPassWarning, EOFError, UnicodeError):
            raise ValueError(
                "the key has a password; type it on a terminal, or give --password-file"
            ) from None
