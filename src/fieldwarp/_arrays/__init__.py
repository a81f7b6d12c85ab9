"""All exchange with callers' arrays: their kind, their device, their stream, and `out`."""

from fieldwarp._arrays.bulk import (
    bytes_in_shape,
    host_bytes,
    require_single_bytes,
    transform_bytes,
)
from fieldwarp._arrays.call import Call
from fieldwarp._arrays.kinds import BYTES, NATIVE
from fieldwarp._arrays.places import HOST_ARRAY, Place, enter, locate, move
from fieldwarp._arrays.secrets import Secret

__all__ = [
    "BYTES",
    "HOST_ARRAY",
    "NATIVE",
    "Call",
    "Place",
    "Secret",
    "bytes_in_shape",
    "enter",
    "host_bytes",
    "locate",
    "move",
    "require_single_bytes",
    "transform_bytes",
]
