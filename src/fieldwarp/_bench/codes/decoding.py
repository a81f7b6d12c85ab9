"""BpOsd beside ldpc, on a circuit of the [[144,12,12]] code. SciPy checks the syndromes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from fieldwarp._backends.protocols import Array, HostBytes
from fieldwarp._bench import limits
from fieldwarp._bench.codes.circuits import memory_model
from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Aim, Row, Scale
from fieldwarp.codes import BpOsd

_ITERATIONS, _SCALING = 30, 0.625
# For each order: the aims of a GPU and of a CPU, and the shots that ldpc does in about a second.
_ORDERS = {0: (Aim(30, 200), Aim(3, 10), 100), 7: (Aim(10, 100), Aim(20, 100), 5)}


def rows(rig: Rig) -> Iterator[Row]:
    orders, rounds = ((3, 6), 1) if rig.quick else ((12, 6), 12)
    H, priors = memory_model(orders, rounds, 0.003)
    shots = rig.choose(gpu=20_000, cpu=500 * rig.threads, quick=3)
    syndromes = _sample(rig.rng, H, priors, shots)
    on_device = rig.device.upload(syndromes)
    for order, (gpu, times_peer, sample) in _ORDERS.items():
        work = f"BP+OSD of order {order}, circuit of {H.shape[0]} x {H.shape[1]}"
        decoder = BpOsd(
            H, priors, iterations=_ITERATIONS, scaling=_SCALING, order=order, device=rig.device.name
        )
        seconds, errors = rig.time(partial(decoder.decode, on_device))
        rig.require(_satisfy(rig, H, errors, syndromes), work)
        measure = partial(_ldpc_seconds, rig, H, priors, order, syndromes[:sample], shots)
        scale, limit = Scale("k/s", shots), limits.memory_traffic(rig, shots * sum(H.shape))
        peers = rig.peer("ldpc", measure)
        yield rig.row(work, scale, seconds, limit, peers, gpu=gpu, times_peer=times_peer)


def _sample(rng: np.random.Generator, H: Any, priors: Any, shots: int) -> HostBytes:
    syndromes = np.zeros((H.shape[0], shots), np.uint8)
    for column, count in enumerate(rng.binomial(shots, priors)):
        checks = H.indices[H.indptr[column] : H.indptr[column + 1]]
        syndromes[np.ix_(checks, rng.choice(shots, count, replace=False))] ^= 1
    return syndromes.T.copy()


def _satisfy(rig: Rig, H: Any, errors: Array, syndromes: HostBytes) -> bool:
    # The sums wrap at 256, which keeps their parity.
    return np.array_equal(H @ rig.device.download(errors).T & 1, syndromes.T)


def _ldpc_seconds(
    rig: Rig, H: Any, priors: Any, order: int, sample: HostBytes, shots: int
) -> float:
    import ldpc
    from scipy import sparse

    decoder = ldpc.BpOsdDecoder(
        sparse.csr_matrix(H),
        error_channel=priors.tolist(),
        max_iter=_ITERATIONS,
        bp_method="minimum_sum",
        ms_scaling_factor=_SCALING,
        osd_method="osd_cs" if order else "osd_0",
        osd_order=order,
    )
    seconds, _ = rig.time(lambda: list(map(decoder.decode, sample)), warm=True)
    return seconds * shots / len(sample)
