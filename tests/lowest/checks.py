"""Tests that hold only on the lowest versions. The plugin collects them; `make test` does not."""

import ast
import importlib
import re
from importlib import metadata
from operator import attrgetter
from pathlib import Path

import cupy
import pytest
from all_kernels import kernels
from packaging.version import Version

import fieldwarp
from fieldwarp._backends.cuda.runtime import compiler
from fieldwarp._backends.cuda.runtime.kernel import SOURCES
from lowest.requirements import build_floors, runtime_floors

PACKAGE = Path(fieldwarp.__file__).parent
MODULES = sorted(PACKAGE.rglob("*.py"))
KERNEL_FILES = sorted(str(path.relative_to(SOURCES / "cuda")) for path in SOURCES.rglob("*.cu"))
ARCHITECTURES = (75, 90, 120)


@pytest.mark.parametrize(("name", "floor"), runtime_floors().items())
def test_the_floor_is_what_is_installed(name, floor):
    assert Version(metadata.version(name)) == Version(floor)


def test_the_floor_is_what_built_the_package():
    wheel = metadata.distribution("fieldwarp").read_text("WHEEL")
    name, version = re.search(r"Generator: (\S+) (\S+)", wheel).groups()
    assert Version(version) == Version(build_floors()[name])


def test_every_module_imports():
    for path in MODULES:
        parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
        if parts[-1] == "__main__":  # Importing it would run the command.
            continue
        try:
            importlib.import_module(".".join(parts).removesuffix(".__init__"))
        except ModuleNotFoundError as error:
            if error.name not in ("torch", "jax"):
                raise


def names_from_cupy():
    """Yields each dotted name that the source takes from CuPy, which it also calls `xp`."""
    for path in MODULES:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Attribute):
                text = ast.unparse(node)
                if found := re.fullmatch(r"(?:\w+\.)*(?:cupy|_?xp)\.([\w.]+)", text):
                    yield found[1]
                elif found := re.fullmatch(r"(?:self\._)?runtime\.(\w+)", text):
                    yield f"cuda.runtime.{found[1]}"


def test_cupy_has_every_name_that_the_source_uses():
    """Without a card most of that source never runs, so its names are looked up instead."""
    names = set(names_from_cupy())
    assert {"cuda.Stream.from_external", "cuda.runtime.pointerGetAttributes"} <= names
    for name in names:
        attrgetter(name)(cupy)


@pytest.mark.parametrize("file", KERNEL_FILES)
def test_nvrtc_12_8_compiles_a_kernel_of_each_file(file):
    assert compiler.version() == (12, 8)
    first = {
        each: next((k for k in kernels(each) if k.file == file), None) for each in ARCHITECTURES
    }
    assert any(first.values()), (
        f"add the kernels of {file} to `kernels` in tests/support/all_kernels.py"
    )
    for architecture, kernel in first.items():
        if kernel:
            compiled = compiler.compile_kernel(kernel, architecture)
            assert compiled.cubin.startswith(b"\x7fELF")
            assert "warning" not in compiled.log.lower()
