"""NumPy's .npy format. Nothing is ever unpickled."""

import io
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fieldwarp._io.outputs import Output


def recognises(content: bytes) -> bool:
    return content.startswith(np.lib.format.MAGIC_PREFIX)


def read(content: bytes) -> NDArray[Any]:
    try:
        array: NDArray[Any] = np.load(io.BytesIO(content), allow_pickle=False)
    except (MemoryError, OverflowError):
        raise ValueError("the header claims more entries than memory holds") from None
    except (ValueError, TypeError, SyntaxError, TokenError) as error:
        raise ValueError(f"not a readable .npy file of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(f"the entries must be integers, not of dtype {array.dtype}")
    if array.ndim not in (1, 2):
        raise ValueError(f"the shape {array.shape} is neither a matrix's nor a vector's")
    return array


def write(output: Output, array: NDArray[Any]) -> None:
    np.save(output, array, allow_pickle=False)
