"""The kernels of each family of fields on the CPU."""

from functools import cache

from fieldwarp._backends.cpu.linalg.extensions import CpuGf2w, CpuGfpm
from fieldwarp._backends.cpu.linalg.fields import CpuField, CpuGfp64
from fieldwarp._backends.cpu.linalg.gf2 import CpuGf2
from fieldwarp._backends.cpu.linalg.gf2m import CpuGf2m
from fieldwarp._backends.cpu.linalg.gfp import CpuGfp
from fieldwarp._backends.protocols.linalg import FieldSpec

_FAMILIES = {
    "gf2": CpuGf2,
    "gf2m": CpuGf2m,
    "gf2w": CpuGf2w,
    "gfp": CpuGfp,
    "gfp64": CpuGfp64,
    "gfpm": CpuGfpm,
}


@cache
def field_kernels(spec: FieldSpec) -> CpuField:
    """Return the kernels of a field, from the family that it names."""
    return _FAMILIES[spec.family](spec)
