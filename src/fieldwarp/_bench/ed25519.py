"""Ed25519 and X25519 beside PyNaCl. `cryptography` checks a sample of the results."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from nacl import bindings as sodium

from fieldwarp import ed25519, x25519
from fieldwarp._backends.protocols import Array
from fieldwarp._bench import limits
from fieldwarp._bench.rig import Rig
from fieldwarp._bench.row import Aim, Row, Scale

# A square costs this many field products: it takes 44 of 72 wide multiplications on a GPU, and 15
# of 25 on the CPU.
SQUARE = 0.61
_DECODING, _LADDER = 20 + 255 * SQUARE, 255 * (5 + 4 * SQUARE)


def products_of_base_multiple(windows: int) -> float:
    """Count seven field products for each addition, and one for the first window.

    Sharing and applying an inversion takes five more.
    """
    return 7 * (windows - 1) + 1 + 5


def products_of_signature(rig: Rig) -> float:
    return products_of_base_multiple(256 // rig.device.curve.secret_bits + 1)


def products_of_verification(rig: Rig) -> float:
    """Count two decodings, two small tables, 128 doublings, 66 additions and a multiple of B."""
    base = 7 * 256 // rig.device.curve.variable_time_bits
    return 2 * (_DECODING + 7 * 8) + 128 * (3 + 4 * SQUARE) + 66 * 8 + base


def rows(rig: Rig) -> Iterator[Row]:
    count = rig.choose(gpu=1 << 22, cpu=1 << 13, quick=1 << 7)
    seeds, messages = rig.random((2, count, 32))
    keys, some_seeds = ed25519.PrivateKeys.from_seeds(seeds), rig.sample(seeds)
    theirs = list(map(Ed25519PrivateKey.from_private_bytes, some_seeds))
    row = partial(_row, rig, products_of_signature(rig))

    expected = [key.public_key().public_bytes_raw() for key in theirs]
    peer = partial(map, sodium.crypto_sign_seed_keypair, some_seeds)
    yield row("Ed25519 public keys", keys.public_keys, expected, peer, Aim(280, 380), Aim(1.5, 4))

    texts, pairs = rig.sample(messages), [pair for _, pair in peer()]
    expected = [key.sign(text) for key, text in zip(theirs, texts, strict=True)]
    sign, signer = partial(keys.sign, messages), partial(map, sodium.crypto_sign, texts, pairs)
    yield row("Ed25519 signatures", sign, expected, signer, Aim(245, 330), Aim(1.3, 4))

    part = slice(max(count // 4, 1 << 7))
    one_key = ed25519.PrivateKeys.from_seeds(seeds[:1])
    yield from _verifications(rig, keys.public_keys()[part], sign()[part], messages[part])
    yield from _verifications(
        rig, one_key.public_keys(), one_key.sign(messages[part]), messages[part]
    )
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
    """Time both rules, with a key for each signature or with one for all."""
    signed = list(map(bytes.__add__, rig.sample(signatures), rig.sample(messages)))
    peer = partial(map, sodium.crypto_sign_open, signed, rig.sample(public) * len(signed))
    signatures[3::100, 40] ^= 1
    expected = np.arange(len(signatures)) % 100 != 3
    for rule in "strict", "zip215":
        call = partial(ed25519.verify_each, public, signatures, messages, rule=rule)
        name, products, aim = "Ed25519 verifications", products_of_verification(rig), Aim(40, 70)
        if len(public) == 1:
            products = products_of_base_multiple(2 * 256 // rig.device.curve.variable_time_bits)
            products += _DECODING if rule == "zip215" else 0
            name, aim = f"{name} under one key", Aim(70, 130)
        times_peer = Aim(1.1, 4) if rule == "strict" else None
        yield _row(rig, products, f"{name}, {rule}", call, expected, peer, aim, times_peer)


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
