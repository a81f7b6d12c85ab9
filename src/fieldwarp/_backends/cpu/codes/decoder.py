"""Calling the decoder of csrc/codes/decoder."""

from fieldwarp import _native
from fieldwarp._backends import costs
from fieldwarp._backends.cpu.linalg.fields import instruction_set
from fieldwarp._backends.protocols import Array
from fieldwarp._backends.protocols.decoder import Model
from fieldwarp._backends.threads import team_size


def shot_seconds(model: Model) -> float:
    """Return roughly what one thread takes for a shot that does not converge."""
    ones = len(model.column_rows) + model.columns + 1
    candidates = model.columns + model.order**2 / 2 if model.order else 0
    return (
        ones * model.iterations * costs.BELIEF_MESSAGE + candidates * model.rows * costs.SWEPT_BIT
    )


class CpuDecoder:
    def __init__(self, model: Model) -> None:
        self._kernel, self._seconds = _native.Decoder(*model.tables(stride=1)), shot_seconds(model)

    def decode(self, answers: Array, syndromes: Array) -> None:
        threads = team_size(len(answers) * self._seconds)
        self._kernel.decode(instruction_set(), answers, syndromes, threads, costs.LONGEST_PART)
