"""Restoring the file or the folder that a set holds."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from fieldwarp._backends import choose_device
from fieldwarp._backends.threads import in_background
from fieldwarp._files.outputs import create
from fieldwarp._files.reading import File
from fieldwarp._files.trees import create_tree, lies_within
from fieldwarp._files.urls import Place, StorageOptions, Url, is_url, place_of
from fieldwarp._progress import report_progress
from fieldwarp._untraced import untraced
from fieldwarp.sealed import _arguments
from fieldwarp.sealed._finding import ShardSet, find
from fieldwarp.sealed._folders import Member, members_in
from fieldwarp.sealed._reading import Reader, warn_of_damage


@untraced
def unseal(
    path: _arguments.Paths,
    target: File,
    *,
    signer: Any,
    key: Any = None,
    set_id: str | None = None,
    overwrite: bool = False,
    device: str | None = None,
    storage_options: StorageOptions = None,
) -> None:
    """Write the original file or folder to `target`, which is a path or an open binary file.

    At a path it appears whole or not at all. An open file gets only verified bytes, but it may have
    got some before an error. It gets a folder as a tar archive.

    >>> import io
    >>> signing_key, key = fw.ed25519.PrivateKeys.generate(1), os.urandom(32)
    >>> keys = {"signing_key": signing_key, "key": key}
    >>> _ = fw.sealed.seal(io.BytesIO(b"text"), "set", shards="2+1", **keys)
    >>> fw.sealed.unseal("set", copy := io.BytesIO(), signer=signing_key.public_keys(), key=key)
    >>> copy.getvalue()
    b'text'
    """
    shards, key = find(path, signer, set_id, storage_options), _arguments.secret_key(key)
    place = place_of(target, storage_options) if isinstance(target, str | os.PathLike) else None
    signers = _arguments.public_keys(signer)
    with Reader(shards, key, choose_device(device)) as reader:
        reader.expect([(0, reader.size)])
        is_stream = not place or (isinstance(place, Path) and _is_device(place))
        if place and not is_stream and (members := members_in(reader)):
            if overwrite:
                _require_expendable(place, shards, key, signers)
            _write_folder(reader, members, place, overwrite)
        else:
            # A local name stays as it was given, since a slash at its end makes it a folder's.
            name = place if place and is_url(target) else target
            for each in signers:
                _arguments.require_other_than_keys(name, key, each, signing=False)
            if place and any(_is_same(file.path, place) for file in shards.numbers):
                raise ValueError(f"{place}: the output would replace a shard")
            _write_file(reader, name, overwrite)
    warn_of_damage(reader)


def _is_device(path: Path) -> bool:
    return path.exists() and not (path.is_file() or path.is_dir())


def _is_same(file: Place, other: Place) -> bool:
    if isinstance(file, Path) and isinstance(other, Path):
        return other.exists() and file.samefile(other)
    return file == other


def _require_expendable(
    folder: Place, shards: ShardSet, key: bytes | None, signers: list[bytes]
) -> None:
    """Refuse to replace a folder that holds a shard or a key of this call."""
    for file in shards.numbers:
        if lies_within(file.path, folder) or lies_within(file.path.parent, folder):
            raise ValueError(f"{folder}: the output would replace the shard {file.path}")
    for path in folder.rglob("*") if isinstance(folder, Path) else ():
        for signer in signers:
            _arguments.require_other_than_keys(path, key, signer, signing=False)


def _write_file(reader: Reader, target: File | Url, overwrite: bool) -> None:
    origins = reader.shards.paths
    with (
        create(target, replace=overwrite, sources=origins, size=reader.size) as output,
        in_background() as start_write,
    ):
        for piece in _on_host(reader, 0, reader.size):
            start_write(partial(output.write, piece))


def _write_folder(
    reader: Reader, members: dict[str, Member], target: Place, overwrite: bool
) -> None:
    with create_tree(target, replace=overwrite, sources=reader.shards.paths) as tree:
        for member in members.values():
            tree.add(member.node, _on_host(reader, member.start, member.stop))
        for _ in reader.pieces(member.stop, reader.size):  # The archive's end is verified too.
            pass


def _on_host(reader: Reader, start: int, stop: int) -> Iterator[memoryview]:
    for piece in reader.pieces(start, stop):
        yield reader.device.download(piece).data
        report_progress((start := start + piece.size) / reader.size)
