"""GF(p) on the CPU.

A processor that multiplies pairs of short integers has kernels of ours for every prime. Otherwise,
and for the primes above 2^16 whose products fit one floating-point number, large products are
NumPy's, cut so that they stay exact.
"""

from contextlib import nullcontext

import numpy as np

from fieldwarp._backends import costs
from fieldwarp._backends.cpu.linalg.blas import one_blas_thread
from fieldwarp._backends.cpu.linalg.fields import CpuField, instruction_set
from fieldwarp._backends.cpu.memory import aligned_empty
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.linalg import FieldSpec
from fieldwarp._native import LIMB_BITS, Family, Kernels, Update

# With a shorter side, converting a product costs more than floating point saves. The second figure
# holds against the kernels that multiply integers.
_LEAST_SIDE, _LEAST_SIDE_AGAINST_INTEGERS = 32, 128
# A format is worth its speed only if this many terms can be summed between reductions. It is
# at least a panel's width, so a product in place reads each row of `a` whole before it writes.
_LEAST_DEPTH = 128
# At most this much is converted at a time.
_ROWS, _DEPTH, _COLUMNS = 256, 512, 1024
_LEAST_FOR_TABLES = 1 << 14

_Format = tuple[type[np.float32 | np.float64], int, int]


class CpuGfp(CpuField):
    """The kernels of an odd prime below 2^31."""

    panel_width = 64
    panel_height = 80
    block_width = 128

    def __init__(self, field: FieldSpec) -> None:
        self._family = Family.LONG_GFP if field.order >> 16 else Family.SHORT_GFP
        super().__init__(field)
        self._real, self._limbs, self._depth = _exact_format(field.order)

    def _kernels_for_powers(self, count: int) -> Kernels:
        # Tables of logarithms take half a megabyte, so only a long array is given them.
        if self._family is Family.SHORT_GFP and count >= _LEAST_FOR_TABLES:
            return self._build(instruction_set(), True)
        return self._kernels

    @property
    def _prefers_floats(self) -> bool:
        """Return whether BLAS is faster on a large product."""
        return not self._kernels.has_probe or (self._family is Family.LONG_GFP and self._limbs == 1)

    @property
    def seconds_per_mac(self) -> float:
        """The smaller the prime, the more multiply-adds a round of the probe is worth."""
        if self._prefers_floats:
            return super().seconds_per_mac
        return costs.INTEGER_ROUND / self._kernels.probe(1)

    def probe(self) -> int:
        if not self._prefers_floats:
            return super().probe()
        a, b = np.ones((_ROWS, _DEPTH), self._real), np.ones((_DEPTH, _COLUMNS), self._real)
        with one_blas_thread:
            np.matmul(a, b)
        return _ROWS * _DEPTH * _COLUMNS // self._limbs

    def _goes_alone(self, seconds: float) -> bool:
        return (
            seconds > costs.LEAST_BLAS_PRODUCT
            if self._prefers_floats
            else super()._goes_alone(seconds)
        )

    def _suits_floats(self, out: Array, b: Array) -> bool:
        least = _LEAST_SIDE_AGAINST_INTEGERS if self._kernels.has_probe else _LEAST_SIDE
        return min(*out.shape, len(b)) >= least and self._prefers_floats

    def _product(self, out: Array, a: Array, b: Array, update: Update) -> None:
        with one_blas_thread if self._suits_floats(out, b) else nullcontext():
            super()._product(out, a, b, update)

    def _piece(self, out: Array, a: Array, b: Array, update: Update) -> None:
        if not self._suits_floats(out, b):
            self._kernels.product(out, a, b, update)
            return
        for terms in _even_parts(len(b), self._depth):
            for part in _even_parts(out.shape[1], _COLUMNS):
                self._in_floats(out[:, part], a[:, terms], b[terms, part], update)
            update = Update.ADD if update is Update.SET else update

    def _in_floats(self, out: Array, a: Array, b: Array, update: Update) -> None:
        kernels, (depth, columns), height = self._kernels, b.shape, min(len(out), _ROWS)
        left = aligned_empty((height, depth * self._limbs), self._real)
        right = aligned_empty((depth * self._limbs, columns), self._real)
        sums = aligned_empty((height, columns), self._real)
        kernels.spread(right, b, left=False)
        for part in _even_parts(len(out), _ROWS):
            rows = len(out[part])
            kernels.spread(left[:rows], a[part], left=True)
            kernels.gather(out[part], np.matmul(left[:rows], right, out=sums[:rows]), update)


def _exact_format(p: int) -> _Format:
    """Return this prime's fastest type and count of limbs, and how many terms sum exactly.

    csrc/field/floats.h says how elements are written in them.
    """
    largest = p // 2
    both_limbs = (1 << LIMB_BITS - 1) + (largest >> LIMB_BITS) + 1
    formats: list[_Format] = [
        (np.float32, 1, 2**24 // largest**2),
        (np.float64, 1, (2**53 - p) // largest**2),
        (np.float64, 2, (2**53 - p) // (largest * both_limbs)),
    ]
    real, limbs, depth = next(each for each in formats if each[2] >= _LEAST_DEPTH)
    return real, limbs, min(depth, _DEPTH // limbs)


def _even_parts(size: int, most: int) -> list[slice]:
    step = -(-size // -(-size // most))
    return [slice(start, start + step) for start in range(0, size, step)]
