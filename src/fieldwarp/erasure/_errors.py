"""What erasure codes raise."""

import numpy as np
from numpy.typing import NDArray


class NotEnoughShards(ValueError):
    """The shards at hand do not determine the data."""


class InconsistentShards(ValueError):
    """No data gives these shards. `stripes` has the batch's shape, and is true where that is so."""

    stripes: NDArray[np.bool_]
