"""Ed25519 and X25519 beside PyNaCl. `cryptography` checks a sample of the results."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from nacl import bindings as sodium

from fieldwarp import _native, ed25519, x25519
from fieldwarp._backends.cuda.curve import WINDOW_BITS
from fieldwarp._backends.protocols import Array
from fieldwarp._bench import limits
from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Aim, Row, Scale

# A square costs this many field products: it takes 44 of 72 wide multiplications on a GPU, and 15
# of 25 on the CPU.
SQUARE = 0.61
_DECODING, _LADDER = 20 + 255 * SQUARE, 255 * (5 + 4 * SQUARE)


def products_of_base_multiple(windows: int) -> float:
    """Count seven field products for each addition, and five to share and apply an inversion."""
    return 7 * windows + 5


def products_of_signature(rig: Rig) -> float:
    return products_of_base_multiple(
        256 // (_native.CURVE_WINDOW_BITS if rig.is_cpu else WINDOW_BITS) + 1
    )


def products_of_verification(rig: Rig) -> float:
    """Count the products for decoding, the key's table, 252 doublings, 64 additions and S B."""
    base = products_of_base_multiple(256 // rig.device.curve.variable_time_bits)
    return _DECODING + 72 + 252 * (3 + 4 * SQUARE) + 64 * 9 + base


def rows(rig: Rig) -> Iterator[Row]:
    count = rig.choose(gpu=1 << 22, cpu=1 << 13, quick=1 << 7)
    seeds, messages = rig.random((2, count, 32))
    keys, some_seeds = ed25519.PrivateKeys.from_seeds(seeds), rig.sample(seeds)
    theirs = list(map(Ed25519PrivateKey.from_private_bytes, some_seeds))
    row = partial(_row, rig, products_of_signature(rig))

    expected = [key.public_key().public_bytes_raw() for key in theirs]
    peer = partial(map, sodium.crypto_sign_seed_keypair, some_seeds)
    yield row("Ed25519 public keys", keys.public_keys, expected, peer, Aim(200, 300), Aim(1.5, 4))

    texts, pairs = rig.sample(messages), [pair for _, pair in peer()]
    expected = [key.sign(text) for key, text in zip(theirs, texts, strict=True)]
    sign, signer = partial(keys.sign, messages), partial(map, sodium.crypto_sign, texts, pairs)
    yield row("Ed25519 signatures", sign, expected, signer, Aim(150, 270), Aim(1.3, 4))

    part = slice(max(count // 4, 1 << 7))
    yield from _verifications(rig, keys.public_keys()[part], sign()[part], messages[part])
    yield _exchanges(rig, seeds[part], messages[part])
    if rig.is_cpu and rig.threads == 1:
        yield from _single_calls(rig)


def _single_calls(rig: Rig) -> Iterator[Row]:
    """Time one item alone, which cannot fill the lanes of a vector."""
    seed, text = rig.rng.bytes(32), rig.rng.bytes(32)
    keys, (public, pair) = (
        ed25519.PrivateKeys.from_seeds(seed),
        sodium.crypto_sign_seed_keypair(seed),
    )
    signed, other = sodium.crypto_sign(text, pair), sodium.crypto_scalarmult_base(text)
    sign, verify = partial(keys.sign, text), partial(ed25519.verify, public, signed[:64], text)
    exchange = partial(x25519.exchange, seed, other)
    their_exchange = partial(sodium.crypto_scalarmult, seed, other)
    rig.require(bytes(sign()) == signed[:64] and exchange() == their_exchange(), "one item")
    cases: list[tuple[str, Callable[[], object], Callable[[], object], float]] = [
        (
            "Ed25519 signature",
            sign,
            partial(sodium.crypto_sign, text, pair),
            products_of_signature(rig),
        ),
        (
            "Ed25519 verification",
            verify,
            partial(sodium.crypto_sign_open, signed, public),
            products_of_verification(rig),
        ),
        ("X25519 exchange", exchange, their_exchange, _LADDER),
    ]
    for name, ours, theirs, products in cases:
        seconds, peer = rig.in_turns(ours, theirs)
        limit = limits.field25519_products(rig).of(products)
        yield rig.row(
            f"{name}, alone",
            Scale("us"),
            seconds,
            limit,
            {"PyNaCl": peer},
            times_peer=Aim(0.9, 1.3),
        )


def _verifications(rig: Rig, public: Array, signatures: Array, messages: Array) -> Iterator[Row]:
    signed = map(bytes.__add__, rig.sample(signatures), rig.sample(messages))
    peer = partial(map, sodium.crypto_sign_open, list(signed), rig.sample(public))
    signatures[3::100, 40] ^= 1
    expected = np.arange(len(public)) % 100 != 3
    for rule, more in ("strict", 0), ("zip215", _DECODING):
        call = partial(ed25519.verify_each, public, signatures, messages, rule=rule)  # type: ignore[arg-type]
        name, aims = f"Ed25519 verifications, {rule}", (Aim(22, 45), None if more else Aim(1.1, 4))
        yield _row(rig, products_of_verification(rig) + more, name, call, expected, peer, *aims)


def _exchanges(rig: Rig, secrets: Array, peers: Array) -> Row:
    call, some = partial(x25519.exchange, secrets, peers), (rig.sample(secrets), rig.sample(peers))
    own = map(X25519PrivateKey.from_private_bytes, some[0])
    others = map(X25519PublicKey.from_public_bytes, some[1])
    expected = [a.exchange(b) for a, b in zip(own, others, strict=True)]
    peer = partial(map, sodium.crypto_scalarmult, *some)
    return _row(rig, _LADDER, "X25519 exchanges", call, expected, peer, Aim(25, 45), None)


def _row(
    rig: Rig,
    products: float,
    name: str,
    call: Callable[[], Array],
    expected: list[bytes] | Array,
    peer: Callable[[], Iterator[object]],
    gpu: Aim,
    times_peer: Aim | None,
) -> Row:
    """Time a call that takes so many field products for each item.

    `expected` is a sample of the result's rows as a list, or else the whole result.
    """
    seconds, result = rig.time(call)
    count, read = len(result), rig.sample if isinstance(expected, list) else rig.device.download
    work, scale = f"{name}, {count:,}", Scale("k/s" if rig.is_cpu else "M/s", count)
    rig.require(np.array_equal(read(result), expected), work)
    peers = rig.peer_on_sample("PyNaCl", lambda: list(peer()), count)
    limit = limits.field25519_products(rig).of(count * products)
    return rig.row(work, scale, seconds, limit, peers, gpu=gpu, times_peer=times_peer)
