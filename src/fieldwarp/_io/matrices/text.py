"""What the text formats share: numbered lines, comments, blank rows, titles and separators."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import BinaryIO, NamedTuple

from fieldwarp._progress import report_progress

# A spreadsheet's #N/A or #REF! is a bad entry, and must not take its row away as a comment.
_COMMENT = re.compile(r'^[\s"]*%|(?:^"|(?<!\S))#(?!N/A|[A-Z/0]+[!?](?:[",;\t]|$))')
_TITLE = re.compile(r'"?[^\W\d_]')
_SEPARATORS = ";,|"
_HEAD_LINES = 5  # Enough to tell the formats apart.
_BLOCK_CHARACTERS = 1 << 21
_MOST_LINES_ABOVE = 100_000


class Line(NamedTuple):
    number: int
    text: str

    def error(self, problem: str) -> ValueError:
        return ValueError(f"line {self.number}: {problem}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise self.error(str(error)) from None

    def cells(self, separator: str | None) -> list[str]:
        # An empty cell between tabs must show, not close up.
        return self.text.split(separator or ("\t" if "\t\t" in self.text else None))


class Block(NamedTuple):
    """Whole lines, just as they are in the file."""

    first_number: int
    text: str

    def lines(self) -> Iterator[Line]:
        """Those that hold something, without their comments."""
        for number, raw in enumerate(self.text.split("\n"), self.first_number):
            if content := _content(raw):
                yield Line(number, content)

    def line(self, index: int) -> Line:
        return next(islice(self.lines(), index, None))


class Text:
    """A text file, which can be gone through many times and is never held whole.

    Its body starts at the first line that is not blank, one of the `comments` or one of the
    `titles`, which begin with a letter. `head` is the body's first few lines.
    """

    def __init__(self, stream: BinaryIO, fraction_read: Callable[[], float]) -> None:
        self._decoded = io.TextIOWrapper(stream, "utf-8-sig", errors="replace")
        self._fraction_read = fraction_read
        self.comments: list[Line] = []
        self.titles: list[Line] = []
        self.head: list[Line] = []
        for number, raw in enumerate(self._decoded, 1):
            content = _content(raw)
            if content and (self.head or not _TITLE.match(content)):
                self.head.append(Line(number, content))
                if len(self.head) == _HEAD_LINES:
                    break
            elif not self.head and number > _MOST_LINES_ABOVE:
                raise ValueError(f"no row of numbers is among its first {number - 1:,} lines")
            elif content:
                self.titles.append(Line(number, content))
            elif not self.head:
                self.comments.append(Line(number, _trimmed(raw).strip('"')))
        first = self.head[0].text if self.head else ""
        self.separator = next((mark for mark in _SEPARATORS if mark in first), None)

    def blocks(self, skip: int = 0) -> Iterator[Block]:
        """The body, less its first `skip` lines."""
        if skip >= len(self.head):
            return
        number = self.head[skip].number
        self._decoded.seek(0)
        for _ in range(number - 1):
            self._decoded.readline()
        while text := self._decoded.read(_BLOCK_CHARACTERS) + self._decoded.readline():
            report_progress(self._fraction_read())
            yield Block(number, text)
            number += text.count("\n")

    def lines(self, skip: int = 0) -> Iterator[Line]:
        return (line for block in self.blocks(skip) for line in block.lines())

    def line(self, index: int) -> Line:
        """Slow, but it spares a reader from keeping line numbers that only an error would need."""
        return next(islice(self.lines(), index, None))


def _content(raw: str) -> str:
    if ("#" in raw or "%" in raw) and (comment := _COMMENT.search(raw)):
        raw = raw[: comment.start()]
    return _trimmed(raw)


def _trimmed(raw: str) -> str:
    filler = _SEPARATORS + " \t"
    text = raw.strip().rstrip(filler)
    return text if text.strip(filler + '"') else ""
