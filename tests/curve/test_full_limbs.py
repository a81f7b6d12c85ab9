"""Carries that no point is known to cause, in the GPU's field and in x86's for single items."""

import ctypes
import os
import subprocess
from itertools import product
from pathlib import Path

import pytest
from edwards import P

from fieldwarp._backends.cpu import curve

ROOT = Path(__file__).parents[2]
KERNELS, EMULATOR = ROOT / "src/fieldwarp/_kernels", ROOT / "tests/support/emulator"
HAS_BMI2 = pytest.mark.skipif("avx2" not in curve.VARIANTS, reason="the processor lacks BMI2")


@pytest.mark.parametrize(
    ("flags", "factor"),
    [
        pytest.param(["-O3", "-mbmi2", f"-I{ROOT}/csrc"], 2**32 - 1, marks=HAS_BMI2),
        (["-O1", f"-I{EMULATOR}", f"-I{KERNELS}/cuda", "-include", "cuda.h"], 2**26 - 1),
    ],
    ids=["x86", "emulated"],
)
def test_extreme_limbs(program, tmp_path, rng, flags, factor):
    source, library = ROOT / "tests/support/cpu_harness/full_limbs.cpp", tmp_path / "field.so"
    options = "-std=c++17", f"-I{KERNELS}", "-shared", "-fPIC", "-o", library
    subprocess.run([program(os.environ.get("CXX", "c++")), *flags, *options, source], check=True)
    operations, out = ctypes.CDLL(library).operations, ctypes.create_string_buffer(6 * 32)
    limbs = product([0, 2**63, 2**64 - 1], repeat=4)
    values = [sum(limb << 64 * i for i, limb in enumerate(each)) for each in limbs]
    values += [(base + step) % 2**256 for base in (0, P, 2 * P) for step in (-20, -1, 0, 1, 19, 37)]
    halves = rng.choice([0, 1, 2**31 - 1, 2**31, 2**32 - 2, 2**32 - 1], (100, 8)).astype("<u4")
    values += [int.from_bytes(each.tobytes(), "little") for each in halves]
    values += [int.from_bytes(rng.bytes(32)) for _ in range(30)]
    for a, b in product(values, repeat=2):
        operations(out, a.to_bytes(32, "little"), b.to_bytes(32, "little"), factor)
        expected = a, a + b, a - b, a * b, a * a, a * factor
        assert out.raw == b"".join((each % P).to_bytes(32, "little") for each in expected)
