"""What the text formats share: numbered lines, comments, blank rows, titles and separators."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count, islice
from typing import NamedTuple, TextIO

from fieldwarp._progress import report_progress

# A spreadsheet's #N/A or #REF! is a bad entry, and must not take its row away as a comment.
_COMMENT = re.compile(r'^[\s"]*%|(?:^"|(?<!\S))#(?!N/A|[A-Z/0]+[!?](?:[",;\t]|$))')
# Julia puts the shape and the type above a matrix.
_TITLE = re.compile(r'"?[^\W\d_]|[0-9]+\u00d7[0-9]+ [A-Za-z]')
_SEPARATORS = ";,|"
_HEXADECIMAL = re.compile(r"0[xX]\w+")
_EMPTY_BETWEEN_TABS = re.compile(r"\t +\t")
_HEAD_LINES = 9  # This is enough to tell the formats apart: a 2 x 2 alist has eight.
_BLOCK_CHARACTERS = 1 << 21
_MOST_LINES_ABOVE = 100_000


class Line(NamedTuple):
    """A line without its comment. `text` is trimmed of spaces and empty cells, and `raw` is not."""

    number: int
    text: str
    raw: str = ""

    def error(self, problem: str) -> ValueError:
        return ValueError(f"line {self.number}: {problem}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Add this line's number to a ValueError that is raised in this context."""
        try:
            yield
        except ValueError as error:
            raise self.error(str(error)) from None

    def cells(self, separator: str | None) -> list[str]:
        # Splitting at any white space would hide an empty cell between two tabs.
        return self.text.split(separator or ("\t" if has_empty_tab_cell(self.text) else None))

    def blanks(self, separator: str | None) -> tuple[int, int]:
        """Return how many empty cells were trimmed from the start and from the end."""
        before, _, after = self.raw.partition(self.text)
        return before.count(separator or "\t"), after.count(separator or "\t")

    def empty_cell(self, column: int) -> ValueError:
        return self.error(f"an entry is empty: the cell in column {column}; write 0 for zero")


#: A function from the index of a table's row to the line that it came from.
LineOf = Callable[[int], Line]


class Block(NamedTuple):
    """A run of whole lines, exactly as they are in the file."""

    first_number: int
    text: str

    def all_lines(self) -> Iterator[Line]:
        return map(_line, count(self.first_number), self.text.split("\n"))

    def lines(self) -> Iterator[Line]:
        """Yield the lines that hold something."""
        return (line for line in self.all_lines() if line.text)

    def line(self, index: int) -> Line:
        return next(islice(self.lines(), index, None))

    def decimals(self) -> "Block":
        """Return the same lines without their comments and hexadecimal numbers."""
        text = self.text
        if "#" in text or "%" in text:
            text = "\n".join(line.text for line in self.all_lines())
        if "x" in text or "X" in text:
            text = _HEXADECIMAL.sub("", text)
        return Block(self.first_number, text)


class Text:
    """A text file that can be read many times, and is never held in memory whole.

    The body starts at the first line that is not blank, a comment or a title. `comments` and
    `titles` hold the lines above it; a title is a line that begins with a letter. `head` holds the
    body's first few lines.
    """

    def __init__(self, decoded: TextIO, fraction_read: Callable[[], float]) -> None:
        self._decoded = decoded
        self._fraction_read = fraction_read
        self.comments: list[Line] = []
        self.titles: list[Line] = []
        self.head: list[Line] = []
        self._searched_all = True
        for number, raw in enumerate(self._decoded, 1):
            line = _line(number, raw.rstrip("\n"))
            if line.text and (self.head or not _TITLE.match(line.text)):
                self.head.append(line)
                if len(self.head) == _HEAD_LINES:
                    break
            elif not self.head and number > _MOST_LINES_ABOVE:
                # The titles may yet prove to be rows whose labels are words.
                self._searched_all = False
                break
            elif line.text:
                self.titles.append(line)
            elif not self.head and (comment := _trimmed(raw).strip('"')):
                self.comments.append(Line(number, comment))
        self.separator = separator_of(self.head[0]) if self.head else None

    def require_searched(self) -> None:
        """Raise if `head` is empty only because the search for it was given up."""
        if not self._searched_all:
            raise ValueError(f"no row of numbers is among its first {_MOST_LINES_ABOVE:,} lines")

    def blocks(self, skip: int = 0) -> Iterator[Block]:
        """Yield the body, less its first `skip` lines."""
        if skip < len(self.head):
            yield from self.blocks_from(self.head[skip].number)

    def blocks_from(self, number: int) -> Iterator[Block]:
        """Yield the file from the line with this number on."""
        self._decoded.seek(0)
        for _ in range(number - 1):
            self._decoded.readline()
        while text := self._decoded.read(_BLOCK_CHARACTERS) + self._decoded.readline():
            report_progress(self._fraction_read())
            yield Block(number, text)
            number += text.count("\n")

    def lines(self, skip: int = 0) -> Iterator[Line]:
        return (line for block in self.blocks(skip) for line in block.lines())

    def line_finder(self, skip: int) -> LineOf:
        """Return the `LineOf` for a table that starts after `skip` lines of the body.

        It reads the file again, which is slow, but only an error needs a line's number.
        """
        return lambda index: next(islice(self.lines(), skip + index, None))


def separator_of(row: Line) -> str | None:
    """Return the mark between a row's cells, or None for spaces and tabs."""
    # A lone entry shows its separator only in the empty cells that follow it.
    shown = row.text if len(row.text.split(maxsplit=1)) > 1 else row.text + row.raw
    marks = (mark for text in (row.text, shown) for mark in _SEPARATORS if mark in text)
    return next(marks, None)


def has_empty_tab_cell(text: str) -> bool:
    return "\t" in text and ("\t\t" in text or bool(_EMPTY_BETWEEN_TABS.search(text)))


def _line(number: int, raw: str) -> Line:
    if ("#" in raw or "%" in raw) and (comment := _COMMENT.search(raw)):
        raw = raw[: comment.start()].rstrip()
    return Line(number, _trimmed(raw), raw)


def _trimmed(raw: str) -> str:
    filler = _SEPARATORS + " \t"
    text = raw.strip().rstrip(filler)
    return text if text.strip(filler + '"') else ""
