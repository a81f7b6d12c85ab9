"""The decoders that sinter's workers unpickle. This module alone needs the `qec` extra."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import sinter
from numpy.typing import NDArray

from fieldwarp._matrix import GF
from fieldwarp.codes._decoder import BpOsd
from fieldwarp.codes._error_models import matrices_of


@dataclass(frozen=True)
class SinterBpOsd(sinter.Decoder):  # type: ignore[misc]
    """The options of a `BpOsd`, which sinter applies to each circuit's error model."""

    iterations: int
    scaling: float
    order: int
    device: str

    def compile_decoder_for_dem(self, *, dem: Any) -> "CompiledBpOsd":
        return CompiledBpOsd(dem, **asdict(self))


class CompiledBpOsd(sinter.CompiledDecoder):  # type: ignore[misc]
    """A `BpOsd` for one error model, which predicts the flips of its observables."""

    def __init__(self, dem: Any, **options: Any) -> None:
        checks, observables, priors = matrices_of(dem)
        self._decoder = BpOsd(checks, priors, **options)
        self._detectors, self._flips = checks.shape[0], GF(2)(observables.T)

    def decode_shots_bit_packed(
        self, *, bit_packed_detection_event_data: NDArray[np.uint8]
    ) -> NDArray[np.uint8]:
        events = bit_packed_detection_event_data
        errors = self._decoder.decode(GF(2).from_packed(events, self._detectors, bitorder="little"))
        predictions: NDArray[np.uint8] = (errors @ self._flips).to_packed(bitorder="little")
        return predictions
