"""Ed25519 beside PyNaCl. `cryptography` checks a sample of the keys."""

from collections.abc import Iterator

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from fieldwarp import _native
from fieldwarp._backends.cuda.ed25519 import WINDOW_BITS
from fieldwarp._bench import limits
from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Row, Scale
from fieldwarp.ed25519 import PrivateKeys

_SAMPLE = 2000


def rows(rig: Rig) -> Iterator[Row]:
    count = rig.choose(gpu=1 << 22, cpu=1 << 13, quick=1 << 8)
    work, scale = f"Ed25519 public keys, {count:,}", Scale("k/s" if rig.is_cpu else "M/s", count)
    seeds = rig.random((count, 32))
    seconds, public = rig.time(PrivateKeys.from_seeds(seeds).public_keys)

    sample = np.linspace(0, count - 1, min(count, _SAMPLE), dtype=int)
    sampled_seeds = list(map(bytes, rig.device.download(seeds)[sample]))
    theirs = (Ed25519PrivateKey.from_private_bytes(seed).public_key() for seed in sampled_seeds)
    expected = b"".join(key.public_bytes_raw() for key in theirs)
    rig.require(rig.device.download(public)[sample].tobytes() == expected, work)

    def time_peer() -> float:
        from nacl.bindings import crypto_sign_seed_keypair

        taken, _ = rig.time(lambda: list(map(crypto_sign_seed_keypair, sampled_seeds)))
        return taken * count / len(sample)

    windows = 256 // (_native.ED25519_WINDOW_BITS if rig.is_cpu else WINDOW_BITS) + 1
    # Seven products an addition, and five to share an inversion and apply it.
    limit = limits.field25519_products(rig).of(count * (7 * windows + 5))
    peers = rig.peer("PyNaCl", time_peer)
    bar = rig.bar(scale, peers, gpu=200, times_peer=1.5)
    yield Row(work, rig.name, scale, seconds, limit, peers, bar)
