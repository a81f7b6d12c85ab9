"""Rewriting a set's bad shards and spreading them over its folders, which needs no secret."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from typing import Any

from fieldwarp._backends import choose_device
from fieldwarp._files.outputs import prepare
from fieldwarp._files.paths import status_of
from fieldwarp._files.stores import store_of
from fieldwarp._files.urls import Place, StorageOptions, Url, for_callers
from fieldwarp._progress import report_progress
from fieldwarp._untraced import untraced
from fieldwarp.sealed import _arguments
from fieldwarp.sealed._blocks import Blocks, write_each
from fieldwarp.sealed._checking import Report, survey
from fieldwarp.sealed._finding import ShardSet, find
from fieldwarp.sealed._shard_files import SUFFIX, name_for
from fieldwarp.sealed._spreading import spread


@untraced
def repair(
    path: _arguments.Paths,
    *,
    signer: Any,
    set_id: str | None = None,
    device: str | None = None,
    storage_options: StorageOptions = None,
) -> list[Path | str]:
    """Replace each damaged shard, add each missing one, and return the files that were written.

    Shards also move between the folders, if the set can then lose more of them. If the set is lost,
    this raises `Lost` and changes nothing. If a store does not answer, it raises that OSError.

    >>> import io
    >>> signing_key, key = fw.ed25519.PrivateKeys.generate(1), os.urandom(32)
    >>> keys = {"signing_key": signing_key, "key": key}
    >>> _ = fw.sealed.seal(io.BytesIO(b"text"), "set", shards="2+1", **keys)
    >>> os.remove(os.path.join("set", min(os.listdir("set"))))
    >>> len(fw.sealed.repair("set", signer=signing_key.public_keys())), len(os.listdir("set"))
    (1, 3)
    """
    shards = find(path, signer, set_id, storage_options)
    with Blocks(shards, choose_device(device)) as blocks:
        report = survey(blocks)
        if report.margin < 0:
            raise shards.lost(
                f"the set cannot be repaired: a stripe lacks {-report.margin} more good blocks"
            )
        for folder in shards.listing.folders:
            store_of(folder).remove_abandoned(folder)
        new, moved = _plan(report, shards)
        if new:
            _write(new, blocks)
    for file in moved:
        file.unlink(missing_ok=True)
    return [*map(for_callers, new)]


def _plan(report: Report, shards: ShardSet) -> tuple[dict[Place, int], list[Place]]:
    """Return the files to write, each with its shard's number, and those that then go."""
    copies = [(number, file.folder) for file, number in shards.numbers.items()]
    folders = _folders_for(shards)
    chosen = spread(copies, shards.manifest.code, folders)
    # A file of which nothing but the name is left is taken for the shard of that name.
    remains = {file.path for file in shards.foreign if not file.header}
    paths = {for_callers(file.path): file.path for file in shards.numbers}
    new, moved = {}, []
    for shard in report.shards:
        path = paths[shard.path] if shard.path else None
        if shard.number in chosen:
            name = name_for(shards.manifest.set_id, shard.number)
            new[_free_name(folders[chosen[shard.number]], name, remains)] = shard.number
            moved += [path] if path else []
        elif path and not shard.is_whole:
            new[path] = shard.number
    return new, moved


def _folders_for(shards: ShardSet) -> dict[Place, Place]:
    """Return the folders that may get shards, from their real paths to the caller's names.

    One that holds only other sets is not this set's, and may be deleted with them.
    """
    own = {file.folder: file.path.parent for file in shards.numbers}
    named = {folder.resolve(): folder for folder in [*shards.listing.folders, *_vacant(shards)]}
    others = {file.folder for file in shards.foreign if file.header} - own.keys()
    usable = {real: folder for real, folder in named.items() if real not in others}
    if usable or shards.missing:
        return usable or own or {file.folder: file.path.parent for file in shards.foreign}
    return dict([next(iter(own.items()))])  # Among files that were named one by one, none moves.


def _vacant(shards: ShardSet) -> Iterator[Url]:
    """Yield the named folders that object storage does not show, because they are empty."""
    for path in shards.listing.errors if shards.listing.folders else ():
        if isinstance(path, Url) and path.suffix != SUFFIX:
            with suppress(FileNotFoundError):  # Its bucket is gone too.
                path.mkdir(exist_ok=True)
                yield path


def _free_name(folder: Place, name: str, remains: set[Place]) -> Place:
    stem, store = name.removesuffix(SUFFIX), store_of(folder)
    paths = (folder / (f"{stem}-{n}{SUFFIX}" if n else name) for n in count())
    return next(each for each in paths if each in remains or not store.is_taken(each))


def _write(new: dict[Place, int], blocks: Blocks) -> None:
    """Write these shards. No file gets its name before all are whole and on their disks."""
    shards, manifest, wanted = blocks.shards, blocks.manifest, sorted({*new.values()})
    sources = [*filter(None, (status_of(file.path) for file in shards.numbers))]
    like = next(iter(sources), None)
    with ExitStack() as stack:
        outputs = [
            stack.enter_context(
                prepare(path, replace=True, sources=sources, like=like, size=shards.shard_size)
            )
            for path in new
        ]
        for output, number in zip(outputs, new.values(), strict=True):
            output.write(manifest.header_of(number))
        for stripe in range(manifest.stripes):
            report_progress(stripe / manifest.stripes)
            rebuilt = blocks.device.download(blocks.rebuild(stripe, wanted, {}, tried=False))
            write_each(outputs, [[rebuilt[wanted.index(number)]] for number in new.values()])
        for output in outputs:
            output.write(shards.ending)
            output.sync()
        for output in outputs:
            output.publish()
    for folder in {path.parent for path in new}:
        store_of(folder).sync(folder)
