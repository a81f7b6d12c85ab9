"""FFLAS-FFPACK's product. It has no library to load, so it is compiled for this processor."""

import ctypes
import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from fieldwarp._bench.peers.matrices import Calls
from fieldwarp._matrix import Matrix

# This is the largest modulus that its centred floats can hold.
_MOST_IN_FLOATS = 8191
_LIBRARIES = "-lopenblas", "-lgivaro", "-lgmpxx", "-lgmp"


@contextmanager
def fflas(A: Matrix) -> Iterator[Calls]:
    """The name says which processor OpenBLAS takes this one for, and so which vectors it uses."""
    p, residues = A.field.order, np.asarray(A).astype(np.int64)
    centred = (residues + p // 2) % p - p // 2
    types = {"double": np.float64} | ({"float": np.float32} if p <= _MOST_IN_FLOATS else {})
    methods = [partial(_square, _compile(name), centred.astype(t), p) for name, t in types.items()]
    core = _compile("double").openblas_get_corename
    core.restype = ctypes.c_char_p
    with threadpool_limits(1):
        yield Calls(f"FFLAS-FFPACK on {core().decode()}", methods)


def _square(library: ctypes.CDLL, a: NDArray[Any], prime: int) -> NDArray[Any]:
    out = np.empty_like(a)
    library.square(out.ctypes, a.ctypes, ctypes.c_size_t(len(a)), ctypes.c_size_t(prime))
    return out


@cache
def _compile(residue: str) -> ctypes.CDLL:
    flags = shlex.split(os.environ.get("CXXFLAGS", "-O2 -march=native"))
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_suffix(".cpp"), Path(folder, "fflas.so")
        command = ["c++", *flags, "-shared", "-fPIC", f"-DRESIDUE={residue}", str(source)]
        try:
            subprocess.run([*command, "-o", library, *_LIBRARIES], check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise ModuleNotFoundError("FFLAS-FFPACK does not compile here") from error
        return ctypes.CDLL(str(library))
