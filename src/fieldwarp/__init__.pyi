from fieldwarp import (
    aes,
    blake3,
    cobblestone,
    codes,
    ed25519,
    erasure,
    linalg,
    parallel,
    polynomials,
    sealed,
    vanity,
    x25519,
)
from fieldwarp._backends import DeviceError
from fieldwarp._calls.operands import Ragged
from fieldwarp._matrix import GF, Field, Matrix
from fieldwarp._matrix_files import load_matrix, save_matrix

__version__: str
__all__ = [
    "GF",
    "DeviceError",
    "Field",
    "Matrix",
    "Ragged",
    "aes",
    "blake3",
    "cobblestone",
    "codes",
    "ed25519",
    "erasure",
    "linalg",
    "load_matrix",
    "parallel",
    "polynomials",
    "save_matrix",
    "sealed",
    "vanity",
    "x25519",
]
