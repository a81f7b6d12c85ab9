"""Reading that no short read ends, and outputs that appear whole or not at all."""

import errno
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def read_exactly(stream: BinaryIO, size: int) -> bytes:
    """Fewer bytes only at the stream's end."""
    pieces = []
    while size and (piece := stream.read(size)) != b"":
        if piece is None:
            raise ValueError("the input is a non-blocking pipe; pass it through 'cat' first")
        if isinstance(piece, str):
            raise TypeError("the input is open as text; open it in binary mode")
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)


def can_seek(stream: BinaryIO) -> bool:
    return stream.seekable() if hasattr(stream, "seekable") else hasattr(stream, "seek")


class Output:
    """A stream that takes all it is given, and whose errors carry the name that the user knows."""

    def __init__(self, stream: BinaryIO, name: str | None) -> None:
        self.stream, self._name = stream, name

    def write(self, data: bytes | memoryview) -> None:
        rest = memoryview(data)
        with _blaming(self._name):
            while rest:
                taken = self.stream.write(rest)
                if taken is None and isinstance(self.stream, io.RawIOBase):
                    raise ValueError("the output is a non-blocking pipe, and is full")
                rest = rest[len(rest) if taken is None else taken :]  # Wrappers often return None.
            if hasattr(self.stream, "flush"):
                self.stream.flush()


@contextmanager
def create(
    name: str, *, replace: bool, how_to_replace: str, private: bool = False
) -> Iterator[Output]:
    """A file is written under a temporary name, and renamed if the block ends well.

    A pipe or a device is written directly. A file keeps the mode of the one that it replaces,
    unless it is `private`: readable by its owner alone.
    """
    with (
        Path(name).open("wb", buffering=0)
        if _may_write_directly(name, replace, how_to_replace)
        else _renamed_into_place(name, replace, private)
    ) as stream:
        yield Output(stream, name)


def _may_write_directly(name: str, force: bool, how: str) -> bool:
    path = Path(name)
    if path.is_char_device() or path.is_fifo():
        return True
    if path.is_dir() or name.endswith(os.sep):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), name)
    if os.path.lexists(path) and not force:
        raise FileExistsError(errno.EEXIST, f"already exists; {how} replaces it", name)
    return path.exists() and not path.is_file()


@contextmanager
def _renamed_into_place(name: str, force: bool, private: bool) -> Iterator[BinaryIO]:
    target = Path(os.path.realpath(name))
    temporary = target.with_name(f".fieldwarp-{os.urandom(8).hex()}.part")
    replacing = target.exists()
    mode = 0o600 if private else target.stat().st_mode & 0o777 if replacing else 0o666
    with _blaming(name):
        descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        with os.fdopen(descriptor, "wb", buffering=0) as stream:
            yield stream
            with _blaming(name):
                if replacing and os.fstat(descriptor).st_mode & 0o777 != mode:
                    os.fchmod(descriptor, mode)  # The umask is for new files only.
                if replacing or private:
                    os.fsync(descriptor)  # A crash must lose neither the old file nor a new key.
                stream.close()
                if not force:
                    target.touch(mode, exist_ok=False)  # Fails if the name was taken meanwhile.
                temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def _blaming(name: str | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        error.filename = name or error.filename
        raise
