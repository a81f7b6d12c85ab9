import edwards
import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from edwards import P

from fieldwarp import x25519

NINE = (9).to_bytes(32, "little")


def shared(secret, peer):
    key = X25519PrivateKey.from_private_bytes(bytes(secret))
    try:
        return key.exchange(X25519PublicKey.from_public_bytes(bytes(peer)))
    except ValueError:
        return bytes(32)


def test_the_first_iteration_of_rfc_7748(device):
    assert x25519.exchange(NINE, NINE, device=device).hex().startswith("422c8e7a6227d7bca1350b3e")


def test_public_keys(route, rng):
    secrets = rng.integers(0, 256, (150, 32), np.uint8)
    secrets[0], secrets[1] = 0, 255
    public = x25519.public_keys(route.put(secrets), device=route.device)
    assert list(map(bytes, route.get(public))) == [shared(secret, NINE) for secret in secrets]


def test_any_peer_and_zeros_that_spoil_no_neighbour(route, rng):
    small = [(1 + y) * pow(1 - y, P - 2, P) % P for _, y in edwards.torsion()] + [P - 1, P, P + 1]
    values = [*small, *range(P + 2, 2**255), 2, 2**128 - 1, 2**254]
    edges = [(u | top << 255).to_bytes(32, "little") for u in values for top in (0, 1)]
    peers = rng.integers(0, 256, (1200, 32), np.uint8)
    peers[: 17 * len(edges) : 17] = np.frombuffer(b"".join(edges), np.uint8).reshape(-1, 32)
    secrets = rng.integers(0, 256, peers.shape, np.uint8)
    expected = list(map(shared, secrets, peers))
    results, valid = x25519.exchange_each(route.put(secrets), peers, device=route.device)
    assert list(map(bytes, route.get(results))) == expected
    assert valid.tolist() == list(map(any, expected))
    assert expected.count(bytes(32)) == 2 * len(small)


def test_batches_that_leave_lanes_empty(device, rng):
    secrets, peers = rng.integers(0, 256, (2, 18, 32), np.uint8)
    expected = list(map(shared, secrets, peers))
    for count in range(1, 19, 1 if device == "cpu" else 9):
        results = x25519.exchange(secrets[:count], peers[:count], device=device)
        assert list(map(bytes, results)) == expected[:count]


def test_one_exchange_of_bytes_with_any_peer(rng):
    for u in *range(P - 20, 2**255 + 20), *range(20), 2**256 - 1:
        secret, peer = rng.bytes(32), u.to_bytes(32, "little")
        if any(expected := shared(secret, peer)):
            result = x25519.exchange(secret, peer)
            assert (type(result), result) == (bytes, expected)
        else:
            with pytest.raises(x25519.ZeroResult, match="exchange 0 gives all zeros"):
                x25519.exchange(secret, peer)


def test_one_secret_or_one_peer_for_all_and_in_place(route, rng):
    one, many = rng.bytes(32), rng.integers(0, 256, (5, 32), np.uint8)
    there = route.put(many)
    results = x25519.exchange(route.put(one), there, device=route.device)
    assert list(map(bytes, route.get(results))) == [shared(one, peer) for peer in many]
    x25519.exchange(there, one, out=there, device=route.device)
    assert list(map(bytes, route.get(there))) == [shared(secret, one) for secret in many]


def test_a_zero_result_raises_with_its_index(device):
    with pytest.raises(x25519.ZeroResult, match="exchange 1 gives all zeros") as raised:
        x25519.exchange(NINE, [NINE, bytes(32)], device=device)
    assert raised.value.indices.tolist() == [1]


def test_bad_arguments():
    buffer = np.ones((2, 32), np.uint8)
    assert x25519.exchange(NINE, buffer[:0]).shape == (0, 32)
    with pytest.raises(ValueError, match="3 peer keys, 2 secrets"):
        x25519.exchange(NINE * 2, NINE * 3)
    with pytest.raises(ValueError, match="each peer key is 32 bytes"):
        x25519.exchange(NINE, b"short")
    with pytest.raises(ValueError, match="out overlaps the secrets"):
        x25519.exchange(buffer[:1], NINE * 2, out=buffer)
