"""Ed25519 and X25519 on the CPU. The kernels are in csrc/curve.cpp."""

from fieldwarp import _native
from fieldwarp._backends.curve import Curve
from fieldwarp._backends.curve_tables import base_table
from fieldwarp._backends.protocols import HostBytes
from fieldwarp._backends.spans import Spans

#: Roughly what one thread takes for an item.
SECONDS_PER_POINT, SECONDS_PER_LADDER = 15e-6, 50e-6
#: The same for a byte of a message.
SECONDS_PER_HASHED_BYTE = 3e-9


class CpuCurve(Curve):
    variable_time_bits, reach = 8, 1024

    def _run(self, work: str, count: int, out: Spans, *inputs: Spans, option: int = 0) -> None:
        pairs = [(each.data, each.offsets) for each in inputs]
        _native.run_curve(work, count, (out.data, None), pairs, int(option))

    def _arranged_table(self) -> HostBytes:
        return base_table(_native.CURVE_WINDOW_BITS)

    def width(self, work: str) -> int:
        return 1
