"""Exact parsing of integers. 27, 2.700e+01 and 0x1b are equal, and 27.0000000001 is an error."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache, partial
from reprlib import repr as brief
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fieldwarp._fields.entries import exact_below
from fieldwarp._matrix_files.digit_groups import refuse_commas, refuse_points
from fieldwarp._matrix_files.rounding import Parsed, refuse_rounded
from fieldwarp._matrix_files.text import Block, Line, Text, has_empty_tab_cell

#: The dtype is int64, or object if one of the numbers does not fit that.
Integers = NDArray[Any]

NUMBER = re.compile(
    r"[+-]?(?:(?P<hexadecimal>0x[0-9a-f]+)|(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[+-]?[0-9]{1,3})?)",
    re.IGNORECASE,
)
ELLIPSIS = re.compile(r"\.\.\.?|[…⋮]")
_GROUPED = re.compile(r"-?[1-9][0-9]{0,2}(?:[\s.,'_][0-9]{3})+")
_PLAIN = re.compile(r"[-+0-9,;| \t\n]*")
_EXACT_DOUBLES, _TOO_LARGE = exact_below(float), 2**64


def bare(cell: str) -> str:
    """Return the cell without the spaces and quotes around it."""
    word = cell.strip()
    return word[1:-1].strip() if len(word) > 1 and word[0] == word[-1] == '"' else word


@lru_cache(maxsize=1 << 18)  # A file has few spellings, so most cells cost one look-up.
def parse(cell: str) -> int:
    if ELLIPSIS.fullmatch(word := bare(cell)):
        raise ValueError(
            f"this printout has {word} in place of some entries; save the whole matrix"
        )
    hint = ", and without digit groups" if _GROUPED.fullmatch(word) else ""
    if not (number := NUMBER.fullmatch(word)):
        raise ValueError(f"{brief(word)} is not an entry; write one as 27, 27.0 or 0x1b{hint}")
    value = int(word, 16) if number["hexadecimal"] else Decimal(word)
    if not -_TOO_LARGE < value < _TOO_LARGE:
        raise ValueError(f"{brief(word)} is too large")
    if value != int(value):
        raise ValueError(f"{brief(word)} is not a whole number; write one as 27 or 27.0{hint}")
    if "." in word and abs(int(value)) >= _EXACT_DOUBLES:
        raise ValueError(f"{brief(word)} is too large to be exact as a float; save integers")
    return int(value)


def row(line: Line, separator: str | None) -> list[int]:
    cells = line.cells(separator)
    try:
        return list(map(parse, cells))
    except ValueError as error:
        if "" in (words := [bare(cell) for cell in cells]):
            raise line.empty_cell(words.index("") + 1) from None
        refuse_commas(line)
        raise line.error(str(error)) from None


def as_array(numbers: Any) -> Integers:
    try:
        return np.array(numbers, np.int64)
    except OverflowError:
        return np.array(numbers, object)


def tables(
    blocks: Iterable[Block], separator: str | None, width: int, rule: str, *, may_group: bool
) -> Iterator[Parsed]:
    """Yield each block with its table, which has a row for each line.

    `rule` says why rows have this width, in case one does not, and `may_group` that 1.000 could
    mean 1000. Some numbers can be judged only by the whole file, so an error may still follow the
    last table.
    """
    blocks = refuse_points(blocks) if may_group else blocks
    return refuse_rounded((block, _table(block, separator, width, rule)) for block in blocks)


def body(text: Text, skip: int, width: int, rule: str, *, may_group: bool) -> Integers:
    """Return one table of all the body's lines but the first `skip`."""
    parts = tables(text.blocks(skip), text.separator, width, rule, may_group=may_group)
    return np.concatenate([np.empty((0, width), np.int64), *(table for _, table in parts)])


def _table(block: Block, separator: str | None, width: int, rule: str) -> Integers:
    if (whole := _clean_table(block, separator)) is not None and whole.shape[1] == width:
        return whole
    rows = []
    for line in block.lines():
        rows.append(row(line, separator))
        if (length := len(rows[-1])) != width:
            before, after = line.blanks(separator)
            if length < width <= before + length + after:
                raise line.empty_cell(1 if before else length + 1)
            raise line.error(f"the row has length {length}, but {rule}")
    return as_array(rows).reshape(-1, width)


def _clean_table(block: Block, separator: str | None) -> Integers | None:
    """Parse a block with NumPy, or return None if it must be parsed line by line.

    NumPy's parser is far faster, but knows no comments or line numbers. It also rounds, so long
    numbers go to Python's `int`.
    """
    if not block.text or block.text.isspace() or has_empty_tab_cell(block.text):
        return None
    load = partial(np.loadtxt, block.text.split("\n"), comments=None, delimiter=separator, ndmin=2)
    with suppress(ValueError):
        if _survives_rounding(block.text):
            values = load()
            if np.abs(values).max() < 1e15 and (values == np.floor(values)).all():
                return values.astype(np.int64)
        if _PLAIN.fullmatch(block.text):
            values = load(dtype=object, converters=int)
            return as_array(values) if np.abs(values).max() < _TOO_LARGE else None
    return None


def _survives_rounding(text: str) -> bool:
    """Return whether no number can underflow, or has a digit other than 0 after its 15th.

    Such numbers each have a double of their own, so a whole double comes from a whole number.
    """
    codes = np.frombuffer(text.encode(), np.uint8)
    significant = (codes >= ord("1")) & (codes <= ord("9"))
    ends_run = significant | (codes == ord("0")) | (codes == ord("."))
    for length in (1, 2, 4, 8):  # Each step doubles the run's length, to 16.
        ends_run = ends_run[length:] & ends_run[:-length]
    underflows = "-" in text and "e-" in text.lower()
    return not underflows and not (ends_run & significant[15:]).any()
