"""Eliminating the inputs that leave the easy path, each beside a random matrix of its shape."""

from collections.abc import Iterator
from dataclasses import replace

from fieldwarp._bench.inputs import last_rows, low_rank, sparse, zero_columns_first
from fieldwarp._bench.linalg.single import Reduction
from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Row

_MOST_SLOWDOWN = 3


def rows(rig: Rig) -> Iterator[Row]:
    # Each field comes with the rows of an ordinary matrix, and the two sides of a very thin one.
    for order, n, short, long in rig.choose(
        gpu=[(256, 8192, 256, 1 << 19), (2, 16384, 1024, 1 << 19), (65521, 4096, 256, 1 << 18)],
        cpu=[(256, 1024, 128, 1 << 16), (2, 4096, 512, 1 << 16), (65521, 512, 64, 1 << 15)],
        quick=[(256, 16, 8, 160), (2, 64, 64, 320), (65521, 16, 8, 160)],
    ):
        for shape, makers in [
            ((n, 2 * n), [sparse, low_rank, zero_columns_first, last_rows]),
            ((long, short), [sparse, low_rank, last_rows]),
            ((short, long), [sparse, low_rank, zero_columns_first]),
        ]:
            random = Reduction(order, shape).row(rig)
            yield random
            bar = None if rig.quick else _MOST_SLOWDOWN * random.seconds
            for make in makers:
                row = Reduction(order, shape, make=make).row(rig)
                yield replace(row, peers={"random": random.seconds}, bar=bar)
