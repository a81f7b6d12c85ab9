"""Damaged matrix and key files, of which each must give a result or a short ValueError.

A longer campaign than the suite's: python tests/support/fuzzing.py KIND SEED COUNT
"""

import base64
import gzip
import io
import random
import re
import sys
import tempfile
import warnings
import zipfile
from collections import Counter
from functools import cache
from pathlib import Path
from unittest import mock

import capped
import numpy as np
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, x25519
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat
from scipy import sparse

from fieldwarp._files.keys import read_secret
from fieldwarp._matrix_files import integers, read_matrices
from fieldwarp.ed25519 import PrivateKeys, load_public_key

BANNER = b"%%MatrixMarket matrix "
TEXTS = [
    b"1 0 1\n0 1 1\n",
    b'# note\nfirst,second\n"1",0x1\n1.0e+00,0\n',
    b"% Field: GF(7)\nc0;c1;c2\n-1;2;3\n4;5;6\n",
    b"# empty: 0 x 5\n",
    b",0,1\n0,1,0\n1,0,1\n",
    b'id\tc0\tc1\n"r 0"\t1\t0\nr1\t0\t1\t\n',
    b'"V1" "V2"\n"1" 1E1 1e+00\n"2" 0.000 1.000\n',
    b"# name: H\n# type: sparse matrix\n# nnz: 2\n# rows: 2\n# columns: 3\n1 1 1\n2 3 1\n",
    b"# name: H\n# type: int8 matrix\n# ndims: 2\n 1 2\n 1\n 0\n",
    b"2 2\n2 2\n2 1\n1 2\n1 2\n2 0\n1 0\n1 2\n",
    BANNER + b"coordinate integer general\n2 3 2\n1 1 1\n2 3 1\n",
    BANNER + b"coordinate pattern symmetric\n3 3 2\n2 1\n3 3\n",
    BANNER + b"array real skew-symmetric\n3 3\n1\n0\n1\n",
    BANNER + b"array integer general\n% Field: GF(2^8) PrimitiveP(x): x^8+x^4+x^3+x^2+1"
    b" Format: PowerInt\n1 2\n-1\n7\n",
    b"2 3 M\n1 1 1\n2 3 1\n0 0 0\n",
    b"3 2\n2 2\n1 2 1\n2 2\n1 0\n1 2\n2 0\n1 2\n2 3\n",
    b"3 2 256\n1 2 1\n2 2\n1 0 2 5\n2 1 3 9\n",
]
NUMBERS = [b"%d" % (2**bits - less) for bits in (0, 1, 8, 16, 31, 33, 63, 64) for less in (0, 1)]
WORDS = [
    *b"-1 -7 30000 1e999 1e-999 .5 007 0x nan inf 1_0 x ^ + ( ) [ ] , ; | # % \" ' : True".split(),
    *b"'<U0' '|O' '>i8' '<f2' '<f16' '<c8' '|V0' '<M8' () None -----".split(),
    *(char.encode() for char in " \t\n\r\0\v\x1c\xa0\u2028\ufeff²٣"),
    b"\xff",
]


def mutated(rng, data, others=(b"",)):
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        tokens = [found.span() for found in re.finditer(rb"'.*?'|\w+|\W", data[:2000])]
        start, stop = rng.choice(tokens or [(0, 0)])
        match rng.randrange(16):
            case 0 | 1 | 2 | 3 if numbers := [*re.finditer(rb"\d+", data[:2000])]:
                (start, stop), new = rng.choice(numbers).span(), rng.choice(NUMBERS)
            case 4 | 5 | 6:
                stop, new = rng.choice([start, stop]), rng.choice(WORDS)
            case 7:
                stop, new = rng.choice([stop, stop + 9, len(data)]), b""
            case 8:
                new = rng.choice(others)[rng.randrange(60) :][: rng.randrange(60)]
            case 9 if len(data) < 2000:  # Long runs show what takes quadratic time.
                run = rng.choice([data[start:stop], data[start : stop + 3], rng.choice(WORDS)])
                new = run * rng.choice([2, 30_000 // (len(run) + 1)]) + rng.choice(WORDS)
            case _:
                start = rng.randrange(len(data) + 1)
                new = rng.choice([rng.randbytes(1), b"\0", b"\xff", b"\xff\xff\xff\x7f"])
                stop = start + len(new)
        data = data[:start] + new + data[stop:]
    return data


def saved(save, array):
    save(file := io.BytesIO(), array)
    return file.getvalue()


@cache
def archives():
    """The members of an .npz of each kind."""
    matrix = np.array([[1, 0, 1, 0], [0, 1, 1, 0]])
    layouts = (sparse.coo_array(matrix).asformat(f) for f in ("coo", "csr", "csc", "bsr", "dia"))
    files = [saved(np.savez, matrix), *(saved(sparse.save_npz, each) for each in layouts)]
    opened = (zipfile.ZipFile(io.BytesIO(file)) for file in files)
    return [{name: archive.read(name) for name in archive.namelist()} for archive in opened]


def text_file(rng):
    data = mutated(rng, rng.choice(TEXTS), TEXTS)
    return data if rng.randrange(20) else mutated(rng, gzip.compress(data, mtime=0))


def npy_file(rng):
    dtype = rng.choice(["u1", ">i4", "i8", "u8", "f2", "f8", "?"])
    data = saved(np.save, np.ones(rng.choice([(2, 3), (3,), (0, 2)]), dtype))
    if rng.randrange(4):
        header = mutated(rng, data[10:128])[:0xFFFF]
        return data[:8] + len(header).to_bytes(2, "little") + header + data[128:]
    return mutated(rng, data)


def npz_file(rng):
    members, file = dict(rng.choice(archives())), io.BytesIO()
    name, how = rng.choice(list(members)), rng.randrange(5)
    if how == 0:
        members[name] = rng.choice([mutated(rng, members[name]), npy_file(rng)])
    elif how == 1:
        members[name] = rng.choice(list(rng.choice(archives()).values()))
    elif how < 4 and (array := np.load(io.BytesIO(members[name]))).dtype.kind == "i":
        array = array.astype(np.int64)
        array.flat[rng.randrange(array.size)] = rng.choice([-1, 0, 3, 2**15, 2**31, 2**40, 2**62])
        members[name] = saved(np.save, array.astype(rng.choice(["i8", "i8", "u8", "i1", "f8"])))
    methods = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            method = rng.choices(methods, [20, 20, 1, 1])[0]
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return mutated(rng, file.getvalue()) if how == 4 else file.getvalue()


@cache
def key_pairs():
    ours = ed25519.Ed25519PrivateKey.from_private_bytes(bytes(range(32)))
    curve = ec.derive_private_key(7, ec.SECP256R1())
    exchange = x25519.X25519PrivateKey.from_private_bytes(bytes(32))
    pem = PrivateFormat.PKCS8, Encoding.PEM, PublicFormat.SubjectPublicKeyInfo
    ssh = PrivateFormat.OpenSSH, Encoding.OpenSSH, PublicFormat.OpenSSH
    plain, locked = serialization.NoEncryption(), serialization.BestAvailableEncryption(b"word")
    kinds = [(key, form, plain) for key in (ours, ours, curve) for form in (pem, ssh)]
    return [
        (key.private_bytes(Encoding.PEM, private, lock), key.public_key().public_bytes(*public))
        for key, (private, *public), lock in [*kinds, (exchange, pem, plain), (ours, pem, locked)]
    ]


@cache
def other_key_files():
    key = ed25519.Ed25519PrivateKey.from_private_bytes(seed := bytes(range(32)))
    public = key.public_key()
    return [
        key.private_bytes(Encoding.DER, PrivateFormat.PKCS8, serialization.NoEncryption()),
        public.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo),
        b'me namespaces="git" ' + public.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH),
        str([*seed, *public.public_bytes_raw()]).encode(),
        b"== ed25519v1-secret: type0 ==\0\0\0" + b"@" * 64,
        b"== ed25519v1-public: type0 ==\0\0\0" + public.public_bytes_raw(),
    ]


def secret_file(rng):
    key = rng.randbytes(rng.choice([16, 32, 64]))
    return mutated(rng, rng.choice([key, key.hex().encode() + b"\n", base64.encodebytes(key)]))


def key_file(rng, half):
    if rng.randrange(4) == 0:
        return mutated(rng, rng.choice(other_key_files()))
    data = rng.choice(key_pairs())[half]
    if rng.randrange(3) == 0:
        return mutated(rng, data, [file for pair in key_pairs() for file in pair])
    body = re.search(rb"[\w+/=\n]{50,}", data)[0].strip()
    return data.replace(body, base64.b64encode(mutated(rng, base64.b64decode(body))))


def read_matrix(rng, path):
    order = rng.choice(["2", "7", "256"])
    header = rng.choice([[], [], [], [True], [False]])
    values = rng.choices([[], ["exponents"], ["elements"]], [8, 1, 1])[0]
    (matrix,) = read_matrices([path], order, None, header=header, values=values)
    return matrix.shape, np.asarray(matrix).tolist() if max(matrix.shape) < 1000 else None


def read_text(rng, path):
    """NumPy's parser, which takes most files, must find nothing but what ours does."""
    state, matrix = rng.getstate(), read_matrix(rng, path)
    rng.setstate(state)
    with mock.patch.object(integers, "_clean_table", return_value=None):
        try:
            assert read_matrix(rng, path) == matrix
        except ValueError as error:
            raise AssertionError("only NumPy's parser takes it") from error


def read_private(rng, path):
    PrivateKeys.load(path, password=b"word" if b"ENCRYPTED" in Path(path).read_bytes() else None)


KINDS = {
    "text": (text_file, read_text),
    "npy": (npy_file, read_matrix),
    "npz": (npz_file, read_matrix),
    "secret": (secret_file, lambda _, path: read_secret(path)),
    "private": (lambda rng: key_file(rng, 0), read_private),
    "public": (lambda rng: key_file(rng, 1), lambda _, path: load_public_key(path)),
}


def outcome_of(read, rng, path):
    try:
        with capped.quickly(), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            read(rng, path)
        outcome = "read"
    except ValueError as error:
        clear = str(error).startswith(f"{path}: ") or "the fields differ" in str(error)
        outcome = "refused" if clear and len(str(error)) < 500 else f"unclear: {error!r:.200}"
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # Such as a panic in Rust.
        outcome = f"{error!r:.200}"
    return f"warned: {caught[0].message!r:.200}" if caught else outcome


def campaign(kind, seed, count):
    """How often each outcome came, and the first file for each that is a fault."""
    (make, read), outcomes, faults = KINDS[kind], Counter(), {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "file")
        for number in range(count):
            rng = random.Random(f"{seed} {number}")
            path.write_bytes(data := make(rng))
            outcomes[outcome := outcome_of(read, rng, str(path))] += 1
            if outcome not in ("read", "refused"):
                faults.setdefault(outcome.replace(folder, ""), (number, data[:200]))
    return outcomes, faults


if __name__ == "__main__":
    outcomes, faults = campaign(sys.argv[1], sys.argv[2], int(sys.argv[3]))
    print(f"{outcomes['read']} read, {outcomes['refused']} refused, of {outcomes.total()}")
    sys.exit("\n".join(f"{fault}\n    {case}" for fault, case in faults.items()) or None)
