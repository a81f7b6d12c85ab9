"""What a writer seals: a stream, a file or a folder, here or in a store."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any, BinaryIO, cast

import numpy as np

from fieldwarp._arrays import HOST_ARRAY
from fieldwarp._backends.protocols import Array
from fieldwarp._files.keys import LONGEST_FILE
from fieldwarp._files.paths import status_of
from fieldwarp._files.reading import open_source, read_into
from fieldwarp._files.trees import Node, lies_within, walk
from fieldwarp._files.urls import Place, Url
from fieldwarp.sealed import _arguments, _folders
from fieldwarp.sealed._stripes import ArrayStream

# A folder's files are read through a buffer that stays in the cache, or that repays a request.
_PIECE, _FAR_PIECE = 1 << 20, 32 << 20


@dataclass(frozen=True)
class Source:
    #: This gives the content, from the id of the set that will hold it.
    stream_for: Callable[[bytes], BinaryIO]
    #: This is the content's size, or 0 if that is not known.
    size: int
    #: The set is no more readable than these paths, open files or statuses.
    origins: Sequence[Any] = ()
    #: This says that it is a container with nothing in it.
    is_empty: bool = False


def host_stream(pieces: Iterable[Array | bytes], size: int) -> BinaryIO:
    """Return a stream of so many bytes. It is done with each piece before it takes the next."""
    arrays = (np.frombuffer(x, np.uint8) if isinstance(x, bytes) else x for x in pieces)
    return cast(BinaryIO, ArrayStream(((HOST_ARRAY, x) for x in arrays), size, HOST_ARRAY))


@contextmanager
def opened(
    source: Place | BinaryIO, outputs: Sequence[Place], key: bytes | None, signer: bytes
) -> Iterator[Source]:
    """Open a caller's source. A folder must hold neither the outputs nor the writer's secrets."""
    if isinstance(source, Place) and source.is_dir():
        if inner := next((path for path in outputs if lies_within(path, source)), None):
            raise ValueError(f"{inner}: the output lies in the folder that is to be sealed")
        yield _archive_of(source, key, signer)
        return
    with open_source(source) as stream:
        size = status.st_size if (status := status_of(stream)) else 0
        yield Source(
            lambda _: stream, source.info()["size"] if isinstance(source, Url) else size, [stream]
        )


def _archive_of(folder: Place, key: bytes | None, signer: bytes) -> Source:
    nodes, origins = [], {}
    for node, status in walk(folder):
        nodes.append(node)
        if len(nodes) > _folders.MOST_NODES:
            raise ValueError(
                f"{folder}: a sealed folder holds at most {_folders.MOST_NODES:,} files and"
                " folders; seal an archive of it instead"
            )
        if status:  # A folder that others cannot read hides its files, so it counts like one.
            like_a_file = stat.S_IFREG | stat.S_IMODE(status.st_mode), *status[1:]
            origins[status.st_mode, status.st_uid, status.st_gid] = os.stat_result(like_a_file)
    # Folders come first. Then the small files share the first blocks with the index.
    nodes.sort(key=lambda node: -1 if node.size is None else node.size > _PIECE)
    index, size = _folders.index_of(nodes)

    def members() -> Iterator[Array | bytes]:
        buffer = np.empty(_FAR_PIECE if isinstance(folder, Url) else _PIECE, np.uint8)
        for node in nodes:
            yield _folders.header_of(node)
            if node.size is not None:
                yield from _content_of(folder / node.name, node, buffer, key, signer)
                yield bytes(_folders.padding_of(node.size))

    def stream_for(set_id: bytes) -> BinaryIO:
        start = _folders.mark_for(set_id, len(index)), index
        return host_stream(chain(start, members(), [_folders.END]), size)

    is_empty = all(node.size is None for node in nodes)
    return Source(stream_for, size, [*origins.values()], is_empty)


def _content_of(
    path: Place, node: Node, buffer: Array, key: bytes | None, signer: bytes
) -> Iterator[Array]:
    """Yield a file's bytes, which must be as many as the index says."""
    left = node.size or 0
    with open_source(path) as file:
        while (piece := buffer[: read_into(file, buffer.data)]).size:
            if (left := left - piece.size) < 0:
                break
            is_small = piece.size == node.size and piece.size <= LONGEST_FILE
            if is_small and _arguments.is_a_secret(piece.tobytes(), key, signer):
                raise ValueError(f"{path}: a key that seals the folder lies in it; move it out")
            yield piece
    if left:
        raise ValueError(f"{path}: the file changed its size while the folder was being sealed")
