"""The alist layout of LDPC codes, and its non-binary form, also called KN.

    columns rows                                              (non-binary: and the field's order)
    the largest column degree and the largest row degree      (non-binary: optional)
    the degree of each column
    the degree of each row
    for each column, a line of its rows                       (non-binary: optional)
    for each row, a line of its columns

Indices start at 1, and 0 is padding. In the non-binary form an exponent of x follows each index.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np

from fieldwarp._fields import Field
from fieldwarp._io.matrices import entries, integers
from fieldwarp._io.matrices.field_names import FieldName
from fieldwarp._io.matrices.integers import Integers
from fieldwarp._io.matrices.text import Line, Text
from fieldwarp._matrix import Matrix


class _List(NamedTuple):
    line: Line
    numbers: list[int]


def recognises(text: Text, order: int | None) -> bool:
    """Never true of a dense matrix, whose rows are of one length and hold elements of the field."""
    head = [line.cells(text.separator) for line in text.head]
    widths = [len(cells) for cells in head]
    if widths[:2] != [2, 2] and widths[:1] != [3]:
        return False
    if not all(integers.bare(cell).isdecimal() for cell in head[0]):
        return False
    columns, rows, *own_order = integers.row(text.head[0], text.separator)
    outside_field = max(columns, rows, *own_order) >= (order or 0)
    if len(set(widths)) == 1:
        return outside_field and columns == rows == 2 and widths == [2] * 5
    if [columns, rows] in (widths[1:3], widths[2:4]):
        return True
    # The degrees are damaged, unless this is a ragged dense matrix.
    return outside_field and columns > 3 and all(q.bit_count() == 1 for q in own_order)


def field_name(text: Text) -> FieldName | None:
    _, _, *order = integers.row(text.head[0], text.separator)
    return FieldName(order[0]) if order else None


def read(text: Text, field: Field) -> Matrix:
    header = text.head[0]
    columns, rows, *order = integers.row(header, text.separator)
    with header.blamed():
        entries.require_room(field, (rows, columns))
        if order and order != [field.order]:
            raise ValueError(f"this alist is over GF({order[0]}), not {field._name}")
        powers = entries.powers_of_x(field) if order else np.ones(1, field.dtype)

    lists = [_List(line, integers.row(line, text.separator)) for line in text.lines(skip=1)]
    last = lists[-1].line
    if _opens_with_largest_degrees(lists, columns, rows):
        del lists[0]
    if len(lists) < 2:
        raise last.error("this alist ends before its lists of degrees")
    column_degrees = _degrees(lists[0], columns, "column")
    row_degrees = _degrees(lists[1], rows, "row")

    body = [each for each in lists[2:] if any(each.numbers)]
    row_lists, column_lists = np.count_nonzero(row_degrees), np.count_nonzero(column_degrees)
    allowed = [column_lists + row_lists, *([row_lists] if order else [])]
    if len(body) not in allowed:
        raise last.error(
            f"this alist ends after {len(body)} lines of entries,"
            f" but its degrees call for {' or '.join(map(str, allowed))}"
        )
    split = len(body) - row_lists
    exponent_count = len(powers) if order else None
    by_rows, line_of = _triples(body[split:], row_degrees, exponent_count)
    entries.require_places(by_rows[:, :2], (rows, columns), line_of)
    if not np.array_equal(np.bincount(by_rows[:, 1] - 1, minlength=columns), column_degrees):
        raise lists[0].line.error("these column degrees disagree with the entries of the rows")
    if split:
        transposed, line_of = _triples(body[:split], column_degrees, exponent_count)
        by_columns = transposed[:, [1, 0, 2]]
        entries.require_places(by_columns[:, :2], (rows, columns), line_of)
        _require_agreement(by_columns, by_rows, (rows + 1, columns + 1, len(powers)), line_of)
    return entries.scatter(field, (rows, columns), by_rows[:, :2], powers[by_rows[:, 2]])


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
    return np.array(listed.numbers, np.int64)


def _triples(
    lists: list[_List], degrees: Integers, exponent_count: int | None
) -> tuple[Integers, entries.LineOf]:
    """(owner, index, exponent) for each entry, where the owner is the row or column of its list."""
    step, items = (1, "indices") if exponent_count is None else (2, "pairs of index and exponent")
    owners = np.flatnonzero(degrees)
    for (line, numbers), degree in zip(lists, degrees[owners].tolist(), strict=True):
        indices = numbers[::step]
        if len(numbers) % step or len(indices) - indices.count(0) != degree:
            raise line.error(f"the degrees call for {degree} {items}")
    sources = np.repeat(np.arange(len(lists)), degrees[owners])

    def line_of(index: int) -> Line:
        return lists[int(sources[index])].line

    flat = np.fromiter(chain.from_iterable(each.numbers for each in lists), np.int64)
    listed = flat.reshape(-1, step)[flat[::step] != 0]
    exponents = np.zeros(len(listed), np.int64)
    if exponent_count is not None:
        exponents = listed[:, 1]
        entries.refuse_first(
            (exponents < 0) | (exponents >= exponent_count),
            line_of,
            lambda index: f"the exponent {exponents[index]} is not from 0 to {exponent_count - 1}",
        )
    return np.stack([owners[sources] + 1, listed[:, 0], exponents], axis=1), line_of


def _require_agreement(
    by_columns: Integers, by_rows: Integers, limits: tuple[int, int, int], line_of: entries.LineOf
) -> None:
    keys = (np.ravel_multi_index(tuple(triples.T), limits) for triples in (by_columns, by_rows))
    entries.refuse_first(
        ~np.isin(*keys),
        line_of,
        lambda index: "the lines of row {} and column {} disagree on their entry".format(
            *by_columns[index]
        ),
    )
