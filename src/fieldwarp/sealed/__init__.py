"""Sealed files, folders and tensors: signed, encrypted, and stored in shards that can be repaired.

A set is found at a `path`, which is a file, a folder, an fsspec URL, or a list of these.
`signing_key` is an `ed25519.PrivateKeys` with one key, its file, or an object with cryptography's
`sign` and `public_key`. `signer` is the public key that the caller trusts, or a list of them, and
`key` is the secret one; each is 32 bytes or a file. `set_id` picks one set, and refuses any other.
"""

from typing import TYPE_CHECKING, Any

from fieldwarp.sealed._checking import Report, ShardReport, check
from fieldwarp.sealed._finding import Lost
from fieldwarp.sealed._loading import load_file, load_metadata, safe_open
from fieldwarp.sealed._pretrained import from_pretrained
from fieldwarp.sealed._reading import DamageWarning
from fieldwarp.sealed._repairing import repair
from fieldwarp.sealed._resealing import reseal
from fieldwarp.sealed._saving import save_file
from fieldwarp.sealed._unsealing import unseal
from fieldwarp.sealed._writing import seal

if TYPE_CHECKING:
    from fieldwarp.sealed._checkpoints import CheckpointReader as CheckpointReader
    from fieldwarp.sealed._checkpoints import CheckpointWriter as CheckpointWriter

# These derive from classes of PyTorch, so they are imported when first used, and never by `*`.
_WITH_TORCH = "CheckpointReader", "CheckpointWriter"

__all__ = [
    "DamageWarning",
    "Lost",
    "Report",
    "ShardReport",
    "check",
    "from_pretrained",
    "load_file",
    "load_metadata",
    "repair",
    "reseal",
    "safe_open",
    "save_file",
    "seal",
    "unseal",
]


def __getattr__(name: str) -> Any:
    if name not in _WITH_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from fieldwarp.sealed import _checkpoints

    return getattr(_checkpoints, name)
