"""The GF(2^8) product and elimination beside galois."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fieldwarp._bench import gf256_checks, limits
from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Row, Scale
from fieldwarp.fields import GF

_F = GF(256, irreducible_poly=gf256_checks.POLYNOMIAL)
# galois needs seconds at these sizes, and eight times as long at twice them.
_MOST_PEER_PRODUCT, _MOST_PEER_ELIMINATION = 256, 1024


class _Reduction(NamedTuple):
    rows: int
    columns: int
    half_rank: bool = False
    gpu_bar: float | None = None
    times_peer: float | None = None


def rows(rig: Rig) -> Iterator[Row]:
    yield _product(rig, rig.choose(gpu=16384, cpu=2048, quick=96))
    for case in rig.choose(
        gpu=[
            _Reduction(16384, 32768, gpu_bar=300),
            _Reduction(16384, 32768, half_rank=True),
            _Reduction(4096, 4096),
        ],
        cpu=[
            _Reduction(1024, 1024, times_peer=150),
            _Reduction(2048, 4096),
            _Reduction(2048, 4096, half_rank=True),
        ],
        quick=[_Reduction(96, 192, half_rank=True)],
    ):
        yield _reduction(rig, case)


def _galois(rig: Rig, operation: Callable[..., Any], *operands: Any) -> float:
    import galois
    import numba

    numba.set_num_threads(1)
    theirs = list(map(galois.GF(256, irreducible_poly=_F.irreducible_poly), operands))
    return rig.time(lambda: operation(*theirs))[0]


def _product(rig: Rig, size: int) -> Row:
    work, macs = f"GF(2^8) product, n = {size}", size**3
    scale = Scale("G MAC/s" if rig.is_cpu else "T MAC/s", macs)
    a, b = rig.random((2, size, size))
    A, B = _F(a, device=rig.device.name), _F(b, device=rig.device.name)
    seconds, product = rig.time(lambda: A @ B)
    rig.require(gf256_checks.is_product(np.asarray(product), a, b), work)

    n = min(size, _MOST_PEER_PRODUCT)
    peers = rig.peer(
        f"galois at n = {n}",
        "galois",
        lambda: _galois(rig, np.matmul, a[:n, :n], b[:n, :n]) * macs / n**3,
    )
    limit = limits.gf256_products(rig).of(macs)
    return Row(work, rig.name, scale, seconds, limit, peers, rig.bar(scale, peers, gpu=180))


def _reduction(rig: Rig, case: _Reduction) -> Row:
    m, n, scale = case.rows, case.columns, Scale("ms")
    work = f"GF(2^8) RREF, {m} x {n}{', half rank' * case.half_rank}"
    rank = min(m, n) // (1 + case.half_rank)
    shapes = [(m, rank), (rank, n)] if case.half_rank else [(m, n)]
    A, *factor = (_F(rig.random(shape), device=rig.device.name) for shape in shapes)
    A = A @ factor.pop() if factor else A
    seconds, reduced = rig.time(A.row_reduce)
    rig.require(gf256_checks.is_reduced_form(np.asarray(reduced), A), work)

    peers = {}
    if max(m, n) <= _MOST_PEER_ELIMINATION:
        peers = rig.peer(
            "galois", "galois", lambda: _galois(rig, lambda a: a.row_reduce(), np.asarray(A))
        )
    forward = m * n * rank - (m + n) * rank**2 / 2 + rank**3 / 3
    limit = limits.gf256_products(rig).of(forward + (n - rank) * rank**2 / 2)
    bar = rig.bar(scale, peers, gpu=case.gpu_bar, times_peer=case.times_peer)
    return Row(work, rig.name, scale, seconds, limit, peers, bar)
