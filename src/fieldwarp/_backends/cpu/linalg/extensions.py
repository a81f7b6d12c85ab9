"""The extension fields whose elements take two bytes, on the CPU."""

from fieldwarp._backends.cpu.linalg.fields import CpuField
from fieldwarp._native import Family


class CpuGf2w(CpuField):
    """The kernels of GF(2^9) to GF(2^16)."""

    _family = Family.GF2W
    panel_width = 64
    panel_height = 80
    block_width = 256
    _short_share = 64, 1024
    _least_halved_side = 2000


class CpuGfpm(CpuField):
    """The kernels of GF(p^m) for an odd p."""

    _family = Family.GFPM
    panel_width = 32
    panel_height = 40
    block_width = 256
