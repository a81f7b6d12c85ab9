"""AES, finite-field linear algebra and Ed25519, on NVIDIA GPUs and on the CPU."""

from fieldwarp import aes, ed25519, linalg
from fieldwarp._backends import DeviceError
from fieldwarp._matrix import Matrix
from fieldwarp.fields import GF, Field

__version__ = "0.1.0"
__all__ = ["GF", "DeviceError", "Field", "Matrix", "aes", "ed25519", "linalg"]
