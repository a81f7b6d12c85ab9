"""Sealed files, folders and tensors: signed, encrypted, and stored in shards that can be repaired.

A set is found at a `path`, which is a file, a folder, an fsspec URL, or a list of these.
`signing_key` is an `ed25519.PrivateKeys` with one key, its file, or an object with cryptography's
`sign` and `public_key`. `signer` is the public key that the caller trusts, or a list of them, and
`key` is the secret one; each is 32 bytes or a file. `set_id` picks one set, and refuses any other.
"""

from fieldwarp.sealed._checking import Report, ShardReport, check
from fieldwarp.sealed._finding import Lost
from fieldwarp.sealed._loading import load_file, load_metadata, safe_open
from fieldwarp.sealed._reading import DamageWarning
from fieldwarp.sealed._repairing import repair
from fieldwarp.sealed._resealing import reseal
from fieldwarp.sealed._saving import save_file
from fieldwarp.sealed._unsealing import unseal
from fieldwarp.sealed._writing import seal

__all__ = [
    "DamageWarning",
    "Lost",
    "Report",
    "ShardReport",
    "check",
    "load_file",
    "load_metadata",
    "repair",
    "reseal",
    "safe_open",
    "save_file",
    "seal",
    "unseal",
]
