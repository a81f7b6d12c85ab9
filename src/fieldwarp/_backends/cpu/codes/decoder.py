"""Calling the decoder of csrc/codes/decoder."""

from fieldwarp import _native
from fieldwarp._backends.cpu.linalg.fields import instruction_set
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.decoder import Model


class CpuDecoder:
    def __init__(self, model: Model) -> None:
        self._kernel = _native.Decoder(*model.tables(stride=1))

    @property
    def least_part(self) -> int:
        return _native.decoder_lanes(instruction_set())

    def decode(self, answers: Array, syndromes: Array) -> None:
        self._kernel.decode(instruction_set(), answers, syndromes)
