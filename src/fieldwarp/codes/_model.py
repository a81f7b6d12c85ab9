"""Turning a caller's checks, priors and settings into a decoder's model in integers."""

import numbers
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fieldwarp._arrays import HOST_ARRAY, view_or_download
from fieldwarp._backends.protocols import decoder
from fieldwarp._backends.protocols.decoder import Model
from fieldwarp._fields.entries import with_repeats_added
from fieldwarp._matrix import GF, Matrix
from fieldwarp.codes._arguments import as_binary, as_integer, require_two_axes

# A log-likelihood of 1 is so many units in a belief, and so many in a cost.
_BELIEF_UNITS, _COST_UNITS = 1 << 16, 1 << 14
# Columns with very many ones get coarser beliefs, so that a message can always grow this large.
_LEAST_LIMIT = 256


class Presumed(NamedTuple):
    """The errors that are likelier than not, and their syndrome, as packed bits.

    Ordered statistics clear most columns, so the model is of the differences from these errors.
    """

    errors: NDArray[np.uint8]
    syndrome: NDArray[np.uint8]


def make_model(
    H: Any, priors: Any, iterations: int, scaling: float, order: int
) -> tuple[Model, Presumed | None]:
    """Return the model and any errors that it presumes, or raise an error that names the fault."""
    settings, checks = checked_settings(iterations, scaling, order), _sparse_checks(H)
    chances = _chances(priors, checks.shape[1])
    model = _in_integers(checks, np.minimum(chances, 1 - chances), *settings)
    if not (is_likely := chances > 0.5).any():
        return model, None
    syndrome = checks @ is_likely.astype(np.int32) % 2
    return model, Presumed(GF(2)(is_likely)._words, GF(2)(syndrome)._words)


def _in_integers(
    checks: Any, chances: NDArray[np.float64], iterations: int, scaling: int, order: int
) -> Model:
    limit = (2**31 - 1) // (int(np.diff(checks.indptr).max(initial=0)) + 2)
    with np.errstate(divide="ignore"):
        costs, odds = -np.log(chances), np.log1p(-chances) - np.log(chances)
    beliefs = np.rint(odds * min(_BELIEF_UNITS, limit / _LEAST_LIMIT)).clip(0, limit)
    return Model(
        rows=checks.shape[0],
        column_starts=checks.indptr.astype(np.int32),
        column_rows=checks.indices.astype(np.int32),
        priors=beliefs.astype(np.int32),
        costs=np.rint(costs * _COST_UNITS).clip(0, decoder.MOST_COST).astype(np.int32),
        limit=limit,
        iterations=iterations,
        scaling=scaling,
        order=order,
    )


def checked_settings(iterations: int, scaling: float, order: int) -> tuple[int, int, int]:
    """Return the three as the model has them."""
    iterations, order = as_integer(iterations, "iterations"), as_integer(order, "order")
    if not 1 <= iterations <= decoder.MOST_ITERATIONS:
        hint = "; ldpc's 0 stands for the number of columns" * (iterations == 0)
        raise ValueError(
            f"iterations must be from 1 to {decoder.MOST_ITERATIONS}, not {iterations}{hint}"
        )
    if not 0 <= order <= decoder.MOST_ORDER:
        raise ValueError(f"order must be from 0 to {decoder.MOST_ORDER}, not {order}")
    if not isinstance(scaling, numbers.Real):
        raise TypeError(f"scaling must be a number, not {type(scaling).__name__}")
    if not 0 <= scaling <= 1:
        raise ValueError(f"scaling must be from 0 to 1, not {scaling}")
    return iterations, max(round(scaling * decoder.FULL_SCALE), 1) if scaling else 0, order


def _sparse_checks(H: Any) -> Any:
    """Return H as a compressed sparse column matrix without explicit zeros."""
    from scipy import sparse

    given = H if sparse.issparse(H) else as_binary(H, "H")
    require_two_axes(given.shape, "H")
    _require_at_most(given.shape[0], decoder.MOST_ROWS, "rows")
    _require_at_most(given.shape[1], decoder.MOST_COLUMNS, "columns")
    if isinstance(given, Matrix):
        _require_at_most(int(np.sum(given.weights().tolist())), decoder.MOST_ONES, "ones")
        return sparse.csc_array(np.asarray(given))
    entries = with_repeats_added(given)
    is_one = entries.data == 1
    if (wrong := np.flatnonzero(~is_one & (entries.data != 0))).size:
        index = [int(at[wrong[0]]) for at in entries.coords]
        raise ValueError(f"H: the entry {entries.data[wrong[0]]} at {index} is neither 0 nor 1")
    _require_at_most(int(is_one.sum()), decoder.MOST_ONES, "ones")
    ones = is_one[is_one], tuple(at[is_one] for at in entries.coords)
    return sparse.csc_array(ones, given.shape)


def _require_at_most(count: int, most: int, things: str) -> None:
    if count > most:
        raise ValueError(f"H has {count} {things}, but a decoder takes at most {most}")


def _chances(priors: Any, columns: int) -> NDArray[np.float64]:
    """Return the probability of each column's error."""
    is_plain = isinstance(priors, numbers.Real | list | tuple)
    given = np.asarray(priors) if is_plain else view_or_download(priors, HOST_ARRAY, "priors")
    if given.dtype.kind not in "iuf":
        raise TypeError(f"priors must be probabilities, not of dtype {given.dtype}")
    if given.shape not in ((), (columns,)):
        raise ValueError(
            f"priors must be one probability, or one for each of H's {columns} columns, but has the"
            f" shape {given.shape}"
        )
    if (wrong := np.flatnonzero(~((given >= 0) & (given <= 1)))).size:
        subject = f"priors[{wrong[0]}]" if given.ndim else "priors"
        raise ValueError(f"{subject} is {given.flat[wrong[0]]}, but a probability is from 0 to 1")
    return np.broadcast_to(given.astype(np.float64), columns)
