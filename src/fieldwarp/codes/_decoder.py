"""Belief propagation with ordered statistics decoding."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldwarp._arrays import enter
from fieldwarp._backends import CPU, choose_device
from fieldwarp._backends.cpu.codes.decoder import shot_seconds
from fieldwarp._backends.protocols import Array, Device, Transfer
from fieldwarp._backends.protocols.decoder import WORD_BYTES, Decoder
from fieldwarp._calls import Call, Cost, Operation, Work
from fieldwarp._calls.operands import Form
from fieldwarp._calls.results import Result
from fieldwarp._fields.layouts import BITS
from fieldwarp._matrix import Matrix
from fieldwarp._matrix.galois_arrays import also_on_galois
from fieldwarp._untraced import untraced
from fieldwarp.codes._arguments import as_binary
from fieldwarp.codes._model import make_model


class BpOsd:
    """A decoder of binary syndromes: min-sum belief propagation, and then ordered statistics.

    `H` has a row for each check and a column for each error, and is dense or SciPy sparse. `priors`
    is the probability of each error, or one for all. Propagation takes at most `iterations` rounds,
    and multiplies its messages by `scaling`; 0 stands for 1 - 2^-i in round i. A shot that does
    not converge is solved on its likeliest columns. With an `order` above 0, each other column is
    tried as well, and each pair of the first `order` of them. The work runs on `device`, or else
    where the syndromes are, and the answers are the same everywhere.

    >>> H = [[1, 1, 0, 0, 0], [0, 1, 1, 0, 0], [0, 0, 1, 1, 0], [0, 0, 0, 1, 1]]
    >>> fw.codes.BpOsd(H, 0.1).decode([[1, 1, 0, 0], [0, 1, 0, 0]]).tolist()
    [[0, 1, 0, 0, 0], [1, 1, 0, 0, 0]]
    """

    @untraced
    def __init__(
        self,
        H: Any,
        priors: Any,
        *,
        iterations: int = 30,
        scaling: float = 0.625,
        order: int = 0,
        device: str | None = None,
    ) -> None:
        self._model, self._presumed = make_model(H, priors, iterations, scaling, order)
        self._device = device
        self._decoders: dict[Device, Decoder] = {}
        choose_device(device)  # A device that is missing is reported now.

    def __repr__(self) -> str:
        model = self._model
        return (
            f"<BpOsd of {model.rows} checks on {model.columns} errors,"
            f" {model.iterations} iterations, order {model.order}>"
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_decoders": {}}

    @untraced
    def decode(self, syndromes: Any) -> Any:
        """Return errors of shape (..., n) that give these syndromes of shape (..., m).

        The result is of the syndromes' library and on their device: a Matrix for a Matrix, and else
        zeros and ones of dtype uint8. A syndrome that no error gives raises ValueError.

        >>> decoder = fw.codes.BpOsd([[1, 1, 0], [0, 1, 1]], [0.3, 0.01, 0.3], order=1)
        >>> decoder.decode(np.array([True, True]))
        array([1, 0, 1], dtype=uint8)
        """
        return _decode_any(syndromes, self)

    def _decode(self, syndromes: Matrix) -> Matrix:
        model, location = self._model, syndromes._location
        if syndromes.shape[-1:] != (model.rows,):
            raise ValueError(
                f"the last axis of the syndromes must have a bit for each of H's {model.rows} rows,"
                f" but their shape is {syndromes.shape}"
            )
        batch, device = syndromes.shape[:-1], location.device
        with enter(location):
            packed = syndromes._words.reshape(math.prod(batch), BITS.words(model.rows))
            if self._presumed:
                packed = packed ^ device.upload(self._presumed.syndrome)
            answers = _DECODE.call((packed,), None, self._device, (self,))
            _require_solved(device.download(answers[:, -WORD_BYTES].copy()).reshape(batch))
            errors = answers[:, : BITS.words(model.columns)].copy()
            if self._presumed:
                errors ^= device.upload(self._presumed.errors)
            words = errors.reshape(*batch, errors.shape[-1])
        return syndromes._like(words, (*batch, model.columns))

    def _on(self, device: Device) -> Decoder:
        if device not in self._decoders:
            self._decoders.setdefault(device, device.decoder(self._model))
        return self._decoders[device]


@also_on_galois
def _decode_any(syndromes: Matrix, decoder: BpOsd) -> Any:
    errors = decoder._decode(as_binary(syndromes, "syndromes"))
    if isinstance(syndromes, Matrix):
        return errors
    is_buffer = isinstance(syndromes, Sequence) and not isinstance(syndromes, list | tuple | range)
    return errors.to_array().tobytes() if is_buffer else errors.to_array()


def _require_solved(statuses: Array) -> None:
    if not statuses.any():
        return
    shots = np.argwhere(statuses)
    first = shots[0].tolist() if statuses.ndim != 1 else int(shots[0, 0])
    subject = f"the syndrome of shot {first}" if statuses.ndim else "the syndrome"
    more = f"; it is the first of {len(shots)}" if len(shots) > 1 else ""
    raise ValueError(f"{subject} is no sum of columns of H, so no error gives it{more}")


class _Answers(Result):
    def allocate(self, call: Call, values: Any, out: Any, options: Sequence[BpOsd]) -> list[Array]:
        return [call.result((len(call.inputs[0]), options[0]._model.answer_bytes), out)]


@dataclass(frozen=True)
class _Cost(Cost):
    def seconds(self, output: Any, inputs: Sequence[Any], options: Sequence[BpOsd]) -> float:
        return len(output) * shot_seconds(options[0]._model)


def _by_shots(call: Call, work: Work) -> None:
    """Take runs of shots through a GPU's pipeline. The CPU's kernel shares them out by itself."""
    shots, size = work.outputs[0].shape

    def job(transfer: Transfer, part: slice) -> None:
        work.run_part(call, transfer, lambda rows: rows[part.start // size : part.stop // size])

    if call.worker is CPU:
        job(Transfer(), slice(0, shots * size))
    else:
        call.run(job, shots * size, multiple=size, seconds=work.seconds)


_DECODE = Operation(
    {"syndromes": Form(lambda call, rows, name: call.device.xp.ascontiguousarray(rows))},
    _Answers(),
    _Cost(byte=0),
    lambda call, answers, syndromes, decoder: decoder._on(call.worker).decode(answers, syndromes),
    divide=_by_shots,
)
