"""The alist layout of LDPC codes, and its non-binary form, also called KN.

    columns rows                                              (non-binary: and the field's order)
    the largest column degree and the largest row degree      (non-binary: optional)
    the degree of each column
    the degree of each row
    for each column, a line of its rows                       (non-binary: optional)
    for each row, a line of its columns

Indices start at 1, and 0 is padding. In the non-binary form a value follows each index: an exponent
of x, or an element. Another non-binary form has a line of columns for each row, usually from 0, and
then a line of values for each row.
"""

from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fieldwarp._matrix import GF, Field, Matrix
from fieldwarp._matrix_files import entries, integers
from fieldwarp._matrix_files.field_names import FieldName, in_comments
from fieldwarp._matrix_files.integers import Integers
from fieldwarp._matrix_files.options import Options, Values, settle_values
from fieldwarp._matrix_files.text import Line, LineOf, Text

#: The polynomials that such files are mostly made for, where they are not Conway's.
_CUSTOMARY_POLYNOMIALS = {64: "0x43 for that of the databases of codes"} | {
    1 << polynomial.bit_length() - 1: f"{polynomial:#x} for MATLAB's"
    for polynomial in (0x89, 0x409, 0x1053, 0x4443, 0x8003, 0x1100B)
}
#: A 2 x 2 alist has at most this many lines.
MOST_LINES_OF_2_BY_2 = 8


class _List(NamedTuple):
    line: Line
    numbers: list[int]


class _Entries(NamedTuple):
    #: The row, the column and the value of each entry.
    triples: Integers
    #: This finds the line of an entry's value.
    line_of: LineOf
    #: True if the values come after all the indices.
    is_split: bool = False


def recognises(text: Text, order: int | None) -> bool:
    """Return whether the text begins like an alist, with lines that differ in length."""
    head = [line.cells(text.separator) for line in text.head[:5]]
    widths = [len(cells) for cells in head]
    if widths[:2] != [2, 2] and widths[:1] != [3]:
        return False
    if not all(integers.bare(cell).isdecimal() for cell in head[0]):
        return False
    columns, rows, *own_order = integers.row(text.head[0], text.separator)
    if len(set(widths)) == 1:
        return False
    if [columns, rows] in (widths[1:3], widths[2:4]):
        return True
    # The degrees are damaged, unless this is a ragged dense matrix.
    outside_field = max(columns, rows, *own_order) >= (order or 0)
    return outside_field and columns > 3 and all(q.bit_count() == 1 for q in own_order)


def is_2_by_2(lines: list[Line], separator: str | None) -> bool:
    """Return whether the lines are both a valid 2 x 2 alist and the rows of a table."""
    rows = [[integers.bare(cell) for cell in line.cells(separator)] for line in lines]
    if not 5 <= len(rows) <= MOST_LINES_OF_2_BY_2 or {*map(len, rows)} != {2}:
        return False
    if rows[0] != ["2", "2"]:
        return False
    try:
        _entries(lines[1:], separator, 2, 2, has_values=False)
    except ValueError:
        return False
    return True


def field_name(text: Text) -> FieldName | None:
    _, _, *order = integers.row(text.head[0], text.separator)
    return FieldName(order[0]) if order else None


def read(text: Text, field: Field, options: Options, poly_given: bool = False) -> Matrix:
    header = text.head[0]
    columns, rows, *order = integers.row(header, text.separator)
    with header.blamed():
        entries.require_room(field, (rows, columns))
        if order and order != [field.order]:
            raise ValueError(f"this alist is over GF({order[0]}), not {field._name}")
    found = _entries(text.lines(skip=1), text.separator, columns, rows, bool(order))
    if order:
        _require_polynomial(field, poly_given, header)
        values = _elements(found, text, field, options)
    else:
        values = np.ones(len(found.triples), field.dtype)
    return entries.scatter(field, (rows, columns), found.triples[:, :2], values)


def _require_polynomial(field: Field, poly_given: bool, header: Line) -> None:
    """Refuse to fall back on Conway's polynomial where such files are mostly made for another."""
    customary = _CUSTOMARY_POLYNOMIALS.get(field.order)
    if customary and not poly_given and field == GF(field.order):
        raise header.error(
            f"this alist does not name the polynomial of GF({field.order});"
            f" give --poly {customary}, or --poly {field.irreducible_poly:#x} for Conway's"
        )


def _elements(listed: _Entries, text: Text, field: Field, options: Options) -> NDArray[Any]:
    values, line_of = listed.triples[:, 2], listed.line_of
    # Where the values stand apart, it is the custom to count exponents from 1.
    first = int(listed.is_split and values.all())
    if not values.size:
        return values.astype(field.dtype)
    header, last, name = text.head[0], field.order - 1, in_comments(text.comments)
    shown: Values | None
    if name and name.values:
        shown, why, line = name.values, "a comment gives the format", header
    elif (found := values == 0).any():
        shown, why, line = "exponents", "an entry has the value 0", line_of(int(found.argmax()))
    elif first:
        shown, why, line = None, f"in this layout both go from 1 to {last}", line_of(0)
    elif (found := values == last).any():
        shown, why, line = "elements", f"{last} is no exponent", line_of(int(found.argmax()))
    else:
        shown, why, line = None, f"none is 0 or {last}", line_of(0)
    meaning = settle_values(shown, why, line, options)
    least, most = (first, first + last - 1) if meaning == "exponents" else (1, last)
    entries.refuse_first(
        (values < least) | (values > most),
        line_of,
        lambda index: f"the {meaning[:-1]} {values[index]} is not from {least} to {most}",
    )
    if meaning == "elements":
        return values.astype(field.dtype)
    with header.blamed():
        return entries.powers_of_x(field)[values.astype(np.intp) - first]


def _entries(
    lines: Iterable[Line], separator: str | None, columns: int, rows: int, has_values: bool
) -> _Entries:
    """Return the entries, once the degrees and all lists agree."""
    lists = [_List(line, integers.row(line, separator)) for line in lines]
    last = lists[-1].line
    if _opens_with_largest_degrees(lists, columns, rows):
        del lists[0]
    if len(lists) < 2:
        raise last.error("this alist ends before its lists of degrees")
    column_degrees = _degrees(lists[0], columns, "column")
    row_degrees = _degrees(lists[1], rows, "row")
    lengths = row_degrees[row_degrees != 0].tolist()
    if has_values and lengths and [len(each.numbers) for each in lists[2:]] == 2 * lengths:
        found, row_line = _split_entries(lists[2:], row_degrees, column_degrees)
        _require_columns(found.triples, row_line, lists[0], rows)
        return found

    body = [each for each in lists[2:] if any(each.numbers)]
    row_lists, column_lists = np.count_nonzero(row_degrees), np.count_nonzero(column_degrees)
    allowed = [column_lists + row_lists, *([row_lists] if has_values else [])]
    if len(body) not in allowed:
        raise last.error(
            f"this alist ends after {len(body)} lines of entries,"
            f" but its degrees call for {' or '.join(map(str, allowed))}"
        )
    split = len(body) - row_lists
    by_rows, row_line = _triples(body[split:], row_degrees, has_values)
    _require_columns(by_rows, row_line, lists[0], rows)
    if split:
        transposed, line_of = _triples(body[:split], column_degrees, has_values)
        by_columns = transposed[:, [1, 0, 2]]
        entries.require_coordinates(by_columns[:, :2], (rows, columns), line_of)
        _require_agreement(by_columns, by_rows, line_of)
    return _Entries(by_rows, row_line)


def _split_entries(
    lists: list[_List], row_degrees: Integers, column_degrees: Integers
) -> tuple[_Entries, LineOf]:
    """Return the entries of lists that have the values last, and the lines of their indices."""
    owners = np.flatnonzero(row_degrees)
    sources = np.repeat(np.arange(len(owners)), row_degrees[owners])
    flat = integers.as_array([*chain.from_iterable(each.numbers for each in lists)])
    indices, values = flat.reshape(2, -1)
    # The first column that has entries shows where the count starts.
    from_zero = int(indices.min() == (column_degrees != 0).argmax())
    triples = np.stack([owners[sources] + 1, indices + from_zero, values], axis=1)
    found = _Entries(triples, lambda at: lists[len(owners) + sources[at]].line, is_split=True)
    return found, lambda at: lists[sources[at]].line


def _require_columns(triples: Integers, line_of: LineOf, degrees: _List, rows: int) -> None:
    """Check that the entries lie in the matrix, and that each column has its degree."""
    columns = len(degrees.numbers)
    entries.require_coordinates(triples[:, :2], (rows, columns), line_of)
    counts = np.bincount(triples[:, 1].astype(np.intp) - 1, minlength=columns)
    if counts.tolist() != degrees.numbers:
        raise degrees.line.error("these column degrees disagree with the entries of the rows")


def _opens_with_largest_degrees(lists: list[_List], columns: int, rows: int) -> bool:
    first, *degrees = (each.numbers for each in lists[:3])
    # With two columns, a line of two may just as well be their degrees.
    return len(first) == 2 and (
        columns != 2
        or (list(map(len, degrees)) == [columns, rows] and first == list(map(max, degrees)))
    )


def _degrees(listed: _List, count: int, axis: str) -> Integers:
    if len(listed.numbers) != count:
        raise listed.line.error(
            f"this alist needs {count} {axis} degrees here, but has {len(listed.numbers)}"
        )
    return integers.as_array(listed.numbers)


def _triples(lists: list[_List], degrees: Integers, has_values: bool) -> tuple[Integers, LineOf]:
    """Return (owner, index, value) for each entry. The owner is the row or column of its list."""
    step, items = (2, "pairs of index and value") if has_values else (1, "indices")
    owners = np.flatnonzero(degrees)
    for (line, numbers), degree in zip(lists, degrees[owners].tolist(), strict=True):
        indices = numbers[::step]
        if len(numbers) % step or len(indices) - indices.count(0) != degree:
            raise line.error(f"the degrees call for {degree} {items}")
    sources = np.repeat(np.arange(len(lists)), degrees[owners])

    def line_of(index: int) -> Line:
        return lists[int(sources[index])].line

    flat = integers.as_array([*chain.from_iterable(each.numbers for each in lists)])
    listed = flat.reshape(-1, step)[flat[::step] != 0]
    values = listed[:, 1] if has_values else np.ones(len(listed), np.int64)
    return np.stack([owners[sources] + 1, listed[:, 0], values], axis=1), line_of


def _require_agreement(by_columns: Integers, by_rows: Integers, line_of: LineOf) -> None:
    """Check that the two lists, which have as many entries in each column, hold the same."""
    ours, theirs = (np.lexsort((each[:, 0], each[:, 1])) for each in (by_columns, by_rows))
    differs = np.empty(len(ours), bool)
    differs[ours] = (by_columns[ours] != by_rows[theirs]).any(axis=1)
    problem = "the lines of row {} and column {} disagree on their entry"
    entries.refuse_first(differs, line_of, lambda index: problem.format(*by_columns[index]))
