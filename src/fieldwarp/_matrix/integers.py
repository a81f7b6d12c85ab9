"""A caller's exponents and multipliers, checked and in the forms of `_algorithms.powers`."""

import operator
from typing import Any

import numpy as np

from fieldwarp._arrays import Location, view_or_download


def exponents(value: Any, location: Location) -> Any:
    """Return the integers of a number, a list or an array. `location` must be entered."""
    if isinstance(value, list | tuple | range):
        # NumPy would round a list that mixes integers above and below 2^63.
        value = np.array(value, object)
    found = _integers(value, location, "an exponent")
    if found is None:
        raise TypeError(f"an exponent is an integer or an array of them, not {_described(value)}")
    if not isinstance(found, int) and found.dtype.kind == "i":
        location.device.refuse_capture("a negative power of zero must raise an error")
    return found


def multiples(value: Any, location: Location, dtype: np.dtype[Any]) -> Any:
    """Return the integers of a number or an array, unless they look like elements of `dtype`."""
    found = _integers(value, location, "a multiplier")
    if found is None:
        raise TypeError(
            f"a Matrix is multiplied by another or by integers, not by {_described(value)};"
            " call the field on it first"
        )
    if dtype.kind == "u" and not isinstance(found, int) and found.dtype == dtype:
        raise TypeError(
            f"an array of {dtype} may be meant as elements or as integer multiples;"
            " call the field on it for the first, or give it a signed dtype for the second"
        )
    return found


def has_negative(integers: Any) -> bool:
    if isinstance(integers, int):
        return integers < 0
    return integers.dtype.kind in "iO" and integers.size > 0 and int(integers.min()) < 0


def _integers(value: Any, location: Location, name: str) -> Any:
    if isinstance(value, int | np.integer | np.bool):
        return int(value)
    # The operators of NumPy's subclasses, such as galois's arrays, mean something else.
    is_subclass = isinstance(value, np.ndarray) and type(value) not in (np.ndarray, np.memmap)
    if is_subclass or not hasattr(value, "__dlpack_device__"):
        return None
    array = view_or_download(value, location, name)
    if not array.ndim or isinstance(array, np.ndarray):
        location.device.refuse_capture(f"it takes {name} through the host; give an int")
    if array.dtype == object:
        try:
            array = np.array([*map(operator.index, array.flat)], object).reshape(array.shape)
        except TypeError:
            return None
    elif array.dtype.kind not in "biu":
        return None
    if not array.ndim:
        return int(array)
    return array if array.dtype == object else location.device.xp.asarray(array)


def _described(value: Any) -> str:
    dtype = getattr(value, "dtype", None)
    return type(value).__name__ + ("" if dtype is None or np.isscalar(value) else f" of {dtype}")
