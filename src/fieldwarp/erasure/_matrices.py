"""The codes of other Reed-Solomon libraries, for k data shards among n."""

from collections.abc import Callable

import numpy as np

from fieldwarp._backends.protocols import HostBytes
from fieldwarp.erasure._evaluation import Evaluation, byte_space, products_of_distances
from fieldwarp.erasure._leopard import leopard


def _cauchy(k: int, n: int) -> Evaluation:
    space, points = byte_space(), np.arange(n, dtype=np.int32)
    return Evaluation(space, points, -products_of_distances(space, points[:k], points))


def _isal(k: int, n: int) -> HostBytes:
    exponents = np.arange(n - k)[:, None] * np.arange(k) % byte_space().period
    return np.concatenate([np.identity(k), byte_space().powers[exponents]]).astype(np.uint8)


def _zfec(k: int, n: int) -> Evaluation:
    points = np.array([0, *byte_space().powers[: n - 1]], np.int32)
    return Evaluation(byte_space(), points, np.zeros(n, np.int32))


def _backblaze(k: int, n: int) -> Evaluation:
    return Evaluation(byte_space(), np.arange(n, dtype=np.int32), np.zeros(n, np.int32))


#: A code that evaluates no polynomial is given as the identity above its parity matrix.
CODES: dict[str, Callable[[int, int], Evaluation | HostBytes]] = {
    "cauchy": _cauchy,
    "isal": _isal,
    "zfec": _zfec,
    "backblaze": _backblaze,
    "leopard": leopard,
}
