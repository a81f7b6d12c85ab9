"""Products and eliminations in the wider fields, and the operations on arrays in every field."""

import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from fieldwarp._backends.protocols import Array
from fieldwarp._bench import checks, inputs, limits, peers
from fieldwarp._bench.calls.ratio import Baseline, Call
from fieldwarp._bench.linalg.single import Product, Reduction
from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Aim, Row, Scale
from fieldwarp._matrix import GF, Field, Matrix

_MERSENNE, _GOLDILOCKS = 2**61 - 1, 2**64 - 2**32 + 1
_OF_EACH_KIND = (2, 256, 2**16, 65521, 2**31 - 1, _MERSENNE, 7**3)
_OVER_A_COPY, _TIMES_GALOIS = Aim(2, 1), Aim(3)
_SAMPLE = 200

_Case = Product | Reduction

_GPU_PRODUCTS = [
    Product(2**16, 16384, gpu=Aim(50, 130)),
    *(Product(order, 8192, gpu=Aim(8, 40)) for order in (_MERSENNE, _GOLDILOCKS)),
    *(Product(order, 8192, gpu=Aim(30, 100)) for order in (7**3, 3**5)),
]
_ON_A_GPU: list[_Case] = [
    *_GPU_PRODUCTS,
    *(Reduction(each.order, (8192, 16384), gpu=Aim(200, 40)) for each in _GPU_PRODUCTS),
]
_ON_THE_CPU: list[_Case] = [
    Product(2**16, 1024, peers.m4rie),
    Reduction(2**16, (2048, 2048), peers.m4rie, times_peer=Aim(3, 8)),
    Product(_MERSENNE, 1024, peers.flint),
    Reduction(_MERSENNE, (1024, 1024), peers.flint, times_peer=Aim(1.5, 5)),
    Product(7**3, 1024),
    Reduction(7**3, (512, 512), peers.galois, times_peer=Aim(100, 500)),
]
_QUICK: list[_Case] = [
    *(Product(each.order, 24) for each in _GPU_PRODUCTS),
    Reduction(2**16, (16, 32)),
    Reduction(_MERSENNE, (16, 32), peers.flint),
    Reduction(7**3, (16, 32)),
]


def rows(rig: Rig) -> Iterator[Row]:
    """Yield the rows. Those of arrays have baselines on one thread, so more threads omit them."""
    for case in rig.choose(gpu=_ON_A_GPU, cpu=_ON_THE_CPU, quick=_QUICK):
        yield case.row(rig)
    if rig.is_cpu and rig.threads > 1:
        return
    for field in map(GF, _OF_EACH_KIND):
        yield from _beside_copies(rig, field)
    for field in map(GF, _OF_EACH_KIND if rig.is_cpu else ()):
        yield from _beside_galois(rig, field)


def _beside_copies(rig: Rig, field: Field) -> Iterator[Row]:
    """Time the calls that memory bounds, each beside a copy that moves as many bytes."""
    height, row_bytes = rig.choose(gpu=(12_000, 40_000), cpu=(2000, 4000), quick=(6, 40))
    shape = height, row_bytes // field.dtype.itemsize * field._kind.layout.per_word
    A, B = (inputs.dense(rig, field, shape) for _ in range(2))
    B[::3] = A[::3]
    size, download = field._bytes_for(shape), rig.device.download

    def row(name: str, traffic: int, call: Call, is_right: Callable[[Any], bool]) -> Row:
        limit, source = limits.memory_traffic(rig, traffic), rig.zeros((traffic // 2,))
        copy = Baseline(rig, "a copy", partial(_copy, rig, source), limit, _OVER_A_COPY)
        return copy.row("{}, {} x {} {}".format(field._name, *shape, name), call, is_right)

    def is_equality(found: Array) -> bool:
        return not (found ^ (A.to_array() == B.to_array())).any()

    def are_weights(found: Array) -> bool:
        return np.array_equal(download(found), download((A.to_array() != 0).sum(axis=1)))

    yield row("+", 3 * size, lambda: A + B, lambda total: checks.is_sum(total, A, B))
    yield row("==", 2 * size + shape[0] * shape[1], lambda: A == B, is_equality)
    yield row("sum(0)", size, lambda: A.sum(0), lambda total: checks.is_sum_of_rows(total, A))
    yield row("sum(1)", size, lambda: A.sum(1), lambda total: checks.is_sum_of_rows(total, A.T))
    yield row("weights", size, A.weights, are_weights)


def _copy(rig: Rig, source: Array) -> None:
    """Copy into a new array. CuPy's own `copy` goes element by element, at a tenth of the speed."""
    rig.device.xp.copyto(rig.device.xp.empty_like(source), source)


def _beside_galois(rig: Rig, field: Field) -> Iterator[Row]:
    """Time elementwise products, quotients and powers, and check a sample with Python's numbers."""
    kind, count = field._kind, _SAMPLE if rig.quick else 250_000
    A, B = (field(rig.rng.integers(low, field.order, count, field.dtype)) for low in (0, 1))
    limit, scale = limits.memory_traffic(rig, 3 * field._bytes_for(A.shape)), Scale("M/s", count)

    def sample(operand: Any) -> list[int]:
        return list(map(int, np.broadcast_to(np.asarray(operand), count)[:: count // _SAMPLE]))

    def time_galois(call: Callable[[Any, Any], Any], right: Any) -> float:
        # Where galois computes with Python's integers, a part of the work is slow enough.
        part = slice(count // 50 if field.order > 2**32 else count)
        right = right if isinstance(right, int) else right[part]
        right = peers.in_galois(right) if isinstance(right, Matrix) else right
        return rig.time(partial(call, peers.in_galois(A[part]), right))[0] * count / int(part.stop)

    def is_power(a: int, exponent: int, power: int) -> bool:
        return kind.power(a, exponent) == power

    cases: list[tuple[str, Callable[[Any, Any], Any], Any, Callable[[int, int, int], bool]]] = [
        ("products", operator.mul, B, lambda a, b, product: kind.multiply(a, b) == product),
        ("quotients", operator.truediv, B, lambda a, b, quotient: kind.multiply(quotient, b) == a),
        ("cubes", operator.pow, 3, is_power),
        ("powers below 10^6", operator.pow, rig.rng.integers(10**6, size=count), is_power),
    ]
    for name, call, right, is_right in cases:
        work = f"{field._name}, {count:,} {name}"
        seconds, result = rig.time(partial(call, A, right))
        rig.require(all(map(is_right, sample(A), sample(right), sample(result))), work)
        # For each field, galois spends seconds on compiling.
        others = {} if rig.quick else rig.peer("galois", partial(time_galois, call, right))
        aims = rig.aims(scale, others, times_peer=_TIMES_GALOIS)
        yield Row(work, rig.name, scale, seconds, limit, others, *aims)
