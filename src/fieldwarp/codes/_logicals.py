"""The logical operators of a CSS code."""

import numpy as np

from fieldwarp._matrix import Matrix
from fieldwarp._matrix.galois_arrays import also_on_galois
from fieldwarp.codes._arguments import as_css_checks
from fieldwarp.linalg import echelon


@also_on_galois
def logical_operators(Hx: Matrix, Hz: Matrix) -> tuple[Matrix, Matrix]:
    """Return Lx and Lz, which have a row for each logical qudit of a CSS code.

    `Hz @ Lx.T` and `Hx @ Lz.T` are zero, and `Lx @ Lz.T` is the identity. Plain arrays, lists and
    SciPy's sparse matrices are taken as binary. Checks that do not commute raise ValueError.

    >>> Lx, Lz = fw.codes.logical_operators([[1, 1, 1, 1]], [[1, 1, 1, 1]])
    >>> Lx.tolist(), Lz.tolist()
    ([[0, 1, 0, 1], [0, 0, 1, 1]], [[1, 1, 0, 0], [1, 0, 1, 0]])
    """
    return paired_logicals(*as_css_checks(Hx, Hz))


def paired_logicals(Hx: Matrix, Hz: Matrix) -> tuple[Matrix, Matrix]:
    """Return what `logical_operators` does, for checks that are known to commute."""
    reduced, pivots = basis(Hx)
    # Adding rows of Hx clears a word's entries at their pivots, in exactly one way. So the words
    # that are zero there stand for the classes of logical operators, one for each.
    others = np.delete(np.arange(Hx.shape[1]), pivots)
    classes, leading = basis(Hz[:, others].null_space())
    Lx, Lz = (Hx[:0].T @ Hx[:0, : len(classes)] for _ in "xz")
    Lx[others] = classes.T
    # Lx is the identity in the leading columns. So is Lz, whose entries at the pivots satisfy Hx.
    Lz[others[leading], np.arange(len(classes))] = 1
    Lz[pivots] = -reduced[:, others[leading]]
    return Lx.T.copy(), Lz.T.copy()


def basis(matrix: Matrix) -> tuple[Matrix, np.ndarray]:
    """Return the nonzero rows of the reduced form, and the columns of their pivots."""
    reduced, pivots, rank = echelon(matrix)
    return reduced[:rank], np.array(pivots[:rank].tolist(), np.intp)
