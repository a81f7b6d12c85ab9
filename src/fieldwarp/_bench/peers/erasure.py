"""Other libraries' erasure codes."""

import ctypes
from collections.abc import Callable, Sequence
from ctypes import c_void_p
from functools import partial

import numpy as np

from fieldwarp._backends.protocols import HostBytes
from fieldwarp._bench.peers.c_libraries import load


def isal(sources: Sequence[HostBytes], targets: HostBytes) -> Callable[[], object]:
    """Return a call of ISA-L's kernel, which both encodes and rebuilds, with its tables ready."""
    library, k, m = load("isal"), len(sources), len(targets)
    matrix, tables = np.empty((k + m, k), np.uint8), ctypes.create_string_buffer(32 * k * m)
    library.gf_gen_cauchy1_matrix(matrix.ctypes, k + m, k)
    library.ec_init_tables(k, m, matrix[k:].ctypes, tables)
    pointers = (
        (c_void_p * len(shards))(*(shard.ctypes.data for shard in shards))
        for shards in (sources, targets)
    )
    return partial(library.ec_encode_data, targets.shape[1], k, m, tables, *pointers)


def zfec(
    sources: Sequence[HostBytes], given: Sequence[int], made: Sequence[int]
) -> Callable[[], object]:
    """Return a call that makes the shards `made`, all parity or all data, from those `given`."""
    from zfec import Decoder, Encoder

    k, n = len(given), len(given) + len(made)
    if min(made) >= k:
        return partial(Encoder(k, n).encode, tuple(sources), tuple(made))
    decoder = Decoder(k, n)
    return lambda: decoder.decode(list(sources), list(given))


def leopard(data: HostBytes, parity_shards: int, lost: Sequence[int]) -> Callable[[], object]:
    """Return a call that rebuilds the data shards `lost`, or that encodes if there are none."""
    from reed_solomon_leopard import decode, encode

    shards = list(map(bytes, data))
    if not lost:
        return partial(encode, shards, parity_shards)
    kept = {i: shards[i] for i in {*range(len(shards))} - {*lost}}
    parity = dict(enumerate(encode(shards, parity_shards)[: len(lost)]))
    return partial(decode, len(shards), parity_shards, kept, parity)
