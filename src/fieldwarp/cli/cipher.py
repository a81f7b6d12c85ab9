"""`fieldwarp encrypt` and `fieldwarp decrypt`."""

import re
from collections.abc import Callable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from fieldwarp._io.inputs import input_label, open_input, require_one_pipe
from fieldwarp._io.keys import read_secret
from fieldwarp._io.outputs import open_output
from fieldwarp.cli.options import Device, Force
from fieldwarp.cli.progress import byte_progress

_PIECE = 8 << 20


class Mode(StrEnum):
    ECB = "ecb"
    CTR = "ctr"


Source = Annotated[str, typer.Argument(metavar="IN", help="A file, or - for standard input.")]
Target = Annotated[str, typer.Option("-o", metavar="OUT", help="A file, or - for standard output.")]
KeyFile = Annotated[
    str, typer.Option("--key", metavar="KEY", help="A file with 16, 24 or 32 bytes in hexadecimal.")
]
ModeOption = Annotated[
    Mode,
    typer.Option(
        "--mode",
        help="Neither mode is authenticated: a changed file goes unnoticed. ecb also shows which"
        " blocks are equal.",
    ),
]
Iv = Annotated[
    str | None,
    typer.Option(
        "--iv",
        metavar="HEX",
        help="For ctr, the first counter block: 32 hexadecimal digits. It is not stored in the"
        " file. Never encrypt twice with one key and IV.",
    ),
]


def encrypt(
    source: Source,
    output: Target,
    key: KeyFile,
    mode: ModeOption,
    iv: Iv = None,
    device: Device = "auto",
    force: Force = False,
) -> None:
    """Encrypt a file with AES, as 'openssl enc -K -iv' does."""
    _convert(source, output, key, mode, iv, device, force, decrypting=False)


def decrypt(
    source: Source,
    output: Target,
    key: KeyFile,
    mode: ModeOption,
    iv: Iv = None,
    device: Device = "auto",
    force: Force = False,
) -> None:
    """Decrypt a file from 'encrypt' or from 'openssl enc -K -iv'."""
    _convert(source, output, key, mode, iv, device, force, decrypting=True)


def _convert(
    source: str,
    output: str,
    key_file: str,
    mode: Mode,
    iv: str | None,
    device: str,
    force: bool,
    *,
    decrypting: bool,
) -> None:
    from fieldwarp._io import raw_modes

    require_one_pipe(source, key_file)
    counter = _counter(mode, iv)
    key = _aes_key(key_file)
    if _is_file(output) and _is_file(key_file) and Path(output).samefile(key_file):
        raise ValueError(f"{output}: the output would replace the key file")
    size = Path(source).stat().st_size if _is_file(source) else None
    with (
        open_input(source) as stream,
        open_output(output, force=force, binary=True) as target,
        byte_progress("decrypting" if decrypting else "encrypting", size) as advance,
    ):
        pieces = _pieces(stream, advance)
        if counter is not None:
            results = raw_modes.ctr(key, counter, pieces, device)
        elif decrypting:
            results = raw_modes.ecb_decrypt(key, pieces, device)
        else:
            results = raw_modes.ecb_encrypt(key, pieces, device)
        for result in results:
            target.write(result)


def _counter(mode: Mode, iv: str | None) -> bytes | None:
    if mode is Mode.ECB:
        if iv is not None:
            raise ValueError("--mode ecb takes no --iv")
        return None
    if iv is None:
        raise ValueError("--mode ctr needs --iv, the first counter block as 32 hexadecimal digits")
    if not re.fullmatch(r"[0-9a-fA-F]*", iv):
        raise ValueError("--iv must be hexadecimal digits alone, without 0x or spaces")
    if len(iv) != 32:
        raise ValueError(f"--iv must be 32 hexadecimal digits, which is 16 bytes, not {len(iv)}")
    return bytes.fromhex(iv)


def _aes_key(name: str) -> bytes:
    key = read_secret(name)
    if len(key) not in (16, 24, 32):
        raise ValueError(
            f"{input_label(name)}: an AES key must be 16, 24 or 32 bytes, not {len(key)}"
        )
    return key


def _is_file(name: str) -> bool:
    return name != "-" and Path(name).is_file()


def _pieces(stream: BinaryIO, advance: Callable[[int], None]) -> Iterator[bytes]:
    while (piece := stream.read(_PIECE)) != b"":
        if piece is None:
            raise ValueError("the input is a non-blocking pipe; pass it through 'cat' first")
        yield piece
        advance(len(piece))
