"""Sealing, in one pass from a stream to the shards, a few stripes at a time."""

import os
from contextlib import ExitStack
from functools import partial
from typing import Any, BinaryIO

from fieldwarp._arrays import HOST_ARRAY, NATIVE, Location
from fieldwarp._backends import choose_device
from fieldwarp._backends.streams import refuse_recording
from fieldwarp._backends.threads import in_background
from fieldwarp._files.outputs import prepare
from fieldwarp._files.reading import File
from fieldwarp._files.urls import Place, StorageOptions, place_of
from fieldwarp._progress import report_progress
from fieldwarp._untraced import untraced
from fieldwarp.cobblestone._format import CHUNK, Chunks
from fieldwarp.erasure import ReedSolomon
from fieldwarp.sealed import _arguments, _format
from fieldwarp.sealed._blocks import write_each
from fieldwarp.sealed._destination import Destination
from fieldwarp.sealed._format import UNIT, Header, Manifest
from fieldwarp.sealed._signing import AnySigningKey, SigningKey
from fieldwarp.sealed._sources import Source, opened
from fieldwarp.sealed._spreading import code_for
from fieldwarp.sealed._stripes import ArrayStream, Stripes


@untraced
def seal(
    source: File,
    path: _arguments.Paths,
    *,
    signing_key: AnySigningKey,
    key: Any = None,
    encrypt: bool = True,
    shards: str | tuple[int, int] | None = None,
    spare_folders: int = 1,
    overwrite: bool = False,
    device: str | None = None,
    storage_options: StorageOptions = None,
) -> str:
    """Seal a file, a folder or a pipe, and return the new set's id.

    One `path` without `shards` is one file. With "10+4" or (10, 4) it is a folder. Several folders
    get the shards in turn, and the set must survive the loss of `spare_folders` of them, as it
    does by default. `overwrite` replaces the file, or the signer's set in those folders. The set
    is encrypted under `key`, which only `encrypt=False` lets you leave out.

    >>> import io
    >>> signing_key, key = fw.ed25519.PrivateKeys.generate(1), os.urandom(32)
    >>> source, disks = io.BytesIO(b"text"), ["disk1", "disk2"]
    >>> set_id = fw.sealed.seal(source, disks, signing_key=signing_key, key=key)
    >>> len(set_id), len(os.listdir("disk1")), len(os.listdir("disk2"))
    (32, 7, 7)
    """
    paths = _arguments.paths_in(path, storage_options)
    destination = Destination(paths, code_for(shards, paths, spare_folders), overwrite)
    given = place_of(source, storage_options) if isinstance(source, str | os.PathLike) else source
    return seal_given(destination, given, signing_key, _arguments.sealing_key(key, encrypt), device)


def seal_given(
    destination: Destination,
    given: Place | BinaryIO,
    signing_key: AnySigningKey,
    key: Any,
    device: str | None,
) -> str:
    """Open a caller's source, and seal it."""
    signing_key, key = SigningKey(signing_key), _arguments.secret_key(key)
    with opened(given, destination.paths, key, signing_key.public) as source:
        return seal_to(destination, source, signing_key, key, device).set_id.hex()


def seal_to(
    destination: Destination,
    source: Source,
    signing_key: AnySigningKey,
    key: Any,
    device: str | None,
) -> Manifest:
    """Write a new set, and return its manifest. All writers end here."""
    signing_key, key = SigningKey(signing_key), _arguments.secret_key(key)
    refuse_recording("set")
    signer, set_id = signing_key.public, os.urandom(_format.SET_ID)
    code, expected = destination.code or ReedSolomon(1, 0), source.size
    _require_room(expected, code)
    _arguments.require_other_than_keys(destination.paths[0], key, signer)
    with ExitStack() as stack:
        stack.enter_context(destination).replaced_by(signer)
        stream = source.stream_for(set_id)
        home = stream.location if isinstance(stream, ArrayStream) else HOST_ARRAY
        worker = choose_device(device, holder=home.device)
        location = home if worker is home.device else Location(NATIVE, worker)
        chunks = Chunks.fresh(key, _format.context(set_id, signer), worker.name) if key else None
        create = partial(prepare, replace=destination.overwrite, sources=source.origins)
        outputs = [
            stack.enter_context(create(file, size=expected // code.data_shards))
            for file in destination.files(set_id)
        ]
        for number, output in enumerate(outputs):
            output.write(Header(_format.VERSION, number, set_id).to_bytes())
        size, digests = 0, bytearray()
        with (
            Stripes(stream, expected, code, chunks, location) as windows,
            in_background() as start_write,
        ):
            for window in windows:
                _require_room(size := size + window.size, code)
                start_write(partial(write_each, outputs, window.blocks))
                digests += window.digests
                report_progress(size / max(expected, size, 1))
        if source.is_empty or not size:
            destination.require_nothing_larger(signer, size)
        header, block_size = chunks.header if chunks else None, _format.block_size_for(code)
        manifest = Manifest(set_id, code, block_size, size, header, bytes(digests))
        ending = _format.ending(signed := manifest.to_bytes(), signing_key.sign(signed))
        for output in outputs:
            output.write(ending)
        for output in outputs:
            output.sync()
        with destination.publishing(set_id, signer):
            for output in outputs:
                output.publish()
    return manifest


def _require_room(size: int, code: ReedSolomon) -> None:
    units = _format.most_stripes(code) * code.data_shards * _format.block_size_for(code) // UNIT
    if size >= units * CHUNK:
        raise ValueError(
            f"a set of {code.data_shards}+{code.parity_shards} shards holds less than"
            f" {units * CHUNK:,} bytes"
        )
