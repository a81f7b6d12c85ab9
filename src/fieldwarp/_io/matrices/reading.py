"""From the names on a command line to matrices over one field."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import BinaryIO, NamedTuple, cast

from fieldwarp._fields import Field
from fieldwarp._io.inputs import input_label, open_input, require_one_pipe
from fieldwarp._io.matrices import alist, dense_text, matrix_market, numpy_files, sms
from fieldwarp._io.matrices.field_names import FieldName, agreed_field, in_comments, parse_order
from fieldwarp._io.matrices.text import Text
from fieldwarp._matrix import Matrix

_GZIP_MAGIC = b"\x1f\x8b"


class _Recognised(NamedTuple):
    """A file whose head has been seen. Its entries have a meaning only once the field is known."""

    read: Callable[[Field], Matrix]
    field_name: FieldName | None = None


def read_matrices(names: Sequence[str], order: str | None, poly: str | None) -> list[Matrix]:
    """The matrix or vector in each file, on the CPU. `order` and `poly` are as the user typed."""
    require_one_pipe(*names)
    asked = FieldName(None if order is None else parse_order(order), poly)
    with ExitStack() as stack:
        files = []
        for name in names:
            source = stack.enter_context(open_input(name))
            with _blaming(name):
                files.append((name, _recognise(_seekable(source), asked)))
        named = {input_label(name): file.field_name for name, file in files if file.field_name}
        field = agreed_field(asked, named)
        matrices = []
        for name, file in files:
            with _blaming(name):
                matrices.append(file.read(field))
        return matrices


def _seekable(source: BinaryIO) -> BinaryIO:
    return source if source.seekable() and not source.tell() else io.BytesIO(source.read())


def _recognise(source: BinaryIO, asked: FieldName) -> _Recognised:
    size = source.seek(0, io.SEEK_END)
    stream = source
    if _head(source).startswith(_GZIP_MAGIC):
        stream = cast(BinaryIO, gzip.GzipFile(fileobj=source, mode="rb"))
    head = _head(stream)
    if not head:
        raise ValueError("there is no matrix in it")
    if head.startswith(numpy_files.NPY_MAGIC):
        return _Recognised(partial(numpy_files.read_npy, stream))
    if head.startswith(numpy_files.NPZ_MAGIC):
        return _Recognised(partial(numpy_files.read_npz, stream))
    if b"\0" in head:
        raise ValueError("not .npy, .npz or UTF-8 text, plain or gzipped; save it as one of them")

    text = Text(stream, fraction_read=lambda: source.tell() / max(size, 1))
    field_name = in_comments(text.comments)
    if matrix_market.recognises(text):
        return _Recognised(partial(matrix_market.read, text), field_name)
    if field_name and field_name.exponents:
        raise ValueError("its Field comment makes the entries exponents, as only Matrix Market may")
    if sms.recognises(text):
        return _Recognised(partial(sms.read, text), field_name)
    if alist.recognises(text, (field_name or asked).order):
        return _Recognised(partial(alist.read, text), field_name or alist.field_name(text))
    return _Recognised(partial(dense_text.read, text), field_name)


def _head(stream: BinaryIO) -> bytes:
    stream.seek(0)
    head = stream.read(4096)
    stream.seek(0)
    return head


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{input_label(name)}: {_shortened(str(error))}") from None
    except MemoryError as error:
        problem = f"there is not enough memory for what it holds or claims. {error}"
        raise ValueError(f"{input_label(name)}: {_shortened(problem.strip())}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{input_label(name)}: cut short or damaged: {error}") from None


def _shortened(message: str) -> str:
    """Without the middle of a long quotation from the file."""
    return message if len(message) <= 400 else f"{message[:150]}...{message[-150:]}"
