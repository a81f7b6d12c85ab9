"""NVRTC needs no GPU, so every kernel is compiled, and with --every-card for each architecture."""

import re
import struct

import assembler
import pytest
from all_kernels import SHARED_KIB, kernels

from fieldwarp._backends.cuda import curve
from fieldwarp._backends.cuda.linalg import panel
from fieldwarp._backends.cuda.linalg.families import FAMILIES
from fieldwarp._backends.cuda.runtime.kernel import SOURCES


@pytest.fixture
def compiler(package):
    package("cuda.bindings")
    return package("fieldwarp._backends.cuda.runtime.compiler")


def uses():
    """For each kernel's name, the architectures that launch it, and how."""
    by_name = {}
    for architecture in SHARED_KIB:
        for kernel in dict.fromkeys(kernels(architecture)):
            by_name.setdefault(kernel.name, []).append((architecture, kernel))
    return by_name


USES = uses()


def reported(pattern, log):
    return max(map(int, re.findall(pattern, log)), default=0)


@pytest.mark.parametrize("name", USES)
def test_kernel_compiles_and_fits(compiler, name, pytestconfig):
    tried = USES[name]
    if not pytestconfig.getoption("every_card"):
        tried = [use for use in tried if use[0] == 90] or tried[:1]
    architectures, launches = zip(*tried, strict=True)
    logs = assembler.logs(compiler, launches[0], architectures)
    for architecture, kernel in tried:
        log, most_shared = logs[architecture], SHARED_KIB[architecture] << 10
        assert f"for 'sm_{architecture}" in log
        assert "warning" not in log.lower()
        assert "Performance Loss" not in log
        assert reported(r"(\d+) bytes (?:spill|stack)", log) == 0, log
        assert 0 < reported(r"Used (\d+) registers", log) * kernel.threads <= 65536, log
        assert reported(r"(\d+) bytes smem", log) + kernel.shared_bytes <= most_shared, log


def machine_code(cubin):
    """The executable sections of an ELF file."""
    table, count = struct.unpack_from("<40xQ12xH", cubin)
    sections = (struct.unpack_from("<8xQ8xQQ", cubin, table + 64 * i) for i in range(count))
    return sorted(cubin[start : start + size] for flags, start, size in sections if flags & 4)


def test_shared_ptx_gives_the_same_machine_code(compiler, missing, tmp_path):
    if not assembler.ptxas():
        missing("tools", "ptxas is not installed")
    kernel = next(kernel for kernel in curve.kernels() if "Exchange" in kernel.name)
    _, ptx = assembler.compile_with_ptx(compiler, kernel, 75)
    assembler.assemble(ptx, 75, 89, tmp_path / "cubin")
    expected = machine_code(compiler.compile_kernel(kernel, 89).cubin)
    assert expected
    assert machine_code((tmp_path / "cubin").read_bytes()) == expected


def test_no_source_tells_apart_the_architectures_that_share_ptx():
    telling = re.compile(r"(?<!#ifdef )__CUDA_ARCH(?!__ [=!]= 900)")
    found = {path.name for path in SOURCES.rglob("*.[ch]*") if telling.search(path.read_text())}
    assert found == {"limits.cu"}  # Which only leaves whole kernels out.


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_one_launch_holds_a_panel(family):
    assert panel.most_height(family) >= family.panel_height


def test_no_kernel_is_left_out():
    assert {SOURCES / "cuda" / kernel.file for kernel in kernels(90)} == {*SOURCES.rglob("*.cu")}
