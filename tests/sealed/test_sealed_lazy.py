"""`safe_open`, the weights of a folder, and tied tensors."""

import json
import multiprocessing
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import sets
from sets import BLOCK, KEY, SIGNER, SIGNING

from fieldwarp import sealed
from fieldwarp._files.ranges import Reads
from fieldwarp.sealed import _reading, _slices
from fieldwarp.sealed._frameworks import Framework

RNG = np.random.default_rng(2)
SIZES = [3, 20_000, 0, 70_000, 5, 9_000, 33_000, 100, 130_000, 1, 16_384, 50_000, 7, 41_000]
TENSORS = {f"layer.{i}": RNG.integers(0, 256, size, np.uint8) for i, size in enumerate(SIZES)}
READING = {"signer": SIGNER, "key": KEY, "framework": "numpy"}


def save(tensors=TENSORS, *more, **options):
    sealed.save_file(tensors, "set", *more, **{"signing_key": SIGNING, "key": KEY} | options)


def seal_folder(files):
    contents = {k: safetensors.numpy.save(v) if type(v) is dict else v for k, v in files.items()}
    sealed.seal(sets.make_folder(contents), "set", signing_key=SIGNING, key=KEY)


def opened(**options):
    return sealed.safe_open("set", **READING | options)


def assert_equal(loaded, expected=TENSORS):
    assert loaded.keys() == expected.keys()
    for name, tensor in expected.items():
        np.testing.assert_array_equal(loaded[name], tensor, strict=True)


@pytest.fixture
def reads(monkeypatch):
    """Counts how often each block is read."""
    counts, start = Counter(), Reads.start

    def counting(self, ranges, longest):
        counts.update((path, offset) for path, offset, *_ in ranges if path)
        return start(self, ranges, longest)

    monkeypatch.setattr(Reads, "start", counting)
    return counts


@pytest.fixture
def where(device, monkeypatch, request):
    """The options for a device, and a function from its tensors to NumPy's."""
    if request.node.callspec.params["device"] == "cuda":
        return {"framework": "cupy", "device": device}, lambda tensor: tensor.get()
    monkeypatch.setattr(Framework, "_has_gpu", lambda _: True)  # The emulator's arrays are NumPy's.
    return {"device": device}, np.asarray


def test_it_answers_as_safetensors_does():
    tensors = {"b": np.arange(6.0).reshape(2, 3), "a": np.array(7, np.int8)}
    save(tensors, {"epoch": "3"})
    sealed.unseal("set", "plain", signer=SIGNER, key=KEY)
    with opened() as ours, safetensors.safe_open("plain", "numpy") as theirs:
        for ask in [
            lambda f: (f.keys(), f.offset_keys(), f.metadata()),
            lambda f: (f.get_slice("b").get_shape(), f.get_slice("b").get_dtype()),
            lambda f: {name: tensor.tolist() for name, tensor in f.get_tensors().items()},
            lambda f: (f.get_tensor("a").tolist(), f.get_slice("b")[:, 1:3].tolist()),
        ]:
            assert ask(ours) == ask(theirs)
        with pytest.raises(KeyError, match="no tensor 'c'"):
            ours.get_slice("c")
    with pytest.raises(ValueError, match="have been closed"):
        ours.get_tensor("a")
    assert opened().get_slice("b")[1].tolist() == [3, 4, 5]


@pytest.mark.parametrize("order", ["keys", "offset_keys", "shuffled"])
def test_each_block_is_read_once_in_any_order(where, reads, order):
    save(shards="3+1")
    with opened(**where[0]) as f:
        names = random.Random(0).sample(f.keys(), len(SIZES))
        names = names if order == "shuffled" else getattr(f, order)()
        assert_equal({name: where[1](f.get_tensor(name)) for name in names})
    assert {*reads.values()} == {1}


def test_only_the_blocks_of_what_is_asked_for_are_read(where, reads):
    rows = RNG.integers(0, 256, (320, 5000), np.uint8)
    save(TENSORS | {"rows": rows, "planes": rows.reshape(4, 80, 5000).copy()})
    with opened(**where[0]) as f:
        assert len(reads) == 1
        for read, expected, spans in [
            (lambda: f.get_tensor("layer.8"), TENSORS["layer.8"], 1),
            (lambda: f.get_slice("rows")[120:160], rows[120:160], 1),
            (lambda: f.get_slice("planes")[:, 7:9], rows.reshape(4, 80, -1)[:, 7:9], 4),
        ]:
            reads.clear()
            np.testing.assert_array_equal(where[1](read()), expected)
            assert reads.total() * BLOCK <= expected.nbytes + 2 * spans * BLOCK


def test_a_gpu_reads_ahead_of_a_walk_by_at_most_twice_its_length(emulated_gpu, monkeypatch, reads):
    monkeypatch.setattr(Framework, "_has_gpu", lambda _: True)
    tensors = {f"t{i:02}": np.full(32_768, i, np.uint8) for i in range(30)}
    save(tensors)
    sets.flip(Path("set"), 10 * BLOCK + 100)
    with pytest.warns(sealed.DamageWarning), opened(device="cuda") as f:  # noqa: PT031
        for count, name in enumerate(f.keys()[:9], 1):
            assert_equal({name: f.get_tensor(name)}, {name: tensors[name]})
            assert len(reads) == count + 1 if count < 4 else count + 1 < len(reads) <= 3 * count + 1
        with pytest.raises(sealed.Lost):
            f.get_tensor("t09")
        assert f.get_tensor("t12")[0] == 12


def test_random_indices_give_what_numpy_gives(where, monkeypatch, request):
    monkeypatch.setattr(_slices, "_BATCH", 9000)
    chooser, tensor = random.Random(3), RNG.integers(0, 2**15, (3, 41, 20, 25), np.int16)
    save({"x": tensor})

    def item(length):
        bound = lambda: chooser.choice([None, chooser.randrange(-length, length + 2)])  # noqa: E731
        step = chooser.choice([None, None, 2, 40])
        return chooser.choice([chooser.randrange(-length, length), slice(bound(), bound(), step)])

    with opened(**where[0]) as f:
        for _ in range(15 if "emulated" in request.node.name else 200):
            index = [*map(item, tensor.shape)]
            cut = sorted(chooser.choices(range(5), k=2))
            index[slice(*cut)] = [..., None][: chooser.randint(1, 2)]
            got = where[1](f.get_slice("x")[*index])
            np.testing.assert_array_equal(got, tensor[*index], strict=True)


@pytest.mark.parametrize(
    ("index", "error"),
    [(3, IndexError), ((0, 0), IndexError), ([0], TypeError), (slice(None, None, -1), ValueError)],
)
def test_bad_indices(index, error):
    save()
    with pytest.raises(error):
        opened().get_slice("layer.0")[index]


@pytest.mark.filterwarnings("ignore::fieldwarp.sealed.DamageWarning")
@pytest.mark.parametrize("key", [KEY, None], ids=["encrypted", "signed"])
def test_a_reader_is_right_whatever_it_was_told_to_expect(monkeypatch, key):
    monkeypatch.setattr(_reading, "_MOST_KEPT", 3 * BLOCK)
    files, chooser, size = sets.seal(key=key, shards="3+2"), random.Random(4), len(sets.PLAIN)
    files[1].unlink()
    sets.flip(files[0], sets.HEADER + 2 * BLOCK)

    def span():
        start = chooser.randrange(size)
        return start, min(start + chooser.choice([0, 9, 20_000, 300_000]), size)

    with _reading.Reader(sealed._finding.find("set", SIGNER, None), key, keeps=True) as reader:
        for _ in range(60):
            spans = [span() for _ in range(4)]
            reader.expect(spans)
            for start, stop in chooser.choice([spans, spans[2:], spans[::-1], [span()]]):
                assert reader.read(start, stop) == sets.PLAIN[start:stop]
            assert len(reader._kept) <= 3
            if chooser.random() < 0.3:
                reader.forget()


def test_threads_and_forked_children_share_it():
    save()
    with opened() as f, ThreadPoolExecutor(4) as pool:
        assert_equal(dict(zip(TENSORS, pool.map(f.get_tensor, TENSORS), strict=True)))
        check = lambda: assert_equal({name: f.get_tensor(name) for name in TENSORS})  # noqa: E731
        child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
        child.start()
        child.join(60)
    assert child.exitcode == 0


def test_all_the_weights_of_a_folder(where, reads):
    names = [*TENSORS]
    parts = {f"{n}/m.safetensors": {name: TENSORS[name] for name in names[n::3]} for n in range(3)}
    seal_folder(parts | {"config.json": b"{}", "big.bin": sets.PLAIN * 2})
    loaded = sealed.load_file("set", **READING | where[0])
    assert_equal({name: where[1](tensor) for name, tensor in loaded.items()})
    assert {*reads.values()} == {1}
    assert len(reads) * BLOCK < sum(SIZES) + 2 * BLOCK


def test_an_index_or_the_caller_chooses_among_files():
    one, other = {"x": np.arange(3)}, {"x": np.arange(4)}
    files = {"a.safetensors": one, "old/b[1].safetensors": other}
    seal_folder(files)
    with pytest.raises(ValueError, match=r"a\.safetensors and old/b.* both have a tensor 'x'"):
        opened()
    for choice in "old/*", ["old/b[1].safetensors"]:
        assert_equal(sealed.load_file("set", files=choice, **READING), other)
    with pytest.raises(ValueError, match=r"no safetensors file new/\*, only a\.safe"):
        opened(files="new/*")
    Path("set").unlink()
    index = json.dumps({"weight_map": {"x": "a.safetensors"}}).encode()
    seal_folder({"model.safetensors.index.json": index})
    assert_equal(sealed.load_file("set", **READING), one)


def test_tied_tensors_are_stored_once_and_load_by_every_name(library):
    square = RNG.random((200, 200), np.float32)
    first = library.make(square)
    tensors = {"embed": first, "head": first, "transposed": first.T, "twin": library.make(square)}
    save(tensors, {"epoch": "3"})
    assert sealed.check("set", signer=SIGNER).size // square.nbytes == 3
    loaded = sealed.load_file("set", **READING)
    assert_equal(loaded, dict.fromkeys(tensors, square) | {"transposed": square.T})
    assert loaded["head"] is loaded["embed"]
    assert_equal(sealed.load_file("set", names="head", **READING), {"head": square})
    with opened() as f:
        assert (f.keys(), f.metadata()) == (sorted(tensors), {"epoch": "3"})
        assert (f.get_slice("head")[5:7] == square[5:7]).all()
    assert len(safetensors.numpy.load(sets.unseal())) == 3


def test_the_tied_weights_of_a_module(package):
    torch = package("torch")
    module = torch.nn.Sequential(torch.nn.Embedding(300, 50), torch.nn.Linear(50, 300, bias=False))
    module[1].weight = module[0].weight
    conjugates = {"z": (z := torch.ones(2) * 1j), "conjugate": z.conj()}
    save(module.state_dict() | conjugates)
    assert sealed.check("set", signer=SIGNER).size < 61_000
    loaded = sealed.load_file("set", signer=SIGNER, key=KEY, device="cpu")
    assert [loaded.pop(name).tolist() for name in conjugates] == [[1j, 1j], [-1j, -1j]]
    module.load_state_dict(loaded)
