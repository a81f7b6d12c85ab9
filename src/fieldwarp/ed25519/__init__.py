"""Ed25519 keys and signatures in batches (RFC 8032).

A batch of seeds, keys, scalars or signatures is a uint8 array with a row for each, a list of
`bytes`, a `Ragged`, or `bytes` that hold them end to end. Messages are a batch as in
`fieldwarp.aes`, or one flat message. An operand with one item serves all. No branch or address
depends on a secret.
"""

from fieldwarp._untraced import give_counterparts
from fieldwarp.ed25519 import _traced
from fieldwarp.ed25519._files import load_public_key
from fieldwarp.ed25519._keys import PrivateKeys, scalar_base_mult
from fieldwarp.ed25519._verify import InvalidSignature, verify, verify_each

__all__ = [
    "InvalidSignature",
    "PrivateKeys",
    "load_public_key",
    "scalar_base_mult",
    "verify",
    "verify_each",
]

give_counterparts(_traced.COUNTERPARTS)
