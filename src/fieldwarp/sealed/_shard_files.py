"""Files that may be shards. Their names mean nothing, and what cannot be read counts as damaged."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from fieldwarp._streams import is_temporary
from fieldwarp.sealed import _format
from fieldwarp.sealed._format import END_MAGIC, SIGNATURE, TRAILER, Header

SUFFIX = ".shard"
# How far from its end a file's trailer is looked for, in case something was appended.
_TAIL = 64 << 10


def name_for(set_id: bytes, number: int) -> str:
    return f"{set_id[:4].hex()}-{number:03}{SUFFIX}"


class ShardFile:
    def __init__(self, path: Path) -> None:
        self.path, self.size = path, path.stat().st_size
        self._start = self.read(0, _format.HEADER_BYTES)
        self.header = Header.parse(self._start)

    def read(self, offset: int, size: int) -> bytes:
        with suppress(OSError), self.path.open("rb") as file:
            file.seek(offset)
            return file.read(size)
        return b""

    @property
    def version(self) -> int:
        """Of any format that starts as this one does; or 0."""
        magic, version = self._start[:8], self._start[8:10]
        return int.from_bytes(version, "little") if magic == _format.MAGIC else 0

    @property
    def looks_like_a_shard(self) -> bool:
        return bool(self.version or self.path.suffix == SUFFIX or self._manifest_place)

    def signed_manifest(self) -> tuple[bytes, bytes] | None:
        """Its copy of the manifest and the signature, neither of them checked."""
        if not self._manifest_place:
            return None
        start, size = self._manifest_place
        both = self.read(start, size + SIGNATURE)
        return (both[:size], both[size:]) if len(both) == size + SIGNATURE else None

    @cached_property
    def _manifest_place(self) -> tuple[int, int] | None:
        base = max(self.size - _TAIL, 0)
        tail = self.read(base, _TAIL)
        at = tail.rfind(END_MAGIC) + len(END_MAGIC) - TRAILER.size
        if at < 0:
            return None
        size = TRAILER.unpack_from(tail, at)[0]
        start = base + at - SIGNATURE - size
        return (start, size) if start >= 0 and size <= _format.LONGEST_MANIFEST else None


def files_in(paths: Iterable[Path]) -> Iterator[ShardFile]:
    """The files that are named, and those directly in the folders. Some paths may be gone."""
    present = [path for path in paths if path.exists()]
    if not present:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(next(iter(paths))))
    seen = set()
    for path in present:
        for each in sorted(path.iterdir()) if path.is_dir() else [path]:
            if each.is_file() and not is_temporary(each) and (real := each.resolve()) not in seen:
                seen.add(real)
                yield ShardFile(each)
