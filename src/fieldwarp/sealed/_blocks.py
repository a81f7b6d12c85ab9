"""Blocks from files to a device, where they are hashed, and rebuilt if they are bad."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self

import numpy as np

from fieldwarp import blake3
from fieldwarp._backends.cpu.threads import thread_count
from fieldwarp._backends.cuda.gpu import Gpu
from fieldwarp._backends.protocols import Array, Device
from fieldwarp.sealed._finding import Lost, ShardSet
from fieldwarp.sealed._shard_files import ShardFile

#: A stripe and a shard's number.
Place = tuple[int, int]
# More would only add pinned buffers: the link is full by then.
_MOST_THREADS = 16


class Blocks:
    """Used within the device's context. It is a context too, which ends its threads."""

    def __init__(self, shards: ShardSet, device: Device) -> None:
        self.shards, self.manifest, self.device = shards, shards.manifest, device
        #: The files in which a bad block has been met.
        self.damaged: set[ShardFile] = set()
        self._pool = ThreadPoolExecutor(min(thread_count(), _MOST_THREADS), "fieldwarp-read")
        self._own = threading.local()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def start(
        self, rows: Array, places: Sequence[Place], files: Sequence[ShardFile | None]
    ) -> Callable[[], list[bool]]:
        """Begin to read a block into each row. The function waits, and says which are good."""
        self.device.download(rows[:1, :1])  # Earlier work on this memory must end first.
        reads = [
            file and self._pool.submit(self._read, row, file, stripe)
            for row, (stripe, _), file in zip(rows, places, files, strict=True)
        ]

        def finish() -> list[bool]:
            whole = [bool(read and read.result()) for read in reads]
            good = (self._are_right(rows, places) & whole).tolist()
            self.damaged.update(
                file for file, ok in zip(files, good, strict=True) if file and not ok
            )
            return list(good)

        return finish

    def _read(self, row: Array, file: ShardFile, stripe: int) -> bool:
        device, own, offset = self.device, self._own, self.manifest.offset_of(stripe)
        if not isinstance(device, Gpu):
            return file.read_into(row, offset)
        with device.activate():
            if not hasattr(own, "stream"):
                own.pinned = device.empty_pinned(self.manifest.block_size)
                own.stream = device.new_stream()
            if whole := file.read_into(own.pinned[: row.size], offset):
                with own.stream:
                    device.start_copy(row, own.pinned[: row.size])
                own.stream.synchronize()
        return whole

    def _are_right(self, rows: Array, places: Sequence[Place]) -> Array:
        digests = self.device.download(blake3.digests(rows, device=self.device.name))
        return (digests == self.manifest.table[tuple(np.transpose(places))]).all(axis=1)

    def first_source(self, number: int) -> ShardFile | None:
        return next(iter(self.shards.sources.get(number, ())), None)

    def rebuild(
        self, stripe: int, wanted: Sequence[int], good: dict[int, Array], tried: bool
    ) -> Array:
        """Blocks of a stripe, from those in `good` and as few others as will do.

        `tried` says that the first source of each wanted block has been found bad already.
        """
        code, good = self.manifest.code, dict(good)
        untried = [
            (number, file)
            for number, files in sorted(self.shards.sources.items())
            for file in files[tried and number in wanted :]
        ]
        while (lacking := code.data_shards - len(good)) > 0:
            untried = [(number, file) for number, file in untried if number not in good]
            if not untried:
                raise Lost(
                    f"stripe {stripe} cannot be restored: it has {len(good)} good blocks,"
                    f" and needs {code.data_shards}"
                )
            (numbers, files), untried = zip(*untried[:lacking], strict=True), untried[lacking:]
            rows = self.device.empty((len(files), self.manifest.block_size_in(stripe)))
            verdicts = self.start(rows, [(stripe, number) for number in numbers], files)()
            good |= {n: row for n, row, ok in zip(numbers, rows, verdicts, strict=True) if ok}
        rows = code.rebuild(good, wanted, device=self.device.name)
        # Otherwise a signer could make different shards give different files.
        if not self._are_right(rows, [(stripe, number) for number in wanted]).all():
            raise Lost(
                f"stripe {stripe} was sealed wrongly: its blocks do not agree with each other"
            )
        return rows
