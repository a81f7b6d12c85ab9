"""Sealed storage for `torch.distributed.checkpoint`.

Each rank seals its tensors as a set of its own, a part, under a fresh name. The coordinator then
seals the index, which has PyTorch's metadata and the digest of each part's manifest. So the index's
signature binds every byte, and without an index nothing loads. See docs/sealed-format.md.
"""

import dataclasses
import os
import pickle
from collections import defaultdict
from contextlib import closing, suppress
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import torch
from blake3 import blake3
from torch.distributed.checkpoint import StorageReader, StorageWriter
from torch.distributed.checkpoint.planner import LoadItemType
from torch.distributed.checkpoint.storage import WriteResult

from fieldwarp import ed25519
from fieldwarp._files.paths import FilePath
from fieldwarp._files.stores import store_of
from fieldwarp._files.urls import Place, StorageOptions
from fieldwarp.erasure import ReedSolomon
from fieldwarp.sealed import _arguments
from fieldwarp.sealed._checkpoint_layout import INDEX, PART, fresh_part, mark_for
from fieldwarp.sealed._destination import Destination
from fieldwarp.sealed._finding import Lost, find
from fieldwarp.sealed._format import SET_ID, Manifest
from fieldwarp.sealed._frameworks import PAIRED, Framework
from fieldwarp.sealed._loading import open_weights
from fieldwarp.sealed._reading import Reader, warn_of_damage
from fieldwarp.sealed._safetensors import Entry
from fieldwarp.sealed._saving import source_for
from fieldwarp.sealed._signing import AnySigningKey, SigningKey
from fieldwarp.sealed._sources import Source, host_stream
from fieldwarp.sealed._spreading import code_for
from fieldwarp.sealed._writing import seal_to


class _Part(NamedTuple):
    """A rank's set. The index has it as a plain tuple."""

    folder: str
    set_id: str
    digest: bytes


def _digest_of(manifest: Manifest) -> bytes:
    return blake3(manifest.to_bytes()).digest()


def _done(result: Any) -> Any:
    (future := torch.futures.Future()).set_result(result)
    return future


class CheckpointWriter(StorageWriter):  # type: ignore[misc]
    """A `storage_writer` for `torch.distributed.checkpoint.save` and `async_save`.

    `path` is a folder or several, which all ranks see. The other options are those of `save_file`,
    and all ranks give the same. After a save, the coordinator's `set_id` identifies the checkpoint.

    >>> import torch, torch.distributed.checkpoint as dcp
    >>> signing_key, key = fw.ed25519.PrivateKeys.generate(1), os.urandom(32)
    >>> writer = fw.sealed.CheckpointWriter("step-1", signing_key=signing_key, key=key)
    >>> _ = dcp.save({"bias": torch.arange(3)}, storage_writer=writer, no_dist=True)
    >>> len(writer.set_id)
    32
    """

    def __init__(
        self,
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
    ) -> None:
        self._given = signing_key, key
        self._signing_key = SigningKey(signing_key)
        self._key = _arguments.secret_key(_arguments.sealing_key(key, encrypt))
        self._layout, self._storage_options = (shards, spare_folders), storage_options
        self._overwrite, self._device, self._rank = overwrite, device, 0
        self.set_id: str | None = None
        self._go_to(path)

    def _go_to(self, path: _arguments.Paths) -> None:
        self._paths = _arguments.paths_in(path, self._storage_options)
        shards, spare = self._layout
        self._code = code_for(shards, self._paths, spare) or ReedSolomon(1, 0)

    def _destination(self, name: str, overwrite: bool) -> Destination:
        return Destination([path / name for path in self._paths], self._code, overwrite)

    def __getstate__(self) -> dict[str, Any]:
        """Let another process of `async_save` read the key files itself. No secret is pickled."""
        signing_key, key = self._given
        is_secret = isinstance(signing_key, ed25519.PrivateKeys) or self._storage_options
        if is_secret or not isinstance(key, str | os.PathLike | None):
            raise TypeError(
                "a CheckpointWriter goes to another process only if its keys are given as files,"
                " and its storage options by fsspec's configuration"
            )
        loaded = "_signing_key", "_key", "_index"
        return {name: value for name, value in vars(self).items() if name not in loaded}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state
        signing_key, key = self._given
        self._signing_key, self._key = SigningKey(signing_key), _arguments.secret_key(key)

    def reset(self, checkpoint_id: FilePath | None = None) -> None:
        """Take the `checkpoint_id` of a save, if it has one, as the path."""
        if checkpoint_id is not None:
            self._go_to(checkpoint_id)

    @classmethod
    def validate_checkpoint_id(cls, checkpoint_id: FilePath) -> bool:
        """Accept any path or URL."""
        return True

    def set_up_storage_writer(self, is_coordinator: bool, *args: Any, **kwargs: Any) -> None:
        """Note this process's rank."""
        if not kwargs.get("use_collectives", True):
            raise ValueError("one signature binds all ranks' files, which needs use_collectives")
        self._rank = kwargs.get("rank", 0)

    def prepare_local_plan(self, plan: Any) -> Any:
        """Return the plan as it is."""
        return plan

    def prepare_global_plan(self, plans: list[Any]) -> list[Any]:
        """On the coordinator, make the folders, and refuse what is in the way before any work."""
        for path in self._paths:
            _make(path)
        with self._destination(INDEX, self._overwrite) as self._index:
            self._index.replaced_by(self._signing_key.public)
        self._old_parts = _parts_in(self._paths) if self._overwrite else set()
        return plans

    def write_data(self, plan: Any, planner: Any) -> Any:
        """Seal this rank's part."""
        if not plan.items:
            return _done([])
        names = [_name_of(item.index) for item in plan.items]
        tensors = [_as_array(planner.resolve_data(item)) for item in plan.items]
        source = source_for(dict(zip(names, tensors, strict=True)))
        destination = self._destination(folder := fresh_part(self._rank), False)
        manifest = seal_to(destination, source, self._signing_key, self._key, self._device)
        part, keys = (folder, manifest.set_id.hex(), _digest_of(manifest)), self._fingerprint()
        return _done(
            [
                WriteResult(item.index, tensor.nbytes, (part, name, keys))
                for item, name, tensor in zip(plan.items, names, tensors, strict=True)
            ]
        )

    def _fingerprint(self) -> bytes:
        """Return a value that shows whether two ranks have the same keys, and nothing of them."""
        label = b"fieldwarp checkpoint keys" + self._signing_key.public
        return blake3(label, key=self._key or bytes(32)).digest()

    def finish(self, metadata: Any, results: list[list[Any]]) -> None:
        """On the coordinator, seal the index, and then remove the parts that it replaces."""
        written = {each.index: each.storage_data for some in results for each in some}
        if {keys for _, _, keys in written.values()} - {self._fingerprint()}:
            raise ValueError("the ranks have different keys, so nobody could load their checkpoint")
        metadata.storage_data = {index: (part, name) for index, (part, name, _) in written.items()}
        content = pickle.dumps(metadata, protocol=5)
        size = len(mark_for(bytes(SET_ID))) + len(content)

        def stream_for(set_id: bytes) -> BinaryIO:
            return host_stream([mark_for(set_id), content], size)

        source = Source(stream_for, size, is_empty=not written)
        self.set_id = seal_to(self._index, source, self._signing_key, self._key, "cpu").set_id.hex()
        for folder in self._old_parts:
            self._remove(folder)

    def _remove(self, folder: str) -> None:
        """Remove an earlier part, by the rules by which `overwrite` replaces any set."""
        destination = self._destination(folder, overwrite=True)
        with suppress(FileExistsError):
            for old in destination.replaced_by(self._signing_key.public):
                for file in old.listing.files:
                    file.path.unlink(missing_ok=True)
        for path in destination.paths:
            store_of(path).remove_abandoned(path)
            with suppress(OSError):
                path.rmdir()


def _make(path: Place) -> None:
    if isinstance(path, Path):
        path.parent.mkdir(parents=True, exist_ok=True)
    path.mkdir(exist_ok=True)


def _parts_in(paths: list[Place]) -> set[str]:
    names = set()
    for path in paths:
        with suppress(FileNotFoundError):  # Object storage shows no empty folder.
            names |= {folder.name for folder in store_of(path).contents(path).folders or ()}
    return {*filter(PART.fullmatch, names)}


def _name_of(index: Any) -> str:
    return f"{index.fqn}@{','.join(map(str, index.offset or ()))}"


def _as_array(data: Any) -> Any:
    """Return a tensor, or the bytes of a pickled object, in a dtype that safetensors has."""
    if isinstance(data, BytesIO):
        return np.frombuffer(data.getvalue(), np.uint8)
    tensor = data.detach()
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


class CheckpointReader(StorageReader):  # type: ignore[misc]
    """A `storage_reader` for `torch.distributed.checkpoint.load`, on any number of ranks.

    Each rank reads only the blocks of its own tensors. Nothing is unpickled before it is verified.
    The work runs on `device`, by default the current GPU if PyTorch has started to use one.

    >>> import torch, torch.distributed.checkpoint as dcp
    >>> signing_key, key = fw.ed25519.PrivateKeys.generate(1), os.urandom(32)
    >>> writer = fw.sealed.CheckpointWriter("step-1", signing_key=signing_key, key=key)
    >>> _ = dcp.save({"bias": torch.arange(3)}, storage_writer=writer, no_dist=True)
    >>> reader = fw.sealed.CheckpointReader("step-1", signer=signing_key.public_keys(), key=key)
    >>> dcp.load(state := {"bias": torch.zeros(3, dtype=int)}, storage_reader=reader, no_dist=True)
    >>> state
    {'bias': tensor([0, 1, 2])}
    """

    def __init__(
        self,
        path: _arguments.Paths,
        *,
        signer: Any,
        key: Any = None,
        set_id: str | None = None,
        device: str | int | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        self._paths = _arguments.paths_in(path, storage_options)
        self._signers, self._key = _arguments.public_keys(signer), _arguments.secret_key(key)
        self._set_id, self._device, self._storage_options = set_id, device, storage_options
        self._found: str | None = None

    def __reduce__(self) -> Any:
        raise TypeError("a CheckpointReader holds a key, and cannot be pickled")

    def reset(self, checkpoint_id: FilePath | None = None) -> None:
        """Take the `checkpoint_id` of a load, if it has one, as the path."""
        if checkpoint_id is not None:
            self._paths = _arguments.paths_in(checkpoint_id, self._storage_options)

    @classmethod
    def validate_checkpoint_id(cls, checkpoint_id: FilePath) -> bool:
        """Accept any path or URL."""
        return True

    def read_metadata(self) -> Any:
        """Verify the index, and return PyTorch's metadata from it."""
        try:
            shards = find([path / INDEX for path in self._paths], self._signers, self._set_id)
        except (Lost, FileNotFoundError) as error:
            where = ", ".join(map(str, self._paths))
            raise Lost(
                f"{where}: no finished checkpoint of this signer is there: {error}"
            ) from None
        with Reader(shards, self._key) as reader:
            content = reader.read(0, reader.size)
        warn_of_damage(reader, stacklevel=2)
        if not content.startswith(mark := mark_for(shards.manifest.set_id)):
            raise ValueError(f"the set {shards.id} was not sealed as the index of a checkpoint")
        self._found = shards.id
        return pickle.loads(content[len(mark) :])

    def set_up_storage_reader(
        self, metadata: Any, is_coordinator: bool, *args: Any, **kwargs: Any
    ) -> None:
        """Note where each item is stored."""
        self._stored = metadata.storage_data

    def prepare_local_plan(self, plan: Any) -> Any:
        """Add which checkpoint this rank has found."""
        return dataclasses.replace(plan, storage_data=self._found)

    def prepare_global_plan(self, plans: list[Any]) -> list[Any]:
        """On the coordinator, refuse a load whose ranks have found different checkpoints."""
        if len({plan.storage_data for plan in plans}) > 1:
            raise ValueError("the ranks have found different checkpoints; give them one set_id")
        return plans

    def read_data(self, plan: Any, planner: Any) -> Any:
        """Read this rank's items from the parts that hold them."""
        by_part = defaultdict[_Part, list[tuple[str, Any]]](list)
        for item in plan.items:
            part, name = self._stored[item.storage_index]
            by_part[_Part(*part)].append((name, item))
        for part, items in by_part.items():
            self._read_part(part, items, planner)
        return _done(None)

    def _read_part(self, part: _Part, items: list[tuple[str, Any]], planner: Any) -> None:
        shards = find([path / part.folder for path in self._paths], self._signers, part.set_id)
        if _digest_of(shards.manifest) != part.digest:
            raise Lost(f"{part.folder} is not the set that the checkpoint's index names")
        default = "auto" if torch.cuda.is_initialized() else "cpu"
        framework = Framework("torch", default if self._device is None else self._device)
        with closing(weights := open_weights(shards, self._key, framework)[0]):
            items.sort(key=lambda each: weights.entry(each[0]).start)
            reads = [(name, _index_of(item, weights.entry(name))) for name, item in items]
            weights.announce(reads)
            for read, (_, item) in zip(reads, items, strict=True):
                _deliver(weights.read(*read), item, planner)
        warn_of_damage(weights.reader, stacklevel=2)


def _index_of(item: Any, entry: Entry) -> tuple[slice, ...]:
    if item.type is LoadItemType.BYTE_IO:
        return ()
    spans = zip(item.storage_offsets, item.lengths, strict=True)
    index = [slice(start, start + length) for start, length in spans]
    if entry.dtype == PAIRED:
        index[-1] = slice(2 * index[-1].start, 2 * index[-1].stop)
    return tuple(index)


def _deliver(tensor: Any, item: Any, planner: Any) -> None:
    if item.type is LoadItemType.BYTE_IO:
        planner.load_bytes(item, BytesIO(tensor.cpu().numpy().tobytes()))
        return
    if tensor.ndim > len(item.lengths):
        tensor = torch.view_as_complex(tensor)
    target = planner.resolve_tensor(item).detach()
    if target.shape != tensor.shape:
        raise ValueError(
            f"{item.dest_index.fqn} needs the shape {target.shape}, not {tensor.shape}"
        )
    planner.commit_tensor(item, target.copy_(tensor))
