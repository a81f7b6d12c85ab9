"""The jobs of `fieldwarp.codes`, on codes that the benchmark builds itself."""

from collections.abc import Iterator

from fieldwarp._bench.codes import decoding, distance
from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Row


def rows(rig: Rig) -> Iterator[Row]:
    yield from distance.rows(rig)
    yield from decoding.rows(rig)
