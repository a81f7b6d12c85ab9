"""Checking every block of a set, and writing its bad shards anew. Neither needs a secret."""

import os
from collections import Counter
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Literal

from fieldwarp._backends import choose_device
from fieldwarp._outputs import remove_abandoned
from fieldwarp._progress import report_progress
from fieldwarp.sealed import _arguments
from fieldwarp.sealed._blocks import Blocks
from fieldwarp.sealed._finding import ShardSet, find
from fieldwarp.sealed._format import HEADER_BYTES
from fieldwarp.sealed._shard_files import SUFFIX, ShardFile, name_for
from fieldwarp.sealed._writing import shard_outputs, write_each


@dataclass(frozen=True)
class ShardReport:
    number: int
    #: None if the shard is missing.
    path: Path | None
    #: By stripe.
    bad_blocks: tuple[int, ...]
    #: Whether its header, its copy of the manifest or its length is wrong.
    bad_frame: bool

    @property
    def is_whole(self) -> bool:
        return not (self.bad_blocks or self.bad_frame)


@dataclass(frozen=True)
class Report:
    set_id: str
    data_shards: int
    parity_shards: int
    #: Of the original file.
    size: int
    encrypted: bool
    stripes: int
    #: One for each file, and one for each missing shard.
    shards: tuple[ShardReport, ...]
    #: Shards of other sets, and files of which nothing is left.
    ignored: tuple[Path, ...]
    #: The paths that could not be listed, each with the reason.
    unreadable: tuple[str, ...]
    #: How many more blocks the worst stripe can lose. Below zero, the set is lost.
    margin: int

    @property
    def state(self) -> Literal["whole", "repairable", "lost"]:
        if self.margin < 0:
            return "lost"
        return "whole" if all(shard.is_whole for shard in self.shards) else "repairable"


def check(
    path: _arguments.Paths, *, signer: Any, set_id: str | None = None, device: str | None = None
) -> Report:
    """Hash every block of every shard. Raises `Lost` only if there is no manifest to go by."""
    shards, worker = find(path, signer, set_id), choose_device(device)
    with worker.activate(), Blocks(shards, worker) as blocks:
        return _survey(blocks)


def repair(
    path: _arguments.Paths, *, signer: Any, set_id: str | None = None, device: str | None = None
) -> list[Path]:
    """Replace each damaged shard, add each missing one, and return their files.

    If the set is lost, this raises `Lost` and changes nothing.
    """
    shards, worker = find(path, signer, set_id), choose_device(device)
    manifest = shards.manifest
    with worker.activate(), Blocks(shards, worker) as blocks:
        report = _survey(blocks)
        if report.margin < 0:
            raise shards.lost(
                f"the set cannot be repaired: a stripe lacks {-report.margin} more good blocks"
            )
        for folder in shards.listing.folders:
            remove_abandoned(folder)
        bad = [shard for shard in report.shards if not shard.is_whole]
        if not bad:
            return []
        numbers, paths = [shard.number for shard in bad], _paths_for(bad, shards)
        wanted = sorted({*numbers})
        with shard_outputs(paths, replace=True) as outputs:
            for output, number in zip(outputs, numbers, strict=True):
                output.write(manifest.header_of(number))
            for stripe in range(manifest.stripes):
                report_progress(stripe / manifest.stripes)
                rebuilt = worker.download(blocks.rebuild(stripe, wanted, {}, tried=False))
                write_each(outputs, [rebuilt[wanted.index(number)] for number in numbers])
            for output in outputs:
                output.write(shards.ending)
    return paths


def _survey(blocks: Blocks) -> Report:
    shards, manifest, code = blocks.shards, blocks.manifest, blocks.manifest.code
    sources = [(number, file) for number, files in shards.sources.items() for file in files]
    bad: dict[tuple[int, ShardFile], list[int]] = {source: [] for source in sources}
    memory = blocks.device.empty((code.total_shards * manifest.block_size,))
    least = code.total_shards if manifest.stripes else max(len(shards.sources), code.data_shards)
    for stripe in range(manifest.stripes):
        report_progress(stripe / manifest.stripes)
        size, good = manifest.block_size_in(stripe), set()
        for start in range(0, len(sources), code.total_shards):
            some = sources[start : start + code.total_shards]
            rows, places = (
                memory[: len(some) * size].reshape(-1, size),
                [(stripe, n) for n, _ in some],
            )
            verdicts = blocks.start(rows, places, [file for _, file in some])()
            for source, ok in zip(some, verdicts, strict=True):
                if ok:
                    good.add(source[0])
                else:
                    bad[source].append(stripe)
        least = min(least, len(good))
    reports = [
        *(
            ShardReport(n, file.path, tuple(bad[n, file]), not _frame_is_whole(file, n, shards))
            for file, n in shards.numbers.items()
        ),
        *(ShardReport(n, None, (), True) for n in shards.missing),
    ]
    return Report(
        *(shards.id, code.data_shards, code.parity_shards, manifest.size),
        encrypted=manifest.cipher_header is not None,
        stripes=manifest.stripes,
        shards=tuple(sorted(reports, key=lambda shard: shard.number)),
        ignored=tuple(file.path for file in shards.foreign),
        unreadable=tuple(f"{each.filename}: {each.strerror}" for each in shards.listing.errors),
        margin=least - code.data_shards,
    )


def _frame_is_whole(file: ShardFile, number: int, shards: ShardSet) -> bool:
    return (
        file.size == shards.shard_size
        and file.read(0, HEADER_BYTES) == shards.manifest.header_of(number)
        and file.read(file.size - len(shards.ending), len(shards.ending)) == shards.ending
    )


def _paths_for(bad: list[ShardReport], shards: ShardSet) -> list[Path]:
    """A missing shard goes to the folder that has the fewest, under a name that is free."""
    load = Counter(dict.fromkeys(shards.listing.folders, 0))
    load.update(file.path.parent for file in [*shards.numbers] or shards.foreign)
    remains = {file.path.name: file.path for file in shards.foreign if not file.header}
    paths = []
    for shard in bad:
        name = name_for(shards.manifest.set_id, shard.number)
        if not (path := shard.path or remains.get(name)):
            folder, stem = min(load, key=load.__getitem__), Path(name).stem
            names = (folder / (f"{stem}-{n}{SUFFIX}" if n else name) for n in count())
            path = next(each for each in names if not os.path.lexists(each))
            load[folder] += 1
        paths.append(path)
    return paths
