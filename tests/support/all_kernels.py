"""Every GPU kernel that a card of some architecture may launch."""

from fieldwarp._backends.cuda import aes, blake3, curve, erasure, limits
from fieldwarp._backends.cuda.codes import decoder, distance
from fieldwarp._backends.cuda.linalg import field

# The most shared memory of a thread block, from the CUDA programming guide.
SHARED_KIB = {75: 64, 80: 163, 89: 99, 90: 227, 120: 99}


def kernels(architecture):
    yield from aes.kernels(architecture, SHARED_KIB[architecture] << 10)
    yield from blake3.KERNELS
    yield from curve.kernels()
    yield from decoder.kernels(SHARED_KIB[architecture] << 10)
    yield from distance.kernels(SHARED_KIB[architecture] << 10)
    yield from erasure.kernels(architecture)
    yield from field.kernels(architecture, SHARED_KIB[architecture] << 10)
    yield from limits.kernels(architecture)
