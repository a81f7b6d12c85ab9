import json
import os
import tracemalloc
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import safetensors.numpy
import sets
from sets import KEY, SIGNER, SIGNING

from fieldwarp import DeviceError, sealed
from fieldwarp.cobblestone import _format
from fieldwarp.sealed import _frameworks
from fieldwarp.sealed._frameworks import Framework

RNG = np.random.default_rng(1)
TENSORS = {
    "odd": RNG.integers(0, 256, 70_001, np.uint8),
    "wide": RNG.random((300, 100)).astype(np.float32),
    "strided é": RNG.integers(-99, 99, (50, 40), np.int16)[::2].T,
    "mask": RNG.random(9) < 0.5,
    "empty": np.zeros((0, 3), np.float16),
    "scalar": np.array(7, np.int32),
}


def save(tensors=TENSORS, *more, **options):
    return sealed.save_file(
        tensors, "model", *more, **{"signing_key": SIGNING, "key": KEY} | options
    )


def load(**options):
    return sealed.load_file(
        "model", **{"signer": SIGNER, "key": KEY, "framework": "numpy"} | options
    )


def assert_equal(loaded, expected=TENSORS):
    assert loaded.keys() == expected.keys()
    for name, tensor in expected.items():
        np.testing.assert_array_equal(loaded[name], tensor, strict=True)


@pytest.fixture(params=["numpy cpu", "torch cpu", "jax cpu", "cupy cuda", "torch cuda", "jax cuda"])
def target(request, package):
    """Return the options for a framework and a device, and a function from tensors to NumPy."""
    name, device = request.param.split()
    if device == "cuda":
        request.getfixturevalue("gpu")
    package(name)
    read = {"torch": lambda x: x.cpu().numpy(), "cupy": lambda x: x.get()}.get(name, np.asarray)
    return {"framework": name, "device": device}, read


@pytest.mark.parametrize(
    "options",
    [{}, {"key": None, "encrypt": False, "shards": (3, 1), "overwrite": True}],
    ids=["file", "shards"],
)
def test_each_framework_loads_and_saves(target, options):
    (where, read), key = target, options.get("key", KEY)
    save(**options)
    loaded = load(key=key, **where)
    assert {tensor.__dlpack_device__()[0] for tensor in loaded.values()} == {
        1 + (where["device"] == "cuda")
    }
    assert_equal({name: read(tensor) for name, tensor in loaded.items()})
    save(loaded, device=where["device"], **options)
    assert_equal(safetensors.numpy.load(sets.unseal("model", key=key)))


def test_damage_is_repaired_where_the_tensors_go(target):
    save(shards="3+2")
    files = sorted(Path("model").iterdir())
    files[1].unlink()
    sets.flip(files[2], sets.HEADER + sets.BLOCK)
    with pytest.warns(sealed.DamageWarning, match=f"{files[2]}; missing"):
        assert_equal({name: target[1](tensor) for name, tensor in load(**target[0]).items()})


def test_the_header_and_the_tensors_are_repaired_on_a_gpu(emulated_gpu, monkeypatch):
    monkeypatch.setattr(Framework, "_has_gpu", lambda _: True)  # The emulator's arrays are NumPy's.
    save(shards="3+2")
    assert_equal(load(device="cuda"))
    sets.flip(first := min(Path("model").iterdir()), sets.HEADER)
    with pytest.warns(sealed.DamageWarning, match=f"damaged: {first}"):
        assert_equal(load(device="cuda"))


@pytest.mark.parametrize("shards", [None, "3+2"])
def test_tensors_are_sealed_on_a_gpu(emulated_gpu, shards):
    tensors = TENSORS | {"long": RNG.integers(0, 256, 500_000, np.uint8)}
    save(tensors, shards=shards, device="cuda")
    assert_equal(safetensors.numpy.load(sets.unseal("model")), tensors)


def test_tensors_of_several_libraries_and_devices_are_sealed_in_order(gpu, package):
    torch, cupy = package("torch"), package("cupy")
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        late = {"torch": torch.zeros(400, 300, device="cuda").T, "cupy": cupy.zeros(50_000)}
        torch.cuda._sleep(100_000_000)
        for tensor in late.values():
            tensor += 1
        save(TENSORS | late)
    assert_equal(load(), TENSORS | {"torch": np.ones((300, 400), "f4"), "cupy": np.ones(50_000)})


def test_a_strided_tensor_is_copied_in_pieces(monkeypatch):
    monkeypatch.setattr(_frameworks, "_PIECE", 100_000)
    tensors = {"a": RNG.random((1000, 3, 500)).T[None], "b": RNG.random(100_001)[::2]}
    tracemalloc.start()
    try:
        save(tensors)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert_equal(load(), tensors)
    assert peak < tensors["a"].nbytes / 4


def test_narrow_floats(target, package):
    torch, theirs = package("torch"), package("safetensors.torch")
    names = ["bfloat16", "float8_e4m3fn", "float8_e5m2"][
        : 1 if target[0]["framework"] == "cupy" else 3
    ]
    tensors = {name: torch.arange(-8.0, 8).reshape(4, 4).to(getattr(torch, name)) for name in names}
    save(tensors)
    loaded = load(**target[0])
    assert [str(loaded[name].dtype).removeprefix("torch.") for name in names] == names
    save(loaded)
    for name, tensor in theirs.load(sets.unseal("model")).items():
        assert (tensor.dtype, tensor.float().tolist()) == (
            tensors[name].dtype,
            tensors[name].float().tolist(),
        )


@pytest.mark.parametrize("kind", ["e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu"])
def test_every_8_bit_float_that_safetensors_has(package, kind):
    tensor = np.array([0.5, 1, 4]).astype(getattr(package("ml_dtypes"), f"float8_{kind}"))
    save({"a": tensor})
    assert_equal(load(), {"a": tensor})
    ((_, theirs),) = safetensors.deserialize(sets.unseal("model"))
    assert theirs["dtype"] == "F8_" + kind.removesuffix("fn").removesuffix("fnu").upper()
    assert theirs["data"] == tensor.tobytes()


def test_metadata_and_a_file_of_the_library_s_own():
    save({}, {"note": "x" * 100_000})
    assert (load(), sealed.load_metadata("model", signer=SIGNER, key=KEY)) == (
        {},
        {"note": "x" * 100_000},
    )
    tensors = {name: tensor.copy() for name, tensor in TENSORS.items()}
    safetensors.numpy.save_file(tensors, "plain", {"a": "b"})
    sealed.seal("plain", "model", signing_key=SIGNING, key=KEY, overwrite=True)
    assert_equal(load())
    assert sealed.load_metadata("model", signer=SIGNER, key=KEY) == {"a": "b"}


def test_some_tensors_cost_only_their_own_blocks(monkeypatch):
    tensors = {f"t{i}": np.full(50_000, i, np.uint8) for i in range(40)}
    save(tensors, shards="4+1")
    monkeypatch.setattr(os, "preadv", reads := Mock(wraps=os.preadv))
    assert_equal(load(names=["t39", "t20"]), {name: tensors[name] for name in ("t20", "t39")})
    assert 0 < sum(len(read.args[1][0]) for read in reads.call_args_list) <= 9 * sets.BLOCK
    assert_equal(load(names="t7"), {"t7": tensors["t7"]})
    with pytest.raises(KeyError, match="no tensor 'other'"):
        load(names=["other"])


def test_scattered_tensors_are_decrypted_through_the_same_memory():
    tensors = {f"t{i:03}": np.full(100_000, i, np.uint8) for i in range(200)}
    save(tensors, shards="4+1")
    wanted = {name: tensors[name] for name in [*tensors][::2]}
    tracemalloc.start()
    try:
        loaded = load(names=wanted, device="cpu")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert_equal(loaded, wanted)
    assert 10_000_000 < peak < 14_000_000


def test_a_load_derives_its_key_once_and_reads_each_block_once(monkeypatch):
    save(shards="3+1")
    stripes = sealed.check("model", signer=SIGNER).stripes
    monkeypatch.setattr(os, "preadv", reads := Mock(wraps=os.preadv))
    monkeypatch.setattr(_format, "HKDFExpand", derivations := Mock(wraps=_format.HKDFExpand))
    assert_equal(load())
    assert (derivations.call_count, reads.call_count) == (1, 3 * stripes)


@pytest.mark.parametrize(
    "header",
    [
        None,
        [],
        {"a": {"dtype": "F32", "shape": [2**40], "data_offsets": [0, 2**42]}},
        {"a": {"dtype": "F32", "shape": [3], "data_offsets": [0, 8]}},
        {"a": {"dtype": "F32", "shape": [-1, -2], "data_offsets": [0, 8]}},
        {"a": {"dtype": "F32", "shape": ["a", 10**9], "data_offsets": [0, 8]}},
        {"a": {"dtype": "F4", "shape": [16], "data_offsets": [0, 8]}},
        {"a": {"dtype": "U8", "shape": [8]}},
    ],
)
def test_what_is_sealed_must_be_safetensors(header):
    text = json.dumps(header).encode()
    size = len(text) if header is not None else 2**60
    sets.seal(size.to_bytes(8, "little") + text + bytes(8), "model")
    with pytest.raises(ValueError, match=r"not a (valid )?safetensors file"):
        load()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: save({"a": [1]}), TypeError, "the tensor 'a' must be"),
        (lambda: save({"a": np.zeros(1, ">f4")}), TypeError, "dtype >f4, which cannot be saved"),
        (lambda: save([np.zeros(1)]), TypeError, "must be a dict"),
        (lambda: save({}, {"a": 1}), TypeError, "must be str"),
        (lambda: save({"__metadata__": np.zeros(1)}), ValueError, "no tensor can be called"),
        (lambda: save(shards="10-4"), ValueError, r"such as 10\+4"),
        (lambda: save(shards=""), ValueError, "such as 10"),
        (lambda: save(shards=(200, 100)), ValueError, "at most 256 shards"),
        (lambda: save(signing_key=sets.SEED), TypeError, "PrivateKeys or a path"),
        (lambda: load(framework="tf"), ValueError, "unknown framework"),
        (lambda: load(framework="numpy", device="cuda"), DeviceError, None),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
    assert not [*Path().iterdir()]


def test_jax_is_not_given_what_it_would_shorten(package):
    package("jax")
    save({"a": np.array([2**40])})
    with pytest.raises(TypeError, match="set jax_enable_x64"):
        load(framework="jax", device="cpu")
