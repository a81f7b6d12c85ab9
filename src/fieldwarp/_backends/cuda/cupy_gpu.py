"""A real GPU, driven through CuPy."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fieldwarp._backends.cuda.gpu import Gpu
from fieldwarp._backends.cuda.kernel import Argument, Kernel, as_bytes
from fieldwarp._backends.protocols import Array, DeviceError, HostBytes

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

    @contextmanager
    def activate(self) -> Iterator[None]:
        # Setting the device, even to what it was, gives a new thread the context to launch in.
        runtime = self.xp.cuda.runtime
        previous = runtime.getDevice()
        runtime.setDevice(self._index)
        try:
            yield
        finally:
            runtime.setDevice(previous)

    def synchronize(self) -> None:
        self.xp.cuda.Device(self._index).synchronize()

    def address(self, array: Array) -> int:
        return int(array.data.ptr)

    def start_upload(self, array: NDArray[Any]) -> Array:
        # `asarray` would leave a copy, perhaps of a secret, in CuPy's pool of pinned memory.
        uploaded = self.xp.empty(array.shape, array.dtype)
        if array.size:
            uploaded.set(np.asarray(array, order="C"))
        return uploaded

    def upload(self, array: NDArray[Any]) -> Array:
        uploaded = self.start_upload(array)
        self.xp.cuda.get_current_stream().synchronize()
        return uploaded

    def download(self, array: Array) -> NDArray[Any]:
        return array.get()  # type: ignore[no-any-return]

    def new_stream(self) -> Any:
        return self.xp.cuda.Stream(non_blocking=True)

    def is_pinned(self, array: NDArray[Any]) -> bool:
        runtime = self.xp.cuda.runtime
        return bool(runtime.pointerGetAttributes(array.ctypes.data).type == runtime.memoryTypeHost)

    def empty_pinned(self, size: int) -> HostBytes:
        return np.frombuffer(self.xp.cuda.alloc_pinned_memory(size), np.uint8, size)

    def start_copy(self, target: Array, source: Array) -> None:
        if target.size:
            stream = self.xp.cuda.get_current_stream()
            if isinstance(source, np.ndarray):
                target.data.copy_from_host_async(source.ctypes.data, source.nbytes, stream)
            else:
                source.data.copy_to_host_async(target.ctypes.data, target.nbytes, stream)

    @cached_property
    def copy_functions(self) -> tuple[int, int]:
        driver = ctypes.CDLL("libcuda.so.1")
        functions = driver.cuMemcpyHtoDAsync_v2, driver.cuStreamSynchronize
        copy, synchronize = (ctypes.cast(each, ctypes.c_void_p).value or 0 for each in functions)
        return copy, synchronize

    def launch(self, kernel: Kernel, blocks: int, *arguments: Argument) -> None:
        # Launches bound a small elimination, and this way costs a third less than a RawKernel's.
        values = (ctypes.c_char_p * len(arguments))(*as_bytes(arguments))
        self.xp.cuda.driver.launchKernel(
            self._function(kernel.file, kernel.name).ptr,
            *(blocks, 1, 1),
            *(kernel.threads, 1, 1),
            kernel.shared_bytes,
            self.xp.cuda.get_current_stream().ptr,
            ctypes.addressof(values),
            0,
        )

    def _load(self, file: str, name: str) -> Any:
        from fieldwarp._backends.cuda.compiler import cached_cubin

        path = cached_cubin(Kernel(file, name, threads=0), self.architecture)
        function = self.xp.RawModule(path=str(path)).get_function(path.stem)
        function.max_dynamic_shared_size_bytes = self.shared_bytes - function.shared_size_bytes
        return function.kernel
