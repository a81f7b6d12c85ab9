"""Bringing blocks from a store to a device, where they are hashed and the bad ones are rebuilt."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

import numpy as np

from fieldwarp._arrays import Location
from fieldwarp._arrays.libraries import NATIVE, Library
from fieldwarp._backends import CPU, costs
from fieldwarp._backends.protocols import Array, Device, HostBytes
from fieldwarp._backends.protocols.spans import Spans
from fieldwarp._backends.threads import split
from fieldwarp._calls import Call
from fieldwarp._files.outputs import Output
from fieldwarp.blake3 import DIGESTS
from fieldwarp.erasure._code import rebuild_into
from fieldwarp.sealed._finding import Lost, ShardSet
from fieldwarp.sealed._format import DIGEST
from fieldwarp.sealed._shard_files import ShardFile

#: A block's position is the number of its stripe and the number of its shard.
Position = tuple[int, int]


class Blocks(ExitStack):
    """The blocks of a set, on a device.

    It works within a call of its own, on the stream of `library`. As a context, it ends its reads
    and then that call when it is left.
    """

    def __init__(self, shards: ShardSet, device: Device = CPU, library: Library = NATIVE) -> None:
        super().__init__()
        self.shards, self.manifest, self.device = shards, shards.manifest, device
        #: These are the files in which a bad block has been met.
        self.damaged: set[ShardFile | None] = set()
        with ExitStack() as stack:
            self.call = stack.enter_context(Call(Location(library, device)))
            self._start_reads = stack.enter_context(shards.listing.store.reading_to(device))
            self.push(stack.pop_all())

    def start(
        self, rows: Array, positions: Sequence[Position], files: Sequence[ShardFile | None]
    ) -> Callable[[], list[bool]]:
        """Start to read a block into each row, from the file that is given for it.

        The returned function waits, and says of each block whether it has the manifest's digest.
        """
        if not positions:
            return list
        self.device.download(rows[0, :1])  # Earlier work on this memory must end first.
        wait = self._start_reads(
            [
                (file.path if file else None, self.manifest.offset_of(stripe), row)
                for row, (stripe, _), file in zip(rows, positions, files, strict=True)
            ]
        )

        def finish() -> list[bool]:
            filled = wait()
            good: list[bool] = (self._are_right(rows, positions) & filled).tolist()
            self.damaged.update(file for file, ok in zip(files, good, strict=True) if not ok)
            return good

        return finish

    def _are_right(self, rows: Array, positions: Sequence[Position]) -> Array:
        digests = self.device.download(digests_of(self.call, rows))
        return (digests == self.manifest.table[tuple(np.transpose(positions))]).all(axis=1)

    def rebuild(
        self, stripe: int, wanted: Sequence[int], good: dict[int, Array], tried: bool
    ) -> Array:
        """Return the wanted blocks of a stripe, made from `good` and as few others as will do.

        `tried` says that the first source of each wanted block has been found bad already.
        """
        code, good, size = self.manifest.code, dict(good), self.manifest.block_size_in(stripe)
        untried = [
            (number, file)
            for number, files in sorted(self.shards.sources.items())
            for file in (files[1:] if tried and number in wanted else files)
        ]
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
        rebuild_into(self.call, rows := self.device.empty((len(wanted), size)), code, good, wanted)
        # Without this check, a signer could make different shards give different files.
        if not self._are_right(rows, [(stripe, number) for number in wanted]).all():
            raise Lost(
                f"stripe {stripe} was sealed wrongly: its blocks do not agree with each other"
            )
        return rows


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
