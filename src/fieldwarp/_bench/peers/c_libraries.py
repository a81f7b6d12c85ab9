"""Loading and calling the peers that are C libraries."""

import ctypes.util
from contextlib import suppress
from ctypes import c_void_p
from typing import Any

# `find_library` misses a library that is only on LD_LIBRARY_PATH, unless it is there to link with.
_SONAMES = {
    "isal": "libisal.so.2",
    "m4ri": "libm4ri-0.0.20200125.so",
    "m4rie": "libm4rie-0.0.20200125.so",
}


def load(name: str) -> ctypes.CDLL:
    with suppress(OSError):
        return ctypes.CDLL(ctypes.util.find_library(name) or _SONAMES[name])
    raise ModuleNotFoundError(f"lib{name} is not installed")


def new(function: Any, *arguments: object) -> c_void_p:
    """Call a C function that returns a pointer."""
    function.restype = c_void_p
    return c_void_p(function(*arguments))
