"""The other libraries that the benchmark times. An absent one raises ModuleNotFoundError."""

from fieldwarp._bench.peers.erasure import isal, leopard, zfec
from fieldwarp._bench.peers.fflas import fflas
from fieldwarp._bench.peers.matrices import Calls, Library, flint, galois, in_galois, m4ri, m4rie

__all__ = [
    "Calls",
    "Library",
    "fflas",
    "flint",
    "galois",
    "in_galois",
    "isal",
    "leopard",
    "m4ri",
    "m4rie",
    "zfec",
]
