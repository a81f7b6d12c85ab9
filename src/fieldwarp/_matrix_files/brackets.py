"""Matrices as programs print them: `[[1 0] [0 1]]`, `array([[1, 0], [0, 1]])` and `[1 0; 0 1]`.

The rows are taken out of their brackets, and then read as dense text, under its rules for numbers.
"""

import re

from fieldwarp._matrix import Field, Matrix
from fieldwarp._matrix_files import dense_text
from fieldwarp._matrix_files.field_names import FieldName, parse_order
from fieldwarp._matrix_files.text import Block, Text

_NAME = r"\s*+(?:\w++\s*+(?::?=|:)\s*+)?"
# Any other function, such as transpose or diag, would make another matrix of these rows.
_CALL = r"(?:\w++\.)?(?:[Aa]rray|[Mm]atrix|tensor|GF)\(\s*+"
_ARGUMENTS = r"\s*+(?P<arguments>(?:,(?:[^()\[\]]|\([^()]*+\))*+)?)\)"
_OPENING = re.compile(rf"{_NAME}(?:{_CALL})?\[")
_STATEMENT = re.compile(
    rf"{_NAME}(?P<call>{_CALL})?(?P<body>\[.*\])(?(call){_ARGUMENTS})[\s;]*", re.DOTALL
)
_ROW = r"\[[^\[\]]*+\]"
_ON_LINES = rf"{_ROW}(?:[^\S\n]*+\n\s*+{_ROW})*"
# Sage and Magma print a list of matrices with both commas and line breaks between the rows.
_ROWS = re.compile(rf"{_ON_LINES}|\[\s*+(?:{_ON_LINES}|{_ROW}(?:\s*+,\s*+{_ROW})*\s*+,?)\s*+\]")
_FIELD = re.compile(r"(?:order=|GF\()([0-9^*]+)(?:, irreducible_poly=(\w+))?")
_SHAPING = re.compile("nrows|ncols")
_NUMPY_INTEGER = re.compile(r"np\.u?int[0-9]++\((-?[0-9]++)\)")
_TUPLE = re.compile(r"\(([^(),]*+,[^()]*+)\)")
_SUBDIVISION = re.compile(r"[-+]{2,}")


def recognises(text: Text) -> bool:
    if text.head and text.head[0].text.startswith(("[", "{{")):
        return True
    # Above rows of bare numbers, `code = [7,4,3]` is a title.
    return any(
        _OPENING.match(title.text) and title.text.count("[") > title.text.count("]")
        if text.head
        else _OPENING.match(title.text) or "[[" in title.text
        for title in text.titles
    )


def parse(text: Text) -> tuple[list[str], FieldName | None]:
    """Return the text of each row, and the field if galois or this library has printed it."""
    first = next(line for line in (*text.titles, *text.head) if re.search(r"\[|^{{", line.text))
    lines = (line for block in text.blocks_from(first.number) for line in block.all_lines())
    printed = "\n".join(line.raw for line in lines)
    if first.text.startswith("{{"):
        printed = printed.replace("{", "[").replace("}", "]")
    with first.blamed():
        if "..." in printed or "…" in printed:
            raise ValueError(
                "this printout has ... in place of some entries; save the whole matrix, as"
                " np.save and np.savetxt do"
            )
        found = _STATEMENT.fullmatch(printed)
        if not found or not _ROWS.fullmatch(body := _as_lists(found["body"])):
            raise ValueError(
                "these brackets do not hold one matrix, such as [[1, 0], [0, 1]], with nothing"
                " after it; start the line with # if it is a title"
            )
        if shaping := _SHAPING.search(arguments := found["arguments"] or ""):
            raise ValueError(f"{shaping[0]} may rearrange these entries; print the matrix itself")
        name = _FIELD.search(arguments)
        return _rows(body), name and FieldName(parse_order(name[1]), name[2])


def read(rows: list[str], field: Field) -> Matrix:
    separator = "," if "," in rows[0] else None
    try:
        table, _ = dense_text.table_of(iter([Block(1, "\n".join(rows))]), separator, field)
    except ValueError as error:
        # A line of the file may hold many rows, or part of one.
        raise ValueError(re.sub(r"\b(?:that on )?line (?=[0-9])", "row ", str(error))) from None
    return field(table, copy=False)


def _as_lists(body: str) -> str:
    """Return the text with lists in place of tuples, and with bare integers in place of NumPy's."""
    return _TUPLE.sub(r"[\1]", _NUMPY_INTEGER.sub(r"\1", body))


def _rows(body: str) -> list[str]:
    rows = [row[1:-1] for row in re.findall(_ROW, body)]
    if body.count("[") == 1:
        rows = rows[0].strip().removesuffix(";").split(";")
        if any("\n" in row.strip() for row in rows):
            raise ValueError(
                "this is ambiguous: each line may be a row, or part of a long one;"
                " end each row with ; or put it in brackets of its own"
            )
    # Sage draws lines between the blocks of a matrix.
    rows = [" ".join(x.replace("|", " ").split()) for x in rows if not _SUBDIVISION.fullmatch(x)]
    if not (rows and all(re.match(r'"?[-+.\w]', row) for row in rows)):
        raise ValueError("a row in these brackets does not start with an entry")
    return rows
