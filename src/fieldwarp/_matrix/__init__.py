"""Fields as users call them, and the matrices that they make."""

from fieldwarp._matrix import numpy_functions, traced
from fieldwarp._matrix.field import GF, Field
from fieldwarp._matrix.matrix import NUMPY_FUNCTIONS, Matrix
from fieldwarp._untraced import give_counterparts

__all__ = ["GF", "Field", "Matrix"]

NUMPY_FUNCTIONS.update(numpy_functions.COUNTERPARTS)
give_counterparts(traced.COUNTERPARTS)
