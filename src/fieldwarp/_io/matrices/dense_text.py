"""Dense text: a row a line, with entries between spaces, tabs, commas or semicolons."""

import re
from decimal import Decimal
from reprlib import repr as brief
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fieldwarp._io.matrices.lines import Line, Text
from fieldwarp._io.outputs import Output
from fieldwarp.fields import Field

_DECIMAL = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?")
_HEXADECIMAL = re.compile(r"0[xX][0-9a-fA-F]+")
# Words that are more likely a faulty entry than part of a title.
_ENTRY_LIKE = re.compile(r"[0-9a-f]{2}|nan?|inf|true|false|\w\^[0-9]+", re.IGNORECASE)
_NUMBERED_NAMES = re.compile(r"([a-zA-Z])[0-9]( \1[0-9])*")
_ENTRIES_PER_WRITE = 1 << 16


class _Spellings(dict[str, int]):
    """The element that each spelling means. A file has few, so each is parsed only once."""

    def __init__(self, order: int) -> None:
        self._order = order
        self._zero_padded = self._two_digits = ""

    def __missing__(self, spelling: str) -> int:
        word = spelling.strip()
        if len(word) > 1 and word[0] == word[-1] == '"':
            word = word[1:-1].strip()
        value: int | Decimal
        if _HEXADECIMAL.fullmatch(word):
            value = int(word, 16)
        elif _DECIMAL.fullmatch(word):
            value = Decimal(word)
        elif not word:
            raise ValueError("an entry is empty; write 0 for zero, and leave out row labels")
        else:
            raise ValueError(f"{brief(word)} is not an entry; write one as 27, 27.0 or 0x1b")
        if not 0 <= value < self._order or value != int(value):
            raise ValueError(
                f"the entry {brief(word)} is not in GF({self._order}),"
                f" whose elements are the integers from 0 to {self._order - 1}"
            )
        if word.isdigit():
            self._require_clear_base(word)
        self[spelling] = int(value)
        return int(value)

    def _require_clear_base(self, digits: str) -> None:
        if len(digits) > 1 and digits[0] == "0":
            self._zero_padded = digits
        if len(digits.lstrip("0")) > 1:
            self._two_digits = digits
        if self._zero_padded and self._two_digits:
            raise ValueError(
                f"with leading zeros as in {brief(self._zero_padded)}, {brief(self._two_digits)}"
                " could be decimal, hexadecimal or a row of bits; drop the zeros, write 0x before"
                " each entry, or put spaces between the bits"
            )


def read(text: Text, field: Field) -> NDArray[np.uint8]:
    first = next(text.body(), None)
    if first is None:
        if text.titles:
            raise text.titles[0].error("no row of numbers begins here or further down")
        raise ValueError("there is no matrix in it")
    separator = next((mark for mark in ";," if mark in first.text), None)
    width = len(first.text.split(separator))
    spellings = _Spellings(field.order)
    entries = bytearray()
    for line in text.body():
        words = line.text.split(separator)
        if separator is None and "\t\t" in line.text:
            words = line.text.split("\t")  # An empty cell must show, not close up.
        try:
            entries.extend(map(spellings.__getitem__, words))
        except ValueError as error:
            raise line.error(str(error)) from None
        if len(words) != width:
            raise line.error(
                f"the row has length {len(words)}, but that on line {first.number} has {width}"
            )
    matrix = np.frombuffer(entries, np.uint8).reshape(-1, width)
    for title in text.titles:
        _check_title(title, separator, matrix)
    return matrix


def _check_title(title: Line, separator: str | None, matrix: NDArray[np.uint8]) -> None:
    """Refuse to drop a line that may be a faulty first row, or that disagrees with the columns."""
    height, width = matrix.shape
    words = [word.strip().strip('"') for word in title.text.split(separator)]
    numbers = sum(bool(_DECIMAL.fullmatch(word) or _HEXADECIMAL.fullmatch(word)) for word in words)
    mostly_a_row = numbers and (len(words) == width or numbers >= width - 1)
    in_another_notation = all(map(_ENTRY_LIKE.fullmatch, words))
    if mostly_a_row or (in_another_notation and not _NUMBERED_NAMES.fullmatch(" ".join(words))):
        raise title.error(
            f"this could be a title, or a row with the bad entry {brief(words[0])};"
            " start the line with # if it is a title"
        )
    if separator and len(words) > width:
        raise title.error(
            f"this names {len(words)} columns, but only {width} have entries;"
            " fill in the rest, or start the line with # if it is a title"
        )
    counts_rows = matrix[0, 0] <= 1 and (np.diff(matrix[:, 0]) == 1).all()
    if len(words) == width - 1 and height > 1 and counts_rows:
        raise title.error(
            "this names every column but the first, which looks like row numbers;"
            " remove that column, or start this line with # to keep it"
        )


def write(output: Output, array: NDArray[Any], separator: str = " ") -> None:
    """A vector is written as a column, as `numpy.savetxt` does."""
    rows = array if array.ndim == 2 else array.reshape(-1, 1)
    step = _ENTRIES_PER_WRITE // (rows.shape[1] + 1) + 1
    for start in range(0, len(rows), step):
        lines = (separator.join(map(str, row)) for row in rows[start : start + step].tolist())
        output.write("".join(f"{line}\n" for line in lines).encode())
