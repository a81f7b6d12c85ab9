"""Ed25519 on the CPU. The kernel is csrc/ed25519.cpp."""

from functools import cached_property

from fieldwarp import _native
from fieldwarp._backends.base_table import base_table
from fieldwarp._backends.protocols import HostBytes

SECONDS_PER_POINT = 15e-6


class CpuEd25519:
    @cached_property
    def _table(self) -> HostBytes:
        return base_table(_native.ED25519_WINDOW_BITS)

    def base_multiples(self, out: HostBytes, values: HostBytes, seeds: bool) -> None:
        _native.base_multiples(self._table, out, values, seeds)
