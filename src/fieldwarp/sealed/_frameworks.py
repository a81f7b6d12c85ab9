"""Turning each library's tensors into bytes, and back."""

import importlib
from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from fieldwarp._arrays import HOST_ARRAY, Location, enter, locate
from fieldwarp._arrays.libraries import BYTES, JAX, NATIVE, TORCH, UINT8
from fieldwarp._arrays.locations import library_of
from fieldwarp._backends import CPU, DeviceError, choose_device, gpu
from fieldwarp._backends.protocols import Array
from fieldwarp.sealed._safetensors import DTYPES, Entry

_KINDS = {"torch": TORCH, "cupy": NATIVE, "jax": JAX, "numpy": NATIVE}
_ALIASES = {"pt": "torch", "np": "numpy", "flax": "jax"}
_CODES = {dtype.name: code for code, dtype in DTYPES.items()}
#: PyTorch counts a pair of these along the last axis as one element, and safetensors as two.
PAIRED = "F4"
_PIECE = 16 << 20


def entry_of(name: str, tensor: Any) -> Entry:
    """Return a tensor's dtype and shape, or raise TypeError if it cannot be saved."""
    label, library = f"the tensor {name!r}", library_of(tensor)
    if library is TORCH:
        _require_plain(label, tensor)
    if library is JAX and not tensor.is_fully_addressable:
        raise TypeError(f"{label} lies partly in other processes; use process_allgather first")
    if library is not JAX and locate(tensor, label).library is BYTES:
        raise TypeError(f"{label} must be an array, not {type(tensor).__name__}")
    # Unlike its text, a dtype's name leaves out the byte order.
    own = getattr(tensor.dtype, "name", str(tensor.dtype).removeprefix("torch."))
    if own not in _CODES:
        raise TypeError(f"{label} has the dtype {own}, which cannot be saved")
    shape = [*map(int, tensor.shape)]
    if _CODES[own] == PAIRED:
        if not shape:
            raise TypeError(f"{label} has the dtype {own}, which cannot be saved without an axis")
        shape[-1] *= 2
    return Entry(_CODES[own], tuple(shape))


def _require_plain(label: str, tensor: Any) -> None:
    if hasattr(tensor, "device_mesh"):
        raise TypeError(f"{label} is a DTensor; save its full_tensor(), or use CheckpointWriter")
    if tensor.is_meta or tensor.is_nested or str(tensor.layout) != "torch.strided":
        raise TypeError(f"{label} must be dense and hold data")


def identity_of(tensor: Any) -> Hashable:
    """Return a value that is equal for two living tensors if they are one view of one memory."""
    if library_of(tensor) is JAX:
        return id(tensor)
    library, device = locate(tensor, "a tensor")
    if library is TORCH:
        view = tensor.data_ptr(), tensor.stride(), tensor.is_conj(), tensor.is_neg()
    elif library is NATIVE:
        view = device.address(tensor), tensor.strides, False, False
    else:
        return id(tensor)
    return device.name, tensor.dtype, tuple(tensor.shape), view


def source_of(tensor: Any) -> Location:
    """Return where `pieces_of` gives a tensor's bytes. CuPy lacks some of JAX's dtypes."""
    if library_of(tensor) is JAX or (location := locate(tensor, "a tensor")).device is CPU:
        return HOST_ARRAY
    return location


def pieces_of(tensor: Any) -> Iterator[tuple[Location, Array]]:
    """Yield a tensor's values in row-major order and little-endian, as flat bytes."""
    if library_of(tensor) is JAX:
        tensor = _on_host(tensor)
    library, device = location = locate(tensor, "a tensor")
    with enter(location):
        if library is TORCH:
            tensor = tensor.resolve_conj().resolve_neg()
        array = library.view_memory(tensor, device)
    for part in _parts(array) if array.size else ():
        with enter(location):
            native = part if part.dtype.isnative else part.astype(part.dtype.newbyteorder())
            words = device.xp.ascontiguousarray(native.view(f"u{native.itemsize}"))
        yield location, words.reshape(-1).view(UINT8)


def _on_host(array: Any) -> Array:
    """Gather a JAX array. It would keep the gathered values for life, so a copy of it is asked."""
    is_there = [device.platform for device in array.devices()] == ["cpu"]
    return np.asarray(array if is_there else array.copy())


def _parts(array: Array) -> Iterator[Array]:
    """Cut an array into consecutive parts, each of which needs no copy or is small enough."""
    if (array.flags.c_contiguous and array.dtype.isnative) or array.nbytes <= _PIECE:
        yield array
    elif len(array) == 1:
        yield from _parts(array[0])
    else:
        yield from _parts(array[: len(array) // 2])
        yield from _parts(array[len(array) // 2 :])


class Framework:
    """The library and the device that loaded tensors go to."""

    def __init__(self, name: str, device: Any) -> None:
        self._name = _ALIASES.get(name, name)
        if self._name not in _KINDS:
            raise ValueError(f"unknown framework {name!r}; use 'torch', 'cupy', 'jax' or 'numpy'")
        self._module = importlib.import_module(self._name)
        if device in ("auto", None):
            worker = gpu() if self._name == "cupy" else CPU
            with suppress(DeviceError):
                worker = gpu() if self._has_gpu() else worker
        else:
            worker = choose_device(f"cuda:{device}" if isinstance(device, int) else device)
            if not (self._name != "cupy" if worker is CPU else self._has_gpu()):
                raise DeviceError(f"{self._name} cannot hold tensors on {worker.name} here")
        self.location = Location(_KINDS[self._name], worker)

    def _has_gpu(self) -> bool:
        if self._name == "torch":
            return bool(self._module.cuda.is_available())
        if self._name == "jax":
            return bool(self._module.default_backend() == "gpu")
        return self._name == "cupy"

    def typed(self, flat: Any, dtype: Any, entry: Entry) -> Any:
        """Return flat bytes as a tensor of this dtype and of the entry's shape."""
        shape = (*entry.shape[:-1], entry.shape[-1] // 2) if entry.dtype == PAIRED else entry.shape
        if self._name == "torch" and not entry.size:  # It will not view what has no strides.
            return flat.new_empty(shape, dtype=dtype)
        return flat.view(dtype).reshape(shape)

    def dtype(self, name: str, entry: Entry) -> Any:
        """Return the library's dtype for an entry, or raise TypeError if it cannot hold that."""
        wanted, is_torch = DTYPES[entry.dtype].name, self._name == "torch"
        refusal = f"the tensor {name!r} is {entry.dtype}, which {self._name}"
        if not wanted or (entry.dtype == PAIRED and not is_torch):
            raise TypeError(f"{refusal} cannot hold packed")
        if entry.dtype == PAIRED and (*entry.shape[-1:], 1)[0] % 2:
            raise TypeError(f"{refusal} holds only with a last axis of even length")
        dtype = getattr(self._module if is_torch else np, wanted, None)
        if dtype is None and not is_torch:
            with suppress(ImportError):  # It is slow to import, so only its own dtypes wait for it.
                dtype = getattr(importlib.import_module("ml_dtypes"), wanted, None)
        if dtype is None:
            cause = "at this version" if is_torch else "without the ml_dtypes package"
            raise TypeError(f"{refusal} lacks {cause}")
        if self._name == "jax" and self._module.dtypes.canonicalize_dtype(dtype) != dtype:
            raise TypeError(f"{refusal} would shorten; set jax_enable_x64")
        return dtype
