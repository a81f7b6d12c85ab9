"""Dense text: a row a line, with entries between spaces, tabs, commas, semicolons or bars."""

import re
from collections.abc import Iterator
from itertools import chain, takewhile
from reprlib import repr as brief
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fieldwarp._matrix import Field, Matrix
from fieldwarp._matrix_files import blanks, digit_groups, entries, integers, labels, rounding
from fieldwarp._matrix_files.options import Options
from fieldwarp._matrix_files.text import Block, Line, Text
from fieldwarp._matrix_files.titles import require_title

_EMPTY = re.compile(r"# empty: ([0-9]{1,20}) x ([0-9]{1,20})")
_ZERO_PADDED = re.compile(r'[\s,;|"](0[0-9]+)(?![\w.])')


def empty_comment(shape: tuple[int, int]) -> str:
    """Return the comment that gives the shape of a matrix without entries."""
    return "# empty: {} x {}".format(*shape)


def read(text: Text, field: Field, options: Options) -> Matrix:
    if not (layout := labels.find(text, options.header)):
        return _empty(text, field)
    labels.refuse_coordinates(layout)
    blocks = labels.with_labels_zeroed(text.blocks_from(layout.first.number), layout)
    matrix, may_have_blanks = table_of(blocks, layout.separator, field, layout.label_columns)
    rounding.refuse_cut_by_spreadsheet(matrix)
    labels.refuse_row_numbers(layout, matrix)
    counts = not layout.label_columns and labels.counts_up(matrix[:, 0])
    for title in layout.titles:
        require_title(title, layout.separator, matrix.shape[1], counts)
    if may_have_blanks or blanks.only_ones(matrix):
        lines = _lines_below_titles(text, layout)
        if not may_have_blanks:  # The other rows are just like the first.
            lines = takewhile(lambda line: line.number <= layout.first.number, lines)
        blanks.require_padding(lines, layout.first, layout.separator, matrix)
    return field(matrix, copy=False)


def _lines_below_titles(text: Text, layout: labels.Layout) -> Iterator[Line]:
    """Yield the rows, and the blank lines that may be rows."""
    top = layout.first.number if layout.titles else 1
    start = layout.header.number + 1 if layout.header else top
    for block in labels.with_labels_zeroed(text.blocks_from(start), layout):
        yield from block.all_lines()


def table_of(
    blocks: Iterator[Block], separator: str | None, field: Field, label_columns: int = 0
) -> tuple[NDArray[Any], bool]:
    """Return the elements, and whether the lines must be searched for empty cells."""
    first = next(blocks)
    first_row = first.line(0)
    width, rule = _width(first_row, separator, field)
    blocks = map(digit_groups.refuse_spaced, chain([first], blocks))
    may_group = digit_groups.points_may_group(separator, field)
    parts: list[NDArray[Any]] = []
    padded, largest, may_have_blanks = None, 0, False
    for block, table in integers.tables(blocks, separator, width, rule, may_group=may_group):
        if found := _zero_padded(block):
            padded = padded or found
        largest = max(largest, int(table.max(initial=0)))
        if padded and largest >= 10:
            raise padded.error(
                f"the leading zero of {brief(padded.text)} leaves it open whether the entries are"
                " decimal, hexadecimal or bits; drop such zeros and any digit groups,"
                " or write 0x before each entry"
            )
        if found:
            digit_groups.refuse_padded(block)
        parts.append(entries.elements(table[:, label_columns:], field, block.line))
        may_have_blanks = may_have_blanks or blanks.suspected(block, parts[-1], first_row)
    return np.concatenate(parts), may_have_blanks


def _width(first: Line, separator: str | None, field: Field) -> tuple[int, str]:
    """Return the first row's length, and what to say if another row has a different one."""
    if field.order == 2 and re.fullmatch("[01]{2,}", first.text):
        raise first.error(f"{brief(first.text)} looks like a row of bits; put spaces between them")
    width = len(first.cells(separator))
    rule = f"that on line {first.number} has {width}"
    before, after = first.blanks(separator)
    if before or after:
        column = 1 if before else width + 1
        rule += f", and an empty cell in column {column}; write 0 for zero"
    elif width == 2:
        rule += "; if that line gives the shape, remove it"
    return width, rule


def _zero_padded(block: Block) -> Line | None:
    """Return the first entry with a leading zero, such as 011, as a Line with its number."""
    # NumPy rules out most blocks far faster than the pattern can.
    codes = np.frombuffer(f" {block.text}".encode(), np.uint8)
    digit = codes - ord("0") <= 9
    within = digit | (codes == ord(".")) | (codes == ord("+"))
    suspect = (~within[:-2] & (codes[1:-1] == ord("0")) & digit[2:]).any()
    if suspect and _ZERO_PADDED.search(f" {block.text}"):
        for line in block.lines():
            if found := _ZERO_PADDED.search(f" {line.text}"):
                return Line(line.number, found[1])
    return None


def _empty(text: Text, field: Field) -> Matrix:
    text.require_searched()
    if text.titles:
        raise text.titles[0].error(
            "no row of numbers begins here or further down;"
            " if the rows begin with labels, name that column id in a header, or remove it"
        )
    for line in text.comments:
        if (found := _EMPTY.fullmatch(line.text)) and 0 in (shape := (*map(int, found.groups()),)):
            with line.blamed():
                entries.require_room(field, shape)
            return field.zeros(shape)
    raise ValueError("there is no matrix in it")
