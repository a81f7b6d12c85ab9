"""A folder as the content of a set: a tar archive that opens with its index.

docs/sealed-format.md specifies it. The first header bears the id of the set, which is drawn anew
for each, so no file that a user seals can pass for a folder.
"""

import json
import re
import tarfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from fieldwarp._files.trees import Node
from fieldwarp.sealed._reading import Reader

MOST_NODES, _LONGEST_INDEX = 500_000, 64 << 20
_RECORD = tarfile.BLOCKSIZE
MARK_BYTES, END = 2 * _RECORD, bytes(2 * _RECORD)
_MARK = re.compile(rb"\d+ comment=fieldwarp folder ([0-9a-f]{32}) (\d+)\n")
# Some readers of tar refuse a header of more than 1 MiB, so the index is cut into several.
_LONGEST_COMMENT = 1_000_000


class Member(NamedTuple):
    node: Node
    #: A file's bytes begin at this offset in the archive.
    start: int

    @property
    def stop(self) -> int:
        return self.start + (self.node.size or 0)


def header_of(node: Node) -> bytes:
    """Return what precedes a node's content in the archive."""
    info = tarfile.TarInfo(node.name)
    info.size, info.mode, info.mtime = node.size or 0, node.mode, node.modified
    info.type = tarfile.DIRTYPE if node.size is None else tarfile.REGTYPE
    return info.tobuf(tarfile.PAX_FORMAT, "utf-8")


def padding_of(size: int) -> int:
    return -size % _RECORD


def index_of(nodes: Sequence[Node]) -> tuple[bytes, int]:
    """Return the index of nodes that follow it in this order, and the size of the whole archive."""
    lines, end = [], 0
    for node in nodes:
        start = end + len(header_of(node))
        end = start + (node.size or 0) + padding_of(node.size or 0)
        lines.append(json.dumps([node.name, node.size, node.mode, start], separators=(",", ":")))
    text = f"[{','.join(lines)}]"
    if len(text) > _LONGEST_INDEX:
        raise ValueError(f"the names in the folder take more than {_LONGEST_INDEX:,} bytes")
    starts = range(0, len(text), _LONGEST_COMMENT)
    index = b"".join(_comment(text[at : at + _LONGEST_COMMENT]) for at in starts)
    return index, MARK_BYTES + len(index) + end + len(END)


def mark_for(set_id: bytes, index_size: int) -> bytes:
    return _comment(f"fieldwarp folder {set_id.hex()} {index_size}")


def _comment(text: str) -> bytes:
    return tarfile.TarInfo.create_pax_global_header({"comment": text})


def index_size_in(reader: Reader) -> int | None:
    """Return the size of the index if the set holds a folder, and else None."""
    start = reader.read(0, min(MARK_BYTES, reader.size), peek=True)
    match = _MARK.match(start, _RECORD)
    return int(match[2]) if match and match[1].decode() == reader.shards.id else None


def members_in(reader: Reader) -> dict[str, Member] | None:
    """Return the members by name and in order, or None if the set holds a file.

    Whoever has signed them, the names lead only into the folder, and parents come first.
    """
    if (size := index_size_in(reader)) is None:
        return None
    members: dict[str, Member] = {}
    end = base = MARK_BYTES + size
    try:
        if size > 2 * _LONGEST_INDEX or base > reader.size:
            raise ValueError("its index is too long")
        entries = json.loads(b"".join(_comments(reader.read(MARK_BYTES, base))))
        for member in _members(entries, base):
            _require_inside(member.node, members)
            if not end <= member.start <= member.stop <= reader.size:
                raise ValueError(f"{member.node.name!r} overlaps another file, or the end")
            members[member.node.name], end = member, member.stop
        if not members:
            raise ValueError("its index is empty")
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"the sealed folder is signed, but malformed: {error}") from None
    return members


def _comments(index: bytes) -> Iterator[bytes]:
    at = 0
    while at < len(index):
        size = int(index[at + 124 : at + 135], 8)  # This is the size field of a tar header.
        if size < 0:
            raise ValueError("a header of its index has a negative size")
        yield index[at + _RECORD : at + _RECORD + size].partition(b" comment=")[2][:-1]
        at += _RECORD + size + padding_of(size)


def _members(entries: Iterable[Any], base: int) -> Iterator[Member]:
    for name, size, mode, start in entries:
        numbers = mode, start, 0 if size is None else size
        if type(name) is not str or not all(type(number) is int for number in numbers):
            raise ValueError("an entry of its index has a wrong type")
        yield Member(Node(name, size, mode & 0o777), base + start)


def _require_inside(node: Node, earlier: dict[str, Member]) -> None:
    if not earlier and (node.name, node.size) == (".", None):
        return
    folder, slash, name = node.name.rpartition("/")
    parent = earlier.get(folder if slash else ".")
    is_plain = name not in ("", ".", "..") and "\0" not in name and folder != "."
    if not (is_plain and parent and parent.node.size is None) or node.name in earlier:
        raise ValueError(f"{node.name!r} is not a new name within the folder")
