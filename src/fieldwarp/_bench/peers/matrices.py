"""Other libraries' matrices."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from ctypes import c_uint64
from typing import Any, NamedTuple

import numpy as np

from fieldwarp._bench.peers.c_libraries import load, new
from fieldwarp._matrix import Matrix

_Methods = Sequence[Callable[[], object]]


class Calls(NamedTuple):
    """A peer's methods for each job, from its default one on. None changes its matrix."""

    name: str
    product: _Methods
    reduction: _Methods = ()
    transposition: _Methods = ()


#: This prepares a peer's calls on the given matrix.
Library = Callable[[Matrix], AbstractContextManager[Calls]]


def in_galois(A: Matrix) -> Any:
    """Return the same elements as an array of galois, which will work on one thread."""
    import galois
    import numba

    numba.set_num_threads(1)
    return galois.GF(A.field.order, irreducible_poly=A.field.irreducible_poly)(np.asarray(A))


@contextmanager
def galois(A: Matrix) -> Iterator[Calls]:
    a = in_galois(A)
    yield Calls("galois", [lambda: a @ a], [a.row_reduce])


@contextmanager
def flint(A: Matrix) -> Iterator[Calls]:
    from flint import nmod_mat

    a = nmod_mat(np.asarray(A).tolist(), A.field.order)
    yield Calls("python-flint", [lambda: a * a], [a.rref])


@contextmanager
def m4ri(A: Matrix) -> Iterator[Calls]:
    """The elements go to M4RI as text, since its layout varies between releases."""
    library = load("m4ri")
    a = new(library.mzd_from_str, *A.shape, (np.asarray(A) + ord("0")).tobytes())
    out, transposed = (new(library.mzd_init, *shape) for shape in (A.shape, A.shape[::-1]))
    yield Calls(
        "M4RI",
        [lambda: library.mzd_mul(out, a, a, 0)],
        [
            lambda: library.mzd_echelonize(new(library.mzd_copy, out, a), True),
            lambda: library.mzd_echelonize_m4ri(new(library.mzd_copy, out, a), True, 0),
            lambda: library.mzd_echelonize_pluq(new(library.mzd_copy, out, a), True),
        ],
        [lambda: library.mzd_transpose(transposed, a)],
    )
    for each in a, out, transposed:
        library.mzd_free(each)


@contextmanager
def m4rie(A: Matrix) -> Iterator[Calls]:
    """M4RIE draws random elements of its own, since its layout varies between releases."""
    assert A.field.irreducible_poly
    library = load("m4rie")
    field = new(library.gf2e_init, c_uint64(A.field.irreducible_poly))
    a, out = (new(library.mzed_init, field, *A.shape) for _ in range(2))
    library.mzed_randomize(a)
    yield Calls(
        "M4RIE",
        [lambda: library.mzed_mul(out, a, a)],
        [lambda: library.mzed_echelonize(new(library.mzed_copy, out, a), True)],
    )
    library.mzed_free(a)
    library.mzed_free(out)
    library.gf2e_free(field)
