"""Reading ranges of a set's original bytes, which are verified and decrypted on a device.

The data blocks are numbered through all stripes, in the order of their bytes. They are read in
windows, some of them ahead of the one that is worked on. A block holds whole chunks of the cipher,
so a window may take its blocks from anywhere.
"""

import warnings
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from fieldwarp._arrays import enter
from fieldwarp._arrays.libraries import NATIVE, Library
from fieldwarp._backends import CPU
from fieldwarp._backends.protocols import Array, Device
from fieldwarp._backends.threads import thread_count
from fieldwarp._calls import Call
from fieldwarp._files.ranges import Reads
from fieldwarp.cobblestone._format import CHUNK, Chunks, WrongKey
from fieldwarp.sealed import _arguments, _format
from fieldwarp.sealed._blocks import Blocks, Position
from fieldwarp.sealed._finding import ShardSet, some_of
from fieldwarp.sealed._format import UNIT

if TYPE_CHECKING:
    from fieldwarp._backends.cuda.runtime.gpu import Gpu

# A CPU's cache likes small windows, with a block for each thread. A far store needs many requests
# in flight, and a GPU few and large launches. But the last window should be small, since nothing
# overlaps the work on it.
_THREAD_WINDOW, _HOST_WINDOW, _GPU_WINDOW, _LAST_WINDOW = 5 << 20, 34 << 20, 384 << 20, 34 << 20
# A store's client spends less on long requests. They need windows that tensors can afford, but that
# would take a command past its bound on memory.
_FAR_TENSOR_WINDOW = 100 << 20
_AHEAD = 2
# At most this much is kept of blocks that have bytes which nobody has asked for yet.
_MOST_KEPT = 256 << 20


class DamageWarning(UserWarning):
    """The result is right, but the set has lost some of its margin. `repair` restores that."""


def warn_of_damage(reader: Blocks, stacklevel: int = 4) -> None:
    """Warn of the damage that a reader has met. Only `check` reads all of the parity too."""
    shards, total = reader.shards, reader.manifest.code.total_shards
    bad = {file for file in shards.numbers if not file.header or file.size != shards.shard_size}
    bad |= shards.numbers.keys() & reader.damaged
    outages = (f"{error.filename} ({error.strerror})" for error in shards.listing.outages)
    notes = {
        "damaged": sorted(str(file.path) for file in bad),
        f"missing, of shards 0 to {total - 1}": map(str, shards.missing),
        "not of this set": [some_of(str(file.path) for file in shards.foreign)],
        "no answer from": [some_of(outages)],
    }
    if lines := [f"{what}: {text}" for what, some in notes.items() if (text := ", ".join(some))]:
        warnings.warn("; ".join(lines), DamageWarning, stacklevel=stacklevel)


class _Window(NamedTuple):
    """Blocks of one size that are being read into the start of `memory`."""

    blocks: list[int]
    memory: Array
    verdicts: Callable[[], list[bool]]


class _Run(NamedTuple):
    """Consecutive blocks, and the original bytes that they hold."""

    blocks: range
    plain: Array


class Reader(Blocks):
    """A reader of ranges of the original file, for one thread at a time.

    If it `keeps` blocks, ranges that share one may be read in any order, and it is still read once.
    One that is `lean` leaves memory to a writer, and each of its pieces lasts only until the next.
    """

    def __init__(
        self,
        shards: ShardSet,
        key: Any,
        device: Device = CPU,
        library: Library = NATIVE,
        *,
        keeps: bool = False,
        lean: bool = False,
    ) -> None:
        self._chunks, self._keeps = _cipher_of(shards, _arguments.secret_key(key), device), keeps
        super().__init__(shards, device, library)
        self.size = self.manifest.size
        self._most, self._ahead = self._largest_window(lean), 1 if lean else _AHEAD
        self.longest_request = min(self._most, _FAR_TENSOR_WINDOW) // 2
        #: The blocks from this one on are those of the last stripe, which may be smaller.
        self._first_small = (last := self.manifest.stripes - 1) * self.manifest.code.data_shards
        self._small_size = self.manifest.block_size_in(last)
        # A block is expected, then in a window that has started, then at hand, and perhaps kept.
        self._expected = OrderedDict[int, None]()
        self._started, self._coming = deque[_Window](), set[int]()
        self._at_hand: dict[int, _Run] = {}
        self._kept = OrderedDict[int, _Run]()
        #: This counts the bytes that have been given out of each block that is at hand or kept.
        self._given = Counter[int]()
        #: This memory holds the latest windows' bytes. On the CPU one is written out while the next
        #: is made. The rest of the windows' memory is spare.
        self._held = deque[Array](maxlen=2 if device is CPU and not lean else 1)
        self._spare: list[Array] = []

    def __exit__(self, *details: Any) -> None:
        try:
            self._reads.close()
            windows = [*self._held, *self._spare, *(window.memory for window in self._started)]
            with enter(self.location):
                self._wipe([*windows, *(run.plain for run in self._kept.values())])
            for state in self._started, self._at_hand, self._kept, self._held, self._spare:
                state.clear()
        finally:
            super().__exit__(*details)

    def read(self, start: int, stop: int, *, peek: bool = False) -> bytes:
        """Return a range on the host. One that is only peeked at will be asked for again."""
        pieces = self.pieces(start, stop, peek=peek)
        return b"".join(self.device.download(piece).tobytes() for piece in pieces)

    def read_into(self, target: Array, start: int) -> None:
        """Fill flat bytes on the device with the range that begins at `start`."""
        done = 0
        for piece in self.pieces(start, start + target.size):
            self.device.copy(target[done : done + piece.size], piece)
            done += piece.size

    def pieces(self, start: int, stop: int, *, peek: bool = False) -> Iterator[Array]:
        """Yield a range in pieces on the device. Later pieces reuse the memory of earlier ones."""
        if not self._started:
            self.expect([(start, stop)])
        blocks = self._blocks_of(start, stop)
        while blocks:
            run = self._at_hand.get(blocks.start) or self._kept.get(blocks.start)
            run = run or self._fetch(blocks)
            if self._keeps and not peek:
                for block in range(blocks.start, min(blocks.stop, run.blocks.stop)):
                    first, end = self._offset_of(block), self._offset_of(block + 1)
                    self._given[block] += min(stop, end) - max(start, first)
            first = self._offset_of(run.blocks.start)
            if (piece := run.plain[max(start - first, 0) : stop - first]).size:
                yield piece
            blocks = range(run.blocks.stop, blocks.stop)

    def expect(self, ranges: Iterable[tuple[int, int]]) -> None:
        """Start on ranges that will be asked for in this order, after those expected before."""
        for start, stop in ranges:
            self._expected.update(dict.fromkeys(filter(self._lacks, self._blocks_of(start, stop))))
        self._start_windows(self._ahead + 1)

    def forget(self) -> None:
        """Expect nothing more, and drop what is being read ahead."""
        self._expected.clear()
        self._drop_windows()

    def keep_no_more(self) -> None:
        """Keep what is at hand, but no later block: the remaining ranges will come in order."""
        self._keep_unread()
        self._keeps = False

    def resume_after_fork(self) -> None:
        """Start anew in a child process, which has none of the threads that were reading."""
        for state in self._expected, self._started, self._coming:
            state.clear()
        self._reads = Reads(self.device)

    def _largest_window(self, lean: bool) -> int:
        if self.device is not CPU:
            return min(_GPU_WINDOW, cast("Gpu", self.device).memory_bytes // 32)
        if lean:
            return _HOST_WINDOW // 2
        if self.is_far:
            return _FAR_TENSOR_WINDOW if self._keeps else _HOST_WINDOW
        return min(max(thread_count(), 2) * _THREAD_WINDOW, _HOST_WINDOW)

    def _blocks_of(self, start: int, stop: int) -> range:
        """Return the blocks of a range.

        The file's end comes with its last chunk, even if that is empty, and with the padding after
        it, so that readers and `check` agree on what is lost.
        """
        if start >= stop and not (self._chunks and stop == self.size):
            return range(0)
        count = self.manifest.stripes * self.manifest.code.data_shards
        end = count if stop == self.size else self._block_at(stop - 1) + 1
        return range(self._block_at(start), end)

    def _block_at(self, offset: int) -> int:
        manifest, k = self.manifest, self.manifest.code.data_shards
        stored = offset // CHUNK * UNIT if self._chunks else offset
        stripe, within = divmod(stored, k * manifest.block_size)
        return stripe * k + within // manifest.block_size_in(stripe)

    def _stored_offset_of(self, block: int) -> int:
        small = max(block - self._first_small, 0)
        offset = (block - small) * self.manifest.block_size + small * self._small_size
        return min(offset, self.manifest.payload_size)

    def _offset_of(self, block: int) -> int:
        """Return where a block's bytes begin in the original file."""
        stored = self._stored_offset_of(block)
        return min(-(-stored // UNIT) * CHUNK, self.size) if self._chunks else stored

    def _position_of(self, block: int) -> Position:
        return divmod(block, self.manifest.code.data_shards)

    def _size_of(self, block: int) -> int:
        return self.manifest.block_size if block < self._first_small else self._small_size

    def _lacks(self, block: int) -> bool:
        return not (block in self._at_hand or block in self._kept or block in self._coming)

    def _fetch(self, blocks: range) -> _Run:
        """Bring the first of these blocks to hand. The others will be asked for next."""
        if blocks.start in self._expected:  # What was expected before it has been passed over.
            self._drop_windows()
            while next(iter(self._expected)) != blocks.start:
                self._expected.popitem(last=False)
            self._start_windows(self._ahead + 1)
        elif blocks.start not in self._coming:  # It was not expected, and goes before the others.
            unexpected = (x for x in blocks if self._lacks(x) and x not in self._expected)
            self._started.appendleft(self._start(self._window_of(unexpected, self._most)))
        while blocks.start not in self._at_hand:
            self._finish(self._started.popleft())
        return self._at_hand[blocks.start]

    def _start_windows(self, count: int) -> None:
        while self._expected and len(self._started) < count:
            left = (len(self._expected) + len(self._coming)) * self.manifest.block_size
            blocks = self._window_of(self._expected, min(max(left // 4, _LAST_WINDOW), self._most))
            for block in blocks:
                del self._expected[block]
            self._started.append(self._start(blocks))

    def _window_of(self, blocks: Iterable[int], most: int) -> list[int]:
        """Return the first of these blocks that have one size, and take about `most` bytes."""
        # Whole stripes let a repair find the good blocks at hand.
        is_by_stripes = self.device is not CPU or self.shards.missing
        unit = self.manifest.code.data_shards if is_by_stripes else 1
        size, alike = next(groupby(blocks, self._size_of))
        window: list[int] = []
        for _, group in groupby(alike, lambda block: block // unit):
            if (len(window) + len(more := [*group])) * size > most and window:
                break
            window += more
        return window

    def _start(self, blocks: list[int]) -> _Window:
        positions, size = [*map(self._position_of, blocks)], self._size_of(blocks[0])
        memory = self._memory(len(blocks) * size)
        firsts = (self.shards.sources.get(number, [None])[0] for _, number in positions)
        files = [None if file and file.outage else file for file in firsts]
        verdicts = self.start(memory[: len(blocks) * size].reshape(-1, size), positions, files)
        self._coming.update(blocks)
        return _Window(blocks, memory, verdicts)

    def _drop_windows(self) -> None:
        while self._started:
            self._started[0].verdicts()
            self._spare.append((window := self._started.popleft()).memory)
            self._coming.difference_update(window.blocks)

    def _finish(self, window: _Window) -> None:
        """Verify, repair and decrypt a window, whose blocks replace those at hand."""
        blocks, memory, size = window.blocks, window.memory, self._size_of(window.blocks[0])
        rows = memory[: len(blocks) * size].reshape(-1, size)
        try:
            self._start_windows(self._ahead)
            self._mend(rows, [*map(self._position_of, blocks)], window.verdicts())
        finally:
            self._coming.difference_update(blocks)
        self._keep_unread()
        if len(self._held) == self._held.maxlen:
            self._spare.append(self._held.popleft())
        self._held.append(room := self._memory(rows.size) if self._chunks else memory)
        for _, group in groupby(enumerate(blocks), lambda each: each[1] - each[0]):
            (row, first), *others = group
            run = range(first, first + 1 + len(others))
            plain = room[row * size :][: self._offset_of(run.stop) - self._offset_of(first)]
            at, end = self._stored_offset_of(first), self._stored_offset_of(run.stop)
            if self._chunks and at < end:
                with Call(self.location) as call:
                    self._chunks.decrypt(call, plain, memory[row * size :][: end - at], at // UNIT)
            self._at_hand |= dict.fromkeys(run, _Run(run, plain))
        if self._chunks:
            self._spare.append(memory)

    def _mend(self, rows: Array, positions: list[Position], verdicts: list[bool]) -> None:
        """Replace each bad row of a window by its rebuilt block."""
        bad: dict[int, dict[int, int]] = defaultdict(dict)
        for index, ((stripe, number), ok) in enumerate(zip(positions, verdicts, strict=True)):
            if not ok:
                bad[stripe][number] = index
        for stripe, wanted in bad.items():
            good = {n: rows[i] for i, (s, n) in enumerate(positions) if s == stripe and verdicts[i]}
            rebuilt = self.rebuild(stripe, list(wanted), good, tried=True)
            for index, block in zip(wanted.values(), rebuilt, strict=True):
                rows[index] = block

    def _keep_unread(self) -> None:
        """Let go of the blocks at hand. Copy those that are partly unread, and drop the oldest."""
        at_hand, self._at_hand = self._at_hand, {}
        for block, run in at_hand.items() if self._keeps else ():
            first, end = self._offset_of(block), self._offset_of(block + 1)
            if self._given[block] >= end - first:
                del self._given[block]
                continue
            plain = run.plain[first - self._offset_of(run.blocks.start) :][: end - first]
            self._kept[block] = _Run(range(block, block + 1), plain.copy())
            if len(self._kept) * self.manifest.block_size > _MOST_KEPT:
                self._drop_kept(next(iter(self._kept)))
        for block in [x for x, run in self._kept.items() if self._given[x] >= run.plain.size]:
            self._drop_kept(block)

    def _drop_kept(self, block: int) -> None:
        self._wipe([self._kept.pop(block).plain])
        del self._given[block]

    def _memory(self, size: int) -> Array:
        """Return at least so many bytes. Memory that has proved too small grows by doubling."""
        if not self._spare:
            return self.device.empty((size,))
        if (memory := self._spare.pop()).size >= size:
            return memory
        self._wipe([memory])
        return self.device.empty((max(size, min(2 * memory.size, self._most)),))

    def _wipe(self, arrays: list[Array]) -> None:
        for array in arrays if self._chunks else ():
            array.fill(0)


def _cipher_of(shards: ShardSet, key: bytes | None, device: Device) -> Chunks | None:
    header = shards.manifest.cipher_header
    if key and not header:
        raise ValueError("a key was given, but the set is not encrypted")
    if header and not key:
        raise ValueError("the set is encrypted, and needs its key")
    if not (key and header):
        return None
    try:
        context = _format.context(shards.manifest.set_id, shards.signer)
        return Chunks.opening(key, header, context, device.name)
    except WrongKey:  # The header and the context are signed, so neither is to blame.
        raise WrongKey("the key is wrong: the set was encrypted with another") from None
