"""Distance searches beside codedistance. A trial is one information set of one side."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from fieldwarp._backends.protocols import HostBytes
from fieldwarp._bench import limits
from fieldwarp._bench.codes.bicycles import bicycle
from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Aim, Row, Scale
from fieldwarp._matrix import GF
from fieldwarp.codes import distance_bound
from fieldwarp.linalg import matrix_rank

# Polynomials of four terms give codes of any size, with distances so large that few pairs are
# ruled out early.
_FOUR_TERMS = ((0, 0), (3, 1), (7, 5), (2, 9)), ((0, 0), (1, 4), (9, 2), (5, 11))


def rows(rig: Rig) -> Iterator[Row]:
    gross = bicycle((12, 6))
    yield _row(rig, gross, 4_000_000, 30_000, gpu=Aim(10e3, 50e3), times_peer=Aim(10, 40))
    if not rig.quick:
        yield _row(rig, bicycle((18, 19), *_FOUR_TERMS), 300_000, 2000, gpu=Aim(500, 3000))
        # No card has the shared memory for this one.
        yield _row(rig, bicycle((60, 42), *_FOUR_TERMS), 4000, 20)


def _row(
    rig: Rig, checks: tuple[HostBytes, HostBytes], on_gpu: int, on_cpu: int, **aims: Aim
) -> Row:
    (Hx, Hz), trials = map(GF(2), checks), rig.choose(gpu=on_gpu, cpu=on_cpu, quick=2)
    n, rank = Hx.shape[1], matrix_rank(Hx)
    work = f"distance search, CSS code of n = {n}"
    search = partial(distance_bound, Hx, Hz, trials=trials, seed=0, device=rig.device.name)
    seconds, bound = rig.time(search)
    word = np.asarray(bound.word, int)
    is_word = not (checks[bound.side == "X"] @ word % 2).any() and word.sum() == bound.weight
    rig.require(is_word and (n != 144 or rig.quick or bound.weight == 12), work)

    peers = {}
    if rig.is_cpu and n < 1000:
        sample = 2 if rig.quick else trials // 10
        peers = rig.peer("codedistance", lambda: 2 * trials * _codedistance(rig, checks, sample))
    # A trial reduces the checks, and then compares each pair of words.
    macs = 2 * trials * rank * (n - rank) * n / 2
    limit = limits.field_work(rig, GF(2), macs=macs, traffic=1)
    return rig.row(work, Scale("k/s", 2 * trials), seconds, limit, peers, **aims)


def _codedistance(rig: Rig, checks: tuple[HostBytes, HostBytes], trials: int) -> float:
    """Return the seconds of one of its trials, which weigh no pairs, without its preparation."""
    import codedistance

    Hx, Lx, _, _ = codedistance.CSSCode(SX=checks[0].astype(np.int8), SZ=checks[1].astype(np.int8))
    search = partial(codedistance.codeDistance, Hx, Lx, method="QDistRndMW", seed=0)
    return rig.time(lambda: search(params={"iterCount": trials}))[0] / trials
