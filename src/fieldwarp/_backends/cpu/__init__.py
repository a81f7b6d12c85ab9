"""The CPU: NumPy arrays, our extension and `cryptography`, on threads."""

import platform
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fieldwarp._backends.cpu.aes import CpuAes
from fieldwarp._backends.cpu.ed25519 import CpuEd25519
from fieldwarp._backends.cpu.gf256 import CpuGf256, instruction_set
from fieldwarp._backends.cpu.threads import thread_count
from fieldwarp._backends.protocols import HostBytes, Shape


class Cpu:
    name = "cpu"
    xp: Any = np

    def __init__(self) -> None:
        self.aes = CpuAes()
        self.ed25519 = CpuEd25519()
        self._fields = cache(CpuGf256)

    @property
    def description(self) -> str:
        threads = thread_count()
        return f"{platform.machine()}, {threads} thread{'s' * (threads > 1)}"

    @property
    def variants(self) -> dict[str, str]:
        return {"product": instruction_set()}

    def gf256(self, polynomial: int) -> CpuGf256:
        return self._fields(polynomial)

    def activate(self) -> AbstractContextManager[object]:
        return nullcontext()

    def synchronize(self) -> None:
        """Every call has finished by the time that it returns."""

    def empty(self, shape: Shape) -> HostBytes:
        return np.empty(shape, np.uint8)

    def address(self, array: NDArray[Any]) -> int:
        return array.ctypes.data

    def upload(self, array: NDArray[Any]) -> NDArray[Any]:
        return array

    def download(self, array: NDArray[Any]) -> NDArray[Any]:
        return array
