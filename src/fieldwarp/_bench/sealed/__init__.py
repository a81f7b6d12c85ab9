"""The benchmark of sealed sets. Its files lie on a RAM disk if there is one."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Row
from fieldwarp._bench.sealed import commands, loading, pretrained, s3, saving

_RAM_DISK = Path("/dev/shm")


def rows(rig: Rig) -> Iterator[Row]:
    """Yield the CPU's rows only with its last group, since reading always takes several threads."""
    if rig.threads != rig.most_threads:
        return
    # A quick run neither imports transformers nor starts a server.
    slow = [] if rig.quick else [pretrained, s3]
    for part in [commands, loading, *slow] if rig.is_cpu else [saving, loading]:
        with tempfile.TemporaryDirectory(dir=_RAM_DISK if _RAM_DISK.is_dir() else None) as folder:
            yield from part.rows(rig, Path(folder))
