"""What the text formats share: numbered lines, comments, blank rows and titles."""

import io
import re
from collections.abc import Iterator
from typing import NamedTuple

# A spreadsheet's #N/A or #REF! is a bad entry, and must not take its row away as a comment.
_COMMENT = re.compile(r"^\s*%|(?<!\S)#(?!N/A|[A-Z/0]+[!?](?:[,;\t]|$))")
_TITLE = re.compile(r'"?[^\W\d_]')


class Line(NamedTuple):
    number: int
    text: str

    def error(self, problem: str) -> ValueError:
        return ValueError(f"line {self.number}: {problem}")


class Text:
    """The lines that hold something. `titles` are those at the top that begin with a letter."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self.titles: list[Line] = []
        for line in self._lines():
            if not _TITLE.match(line.text):
                break
            self.titles.append(line)

    def body(self) -> Iterator[Line]:
        """The lines below the titles, from the first of them at each call."""
        start = self.titles[-1].number if self.titles else 0
        return (line for line in self._lines() if line.number > start)

    def _lines(self) -> Iterator[Line]:
        decoded = io.TextIOWrapper(io.BytesIO(self._content), "utf-8-sig", errors="replace")
        for number, text in enumerate(decoded, 1):
            if ("#" in text or "%" in text) and (comment := _COMMENT.search(text)):
                text = text[: comment.start()]
            if text := text.strip().rstrip(",; \t"):
                yield Line(number, text)
