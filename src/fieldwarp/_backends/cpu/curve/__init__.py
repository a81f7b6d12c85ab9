"""Ed25519 and X25519 on the CPU. The kernels are in csrc/curve."""

import numpy as np

from fieldwarp import _native
from fieldwarp._backends.protocols import HostBytes
from fieldwarp._backends.protocols.curve import Curve
from fieldwarp._backends.protocols.spans import Spans
from fieldwarp._backends.variants import choose_variant

VARIANTS = tuple(_native.curve_instruction_sets())


def variant() -> str:
    return choose_variant("FIELDWARP_CPU_CURVE", VARIANTS)


class CpuCurve(Curve):
    secret_bits = _native.CURVE_WINDOW_BITS
    variable_time_bits, reach, most_copied = 8, 1024, 16 << 20

    def _run(self, work: str, count: int, out: Spans, *inputs: Spans, option: int = 0) -> None:
        pairs = [(each.data, each.offsets) for each in inputs]
        _native.run_curve(variant(), work, count, (out.data, None), pairs, int(option))

    def _sign_copy(self, out: Spans, keys: Spans, messages: Spans) -> None:
        self.sign(out, keys, Spans(messages.data.copy(), messages.offsets))

    def _sign_long(self, out: Spans, keys: Spans, message: Spans) -> None:
        from fieldwarp._backends.cpu.curve.long_messages import sign_in_chunks

        for index, signature in enumerate(out):
            sign_in_chunks(self, signature, keys.item(index), message.item(0))

    def _arranged(self, table: HostBytes) -> HostBytes:
        # The two layouts of TwofoldTable.
        words = table.view(np.uint32)
        return np.concatenate([words, words.swapaxes(1, 2)], axis=None).view(np.uint8)

    def width(self, work: str) -> int:
        return 1
