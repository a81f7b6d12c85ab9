"""Launching curve.cu."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from fieldwarp._backends.cuda.kernel import Kernel, divide_up, instance, spans_argument
from fieldwarp._backends.curve import Curve
from fieldwarp._backends.curve_tables import base_table
from fieldwarp._backends.protocols import HostBytes
from fieldwarp._backends.spans import Spans

if TYPE_CHECKING:
    from fieldwarp._backends.cuda.gpu import Gpu

# Eight bits are 3% faster on an H100, but spill secret registers to memory.
WINDOW_BITS = 7
_THREADS, _ELEMENT_BYTES, _PENDING_BYTES = 128, 32, 128


class _Work(NamedTuple):
    #: In C++, with {} for the field.
    name: str
    #: As many as a multiprocessor holds without spilling registers.
    blocks: int = 4
    has_option: bool = False
    #: The most items of a thread that share an inversion, or none if they need none.
    batch: int = 0
    slot_elements: int = 0
    inlined: bool = True

    @property
    def kernel(self) -> Kernel:
        field = instance("Field32", self.inlined)
        name = instance(
            "curve::run", f"curve::{self.name.format(field, field)}", field, self.blocks
        )
        return Kernel("curve.cu", name, _THREADS)


_TABLE = f"curve::ShuffledTable<{WINDOW_BITS}>"
# Signing has a slot for each item of a batch.
_NONCES = 32
_STEPS = _Work("", has_option=True, slot_elements=512)
_WORKS = {
    "base_multiples": _Work(f"BaseMultiples<{{}}, {_TABLE}>", 3, has_option=True, batch=32),
    "expansion": _Work("Expansion"),
    "signing": _Work(f"Signing<{{}}, {_TABLE}>", 3, batch=_NONCES, slot_elements=_NONCES),
    "multiply_add": _Work("MultiplyAdd"),
    "verification": _Work(
        "Verification<{}>", 3, has_option=True, batch=16, slot_elements=9 * 4, inlined=False
    ),
    "exchange": _Work("Exchange<{}>", batch=16),
    "seed_search": _Work("SeedSearch<{}>", has_option=True, batch=64),
    "edwards_search": _STEPS._replace(name="StepSearch<{}, curve::EdwardsWalk<{}>>", blocks=3),
    "montgomery_search": _STEPS._replace(name="StepSearch<{}, curve::MontgomeryWalk<{}>>"),
}
_KERNELS = {name: work.kernel for name, work in _WORKS.items()}


def kernels() -> Iterator[Kernel]:
    return iter(_KERNELS.values())


class CudaCurve(Curve):
    variable_time_bits, reach = 16, 4096

    def __init__(self, gpu: "Gpu") -> None:
        super().__init__(gpu)
        self._gpu, self._prepared = gpu, set[tuple[str, ...]]()

    def _prepare(self, *works: str) -> None:
        if works not in self._prepared:
            self._gpu.prepare([_KERNELS[work] for work in works])
            self._prepared.add(works)

    def _arranged_table(self) -> HostBytes:
        # From [group][lane][part] to the [group][part][lane] of ShuffledTable.
        return base_table(WINDOW_BITS).reshape(-1, 32, 6, 16).swapaxes(1, 2)

    def width(self, work: str) -> int:
        return self._gpu.multiprocessors * _WORKS[work].blocks * _THREADS

    def _run(self, work: str, count: int, out: Spans, *inputs: Spans, option: int = 0) -> None:
        gpu, plan = self._gpu, _WORKS[work]
        blocks = divide_up(min(count, self.width(work)), _THREADS)
        threads = blocks * _THREADS
        batch = min(plan.batch, divide_up(count, threads))
        pending_bytes = threads * batch * _PENDING_BYTES
        scratch = gpu.empty((pending_bytes + threads * plan.slot_elements * _ELEMENT_BYTES,))
        fields = b"".join([spans_argument(gpu, each) for each in (out, *inputs)])
        if plan.has_option:
            fields += option.to_bytes(8, "little")
        pending = gpu.address(scratch)
        gpu.launch(
            _KERNELS[work], blocks, fields, count, pending, batch or 1, pending + pending_bytes
        )
