"""Sealing a set's content anew, in one pass and with no plain text on disk."""

import errno
import warnings
from contextlib import suppress
from enum import Enum
from itertools import chain
from typing import Any, BinaryIO, cast

import numpy as np

from fieldwarp._arrays import HOST_ARRAY
from fieldwarp._backends import choose_device
from fieldwarp._files.urls import Place, StorageOptions
from fieldwarp._untraced import untraced
from fieldwarp.erasure import ReedSolomon
from fieldwarp.sealed import _arguments, _folders
from fieldwarp.sealed._checkpoint_layout import is_of_a_checkpoint
from fieldwarp.sealed._destination import Destination
from fieldwarp.sealed._finding import ShardSet, find
from fieldwarp.sealed._reading import DamageWarning, Reader, warn_of_damage
from fieldwarp.sealed._signing import AnySigningKey, SigningKey
from fieldwarp.sealed._sources import Source
from fieldwarp.sealed._spreading import code_for
from fieldwarp.sealed._stripes import ArrayStream
from fieldwarp.sealed._writing import seal_to


class _Default(Enum):
    """None cannot mean the old key, or an unset variable would keep a key that was to go."""

    OLD_KEY = "the old key"


@untraced
def reseal(
    path: _arguments.Paths,
    new_path: _arguments.Paths,
    *,
    signer: Any,
    signing_key: AnySigningKey,
    key: Any = None,
    new_key: Any = _Default.OLD_KEY,
    encrypt: bool = True,
    shards: str | tuple[int, int] | None = None,
    spare_folders: int = 1,
    overwrite: bool = False,
    remove_old: bool = False,
    set_id: str | None = None,
    device: str | None = None,
    storage_options: StorageOptions = None,
) -> str:
    """Verify a set and seal its content as a new one, whose id is returned.

    `signer` and `key` open the old set. The new one is signed with `signing_key`, and keeps the key
    and the shards unless `new_key` or `shards` are given, or its folders need other shards. With
    `remove_old`, the old set goes once the new one is whole, which may then take its place.

    >>> import io
    >>> signing_key, old, new = fw.ed25519.PrivateKeys.generate(1), os.urandom(32), os.urandom(32)
    >>> keys = {"signer": signing_key.public_keys(), "signing_key": signing_key}
    >>> _ = fw.sealed.seal(io.BytesIO(b"text"), "set", signing_key=signing_key, key=old)
    >>> _ = fw.sealed.reseal("set", "set", key=old, new_key=new, remove_old=True, **keys)
    >>> fw.sealed.unseal("set", copy := io.BytesIO(), signer=keys["signer"], key=new)
    >>> copy.getvalue()
    b'text'
    """
    signing_key, key = SigningKey(signing_key), _arguments.secret_key(key)
    if new_key is _Default.OLD_KEY:
        new_key = key if encrypt else None
    old = find(path, signer, set_id, storage_options)
    paths = _arguments.paths_in(new_path, storage_options)
    if remove_old:
        old.listing.require_answers()
    elif not overwrite:
        _require_elsewhere(old, paths)
    for each in _arguments.public_keys(signer):
        _arguments.require_other_than_keys(paths[0], key, each)
    code = _code_for(old, shards, paths, spare_folders)
    destination = Destination(paths, code, overwrite, old if remove_old else None)
    with Reader(old, key, choose_device(device), lean=True) as reader:
        new_key = _arguments.sealing_key(new_key, encrypt)
        reader.expect([(0, reader.size)])
        if is_of_a_checkpoint(reader):
            raise ValueError(
                "the set belongs to a checkpoint, which would not load with a new one in its place;"
                " load the checkpoint, and save it again"
            )
        source = Source(lambda new_id: _content(reader, new_id), reader.size, old.paths)
        manifest = seal_to(destination, source, signing_key, new_key, device)
    if not remove_old:
        warn_of_damage(reader)
    elif old.missing:  # Whoever has the old key may still be able to read them.
        numbers = ", ".join(map(str, old.missing))
        message = f"the old set's shards {numbers} were not found, and stay if they lie elsewhere"
        warnings.warn(message, DamageWarning, stacklevel=3)
    return manifest.set_id.hex()


def _require_elsewhere(old: ShardSet, paths: list[Place]) -> None:
    """Refuse the places of the old set, and name the option that lets it go."""
    taken = {file.path.resolve() if file.seems_single else file.folder for file in old.numbers}
    if path := next((path for path in paths if path.resolve() in taken), None):
        message = "holds the old set already; --remove-old or remove_old=True replaces it"
        raise FileExistsError(errno.EEXIST, message, str(path))


def _code_for(
    old: ShardSet, shards: str | tuple[int, int] | None, paths: list[Place], spare: int
) -> ReedSolomon | None:
    """Return the given code, or else the old one if it suits the folders, or else their default."""
    code = old.manifest.code
    is_file = code.total_shards == 1 and len(paths) == 1 and not paths[0].is_dir()
    if shards is None and not is_file:
        with suppress(ValueError):
            return code_for((code.data_shards, code.parity_shards), paths, spare)
    return code_for(shards, paths, spare)


def _content(reader: Reader, set_id: bytes) -> BinaryIO:
    """Return the old set's content. A folder's mark gets the id of the new set."""
    index_size = _folders.index_size_in(reader)
    mark = b"" if index_size is None else _folders.mark_for(set_id, index_size)
    rest = ((reader.location, piece) for piece in reader.pieces(len(mark), reader.size))
    pieces = chain([(HOST_ARRAY, np.frombuffer(mark, np.uint8))], rest)
    return cast(BinaryIO, ArrayStream(pieces, reader.size, reader.location))
