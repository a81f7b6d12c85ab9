"""The NumPy functions that have a meaning on a Matrix, and what computes each."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fieldwarp import linalg

_COUNTERPARTS: dict[Callable[..., Any], Callable[..., Any]] = {
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.array_equal: lambda a, b: np.array_equal(np.asarray(a), np.asarray(b)),
    np.linalg.matrix_rank: linalg.matrix_rank,
    np.linalg.inv: linalg.inv,
    np.linalg.solve: linalg.solve,
}


def counterpart(function: Callable[..., Any]) -> Callable[..., Any]:
    if function not in _COUNTERPARTS:
        raise TypeError(
            f"numpy's {function.__name__} is not defined on a Matrix;"
            " np.asarray(matrix) gives its elements as ordinary integers"
        )
    return _COUNTERPARTS[function]
