"""Tables of shifts, which stand for the checks of quasi-cyclic codes, and aff3ct's .qc files.

With the lift Z, each entry becomes a block of Z x Z: zeros for -1, and for a shift s the identity
with its ones moved s columns to the right, modulo Z. A .qc file has a line of columns, rows and
lift, then such a table, and perhaps a line that says which columns are transmitted.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from fieldwarp._matrix import GF, Field, Matrix
from fieldwarp._matrix_files import dense_text, entries, integers
from fieldwarp._matrix_files.integers import Integers
from fieldwarp._matrix_files.options import Options
from fieldwarp._matrix_files.text import Text

# Readers give elements of a field. Shifts of either sign are told apart modulo this prime.
_MODULUS = 2**61 - 1


def recognises(text: Text, lift: int) -> bool:
    """Return whether the text begins like a .qc file, rather than like an alist or dense text."""
    head = [[integers.bare(cell) for cell in line.cells(text.separator)] for line in text.head]
    if len(head) < 2 or len(head[0]) != 3 or not all(map(str.isdecimal, head[0])):
        return False
    columns, rows, _ = integers.row(text.head[0], text.separator)
    if len(head[1]) != columns:
        return False
    if columns == 3:
        return bool(lift) and sum(1 for _ in text.lines(skip=1)) in (rows, rows + 1)
    if lift or "-1" in head[1]:
        return True
    # An alist has a number for each row in its third line, and no negative one anywhere.
    is_even = len(head) > min(rows, 2) and all(len(cells) == columns for cells in head[1:])
    return is_even and (columns != rows or any("-1" in cells for cells in head))


def read(text: Text, field: Field, options: Options) -> Matrix:
    header, line_of = text.head[0], text.line_finder(1)
    columns, rows, lift = integers.row(header, text.separator)
    if options.header is False and columns == 3:
        return read_table(partial(dense_text.read, text), field, options)
    if options.lift not in (0, lift):
        remedy = "; give --no-header if it is a row of shifts" * (columns == 3)
        raise header.error(f"this gives the lift {lift}, but --lift says {options.lift}{remedy}")
    table = integers.body(text, 1, columns, f"the header calls for {columns}", may_group=False)
    if len(table) < rows:
        raise line_of(len(table) - 1).error(f"the file ends after {len(table)} of {rows} rows")
    if len(table) > rows + 1 or not np.isin(table[rows:], (0, 1)).all():
        raise line_of(rows).error(
            f"after the {rows} rows of shifts, only one line of zeros and ones may follow"
        )
    if not options.lift and (table.min() >= 0 or field.order == lift > 2):
        raise header.error(
            "this is ambiguous: it may give the columns, rows and lift of a table of shifts, or"
            f" describe a plain matrix; give --lift {lift} for the first, or remove this line"
        )
    if not (rows and lift):
        raise header.error("the rows and the lift must be at least 1")
    return _lifted(table[:rows], lift, field)


def read_table(
    reader: Callable[[Field, Options], Matrix], field: Field, options: Options
) -> Matrix:
    """Return the lifted matrix of the table that `reader` reads."""
    try:
        table = np.asarray(reader(GF(_MODULUS), options)).astype(np.int64)
    except ValueError as error:
        message = str(error).replace("write 0 for zero", "write -1 for a block of zeros")
        hint = "; a block of zeros is -1" * ("is not an entry" in message)
        raise ValueError(message + hint) from None
    if table.ndim != 2:
        raise ValueError(f"a table of shifts has rows and columns, not the shape {table.shape}")
    return _lifted(np.where(table > _MODULUS // 2, table - _MODULUS, table), options.lift, field)


def _lifted(shifts: Integers, lift: int, field: Field) -> Matrix:
    shape = len(shifts) * lift, shifts.shape[1] * lift
    entries.require_room(field, shape, f"a lift of {lift} gives")
    if (negative := np.argwhere(shifts < -1)).size:
        row, column = negative[0]
        raise ValueError(
            f"the shift {shifts[row, column]} in row {row + 1}, column {column + 1} is negative;"
            " only -1, for a block of zeros, may be"
        )
    rows, columns = np.nonzero(shifts >= 0)
    offsets, steps = (shifts[rows, columns] % lift).astype(np.intp), np.arange(lift)[:, None]
    ones = np.stack([rows * lift + steps, columns * lift + (offsets + steps) % lift], axis=-1)
    values = np.ones(len(rows) * lift, field.dtype)
    return entries.scatter(field, shape, ones.reshape(-1, 2) + 1, values)
