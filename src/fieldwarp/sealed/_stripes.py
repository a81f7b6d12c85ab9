"""Turning a source into stripes: encrypted, coded and hashed on a device, a window at a time."""

import math
from collections.abc import Iterator
from io import RawIOBase
from itertools import cycle, groupby
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, cast

import numpy as np

from fieldwarp._arrays import HOST_ARRAY, Location, enter, move
from fieldwarp._backends import CPU
from fieldwarp._backends.protocols import Array, HostBytes, Shape
from fieldwarp._calls import Call
from fieldwarp._files.reading import read_into
from fieldwarp._forks import cached_property
from fieldwarp.cobblestone._format import CHUNK, Chunks, size_with_tags
from fieldwarp.erasure import ReedSolomon
from fieldwarp.erasure._code import rebuild_into
from fieldwarp.sealed import _format
from fieldwarp.sealed._blocks import digests_of
from fieldwarp.sealed._format import UNIT

if TYPE_CHECKING:
    from fieldwarp._backends.cuda.runtime.gpu import Gpu

# A window takes as many stripes as fit in this, and at least one. Its blocks are hashed side by
# side, and share the cost of a GPU's launches.
_WINDOW = 32 << 20


class Window(NamedTuple):
    """Some consecutive stripes, on the host."""

    #: This is the number of the source's bytes that they hold.
    size: int
    #: These are indexed by shard, and then by stripe.
    blocks: list[list[HostBytes]]
    #: These are in the manifest's order.
    digests: bytes


class ArrayStream(RawIOBase):
    """A binary file that gives flat arrays of bytes one after the other, wherever they lie.

    They hold `size` bytes in all, and most of these are at `location`.
    """

    def __init__(
        self, pieces: Iterator[tuple[Location, Array]], size: int, location: Location
    ) -> None:
        self.size, self.location, self._pieces = size, location, pieces
        self._rest: tuple[Location, Array] | None = None

    def readinto(self, buffer: Any) -> int:
        return self.read_to(np.frombuffer(buffer, np.uint8), HOST_ARRAY)

    def read_to(self, room: Array, target: Location) -> int:
        """Fill `room`, which is at `target`, unless the arrays end first. Return the bytes read."""
        done = 0
        while done < room.size and (rest := self._rest or next(self._pieces, None)):
            (source, piece), wanted = rest, room.size - done
            self._rest = (source, piece[wanted:]) if piece.size > wanted else None
            piece = move(piece[:wanted], source, target)
            with enter(target, source if source.device is target.device else None):
                target.device.copy(room[done : done + piece.size], piece)
                if source.device is not target.device is not CPU:
                    piece.fill(0)  # It is our copy of plain text.
            done += piece.size
        return done


class Stripes(Call):
    """The stripes of a stream, which are made at `location`. Iterate over it within its context.

    `expected` is the stream's likely size, or 0. The memory of a window's blocks is reused for the
    window after the next, so one can be written while another is made.
    """

    def __init__(
        self,
        stream: BinaryIO,
        expected: int,
        code: ReedSolomon,
        chunks: Chunks | None,
        location: Location,
    ) -> None:
        super().__init__(location)
        self._stream, self._code, self._chunks = stream, code, chunks
        self._block_size = _format.block_size_for(code)
        stripe_units, unit = code.data_shards * self._block_size // UNIT, CHUNK if chunks else UNIT
        stripes = max(_WINDOW // (code.total_shards * self._block_size), 1)
        if expected:
            stripes = min(stripes, expected // (stripe_units * unit) + 1)
        #: A full window has so many units of data, bytes of the source, and bytes of blocks.
        self._units = stripes * stripe_units
        self._wanted = self._units * unit
        self._room = stripes * code.total_shards * self._block_size

    def __iter__(self) -> Iterator[Window]:
        plain = self._buffer(self._wanted) if self._chunks else None
        for number, (memory, on_host) in enumerate(cycle(self._memories())):
            size = stored = self._read(memory[: self._wanted] if plain is None else plain)
            is_last = size < self._wanted
            if self._chunks and plain is not None:
                stored = size_with_tags(size) if is_last else self._units * UNIT
                with Call(self.location) as call:
                    self._chunks.encrypt(call, memory[:stored], plain[:size], number * self._units)
            if stored:
                yield Window(size, *self._blocks_and_digests(memory, on_host, stored))
            if is_last:
                return

    def _buffer(self, size: int) -> Array:
        return CPU.empty((size,)) if self.device is CPU else self.wiped(self.device.empty((size,)))

    def _memories(self) -> Iterator[tuple[Array, HostBytes]]:
        """Yield twice the memory in which blocks are made, and that from which they are written."""
        on_card = None if self.device is CPU else self._buffer(self._room)
        for _ in range(2):
            if on_card is None:
                yield (memory := CPU.empty((self._room,))), memory
            else:
                yield on_card, cast("Gpu", self.device).empty_pinned(self._room)

    @cached_property
    def _staging(self) -> Array:
        return CPU.empty((self._wanted,))

    def _read(self, room: Array) -> int:
        if isinstance(self._stream, ArrayStream):
            return self._stream.read_to(room, self.location)
        if self.device is CPU:
            return read_into(self._stream, room.data)
        size = read_into(self._stream, self._staging.data)
        with Call(self.location) as call:
            room[:size] = call.view(self._staging[:size], "the source")
        return size

    def _blocks_and_digests(
        self, memory: Array, on_host: HostBytes, stored: int
    ) -> tuple[list[list[HostBytes]], bytes]:
        """Pad the payload at the start of `memory`, and put the parity of its stripes after it."""
        k, m = self._code.data_shards, self._code.parity_shards
        full, rest = divmod(stored, k * self._block_size)
        sizes = [self._block_size] * full
        if rest:
            sizes.append(_format.shrunk_block_size(rest, self._code))
        data_end, end = k * sum(sizes), (k + m) * sum(sizes)
        memory[stored:data_end] = 0
        blocks: list[list[HostBytes]] = [[] for _ in range(k + m)]
        digests, before = [], 0
        for size, run in groupby(sizes):
            count = len([*run])
            parts = [(k * before, (count, k, size)), (data_end + m * before, (count, m, size))]
            data, parity = (_view(memory, *part) for part in parts)
            for stripe in range(count if m else 0):
                sources = dict(enumerate(data[stripe]))
                rebuild_into(self, parity[stripe], self._code, sources, range(k, k + m))
            digests.append(np.hstack([self._digests(x) for x in (data, parity) if x.size]))
            shards = (shard for part in parts for shard in _view(on_host, *part).swapaxes(0, 1))
            for own, shard in zip(blocks, shards, strict=True):
                own.extend(shard)
            before += count * size
        if memory is not on_host:
            gpu = cast("Gpu", self.device)
            gpu.start_copy(on_host[:end], memory[:end])
            gpu.synchronize_stream()
        return blocks, np.vstack(digests).tobytes()

    def _digests(self, stripes: Array) -> HostBytes:
        """Return a row for each stripe, with the digests of its blocks."""
        digests = digests_of(self, stripes.reshape(-1, stripes.shape[-1]))
        return self.device.download(digests).reshape(len(stripes), -1)


def _view(memory: Array, start: int, shape: Shape) -> Array:
    return memory[start : start + math.prod(shape)].reshape(shape)
