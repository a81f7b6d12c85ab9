"""Input past each limit in docs/limits.md is refused quickly, and in little memory."""

import gzip
import io
import zipfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import capped
import numpy as np
import pytest
from scipy import sparse

import fieldwarp as fw
from fieldwarp._files.keys import read_secret
from fieldwarp._matrix_files import read_matrices
from fieldwarp.sealed import _format
from fieldwarp.vanity import Search

KEY = bytes(range(32))
GCM, SIGNING = fw.aes.AESGCM(KEY), fw.ed25519.PrivateKeys.from_seeds(KEY)
BANNER = b"%%MatrixMarket matrix "
HUGE = (10**9, 10**9)
LONGEST_PATTERNS = {"onion": 49, "solana": 44, "ssh": 43, "wireguard": 43, "yggdrasil": 38}


def zeros(*shape):
    """They take no memory until they are copied."""
    return np.broadcast_to(np.uint8(0), shape)


def hollow_file(size, ending=b""):
    with Path("hollow").open("wb") as file:
        file.truncate(size)
        file.seek(size)
        file.write(ending)
    return "hollow"


def seal(size, shards):
    fw.sealed.seal(hollow_file(size), "set", signing_key=SIGNING, encrypt=False, shards=shards)


def unseal_with_a_manifest_of(size):
    path = hollow_file(size + 100, _format.TRAILER.pack(size, _format.END_MAGIC))
    fw.sealed.unseal(path, "copy", signer=SIGNING.public_keys())


def save_with_metadata_of(size):
    metadata = dict.fromkeys(map(str, range(100)), "x" * (size // 100))
    fw.sealed.save_file({}, "set", metadata, signing_key=SIGNING, encrypt=False)


def load_with_a_header_of(size):
    fw.sealed.seal(
        io.BytesIO(size.to_bytes(8, "little")), "set", signing_key=SIGNING, encrypt=False
    )
    fw.sealed.load_metadata("set", signer=SIGNING.public_keys())


def read(content):
    Path("matrix").write_bytes(content)
    read_matrices(["matrix"], "256", None)


def npy_header():
    header = {"descr": "|u1", "fortran_order": False, "shape": HUGE}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue()


def dense_npz():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("arr_0.npy", npy_header())
    return file.getvalue()


def sparse_npz():
    sparse.save_npz(file := io.BytesIO(), sparse.coo_array(HUGE, dtype=np.uint8))
    return file.getvalue()


def gzipped(piece, count):
    return gzip.compress(piece) * count


CLAIMS = {
    "npy": npy_header(),
    "npz": dense_npz(),
    "sparse npz": sparse_npz(),
    "coordinates": BANNER + b"coordinate integer general\n%d %d 0\n" % HUGE,
    "count of coordinates": BANNER + b"coordinate integer general\n2 2 %d\n" % 10**18,
    "array": BANNER + b"array integer symmetric\n%d %d\n1\n" % HUGE,
    "sms": b"%d %d M\n0 0 0\n" % HUGE,
    "alist": b"%d %d\n1 1\n1\n1\n" % HUGE,
    "empty": b"# empty: %d x 0\n" % 10**18,
}
REFUSALS = {
    "GCM message": (partial(GCM.encrypt, KEY, zeros(2**36 - 31)), r"at most 2\^36 - 32"),
    "GCM cipher text": (partial(GCM.decrypt, KEY, zeros(2**36 - 15)), r"at most 2\^36 - 32"),
    "GCM batch": (partial(GCM.encrypt_batch, [KEY], zeros(1, 2**36 - 31)), r"at most 2\^36 - 32"),
    "GCM nonce": (partial(GCM.encrypt, bytes(129), b""), "8 to 128 bytes, not 129"),
    "XTS sector": (
        partial(fw.aes.xts_encrypt, KEY, zeros(2**40), sector_size=2**24 + 1),
        "16 to 16777216 bytes",
    ),
    "XTS sector number": (
        partial(fw.aes.xts_encrypt, KEY, zeros(2**40), first_sector=2**128 - 2**28 + 1),
        r"below 2\^128",
    ),
    "Cobblestone": (partial(fw.cobblestone.encrypt, KEY, zeros(2**52)), "just under 4 PiB"),
    "binary field": (partial(fw.GF, 2**17), r"a power of a prime up to 2\^16"),
    "odd extension field": (partial(fw.GF, 257**2), r"a power of a prime up to 2\^16"),
    "degree": (partial(fw.GF, 3, 10**12), r"a power of a prime up to 2\^16"),
    "prime field": (partial(fw.GF, 2**64 + 13), r"a prime below 2\^64"),
    "huge prime field": (partial(fw.GF, 2**86243 - 1), r"a prime below 2\^64"),
    "huge characteristic": (partial(fw.GF, 2**86243 - 1, 1), r"a prime below 2\^64"),
    "elements": (lambda: fw.GF(2**26 + 15).elements, "too many elements to list"),
    "units": (lambda: fw.GF(2**26 + 15).units, "too many elements to list"),
    "shards": (partial(fw.erasure.ReedSolomon, 255, 2), "at most 256 shards"),
    "columns of a distance search": (
        lambda: fw.codes.distance_bound(*[sparse.coo_array((10**7, 2**16), dtype=np.uint8)] * 2),
        "65,536 columns; the search takes 65,535",
    ),
    "shards of a set": (partial(seal, 1, "999999999+1"), "at most 256 shards"),
    "one sealed file": (partial(seal, 44 * 10**11, None), "less than 4,39.,...,...,... bytes"),
    "set of 10+4": (partial(seal, 32 * 10**11, "10+4"), "less than 3,14.,...,...,... bytes"),
    "set of 128+128": (partial(seal, 138 * 10**9, "128+128"), "less than 137,...,...,... bytes"),
    "set of 1+255": (partial(seal, 108 * 10**7, "1+255"), "less than 1,07.,...,... bytes"),
    "manifest": (partial(unseal_with_a_manifest_of, 2**34), "nothing there is sealed"),
    "tensor names, saved": (partial(save_with_metadata_of, 10**8), "more than 100,000,000 bytes"),
    "tensor names, loaded": (partial(load_with_a_header_of, 2**40), "not a safetensors file"),
    "secret key file": (lambda: read_secret(hollow_file(2**34)), "not a key file"),
    "private key file": (lambda: fw.ed25519.PrivateKeys.load(hollow_file(2**34)), "too large"),
    "public key file": (lambda: fw.ed25519.load_public_key(hollow_file(2**34)), "too large"),
    **{
        f"{kind} prefix": (partial(Search, kind, prefix="2" * (most + 1)), f"the limit is {most}")
        for kind, most in LONGEST_PATTERNS.items()
    },
    "solana suffix": (partial(Search, "solana", suffix="2" * 33), "can have 32 characters"),
    "strength": (partial(Search, "yggdrasil", prefix="290:"), "200 to 28f"),
    "spellings": (
        partial(Search, "wireguard", prefix="a" * 40, ignore_case=True),
        "the limit is 100,000",
    ),
    "count of keys": (partial(Search, "onion", prefix="a", count=2**63), r"below 2\^63"),
    "number in a file": (partial(read, b"%d\n" % 2**64), "too large"),
    "negative number in a file": (partial(read, b"%d\n" % -(2**64)), "too large"),
    "lines above a matrix": (partial(read, gzipped(b"#\n" * 10**6, 1000)), "first 100,000 lines"),
    **{
        f"claim of {name}": (partial(read, content), "more than memory holds")
        for name, content in CLAIMS.items()
    },
}


def attempt(name, folder):
    with chdir(folder), capped.quickly(5, 512 << 20):
        REFUSALS[name][0]()


@pytest.mark.parametrize("name", REFUSALS)
def test_input_past_the_limit_is_refused(child, name, tmp_path):
    with pytest.raises(ValueError, match=REFUSALS[name][1]):
        child.submit(attempt, name, tmp_path).result()


def too_large_a_product():
    with capped.quickly():
        fw.GF(7).zeros((10**6, 1)) @ fw.GF(7).zeros((1, 10**6))


def test_a_result_larger_than_memory_is_a_memory_error(child):
    with pytest.raises(MemoryError):
        child.submit(too_large_a_product).result()


def read_in_little_memory(content, folder):
    with chdir(folder), capped.quickly(5, 32 << 20):
        read(content)


def test_a_file_that_unpacks_to_more_than_memory_is_named(child, tmp_path):
    with pytest.raises(ValueError, match="matrix: there is not enough memory"):
        child.submit(read_in_little_memory, gzipped(b"1 " * 10**6, 1000), tmp_path).result()
