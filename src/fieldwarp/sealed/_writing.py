"""Sealing, in one pass from a stream to the shards, a few stripes at a time."""

import os
from contextlib import ExitStack
from functools import partial
from typing import Any, BinaryIO

from fieldwarp import ed25519
from fieldwarp._arrays import HOST_ARRAY, NATIVE, Location
from fieldwarp._backends import choose_device
from fieldwarp._backends.streams import refuse_recording
from fieldwarp._backends.threads import in_background
from fieldwarp._calls import host_bytes
from fieldwarp._files.outputs import prepare
from fieldwarp._files.paths import FilePath, status_of
from fieldwarp._files.reading import File, open_source
from fieldwarp._progress import report_progress
from fieldwarp._untraced import untraced
from fieldwarp.cobblestone._format import CHUNK, Chunks
from fieldwarp.erasure import ReedSolomon
from fieldwarp.sealed import _arguments, _format
from fieldwarp.sealed._blocks import write_each
from fieldwarp.sealed._destination import Destination
from fieldwarp.sealed._format import UNIT, Header, Manifest
from fieldwarp.sealed._spreading import code_for
from fieldwarp.sealed._stripes import ArrayStream, Stripes


@untraced
def seal(
    source: File,
    path: _arguments.Paths,
    *,
    signing_key: ed25519.PrivateKeys | FilePath,
    key: Any = None,
    encrypt: bool = True,
    shards: str | tuple[int, int] | None = None,
    spare_folders: int = 1,
    overwrite: bool = False,
    device: str | None = None,
) -> str:
    """Seal a file or a pipe, and return the new set's id.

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
    paths = _arguments.paths_in(path)
    destination = Destination(paths, code_for(shards, paths, spare_folders), overwrite)
    return seal_to(destination, source, signing_key, _arguments.sealing_key(key, encrypt), device)


def seal_to(
    destination: Destination,
    source: File,
    signing_key: ed25519.PrivateKeys | FilePath,
    key: Any,
    device: str | None,
    *,
    is_empty: bool = False,
) -> str:
    """Do the work of `seal`. `is_empty` says that the source is a container with nothing in it."""
    signing_key, key = _arguments.one_signing_key(signing_key), _arguments.secret_key(key)
    signer = host_bytes(signing_key.public_keys(), "the public key")
    refuse_recording("set")
    code = destination.code or ReedSolomon(1, 0)
    home = source.location if isinstance(source, ArrayStream) else HOST_ARRAY
    worker, set_id = choose_device(device, holder=home.device), os.urandom(_format.SET_ID)
    location = home if worker is home.device else Location(NATIVE, worker)
    chunks = Chunks.fresh(key, _format.context(set_id, signer), worker.name) if key else None
    _arguments.require_other_than_keys(destination.paths[0], key, signer)
    with ExitStack() as stack:
        stream = stack.enter_context(open_source(source))
        _require_room(expected := _expected_size(stream), code)
        stack.enter_context(destination).replaced_by(signer)
        outputs = [
            stack.enter_context(prepare(file, replace=destination.overwrite, sources=[stream]))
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
        if is_empty or not size:
            destination.require_nothing_larger(signer, size)
        header, block_size = chunks.header if chunks else None, _format.block_size_for(code)
        manifest = Manifest(set_id, code, block_size, size, header, bytes(digests)).to_bytes()
        signature = signing_key.sign(_format.SIGNATURE_LABEL + manifest, device="cpu")
        ending = _format.ending(manifest, host_bytes(signature, "the signature"))
        for output in outputs:
            output.write(ending)
        for output in outputs:
            output.sync()
        with destination.publishing(set_id, signer):
            for output in outputs:
                output.publish()
    return set_id.hex()


def _expected_size(stream: BinaryIO) -> int:
    if isinstance(stream, ArrayStream):
        return stream.size
    return status.st_size if (status := status_of(stream)) else 0


def _require_room(size: int, code: ReedSolomon) -> None:
    units = _format.most_stripes(code) * code.data_shards * _format.block_size_for(code) // UNIT
    if size >= units * CHUNK:
        raise ValueError(
            f"a set of {code.data_shards}+{code.parity_shards} shards holds less than"
            f" {units * CHUNK:,} bytes"
        )
