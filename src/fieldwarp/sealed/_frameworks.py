"""Turning each library's tensors into bytes, and back."""

import importlib
from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from fieldwarp._arrays import HOST_ARRAY, Location, enter, locate
from fieldwarp._arrays.libraries import BYTES, JAX, NATIVE, TORCH, UINT8
from fieldwarp._backends import CPU, DeviceError, choose_device, gpu
from fieldwarp._backends.protocols import Array
from fieldwarp.sealed._safetensors import DTYPES, Entry

_KINDS = {"torch": TORCH, "cupy": NATIVE, "jax": JAX, "numpy": NATIVE}
_ALIASES = {"pt": "torch", "np": "numpy", "flax": "jax"}
_PIECE = 16 << 20


def entry_of(name: str, tensor: Any) -> Entry:
    """Return a tensor's dtype and shape, or raise TypeError if it cannot be saved."""
    if getattr(tensor, "is_meta", False) or getattr(tensor, "is_sparse", False):
        raise TypeError(f"the tensor {name!r} must be dense and hold data")
    if locate(tensor, f"the tensor {name!r}").library is BYTES:
        raise TypeError(f"the tensor {name!r} must be an array, not {type(tensor).__name__}")
    own = str(tensor.dtype).removeprefix("torch.")
    dtype = next((code for code, (known, _) in DTYPES.items() if known == own), None)
    if dtype is None:
        raise TypeError(f"the tensor {name!r} has the dtype {own}, which cannot be saved")
    return Entry(dtype, tuple(map(int, tensor.shape)))


def identity_of(tensor: Any) -> Hashable:
    """Return a value that is equal for two living tensors if they are one view of one memory."""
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
    location = locate(tensor, "a tensor")
    return HOST_ARRAY if location.library is JAX or location.device is CPU else location


def pieces_of(tensor: Any) -> Iterator[tuple[Location, Array]]:
    """Yield a tensor's bytes in row-major order, as flat arrays with their location."""
    if locate(tensor, "a tensor").library is JAX:
        tensor = np.asarray(tensor)
    library, device = location = locate(tensor, "a tensor")
    with enter(location):
        if library is TORCH:
            tensor = tensor.resolve_conj().resolve_neg()
        array = library.view_memory(tensor, device)
    for part in _parts(array.view(f"u{array.itemsize}")) if array.size else ():
        with enter(location):
            flat = device.xp.ascontiguousarray(part).reshape(-1).view(UINT8)
        yield location, flat


def _parts(array: Array) -> Iterator[Array]:
    """Cut an array into consecutive parts, each of which is contiguous or small enough to copy."""
    if array.flags.c_contiguous or array.nbytes <= _PIECE:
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
        if self._name == "torch" and not entry.size:  # It will not view what has no strides.
            return flat.new_empty(entry.shape, dtype=dtype)
        return flat.view(dtype).reshape(entry.shape)

    def dtype(self, name: str, entry: Entry) -> Any:
        """Return the library's dtype for an entry, or raise TypeError if it has none."""
        wanted = DTYPES[entry.dtype][0]
        dtype = getattr(self._module if self._name == "torch" else np, wanted, None)
        if dtype is None and self._name != "torch":
            with suppress(ImportError):  # It is slow to import, so only its own dtypes wait for it.
                dtype = getattr(importlib.import_module("ml_dtypes"), wanted, None)
        if dtype is None:
            raise TypeError(f"{name} is {wanted}, which {self._name} lacks without ml_dtypes")
        if self._name == "jax" and self._module.dtypes.canonicalize_dtype(dtype) != dtype:
            raise TypeError(f"{name} is {wanted}, which JAX would shorten; set jax_enable_x64")
        return dtype
