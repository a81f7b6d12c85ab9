"""A product as seven products of quarters, by Winograd's form of Strassen's method.

It is exact in any field. The order of the steps needs only two quarters of further memory.
"""

from collections.abc import Callable
from functools import partial

from fieldwarp._backends.cpu.memory import aligned_empty
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.linalg import Elementwise


def multiply_by_quarters(
    out: Array,
    a: Array,
    b: Array,
    multiply: Callable[[Array, Array, Array], None],
    apply: Callable[[Elementwise, Array, Array, Array], None],
) -> None:
    """Set `out` to a @ b, where every side is even. Both functions take their output first."""
    add, subtract = partial(apply, Elementwise.ADD), partial(apply, Elementwise.SUBTRACT)
    (c11, c12, c21, c22), (a11, a12, a21, a22), (b11, b12, b21, b22) = map(_quarters, (out, a, b))
    spare = aligned_empty((max(a11.size, c11.size),), out.dtype)
    x, first = spare[: a11.size].reshape(a11.shape), spare[: c11.size].reshape(c11.shape)
    y = aligned_empty(b11.shape, out.dtype)

    subtract(x, a11, a21)
    subtract(y, b22, b12)
    multiply(c21, x, y)
    add(x, a21, a22)
    subtract(y, b12, b11)
    multiply(c22, x, y)
    subtract(x, x, a11)
    subtract(y, b22, y)
    multiply(c12, x, y)
    subtract(x, a12, x)
    multiply(c11, x, b22)
    multiply(first, a11, b11)

    add(c12, c12, first)
    add(c21, c21, c12)
    add(c12, c12, c22)
    add(c22, c22, c21)
    add(c12, c12, c11)
    subtract(y, y, b21)
    multiply(c11, a22, y)
    subtract(c21, c21, c11)
    multiply(c11, a12, b21)
    add(c11, c11, first)


def _quarters(matrix: Array) -> tuple[Array, Array, Array, Array]:
    upper, lower = matrix[: len(matrix) // 2], matrix[len(matrix) // 2 :]
    half = matrix.shape[1] // 2
    return upper[:, :half], upper[:, half:], lower[:, :half], lower[:, half:]
