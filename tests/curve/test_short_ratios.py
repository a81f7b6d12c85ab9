"""Verification's half-size scalars, on hashes that no known message has."""

import ctypes
import os
import random
import subprocess
from pathlib import Path

import pytest
from edwards import BASE, L, add, encode, times, torsion

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    includes = [f"-I{ROOT / path}" for path in ("csrc", "src/fieldwarp/_kernels")]
    source = ROOT / "tests/support/cpu_harness/short_ratios.cpp"
    built = tmp_path_factory.mktemp("ratios") / "steps.so"
    checks = "-fsanitize=shift,signed-integer-overflow", "-fno-sanitize-recover"
    options = "-std=c++17", "-O1", "-shared", "-fPIC", "-o", built
    subprocess.run([os.environ.get("CXX", "c++"), *includes, *checks, *options, source], check=True)
    return ctypes.CDLL(built)


def steps(library, k, a=BASE, r=BASE):
    out = ctypes.create_string_buffer(96)
    library.steps(out, k.to_bytes(32, "little"), encode(a), encode(r))
    u, v = (int.from_bytes(out.raw[at : at + 32], "little", signed=True) for at in (0, 32))
    assert (u - v * k) % (8 * L) == 0
    assert v % 2 == 1
    assert 0 < v < L
    assert abs(u) < 2**254
    return u, v, out.raw[64:]


def hard_scalars(chooser):
    """Yield scalars that meet a large quotient at any depth of Euclid's algorithm."""
    yield from (0, 1, 2, 8, L - 1, L - 2, L // 2)
    for bits in range(4, 252, 3):
        yield from (2**bits - 1, 2**bits)
    for bits in range(4, 140):
        for quotient_bits in (8, 29, 30, 31, 32, 33, 64, 200):
            denominator = chooser.getrandbits(bits) | 1 << bits
            error = chooser.randrange(2 + (8 * L // denominator**2 >> quotient_bits))
            yield (8 * L * chooser.randrange(denominator // 8) // denominator + error) % L


def test_any_scalar_has_a_ratio_that_keeps_the_verdict(library):
    lengths = {abs(steps(library, k)[0]).bit_length() for k in hard_scalars(random.Random(1))}
    assert lengths >= {0, 1, *range(130, 250, 10)}


def test_ordinary_ratios_have_half_the_length(library):
    chooser = random.Random(2)
    ratios = [steps(library, chooser.randrange(L)) for _ in range(1000)]
    lengths = sorted(max(abs(u), v).bit_length() for u, v, _ in ratios)
    assert lengths[900] <= 130
    assert lengths[-1] <= 136


def test_long_ratios_multiply_points_of_mixed_order(library):
    a, r = add(times(5, BASE), torsion()[1]), add(times(7, BASE), torsion()[3])
    scalars = list(hard_scalars(random.Random(3)))
    for k in scalars[:7] + scalars[7::40]:
        _, v, point = steps(library, k, a, r)
        assert point == encode(times(v, add(times(k, a), r)))
