"""Sealed sets for tests, and a reader of them that follows docs/sealed-format.md alone."""

import io
import struct
from pathlib import Path

import numpy as np
import oracles
from blake3 import blake3
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from fieldwarp import ed25519, sealed

SEED, KEY = bytes(range(32)), bytes(range(32, 64))
SIGNING, SIGNER = ed25519.PrivateKeys.from_seeds(SEED), oracles.public_key(SEED)
LABEL, UNIT, HEADER = b"fieldwarp sealed manifest\0", 16400, 32
BLOCK = 2 * UNIT
PLAIN = np.random.default_rng(0).bytes(700_001)


def seal(data=PLAIN, folder="set", **options):
    """The shards' files, in order."""
    options = {"signing_key": SIGNING, "key": KEY, "shards": "10+4"} | options
    options["encrypt"] = options["key"] is not None
    sealed.seal(io.BytesIO(data), folder, **options)
    return sorted(Path(folder).iterdir())


def unseal(path="set", **options):
    sealed.unseal(path, target := io.BytesIO(), **{"signer": SIGNER, "key": KEY} | options)
    return target.getvalue()


def flip(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 0x40
    path.write_bytes(data)


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def split_ending(shard):
    """What comes before the manifest, the manifest, and its signature."""
    size, magic = struct.unpack("<Q8s", shard[-16:])
    assert magic == b"\x89fwend\r\n"
    return shard[: -80 - size], shard[-80 - size : -80], shard[-80:-16]


def signed_again(path, change):
    """Changes a shard's manifest, as its signer could."""
    before, manifest, _ = split_ending(path.read_bytes())
    manifest = bytes(change(bytearray(manifest)))
    signature = Ed25519PrivateKey.from_private_bytes(SEED).sign(LABEL + manifest)
    path.write_bytes(
        before + manifest + signature + struct.pack("<Q", len(manifest)) + b"\x89fwend\r\n"
    )


def read_by_the_specification(paths, key):
    """From k shards that are whole."""
    shards = {}
    for data in map(Path.read_bytes, paths):
        magic, version, number, set_id = struct.unpack_from("<8sHH16s", data)
        assert (magic, version, data[28:32]) == (b"\x89fwseal\n", 1, blake3(data[:28]).digest(4))
        shards[number], manifest, signature = split_ending(data)
        Ed25519PublicKey.from_public_bytes(SIGNER).verify(signature, LABEL + manifest)
    *start, k, m, block, size, hash_name, encrypted, header = struct.unpack_from(
        "<H16sHHIQ8s?56s", manifest
    )
    assert (start, hash_name, len(shards)) == ([1, set_id], b"BLAKE3\0\0", k)
    length = size + (size // 16384 + 1) * 16 if encrypted else size
    field = oracles.galois_field()
    generator = np.vstack(
        [
            field.Identity(k),
            field([[i ^ j for j in range(k)] for i in range(k, k + m)] or field.Ones((0, k))) ** -1,
        ]
    )
    decoder, payload = np.linalg.inv(generator[list(shards)]), b""
    for stripe, done in enumerate(range(0, length, k * block)):
        width = min(block, -(-(length - done) // (k * UNIT)) * UNIT)
        blocks = [shard[HEADER + stripe * block :][:width] for shard in shards.values()]
        for number, each in zip(shards, blocks, strict=True):
            assert manifest[99 + (stripe * (k + m) + number) * 32 :][:32] == blake3(each).digest()
        rows = np.frombuffer(b"".join(blocks), np.uint8).reshape(k, -1)
        payload += np.bitwise_xor.reduce(
            oracles.products()[np.asarray(decoder)[..., None], rows], 1
        ).tobytes()
    assert not any(payload[length:])
    context = b"fieldwarp sealed\1\0" + set_id + SIGNER
    return (
        oracles.cobblestone_decrypt(key, header + payload[:length], context)
        if encrypted
        else payload[:length]
    )


def make_folder(files, folder="model"):
    """Write files by their relative names. None stands for an empty folder."""
    for name, content in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.mkdir() if content is None else path.write_bytes(content)
    return Path(folder)


def tree(folder):
    """What `make_folder` takes, with every folder listed."""
    paths = Path(folder).rglob("*")
    return {str(x.relative_to(folder)): x.read_bytes() if x.is_file() else None for x in paths}


def names(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())
