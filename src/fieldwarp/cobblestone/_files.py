"""Messages in files and pipes, which are given as paths or as open binary files."""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

from fieldwarp._streams import Output, can_seek, create
from fieldwarp.cobblestone._buffers import decrypt_part
from fieldwarp.cobblestone._format import Range
from fieldwarp.cobblestone._streams import decrypted, encrypted

File = str | os.PathLike[str] | BinaryIO


def encrypt_file(
    key: Any,
    source: File,
    target: File,
    *,
    context: Any = b"",
    overwrite: bool = False,
    device: str | None = None,
) -> None:
    """Encrypt all that `source` gives, in about 16 MiB of memory.

    A path's file appears whole or not at all, and replaces one only with `overwrite`.
    """
    with _opened(source) as stream:
        _write(encrypted(key, stream, context, device), target, overwrite)


def decrypt_file(
    key: Any,
    source: File,
    target: File,
    *,
    context: Any = b"",
    start: int = 0,
    stop: int | None = None,
    overwrite: bool = False,
    device: str | None = None,
) -> None:
    """Undo `encrypt_file`, or write only a range as `decrypt_range` gives it.

    The errors are those of `decrypt`. An open file may have got verified chunks before one.
    """
    with _opened(source) as stream:
        _write(decrypted(key, stream, Range(start, stop), context, device), target, overwrite)


def decrypt_range(
    key: Any,
    source: Any,
    start: int,
    stop: int | None = None,
    *,
    context: Any = b"",
    device: str | None = None,
) -> Any:
    """The message's `[start:stop]`, from cipher text in memory, or from a file as `bytes`.

    Only the chunks that hold the range are read and verified, and the last if it passes the end;
    from a pipe, those before it too. An open file's message starts at its position, which is kept.
    """
    wanted = Range(start, stop)
    if not (isinstance(source, str | os.PathLike) or hasattr(source, "read")):
        return decrypt_part(key, source, wanted, context, device)
    with _opened(source) as stream, ExitStack() as stack:
        if can_seek(stream):
            stack.callback(stream.seek, stream.tell())
        return b"".join(map(bytes, decrypted(key, stream, wanted, context, device)))


def _opened(source: File) -> AbstractContextManager[BinaryIO]:
    if isinstance(source, str | os.PathLike):
        return Path(source).open("rb")
    if not hasattr(source, "read"):
        raise TypeError(f"source must be a path or a binary file, not {type(source).__name__}")
    return nullcontext(source)


def _write(pieces: Iterable[memoryview], target: File, overwrite: bool) -> None:
    opened: AbstractContextManager[Output]
    if isinstance(target, str | os.PathLike):
        opened = create(os.fspath(target), replace=overwrite, how_to_replace="overwrite=True")
    elif hasattr(target, "write"):
        opened = nullcontext(Output(target, None))
    else:
        raise TypeError(f"target must be a path or a binary file, not {type(target).__name__}")
    with opened as output:
        for piece in pieces:
            output.write(piece)
