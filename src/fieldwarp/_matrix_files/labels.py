"""Finding the header row and the columns of row labels that pandas, R and people put in a table."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from reprlib import repr as brief
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fieldwarp._matrix_files import integers
from fieldwarp._matrix_files.integers import ELLIPSIS, NUMBER, bare
from fieldwarp._matrix_files.text import Block, Line, Text, separator_of
from fieldwarp._matrix_files.titles import is_series, may_be_a_row

_LABEL_NAME = re.compile(r"|id|index|unnamed: ?0(?:\.[0-9]+)?", re.IGNORECASE)
_MAYBE_LABEL_NAME = re.compile(
    r"(?:.*[\s_.])?(?:id|idx|index)|row\W?(?:s|id|_?names?)?|n[or]\.?|num(?:ber)?|name|label|key",
    re.IGNORECASE,
)
_COORDINATE_NAMES = re.compile(
    r"(?:i|rows?) (?:j|col(?:umn)?s?)(?: (?:v|x|val(?:ue)?s?|data|entry))?", re.IGNORECASE
)
_QUOTED = r'"(?:[^"]|"")*+"'


class Layout(NamedTuple):
    """Where the entries of dense text lie."""

    #: The first row of entries, which still has its labels.
    first: Line
    separator: str | None
    #: The lines above it, which must still be checked for being rows in disguise.
    titles: list[Line]
    #: The line of column names, if there is one.
    header: Line | None = None
    #: The number of label columns, and the character that ends each label, or None for spaces.
    label_columns: int = 0
    label_end: str | None = None


def header_choices(text: Text) -> tuple[bool, ...]:
    """Return the choices of --header that fit the first line."""
    if _labelled(text, False) or _names(text):
        return (True,)
    return (True, False) if _numbered(text, fewest=1) else ()


def find(text: Text, header: bool | None) -> Layout | None:
    """Return the layout, or None if there are no rows. `header` is the user's --header choice."""
    numbered = _numbered(text, fewest=3)
    labelled = _labelled(text, bool(header) and not numbered) or _labelled_in_comment(text)
    if labelled and not (header is False and labelled.header in text.head):
        return labelled
    if not text.head:
        return None
    first, names = text.head[0], _names(text)
    if header and names:
        return Layout(first, text.separator, text.titles[:-1], names)
    if header:
        if len(text.head) == 1 or not _fits(first, text.head[1]):
            raise first.error(
                "with --header this names the columns, but no row with as many follows"
            )
        return Layout(text.head[1], separator_of(text.head[1]), text.titles, first)
    if header is None and not names and numbered:
        raise first.error(
            f"{brief(first.text)} is ambiguous: it may be column names, as pandas writes them, or"
            " the first row; give --header to skip it, or --no-header to keep it"
        )
    corner, *others = map(bare, first.cells(text.separator))
    if header is None and not corner and others and is_series(others):
        # The advice to write 0 alone would turn column names into a row.
        raise ValueError(
            f"{first.empty_cell(1)}, unless this line names the columns: then the next one needs"
            " a label, and a number under each name"
        )
    return Layout(first, text.separator, text.titles, names)


def could_be_header(row: NDArray[Any], separator: str) -> bool:
    """Return whether a first row of these entries would be ambiguous, if written plainly."""
    return separator != " " and len(row) >= 3 and np.array_equal(row, np.arange(len(row)))


def with_labels_zeroed(blocks: Iterable[Block], layout: Layout) -> Iterator[Block]:
    """Put 0 in place of each label, so that rows parse and their cells keep their positions.

    Each column of labels must hold words, or count up.
    """
    if not layout.label_columns:
        yield from blocks
        return
    end = re.escape(layout.label_end) if layout.label_end else r"\s"
    cell = rf" *+({_QUOTED} *+(?={end})|[^{end}]*+){end}"
    pattern = re.compile(cell * layout.label_columns)
    zeros = f"0{layout.label_end or ' '}" * layout.label_columns
    counts: list[int | None] = []
    for block in blocks:
        rows = []
        for line in block.all_lines():
            if not line.text:
                rows.append(line.raw)
            elif found := pattern.match(line.raw):
                counts = _counted(line, found.groups(), counts)
                rows.append(zeros + line.raw[found.end() :])
            else:
                raise line.error("this row has no entries after its label; write 0 for zero")
        yield Block(block.first_number, "\n".join(rows))


def refuse_coordinates(layout: Layout) -> None:
    """Raise if the column names are those of a list of entries, such as `row,col,value`."""
    header = layout.header
    if header and _COORDINATE_NAMES.fullmatch(" ".join(re.findall(r"\w+", header.text))):
        raise header.error(
            f"{brief(header.text)} names a list of entries, not the columns of a matrix;"
            " save it as Matrix Market, or remove this line if the rows are those of the matrix"
        )


def refuse_row_numbers(layout: Layout, matrix: NDArray[Any]) -> None:
    """Raise if a column counts up, and its name or its quotes set it apart."""
    if not layout.header:
        quoted_alone = layout.first.text.startswith('"') and not layout.first.text.endswith('"')
        if quoted_alone and counts_up(matrix[:, 0]):
            raise layout.first.error(
                "the first column counts up and is alone in quotes, as R writes row numbers;"
                " remove that column, or its quotes if it holds entries"
            )
        return
    cells = _split(layout.header.raw, _delimiter(layout.first))[-matrix.shape[1] :]
    first, *others = names = [bare(cell) for cell in cells]
    if not others:
        return
    apart = is_series(others) and not is_series(names) and not NUMBER.fullmatch(first)
    for column, name in enumerate(names):
        named = _LABEL_NAME.fullmatch(name) or _MAYBE_LABEL_NAME.fullmatch(name)
        if (named or (apart and not column)) and counts_up(matrix[:, column]):
            raise layout.header.error(
                f"the column {brief(name)} counts up, so it may hold row numbers or entries;"
                " to skip it, put it first as id and give --header; to keep it, remove this line"
            )


def counts_up(column: NDArray[Any]) -> bool:
    """Return whether a column of several entries counts up from 0 or 1."""
    return bool(len(column) > 1 and column[0] <= 1 and (np.diff(column) == 1).all())


def _counted(line: Line, labels: Iterable[str], counts: list[int | None]) -> list[int | None]:
    """Return the number in each label, or None for a word. `counts` is that of the row above."""
    numbers: list[int | None] = []
    for column, label in enumerate(map(bare, labels)):
        if not label:
            raise line.empty_cell(column + 1)
        with line.blamed():
            is_word = not (NUMBER.fullmatch(label) or ELLIPSIS.fullmatch(label))
            number = None if is_word else integers.parse(label)
        above = counts[column] if counts else None
        if number not in ((None if above is None else above + 1,) if counts else (None, 0, 1)):
            raise line.error(
                f"the header marks column {column + 1} as row labels, but at {brief(label)} it"
                " neither holds words nor counts up from 0 or 1;"
                " remove that column, or if it holds entries, rename it or write 0 at its top"
            )
        numbers.append(number)
    return numbers


def _names(text: Text) -> Line | None:
    """Return the last title, if it has a word for each column or looks like a row."""
    if not (text.titles and text.head):
        return None
    names = _split(text.titles[-1].text, text.separator or _delimiter(text.head[0]))
    width = len(text.head[0].cells(text.separator))
    fits = len(names) == width or may_be_a_row([bare(name) for name in names], width)
    return text.titles[-1] if fits else None


def _fits(header: Line, row: Line) -> bool:
    """Return whether the header has a name for each cell of the row."""
    end = _delimiter(row)
    return len(_split(header.text, end)) == len(_split(row.text, end))


def _numbered(text: Text, fewest: int) -> bool:
    """Return whether the first row could be column names that are numbers.

    It could if it is 0 to n - 1, with n at least `fewest`, between separators other than spaces.
    It also could if it counts up and differs from the next row in its quotes or decimal points.
    """
    if len(text.head) < 2:
        return False
    first, second = text.head[:2]
    cells = [bare(cell) for cell in first.cells(text.separator)]
    if not (cells[0] in ("0", "1") and is_series(cells) and _fits(first, second)):
        return False
    quoted = first.text.startswith('"') and '"' not in second.text
    spaced = len(cells) > 1 and not _delimiter(first)
    return quoted or (
        cells[0] == "0"
        and ((len(cells) >= fewest and not spaced) or second.text.count(".") == len(cells))
    )


def _labelled(text: Text, is_header: bool) -> Layout | None:
    """Return the layout, if a header marks the first columns as labels."""
    # A row whose label is a word is among the titles, as it begins with a letter.
    opening = [*text.titles, *text.head[:2]]
    for index, (header, row) in enumerate(pairwise(opening)):
        if not (row.text[-1].isdigit() or row.text[-1] in '."' or index + 1 >= len(text.titles)):
            continue
        end = _delimiter(row)
        count = _label_columns(header, row, end, is_header)
        entries = _split(row.raw, end)[count:] if count else []
        if entries and all(NUMBER.fullmatch(bare(cell)) for cell in entries):
            separator = None if end == "\t" else end
            return Layout(row, separator, opening[:index], header, count, end)
    return None


def _labelled_in_comment(text: Text) -> Layout | None:
    """Return the layout, if the header is a comment such as numpy.savetxt's `# id,c0,c1`."""
    if text.titles or not (text.head and text.comments):
        return None
    comment, row = text.comments[-1], text.head[0]
    end = _delimiter(row)
    names = [bare(name) for name in _split(comment.text[1:].lstrip(" "), end)]
    fits = len(names) == len(_split(row.raw, end)) > 1 and _LABEL_NAME.fullmatch(names[0])
    if fits and (is_series(names[1:]) or (end and names[0])):
        return Layout(row, text.separator, [], comment, 1, end)
    return None


def _label_columns(header: Line, row: Line, end: str | None, is_header: bool) -> int:
    """Return how many of the row's cells are labels, going by the line above it."""
    written, cells = _split(header.raw, end), _split(row.raw, end)
    names = [bare(name) for name in written]
    if not names or not bare(cells[0]):
        return 0
    quoted = written[-1].endswith('"') and not cells[-1].endswith('"')
    if len(names) == len(cells) - 1 and all(names):
        # R's write.table and pandas's to_string leave out the cell above the labels.
        indented = header.raw.startswith(" ") and not row.raw.startswith(" ")
        marked = quoted and cells[0].startswith('"')
        named = is_series(names) and (quoted or indented)
        return int(marked or named or (is_header and bare(cells[0]) in ("0", "1")))
    count = next((at for at, name in enumerate(names) if not _LABEL_NAME.fullmatch(name)), 0)
    others = names[count:]
    if len(names) != len(cells) or not count or not all(others):
        return 0
    if is_header or quoted:
        return count
    if not names[0] and all(name.isdecimal() for name in others):
        # Other numbers after an empty cell are a row that has a blank for a zero.
        rising = all((len(a), a) < (len(b), b) for a, b in pairwise(others))
        return count if others == ["0"] or (len(others) > 1 and rising) else 0
    # Between spaces, the words could as well be a title that begins with "Index".
    return count if end or is_series(others) or all(len(name) <= 2 for name in others) else 0


def _delimiter(row: Line) -> str | None:
    """Return the character before the last cell, or None for spaces. A label may hold any."""
    gap = re.split(r"[^\s;,|]+", row.text[::-1], maxsplit=2)[1:2]
    return next((mark for mark in ";,|\t" if mark in "".join(gap)), None)


def _split(raw: str, end: str | None) -> list[str]:
    """Return the cells with their quotes, and with the empty ones that are not at the end."""
    if not end:
        return re.findall(rf"{_QUOTED}(?!\S)|\S+", raw)
    mark = re.escape(end)
    return re.findall(rf" *+({_QUOTED}|[^{mark}]*+) *+{mark}", raw.rstrip(f" \t{end}") + end)
