"""Exact rank, inverse and solutions. NumPy's functions of the same names call these."""

from typing import Any

from numpy.linalg import LinAlgError

from fieldwarp._matrix import Matrix

__all__ = ["LinAlgError", "inv", "matrix_rank", "solve"]


def matrix_rank(A: Matrix) -> int:
    """The number of independent rows."""
    return len(_require_matrix(A).pivots())


def inv(A: Matrix) -> Matrix:
    """The inverse. Raises LinAlgError if the matrix is singular or not square."""
    if _require_matrix(A).ndim != 2 or A.shape[0] != A.shape[1]:
        raise LinAlgError(f"only a square matrix has an inverse, and the shape is {A.shape}")
    with A._eliminated() as elimination:
        if elimination.rank < len(A):
            raise LinAlgError(
                f"the matrix is singular: its rank is {elimination.rank}, not {len(A)}"
            )
        return A._like(elimination.inverse())


def solve(A: Matrix, B: Matrix) -> Matrix:
    """An X with A @ X == B, for any shape and rank of A. B is a matrix or a vector.

    Where there are many solutions, the variables without a pivot are 0. Where there is none,
    LinAlgError is raised.
    """
    _require_matrix(A)._operand(B)
    if B.ndim not in (1, 2) or A.shape[:1] != B.shape[:1]:
        raise ValueError(
            f"the shapes {A.shape} and {B.shape} do not match:"
            " the right side needs one row for each row of the matrix"
        )
    with A._eliminated(B) as elimination:
        solution = elimination.solve(B._array if B.ndim == 2 else B._array[:, None])
        if solution is None:
            raise LinAlgError(
                f"the system is inconsistent: its {len(A)} equations have rank {elimination.rank},"
                " and the right side lies outside their span"
            )
        return A._like(solution.reshape(A.shape[1:] + B.shape[1:]))


def _require_matrix(value: Any) -> Matrix:
    if not isinstance(value, Matrix):
        raise TypeError(
            f"expected a Matrix, not {type(value).__name__}; call its field on it first"
        )
    return value
