"""The files of `fieldwarp matrix`, from Python."""

import numbers
import operator
import os
import re
from typing import get_args

from fieldwarp._backends import choose_device
from fieldwarp._files.outputs import create
from fieldwarp._matrix import Field, Matrix
from fieldwarp._matrix.galois_arrays import also_on_galois
from fieldwarp._matrix.matrix import require_matrix
from fieldwarp._matrix_files.options import Values
from fieldwarp._matrix_files.reading import read_matrices
from fieldwarp._matrix_files.writing import writer_for
from fieldwarp._untraced import untraced

# The readers' messages name the command's options. These are the same in Python.
_KEYWORDS = {
    r" --no-header\b": " header=False",
    r" --header\b": " header=True",
    r" --values (exponents|elements)\b": r' values="\1"',
    r" --field ([0-9]+)": r" field=\1",
    r" --poly (0x\w+)": r" GF(q, irreducible_poly=\1)",
    r" --(?:field|poly)\b": " `field`",
    r" --lift ([0-9]+)": r" lift=\1",
    r" --(values|lift)\b": r" `\1`",
    r"; with two files, .*": "",
}


@untraced
def load_matrix(
    path: str | os.PathLike[str],
    field: Field | int | None = None,
    *,
    header: bool | None = None,
    values: Values | None = None,
    lift: int | None = None,
    device: str | None = None,
) -> Matrix:
    """Return the matrix or vector in a file, on `device` or else on the CPU.

    The content shows the format: .npy, .npz, text, Octave, Matrix Market, alist, .qc or SMS,
    gzipped or not. `field` is needed unless the file names its own, and must then agree with it. A
    bare order leaves the polynomial to the file. With `lift`, the file holds the shifts of a
    quasi-cyclic code, and each becomes a block of that size.

    A file that can be read in two ways raises ValueError. `header` then says whether the first line
    names the columns, and `values` whether the file holds "exponents" of x or "elements".

    >>> fw.save_matrix("a.mtx", fw.GF(7)([[1, 2], [3, 4]]))
    >>> fw.load_matrix("a.mtx")
    Matrix([[1, 2],
            [3, 4]], GF(7), device='cpu')
    """
    if values not in (None, *get_args(Values)):
        raise ValueError(f"values must be 'exponents' or 'elements', not {values!r}")
    if header not in (None, True, False) or type(header) is int:
        raise TypeError(f"header must be True or False, not {header!r}")
    if lift is not None and operator.index(lift) < 1:
        raise ValueError(f"lift must be at least 1, not {lift}")
    choose_device(device)  # A wrong name is refused before a long file is read.
    name = os.fsdecode(path)
    try:
        (matrix,) = read_matrices(
            ["./-" if name == "-" else name],  # The command takes a bare dash for standard input.
            *_as_typed(field),
            header=[] if header is None else [bool(header)],
            values=[values] if values else [],
            lift=[int(lift or 0)],
        )
    except ValueError as error:
        message = str(error)
        for option, keyword in _KEYWORDS.items():
            message = re.sub(option, keyword, message)
        raise ValueError(message) from None
    return matrix if device is None else matrix.to(device)


@also_on_galois
def save_matrix(path: str | os.PathLike[str], A: Matrix, *, overwrite: bool = False) -> None:
    """Write a matrix or a vector as .npy, .mtx, .csv or .tsv by the name's ending, or else as text.

    A further .gz compresses it. Only .mtx records the field. `A` is a Matrix or a galois array. The
    file appears whole or not at all, and replaces another only with `overwrite`.

    >>> fw.save_matrix("b.csv.gz", fw.GF(2**61 - 1)([[1, 2**60 + 1]]))
    >>> int(fw.load_matrix("b.csv.gz", 2**61 - 1)[0, 1]) == 2**60 + 1
    True
    """
    name = os.fsdecode(path)
    encode, _ = writer_for(name)
    if require_matrix(A).ndim not in (1, 2):
        raise ValueError(f"the shape {A.shape} is neither a matrix's nor a vector's")
    with create(name, replace=overwrite) as target:
        for piece in encode(A):
            target.write(piece)


def _as_typed(field: Field | int | None) -> tuple[str | None, str | None]:
    """Return the command's --field and --poly."""
    if isinstance(field, Field):
        return str(field.order), str(field.irreducible_poly) if field.degree > 1 else None
    if not isinstance(field, numbers.Integral | None):
        raise TypeError(f"field must be a field from fw.GF, or its order, not {field!r}")
    return None if field is None else str(field), None
