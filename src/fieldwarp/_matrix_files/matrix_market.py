"""Matrix Market: a banner, comments, a line of sizes, and then one entry a line.

SciPy's reader will not do for exact work: under an `integer` banner it takes 1.5 and 1e2 for 1,
and 0x1b for 0, without a word.

In QDistRnd's `complex` files, a + ib in column j stands for a in column 2j - 1 and b in column 2j.
"""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fieldwarp._matrix import GF, Field, Matrix
from fieldwarp._matrix_files import digit_groups, entries, integers
from fieldwarp._matrix_files.field_names import in_comments
from fieldwarp._matrix_files.integers import Integers
from fieldwarp._matrix_files.options import Options, settle_values
from fieldwarp._matrix_files.text import Line, LineOf, Text

_BANNER = re.compile(
    r"%+\s*Matrix\s?Market\W+(?:matrix|vector)\b"
    r"|\W*+Matrix\s?Market\W+\w+\W+(?:coordinate|array)\W+(?:integer|real|complex|pattern)\b",
    re.IGNORECASE,
)
#: The numbers in an entry, after its row and its column.
_PARTS = {"integer": 1, "unsigned-integer": 1, "real": 1, "double": 1, "complex": 2, "pattern": 0}
_MIRROR_SIGNS = {"general": 0, "symmetric": 1, "skew-symmetric": -1}


class _Layout(NamedTuple):
    sparse: bool
    parts: int
    real: bool
    #: An entry times this is its mirror image across the diagonal. It is 0 if both are listed.
    mirror_sign: int


def recognises(text: Text) -> bool:
    return bool(_banners(text))


def leaves_values_open(text: Text) -> bool:
    """Return whether the file names an extension field, but not what its values are.

    QDistRnd takes such values for exponents, and other programs for elements. It knows only
    coordinate files.
    """
    name = in_comments(text.comments)
    if not name or name.values or GF(name.order or 2).degree == 1:
        return False
    layout = _layout(text)
    return layout.sparse and layout.parts > 0


def read(text: Text, field: Field, options: Options) -> Matrix:
    layout, line_of = _layout(text), text.line_finder(1)
    shape, count = _sizes(text, layout, field)
    width = 2 * layout.sparse + layout.parts
    # The format's real numbers have decimal points, unless a spreadsheet has saved them again.
    decimal = layout.real and text.separator != ";"
    may_group = digit_groups.points_may_group(text.separator, field) and not decimal
    table = integers.body(text, 1, width, f"the banner calls for {width}", may_group=may_group)
    if len(table) > count:
        raise line_of(count).error(f"this is past the {count} entries that the header promises")
    if len(table) < count:
        raise line_of(len(table) - 1).error(
            f"the file ends after {len(table)} of the {count} entries that the header promises"
        )
    numbers = table[:, width - layout.parts :]
    if layout.real:
        entries.refuse_inexact(numbers, np.float64, line_of, "a matrix of real numbers")
    if layout.parts:
        values = _elements(numbers, text, field, options, line_of).ravel()
    else:
        values = np.ones(count, field.dtype)

    if layout.sparse:
        coordinates = table[:, :2]
    elif layout.mirror_sign:
        columns, rows = np.triu_indices(shape[0], k=int(layout.mirror_sign < 0))
        coordinates = np.stack([rows, columns], axis=1) + 1
    else:
        return field(np.ascontiguousarray(values.reshape(shape, order="F")), copy=False)
    # An entry and its mirror image are the same one, so only one of them may be listed.
    listed = np.sort(coordinates)[:, ::-1] if layout.mirror_sign else coordinates
    entries.require_coordinates(listed, shape, line_of)
    if layout.parts == 2:
        pairs = (coordinates * (1, 2))[:, None] - [(0, 1), (0, 0)]
        return entries.scatter(field, (shape[0], 2 * shape[1]), pairs.reshape(-1, 2), values)
    if layout.mirror_sign:
        off_diagonal = coordinates[:, 0] != coordinates[:, 1]
        images = values[off_diagonal]
        if layout.mirror_sign < 0:
            problem = "a skew-symmetric matrix has only zeros on its diagonal"
            entries.refuse_first(~off_diagonal & (values != 0), line_of, lambda _: problem)
            images = np.asarray(-field(images))
        coordinates = np.concatenate([coordinates, coordinates[off_diagonal, ::-1]])
        values = np.concatenate([values, images])
    return entries.scatter(field, shape, coordinates, values)


def _banners(text: Text) -> list[Line]:
    return [line for line in (*text.comments, *text.titles) if _BANNER.match(line.text)]


def _layout(text: Text) -> _Layout:
    banner = _banners(text)[0]
    match re.findall(r"[\w-]+", banner.text.lower().partition("market")[2]):
        case ["matrix", "coordinate" | "array" as storage, kind, symmetry] if (
            kind in _PARTS
            and symmetry in _MIRROR_SIGNS
            and (storage, kind) != ("array", "pattern")
            and (kind != "complex" or (storage, symmetry) == ("coordinate", "general"))
        ):
            if not text.head:
                text.require_searched()
                raise banner.error("no line of sizes follows this Matrix Market banner")
            sparse, real = storage == "coordinate", kind in ("real", "double", "complex")
            return _Layout(sparse, _PARTS[kind], real, _MIRROR_SIGNS[symmetry])
    raise banner.error(
        "the banner must go on with matrix; coordinate or array; integer, real or (for coordinate)"
        " pattern; and general, symmetric or skew-symmetric; or with matrix coordinate complex"
        " general"
    )


def _sizes(text: Text, layout: _Layout, field: Field) -> tuple[tuple[int, int], int]:
    """Return the shape, and the number of lines that follow."""
    header = text.head[0]
    sizes = integers.row(header, text.separator)
    with header.blamed():
        if len(sizes) != 2 + layout.sparse or min(sizes) < 0:
            wanted = "rows, columns and entries" if layout.sparse else "rows and columns"
            raise ValueError(f"this line must give the numbers of {wanted}")
        rows, columns = sizes[:2]
        if layout.mirror_sign and rows != columns:
            raise ValueError(f"a matrix with a symmetry is square, not {rows} x {columns}")
        entries.require_room(field, (rows, columns * max(layout.parts, 1)))
        dense = rows * (rows + layout.mirror_sign) // 2 if layout.mirror_sign else rows * columns
        count = sizes[2] if layout.sparse else dense
        entries.require_memory(count * np.dtype(np.int64).itemsize, str(count))
    return (rows, columns), count


def _elements(
    values: Integers, text: Text, field: Field, options: Options, line_of: LineOf
) -> NDArray[Any]:
    name = in_comments(text.comments)
    shown, why, line = name.values if name else None, "a comment gives the format", text.head[0]
    if not (values.size and leaves_values_open(text)):
        shown = shown or options.values or "elements"
    elif (found := (values == -1).any(axis=1)).any():
        shown, why, line = "exponents", "-1 is no element", line_of(int(found.argmax()))
    elif values.max() == field.order - 1:
        shown, why = "elements", f"{field.order - 1} is no exponent"
        line = line_of(int(values.max(axis=1).argmax()))
    else:
        why, line = "the Field comment has no Format record", line_of(0)
    if settle_values(shown, why, line, options) == "elements":
        return entries.elements(values, field, line_of)
    powers = entries.powers_of_x(field)
    return np.where(values == -1, 0, powers[(values % len(powers)).astype(np.intp)])
