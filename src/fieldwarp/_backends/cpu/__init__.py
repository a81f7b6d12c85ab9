"""The CPU: NumPy arrays, our extension and `cryptography`, on threads."""

import platform
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fieldwarp import _native
from fieldwarp._backends import costs
from fieldwarp._backends.cpu import curve
from fieldwarp._backends.cpu.codes.decoder import CpuDecoder
from fieldwarp._backends.cpu.codes.distance import CpuDistance
from fieldwarp._backends.cpu.erasure import CpuShards
from fieldwarp._backends.cpu.linalg import field_kernels
from fieldwarp._backends.cpu.linalg.fields import CpuField, instruction_set
from fieldwarp._backends.cpu.memory import aligned_empty
from fieldwarp._backends.protocols import Job, Shape, Transfer
from fieldwarp._backends.protocols.aes import AesKernels
from fieldwarp._backends.protocols.decoder import Model
from fieldwarp._backends.protocols.device import RANDOM_BLOCK
from fieldwarp._backends.protocols.linalg import FieldSpec
from fieldwarp._backends.protocols.spans import Spans
from fieldwarp._backends.threads import split, thread_count

_ALWAYS_ACTIVE = nullcontext()


class Cpu:
    name = "cpu"
    xp: Any = np

    def __init__(self) -> None:
        self.curve = curve.CpuCurve(self)
        self.distance = CpuDistance()

    @property
    def description(self) -> str:
        threads = thread_count()
        return f"{platform.machine()}, {threads} thread{'s' * (threads > 1)}"

    @property
    def variants(self) -> dict[str, str]:
        return {"product": instruction_set(), "aes": self.aes.name, "curve": curve.variant()}

    def _choose_aes(self) -> AesKernels:
        from fieldwarp._backends.cpu import aes  # It is slow to import.

        return aes.kernels()

    aes: Any = property(_native.Switch("FIELDWARP_CPU_AES", _choose_aes).choose)

    def _choose_shards(self) -> CpuShards:
        return CpuShards(instruction_set())

    shards: Any = property(_native.Switch("FIELDWARP_CPU_PRODUCT", _choose_shards).choose)

    def blake3(self, out: Spans, messages: Spans) -> None:
        from blake3 import blake3

        for digest, message in zip(out, messages, strict=True):
            digest.data[:] = blake3(message.data).digest()

    def decoder(self, model: Model) -> CpuDecoder:
        return CpuDecoder(model)

    def fill_random(self, out: NDArray[Any], key: tuple[int, int], bound: int) -> None:
        data = out.view(np.uint8)
        split(
            lambda part: _native.random_words(data[part], part.start, key, bound, out.itemsize),
            data.size,
            multiple=RANDOM_BLOCK,
            seconds=data.size * costs.RANDOM_BYTE,
        )

    def field(self, spec: FieldSpec) -> CpuField:
        return field_kernels(spec)

    def activate(self) -> AbstractContextManager[object]:
        return _ALWAYS_ACTIVE

    lasting = activate

    def capture(self) -> int:
        return 0

    def refuse_capture(self, why: str) -> None:
        """No graph records the CPU's work."""

    def synchronize(self) -> None:
        """Every call has finished by the time that it returns."""

    def empty(self, shape: Shape, dtype: DTypeLike = np.uint8) -> NDArray[Any]:
        return aligned_empty(shape, dtype)

    def copy(self, target: NDArray[Any], source: NDArray[Any]) -> None:
        split(
            lambda part: np.copyto(target[part], source[part]),
            len(target),
            multiple=1,
            seconds=target.nbytes * costs.MEMORY_BYTE,
        )

    def address(self, array: NDArray[Any]) -> int:
        return array.ctypes.data

    def upload(self, array: NDArray[Any]) -> NDArray[Any]:
        return array

    start_upload = download = upload

    def in_pieces(self, job: Job, size: int, *, multiple: int, seconds: float) -> None:
        split(lambda part: job(Transfer(), part), size, multiple=multiple, seconds=seconds)
