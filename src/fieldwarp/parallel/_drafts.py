"""Sealing that leaves one set however often it is attempted, even concurrently.

Each attempt seals the whole file, with its own salt and id, under its own name in a hidden folder,
the draft. The caller receives the result of one attempt, and only the caller moves files out of the
draft. It then removes the draft. No attempt creates it again, so a late one has nowhere to write.
"""

import errno
import os
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from fieldwarp._files import keys, permissions
from fieldwarp._files.outputs import give_name, is_written_directly, require_vacancy
from fieldwarp._files.paths import blaming, status_of
from fieldwarp._files.stores import store_of
from fieldwarp._files.trees import walk
from fieldwarp._files.urls import Place, Url
from fieldwarp.erasure import ReedSolomon
from fieldwarp.parallel._tasks import Job
from fieldwarp.sealed import _arguments
from fieldwarp.sealed._destination import Destination
from fieldwarp.sealed._signing import SigningKey
from fieldwarp.sealed._writing import seal_given


class Sealing(ExitStack):
    """The caller's part in sealing one set. As a context, it removes the drafts as it ends."""

    def __init__(self, destination: Destination) -> None:
        super().__init__()
        self._destination = destination

    def begin(self, source: Place, signing_key: Any, key: Any) -> Job:
        """Refuse what `sealed.seal` would before its work, and return the job of an attempt."""
        self._source, self._key, destination = source, key, self._destination
        size = source.info()["size"] if isinstance(source, Url) else source.stat().st_size
        if not (source.is_file() or source.is_dir()):
            raise ValueError(f"{source}: not a regular file, so a task could not read it again")
        sizes = (node.size for node, _ in walk(source))
        self._is_empty = all(each is None for each in sizes) if source.is_dir() else not size
        self.enter_context(destination)
        if isinstance(first := destination.paths[0], Url):
            if not destination.code:
                require_vacancy(first, destination.overwrite)
        elif not destination.code and is_written_directly(str(first), destination.overwrite):
            raise ValueError(f"{first}: not a regular file, so a task could not write it again")
        self._drafts: list[Place] = []
        for path in destination.paths:
            with blaming(str(path)):
                folder = path if destination.code else path.resolve().parent
                self._drafts.append(self.enter_context(store_of(folder).temporary_folder(folder)))
        shards = (code.data_shards, code.parity_shards) if (code := destination.code) else None
        return partial(_attempt, source, self._drafts, shards, signing_key, key)

    def finish(self, attempt: str, set_id: str, signer: bytes) -> str:
        """Move one attempt's files to their destination, and return the set's id."""
        destination, identity = self._destination, bytes.fromhex(set_id)
        self._require_other_than_keys(destination.paths[0], signer)
        if self._is_empty:
            destination.require_nothing_larger(signer, 0)
        drafted = _within(self._drafts, attempt, destination.code).files(identity)
        with destination.publishing(identity, signer):
            for file, target in zip(drafted, destination.files(identity), strict=True):
                with blaming(str(target)):
                    self._move(file, target.resolve())
        if not destination.code:
            store_of(parent := destination.paths[0].resolve().parent).sync(parent)
        return set_id

    def _require_other_than_keys(self, target: Place, signer: bytes) -> None:
        if isinstance(target, Url):
            return
        is_path = isinstance(self._key, str)
        if is_path and target.exists() and status_of(self._key) and target.samefile(self._key):
            raise keys.replacing_a_key(target)
        _arguments.require_other_than_keys(target, None if is_path else self._key, signer)

    def _move(self, file: Any, target: Place) -> None:
        if isinstance(target, Url):
            require_vacancy(target, self._destination.overwrite)
            file.replace(target)
            return
        if old := status_of(target):
            with file.open("rb") as new:
                # The draft of a folder's set is no more readable than any file in the folder.
                source = status_of(new if self._source.is_dir() else self._source)
                permissions.settle(new.fileno(), old.st_mode, filter(None, [source]), old)
        give_name(file, target, self._destination.overwrite)


def _within(drafts: list[Place], attempt: str, code: ReedSolomon | None) -> Destination:
    """Return the destination of one attempt, which lies inside the drafts."""
    return Destination([draft / attempt for draft in drafts], code, overwrite=False)


def _attempt(
    source: Place,
    drafts: list[Place],
    shards: tuple[int, int] | None,
    signing_key: Any,
    key: Any,
    device: str,
) -> tuple[str, str, bytes]:
    """Return the attempt's name, its set's id, and the signer, which the caller may not know."""
    for draft in drafts:
        if isinstance(draft, Path) and not draft.is_dir():
            message = "a worker does not see this folder; all must share its file system"
            raise FileNotFoundError(errno.ENOENT, message, str(draft.parent))
    attempt, signing_key = os.urandom(8).hex(), SigningKey(signing_key)
    destination = _within(drafts, attempt, ReedSolomon(*shards) if shards else None)
    set_id = seal_given(destination, source, signing_key, key, device)
    return attempt, set_id, signing_key.public
