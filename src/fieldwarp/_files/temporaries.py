"""Hidden files and folders for unfinished work, and the removal of those whose writer has died.

A writer holds a lock on each of its temporaries. On some mounts a lock is seen only by the host
that took it, so a temporary also bears a tag of its writer's kernel and mount. It is known to be
abandoned if the tag is ours and the lock is free. Any other must be very old before it is removed.
"""

import errno
import fcntl
import os
import shutil
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b
from pathlib import Path

_PREFIX, _SUFFIX = ".fieldwarp-", ".part"
_CLAIM = f"{_PREFIX}claim-"
_TAG_DIGITS = 16
# After so many seconds without a change, another host's work and its claim count as abandoned.
_WORK_EXPIRES, _CLAIM_EXPIRES = 7 * 24 * 3600, 600
# A large folder is listed only now and then, so that a new file costs at most this many names.
_NAMES_PER_SWEEP = 64
_sweeps_to_skip: dict[Path, int] = {}


def is_temporary(name: str) -> bool:
    return name.startswith(_PREFIX) and name.endswith(_SUFFIX)


def temporary_name(folder: Path) -> Path:
    """Return a fresh name, for what its writer keeps locked."""
    return folder / f"{_PREFIX}{_tag(folder)}{os.urandom(8).hex()}{_SUFFIX}"


def untagged_name() -> str:
    """Return a fresh name that is safe from removal without a lock."""
    return f"{_PREFIX}{os.urandom(8).hex()}{_SUFFIX}"


def _tag(folder: Path) -> str:
    """Return text that is the same for two processes only if they see each other's locks."""
    identity = f"{os.uname().nodename} {folder.stat().st_dev}".encode(errors="replace")
    with suppress(OSError):
        identity += Path("/proc/sys/kernel/random/boot_id").read_bytes()
    return blake2b(identity, digest_size=_TAG_DIGITS // 2).hexdigest()


def lock(descriptor: int) -> None:
    """Show that a temporary has a living writer, if the file system has locks."""
    with suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_EX)


def new_file(folder: Path) -> tuple[Path, int]:
    """Make a locked temporary that only its owner can read, and return its path and descriptor."""
    return _locked(folder, lambda path: os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))


@contextmanager
def temporary_folder(parent: Path) -> Iterator[Path]:
    """Make a folder that only its owner can enter, and remove it with its content afterwards."""

    def make(path: Path) -> int:
        path.mkdir(0o700)
        return os.open(path, os.O_RDONLY)

    remove_abandoned(parent)
    folder, descriptor = _locked(parent, make)
    try:
        yield folder
    finally:
        with suppress(OSError):  # Under another name, nobody adds files while it is removed.
            folder = folder.rename(temporary_name(parent))
        shutil.rmtree(folder, ignore_errors=True)
        os.close(descriptor)


def _locked(folder: Path, make: Callable[[Path], int]) -> tuple[Path, int]:
    while True:
        lock(descriptor := make(path := temporary_name(folder)))
        if path.exists():
            return path, descriptor
        os.close(descriptor)  # Another writer took it for abandoned before it was locked.


@contextmanager
def claim(folder: Path, name: str = "") -> Iterator[None]:
    """Hold the exclusive right to write a name, or the folder's sealed set, for a short time.

    Raise FileExistsError if another writer holds the same claim.
    """
    path = folder / f"{_CLAIM}{blake2b(os.fsencode(name), digest_size=8).hexdigest()}{_SUFFIX}"
    _remove_if_abandoned(path, tag := _tag(folder))
    try:
        file = path.open("xb", buffering=0)
    except FileExistsError:
        message = f"another writer is finishing its work here; if it has died, delete {path.name}"
        raise FileExistsError(errno.EEXIST, message, str(folder / name)) from None
    with file:
        try:
            lock(file.fileno())
            file.write(tag.encode())
            yield
        finally:
            path.unlink(missing_ok=True)


def remove_abandoned(folder: Path) -> None:
    """Remove what killed writers have left. In a large folder, only some calls look."""
    if skips := _sweeps_to_skip.pop(folder := folder.absolute(), 0):
        _sweeps_to_skip[folder] = skips - 1
        return
    with suppress(OSError):
        names = os.listdir(folder)  # noqa: PTH208
        if len(names) > _NAMES_PER_SWEEP:
            _sweeps_to_skip[folder] = len(names) // _NAMES_PER_SWEEP
        tag = _tag(folder)
        for name in filter(is_temporary, names):
            _remove_if_abandoned(folder / name, tag)


def _remove_if_abandoned(path: Path, tag: str) -> None:
    with suppress(OSError):
        # Some file systems give an exclusive lock only on a file that is open for writing.
        access = os.O_RDWR if path.is_file() else os.O_RDONLY
        descriptor = os.open(path, access | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            status = os.fstat(descriptor)
            if _is_abandoned(path, descriptor, tag) and os.path.samestat(status, path.lstat()):
                (shutil.rmtree if stat.S_ISDIR(status.st_mode) else os.unlink)(path)
        finally:
            os.close(descriptor)


def _is_abandoned(path: Path, descriptor: int, tag: str) -> bool:
    if path.name.startswith(_CLAIM):  # Its name is fixed, so the tag is its content.
        is_ours, lifetime = os.read(descriptor, _TAG_DIGITS) == tag.encode(), _CLAIM_EXPIRES
    else:
        is_ours, lifetime = path.name.startswith(_PREFIX + tag), _WORK_EXPIRES
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        is_ours = False  # Without locks, only age tells.
    return is_ours or time.time() - os.fstat(descriptor).st_mtime > lifetime
