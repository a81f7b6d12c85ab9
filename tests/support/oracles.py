"""Expected values from other people's code, and from Python's integers."""

import re
from functools import cache

import chunked
import cryptography_vectors
import flint
import galois
import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from nacl import bindings as sodium

GROUP_ORDER = 2**252 + 27742317777372353535851937790883648493
IDENTITY_POINT = (1).to_bytes(32, "little")


def aes_ecb(key, data):
    return Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(data)


def aes_ctr(key, counter, data):
    return Cipher(algorithms.AES(key), modes.CTR(counter)).encryptor().update(data)


def aes_cbc(key, iv, data):
    return Cipher(algorithms.AES(key), modes.CBC(iv)).encryptor().update(data)


def aes_xts(key, data, size=4096, first=0):
    def sector(index):
        cipher = Cipher(algorithms.AES(key), modes.XTS((first + index).to_bytes(16, "little")))
        return cipher.encryptor().update(data[index * size : (index + 1) * size])

    return b"".join(map(sector, range(-(-len(data) // size))))


def aes_gcm(key, nonce, data, associated=None):
    return AESGCM(key).encrypt(nonce, data, associated)


def nonce_for_counter(key, counter):
    """The 16-byte nonce that GCM hashes to this first counter block."""

    def mirrored(value):
        return int(f"{value:0128b}"[::-1], 2)

    def times(a, b):
        product = 0
        for bit in f"{b:b}":
            product = product << 1 ^ (product >> 127) * (1 << 128 | 0x87) ^ a * int(bit)
        return product

    inverse, power = 1, mirrored(int.from_bytes(aes_ecb(key, bytes(16))))
    for _ in range(127):
        power = times(power, power)
        inverse = times(inverse, power)
    return mirrored(times(times(mirrored(counter), inverse) ^ mirrored(128), inverse)).to_bytes(16)


def _cobblestone(role, key, data, context):
    try:
        from cryptography import cobblestone
    except ImportError:
        return (chunked.encrypt if role == "Encryptor" else chunked.decrypt)(key, data, context)
    cipher = getattr(cobblestone, f"Cobblestone{8 * len(key)}{role}")(key, context)
    return cipher.update(data) + cipher.finalize()


def cobblestone_encrypt(key, data, context=b""):
    return _cobblestone("Encryptor", key, data, context)


def cobblestone_decrypt(key, data, context=b""):
    return _cobblestone("Decryptor", key, data, context)


def nist_cases(path):
    """The records of a response file, whose values are bytes, but for counts."""
    with cryptography_vectors.open_vector_file(f"ciphers/AES/{path}", "r") as file:
        records = re.split("(?i)^count", file.read(), flags=re.M)[1:]
    assert records
    for record in records:
        fields = re.findall(r"^(\w+)(?: =(.*))?$", record, re.M)
        yield {name: int(v) if "DataUnit" in name else bytes.fromhex(v) for name, v in fields}


def public_key(seed):
    return sodium.crypto_sign_seed_keypair(bytes(seed))[0]


def base_multiple(scalar):
    reduced = scalar % GROUP_ORDER
    if not reduced:
        return IDENTITY_POINT
    return sodium.crypto_scalarmult_ed25519_base_noclamp(reduced.to_bytes(32, "little"))


@cache
def galois_field(order=256, polynomial=None):
    return galois.GF(order, irreducible_poly=polynomial)


def uncompiled_galois(field):
    """The class of galois for one of our fields, where its compiler would take longer than it."""
    galois.GF(field.characteristic, compile="python-calculate")
    polynomial = field.irreducible_poly
    return galois.GF(field.order, irreducible_poly=polynomial, compile="python-calculate")


@cache
def products(polynomial=0x11D):
    """Entry [a, b] is a b, by long multiplication and division."""
    degree = polynomial.bit_length() - 1
    a, b = np.indices((1 << degree, 1 << degree))
    wide = np.bitwise_xor.reduce([(a << bit) * (b >> bit & 1) for bit in range(degree)])
    for bit in range(2 * degree - 2, degree - 1, -1):
        wide ^= (wide >> bit & 1) * (polynomial << bit - degree)
    return wide.astype(np.uint8)


@cache
def _logarithms(p, degree, polynomial):
    """Each element's logarithm, and the powers, by multiplying digits by companion matrices."""
    weights, order = p ** np.arange(degree), p**degree
    digits, times_x = np.arange(order)[:, None] // weights % p, np.eye(degree, k=1, dtype=int)
    times_x[-1] = -digits[polynomial - order] % p
    shifts = [np.linalg.matrix_power(times_x, i) % p for i in range(degree)]
    for base in digits[1:]:
        following, powers = (digits @ np.tensordot(base, shifts, 1) % p @ weights).tolist(), [1]
        while following[powers[-1]] != 1:
            powers.append(following[powers[-1]])
        if len(powers) == order - 1:
            logarithms = np.full(order, 2 * len(powers))  # Sums with this one lead to a zero.
            logarithms[powers] = range(len(powers))
            return logarithms, np.array(powers * 2 + [0] * (2 * order), np.uint16)
    raise AssertionError("the polynomial is reducible")


class Reference:
    """A field's arithmetic as a textbook has it, on NumPy's and Python's integers.

    Matrices modulo a prime above 2^31 go to FLINT.
    """

    def __init__(self, field):
        self.order, self.p, self.degree = field.order, field.characteristic, field.degree
        self.is_wide = self.order > 2**31
        if self.degree > 1:
            self.logarithms, self.powers = _logarithms(self.p, self.degree, field.irreducible_poly)
        if self.p == 2 and self.order <= 256:
            self.dtype = np.uint8
        else:
            self.dtype = np.uint16 if self.degree > 1 else np.uint64 if self.is_wide else np.int32

    def random(self, rng, shape, low=0):
        return rng.integers(low, self.order, shape, self.dtype)

    def _exact(self, a):
        return np.asarray(a, self.dtype).astype(object if self.is_wide else np.int64)

    def _stored(self, a):
        return np.asarray(a, self.dtype)[()]

    def subtract(self, a, b):
        if self.p == 2:
            return self._stored(a) ^ self._stored(b)
        a, b, weights = self._exact(a), self._exact(b), [self.p**i for i in range(self.degree)]
        return self._stored(sum((a // w - b // w) % self.p * w for w in weights))

    def add(self, a, b):
        return self.subtract(a, self.subtract(0, b))

    def multiply(self, a, b):
        if self.degree > 1:
            return self._stored(self.powers[self.logarithms[a] + self.logarithms[b]])
        if self.order == 2:
            return self._stored(a) & self._stored(b)
        return self._stored(self._exact(a) * self._exact(b) % self.order)

    def invert(self, a):
        if self.degree > 1:
            return int(self.powers[self.order - 1 - self.logarithms[a]])
        return pow(int(a), -1, self.order)

    def _to_flint(self, matrix):
        return flint.nmod_mat(*matrix.shape, matrix.ravel().tolist(), self.order)

    def _from_flint(self, matrix):
        return self._stored(list(map(int, matrix.entries()))).reshape(-1, matrix.ncols())

    def matmul(self, a, b):
        shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
        if a.shape[-1] * self.order**2 < 2**53 and self.degree == 1:
            return (a.astype(float) @ b % self.order).astype(self.dtype)
        if self.is_wide and a.ndim == b.ndim == 2 and a.size and b.size:
            return self._from_flint(self._to_flint(a) * self._to_flint(b))
        result = np.zeros(shape, self.dtype)
        for k in range(a.shape[-1]):
            result = self.add(result, self.multiply(a[..., k, None], b[..., None, k, :]))
        return result

    def reduce(self, matrix):
        """The reduced row echelon form, and the determinant if the matrix is square."""
        if self.is_wide and matrix.size:
            whole = self._to_flint(matrix)
            determinant = int(whole.det()) if whole.nrows() == whole.ncols() else 0
            return self._from_flint(whole.rref()[0]), determinant
        rows, rank, determinant = matrix.astype(self.dtype), 0, 1
        for column in range(matrix.shape[1]):
            below = rank + np.flatnonzero(rows[rank:, column])
            if below.size:
                rows[[rank, below[0]]] = rows[[below[0], rank]]
                determinant = self.multiply(determinant, rows[rank, column])
                determinant = determinant if below[0] == rank else self.subtract(0, determinant)
                pivot = self.multiply(self.invert(rows[rank, column]), rows[rank, column:])
                rest = rows[:, column:]
                rest[...] = self.subtract(rest, self.multiply(rest[:, :1], pivot))
                rest[rank] = pivot
                rank += 1
        return rows, int(determinant) * (rank == len(rows))

    def rref(self, matrix):
        return self.reduce(matrix)[0]


def leading_columns(echelon):
    return tuple(int(np.flatnonzero(row)[0]) for row in echelon if row.any())
