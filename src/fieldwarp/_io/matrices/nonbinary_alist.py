"""The non-binary alist layout of LDPC code databases, also called KN.

    columns rows q
    the largest column degree and the largest row degree      (optional)
    the degree of each column
    the degree of each row
    for each column, a line of (row, exponent) pairs          (optional)
    for each row, a line of (column, exponent) pairs

Indices start at 1, and a pair with index 0 is padding. An exponent e means x^e modulo 0x11d.
"""

import os
import re
from collections import Counter
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from fieldwarp._io.matrices.lines import Line, Text
from fieldwarp.fields import GF, Field

_FIELD = GF(256, irreducible_poly=0x11D)
_INTEGER = re.compile(r"[0-9]{1,30}")

#: The exponent at each (row, column), or at each (column, row), counted from 0.
Exponents = dict[tuple[int, int], int]


def recognises(text: Text, field: Field) -> bool:
    """Never true of a dense matrix: under a first line of three, its lines all have three."""
    head = [line.text.split() for line in islice(text.body(), 4)]
    widths = [len(words) for words in head]
    if widths[:1] != [3] or set(widths) == {3} or not all(map(_INTEGER.fullmatch, head[0])):
        return False
    columns, rows, order = map(int, head[0])
    # A dense matrix with a ragged row is better told so, unless the rest points to this layout.
    has_degrees = [columns, rows] in (widths[1:3], widths[2:4])
    return order.bit_count() == 1 and (order >= field.order or has_degrees)


def read(text: Text, field: Field) -> NDArray[np.uint8]:
    header, *lines = text.body()
    columns, rows, order = _integers(header)
    if order != field.order or field != _FIELD:
        raise header.error(
            f"this is a non-binary alist over GF({order}); such files are read only over"
            " GF(256) with the polynomial 0x11d, which gives their exponents a meaning"
        )
    if rows * columns > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        raise header.error(f"the header claims {rows} x {columns} entries, more than memory holds")
    if _opens_with_largest_degrees(lines, columns, rows):
        del lines[0]
    if len(lines) < 2:
        raise header.error("this non-binary alist ends before its lists of degrees")
    column_degrees = _degrees(lines[0], columns, "column")
    row_degrees = _degrees(lines[1], rows, "row")

    lists = [line for line in lines[2:] if any(_integers(line))]
    row_lists, column_lists = rows - row_degrees.count(0), columns - column_degrees.count(0)
    if len(lists) not in (row_lists, column_lists + row_lists):
        raise lines[-1].error(
            f"this non-binary alist ends after {len(lists)} lines of entries,"
            f" but its degrees call for {row_lists}, or {column_lists + row_lists}"
        )
    split = len(lists) - row_lists
    exponents = _exponents(lists[split:], row_degrees, columns)
    if Counter(column for _, column in exponents) != Counter(dict(enumerate(column_degrees))):
        raise lines[0].error("these column degrees disagree with the entries of the rows")
    if split:
        for (column, row), exponent in _exponents(lists[:split], column_degrees, rows).items():
            if exponents.get((row, column)) != exponent:
                raise ValueError(
                    f"the lines of row {row + 1} and column {column + 1} disagree on their entry"
                )

    powers = _powers_of_x()
    matrix = np.zeros((rows, columns), np.uint8)
    for position, exponent in exponents.items():
        matrix[position] = powers[exponent]
    return matrix


def _integers(line: Line) -> list[int]:
    words = line.text.split()
    for word in words:
        if not _INTEGER.fullmatch(word):
            raise line.error(f"a non-binary alist holds only whole numbers, not {word[:30]!r}")
    return list(map(int, words))


def _opens_with_largest_degrees(lines: list[Line], columns: int, rows: int) -> bool:
    head = [_integers(line) for line in lines[:3]]
    if not head or len(head[0]) != 2:
        return False
    # With two columns, a line of two may just as well be their degrees.
    return columns != 2 or (
        list(map(len, head[1:])) == [columns, rows] and head[0] == list(map(max, head[1:]))
    )


def _degrees(line: Line, count: int, axis: str) -> list[int]:
    degrees = _integers(line)
    if len(degrees) != count:
        raise line.error(
            f"this non-binary alist needs {count} {axis} degrees here, but has {len(degrees)}"
        )
    return degrees


def _exponents(lists: list[Line], degrees: list[int], length: int) -> Exponents:
    exponents: Exponents = {}
    occupied = (index for index, degree in enumerate(degrees) if degree)
    for owner, line in zip(occupied, lists, strict=True):
        numbers = _integers(line)
        pairs = [pair for pair in zip(numbers[::2], numbers[1::2], strict=False) if pair[0]]
        if len(numbers) % 2 or len(pairs) != degrees[owner]:
            raise line.error(f"the degrees call for {degrees[owner]} pairs of index and exponent")
        for index, exponent in pairs:
            if index > length:
                raise line.error(f"the index {index} is past the last, {length}")
            if exponent >= _FIELD.order - 1:
                raise line.error(f"the exponent {exponent} is past the last, {_FIELD.order - 2}")
            if (owner, index - 1) in exponents:
                raise line.error(f"the index {index} occurs twice")
            exponents[owner, index - 1] = exponent
    return exponents


def _powers_of_x() -> list[int]:
    powers = [1]
    while len(powers) < _FIELD.order - 1:
        doubled = powers[-1] << 1
        powers.append(min(doubled, doubled ^ _FIELD.irreducible_poly))
    return powers
