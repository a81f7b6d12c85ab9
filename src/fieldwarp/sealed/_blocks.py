"""Bringing blocks from a store to a device, where they are hashed and the bad ones are rebuilt."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, Self

import numpy as np
from blake3 import blake3

from fieldwarp._arrays import Location, enter
from fieldwarp._arrays.libraries import NATIVE, Library
from fieldwarp._backends import CPU, costs
from fieldwarp._backends.protocols import Array, Device, HostBytes
from fieldwarp._backends.protocols.spans import Spans
from fieldwarp._backends.threads import split
from fieldwarp._calls import Call
from fieldwarp._files.outputs import Output
from fieldwarp._files.ranges import Range, Reads
from fieldwarp._files.urls import Url
from fieldwarp.blake3 import DIGESTS
from fieldwarp.erasure._code import rebuild_into
from fieldwarp.sealed._finding import Lost, ShardSet
from fieldwarp.sealed._format import DIGEST
from fieldwarp.sealed._shard_files import ShardFile

#: A block's position is the number of its stripe and the number of its shard.
Position = tuple[int, int]


class Blocks(ExitStack):
    """The blocks of a set, on a device. It must be closed, which ends its reads.

    Its methods run on the device and stream of `location`, which the caller has entered. Entering
    the object itself does that for as long as it is open.
    """

    def __init__(self, shards: ShardSet, device: Device = CPU, library: Library = NATIVE) -> None:
        super().__init__()
        self.shards, self.manifest, self.device = shards, shards.manifest, device
        self.location = Location(library, device)
        #: These are the files in which a bad block has been met.
        self.damaged: set[ShardFile | None] = set()
        #: Whether some of the blocks come from a store that is slow to answer.
        self.is_far = any(isinstance(file.path, Url) for file in shards.numbers)
        #: Blocks that follow each other in a far file share a request of up to this size.
        self.longest_request = self.manifest.block_size
        self._reads = Reads(device)

    def __enter__(self) -> Self:
        self.enter_context(enter(self.location))
        return self

    def __exit__(self, *details: Any) -> None:
        try:
            self._reads.close()
        finally:
            super().__exit__(*details)

    def start(
        self, rows: Array, positions: Sequence[Position], files: Sequence[ShardFile | None]
    ) -> Callable[[], list[bool]]:
        """Start to read a block into each row, from the file that is given for it.

        The returned function waits, and says of each block whether it has the manifest's digest.
        """
        self.device.download(rows[0, :1])  # Earlier work on this memory must end first.
        # The CPU hashes each block as it arrives, and a GPU all of them in one launch.
        ranges, is_on_host = [], self.device is CPU
        for row, position, file in zip(rows, positions, files, strict=True):
            offset = self.manifest.offset_of(position[0])
            path = file.path if file and offset + row.size <= file.size else None
            is_right = partial(_has_digest, self.manifest.table[position]) if is_on_host else None
            ranges.append(Range(path, offset, row, is_right))
        wait = self._reads.start(ranges, self.longest_request)

        def finish() -> list[bool]:
            outcomes, good = wait(), []
            digests = (
                [True] * len(rows) if is_on_host else self._are_right(rows, positions).tolist()
            )
            for file, outcome, is_right in zip(files, outcomes, digests, strict=True):
                good.append(is_right and outcome is True)
                if file and isinstance(outcome, OSError):
                    file.note(outcome)
                if not (good[-1] or (file and file.outage)):
                    self.damaged.add(file)
            return good

        return finish

    def _are_right(self, rows: Array, positions: Sequence[Position]) -> Array:
        with Call(self.location) as call:
            digests = self.device.download(digests_of(call, rows))
        return (digests == self.manifest.table[tuple(np.transpose(positions))]).all(axis=1)

    def rebuild(
        self, stripe: int, wanted: Sequence[int], good: dict[int, Array], tried: bool
    ) -> Array:
        """Return the wanted blocks of a stripe, made from `good` and as few others as will do.

        `tried` says that the first source of each wanted block has been found bad already. The
        files of a store that has failed to answer are asked once more, but last.
        """
        code, good, size = self.manifest.code, dict(good), self.manifest.block_size_in(stripe)
        untried = [
            (number, file)
            for number, files in sorted(self.shards.sources.items())
            for file in files
            if file.outage or not (tried and number in wanted and file is files[0])
        ]
        untried.sort(key=lambda source: bool(source[1].outage))
        while (lacking := code.data_shards - len(good)) > 0:
            untried = [(number, file) for number, file in untried if number not in good]
            if not untried:
                raise self.shards.lost(
                    f"stripe {stripe} cannot be restored: it has {len(good)} good blocks,"
                    f" and needs {code.data_shards}"
                )
            (numbers, files), untried = zip(*untried[:lacking], strict=True), untried[lacking:]
            rows = self.device.empty((len(files), size))
            verdicts = self.start(rows, [(stripe, number) for number in numbers], files)()
            good |= {n: row for n, row, ok in zip(numbers, rows, verdicts, strict=True) if ok}
        with Call(self.location) as call:
            rebuild_into(call, rows := self.device.empty((len(wanted), size)), code, good, wanted)
        # Without this check, a signer could make different shards give different files.
        if not self._are_right(rows, [(stripe, number) for number in wanted]).all():
            raise Lost(
                f"stripe {stripe} was sealed wrongly: its blocks do not agree with each other"
            )
        return rows


def _has_digest(digest: HostBytes, block: HostBytes) -> bool:
    return blake3(block.data).digest() == digest.tobytes()


def digests_of(call: Call, blocks: Array) -> Array:
    """Return the digest of each row. Both the rows and the result are on the call's device."""
    digests = call.device.empty((len(blocks), DIGEST))
    DIGESTS.compute(call, [Spans(digests)], [Spans(blocks)], None, ())
    return digests


def write_each(outputs: Sequence[Output], blocks: Sequence[Sequence[HostBytes]]) -> None:
    """Append its own blocks to each output, on several threads."""

    def job(part: slice) -> None:
        for output, own in zip(outputs[part], blocks[part], strict=True):
            for block in own:
                output.write(block.data)

    seconds = len(outputs) * sum(block.size for block in blocks[0]) * costs.WRITTEN_BYTE
    split(job, len(outputs), multiple=1, seconds=seconds)
