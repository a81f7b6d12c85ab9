"""Ed25519 on 32-byte messages, with a key each. PyNaCl checks a sample of the signatures."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
from nacl import bindings as sodium

from fieldwarp import ed25519
from fieldwarp._backends.protocols import Array
from fieldwarp._bench import limits
from fieldwarp._bench.ed25519 import products_of_signature, products_of_verification
from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Timing
from fieldwarp._bench.sizes.series import Case, Series, steps

_SAMPLE = 64


def _signing(rig: Rig, count: int) -> Case:
    seeds, messages = rig.random((2, count, 32))
    some = np.s_[:: -max(count // _SAMPLE, 1)]

    def bind(seeds: Array, messages: Array, device: str | None) -> Any:
        return partial(ed25519.PrivateKeys.from_seeds(seeds, device=device).sign, messages)

    def signer(part: slice) -> Any:
        texts, secrets = (map(bytes, rig.device.download(x[part])) for x in (messages, seeds))
        pairs = [sodium.crypto_sign_seed_keypair(seed)[1] for seed in secrets]
        return partial(_for_each, sodium.crypto_sign, list(texts), pairs)

    def is_right(signatures: Array) -> bool:
        made = map(bytes, rig.device.download(signatures[some]))
        return list(made) == [signed[:64] for signed in signer(some)()]

    peers = {"PyNaCl": lambda: nullcontext(signer(np.s_[:]))}
    return Case([seeds, messages], bind, is_right, peers, new_bytes=64 * count)


def _verification(rig: Rig, count: int) -> Case:
    seeds, messages = rig.random((2, count, 32))
    keys = ed25519.PrivateKeys.from_seeds(seeds)
    public, signatures = keys.public_keys(), keys.sign(messages)
    signatures[3::100, 40] ^= 1

    def bind(*inputs: Array, device: str | None) -> Any:
        return partial(ed25519.verify_each, *inputs, device=device)

    def is_right(verdicts: Array) -> bool:
        return np.array_equal(np.flatnonzero(~rig.device.download(verdicts)), np.r_[3:count:100])

    def peer() -> Any:
        signed = list(map(bytes, np.hstack([keys.sign(messages), messages])))
        return nullcontext(
            partial(_for_each, sodium.crypto_sign_open, signed, [*map(bytes, public)])
        )

    return Case([public, signatures, messages], bind, is_right, {"PyNaCl": peer}, new_bytes=count)


def _for_each(function: Any, *columns: list[bytes]) -> list[bytes]:
    return list(map(function, *columns))


def _series(name: str, last: int, case: Any, size: int, products: Callable[[Rig], float]) -> Series:
    def limit(rig: Rig, count: int) -> Timing:
        return limits.field25519_products(rig).of(count * products(rig))

    sizes = steps(1, 8, last)
    return Series(f"Ed25519 {name}", "count", sizes, case, "k/s", float, size.__mul__, limit)


SERIES = [
    _series("signatures", 10 << 22, _signing, 32 + 32, products_of_signature),
    _series("verifications", 10 << 20, _verification, 32 + 64 + 32, products_of_verification),
]
