"""Logical operators of bivariate bicycle codes."""

from collections.abc import Iterator

import numpy as np

from fieldwarp._bench import limits
from fieldwarp._bench.codes.bicycles import bicycle
from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Row, Scale
from fieldwarp._matrix import GF
from fieldwarp.codes import logical_operators


def rows(rig: Rig) -> Iterator[Row]:
    Hx, Hz = (GF(2)(checks, device=rig.device.name) for checks in bicycle((12, 6)))
    work = "logical operators, [[144,12,12]]"
    seconds, (Lx, Lz) = rig.time(lambda: logical_operators(Hx, Hz))
    rig.require(np.array_equal(np.asarray(Lx) @ np.asarray(Lz).T % 2, np.eye(12)), work)
    yield rig.row(work, Scale("ms"), seconds, limits.one_call(rig), {})
