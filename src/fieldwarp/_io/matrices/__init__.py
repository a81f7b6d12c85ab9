"""Matrix files. What a file holds picks its reader, and how its name ends picks its writer."""

from collections.abc import Callable
from functools import partial
from pathlib import PurePath
from typing import Any, NamedTuple

from numpy.typing import NDArray

from fieldwarp._io.inputs import input_label, open_input
from fieldwarp._io.matrices import dense_text, nonbinary_alist, npy
from fieldwarp._io.matrices.lines import Text
from fieldwarp._io.outputs import Output
from fieldwarp._matrix import Matrix
from fieldwarp.fields import Field

# Endings that promise a format which is not written here. Plain text under one would mislead.
_FOREIGN_ENDINGS = {".alist", ".gz", ".mat", ".mtx", ".npz", ".sms", ".xlsx"}


class Writer(NamedTuple):
    write: Callable[[Output, NDArray[Any]], None]
    binary: bool = False


_WRITERS = {
    ".npy": Writer(npy.write, binary=True),
    ".csv": Writer(partial(dense_text.write, separator=",")),
    ".tsv": Writer(partial(dense_text.write, separator="\t")),
}


def read_matrix(name: str, field: Field) -> Matrix:
    """The matrix or vector in a file, on the CPU."""
    with open_input(name) as source:
        content = source.read()
    try:
        return field(_entries(content, field))
    except ValueError as error:
        raise ValueError(f"{input_label(name)}: {error}") from None


def writer_for(name: str) -> Writer:
    ending = PurePath(name).suffix.lower()
    if ending in _FOREIGN_ENDINGS:
        raise ValueError(f"{name}: cannot write {ending} files; end the name in .npy, .txt or .csv")
    return _WRITERS.get(ending, Writer(dense_text.write))


def _entries(content: bytes, field: Field) -> NDArray[Any]:
    if npy.recognises(content):
        return npy.read(content)
    if b"\0" in content:
        raise ValueError("neither a .npy file nor UTF-8 text; unpack it, or save it as one of them")
    if content.lstrip(b"\xef\xbb\xbf \r\n")[:14].lower() == b"%%matrixmarket":
        # Its banner would pass for a comment, and its coordinates for three dense columns.
        raise ValueError("Matrix Market files are not supported; save it as .npy or dense text")
    text = Text(content)
    if nonbinary_alist.recognises(text, field):
        return nonbinary_alist.read(text, field)
    return dense_text.read(text, field)
