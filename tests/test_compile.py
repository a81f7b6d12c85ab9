"""NVRTC needs no GPU, so every kernel is compiled for every architecture, and the cache tested."""

import re
import shutil
from types import SimpleNamespace

import pytest

from fieldwarp import DeviceError
from fieldwarp._backends.cuda import aes, arithmetic, blake3, curve, elimination, field, limits
from fieldwarp._backends.cuda.kernel import SOURCES, Kernel

# The most shared memory of a thread block, from the CUDA programming guide.
SHARED_KIB = {75: 64, 80: 163, 89: 99, 90: 227, 120: 99}
SMALL = Kernel("rows.cu", "rows::find_nonzero", 256)


def kernels(architecture):
    yield from aes.kernels()
    yield from blake3.KERNELS
    yield from curve.kernels()
    yield from field.kernels(architecture, SHARED_KIB[architecture] << 10)
    yield from limits.kernels(architecture)


@pytest.fixture
def compiler(package, monkeypatch, tmp_path):
    package("cuda.bindings")
    monkeypatch.setenv("FIELDWARP_CACHE", str(tmp_path / "cache"))
    return package("fieldwarp._backends.cuda.compiler")


@pytest.mark.parametrize(
    ("architecture", "kernel"),
    [
        pytest.param(architecture, kernel, id=f"sm_{architecture} {kernel.name}")
        for architecture in SHARED_KIB
        for kernel in dict.fromkeys(kernels(architecture))
    ],
)
def test_kernel_compiles_and_fits(compiler, architecture, kernel):
    log = compiler.compile_kernel(kernel, architecture).log

    def reported(pattern):
        return max(map(int, re.findall(pattern, log)), default=0)

    assert "warning" not in log.lower()
    assert "Performance Loss" not in log
    assert reported(r"(\d+) bytes (?:spill|stack)") == 0
    assert 0 < reported(r"Used (\d+) registers") * kernel.threads <= 65536
    assert reported(r"(\d+) bytes smem") + kernel.shared_bytes <= SHARED_KIB[architecture] << 10


@pytest.mark.parametrize("kind", arithmetic.KINDS, ids=lambda kind: kind.name)
def test_the_smallest_card_holds_a_panel(kind):
    card = SimpleNamespace(shared_bytes=min(SHARED_KIB.values()) << 10)
    assert elimination.most_panel_height(card, kind) >= kind.panel_height


def test_no_kernel_is_left_out():
    assert {SOURCES / "cuda" / kernel.file for kernel in kernels(90)} == {*SOURCES.rglob("*.cu")}


def test_the_cache_holds_one_file_for_each_architecture(compiler, monkeypatch):
    paths = [compiler.cached_cubin(SMALL, architecture) for architecture in (80, 90)]
    assert paths[0].read_bytes() != paths[1].read_bytes()
    monkeypatch.delattr(compiler, "compile_kernel")
    assert [compiler.cached_cubin(SMALL, architecture) for architecture in (80, 90)] == paths


def test_the_cache_notices_an_edited_header(compiler, monkeypatch, tmp_path):
    monkeypatch.setattr(compiler, "SOURCES", shutil.copytree(SOURCES, tmp_path / "sources"))
    monkeypatch.setattr(compiler, "_sources_digest", compiler._sources_digest.__wrapped__)
    compiler.cached_cubin(SMALL, 80)
    (compiler.SOURCES / "shared" / "base.h").write_text("#error edited\n")
    with pytest.raises(DeviceError, match=r"could not compile(.|\n)*edited"):
        compiler.cached_cubin(SMALL, 80)


def test_a_cache_that_cannot_be_written(compiler, tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(DeviceError, match="set FIELDWARP_CACHE"):
        compiler.cached_cubin(SMALL, 80)
