"""Turning a caller's numbers into the words of a field, or naming the first that does not fit."""

import copy
import numbers
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from fieldwarp._backends import CPU
from fieldwarp._backends.protocols import Array, Device
from fieldwarp._fields.kinds import FieldKind


def from_dense(array: Array, device: Device, field: FieldKind) -> Array:
    """Return new words, or the very same object if it is stored as the field stores it."""
    elements = _checked(array, device, field, lambda flat: np.unravel_index(flat, array.shape))
    return field.layout.pack(device.xp, elements)


def from_sparse(matrix: Any, field: FieldKind) -> Array:
    """Return the words of a SciPy matrix, without a dense array of any wider dtype."""
    entries = with_repeats_added(matrix)
    values = _checked(entries.data, CPU, field, lambda flat: [at[flat] for at in entries.coords])
    *leading, columns = entries.coords
    word, place = np.divmod(columns, field.layout.per_word)
    words = np.zeros(field.layout.stored_shape(entries.shape), field.dtype)
    np.bitwise_or.at(words, (*leading, word), values << place.astype(field.dtype))
    return words


def with_repeats_added(matrix: Any) -> Any:
    """Return a SciPy matrix as coordinates that each occur once. No sum of integers wraps."""
    entries = copy.copy(matrix.tocoo())  # Its arrays are replaced below, but never changed.
    if entries.dtype.kind in "iu" and entries.nnz and not entries.has_canonical_format:
        largest = max(int(entries.data.max()), -int(entries.data.min()))
        entries.data = entries.data.astype(object if largest * entries.nnz >> 63 else np.int64)
    entries.sum_duplicates()
    return entries


def from_lists(entries: Any) -> Array:
    """Return an array of the numbers in nested lists, in which no integer is rounded."""
    entries = _in_numpy(entries)
    try:
        array = np.array(entries)
    except ValueError as error:
        raise ValueError("the rows of a matrix must all have the same length") from error
    # NumPy makes floats of integers that have no dtype in common, such as 1 and 2^63. It also
    # widens a float, which hides that it may have been rounded.
    if array.dtype.kind == "f":
        dtypes = {getattr(part, "dtype", array.dtype) for part in arrays_within(entries)}
        limit = min(exact_below(each) for each in {array.dtype, *dtypes} if each.kind == "f")
        if (array >= limit).any():
            return np.array(_as_scalars(entries), object)
    return array


def _as_scalars(entries: Any) -> Any:
    """Return nested lists of numbers that each keep their dtype."""
    is_nested = isinstance(entries, list | tuple | np.ndarray)
    return list(map(_as_scalars, entries)) if is_nested else entries


def _in_numpy(entries: Any) -> Any:
    """Return nested lists in which all arrays are NumPy's, and those of no axes are scalars."""
    if not isinstance(entries, list | tuple):
        return np.asarray(entries)[()] if hasattr(entries, "__array__") else entries
    return entries if _are_plain(entries) else list(map(_in_numpy, entries))


def _are_plain(entries: Sequence[Any]) -> bool:
    return set(map(type, entries)) <= {int, float, bool}


def arrays_within(entries: Any) -> Iterator[Any]:
    """Yield the value itself, or whatever its nested lists hold besides plain numbers."""
    if not isinstance(entries, list | tuple):
        yield entries
    elif not _are_plain(entries):
        for entry in entries:
            yield from arrays_within(entry)


def _checked(
    array: Array, device: Device, field: FieldKind, position: Callable[[int], Sequence[Any]]
) -> Array:
    if array.dtype.kind not in "biufO":
        raise TypeError(f"the elements of {field.name} are integers, not of dtype {array.dtype}")
    if (flat := _first_outside(array, device, field.order)) is not None:
        held = device.download(array.reshape(-1)[flat : flat + 1])
        entry, index = _plain(held[0]), [int(i) for i in position(flat)]
        subject = f"the entry {entry!r}{f' at {index}' if index else ''}"
        if _is_whole_below(entry, field.order):
            dtype = np.result_type(held[0])
            raise ValueError(
                f"{subject} is a {dtype}, which may have rounded it: that holds every integer only"
                f" below 2^{exact_below(dtype).bit_length() - 1}; give the elements as integers"
            )
        raise ValueError(
            f"{subject} is not in {field.name},"
            f" whose elements are the integers from 0 to {field.order - 1}"
        )
    return array.astype(field.dtype, copy=device is CPU and not array.flags.aligned)


def holds_only_elements(dtype: np.dtype[Any], order: int) -> bool:
    """Return whether every value of a dtype is an element of a field of this order."""
    return dtype.kind == "b" or (dtype.kind == "u" and order >> 8 * dtype.itemsize > 0)


def _first_outside(array: Array, device: Device, order: int) -> int | None:
    """Return the flat index of the first entry that is no element, or may have been rounded."""
    kind, xp = array.dtype.kind, device.xp
    if not array.size or holds_only_elements(array.dtype, order):
        return None
    device.refuse_capture("an entry outside the field must raise an error; make the matrix before")
    if kind == "O":
        if set(map(type, array.flat)) == {int} and 0 <= array.min() <= array.max() < order:
            return None
        return next((i for i, x in enumerate(array.flat) if not _is_element(x, order)), None)
    bound = min(order, exact_below(array.dtype)) if kind == "f" else order
    in_range = (kind == "u" or _extreme(xp.min, array) >= 0) and _extreme(xp.max, array) < bound
    if in_range and (kind != "f" or (array == xp.floor(array)).all()):
        return None
    # No integer passes through a float, which would round those of 64 bits.
    exact = array.astype(np.result_type(array.dtype, f"{kind}8"))
    largest = exact.dtype.type(min(bound, 2**63 if kind == "i" else bound) - 1)
    wrong = (exact < 0) | (exact > largest) | (kind == "f" and exact != xp.floor(exact))
    return int(wrong.argmax()) if wrong.any() else None


def _extreme(reduce: Callable[..., Array], array: Array) -> Any:
    # CuPy gives a strided or very large array to one thread block, unless an axis is kept.
    if not isinstance(array, np.ndarray) and (array.size >> 31 or not array.flags.forc):
        array = reduce(array, axis=tuple(np.argsort(array.shape)[:-1].tolist()))
    return reduce(array).item()


def exact_below(dtype: Any) -> int:
    """Return the first integer to which a float of this dtype rounds another."""
    return 2 << int(np.finfo(dtype).nmant)


def _is_element(entry: Any, order: int) -> bool:
    is_float = isinstance(entry, float | np.floating)
    return _is_whole_below(entry, min(order, exact_below(type(entry))) if is_float else order)


def _is_whole_below(entry: Any, bound: int) -> bool:
    entry = _plain(entry)
    return isinstance(entry, numbers.Real) and not entry < 0 and entry < bound and entry % 1 == 0


def _plain(entry: Any) -> Any:
    return entry.item() if isinstance(entry, np.generic) else entry
