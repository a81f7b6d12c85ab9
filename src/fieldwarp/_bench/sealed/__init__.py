"""The benchmark of sealed sets. Its files lie on a RAM disk if there is one."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Row
from fieldwarp._bench.sealed import commands, loading, saving

_RAM_DISK = Path("/dev/shm")


def rows(rig: Rig) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=_RAM_DISK if _RAM_DISK.is_dir() else None) as folder:
        for part in [commands] if rig.is_cpu else [saving, loading]:
            yield from part.rows(rig, Path(folder))
