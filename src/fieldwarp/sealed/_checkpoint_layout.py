"""How the sets of a checkpoint are named and marked. This needs no PyTorch."""

import os
import re

from fieldwarp.sealed._reading import Reader

INDEX, PART = "index", re.compile(r"rank-\d+-[0-9a-f]{8}")


def fresh_part(rank: int) -> str:
    """Return a new name for the subfolder of a rank's set."""
    return f"rank-{rank}-{os.urandom(4).hex()}"


def mark_for(set_id: bytes) -> bytes:
    """Return how an index begins. No file that was sealed for another purpose can begin so."""
    return f"fieldwarp checkpoint {set_id.hex()}\n".encode()


def is_of_a_checkpoint(reader: Reader) -> bool:
    """Return whether a set is the index or a part of a checkpoint."""
    if any(PART.fullmatch(file.folder.name) for file in reader.shards.numbers):
        return True
    mark = mark_for(reader.manifest.set_id)
    return reader.read(0, min(len(mark), reader.size), peek=True) == mark
