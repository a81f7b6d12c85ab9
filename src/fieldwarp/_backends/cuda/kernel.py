"""How Python names a kernel and passes its arguments."""

import struct
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

SOURCES = Path(__file__).parents[2] / "_kernels"
WARP = 32

#: An integer is a pointer or an i64, and bytes are a structure passed by value.
Argument = int | bytes
_INTEGER = struct.Struct("q")


class Kernel(NamedTuple):
    #: In _kernels/cuda.
    file: str
    #: As C++ writes it, with its template arguments.
    name: str
    threads: int
    shared_bytes: int = 0


def as_bytes(arguments: Iterable[Argument]) -> list[bytes]:
    return [value if isinstance(value, bytes) else _INTEGER.pack(value) for value in arguments]


def instance(template: str, *arguments: int | str) -> str:
    texts = (str(value).lower() if isinstance(value, bool) else str(value) for value in arguments)
    return f"{template}<{', '.join(texts)}>"


def divide_up(a: int, b: int) -> int:
    return -(-a // b)
