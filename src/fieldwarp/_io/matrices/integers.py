"""Text to integers, exactly: 27, 2.700e+01 and 0x1b are the same, and 27.0000000001 is none."""

import re
from decimal import Decimal
from functools import lru_cache
from reprlib import repr as brief

import numpy as np
from numpy.typing import NDArray

from fieldwarp._io.matrices.text import Block, Line, Text

Integers = NDArray[np.int64]

NUMBER = re.compile(
    r"[+-]?(?:(?P<hexadecimal>0x[0-9a-f]+)|(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[+-]?[0-9]{1,3})?)",
    re.IGNORECASE,
)


def bare(cell: str) -> str:
    """Without the spaces and quotes around it."""
    word = cell.strip()
    return word[1:-1].strip() if len(word) > 1 and word[0] == word[-1] == '"' else word


@lru_cache(maxsize=1 << 18)  # A file has few spellings, so most cells cost one look-up.
def _integer(cell: str) -> int:
    if not (word := bare(cell)):
        raise ValueError("an entry is empty; write 0 for zero, and leave out row labels")
    if not (number := NUMBER.fullmatch(word)):
        raise ValueError(f"{brief(word)} is not an entry; write one as 27, 27.0 or 0x1b")
    value = int(word, 16) if number["hexadecimal"] else Decimal(word)
    if not -(2**63) <= value < 2**63:
        raise ValueError(f"{brief(word)} is too large")
    if value != int(value):
        raise ValueError(f"{brief(word)} is not a whole number")
    return int(value)


def row(line: Line, separator: str | None) -> list[int]:
    try:
        return list(map(_integer, line.cells(separator)))
    except ValueError as error:
        raise line.error(str(error)) from None


def table(block: Block, separator: str | None, width: int, rule: str) -> Integers:
    """A row for each line. `rule` says why rows have this width, in case one does not."""
    if (whole := _clean_table(block, separator)) is not None and whole.shape[1] == width:
        return whole
    rows = []
    for line in block.lines():
        rows.append(row(line, separator))
        if len(rows[-1]) != width:
            raise line.error(f"the row has length {len(rows[-1])}, but {rule}")
    return np.array(rows, np.int64).reshape(-1, width)


def below_header(text: Text, width: int, rule: str) -> Integers:
    """The table of all the body's lines but the first."""
    parts = (table(block, text.separator, width, rule) for block in text.blocks(skip=1))
    return np.concatenate([np.empty((0, width), np.int64), *parts])


def _clean_table(block: Block, separator: str | None) -> Integers | None:
    """NumPy's parser is far faster, but it rounds, and knows no comments or line numbers."""
    if block.text.isspace() or "\t\t" in block.text or not _survives_rounding(block.text):
        return None
    try:
        values = np.loadtxt(block.text.split("\n"), comments=None, delimiter=separator, ndmin=2)
    except ValueError:
        return None
    whole = np.abs(values).max() < 1e15 and (values == np.floor(values)).all()
    return values.astype(np.int64) if whole else None


def _survives_rounding(text: str) -> bool:
    """True if no number can underflow, or has a digit other than 0 after its 15th.

    Such numbers each have a double of their own, so a whole double comes from a whole number.
    """
    codes = np.frombuffer(text.encode(), np.uint8)
    significant = (codes >= ord("1")) & (codes <= ord("9"))
    ends_run = significant | (codes == ord("0")) | (codes == ord("."))
    for length in (1, 2, 4, 8):  # Each step doubles the run's length, to 16.
        ends_run = ends_run[length:] & ends_run[:-length]
    underflows = "-" in text and "e-" in text.lower()
    return not underflows and not (ends_run & significant[15:]).any()
