"""Small programs that use every operator. Each takes a dict of arrays, and returns one."""

import numpy as np

import fieldwarp as fw

SHAPES = {"key": 32, "long_key": 64, "iv": 16, "keys": (6, 16), "ivs": (6, 16), "rows": (6, 1088)}
CODE, LEOPARD = fw.erasure.ReedSolomon(4, 2), fw.erasure.ReedSolomon(6, 5, matrix="leopard")


def inputs(seed):
    """Every seed has its own keys and data, in the same shapes."""
    rng = np.random.default_rng(seed)
    x = {name: rng.integers(0, 256, shape, np.uint8) for name, shape in SHAPES.items()}
    x["seeds"], x["floats"] = x["rows"][:, 100:132].copy(), rng.random((3, 8), np.float32)
    x["sealed"] = fw.aes.AESGCM(x["key"]).encrypt_batch(x["ivs"], x["rows"], x["iv"])
    x["sealed"][seed % 6, 7] ^= 1
    x["sealed_by_each"] = fw.aes.AESGCM(x["keys"]).encrypt_batch(x["ivs"], x["rows"])
    x["bits"], x["exponents"] = x["rows"][:, :13] > 127, rng.integers(-9, 9, 5, np.int32)
    x["units"] = rng.integers(1, 251, (2, 5, 5), np.int32)
    return x


def modes(x):
    key, iv, rows = x["key"], x["iv"], x["rows"]
    return {
        "ecb": fw.aes.ecb_encrypt(key, rows),
        "ecb back": fw.aes.ecb_decrypt(key[:24], x["floats"]),
        "ctr": fw.aes.ctr(key, iv, rows[1:, 3:], offset=21),
        "cbc": fw.aes.cbc_encrypt(key, iv, rows),
        "cbc back": fw.aes.cbc_decrypt(key, iv, rows),
        "cbc batch": fw.aes.cbc_encrypt(x["keys"], x["ivs"], rows),
        "cbc batch back": fw.aes.cbc_decrypt(key, x["ivs"], rows),
        "xts back": fw.aes.xts_decrypt(x["long_key"], rows, sector_size=520, first_sector=3),
        "blake3": fw.blake3.digests(rows),
    }


def gcm_decryption(x):
    one = fw.aes.AESGCM(x["key"]).decrypt_batch(x["ivs"], x["sealed"], x["iv"])
    each = fw.aes.AESGCM(x["keys"]).decrypt_batch(x["ivs"], x["sealed_by_each"])
    return {"one": one.messages, "valid": one.valid, "each": each.messages, "all": each.valid}


def erasure(x):
    data, new = x["rows"][:4], x["rows"][5]
    parity = CODE.encode(data)
    survivors = {0: data[0], 5: parity[1], 2: data[2], 4: parity[0]}
    return {
        "parity": parity,
        "of a list": fw.erasure.ReedSolomon(2, 3, matrix="zfec").encode([data[0], new]),
        "of stripes": CODE.encode(x["rows"].reshape(3, 4, -1)),
        "rebuilt": CODE.rebuild(survivors, [3, 1]),
        "unchecked": CODE.reconstruct(survivors | {1: new}, verify=False),
        "updated": CODE.update(parity, {1: (data[1], new)}),
        "leopard": LEOPARD.encode(x["rows"]),
    }


def signatures(x):
    keys, one = (fw.ed25519.PrivateKeys.from_seeds(x[name]) for name in ("seeds", "key"))
    signed, public = keys.sign(x["rows"]), keys.public_keys()
    return {
        "signed": signed,
        "by one": one.sign(x["keys"]),
        "one message": keys.sign(x["iv"]),
        "public": public,
        "valid": fw.ed25519.verify_each(public, signed, x["rows"]),
        "first": fw.ed25519.verify_each(public[0], signed, x["rows"], rule="zip215"),
    }


def arithmetic(x):
    F = fw.GF(2**8, irreducible_poly=0x11B)
    A, B, H = F(x["keys"]), F(x["ivs"]), fw.GF(2)(x["bits"])
    C = A
    C += B
    return {
        "elementwise": (-C * B[0] - 3 * A**5).to_array(),
        "product": fw.linalg.matmul(A, B.T).to_array(),
        "stack": (A.reshape(2, 3, 16).transpose(1, 0, 2) @ B[1]).to_array(),
        "folds": (A.sum(0) * B.prod(-1, keepdims=True)).ravel().copy().to_array(),
        "multiples": A[:, 2:7].__mul__(x["exponents"]).to_array(),
        "equal": (A[0] == A) & (A != B),
        "bits": (H @ H.T + H[:, 7:] ** 0).to_array(),
    }


def checked(x):
    """These calls may raise because of their data, or must not repeat."""
    gcm, A, parity = fw.aes.AESGCM(x["key"]), fw.GF(251)(x["units"]), CODE.encode(x["rows"][:4])
    sealed = gcm.encrypt(x["iv"], x["floats"], x["keys"])
    shards = {i: x["rows"][i] for i in range(4)} | {5: parity[1]}
    return {
        "sealed": sealed,
        "opened": gcm.decrypt(x["iv"], sealed, x["keys"]),
        "batch": gcm.encrypt_batch(x["ivs"][:, :12], x["rows"], x["keys"]),
        "batch by each": fw.aes.AESGCM(x["keys"]).encrypt_batch(
            x["ivs"], x["floats"].reshape(6, 4)
        ),
        "xts": fw.aes.xts_encrypt(x["long_key"], x["rows"]),
        "quotients": (A / A[0] @ A.__pow__(x["exponents"]) + A**-1).to_array(),
        "verified": CODE.rebuild(shards, [4]),
    }


#: A CUDA graph can capture these.
CAPTURED = [modes, gcm_decryption, erasure, signatures, arithmetic]
ALL = [*CAPTURED, checked]


def put(array_of, seed):
    return {name: array_of(array) for name, array in inputs(seed).items()}


def plain(results):
    """Each result's dtype, shape and values, whatever its library."""
    arrays = {k: v.get() if hasattr(v, "get") else v for k, v in results.items()}
    arrays = {k: np.asarray(v.cpu() if hasattr(v, "cpu") else v) for k, v in arrays.items()}
    return {k: (v.dtype.name, v.shape, v.tobytes()) for k, v in arrays.items()}


def expected(program, seed):
    """From plain calls on the CPU, which other tests hold against the oracles."""
    return plain(program(inputs(seed)))
