"""The methods of Matrix that galois's arrays have too, as functions that take either."""

from fieldwarp._matrix import Matrix, traced
from fieldwarp._matrix.galois_arrays import also_on_galois, traceable_and_on_galois
from fieldwarp._matrix.matrix import require_matrix
from fieldwarp._untraced import give_counterparts


@traceable_and_on_galois
def matmul(A: Matrix, B: Matrix) -> Matrix:
    """Return A @ B.

    >>> F = fw.GF(7)
    >>> fw.linalg.matmul(F([[1, 2], [3, 4]]), F([1, 2]))
    Matrix([5, 4], GF(7), device='cpu')
    """
    return require_matrix(A) @ require_matrix(B)


give_counterparts({matmul: traced.matmul})


@also_on_galois
def row_reduce(A: Matrix, *, ncols: int | None = None) -> Matrix:
    """Return `A.row_reduce(ncols=ncols)`, the reduced row echelon form of each matrix.

    >>> np.asarray(fw.linalg.row_reduce(fw.GF(7)([[2, 4, 1], [1, 2, 3]]), ncols=2)).tolist()
    [[1, 2, 4], [0, 0, 6]]
    """
    return require_matrix(A).row_reduce(ncols=ncols)


@also_on_galois
def row_space(A: Matrix) -> Matrix:
    """Return a basis of the rows' span, as the rows of a matrix in reduced row echelon form.

    >>> fw.linalg.row_space(fw.GF(7)([[2, 4], [3, 6]]))
    Matrix([[1, 2]], GF(7), device='cpu')
    """
    return require_matrix(A).row_space()


@also_on_galois
def column_space(A: Matrix) -> Matrix:
    """Return a basis of the columns' span, as rows, in the form of `row_space`.

    >>> fw.linalg.column_space(fw.GF(7)([[2, 4], [3, 6]]))
    Matrix([[1, 5]], GF(7), device='cpu')
    """
    return require_matrix(A).column_space()


@also_on_galois
def null_space(A: Matrix) -> Matrix:
    """Return a basis of the x with A @ x == 0, as rows, in the form of `row_space`.

    >>> fw.linalg.null_space(fw.GF(2)([[1, 1, 0], [0, 1, 1]]))
    Matrix([[1, 1, 1]], GF(2), device='cpu')
    """
    return require_matrix(A).null_space()


@also_on_galois
def left_null_space(A: Matrix) -> Matrix:
    """Return a basis of the x with x @ A == 0, as rows, in the form of `row_space`.

    >>> fw.linalg.left_null_space(fw.GF(7)([[2, 4], [3, 6]]))
    Matrix([[1, 4]], GF(7), device='cpu')
    """
    return require_matrix(A).left_null_space()


@also_on_galois
def plu_decompose(A: Matrix) -> tuple[Matrix, Matrix, Matrix]:
    """Return `A.plu_decompose()`: P, L and U with A == P @ L @ U, which need not be galois's.

    >>> P, L, U = fw.linalg.plu_decompose(fw.GF(7)([[0, 1], [3, 4]]))
    >>> np.asarray(P @ L @ U).tolist()
    [[0, 1], [3, 4]]
    """
    return require_matrix(A).plu_decompose()
