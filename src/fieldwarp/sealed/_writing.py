"""Sealing: one pass from a stream to the shards, a stripe at a time."""

import errno
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any, BinaryIO

from fieldwarp import blake3, cobblestone, ed25519
from fieldwarp._arrays import NATIVE, Call, Place, host_bytes
from fieldwarp._backends import CPU, choose_device
from fieldwarp._backends.cpu.threads import in_background, split
from fieldwarp._backends.protocols import Device, HostBytes
from fieldwarp._outputs import Output, create, remove_abandoned, sync_folder
from fieldwarp._progress import report_progress
from fieldwarp._streams import File, open_source, read_into
from fieldwarp.cobblestone._format import CHUNK, HEADER, Chunks
from fieldwarp.ed25519._files import FilePath
from fieldwarp.erasure import ReedSolomon
from fieldwarp.sealed import _arguments, _format
from fieldwarp.sealed._format import UNIT, Header, Manifest
from fieldwarp.sealed._shard_files import SUFFIX, ShardFile, files_in, name_for

_WRITE_SECONDS_PER_BYTE = 0.5e-9


def seal(
    source: File,
    path: _arguments.Paths,
    *,
    signing_key: ed25519.PrivateKeys | FilePath,
    key: Any = None,
    shards: str | tuple[int, int] | None = None,
    overwrite: bool = False,
    device: str | None = None,
) -> str:
    """Seal a file or a pipe, and return the new set's id.

    Without `shards`, `path` is one file. With "10+4" or (10, 4), it is a folder or a list of them,
    which get the shards in turn. `overwrite` replaces the file, or the sets in those folders.
    """
    signing_key, key = _arguments.one_signing_key(signing_key), _arguments.secret_key(key)
    code, paths = (
        _arguments.code_of((1, 0) if shards is None else shards),
        _arguments.paths_in(path),
    )
    worker, set_id = choose_device(device), os.urandom(_format.SET_ID)
    if shards is None:
        require_one_path(paths)
    context = _format.context(set_id, host_bytes(signing_key.public_keys(), "the public key"))
    chunks = Chunks.fresh(key, context, worker.name) if key else None
    with ExitStack() as stack:
        stream, expected = stack.enter_context(open_source(source)), 0
        with suppress(AttributeError, OSError):  # Not every stream has a size.
            _require_room(expected := os.fstat(stream.fileno()).st_size, code)
        if shards is not None:
            announce = stack.enter_context(replacing_sets(paths, overwrite))
            announce(paths := shard_paths(paths, set_id, code))
        outputs = stack.enter_context(shard_outputs(paths, overwrite))
        for number, output in enumerate(outputs):
            output.write(Header(_format.VERSION, number, set_id).to_bytes())
        size, digests = 0, bytearray()
        with in_background() as start_write:
            for count, blocks, hashes in _stripes(stream, code, chunks, worker):
                _require_room(size := size + count, code)
                start_write(partial(write_each, outputs, blocks))
                digests += hashes.tobytes()
                report_progress(size / max(expected, size, 1))
        header, block_size = chunks.header if chunks else None, _format.block_size_for(code)
        manifest = Manifest(set_id, code, block_size, size, header, bytes(digests)).to_bytes()
        signature = signing_key.sign(_format.SIGNATURE_LABEL + manifest, device="cpu")
        ending = _format.ending(manifest, host_bytes(signature, "the signature"))
        for output in outputs:
            output.write(ending)
    return set_id.hex()


def require_one_path(paths: Sequence[Path]) -> None:
    if len(paths) > 1:
        raise ValueError("without shards a set is one file, so it takes one path")


def shard_paths(folders: Sequence[Path], set_id: bytes, code: ReedSolomon) -> list[Path]:
    return [folders[n % len(folders)] / name_for(set_id, n) for n in range(code.total_shards)]


def _require_room(size: int, code: ReedSolomon) -> None:
    units = _format.most_stripes(code) * code.data_shards * _format.block_size_for(code) // UNIT
    if size >= units * CHUNK:
        raise ValueError(
            f"a set of {code.data_shards}+{code.parity_shards} shards holds less than"
            f" {units * CHUNK:,} bytes"
        )


def _stripes(
    stream: BinaryIO, code: ReedSolomon, chunks: Chunks | None, device: Device
) -> Iterator[tuple[int, HostBytes, HostBytes]]:
    """For each: how many bytes of the source it took, its blocks, and their digests.

    Blocks last until the stripe after the next.
    """
    k, units = code.data_shards, code.data_shards * _format.block_size_for(code) // UNIT
    wanted, first, is_last = units * (CHUNK if chunks else UNIT), 0, False
    buffer, room = CPU.empty((wanted,)), code.total_shards * _format.block_size_for(code)
    with device.activate():
        memories = cycle([device.empty((room,)), device.empty((room,))])
    while not is_last:
        plain, memory = buffer[: read_into(stream, buffer.data)], next(memories)
        is_last = plain.size < wanted
        size = cobblestone.encrypted_size(plain.size) - HEADER if chunks else plain.size
        size = size if is_last else units * UNIT
        if not size:
            return
        block_size = _format.shrunk_block_size(size, code)
        blocks = memory[: code.total_shards * block_size].reshape(-1, block_size)
        with Call(Place(NATIVE, device)) as call:
            there = call.view(plain, "the source").reshape(-1)
            if chunks:
                chunks.encrypt(call, memory[:size], there, first)
            else:
                memory[:size] = there
            memory[size : k * block_size] = 0
            code.encode(blocks[:k], out=blocks[k:], device=device.name)
            digests = blake3.digests(blocks, device=device.name)
            stripe = plain.size, device.download(blocks), device.download(digests)
        yield stripe
        first += units


def write_each(outputs: Sequence[Output], blocks: Sequence[HostBytes] | HostBytes) -> None:
    def job(part: slice) -> None:
        for output, block in zip(outputs[part], blocks[part], strict=True):
            output.write(block.data)

    seconds = len(outputs) * blocks[0].size * _WRITE_SECONDS_PER_BYTE
    split(job, len(outputs), multiple=1, seconds=seconds)


@contextmanager
def shard_outputs(paths: Sequence[Path], replace: bool) -> Iterator[list[Output]]:
    """None of the files gets its name before all are whole and on their disks."""
    for folder in {path.parent for path in paths}:
        remove_abandoned(folder)
    with ExitStack() as stack:
        files = (
            create(str(path), replace=replace, how_to_replace="overwrite=True") for path in paths
        )
        outputs = list(map(stack.enter_context, files))
        yield outputs
        for output in outputs:
            output.sync()


@contextmanager
def replacing_sets(folders: list[Path], overwrite: bool) -> Iterator[Callable[[list[Path]], None]]:
    """Old shards go once the new ones are on their disks. After an error, all that is new goes.

    Yields a function that must be given the new shards' paths before they are written.
    """
    made: list[Path] = []
    fresh: list[Path] = []
    try:
        for folder in folders:
            if folder.is_file():
                raise NotADirectoryError(
                    errno.ENOTDIR, "shards need a folder, not a file", str(folder)
                )
            if not folder.is_dir():
                folder.mkdir()
                made.append(folder)
        old = _shards_among(files_in(folders).files)
        if old and not overwrite:
            message = "holds a sealed set already; --force or overwrite=True replaces it"
            raise FileExistsError(errno.EEXIST, message, str(old[0].parent))
        yield lambda new: fresh.extend(path for path in new if not os.path.lexists(path))
        for folder in folders:
            sync_folder(folder)
    except BaseException:
        for remove in [*(path.unlink for path in fresh), *(each.rmdir for each in reversed(made))]:
            with suppress(OSError):
                remove()
        raise
    for path in old:
        path.unlink(missing_ok=True)


def _shards_among(files: list[ShardFile]) -> list[Path]:
    """A sealed file that stands alone is none: it has the number 0 and a name of its owner's."""
    ids = {
        header.set_id
        for file in files
        if (header := file.header)
        and (header.number or file.path.name == name_for(header.set_id, 0))
    }

    def is_shard(file: ShardFile) -> bool:
        if file.header:
            return file.header.set_id in ids
        return file.path.suffix == SUFFIX and bool(file.version or any(map(file.mentions, ids)))

    return [file.path for file in files if is_shard(file)]
