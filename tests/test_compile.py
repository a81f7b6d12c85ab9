"""NVRTC needs no GPU, so every kernel is compiled for every architecture."""

import re
from types import SimpleNamespace

import pytest

from fieldwarp._backends.cuda import aes, arithmetic, blake3, curve, elimination, field, limits
from fieldwarp._backends.cuda.kernel import SOURCES

# The most shared memory of a thread block, from the CUDA programming guide.
SHARED_KIB = {75: 64, 80: 163, 89: 99, 90: 227, 120: 99}


def kernels(architecture):
    yield from aes.kernels(architecture)
    yield from blake3.KERNELS
    yield from curve.kernels()
    yield from field.kernels(architecture, SHARED_KIB[architecture] << 10)
    yield from limits.kernels(architecture)


@pytest.fixture
def compiler(package):
    package("cuda.bindings")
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
