"""Sealing that may be tried any number of times, also at once, and yet leaves one set.

Each attempt is a whole seal, with its own salt and id, into its own folder within a hidden draft.
Only the caller, who gets one attempt's result, moves files out of the draft. It then removes the
draft, which no attempt makes anew, so one that is late can write nowhere.
"""

import errno
import fcntl
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from fieldwarp import sealed
from fieldwarp._outputs import FOLDER_LOCK, _blaming, _may_write_directly, sync_folder, temporary_in
from fieldwarp.erasure import ReedSolomon
from fieldwarp.parallel._tasks import Job
from fieldwarp.sealed._writing import replacing_sets, require_one_path, shard_paths

_ONE_FILE = "sealed"


class Sealing(ExitStack):
    """The caller's side of one set. Without a `code`, it is one file.

    `sweep` removes the abandoned drafts in a folder.
    """

    def __init__(
        self,
        paths: list[Path],
        code: ReedSolomon | None,
        overwrite: bool,
        sweep: Callable[[Path], None],
    ) -> None:
        super().__init__()
        self._paths, self._code, self._overwrite = paths, code, overwrite
        self._draft_within = partial(_draft_within, sweep=sweep)

    def begin(self, source: Path, signing_key: Any, key: Any) -> Job:
        """Refuses what `sealed.seal` would, and gives the job of an attempt."""
        if not stat.S_ISREG(source.stat().st_mode):
            raise ValueError(f"{source}: not a regular file, so a task could not read it again")
        if code := self._code:
            self._announce = self.enter_context(replacing_sets(self._paths, self._overwrite))
            self._drafts = [self.enter_context(self._draft_within(each)) for each in self._paths]
        else:
            require_one_path(self._paths)
            name = str(self._paths[0])
            if _may_write_directly(name, self._overwrite, "overwrite=True"):
                raise ValueError(f"{name}: not a regular file, so a task could not write it again")
            with _blaming(name):
                self._drafts = [self.enter_context(self._draft_within(Path(name).resolve().parent))]
        shards = (code.data_shards, code.parity_shards) if code else None
        return partial(_attempt, source, self._drafts, shards, signing_key, key)

    def finish(self, attempt: str, set_id: str) -> str:
        folders = [draft / attempt for draft in self._drafts]
        if code := self._code:
            identity = bytes.fromhex(set_id)
            self._announce(targets := shard_paths(self._paths, identity, code))
            for shard, target in zip(shard_paths(folders, identity, code), targets, strict=True):
                self._move(shard, target)
        else:
            self._move(folders[0] / _ONE_FILE, target := self._paths[0].resolve())
            sync_folder(target.parent)
        return set_id

    def _move(self, file: Path, target: Path) -> None:
        with _blaming(str(target)):
            if not self._overwrite:
                target.touch(exist_ok=False)  # Fails if the name was taken meanwhile.
            elif target.exists():
                shutil.copymode(target, file)
            file.replace(target)


def _attempt(
    source: Path,
    drafts: list[Path],
    shards: tuple[int, int] | None,
    signing_key: Any,
    key: Any,
    device: str,
) -> tuple[str, str]:
    attempt = os.urandom(8).hex()
    for draft in drafts:
        if not draft.is_dir():
            message = "a worker does not see this folder; all must share its file system"
            raise FileNotFoundError(errno.ENOENT, message, str(draft.parent))
        (draft / attempt).mkdir()
    paths = [draft / attempt / ("" if shards else _ONE_FILE) for draft in drafts]
    options: dict[str, Any] = {"signing_key": signing_key, "key": key, "shards": shards}
    return attempt, sealed.seal(source, paths, device=device, **options)


@contextmanager
def _draft_within(folder: Path, sweep: Callable[[Path], None]) -> Iterator[Path]:
    sweep(folder)
    draft = temporary_in(folder)
    with _blaming(str(folder)):
        draft.mkdir(0o700)
    try:
        with (draft / FOLDER_LOCK).open("wb", buffering=0) as lock:
            with suppress(OSError):  # The lock only shows that the draft has a living owner.
                fcntl.flock(lock, fcntl.LOCK_EX)
                lock.write(b"\n")
            yield draft
    finally:
        with suppress(OSError):  # Under another name, no attempt adds files while it is removed.
            draft = draft.rename(temporary_in(folder))
        shutil.rmtree(draft, ignore_errors=True)
