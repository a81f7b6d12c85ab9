"""stim's detector error models as matrices."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_Numbers = frozenset[int]


class ErrorModel(NamedTuple):
    """Sparse matrices with a column for each error, and the probabilities of the errors."""

    checks: Any
    observables: Any
    priors: NDArray[np.float64]


def matrices_of(dem: Any) -> ErrorModel:
    """Return a `stim.DetectorErrorModel` with one column for each set of detectors.

    An error that is decomposed counts as a whole. No decoder can tell apart errors with the same
    detectors, so their column flips the observables that the likeliest of them does.
    """
    errors: dict[_Numbers, dict[_Numbers, float]] = defaultdict(lambda: defaultdict(float))
    for instruction in dem.flattened():
        if instruction.type != "error":
            continue
        detectors: set[int] = set()
        observables: set[int] = set()
        for target in instruction.targets_copy():
            if target.is_relative_detector_id():
                detectors ^= {target.val}
            elif target.is_logical_observable_id():
                observables ^= {target.val}
        alike, flipped = errors[frozenset(detectors)], frozenset(observables)
        alike[flipped] = odd_chance([alike[flipped], *instruction.args_copy()])
    return ErrorModel(
        with_columns(errors, dem.num_detectors),
        with_columns([max(x, key=x.__getitem__) for x in errors.values()], dem.num_observables),
        np.array([odd_chance(alike.values()) for alike in errors.values()], np.float64),
    )


def odd_chance(chances: Iterable[float]) -> float:
    """Return the probability that an odd number of these independent events occur."""
    odd = 0.0
    for chance in chances:
        odd += chance * (1 - 2 * odd)
    return odd


def with_columns(columns: Iterable[_Numbers], height: int) -> Any:
    """Return the sparse matrix whose columns have ones in these rows."""
    from scipy import sparse

    lists = list(map(sorted, columns))
    rows = np.array([row for each in lists for row in each], np.int64)
    starts = np.cumsum([0, *map(len, lists)])
    return sparse.csc_array((np.ones(len(rows), np.uint8), rows, starts), (height, len(lists)))
