"""Saving and loading dicts of tensors as sealed safetensors files."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np

from fieldwarp import ed25519
from fieldwarp._arrays import HOST_ARRAY
from fieldwarp._backends.streams import wait_for_current_streams
from fieldwarp._files.paths import FilePath
from fieldwarp._untraced import untraced
from fieldwarp.sealed import _arguments, _safetensors
from fieldwarp.sealed._destination import Destination
from fieldwarp.sealed._finding import find
from fieldwarp.sealed._frameworks import Framework, entry_of, pieces_of, source_of
from fieldwarp.sealed._reading import Reader, warn_of_damage
from fieldwarp.sealed._safetensors import DTYPES, Entry
from fieldwarp.sealed._spreading import code_for
from fieldwarp.sealed._stripes import ArrayStream
from fieldwarp.sealed._writing import seal_to


@untraced
def save_file(
    tensors: Mapping[str, Any],
    path: _arguments.Paths,
    metadata: Mapping[str, str] | None = None,
    *,
    signing_key: ed25519.PrivateKeys | FilePath,
    key: Any = None,
    encrypt: bool = True,
    shards: str | tuple[int, int] | None = None,
    spare_folders: int = 1,
    overwrite: bool | None = None,
    device: str | None = None,
) -> str:
    """Seal tensors of any framework and device, as `seal` does a file, and return the set's id.

    As in safetensors, a single file is replaced unless `overwrite` is false. A set of shards is
    replaced only if it is true. Unless `device` names another, the work runs where most of the
    tensors' bytes are.

    >>> signing_key, key = fw.ed25519.PrivateKeys.generate(1), os.urandom(32)
    >>> set_id = fw.sealed.save_file({"bias": np.ones(3)}, "m", signing_key=signing_key, key=key)
    >>> fw.sealed.check("m", signer=signing_key.public_keys()).set_id == set_id
    True
    """
    if not isinstance(tensors, Mapping):
        raise TypeError(
            f"tensors must be a dict, such as a model's state_dict(), not {type(tensors).__name__}"
        )
    texts = [*tensors, *chain.from_iterable((metadata or {}).items())]
    if not all(isinstance(text, str) for text in texts):
        raise TypeError("the tensors' names, and the keys and values of metadata, must be str")
    if _safetensors.METADATA in tensors:
        raise ValueError(f"no tensor can be called {_safetensors.METADATA}")
    entries = {name: entry_of(name, tensor) for name, tensor in tensors.items()}
    # The widest elements come first, so that every tensor is aligned in the file.
    entries = dict(sorted(entries.items(), key=lambda item: -DTYPES[item[1].dtype][1]))
    stream: Any = _stream_of(tensors, entries, _safetensors.header_for(entries, metadata))
    code = code_for(shards, paths := _arguments.paths_in(path), spare_folders)
    destination = Destination(paths, code, code is None if overwrite is None else overwrite)
    key = _arguments.sealing_key(key, encrypt)
    return seal_to(destination, stream, signing_key, key, device, is_empty=not tensors)


@untraced
def load_file(
    path: _arguments.Paths,
    *,
    signer: Any,
    key: Any = None,
    framework: str = "torch",
    device: str | int | None = "auto",
    set_id: str | None = None,
    names: Iterable[str] | None = None,
) -> dict[str, Any]:
    """Return a dict of the tensors. With `names`, only those tensors' blocks are read.

    `device` is where they will live, by default a GPU if the framework has one. The stored bytes
    are hashed, repaired and decrypted there. Nothing is returned before all has been checked.

    >>> signing_key, key = fw.ed25519.PrivateKeys.generate(1), os.urandom(32)
    >>> _ = fw.sealed.save_file({"bias": np.arange(3)}, "model", signing_key=signing_key, key=key)
    >>> fw.sealed.load_file("model", signer=signing_key.public_keys(), key=key, framework="numpy")
    {'bias': array([0, 1, 2])}
    """
    target, shards = Framework(framework, device), find(path, signer, set_id)
    with Reader(shards, key, target.location.device, target.location.library) as reader:
        entries, _ = _safetensors.parse(reader.read, shards.manifest.size)
        wanted = {*entries} if names is None else {names} if isinstance(names, str) else {*names}
        if unknown := wanted - entries.keys():
            raise KeyError(f"the file has no tensor {min(unknown)!r}")
        entries = {name: entry for name, entry in entries.items() if name in wanted}
        dtypes = {name: target.dtype(name, entry) for name, entry in entries.items()}
        tensors = {
            name: target.typed(flat, dtypes[name], entries[name])
            for run in _runs(entries, shards.manifest.block_size)
            for name, flat in _filled(run, reader)
        }
    warn_of_damage(reader)
    return tensors


@untraced
def load_metadata(
    path: _arguments.Paths, *, signer: Any, key: Any = None, set_id: str | None = None
) -> dict[str, str]:
    """Return the metadata that was saved with the tensors. Only the header is read.

    >>> signing_key, key = fw.ed25519.PrivateKeys.generate(1), os.urandom(32)
    >>> tensors, metadata = {"bias": np.arange(3)}, {"epoch": "3"}
    >>> _ = fw.sealed.save_file(tensors, "model", metadata, signing_key=signing_key, key=key)
    >>> fw.sealed.load_metadata("model", signer=signing_key.public_keys(), key=key)
    {'epoch': '3'}
    """
    with Reader(find(path, signer, set_id), key) as reader:
        _, metadata = _safetensors.parse(reader.read, reader.manifest.size)
    warn_of_damage(reader)
    return metadata


def _stream_of(
    tensors: Mapping[str, Any], entries: Mapping[str, Entry], header: bytes
) -> ArrayStream:
    """Return the safetensors file of the tensors, which lies where most of their bytes do."""
    sizes = Counter({HOST_ARRAY: 0})
    for name, entry in entries.items():
        sizes[source_of(tensors[name])] += entry.size
    wait_for_current_streams()  # The work runs on one library's stream, and follows no other.
    start = HOST_ARRAY, np.frombuffer(header, np.uint8)
    pieces = chain([start], *(pieces_of(tensors[name]) for name in entries))
    return ArrayStream(pieces, len(header) + sizes.total(), max(sizes, key=sizes.__getitem__))


def _runs(entries: Mapping[str, Entry], gap: int) -> list[dict[str, Entry]]:
    """Group the tensors that are so close that they may share a block, to be read together."""
    runs: list[dict[str, Entry]] = []
    end = 0
    for name, entry in entries.items():
        if not runs or entry.start > end + gap:
            runs.append({})
        runs[-1][name], end = entry, entry.start + entry.size
    return runs


def _filled(run: dict[str, Entry], reader: Reader) -> Iterator[tuple[str, Any]]:
    """Yield each tensor's bytes in memory of its own, allocated while later blocks arrive."""
    first, last = next(iter(run.values())), next(reversed(run.values()))
    pieces = reader.pieces(first.start, last.start + last.size)
    at, piece = 0, reader.device.empty((0,))
    for name, entry in run.items():
        flat, finish = reader.call.location.library.allocate((entry.size,), reader.device)
        done = 0
        while done < entry.size:
            while entry.start + done >= at + piece.size:
                at, piece = next(pieces)
            part = piece[entry.start + done - at :][: entry.size - done]
            reader.device.xp.copyto(flat[done : done + part.size], part)
            done += part.size
        yield name, finish()
    deque(pieces, 0)  # The end of the range is verified too, even if it holds no byte.
