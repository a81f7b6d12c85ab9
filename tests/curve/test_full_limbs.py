"""Carries that no point is known to cause, in the field that x86 uses for single items."""

import ctypes
import os
import subprocess
from itertools import product
from pathlib import Path

import pytest
from edwards import P

from fieldwarp._backends.cpu import curve

ROOT = Path(__file__).parents[2]


@pytest.mark.skipif("avx2" not in curve.VARIANTS, reason="the processor lacks BMI2")
def test_extreme_limbs(program, tmp_path, rng):
    includes = [f"-I{ROOT / path}" for path in ("csrc", "src/fieldwarp/_kernels")]
    source, library = ROOT / "tests/support/cpu_harness/full_limbs.cpp", tmp_path / "field.so"
    options = "-std=c++17", "-O3", "-mbmi2", "-shared", "-fPIC", "-o", library
    subprocess.run([program(os.environ.get("CXX", "c++")), *includes, *options, source], check=True)
    operations, out = ctypes.CDLL(library).operations, ctypes.create_string_buffer(6 * 32)
    limbs = product([0, 2**63, 2**64 - 1], repeat=4)
    values = [sum(limb << 64 * i for i, limb in enumerate(each)) for each in limbs]
    values += [(base + step) % 2**256 for base in (0, P, 2 * P) for step in (-20, -1, 0, 1, 19, 37)]
    values += [int.from_bytes(rng.bytes(32)) for _ in range(30)]
    for a, b in product(values, repeat=2):
        operations(out, a.to_bytes(32, "little"), b.to_bytes(32, "little"))
        expected = a, a + b, a - b, a * b, a * a, a * (2**32 - 1)
        assert out.raw == b"".join((each % P).to_bytes(32, "little") for each in expected)
