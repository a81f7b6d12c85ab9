"""Which set some files hold, and which of them holds each shard."""

from pathlib import Path
from typing import Any

import numpy as np
from nacl.exceptions import BadSignatureError
from nacl.signing import VerifyKey

from fieldwarp import blake3
from fieldwarp.sealed import _arguments, _format
from fieldwarp.sealed._format import Manifest
from fieldwarp.sealed._shard_files import Listing, ShardFile, files_in


class Lost(ValueError):
    """No manifest is the signer's, or a stripe has too few blocks."""


class ShardSet:
    """A manifest that the trusted key has signed, and the files that may hold its blocks."""

    def __init__(self, signed: tuple[bytes, bytes], signer: bytes, listing: Listing) -> None:
        self.manifest, self.ending = Manifest.parse(signed[0]), _format.ending(*signed)
        self.signer, self.id, self.listing = signer, self.manifest.set_id.hex(), listing
        #: The set's own files, each with its shard's number. Only these are ever replaced.
        self.numbers: dict[ShardFile, int] = {}
        #: For each number, all files that may have its blocks.
        self.sources: dict[int, list[ShardFile]] = {}
        #: Shards of other sets, and files of which nothing is left.
        self.foreign: list[ShardFile] = []
        for file in sorted(listing.files, key=lambda file: file.header is None):
            numbers = self._numbers_of(file)
            if numbers and file.mentions(self.manifest.set_id):
                self.numbers[file] = min(
                    numbers, key=lambda number: number in self.numbers.values()
                )
            elif file.looks_like_a_shard:
                self.foreign.append(file)
            for number in numbers:
                self.sources.setdefault(number, []).append(file)

    @property
    def missing(self) -> list[int]:
        return sorted({*range(self.manifest.code.total_shards)} - {*self.numbers.values()})

    @property
    def shard_size(self) -> int:
        return self.manifest.offset_of(self.manifest.stripes) + len(self.ending)

    @property
    def may_decode(self) -> bool:
        return len(self.sources) >= self.manifest.code.data_shards

    def lost(self, reason: str) -> Lost:
        """The cause may be no worse than a mistyped folder, or a missing permission."""
        error = self.listing.first_error
        return Lost(f"{reason}; {error.filename}: {error.strerror}" if error else reason)

    def _numbers_of(self, file: ShardFile) -> list[int]:
        manifest = self.manifest
        if header := file.header:
            is_ours = (header.version, header.set_id) == (_format.VERSION, manifest.set_id)
            return [header.number] if is_ours and header.number < manifest.code.total_shards else []
        # Without a header, its blocks tell. Zeros say little: many shards and files have them.
        possible: set[int] = set()
        for stripe in range(manifest.stripes)[: None if file.looks_like_a_shard else 1]:
            block = file.read(manifest.offset_of(stripe), manifest.block_size_in(stripe))
            digest = np.frombuffer(blake3.digests(block), np.uint8)
            matches = np.flatnonzero((manifest.table[stripe] == digest).all(axis=1)).tolist()
            is_zeros = block.count(0) == len(block)
            if len(matches) == 1 and not is_zeros:
                return [matches[0]]
            if file.looks_like_a_shard or not is_zeros:
                possible.update(matches)
        return sorted(possible)


def find(path: _arguments.Paths, signer: Any, set_id: str | None) -> ShardSet:
    paths, signer = _arguments.paths_in(path), _arguments.public_key(signer)
    wanted, listing = _arguments.set_id_of(set_id), files_in(paths)
    sets: dict[bytes, ShardSet] = {}
    later, seen = None, set()
    for file in listing.files:
        if not (signed := file.signed_manifest()):
            continue
        if (digest := blake3.digests(b"".join(signed))) in seen or not _is_signed(signer, *signed):
            continue
        seen.add(digest)
        try:
            found = ShardSet(signed, signer, listing)
        except _format.LaterVersion as error:
            later = error
            continue
        if sets.setdefault(found.manifest.set_id, found).manifest != found.manifest:
            raise ValueError(f"the signer has given the id {found.id} to two different sets")
    if later and wanted not in sets:
        raise later
    if not sets:
        raise _nothing_found(paths, listing)
    if wanted is not None:
        if wanted not in sets:
            others = ", ".join(each.id for each in sets.values())
            raise Lost(f"there is no set {wanted.hex()} of this signer, only {others}")
        return sets[wanted]
    if len(rivals := [each.id for each in sets.values() if each.may_decode]) > 1:
        raise ValueError(f"there are several sets of this signer; name one: {', '.join(rivals)}")
    return max(sets.values(), key=lambda each: (each.may_decode, len(each.sources)))


def _is_signed(signer: bytes, manifest: bytes, signature: bytes) -> bool:
    """By libsodium, whose rule is our strict one: for one signature, our tables would not pay."""
    try:
        VerifyKey(signer).verify(_format.SIGNATURE_LABEL + manifest, signature)
    except BadSignatureError:
        return False
    return True


def _nothing_found(paths: list[Path], listing: Listing) -> Exception:
    where, files = ", ".join(map(str, paths)), listing.files
    versions = {file.version for file in files} - {0}
    if versions and min(versions) > _format.VERSION:
        return _format.LaterVersion(min(versions))
    if listing.first_error and not any(file.signed_manifest() for file in files):
        return listing.first_error
    if not any(file.looks_like_a_shard for file in files):
        return Lost(f"{where}: nothing there is sealed, and what is not signed is never read")
    return Lost(
        f"{where}: no manifest bears this signer's signature;"
        " the signer is wrong, or every copy is damaged or cut off"
    )
