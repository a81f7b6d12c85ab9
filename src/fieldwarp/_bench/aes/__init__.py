"""AES beside `cryptography`, which also checks the results."""

from collections.abc import Iterator

from fieldwarp._bench.aes import batches, bulk, cached, commands
from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Row


def rows(rig: Rig) -> Iterator[Row]:
    yield from bulk.rows(rig)
    if rig.is_cpu and rig.threads == 1:
        yield from cached.rows(rig)
    yield from batches.rows(rig)
    yield from commands.rows(rig)
