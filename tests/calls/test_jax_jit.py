"""The operators under `jax.jit`."""

import gc
from array import array as Array
from functools import partial

import numpy as np
import programs
import pytest

import fieldwarp as fw

KEY, COUNTER = b"a key that no graph may ever hol", bytes(range(16))


@pytest.fixture
def jax(package):
    return package("jax")


@pytest.fixture(params=["cpu", "cuda"])
def put(request, jax, missing):
    if (
        request.param == "cuda"
        and request.getfixturevalue("gpu")
        and jax.default_backend() != "gpu"
    ):
        missing("gpu", "this JAX has no CUDA")
    return partial(jax.device_put, device=jax.devices(request.param)[0])


@pytest.mark.parametrize("program", programs.ALL)
def test_a_program_gives_the_plain_bytes_for_every_key(jax, put, program):
    compiled = jax.jit(program)
    for seed in 1, 2:
        results = compiled(x := programs.put(put, seed))
        assert programs.plain(results) == programs.expected(program, seed)
        assert {each.device for each in results.values()} == {x["key"].device}


def test_what_is_not_traced_is_no_constant_and_stays_alive(jax, put):
    def program(key, x):
        array, keys = concrete[key], fw.ed25519.PrivateKeys.from_seeds(key)
        return {
            "bytes": fw.aes.ctr(key, COUNTER, x["rows"], offset=2**70),
            "array": fw.aes.ecb_encrypt(array, x["rows"]),
            "gcm": fw.aes.AESGCM([key] * 6).encrypt_batch(x["ivs"], x["rows"], b"header"),
            "signed": (signed := keys.sign(x["rows"])),
            "valid": fw.ed25519.verify_each(keys.public_keys(), signed, x["rows"]),
            "product": (A @ A.field(x["rows"])).to_array(),
        }

    x, concrete = programs.put(put, 0), {k: put(np.array([*k], np.uint8)) for k in (KEY, KEY[::-1])}
    A, texts = fw.GF(256)(x["keys"].T), []
    for key in concrete:
        lowered = jax.jit(partial(program, key)).lower(x)
        gc.collect()
        assert programs.plain(lowered.compile()(x)) == programs.plain(program(key, x))
        texts.append(lowered.as_text())
    assert texts[0] == texts[1]


@pytest.mark.parametrize("buffer", [bytearray, partial(Array, "B"), np.uint8])
def test_a_call_keeps_the_values_that_it_was_given(jax, buffer):
    def program(rows):
        key, counter, results = buffer([*KEY]), buffer([*COUNTER]), {}
        A, exponents = fw.GF(256).ones(rows.shape), np.array([2])
        for step in range(2):
            counter[0], A[0, 0], exponents[0] = step, step, step + 2
            results[f"ctr {step}"] = fw.aes.ctr(key, counter, rows)
            results[f"gcm {step}"] = fw.aes.AESGCM(rows[0]).encrypt_batch(rows, rows, [counter] * 6)
            results[f"field {step}"] = (A.field(rows) ** exponents * A).to_array()
        memoryview(key)[:] = bytes(len(key))
        return results

    rows = programs.inputs(0)["keys"]
    results = jax.jit(program)(jax.device_put(rows, jax.devices("cpu")[0]))
    assert programs.plain(results) == programs.plain(program(rows))


def test_loops_maps_and_gradients(jax, put):
    x, digests = programs.put(put, 0), fw.blake3.digests
    mapped = jax.vmap(fw.aes.ctr, (None, 0, 0))(x["key"], x["ivs"], x["rows"])
    rows = zip(x["ivs"], x["rows"], strict=True)
    assert mapped.tolist() == [fw.aes.ctr(x["key"], *each).tolist() for each in rows]
    chained = jax.lax.fori_loop(0, 2, lambda _, y: digests(y), x["seeds"])
    assert chained.tolist() == digests(digests(x["seeds"])).tolist()
    gradient = jax.grad(lambda w: (w * digests(w)[:, :8]).sum())(x["floats"])
    assert gradient.tolist() == digests(x["floats"])[:, :8].tolist()
    halves = x["floats"].astype("bfloat16")
    assert jax.jit(digests)(halves).tolist() == digests(halves.view(np.uint16)).tolist()
    assert jax.jit(digests)(x["rows"][:0]).shape == (0, 32)


def test_a_nonce_must_come_from_the_arguments(jax):
    gcm, x = fw.aes.AESGCM(KEY), programs.put(jax.numpy.asarray, 0)
    for call in (
        lambda rows: gcm.encrypt(COUNTER, rows),
        lambda rows: gcm.encrypt(x["iv"], rows),
        lambda rows: gcm.encrypt(jax.numpy.arange(12, dtype=np.uint8), rows),
        lambda rows: gcm.encrypt_batch(x["ivs"], rows),
        lambda rows: gcm.encrypt_batch(x["ivs"][:, :12], rows),
        lambda rows: jax.vmap(gcm.encrypt)(x["ivs"], rows),
        lambda rows: fw.aes.AESGCM(rows[0, :16]).encrypt(COUNTER, rows),
    ):
        with pytest.raises(RuntimeError, match="every replay would have the same nonce"):
            jax.jit(call)(x["rows"])
    mapped = jax.jit(jax.vmap(gcm.encrypt))(x["ivs"], x["rows"])
    assert mapped.tolist() == gcm.encrypt_batch(x["ivs"], x["rows"]).tolist()


def test_a_wrong_tag_raises_even_if_the_result_is_not_used(jax, put):
    def only_checks(x):
        fw.aes.AESGCM(KEY).decrypt(x["iv"], x["rows"])
        return x["iv"] + 1

    with pytest.raises(Exception, match="InvalidTag: the tag is wrong"):
        jax.jit(only_checks)(programs.put(put, 0)).block_until_ready()
    jax._src.dispatch.runtime_tokens.clear()  # JAX would report the error again at exit.


@pytest.mark.parametrize(
    ("call", "error", "why"),
    [
        (lambda x: fw.GF(256)(x).row_reduce(), TypeError, "has no operator for this call"),
        (lambda x: fw.x25519.public_keys(x), TypeError, "has no operator for this call"),
        (lambda x: fw.blake3.digests(fw.Ragged(x[0], [0, 3])), TypeError, "only as one array"),
        (lambda x: fw.blake3.digests(x, out=x), TypeError, "takes no out"),
        (lambda x: fw.GF(256)(x)[6], IndexError, "out of bounds"),
        (lambda x: fw.GF(256)(x.astype("bfloat16")), TypeError, "are integers"),
        (lambda x: fw.GF(256)(x.astype("float8_e5m2")), TypeError, "are integers"),
        (lambda x: fw.GF(256)(x) ** x.astype("bfloat16"), TypeError, "are integers"),
        (lambda x: fw.GF(256)(x) * x.astype("float8_e5m2"), TypeError, "are integers"),
        (lambda x: fw.blake3.digests(x.astype("int4")), TypeError, "no whole bytes"),
        (lambda x: fw.ed25519.PrivateKeys.from_seeds(x[:2].ravel())[0], TypeError, "no operator"),
        (lambda x: fw.GF(2**61 - 1)(x), ValueError, "jax_enable_x64"),
    ],
)
def test_other_calls_say_why(jax, call, error, why):
    with pytest.raises(error, match=why):
        jax.jit(call)(programs.inputs(0)["keys"])
