"""Loading kernels through the CUDA driver, and finding the functions that the extension calls.

CuPy can load a cubin only from a file, and its launches take several times as long as those of
csrc/runtime/driver.cpp.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from fieldwarp._backends.protocols import DeviceError

# Without cuda-bindings no GPU opens, and cupy_gpu.py says what to install.
with suppress(ImportError):
    from cuda.bindings import driver as cuda

#: These errors have the same numbers in the driver and in the runtime.
OUT_OF_MEMORY, NOT_INITIALIZED, NOT_WHILE_CAPTURING = 2, 3, 900
# The extension calls the driver's functions with the signatures that they have in CUDA 12.0.
_API_VERSION = 12000
# cuda-bindings 12.9.0 fails a call that comes while its first call is still loading the driver.
_first_calls = threading.Lock()


class DriverError(DeviceError):
    """A call of the driver failed, and `status` is the CUresult that it returned."""

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status

    def __str__(self) -> str:
        try:
            _, text = cuda.cuGetErrorString(cuda.CUresult(self.status))
        except ValueError:  # The driver is newer than cuda-bindings.
            text = None
        return f"the CUDA driver failed with error {self.status}: {(text or b'unknown').decode()}"


def address_of(name: str) -> int:
    """Return the address of a driver function, whose name is given without a suffix such as _v2.

    The function takes stream 0 to be the legacy default stream, as CuPy does.
    """
    legacy = int(cuda.CUdriverProcAddress_flags.CU_GET_PROC_ADDRESS_LEGACY_STREAM)
    with _first_calls:
        address, _ = _checked(*cuda.cuGetProcAddress(name.encode(), _API_VERSION, legacy))
    if not address:
        raise DeviceError(f"the CUDA driver has no {name}; install a newer driver")
    return int(address)


def load(cubin: bytes, symbol: str, shared_bytes: int) -> int:
    """Load a kernel into the current context for good, and return its handle.

    The kernel may then use `shared_bytes` of static and dynamic shared memory together.
    """
    attribute = cuda.CUfunction_attribute
    static_size = attribute.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES
    dynamic_limit = attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    (module,) = _checked(*cuda.cuModuleLoadData(cubin))
    (function,) = _checked(*cuda.cuModuleGetFunction(module, symbol.encode()))
    (static_bytes,) = _checked(*cuda.cuFuncGetAttribute(static_size, function))
    _checked(*cuda.cuFuncSetAttribute(function, dynamic_limit, shared_bytes - static_bytes))
    return int(function)


@contextmanager
def beside_any_capture() -> Iterator[None]:
    """Let this thread allocate memory and wait for a stream while another stream is captured."""
    relaxed = cuda.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
    (previous,) = _checked(*cuda.cuThreadExchangeStreamCaptureMode(relaxed))
    try:
        yield
    finally:
        _checked(*cuda.cuThreadExchangeStreamCaptureMode(previous))


def capture_number(stream: int) -> int:
    """Return the number of the capture that a stream is part of, which no other capture has."""
    return int(_checked(*cuda.cuStreamGetCaptureInfo(stream))[1])


def is_started(index: int) -> bool:
    """Return whether this process has a context on that card."""
    (device,) = _checked(*cuda.cuDeviceGet(index))
    return bool(_checked(*cuda.cuDevicePrimaryCtxGetState(device))[1])


def has_context() -> bool:
    """Return whether this thread has a current context."""
    return bool(int(_checked(*cuda.cuCtxGetCurrent())[0]))


def leave_context() -> None:
    """Leave this thread without a current context."""
    _checked(*cuda.cuCtxSetCurrent(cuda.CUcontext(0)))


def _checked(status: int, *results: Any) -> tuple[Any, ...]:
    if status:
        raise DriverError(int(status))
    return results
