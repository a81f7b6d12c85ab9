import copy
import pickle

import cryptography_vectors
import numpy as np
import oracles
import pytest

from fieldwarp import _backends
from fieldwarp._backends.cuda import curve as launcher
from fieldwarp.ed25519 import PrivateKeys, scalar_base_mult


def test_reference_vectors(device):
    """The authors' 1024 key pairs, which begin with those of RFC 8032."""
    with cryptography_vectors.open_vector_file("asymmetric/Ed25519/sign.input", "r") as file:
        pairs = [bytes.fromhex(line.split(":")[0]) for line in file]
    assert len(pairs) == 1024
    assert pairs[0].hex().startswith("9d61b19d")
    keys = PrivateKeys.from_seeds(b"".join(pair[:32] for pair in pairs), device=device)
    assert keys.public_keys() == b"".join(pair[32:] for pair in pairs)


@pytest.mark.parametrize("count", [0, 1, 31, 33, 129, 1100])
def test_public_keys_on_awkward_counts(device, count, rng):
    seeds = rng.integers(0, 256, (count, 32), np.uint8)
    keys = PrivateKeys.from_seeds(seeds, device=device)
    public = keys.public_keys()
    assert (len(keys), public.shape) == (count, (count, 32))
    assert list(map(bytes, public)) == list(map(oracles.public_key, seeds))


def test_a_thread_takes_several_batches(emulated_gpu, monkeypatch, rng):
    work = launcher._WORKS["base_multiples"]
    monkeypatch.setitem(launcher._WORKS, "base_multiples", work._replace(batch=2))
    monkeypatch.setattr(emulated_gpu, "multiprocessors", 1)
    seeds = rng.integers(0, 256, (1700, 32), np.uint8)
    public = PrivateKeys.from_seeds(seeds, device="cuda").public_keys()
    assert list(map(bytes, public)) == list(map(oracles.public_key, seeds))


def test_any_256_bit_scalar(device, rng):
    order = oracles.GROUP_ORDER
    scalars = [*range(70), 2**256 - 1, 2**255 - 19]
    scalars += [times * order + change for times in (1, 2, 8, 15) for change in (-1, 0, 1)]
    scalars += [2**bit + change for bit in range(1, 256, 3) for change in (-1, 0)]
    # Digits at the edges of their range, in every window at once.
    scalars += [
        sum(2 ** (width - 1) + change << width * i for i in range(64)) % 2**256
        for width in (5, 10)
        for change in (-1, 0, 1)
    ]
    scalars += [int.from_bytes(rng.bytes(32)) for _ in range(50)]
    points = scalar_base_mult(b"".join(s.to_bytes(32, "little") for s in scalars), device=device)
    assert points == b"".join(map(oracles.base_multiple, scalars))


def test_one_item_and_in_place(device, rng):
    scalar = rng.integers(0, 256, 32, np.uint8)
    expected = oracles.base_multiple(int.from_bytes(scalar, "little"))
    assert scalar_base_mult(scalar, out=scalar, device=device) is scalar
    assert bytes(scalar) == expected


def test_generated_keys_are_fresh_and_consistent(device):
    keys = PrivateKeys.generate(40, device=device)
    home = _backends.choose_device(device)
    public, seeds = home.download(keys.public_keys()), home.download(keys._secrets)
    assert keys.device == home.name
    assert list(map(bytes, public)) == list(map(oracles.public_key, seeds))
    others = home.download(PrivateKeys.generate(40, device=device).public_keys())
    assert len({*map(bytes, public), *map(bytes, others)}) == 80


def test_keys_keep_their_own_seeds_and_wipe_them(device, rng):
    seeds = rng.integers(1, 256, (3, 32), np.uint8)
    expected = list(map(oracles.public_key, seeds))
    keys = PrivateKeys.from_seeds(seeds, device=device)
    seeds[:] = 7
    assert list(map(bytes, keys.public_keys())) == expected
    kept = PrivateKeys.generate(3, device=device)._secrets
    assert not kept.any()
    del keys
    assert (seeds == 7).all()


def test_keys_hide_their_secrets():
    keys = PrivateKeys.from_seeds(b"\xab" * 64)
    assert repr(keys) == "<PrivateKeys: 2 on cpu>"
    for leak in (pickle.dumps, copy.copy):
        with pytest.raises(TypeError, match="cannot be pickled"):
            leak(keys)


@pytest.mark.parametrize("function", [PrivateKeys.from_seeds, scalar_base_mult])
@pytest.mark.parametrize(
    "value",
    [bytes(33), np.zeros((2, 31), np.uint8), np.zeros(64, np.uint8)],
)
def test_wrong_sizes(function, value):
    with pytest.raises(ValueError, match="is 32 bytes"):
        function(value)


def test_a_count_of_a_narrow_type():
    assert len(PrivateKeys.generate(np.uint8(9))) == 9


def test_negative_count():
    with pytest.raises(ValueError, match="negative"):
        PrivateKeys.generate(-1)


def test_key_pairs_cut_into_rows_of_seeds_are_refused():
    pairs = np.frombuffer(bytes(32) + oracles.public_key(bytes(32)), np.uint8)[None].repeat(3, 0)
    for seeds in pairs, pairs.reshape(-1, 32):
        with pytest.raises(ValueError, match="from_key_pairs"):
            PrivateKeys.from_seeds(seeds)
