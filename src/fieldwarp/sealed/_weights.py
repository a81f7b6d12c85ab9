"""The tensors of a sealed file or folder: which there are, and reading them one by one."""

import json
import threading
from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from itertools import accumulate
from typing import Any, NamedTuple

from fieldwarp._arrays import enter
from fieldwarp._backends import CPU
from fieldwarp._backends.threads import thread_count
from fieldwarp._forks import this_process
from fieldwarp.sealed import _safetensors, _slices
from fieldwarp.sealed._finding import Lost, some_of
from fieldwarp.sealed._folders import Member, members_in
from fieldwarp.sealed._frameworks import Framework
from fieldwarp.sealed._reading import Reader
from fieldwarp.sealed._safetensors import Entry

SUFFIX, _INDEX = ".safetensors", "model.safetensors.index.json"
_LONGEST_INDEX = 100_000_000
# After this many tensors in a row, the caller is taken to be walking through them. The reader then
# runs ahead by a multiple of their bytes, which bounds the cost of a wrong guess.
_STREAK, _REACH = 4, 2

Files = str | Iterable[str] | None


class Catalog(NamedTuple):
    """The headers of one or more safetensors files. Offsets count from the start of the set."""

    #: These are in the order of their bytes.
    entries: dict[str, Entry]
    metadata: dict[str, str]


def catalog_of(reader: Reader, files: Files = None) -> Catalog:
    """Read the header of a sealed file, or those of a sealed folder's weights."""
    if (members := members_in(reader)) is not None:
        return catalog_of_members(reader, _weights_among(members, files, reader))
    if files is not None:
        raise ValueError("files= picks files of a sealed folder, and this set holds a single file")
    return Catalog(*_safetensors.parse(reader.read, 0, reader.size, "the sealed file"))


def catalog_of_members(reader: Reader, members: Iterable[Member]) -> Catalog:
    members = sorted(members, key=lambda member: member.start)
    reader.expect((member.start, min(member.start + 8, member.stop)) for member in members)
    catalog, owners = Catalog({}, {}), dict[str, str]()
    for member in members:
        file = member.node.name
        entries, metadata = _safetensors.parse(reader.read, member.start, member.stop, file)
        for name in entries:
            if owners.setdefault(name, file) != file:
                raise ValueError(
                    f"{owners[name]} and {file} both have a tensor {name!r}; choose with files="
                )
        catalog.entries.update(entries)
        catalog.metadata.update(metadata)
    return catalog


def _weights_among(members: Mapping[str, Member], files: Files, reader: Reader) -> list[Member]:
    if files is None and _INDEX in members:
        return indexed_by(members[_INDEX], members, reader)
    chosen: dict[str, Member] = {}
    weights = {x: it for x, it in members.items() if it.node.size is not None}
    for pattern in (
        [f"*{SUFFIX}"] if files is None else [files] if isinstance(files, str) else files
    ):
        names = [x for x in weights if x.endswith(SUFFIX) and fnmatchcase(x, pattern)]
        if not (names := [pattern] if pattern in weights else names):
            raise ValueError(
                f"the sealed folder has no safetensors file {pattern}, only {some_of(weights)}"
            )
        chosen |= {name: weights[name] for name in names}
    return [*chosen.values()]


def indexed_by(index: Member, members: Mapping[str, Member], reader: Reader) -> list[Member]:
    """Return the files that an index of Hugging Face's names."""
    folder, slash, _ = index.node.name.rpartition("/")
    text = reader.read(index.start, min(index.stop, index.start + _LONGEST_INDEX))
    try:
        names = sorted({folder + slash + x for x in json.loads(text)["weight_map"].values()})
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise ValueError(f"{index.node.name} is not an index of weights") from None
    if absent := [name for name in names if name not in members]:
        raise ValueError(f"{index.node.name} names {some_of(absent)}, which was not sealed")
    return [members[name] for name in names]


class Weights:
    """The tensors that a reader gives to a framework. Threads and forked children may share it."""

    def __init__(self, reader: Reader, framework: Framework, entries: dict[str, Entry]) -> None:
        self.reader, self.framework, self.entries = reader, framework, entries
        self._lock, self._process, self._is_closed = threading.RLock(), this_process(), False
        # Nothing is read on a guess where one tensor at a time keeps the machine busy.
        would_idle = reader.is_far or reader.device is not CPU or thread_count() > 2
        orders = [sorted(entries), [*entries]] if would_idle else []
        self._walks = [_Walk(order, entries) for order in orders]
        self._leader: _Walk | None = None
        self._is_announced = False

    def entry(self, name: str) -> Entry:
        if name not in self.entries:
            raise KeyError(f"the set has no tensor {name!r}")
        return self.entries[name]

    def close(self) -> None:
        with self._working(even_if_closed=True):
            self._is_closed = True
            self.reader.close()

    @contextmanager
    def _working(self, *, even_if_closed: bool = False) -> Iterator[None]:
        """Work on the caller's current stream, and finish: the next call may have another."""
        if self._process is not this_process():
            self._lock, self._process = threading.RLock(), this_process()
            self.reader.resume_after_fork()
        with self._lock, enter(self.reader.location):
            if self._is_closed and not even_if_closed:
                raise ValueError("the sealed tensors have been closed")
            try:
                yield
            finally:
                device: Any = self.reader.device
                if device is not CPU:
                    device.synchronize_stream()

    def announce(self, reads: Iterable[tuple[str, Any]]) -> None:
        """Start on the names and indices that `read` will be given, in about this order."""
        with self._working():
            self._is_announced = True
            self.reader.expect((x.start, x.stop) for each in reads for x in self._parts(*each)[1])

    def read_all(self, names: Iterable[str]) -> dict[str, Any]:
        """Return these tensors, as the last thing that is read. Tied names get the same one."""
        wanted = {name: self.entry(name) for name in names}
        chosen = {name: entry for name, entry in self.entries.items() if name in wanted}
        dtypes = {name: self.framework.dtype(name, entry) for name, entry in chosen.items()}
        tensors, loaded = {}, dict[Entry, Any]()
        with self._working():
            self.reader.keep_no_more()
            self.reader.expect((entry.start, entry.stop) for entry in chosen.values())
            for name, entry in chosen.items():
                if entry not in loaded or not entry.size:
                    loaded[entry] = self._tensor(entry, dtypes[name], self._parts(name, ...)[1])
                tensors[name] = loaded[entry]
        return tensors

    def read(self, name: str, index: Any = ...) -> Any:
        """Return a tensor, or a part of it, in memory of its own."""
        result, parts = self._parts(name, index)
        dtype, ranges = self.framework.dtype(name, result), [(x.start, x.stop) for x in parts]
        with self._working():
            if not self._is_announced:
                self._guess(name if result.size == self.entries[name].size else None, ranges)
            try:
                return self._tensor(result, dtype, parts)
            except Lost:
                if not (self._is_announced or self._leader):
                    raise
            self.reader.forget()  # What was lost may only have been read ahead.
            return self._tensor(result, dtype, parts)

    def _parts(self, name: str, index: Any) -> tuple[Entry, list[_slices.Part]]:
        entry = self.entry(name)
        if index is Ellipsis:
            return entry, [_slices.Part(entry.start, (entry.size,), None, 0)]
        axes, shape = _slices.selection_of(index, entry.shape)
        parts = _slices.parts_of(entry, axes, self.reader.manifest.block_size)
        return Entry(entry.dtype, shape), parts

    def _tensor(self, result: Entry, dtype: Any, parts: Sequence[_slices.Part]) -> Any:
        library, device = self.reader.location
        flat, finish = library.allocate((result.size,), device)
        _slices.fill(flat, parts, self.reader)
        return self.framework.typed(finish(), dtype, result)

    def _guess(self, name: str | None, ranges: list[tuple[int, int]]) -> None:
        """Tell the reader of these ranges, and of the next tensors if the caller walks in order."""
        for walk in self._walks:
            walk.step(name)
        leader = max(self._walks, key=lambda walk: walk.streak, default=None)
        leader = leader if leader and leader.streak >= _STREAK else None
        if not leader or leader is not self._leader:
            self.reader.forget()
        self._leader = leader
        self.reader.expect([*ranges, *(leader.ahead() if leader else ())])


class _Walk:
    """A guess that whole tensors are asked for in one order."""

    def __init__(self, order: list[str], entries: Mapping[str, Entry]) -> None:
        self._entries = [entries[name] for name in order]
        self._positions = {name: position for position, name in enumerate(order)}
        self._ends = [*accumulate(entry.size for entry in self._entries)]
        self.streak = self._next = self._horizon = 0

    def step(self, name: str | None) -> None:
        position = -1 if name is None else self._positions[name]
        if position != self._next:
            self.streak = self._horizon = 0
        self.streak, self._next = self.streak + (name is not None), position + 1

    def ahead(self) -> list[tuple[int, int]]:
        """Return the ranges that have come within reach since the last call."""
        first, here = self._next - self.streak, self._ends[self._next - 1]
        seen = here - self._ends[first] + self._entries[first].size
        start = max(self._horizon, self._next)
        self._horizon = bisect(self._ends, here + _REACH * seen)
        return [(entry.start, entry.stop) for entry in self._entries[start : self._horizon]]
