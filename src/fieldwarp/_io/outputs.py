"""Outputs that appear whole or not at all."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO


class Output:
    """A stream that takes all it is given, and whose errors carry the name that the user knows."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._stream, self._name = stream, name

    def write(self, data: bytes | memoryview) -> None:
        rest = memoryview(data)
        with _blaming(self._name):
            while rest:
                rest = rest[self._stream.write(rest) :]
            self._stream.flush()


@contextmanager
def open_output(
    name: str, *, force: bool = False, binary: bool = False, private: bool = False
) -> Iterator[Output]:
    """Open a path, or "-" for standard output. Every refusal comes before the caller's work.

    A file is written under a temporary name, and renamed if the block ends well. A pipe or a device
    is written directly. A file keeps the mode of the one that it replaces, unless it is `private`:
    readable by its owner alone.
    """
    with ExitStack() as stack:
        if name in ("-", "/dev/stdout"):
            if sys.stdout is None:
                raise ValueError("standard output is closed")
            stream, name = sys.stdout.buffer, "standard output"
        elif _may_write_directly(name, force):
            stream = stack.enter_context(Path(name).open("wb", buffering=0))
        else:
            stream = stack.enter_context(_renamed_into_place(name, force, private))
        if binary and stream.isatty():
            raise ValueError("the output is binary and would go to a terminal; name a file with -o")
        yield Output(stream, name)


def _may_write_directly(name: str, force: bool) -> bool:
    path = Path(name)
    if path.is_char_device() or path.is_fifo():
        return True
    if path.is_dir() or name.endswith(os.sep):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), name)
    if os.path.lexists(path) and not force:
        raise FileExistsError(errno.EEXIST, "already exists; --force replaces it", name)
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
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        error.filename = name
        raise
