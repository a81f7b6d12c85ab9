"""Building a matrix from a file's numbers, with checks on its size, elements and coordinates."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fieldwarp._fields.entries import exact_below
from fieldwarp._matrix import Field, Matrix
from fieldwarp._matrix_files.integers import Integers
from fieldwarp._matrix_files.text import LineOf

#: This very object is GF(2) where nobody has named a field. A -1 then hints at another field, so it
#: is refused rather than reduced.
ASSUMED_FIELD = Field(2, None)
_HEADER = "the header claims"


def require_memory(size: int, claim: str, source: str = _HEADER) -> None:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if size > memory:
        raise ValueError(
            f"{source} {claim} entries, more than memory holds:"
            f" they need {size / 1e9:,.1f} GB, and there is {memory / 1e9:,.1f} GB"
        )


def require_room(field: Field, shape: tuple[int, ...], source: str = _HEADER) -> None:
    claim = " x ".join(map(str, shape))
    if min(shape) < 0:
        raise ValueError(f"{source} a negative size, {claim}")
    # Rows without entries still have to be indexed.
    require_memory(field._bytes_for(tuple(max(size, 1) for size in shape)), claim, source)


def refuse_first(wrong: Any, line_of: LineOf, problem: Callable[[int], str]) -> None:
    """Raise at the line of the first true item of `wrong`, with `problem(index)` as message."""
    if wrong.any():
        index = int(wrong.argmax())
        raise line_of(index).error(problem(index))


def residues(values: NDArray[Any], field: Field) -> NDArray[Any]:
    """Replace negative integers by their residues in a prime field. All else stays as it is."""
    if field.degree > 1 or field is ASSUMED_FIELD or values.min(initial=0) >= 0:
        return values
    negative, dtype = values < 0, np.promote_types(values.dtype, np.int64)
    if dtype.kind == "f":
        negative &= np.isfinite(values) & (values == np.floor(values))
    if field.order < (exact_below(dtype) if dtype.kind == "f" else 2**63):
        values = values.astype(dtype)
        values[negative] %= field.order
    else:
        values = values.astype(object)
        values[negative] = [int(value) % field.order for value in values[negative]]
    return values


def refuse_inexact(table: Integers, dtype: type, line_of: LineOf, floats: str) -> None:
    """Raise at a number that may have been rounded, since the file says that it held floats."""
    limit = exact_below(dtype)
    problem = f"an entry is too large to be exact in {floats}; save integers"
    refuse_first(((table <= -limit) | (table >= limit)).any(axis=1), line_of, lambda _: problem)


def elements(table: Integers, field: Field, line_of: LineOf) -> NDArray[Any]:
    # NumPy 2.1 crashes if it compares strided rows with an integer beyond their dtype.
    table = np.ascontiguousarray(residues(table, field))
    wrong = (table < 0) | (table >= field.order)
    refuse_first(
        wrong.any(axis=1),
        line_of,
        lambda row: (
            f"the entry {table[row][wrong[row]][0]} is not in {field._name},"
            f" whose elements are the integers from 0 to {field.order - 1}"
        ),
    )
    return table.astype(field.dtype)


def powers_of_x(field: Field) -> NDArray[Any]:
    """Return all non-zero elements, indexed by their exponent as a power of x."""
    if field.degree == 1 and field.order > 2:
        raise ValueError(f"the entries are exponents of x, which {field._name} does not have")
    kind = field._kind
    if field.irreducible_poly and kind.primitive_element != field.characteristic:
        raise ValueError(
            "the entries are exponents of x, so the polynomial must be primitive,"
            f" and {kind.spell_polynomial(field.irreducible_poly)} is not"
        )
    return np.asarray(field.primitive_element ** np.arange(field.order - 1))


def require_coordinates(coordinates: Integers, shape: tuple[int, int], line_of: LineOf) -> None:
    """Raise unless each (row, column), counted from 1, lies in the matrix and occurs once."""
    rows, columns = coordinates.T

    def position(index: int) -> str:
        return f"row {rows[index]}, column {columns[index]}"

    refuse_first(
        (rows < 1) | (rows > shape[0]) | (columns < 1) | (columns > shape[1]),
        line_of,
        lambda index: (
            f"{position(index)} is outside the {shape[0]} x {shape[1]} matrix, which counts from 1"
        ),
    )
    keys = rows * shape[1] + columns
    if not np.diff(np.sort(keys)).all():
        repeated = np.ones(len(keys), bool)
        repeated[np.unique(keys, return_index=True)[1]] = False
        refuse_first(repeated, line_of, lambda index: f"{position(index)} is given a second time")


def from_triples(field: Field, shape: tuple[int, int], table: Integers, line_of: LineOf) -> Matrix:
    """Check a table of (row, column, value), counted from 1, and return its matrix."""
    require_coordinates(table[:, :2], shape, line_of)
    return scatter(field, shape, table[:, :2], elements(table[:, 2:], field, line_of)[:, 0])


def scatter(field: Field, shape: tuple[int, int], coordinates: Integers, values: Any) -> Matrix:
    """Return the matrix with these values at coordinates counted from 1, and zeros elsewhere."""
    from scipy.sparse import coo_array

    return field(coo_array((values, tuple(coordinates.T.astype(np.intp) - 1)), shape=shape))
