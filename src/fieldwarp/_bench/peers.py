"""Other libraries' matrices and erasure codes. An absent one raises ModuleNotFoundError."""

import ctypes.util
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from ctypes import c_uint64, c_void_p
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fieldwarp._backends.protocols import HostBytes
from fieldwarp._matrix import Matrix

# `find_library` misses a library that is only on LD_LIBRARY_PATH, unless it is there to link with.
_SONAMES = {
    "isal": "libisal.so.2",
    "m4ri": "libm4ri-0.0.20200125.so",
    "m4rie": "libm4rie-0.0.20200125.so",
}


class Calls(NamedTuple):
    """A peer's product and row reduction. Neither changes its matrix."""

    product: Callable[[], object]
    reduction: Callable[[], object]


class Library(NamedTuple):
    name: str
    #: Prepares the calls on the given random matrix, or on another of its field and shape.
    calls_on: Callable[[Matrix], AbstractContextManager[Calls]]


def in_galois(A: Matrix) -> Any:
    """Return the same elements as an array of galois, which will work on one thread."""
    import galois
    import numba

    numba.set_num_threads(1)
    return galois.GF(A.field.order, irreducible_poly=A.field.irreducible_poly)(np.asarray(A))


@contextmanager
def _galois(A: Matrix) -> Iterator[Calls]:
    a = in_galois(A)
    yield Calls(lambda: a @ a, a.row_reduce)


@contextmanager
def _flint(A: Matrix) -> Iterator[Calls]:
    import flint

    a = flint.nmod_mat(np.asarray(A).tolist(), A.field.order)
    yield Calls(lambda: a * a, a.rref)


@contextmanager
def _m4ri(A: Matrix) -> Iterator[Calls]:
    """M4RI and M4RIE draw their own elements, since their layout varies between releases."""
    m4ri = _load("m4ri")
    a, out = (_new(m4ri.mzd_init, *A.shape) for _ in range(2))
    m4ri.mzd_randomize(a)
    yield Calls(
        lambda: m4ri.mzd_mul(out, a, a, 0),
        lambda: m4ri.mzd_echelonize(_new(m4ri.mzd_copy, out, a), True),
    )
    m4ri.mzd_free(a)
    m4ri.mzd_free(out)


@contextmanager
def _m4rie(A: Matrix) -> Iterator[Calls]:
    assert A.field.irreducible_poly
    m4rie = _load("m4rie")
    field = _new(m4rie.gf2e_init, c_uint64(A.field.irreducible_poly))
    a, out = (_new(m4rie.mzed_init, field, *A.shape) for _ in range(2))
    m4rie.mzed_randomize(a)
    yield Calls(
        lambda: m4rie.mzed_mul(out, a, a),
        lambda: m4rie.mzed_echelonize(_new(m4rie.mzed_copy, out, a), True),
    )
    m4rie.mzed_free(a)
    m4rie.mzed_free(out)
    m4rie.gf2e_free(field)


GALOIS, FLINT = Library("galois", _galois), Library("python-flint", _flint)
M4RI, M4RIE = Library("M4RI", _m4ri), Library("M4RIE", _m4rie)


def isal(sources: Sequence[HostBytes], targets: HostBytes) -> Callable[[], object]:
    """Return a call of ISA-L's kernel, which both encodes and rebuilds, with its tables ready."""
    library, k, m = _load("isal"), len(sources), len(targets)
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
    kept = {i: shard for i, shard in enumerate(shards) if i not in lost}
    parity = dict(enumerate(encode(shards, parity_shards)[: len(lost)]))
    return partial(decode, len(shards), parity_shards, kept, parity)


def _load(name: str) -> ctypes.CDLL:
    with suppress(OSError):
        return ctypes.CDLL(ctypes.util.find_library(name) or _SONAMES[name])
    raise ModuleNotFoundError(f"lib{name} is not installed")


def _new(function: Any, *arguments: object) -> c_void_p:
    """Call a C function that returns a pointer."""
    function.restype = c_void_p
    return c_void_p(function(*arguments))
