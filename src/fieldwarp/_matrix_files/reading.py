"""Reading the files that a command names, as matrices over one field."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import BinaryIO, NamedTuple, cast

from fieldwarp._files.reading import as_text, input_label, open_input, require_one_pipe, text_of
from fieldwarp._matrix import Field, Matrix
from fieldwarp._matrix_files import (
    alist,
    brackets,
    dense_text,
    labels,
    matrix_market,
    numpy_files,
    octave,
    quasi_cyclic,
    sms,
)
from fieldwarp._matrix_files.entries import ASSUMED_FIELD
from fieldwarp._matrix_files.field_names import FieldName, agreed_field, in_comments, parse_order
from fieldwarp._matrix_files.options import Options, Values, for_each_file, lift_of_each
from fieldwarp._matrix_files.text import Text

_GZIP_MAGIC = b"\x1f\x8b"
_NO_EXPONENTS = "--values exponents is only for Matrix Market files and non-binary alists"
_NO_SHIFTS = (
    "--lift is only for a table of shifts in dense text or .npy; with two files, give it twice,"
    " with 0 for the one that is no such table"
)
_ASSUMED = "; no file names its field, so give --field"
_SHIFTS = "; if these are the shifts of a quasi-cyclic code, give --lift"
_EITHER_VALUES: tuple[Values, ...] = ("exponents", "elements")


class _Recognised(NamedTuple):
    """A file whose format is known. Its entries can be read only once the field is known too."""

    read: Callable[[Field, Options], Matrix]
    field_name: FieldName | None = None
    #: The choices of --header and --values that fit it.
    choices: tuple[bool | Values, ...] = ()
    may_hold_exponents: bool = False
    #: True if it lists every entry, so that it may be a table of shifts.
    is_table: bool = False
    #: True for a .qc file, which gives its own lift.
    has_lift: bool = False


def read_matrices(
    names: Sequence[str],
    order: str | None,
    poly: str | None,
    *,
    header: Sequence[bool] = (),
    values: Sequence[Values] = (),
    lift: Sequence[int] = (),
    assume_binary: bool = False,
) -> list[Matrix]:
    """Return the matrix or vector in each file, on the CPU.

    `order` and `poly` are as the user typed them. `header` and `values` each hold nothing, one
    choice for the files that it fits, or one choice for each file. A single `lift` is for all
    files. If nothing names the field, it is GF(2) with `assume_binary` or a table of shifts.
    """
    require_one_pipe(*names)
    asked = FieldName(None if order is None else parse_order(order), poly)
    lifts = lift_of_each(lift, len(names))
    with ExitStack() as stack:
        files = []
        for name, size in zip(names, lifts, strict=True):
            source = stack.enter_context(open_input(name))
            with _blaming(name):
                files.append((name, _recognise(_seekable(source), asked, size)))
        named = {input_label(name): file.field_name for name, file in files if file.field_name}
        is_open = order is None and poly is None and not named
        is_assumed = assume_binary and is_open
        if is_open and (any(lifts) or any(file.has_lift for _, file in files)):
            asked = FieldName(2)
        field = ASSUMED_FIELD if is_assumed else agreed_field(asked, named)
        options = for_each_file(header, values, [file.choices for _, file in files])
        matrices = []
        for (name, file), own, size in zip(files, options, lifts, strict=True):
            may_be_shifts = file.is_table and field.order == 2 and not size
            with _blaming(name, _ASSUMED * is_assumed + _SHIFTS * may_be_shifts):
                matrices.append(_read(file, field, own._replace(lift=size)))
        return matrices


def _read(file: _Recognised, field: Field, options: Options) -> Matrix:
    if options.values == "exponents" and not file.may_hold_exponents:
        raise ValueError(_NO_EXPONENTS)
    if file.has_lift or not options.lift:
        return file.read(field, options)
    if not file.is_table:
        raise ValueError(_NO_SHIFTS)
    return quasi_cyclic.read_table(file.read, field, options)


def _seekable(source: BinaryIO) -> BinaryIO:
    return source if source.seekable() and not source.tell() else io.BytesIO(source.read())


def _recognise(source: BinaryIO, asked: FieldName, lift: int) -> _Recognised:
    size = source.seek(0, io.SEEK_END)
    stream = source
    if _head(source).startswith(_GZIP_MAGIC):
        stream = cast(BinaryIO, gzip.GzipFile(fileobj=source, mode="rb"))
    head = _head(stream)
    if not head:
        raise ValueError("there is no matrix in it")
    if head.startswith(numpy_files.NPY_MAGIC):
        return _Recognised(lambda field, _: numpy_files.read_npy(stream, field), is_table=True)
    if head.startswith(numpy_files.NPZ_MAGIC):
        return _Recognised(lambda field, _: numpy_files.read_npz(stream, field))
    if "\0" in text_of(head):
        raise ValueError("not .npy, .npz or text, plain or gzipped; save it as one of them")
    text = Text(as_text(stream, head), lambda: source.tell() / max(size, 1))
    return _recognise_text(text, asked, lift)


def _recognise_text(text: Text, asked: FieldName, lift: int) -> _Recognised:
    name = in_comments(text.comments)
    if matrix_market.recognises(text):
        choices = _EITHER_VALUES if matrix_market.leaves_values_open(text) else ()
        return _Recognised(
            partial(matrix_market.read, text), name, choices, may_hold_exponents=True
        )
    if name and name.values == "exponents":
        raise ValueError("its Field comment makes the entries exponents, as only Matrix Market may")
    if octave.recognises(text):
        return _Recognised(lambda field, _: octave.read(text, field), name)
    if sms.recognises(text):
        return _Recognised(lambda field, _: sms.read(text, field), name)
    if brackets.recognises(text):
        rows, own = brackets.parse(text)
        return _Recognised(lambda field, _: brackets.read(rows, field), own or name, is_table=True)
    if quasi_cyclic.recognises(text, lift):
        return _Recognised(partial(quasi_cyclic.read, text), name, has_lift=True)
    if alist.recognises(text, (name or asked).order):
        read = partial(alist.read, text, poly_given=bool(asked.poly or (name and name.poly)))
        if own := alist.field_name(text):
            return _Recognised(read, name or own, _EITHER_VALUES, may_hold_exponents=True)
        return _Recognised(read, name)
    if alist.is_2_by_2(text.head, text.separator):
        return _Recognised(partial(_read_2_by_2, text), name, (True, False))
    headers = labels.header_choices(text)
    return _Recognised(partial(dense_text.read, text), name, headers, is_table=True)


def _read_2_by_2(text: Text, field: Field, options: Options) -> Matrix:
    """Read lines of two numbers that make a 2 x 2 alist, and outside GF(2) a table as well."""
    if options.header or field.order == 2:
        return alist.read(text, field, options)
    if options.header is None:
        raise text.head[0].error(
            "this is ambiguous: it may be the header of a 2 x 2 alist, or the first of"
            f" {len(text.head)} rows; give --header for the alist, or --no-header for the rows"
        )
    return dense_text.read(text, field, options)


def _head(stream: BinaryIO) -> bytes:
    stream.seek(0)
    head = stream.read(4096)
    stream.seek(0)
    return head


@contextmanager
def _blaming(name: str, of_entries: str = "") -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        hint = of_entries * ("is not in GF" in str(error))
        raise ValueError(f"{input_label(name)}: {_shortened(str(error))}{hint}") from None
    except MemoryError as error:
        problem = f"there is not enough memory for what it holds or claims. {error}"
        raise ValueError(f"{input_label(name)}: {_shortened(problem.strip())}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{input_label(name)}: cut short or damaged: {error}") from None


def _shortened(message: str) -> str:
    """Return the message without the middle of a long quotation from the file."""
    return message if len(message) <= 400 else f"{message[:150]}...{message[-150:]}"
