"""GF(2^m) on the CPU."""

from fieldwarp._backends.cpu.linalg.fields import CpuField
from fieldwarp._native import Family


class CpuGf2m(CpuField):
    """The kernels of a field whose elements are polynomials over GF(2), in one byte each."""

    _family = Family.GF2M
    panel_width = 128
    panel_height = 160
    block_width = 256
