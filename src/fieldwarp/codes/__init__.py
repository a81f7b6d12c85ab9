"""The jobs of those who design error-correcting codes, classical and quantum."""

from fieldwarp.codes._decoder import BpOsd
from fieldwarp.codes._distance import Bound, distance_bound
from fieldwarp.codes._logicals import logical_operators
from fieldwarp.codes._sinter_names import sinter_decoders

__all__ = ["Bound", "BpOsd", "distance_bound", "logical_operators", "sinter_decoders"]
