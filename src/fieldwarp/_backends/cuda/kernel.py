"""How Python names a kernel and passes its arguments."""

from pathlib import Path
from typing import NamedTuple

SOURCES = Path(__file__).parents[2] / "_kernels"

#: An integer is a pointer or an i64, and bytes are a structure passed by value.
Argument = int | bytes


class Kernel(NamedTuple):
    #: In _kernels/cuda.
    file: str
    #: As C++ writes it, with its template arguments.
    name: str
    threads: int
    shared_bytes: int = 0


def instance(template: str, *arguments: int) -> str:
    return f"{template}<{', '.join(str(argument).lower() for argument in arguments)}>"


def divide_up(a: int, b: int) -> int:
    return -(-a // b)
