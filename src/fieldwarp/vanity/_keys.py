"""Keys that were found, and their folders."""

import errno
import os
import re
import shutil
import tempfile
from pathlib import Path

from fieldwarp._arrays import Secret
from fieldwarp._outputs import create, sync_folder
from fieldwarp.vanity._engine import Hit
from fieldwarp.vanity._kind import Kind

Folder = str | os.PathLike[str]


class Key(Secret):
    """A result of a `Search`. `path` is the folder that it was last saved as, or None."""

    def __init__(self, kind: Kind, hit: Hit) -> None:
        self.address = kind.address(hit.public)
        self.public_key = hit.public
        self.path: Path | None = None
        self._export = kind.export(hit.secret, hit.public)

    def __repr__(self) -> str:
        return f"<Key: {self.address}>"

    def secret_text(self) -> str:
        """The secret, as the kind's programs take it in a setting or a prompt."""
        return self._export.text

    def secret_files(self) -> dict[str, bytes]:
        """What `save` writes, by file name."""
        return dict(self._export.files)

    def save(self, folder: Folder) -> Path:
        """Write the files to a new folder within `folder`, named after the address, and return it.

        It appears whole or not at all, and only its owner can read it. Nothing is ever replaced.
        """
        target = Path(folder, re.sub(r"[^A-Za-z0-9.-]", "_", self.address.rstrip("=")))
        draft = _draft_within(folder)
        try:
            for name, content in self._export.files.items():
                path = str(draft / name)
                with create(path, replace=True, how_to_replace="", private=True) as file:
                    file.write(content)
            sync_folder(draft)
            target.mkdir(0o700)  # Fails if the name is taken; a rename alone might not.
            draft.replace(target)
        except OSError as error:
            error.filename = str(target)
            raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        self.path = target
        sync_folder(target.parent)
        return target


def require_writable(folder: Folder) -> None:
    """Create the folder if it is missing, and fail now if keys could not be saved there."""
    draft = _draft_within(folder)
    try:
        (draft / "trial").write_bytes(bytes(1024))
    except OSError as error:
        error.filename = os.fspath(folder)
        raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _draft_within(folder: Folder) -> Path:
    try:
        Path(folder).mkdir(0o700, parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(".part", ".fieldwarp-", folder))
    except OSError as error:
        code = errno.ENOTDIR if error.errno == errno.EEXIST else error.errno or errno.EIO
        raise OSError(code, os.strerror(code), os.fspath(folder)) from None
