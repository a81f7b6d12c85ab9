"""A real GPU, driven through CuPy."""

from contextlib import AbstractContextManager
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fieldwarp._backends.cuda.gpu import Gpu
from fieldwarp._backends.cuda.kernel import Argument, Kernel
from fieldwarp._backends.protocols import Array, DeviceError

_OLDEST_ARCHITECTURE = 75
_INSTALL = (
    "install fieldwarp with its cuda13 extra, or cuda12 if nvidia-smi shows CUDA 12:"
    " pip install '.[cuda13]' in its checkout"
)


def _cupy() -> ModuleType:
    try:
        import cupy

        from fieldwarp._backends.cuda import compiler

        compiler.version()
    except (ImportError, RuntimeError) as error:
        missing = getattr(error, "name", None) or "NVRTC"
        package = {"cupy": "CuPy", "cuda": "cuda-bindings"}.get(missing.split(".")[0], missing)
        raise DeviceError(f"CUDA needs {package}, which could not be loaded; {_INSTALL}") from error
    return cupy  # type: ignore[no-any-return]


def count() -> int:
    """The number of GPUs, which is at least one."""
    runtime = _cupy().cuda.runtime
    try:
        return int(runtime.getDeviceCount())
    except runtime.CUDARuntimeError as error:
        raise DeviceError(
            f"CUDA found no GPU ({error}); it needs an NVIDIA card, and a driver from"
            " nvidia.com/drivers or your distribution for which nvidia-smi shows it"
        ) from error


def current_index() -> int:
    count()
    return int(_cupy().cuda.runtime.getDevice())


class CupyGpu(Gpu):
    def __init__(self, index: int) -> None:
        super().__init__()
        self.name, self.xp, self._index = f"cuda:{index}", _cupy(), index
        if index >= count():
            raise DeviceError(f"there is no {self.name}; the last GPU is cuda:{count() - 1}")
        properties = self.xp.cuda.runtime.getDeviceProperties(index)
        self.model = properties["name"].decode()
        self.architecture = 10 * properties["major"] + properties["minor"]
        self.multiprocessors = properties["multiProcessorCount"]
        self.memory_bytes = properties["totalGlobalMem"]
        self.shared_bytes = properties["sharedMemPerBlockOptin"]
        if self.architecture < _OLDEST_ARCHITECTURE:
            raise DeviceError(
                f"{self.name} is a {self.model}, sm_{self.architecture};"
                f" the kernels need sm_{_OLDEST_ARCHITECTURE} or later"
            )
        self._function = cache(self._load)

    def activate(self) -> AbstractContextManager[object]:
        return self.xp.cuda.Device(self._index)  # type: ignore[no-any-return]

    def synchronize(self) -> None:
        self.xp.cuda.Device(self._index).synchronize()

    def address(self, array: Array) -> int:
        return int(array.data.ptr)

    def upload(self, array: NDArray[Any]) -> Array:
        # `asarray` would leave a copy, perhaps of a secret, in CuPy's pool of pinned memory.
        uploaded = self.xp.empty(array.shape, array.dtype)
        if array.size:
            uploaded.set(np.asarray(array, order="C"))
            self.xp.cuda.get_current_stream().synchronize()
        return uploaded

    def download(self, array: Array) -> NDArray[Any]:
        return array.get()  # type: ignore[no-any-return]

    def launch(self, kernel: Kernel, blocks: int, *arguments: Argument) -> None:
        values = [
            np.frombuffer(value, _structure(len(value))) if isinstance(value, bytes) else value
            for value in arguments
        ]
        function = self._function(kernel.file, kernel.name)
        function((blocks,), (kernel.threads,), (*values,), shared_mem=kernel.shared_bytes)

    def _load(self, file: str, name: str) -> Any:
        from fieldwarp._backends.cuda.compiler import cached_cubin

        path = cached_cubin(Kernel(file, name, threads=0), self.architecture)
        function = self.xp.RawModule(path=str(path)).get_function(path.stem)
        function.max_dynamic_shared_size_bytes = self.shared_bytes - function.shared_size_bytes
        return function


@cache
def _structure(size: int) -> np.dtype[np.void]:
    """CuPy passes a NumPy array of one such element by value."""
    return np.dtype((np.void, size))
