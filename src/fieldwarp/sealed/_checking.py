"""Checking every block of a set, which needs no secret."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, Literal

from fieldwarp._backends import choose_device
from fieldwarp._files.stores import REQUESTS, side_by_side
from fieldwarp._files.urls import StorageOptions, for_callers
from fieldwarp._progress import report_progress
from fieldwarp._untraced import untraced
from fieldwarp.sealed import _arguments
from fieldwarp.sealed._blocks import Blocks
from fieldwarp.sealed._finding import ShardSet, find
from fieldwarp.sealed._format import HEADER_BYTES
from fieldwarp.sealed._shard_files import ShardFile
from fieldwarp.sealed._spreading import folder_margin

#: A source is a shard's number, and a file that may have its blocks.
_Source = tuple[int, ShardFile]


@dataclass(frozen=True)
class ShardReport:
    """What `check` has found in one file of a set, or that a shard is missing.

    >>> import io
    >>> signing_key, key = fw.ed25519.PrivateKeys.generate(1), os.urandom(32)
    >>> keys = {"signing_key": signing_key, "key": key}
    >>> _ = fw.sealed.seal(io.BytesIO(b"text"), "set", shards="2+1", **keys)
    >>> shard = fw.sealed.check("set", signer=signing_key.public_keys()).shards[2]
    >>> shard.number, shard.bad_blocks, shard.is_whole
    (2, (), True)
    """

    number: int
    #: The path is a URL if the shard is in a store, and None if it is missing.
    path: Path | str | None
    #: These are the numbers of the stripes in which its block is bad.
    bad_blocks: tuple[int, ...]
    #: This says whether its header, its copy of the manifest or its length is wrong.
    bad_frame: bool

    @property
    def is_whole(self) -> bool:
        """Whether the file is there, and is byte for byte as it was sealed."""
        return not (self.bad_blocks or self.bad_frame)


@dataclass(frozen=True)
class Report:
    """What `check` has found in a set.

    >>> import io
    >>> signing_key, key = fw.ed25519.PrivateKeys.generate(1), os.urandom(32)
    >>> keys = {"signing_key": signing_key, "key": key}
    >>> _ = fw.sealed.seal(io.BytesIO(b"text"), "set", shards="2+1", **keys)
    >>> os.remove(os.path.join("set", min(os.listdir("set"))))
    >>> report = fw.sealed.check("set", signer=signing_key.public_keys())
    >>> report.state, report.margin, [shard.is_whole for shard in report.shards]
    ('repairable', 0, [False, True, True])
    """

    set_id: str
    data_shards: int
    parity_shards: int
    #: This is the size of the original file, in bytes.
    size: int
    encrypted: bool
    stripes: int
    #: There is one report for each file, and one for each missing shard.
    shards: tuple[ShardReport, ...]
    #: These are the shards of other sets, and files of which nothing is left.
    ignored: tuple[Path | str, ...]
    #: These are the paths that could not be listed, each with the reason.
    unreadable: tuple[str, ...]
    #: The worst stripe can lose this many more blocks. Below zero, the set is lost.
    margin: int
    #: The set can lose this many of its folders, whichever they are. It is -1 for a lost set.
    folder_margin: int

    @property
    def state(self) -> Literal["whole", "repairable", "lost"]:
        """The set is "whole", "repairable" or "lost"."""
        if self.margin < 0:
            return "lost"
        return "whole" if all(shard.is_whole for shard in self.shards) else "repairable"


@untraced
def check(
    path: _arguments.Paths,
    *,
    signer: Any,
    set_id: str | None = None,
    device: str | None = None,
    storage_options: StorageOptions = None,
) -> Report:
    """Hash every block of every shard, and return a `Report`.

    This raises `Lost` only if no manifest bears the signer's signature. A store that does not
    answer is no sign of damage, so its OSError is raised.

    >>> import io
    >>> signing_key, key = fw.ed25519.PrivateKeys.generate(1), os.urandom(32)
    >>> keys = {"signing_key": signing_key, "key": key}
    >>> _ = fw.sealed.seal(io.BytesIO(b"text"), "set", shards="2+1", **keys)
    >>> fw.sealed.check("set", signer=signing_key.public_keys()).state
    'whole'
    """
    with Blocks(find(path, signer, set_id, storage_options), choose_device(device)) as blocks:
        return survey(blocks)


def survey(blocks: Blocks) -> Report:
    """Read every block of every file that may belong to the set, and report on them."""
    shards, manifest, code = blocks.shards, blocks.manifest, blocks.manifest.code
    sources = [(number, file) for number, files in shards.sources.items() for file in files]
    shards.listing.require_answers()
    bad: dict[_Source, list[int]] = {source: [] for source in sources}
    lacking = defaultdict[int, set[_Source]](set)
    for stripe, source in _bad_blocks(blocks, sources):
        bad[source].append(stripe)
        lacking[stripe].add(source)
    # For each stripe, these are the sources with a good block. Most stripes agree in them.
    patterns = {frozenset(bad.keys() - lacking.get(i, set())) for i in range(manifest.stripes)}
    counts = (len({number for number, _ in good}) for good in patterns)
    least = min(counts, default=max(len(shards.sources), code.data_shards))
    files, places = [*shards.numbers], [file.path for file in shards.numbers]
    frames = side_by_side(partial(_has_right_ends, shards), files, places)
    reports = [
        ShardReport(n, for_callers(file.path), tuple(bad[n, file]), not is_framed)
        for (file, n), is_framed in zip(shards.numbers.items(), frames, strict=True)
    ]
    folders = _folder_margin(shards, patterns)
    shards.listing.require_answers()
    reports += [ShardReport(n, None, (), True) for n in shards.missing]
    return Report(
        *(shards.id, code.data_shards, code.parity_shards, manifest.size),
        encrypted=manifest.cipher_header is not None,
        stripes=manifest.stripes,
        shards=tuple(sorted(reports, key=lambda shard: shard.number)),
        ignored=tuple(for_callers(file.path) for file in shards.foreign),
        unreadable=tuple(f"{at}: {error.strerror}" for at, error in shards.listing.errors.items()),
        margin=least - code.data_shards,
        folder_margin=folders,
    )


def _bad_blocks(blocks: Blocks, sources: list[_Source]) -> Iterator[tuple[int, _Source]]:
    """Read the block of each source in each stripe, and yield those that are bad."""
    manifest = blocks.manifest
    count = max(manifest.code.total_shards, REQUESTS * blocks.is_far)
    memory = blocks.device.empty((count * manifest.block_size,))
    for size, stripes in groupby(range(manifest.stripes), manifest.block_size_in):
        unread = ((stripe, source) for stripe in stripes for source in sources)
        while some := [*islice(unread, count)]:
            report_progress(some[0][0] / manifest.stripes)
            rows = memory[: len(some) * size].reshape(-1, size)
            positions = [(stripe, number) for stripe, (number, _) in some]
            verdicts = blocks.start(rows, positions, [file for _, (_, file) in some])()
            if not all(verdicts):
                blocks.shards.listing.require_answers()
            yield from (each for each, ok in zip(some, verdicts, strict=True) if not ok)


def _folder_margin(shards: ShardSet, patterns: set[frozenset[_Source]]) -> int:
    """Return how many folders can go, and leave a manifest and enough blocks of every stripe."""
    needed = shards.manifest.code.data_shards
    signed = (
        file
        for file in {*chain(*shards.sources.values())}
        if (copy := file.signed_manifest()) and shards.ending.startswith(b"".join(copy))
    )
    margins = (folder_margin(((n, file.folder) for n, file in good), needed) for good in patterns)
    return min([max(len({file.folder for file in signed}) - 1, 0), *margins])


def _has_right_ends(shards: ShardSet, file: ShardFile) -> bool:
    """Return whether a file's length, its header and all that follows its blocks are right."""
    return (
        file.size == shards.shard_size
        and file.read(0, HEADER_BYTES) == shards.manifest.header_of(shards.numbers[file])
        and file.read(file.size - len(shards.ending), len(shards.ending)) == shards.ending
    )
