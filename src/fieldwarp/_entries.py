"""Checking that a caller's numbers are elements of a field."""

import numbers
from typing import Any, NoReturn

import numpy as np

from fieldwarp._backends.protocols import Array, Device


def as_elements(array: Array, device: Device, order: int, field_name: str) -> Array:
    """The array as uint8: itself if it is that already. Names the first entry that does not fit."""
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind == "O":
        wrong = np.vectorize(lambda entry: not _is_element(entry, order), [bool])(array)
    elif array.dtype.kind == "f":
        wrong = ~((array >= 0) & (array < order) & (array == device.xp.floor(array)))
    elif array.dtype.kind in "biu":
        wrong = array < 0 if array.itemsize == 1 else (array < 0) | (array >= order)
    else:
        raise TypeError(f"the elements of {field_name} are integers, not of dtype {array.dtype}")
    if wrong.any():
        _refuse(array, int(wrong.argmax()), device, order, field_name)
    return array.astype(np.uint8)


def _is_element(entry: Any, order: int) -> bool:
    return isinstance(entry, numbers.Real) and entry in range(order)


def _refuse(array: Array, flat_index: int, device: Device, order: int, field_name: str) -> NoReturn:
    index = [int(i) for i in np.unravel_index(flat_index, array.shape)]
    entry = device.download(array[(*index, ...)]).item()
    where = f" at {index}" if index else ""
    raise ValueError(
        f"the entry {entry!r}{where} is not in {field_name},"
        f" whose elements are the integers from 0 to {order - 1}"
    )
