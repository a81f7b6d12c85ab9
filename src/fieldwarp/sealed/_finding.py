"""Finding which set some files hold, and which of them holds each shard."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from blake3 import blake3

from fieldwarp._files.urls import Place, StorageOptions
from fieldwarp._forks import cached_property
from fieldwarp.sealed import _arguments, _format
from fieldwarp.sealed._format import Manifest
from fieldwarp.sealed._shard_files import Listing, ShardFile, files_in, signed_manifests
from fieldwarp.sealed._signing import is_signed

_MOST_NAMED = 10


class Lost(ValueError):
    """The set cannot be read: no manifest is the signer's, or a stripe has too few good blocks."""


class Signed(NamedTuple):
    """A manifest, with its signature and the trusted key that has made it."""

    manifest: Manifest
    signature: bytes
    signer: bytes


class ShardSet:
    """A manifest that the trusted key has signed, and the files that may hold its blocks."""

    def __init__(self, signed: Signed, listing: Listing) -> None:
        manifest, signature, signer = signed
        self.manifest, self.ending = manifest, _format.ending(manifest.to_bytes(), signature)
        self.signer, self.id, self.listing = signer, manifest.set_id.hex(), listing
        #: This maps the set's own files to their shards' numbers. Only they are ever replaced.
        self.numbers: dict[ShardFile, int] = {}
        #: This maps a shard's number to all files that may have its blocks.
        self.sources: dict[int, list[ShardFile]] = {}
        for file in [*listing.by_id[manifest.set_id], *listing.by_id[None]]:
            numbers = self._numbers_of(file)
            if numbers and file.mentions(manifest.set_id):
                self.numbers[file] = min(numbers, key=lambda n: n in self.numbers.values())
            for number in numbers:
                self.sources.setdefault(number, []).append(file)

    @cached_property
    def foreign(self) -> list[ShardFile]:
        """The shards of other sets, and the files of which nothing is left."""
        others = (file for file in self.listing.files if file not in self.numbers)
        return [file for file in others if file.looks_like_a_shard and not file.outage]

    @property
    def paths(self) -> list[Place]:
        """The files that its blocks may be read from."""
        return [*{file.path for files in self.sources.values() for file in files}]

    @property
    def missing(self) -> list[int]:
        return sorted({*range(self.manifest.code.total_shards)} - {*self.numbers.values()})

    @property
    def shard_size(self) -> int:
        return self.manifest.offset_of(self.manifest.stripes) + len(self.ending)

    @property
    def may_decode(self) -> bool:
        """Whether enough different shards are there, if their blocks turn out to be good."""
        return len(self.sources) >= self.manifest.code.data_shards

    def lost(self, reason: str) -> Lost:
        """Return the error, and name any unreadable path in it: the cause may be a mere typo.

        While a store does not answer, nothing is known to be lost, and its error is raised instead.
        """
        self.listing.require_answers()
        error = self.listing.first_error
        return Lost(f"{reason}; {error.filename}: {error.strerror}" if error else reason)

    def _numbers_of(self, file: ShardFile) -> list[int]:
        """Return the numbers of the shards whose blocks this file may hold."""
        manifest = self.manifest
        if header := file.header:
            is_ours = (header.version, header.set_id) == (_format.VERSION, manifest.set_id)
            return [header.number] if is_ours and header.number < manifest.code.total_shards else []
        # Without a header, its blocks identify it. Zeros say little, since many files have them.
        possible: set[int] = set()
        for stripe in range(manifest.stripes)[: None if file.looks_like_a_shard else 1]:
            block = file.read(manifest.offset_of(stripe), manifest.block_size_in(stripe))
            digest = np.frombuffer(blake3(block).digest(), np.uint8)
            matches = np.flatnonzero((manifest.table[stripe] == digest).all(axis=1)).tolist()
            is_zeros = block.count(0) == len(block)
            if len(matches) == 1 and not is_zeros:
                return [matches[0]]
            if file.looks_like_a_shard or not is_zeros:
                possible.update(matches)
        return sorted(possible)


def find(
    path: _arguments.Paths, signer: Any, set_id: str | None, storage_options: StorageOptions = None
) -> ShardSet:
    """Return a trusted signer's set of this id, or else the only one that could be meant."""
    paths, signers = _arguments.paths_in(path, storage_options), _arguments.public_keys(signer)
    wanted, listing = _arguments.set_id_of(set_id), files_in(paths)
    if wanted is not None:
        likely = [file for file in listing.files if file.mentions(wanted)]
        if signed := trusted_manifests(likely, signers, wanted).get(wanted):
            return ShardSet(signed, listing)
    manifests = trusted_manifests(listing.files, signers, wanted)
    if wanted is not None or not manifests:
        listing.require_answers()
        if not manifests:
            raise _nothing_found(paths, listing)
        others = some_of(each.hex() for each in manifests)
        raise Lost(f"there is no set {(wanted or b'').hex()} of this signer, only {others}")
    sets, rivals = [], []
    for signed in manifests.values():
        sets.append(found := ShardSet(signed, listing))
        rivals += [found] * found.may_decode
        if len(rivals) > _MOST_NAMED:
            break
    chosen = max(sets, key=lambda each: (each.may_decode, len(each.sources)))
    if len(rivals) > 1:
        ids = some_of(each.id for each in rivals)
        raise ValueError(
            f"there are several sets of this signer; name one: {ids}{_files_of(rivals)}"
        )
    for file in listing.files:
        if file.outage and not file.mentions(chosen.manifest.set_id):
            raise file.outage  # It may be a second set, and the one that is meant.
    if ruins := _ruins_beside(chosen):
        raise ValueError(
            f"there are several sets; name one: {chosen.id}{_files_of([chosen])} is whole, but"
            f" {some_of(str(file.path) for file in ruins)} has no manifest of this signer left"
        )
    return chosen


def trusted_manifests(
    files: Sequence[ShardFile], signers: Sequence[bytes], wanted: bytes | None = None
) -> dict[bytes, Signed]:
    """Return the manifests that one of the signers has signed, by id."""
    found: dict[bytes, Signed] = {}
    later, seen = None, set()
    for signed in signed_manifests(files):
        if (digest := blake3(b"".join(signed)).digest()) in seen:
            continue
        seen.add(digest)
        if not (signer := next((key for key in signers if is_signed(key, *signed)), None)):
            continue
        try:
            manifest = Manifest.parse(signed[0])
        except _format.LaterVersion as error:
            later = error
            continue
        if found.setdefault(manifest.set_id, Signed(manifest, signed[1], signer))[0] != manifest:
            name = manifest.set_id.hex()
            raise ValueError(f"the signer has given the id {name} to two different sets")
    if later and wanted not in found:
        raise later
    return found


def _ruins_beside(chosen: ShardSet) -> list[ShardFile]:
    """Return the files beside a single sealed one that may be its damaged successors.

    A manifest with a wrong signature looks like another signer's. It counts as damaged if the two
    names differ only in their digits, as those of checkpoints do.
    """
    if chosen.manifest.code.total_shards > 1:
        return []
    copies = {file for files in chosen.sources.values() for file in files}
    series = {re.sub("[0-9]", "", file.path.name) for file in copies}

    def is_ruin(file: ShardFile) -> bool:
        if re.sub("[0-9]", "", file.path.name) in series:
            return file.seems_single or file.is_blank
        return file.seems_single and not file.unchecked_manifest()

    return [file for file in chosen.listing.files if file not in copies and is_ruin(file)]


def _files_of(sets: list[ShardSet]) -> str:
    files = (file for each in sets for file in each.numbers if file.seems_single)
    return f" (in {names})" if (names := some_of(str(file.path) for file in files)) else ""


def some_of(names: Iterable[str]) -> str:
    """Join the first few names of what may be thousands."""
    first = list(islice(names, _MOST_NAMED + 1))
    return ", ".join(first[:_MOST_NAMED]) + " and more" * (len(first) > _MOST_NAMED)


def _nothing_found(paths: list[Place], listing: Listing) -> Exception:
    where, files = ", ".join(map(str, paths)), listing.files
    versions = {file.version for file in files} - {0}
    if versions and min(versions) > _format.VERSION:
        return _format.LaterVersion(min(versions))
    if listing.first_error and not any(file.signed_manifest() for file in files):
        return listing.first_error
    if not any(file.looks_like_a_shard for file in files):
        hint = "; `fieldwarp list` shows the sets in its subfolders" * listing.has_subfolders
        return Lost(f"{where}: nothing there is sealed, and what is not signed is never read{hint}")
    return Lost(
        f"{where}: no manifest bears this signer's signature;"
        " the signer is wrong, or every copy is damaged or cut off"
    )
