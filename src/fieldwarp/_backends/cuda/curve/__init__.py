"""Launching curve.cu."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fieldwarp._backends.cuda.runtime.gpu import Gpu
from fieldwarp._backends.cuda.runtime.kernel import Kernel, divide_up, instance, spans_argument
from fieldwarp._backends.protocols import Array, HostBytes
from fieldwarp._backends.protocols.curve import Curve
from fieldwarp._backends.protocols.spans import Spans
from fieldwarp._forks import cached_property

# A window of the constant-time table then takes the 64 KiB of shared memory that every card has.
_SECRET_BITS, _ROW_BYTES = 10, 128
_STAGED_BYTES = _ROW_BYTES << _SECRET_BITS - 1
_THREADS, _ELEMENT_BYTES, _PENDING_BYTES = 128, 32, 128
# Up to these sizes of a message and of a batch, the signing kernel copies its messages itself.
# Beyond them a separate copy is faster, and the time to launch it no longer shows.
_LONGEST_COPIED_IN_KERNEL, _MOST_COPIED_IN_KERNEL = 256, 16 << 20
#: The `Spans` of those copies, the table's, and the address of the originals.
_END_OF_SIGNING = struct.Struct("4q32sq")


class _Work(NamedTuple):
    #: This is its name in C++, with {} for the field.
    name: str
    #: A multiprocessor holds so many thread blocks without spilling registers.
    blocks: int = 4
    has_option: bool = False
    #: The most items of a thread that share an inversion, or none if they need none.
    batch: int = 0
    slot_elements: int = 0
    inlined: bool = True
    #: This is the most threads of a block.
    threads: int = _THREADS
    shared_bytes: int = 0

    @property
    def kernel(self) -> Kernel:
        field = instance("Field32", self.inlined)
        work = f"curve::{self.name.format(field, field)}"
        name = instance("curve::run", work, field, self.threads, self.blocks)
        return Kernel("curve/curve.cu", name, self.threads, self.shared_bytes)


_TABLE = f"curve::StagedTable<{_SECRET_BITS}>"
_STAGED = _Work("", 1, has_option=True, batch=32, threads=384, shared_bytes=_STAGED_BYTES)
_PUBLIC = _Work("", 1, has_option=True, inlined=False, threads=384)
_STEPS = _Work("", 3, has_option=True, slot_elements=512)
_WORKS = {
    "tabulation": _PUBLIC._replace(name="Tabulation<{}>", slot_elements=16 * 4),
    "base_multiples": _STAGED._replace(name=f"BaseMultiples<{{}}, {_TABLE}>"),
    "expansion": _Work("Expansion"),
    # Signing has a slot for each item of a batch.
    "signing": _STAGED._replace(
        name=f"CopyingSigning<{{}}, {_TABLE}>", slot_elements=_STAGED.batch
    ),
    "multiply_add": _Work("MultiplyAdd"),
    "verification": _PUBLIC._replace(name="Verification<{}>", slot_elements=2 * 9 * 4),
    "one_key_verification": _PUBLIC._replace(name="OneKeyVerification<{}>", batch=32),
    "exchange": _Work("Exchange<{}>", batch=16),
    "seed_search": _Work("SeedSearch<{}>", 3, has_option=True, batch=64),
    "edwards_search": _STEPS._replace(name="StepSearch<{}, curve::EdwardsWalk<{}>>"),
    "montgomery_search": _STEPS._replace(name="StepSearch<{}, curve::MontgomeryWalk<{}>>"),
}
_KERNELS = {name: work.kernel for name, work in _WORKS.items()}


def kernels() -> Iterator[Kernel]:
    return iter(_KERNELS.values())


class CudaCurve(Curve):
    secret_bits, variable_time_bits, reach = _SECRET_BITS, 16, 4096

    def __init__(self, gpu: Gpu) -> None:
        super().__init__(gpu)
        self._gpu, self._prepared = gpu, set[tuple[str, ...]]()
        self.most_copied = gpu.workspace_bytes

    def _prepare(self, *works: str) -> None:
        if works not in self._prepared:
            self._gpu.prepare([_KERNELS[work] for work in works])
            self._prepared.add(works)

    def _arranged(self, table: HostBytes) -> HostBytes:
        return np.pad(table, ((0, 0), (0, 0), (0, _ROW_BYTES - table.shape[-1])))

    def width(self, work: str) -> int:
        return self._gpu.multiprocessors * _WORKS[work].blocks * _WORKS[work].threads

    def _run(self, work: str, count: int, out: Spans, *inputs: Spans, option: int = 0) -> None:
        gpu = self._gpu
        _scratch, _, launch, arguments = self._lay_out(work, count, 0)
        fields = spans_argument(gpu, out)
        for each in inputs:
            fields += spans_argument(gpu, each)
        if _WORKS[work].has_option:
            fields += option.to_bytes(8, "little")
        gpu.launch(*launch, fields, *arguments)

    def _sign_copy(self, out: Spans, keys: Spans, messages: Spans) -> None:
        gpu, data, count = self._gpu, messages.data, len(out.data)
        size = data.shape[-1]
        if (
            data.shape == (count, size)
            and 0 < size <= _LONGEST_COPIED_IN_KERNEL
            and count * size <= _MOST_COPIED_IN_KERNEL
            and data.flags.c_contiguous
        ):
            _scratch, room, launch, arguments = self._lay_out("signing", count, count * size)
            end = _END_OF_SIGNING.pack(room, 0, size, size, self._table_field, gpu.address(data))
            fields = spans_argument(gpu, out) + spans_argument(gpu, keys) + end
            gpu.launch(*launch, fields, *arguments)
            return
        copy = gpu.empty(data.shape)
        try:
            gpu.copy(copy, data)
            self.sign(out, keys, Spans(copy, messages.offsets))
        finally:
            copy.fill(0)

    @cached_property
    def _table_field(self) -> bytes:
        return spans_argument(self._gpu, self._secret_table)

    def _lay_out(
        self, work: str, count: int, room: int
    ) -> tuple[Array, int, tuple[Kernel, int], tuple[int, ...]]:
        """Allocate a launch's scratch memory, which the caller keeps until it has launched.

        Return that, the address of `room` spare bytes in it, the kernel with its number of
        blocks, and the arguments of `run` that follow the work.
        """
        gpu, plan, kernel = self._gpu, _WORKS[work], _KERNELS[work]
        if plan.threads > _THREADS:
            # Take the smallest blocks that need no more rounds than the largest.
            each = divide_up(count, gpu.multiprocessors * plan.blocks)
            each = divide_up(each, divide_up(each, plan.threads))
            kernel = Kernel(kernel.file, kernel.name, each + -each % _THREADS, kernel.shared_bytes)
        blocks = min(divide_up(count, kernel.threads), gpu.multiprocessors * plan.blocks)
        threads = blocks * kernel.threads
        batch = min(plan.batch, divide_up(count, threads))
        pending_bytes = threads * batch * _PENDING_BYTES
        used = pending_bytes + threads * plan.slot_elements * _ELEMENT_BYTES
        scratch = gpu.empty((used + room,))
        pending = gpu.address(scratch)
        return (
            scratch,
            pending + used,
            (kernel, blocks),
            (count, pending, batch or 1, pending + pending_bytes),
        )
