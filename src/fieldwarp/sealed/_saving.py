"""Saving a dict of tensors as a sealed safetensors file."""

from collections import Counter
from collections.abc import Hashable, Mapping
from itertools import chain
from typing import Any, BinaryIO, cast

import numpy as np

from fieldwarp._arrays import HOST_ARRAY
from fieldwarp._backends.streams import wait_for_current_streams
from fieldwarp._files.urls import StorageOptions
from fieldwarp._untraced import untraced
from fieldwarp.sealed import _arguments, _safetensors
from fieldwarp.sealed._destination import Destination
from fieldwarp.sealed._frameworks import entry_of, identity_of, pieces_of, source_of
from fieldwarp.sealed._signing import AnySigningKey
from fieldwarp.sealed._sources import Source
from fieldwarp.sealed._spreading import code_for
from fieldwarp.sealed._stripes import ArrayStream
from fieldwarp.sealed._writing import seal_to


@untraced
def save_file(
    tensors: Mapping[str, Any],
    path: _arguments.Paths,
    metadata: Mapping[str, str] | None = None,
    *,
    signing_key: AnySigningKey,
    key: Any = None,
    encrypt: bool = True,
    shards: str | tuple[int, int] | None = None,
    spare_folders: int = 1,
    overwrite: bool | None = None,
    device: str | None = None,
    storage_options: StorageOptions = None,
) -> str:
    """Seal tensors of any framework and device, as `seal` does a file, and return the set's id.

    As in safetensors, a single file is replaced unless `overwrite` is false. A set of shards is
    replaced only if it is true. Unless `device` names another, the work runs where most of the
    tensors' bytes are. Tensors that are tied are stored once, and load by each of their names.

    >>> signing_key, key = fw.ed25519.PrivateKeys.generate(1), os.urandom(32)
    >>> set_id = fw.sealed.save_file({"bias": np.ones(3)}, "m", signing_key=signing_key, key=key)
    >>> fw.sealed.check("m", signer=signing_key.public_keys()).set_id == set_id
    True
    """
    source = source_for(tensors, metadata)
    code = code_for(shards, paths := _arguments.paths_in(path, storage_options), spare_folders)
    destination = Destination(paths, code, code is None if overwrite is None else overwrite)
    key = _arguments.sealing_key(key, encrypt)
    return seal_to(destination, source, signing_key, key, device).set_id.hex()


def source_for(tensors: Mapping[str, Any], metadata: Mapping[str, str] | None = None) -> Source:
    """Return the safetensors file of the tensors, which lies where most of their bytes do."""
    if not isinstance(tensors, Mapping):
        raise TypeError(
            f"tensors must be a dict, such as a model's state_dict(), not {type(tensors).__name__}"
        )
    texts = [*tensors, *chain.from_iterable((metadata or {}).items())]
    if not all(isinstance(text, str) for text in texts):
        raise TypeError("the tensors' names, and the keys and values of metadata, must be str")
    if _safetensors.METADATA in tensors:
        raise ValueError(f"no tensor can be called {_safetensors.METADATA}")
    tensors = dict(tensors)  # A lazy mapping could give two tensors one address in turn.
    entries = {name: entry_of(name, tensor) for name, tensor in tensors.items()}
    firsts: dict[Hashable, str] = {}
    owners = {name: firsts.setdefault(identity_of(tensors[name]), name) for name in entries}
    ties = {name: owner for name, owner in owners.items() if name != owner and entries[name].size}
    # The widest elements come first, so that every tensor is aligned in the file.
    stored = (item for item in entries.items() if item[0] not in ties)
    entries = dict(sorted(stored, key=lambda item: -item[1].bits))
    header, sizes = _safetensors.header_for(entries, metadata, ties), Counter({HOST_ARRAY: 0})
    for name, entry in entries.items():
        sizes[source_of(tensors[name])] += entry.size
    size = len(header) + sizes.total()

    def stream_for(_: bytes) -> BinaryIO:
        wait_for_current_streams()  # The work runs on one library's stream, and follows no other.
        start = HOST_ARRAY, np.frombuffer(header, np.uint8)
        pieces = chain([start], *(pieces_of(tensors[name]) for name in entries))
        return cast(BinaryIO, ArrayStream(pieces, size, max(sizes, key=sizes.__getitem__)))

    return Source(stream_for, size, is_empty=not tensors)
