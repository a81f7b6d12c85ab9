"""Builds and tests the package on other platforms. docs/development.md says what this needs.

The arguments are the names of the platforms, by default all, and then any for pytest after `--`.
Their environments and builds are kept in build/platforms for the next run.
"""

import json
import os
import shlex
import subprocess
import sys
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "build" / "platforms"
# These packages have wheels for every platform. The tests that need any other skip.
PACKAGES = (
    "cryptography-vectors fsspec galois nanobind pytest pytest-xdist python-flint safetensors"
    " scikit-build-core"
)
TESTS = (
    "aes backends/test_constant_time.py backends/test_cpu_kernels.py backends/test_cpu_threads.py"
    " calls cli codes curve erasure files linalg matrix_files sealed vanity"
)
EMULATED_TESTS = "aes backends/test_cpu_kernels.py codes curve erasure linalg sealed"
# This is a Graviton 2. The emulator is much slower with the signed pointers of later processors.
QEMU = "qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu"
NO_WARNINGS = {"CMAKE_ARGS": "-DCMAKE_COMPILE_WARNING_AS_ERROR=ON"}
# The newest GCC needs a later C++ library than the system has.
OWN_LIBRARY = "-static-libstdc++ -Wl,--exclude-libs,ALL"


def run(*command, **variables):
    print("+", shlex.join(map(str, command)), flush=True)
    env = os.environ | {name: str(value) for name, value in variables.items()}
    subprocess.run(command, check=True, cwd=ROOT, env=env)


def uv(*arguments, **variables):
    run(sys.executable, "-m", "uv", "--quiet", *arguments, **variables)


def from_conda_forge(name, *packages, platform="linux-64"):
    """Returns the folder of the packages' programs."""
    if not (prefix := FOLDER / "conda" / name).exists():
        options = "--quiet", "--yes", "--override-channels", "--channel", "conda-forge"
        run("micromamba", "create", *options, "--platform", platform, "--prefix", prefix, *packages)
    return prefix / "bin"


def python(version):
    abi = f"python_abi=*=*_cp{version.replace('.', '')}"
    return from_conda_forge(version, f"python={version.removesuffix('t')}", abi) / "python3"


def gcc(version):
    """Returns a compiler whose programs need no more than glibc 2.17."""
    packages = f"gxx_impl_linux-64={version}", "sysroot_linux-64=2.17"
    return from_conda_forge(f"gcc{version}", *packages) / "x86_64-conda-linux-gnu-g++"


def emulated_python():
    """Returns a script that stands for aarch64's Python, so that its subprocesses start too."""
    programs = from_conda_forge("aarch64", "python=3.12", platform="linux-aarch64")
    script, real = programs / "python-emulated", shlex.quote(str(programs / "python3.12"))
    script.write_text(f'#!/bin/sh\nexec {QEMU} -0 "$0" {real} "$@"\n')
    script.chmod(0o755)
    return script


def environment(name, base):
    """Returns the Python of a virtual environment that has what the tests need."""
    if not (own := FOLDER / name / "env" / "bin" / "python").exists():
        uv("venv", "--python", base, own.parents[1])
    uv("pip", "install", "--python", own, "--only-binary=:all:", *PACKAGES.split())
    return own


def install(own, *arguments, **variables):
    uv("pip", "install", "--python", own, "--reinstall-package=fieldwarp", *arguments, **variables)
    return own


def built(name, base, compiler, **variables):
    """Returns the Python of an environment into which this compiler has built the package."""
    options = "--no-build-isolation", "--config-setting", f"build-dir={FOLDER / name / 'build'}"
    variables |= {"CXX": compiler, "CMAKE_EXPORT_COMPILE_COMMANDS": "ON", **NO_WARNINGS}
    return install(environment(name, base), *options, ".", **variables)


@cache
def wheel():
    """Returns what `make wheel` builds with the oldest compiler, for the stable ABI."""
    path, folder = f"{python('3.12').parent}:{os.environ['PATH']}", FOLDER / "wheel"
    places = f"VENV={folder / 'env'}", f"MANYLINUX={folder}"
    run("make", "wheel", *places, PATH=path, CXX=gcc(10), **NO_WARNINGS)
    (found,) = folder.glob("fieldwarp-*-cp312-abi3-*manylinux_2_17_x86_64*.whl")
    return found


def from_wheel(version):
    return install(environment(version, python(version)), wheel())


def run_tests(own, tests=TESTS, *options, **variables):
    chosen = PYTEST_ARGUMENTS or ["-nauto", *(f"tests/{each}" for each in tests.split())]
    variables |= {"PYTHONPATH": ROOT / "tests", "PATH": f"{own.parent}:{os.environ['PATH']}"}
    run(own, "-m", "pytest", "-p", "platforms.plugin", *options, *chosen, **variables)


@cache
def for_aarch64():
    return built("aarch64", emulated_python(), "aarch64-linux-gnu-g++")


def in_the_emulator():
    # QEMU 7.2 cannot map 24 GiB, and it aborts in the forked child of a threaded process.
    beyond_qemu = "offsets_beyond_32_bits or threads_and_forked_children"
    run_tests(for_aarch64(), EMULATED_TESTS, "--one-in=8", "-k", f"not ({beyond_qemu})")


def without_the_gil():
    own = built("3.14t", python("3.14t"), "clang++-22")
    # An oracle would switch the GIL on. A test checks that the package alone does not.
    run_tests(own, PYTHON_GIL=0)


def compile_for_macos():
    """Compiles the sources of the build for aarch64 again, with the headers of macOS."""
    for_aarch64()
    zig = from_conda_forge("zig", "zig=0.15") / "zig"
    headers = from_conda_forge("macos", "python=3.12", platform="osx-arm64").parent / "include"
    own = "-isystem", headers / "python3.12", "-O0", "-g0", "-o", FOLDER / "macos.o"
    for entry in json.loads((FOLDER / "aarch64" / "build" / "compile_commands.json").read_text()):
        if Path(entry["file"]).is_relative_to(ROOT / "csrc"):
            words = shlex.split(entry["command"])
            options = [word for word in words if word.startswith(("-I", "-W", "-std"))]
            run(zig, "c++", "-target", "aarch64-macos", *options, *own, "-c", entry["file"])


PLATFORMS = {
    "3.12": lambda: run_tests(from_wheel("3.12")),
    "3.13": lambda: run_tests(built("3.13", python("3.13"), gcc(16), LDFLAGS=OWN_LIBRARY)),
    "3.14": lambda: run_tests(from_wheel("3.14")),
    "3.14t": without_the_gil,
    "aarch64": in_the_emulator,
    "macos": compile_for_macos,
}

if __name__ == "__main__":
    arguments = [*sys.argv[1:], "--"]
    names = arguments[: arguments.index("--")]
    PYTEST_ARGUMENTS = sys.argv[len(names) + 2 :]
    if unknown := set(names) - set(PLATFORMS):
        sys.exit(f"{min(unknown)} is not one of the platforms {', '.join(PLATFORMS)}")
    failed = []
    for name in names or PLATFORMS:
        try:
            PLATFORMS[name]()
        except subprocess.CalledProcessError:
            failed.append(name)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
