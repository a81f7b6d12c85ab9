"""Dense text: a row a line, with entries between spaces, tabs, commas, semicolons or bars."""

import re
from reprlib import repr as brief
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fieldwarp._fields import Field
from fieldwarp._io.matrices import entries, integers
from fieldwarp._io.matrices.text import Block, Line, Text
from fieldwarp._io.matrices.titles import require_titles
from fieldwarp._matrix import Matrix

_EMPTY = re.compile(r"# empty: ([0-9]{1,20}) x ([0-9]{1,20})")
_ZERO_PADDED = re.compile(r'[\s,;|"](0[0-9]+)(?![\w.])')


def empty_comment(shape: tuple[int, int]) -> str:
    """What stands for a matrix without entries, whose shape no rows could show."""
    return "# empty: {} x {}".format(*shape)


def read(text: Text, field: Field) -> Matrix:
    if not text.head:
        return _empty(text, field)
    first = text.head[0]
    if field.order == 2 and re.fullmatch("[01]{2,}", first.text):
        raise first.error(f"{brief(first.text)} looks like a row of bits; put spaces between them")
    width = len(first.cells(text.separator))
    rule = f"that on line {first.number} has {width}"
    if width == 2:
        rule += "; if that line gives the shape, remove it"
    parts: list[NDArray[Any]] = []
    padded, largest = None, 0
    for block in text.blocks():
        table = integers.table(block, text.separator, width, rule)
        padded, largest = padded or _zero_padded(block), table.max(initial=largest)
        if padded and largest >= 10:
            raise padded.error(
                f"the leading zero of {brief(padded.text)} leaves it open whether the entries are"
                " decimal, hexadecimal or bits; drop such zeros, or write 0x before each entry"
            )
        parts.append(entries.elements(table, field, block.line))
    matrix = np.concatenate(parts)
    require_titles(text.titles, text.separator, matrix)
    return field(matrix)


def _zero_padded(block: Block) -> Line | None:
    """The first entry such as 011, under the number of its line."""
    if _ZERO_PADDED.search(f" {block.text}"):
        for line in block.lines():
            if found := _ZERO_PADDED.search(f" {line.text}"):
                return Line(line.number, found[1])
    return None


def _empty(text: Text, field: Field) -> Matrix:
    if text.titles:
        raise text.titles[0].error("no row of numbers begins here or further down")
    for line in text.comments:
        if (found := _EMPTY.fullmatch(line.text)) and 0 in (shape := (*map(int, found.groups()),)):
            with line.blamed():
                entries.require_room(field, shape)
            return field.zeros(shape)
    raise ValueError("there is no matrix in it")
