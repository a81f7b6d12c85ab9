"""Compiling a kernel, which needs no GPU or driver, and the cache of the results on disk."""

import hashlib
import os
import tempfile
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from cuda.bindings import nvrtc

from fieldwarp._backends.cuda.kernel import SOURCES, Kernel
from fieldwarp._backends.protocols import DeviceError


class Compiled(NamedTuple):
    cubin: bytes
    symbol: str
    #: What the assembler says of registers and spills.
    log: str


def version() -> tuple[int, int]:
    major, minor = _checked(nvrtc.nvrtcVersion())
    return major, minor


def _options(architecture: int) -> list[str]:
    # The "a" target has the instructions that later cards dropped.
    target = "sm_90a" if architecture == 90 else f"sm_{architecture}"
    # The driver's cache would hold each kernel a second time, and gives no log on a hit.
    return [f"-arch={target}", "-std=c++17", "-default-device", "--no-cache", "--ptxas-options=-v"]


def compile_kernel(kernel: Kernel, architecture: int) -> Compiled:
    source = f'#include "{kernel.file}"'.encode()
    options = [*_options(architecture), f"-I{SOURCES}", f"-I{SOURCES / 'cuda'}"]
    (program,) = _checked(nvrtc.nvrtcCreateProgram(source, b"instance.cu", 0, [], []))
    try:
        _checked(nvrtc.nvrtcAddNameExpression(program, kernel.name.encode()))
        (failure,) = nvrtc.nvrtcCompileProgram(
            program, len(options), [os.fsencode(option) for option in options]
        )
        log = _fetch(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog, program)
        text = log.decode(errors="replace").rstrip("\0")
        if failure:
            raise DeviceError(
                f"NVRTC could not compile {kernel.name} for sm_{architecture}:\n{text}"
            )
        (symbol,) = _checked(nvrtc.nvrtcGetLoweredName(program, kernel.name.encode()))
        cubin = _fetch(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN, program)
        return Compiled(cubin, symbol.decode(), text)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def cached_cubin(kernel: Kernel, architecture: int) -> Path:
    """A file with the compiled kernel. Its stem is the kernel's symbol."""
    identity = (_sources_digest(), kernel.file, kernel.name, _options(architecture), version())
    folder = _cache_folder() / hashlib.sha256(repr(identity).encode()).hexdigest()[:32]
    if found := next(folder.glob("*.cubin"), None):
        return found
    compiled = compile_kernel(kernel, architecture)
    path = folder / f"{compiled.symbol}.cubin"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as partial:
            partial.write(compiled.cubin)
        Path(partial.name).replace(path)
    except OSError as error:
        raise DeviceError(
            f"cannot keep compiled kernels in {folder.parent}: {error.strerror};"
            " set FIELDWARP_CACHE to a folder that can be written to"
        ) from error
    return path


def _cache_folder() -> Path:
    if chosen := os.environ.get("FIELDWARP_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fieldwarp"


@cache
def _sources_digest() -> str:
    digest = hashlib.sha256()
    for path in sorted(path for path in SOURCES.rglob("*") if path.is_file()):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def _checked(result: tuple[Any, ...]) -> tuple[Any, ...]:
    if result[0]:
        raise DeviceError(f"NVRTC failed: {result[0].name}")
    return result[1:]


def _fetch(get_size: Any, get: Any, program: Any) -> bytes:
    (size,) = _checked(get_size(program))
    buffer = bytearray(size)
    _checked(get(program, buffer))
    return bytes(buffer)
