import json
import os
import subprocess
import sys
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


def test_packed_floats_refuse_only_what_cannot_be_held(package):
    torch = package("torch")
    fields = {"a": ("F4", [3, 4], 6), "b": ("F6_E2M3", [4], 3), "c": ("F6_E3M2", [2, 4], 6)}
    fields |= {"odd": ("F4", [2, 3], 3), "plain": ("U8", [2], 2)}
    header, end = {}, 0
    for name, (dtype, shape, size) in fields.items():
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [end, end := end + size]}
    text = json.dumps(header).encode()
    sets.seal(file := len(text).to_bytes(8, "little") + text + bytes(range(end)), "model")
    assert len(safetensors.deserialize(file)) == len(fields)
    assert load(names="plain")["plain"].tolist() == [18, 19]
    with pytest.raises(TypeError, match="'a' is F4, which numpy cannot hold"):
        load()
    with sealed.safe_open("model", "torch", "cpu", signer=SIGNER, key=KEY) as f:
        assert f.get_tensor("a").view(torch.uint8).tolist() == [[0, 1], [2, 3], [4, 5]]
        assert f.get_slice("a")[1:, 2:].view(torch.uint8).tolist() == [[3], [5]]
        for index in np.s_[:, 1:3], np.s_[:, ::2]:
            with pytest.raises(IndexError, match="F4 is packed"):
                f.get_slice("a")[index]
        for name in "b", "c", "odd":
            with pytest.raises(TypeError, match=f"'{name}' is {fields[name][0]}, which torch"):
                f.get_tensor(name)


def test_pytorch_s_pairs_and_lazy_views_are_saved_with_their_values(package):
    torch, theirs = package("torch"), package("safetensors.torch")
    pairs, z = torch.arange(12, dtype=torch.uint8).reshape(3, 4), torch.tensor([1 + 2j, 3 - 4j])
    packed = pairs.view(torch.float4_e2m1fn_x2)
    save({"pairs": packed, "turned": packed.T, "conjugate": z.conj(), "negated": z.conj().imag})
    Path("plain").write_bytes(sets.unseal("model"))
    for loaded in theirs.load_file("plain"), load(framework="torch", device="cpu"):
        assert loaded["pairs"].dtype == packed.dtype
        assert torch.equal(loaded["pairs"].view(torch.uint8), pairs)
        assert torch.equal(loaded["turned"].view(torch.uint8), pairs.T)
        assert loaded["conjugate"].tolist() == [1 - 2j, 3 + 4j]
        assert loaded["negated"].tolist() == [-2, 4]


def test_big_endian_arrays_are_saved_with_their_values(monkeypatch):
    monkeypatch.setattr(_frameworks, "_PIECE", 1000)
    tensors = TENSORS | {"complex": np.array([1 + 2j], np.complex64)}
    swapped = {name: x.astype(x.dtype.newbyteorder(">")) for name, x in tensors.items()}
    view = swapped["wide"].view("<f4")  # It has the same memory, and is not tied.
    save(swapped | {"view": view})
    assert_equal(safetensors.numpy.load(sets.unseal("model")), tensors | {"view": view})


SHARDED = """
import jax, numpy as np, fieldwarp as fw, pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec

mesh, values = Mesh(jax.devices("cpu"), ["x"]), np.arange(64, dtype=np.uint8).reshape(4, 16)
layouts = {"rows": ["x"], "columns": [None, "x"], "replicated": []}
put = lambda axes: jax.device_put(values, NamedSharding(mesh, PartitionSpec(*axes)))
arrays = {name: put(axes) for name, axes in layouts.items()}
keys = fw.ed25519.PrivateKeys.generate(1)
fw.sealed.save_file(arrays, "model", signing_key=keys, encrypt=False)
loaded = fw.sealed.load_file("model", signer=keys.public_keys(), framework="numpy")
for name, array in arrays.items():
    assert loaded[name].tolist() == values.tolist()
    for call in fw.GF(256), fw.blake3.digests:
        with pytest.raises(ValueError, match="on 2 devices; bring it to one with jax.device_put"):
            call(array)
    assert fw.GF(256)(jax.device_put(array, jax.devices()[0])).tolist() == values.tolist()
"""


def test_jax_arrays_on_several_devices(package):
    package("jax")
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    subprocess.run([sys.executable, "-c", SHARDED], env=environment, check=True)


def test_too_much_for_the_layout_is_refused_before_anything_is_written():
    with pytest.raises(ValueError, match=r"a set of 2\+1 shards holds less than"):
        save({"a": np.broadcast_to(np.uint8(1), (1 << 45,))}, shards="2+1")
    assert not [*Path().iterdir()]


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
        {"a": {"dtype": "F2", "shape": [32], "data_offsets": [0, 8]}},
        {"a": {"dtype": "F4", "shape": [17], "data_offsets": [0, 8]}},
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
        (lambda: save({"a": np.zeros(1, "c16")}), TypeError, "complex128, which cannot be saved"),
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
