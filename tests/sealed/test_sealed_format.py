import io
import random
import tracemalloc
from pathlib import Path

import pytest
import sets
from blake3 import blake3
from sets import BLOCK, KEY, PLAIN, SIGNER, UNIT

from fieldwarp import sealed
from fieldwarp.aes import InvalidTag
from fieldwarp.sealed import _format

STORED = Path(__file__).parents[1] / "stored" / "sealed-v1"


@pytest.mark.parametrize("key", [None, KEY], ids=["signed", "encrypted"])
def test_sizes_around_each_boundary(device, key):
    stripe = 3 * (2 * 16384 if key else BLOCK)
    for size in (0, 1, 16384, UNIT, stripe - 1, stripe, stripe + 1, 3 * stripe + 50_000):
        files = sets.seal(PLAIN[:size], key=key, shards=(3, 2), overwrite=True, device=device)
        assert len(files) == 5
        assert sets.read_by_the_specification(files[2:], key) == PLAIN[:size]
        assert sets.unseal(key=key, device=device) == PLAIN[:size]
        assert sealed.check("set", signer=SIGNER, device=device).state == "whole"


@pytest.mark.parametrize("shards", ["1+0", "1+2", "10+4", "40+216"])
def test_codes_with_blocks_of_their_real_size(monkeypatch, tmp_path, shards):
    monkeypatch.undo()
    k = int(shards.split("+")[0])
    data = (PLAIN * 7)[: 4_500_000 if k == 1 else 700_001]
    files = sets.seal(data, tmp_path / "set", shards=shards)
    assert sets.read_by_the_specification(files[-k:], KEY) == data
    assert sets.unseal(tmp_path / "set") == data


@pytest.mark.parametrize(
    ("shards", "most"), [("1+0", 256), ("12+4", 256), ("13+4", 240), ("1+255", 16)]
)
def test_every_block_size_of_the_specification_is_read_and_no_other(
    monkeypatch, tmp_path, shards, most
):
    monkeypatch.undo()
    files = sets.seal(b"text", tmp_path / "set", shards=shards)
    assert sets.split_ending(files[0].read_bytes())[1][22:26] == (most * UNIT).to_bytes(4, "little")

    def with_blocks_of(size):
        field = size.to_bytes(4, "little")
        for file in files:
            sets.signed_again(file, lambda manifest: manifest[:22] + field + manifest[26:])
        return sets.unseal(files)

    assert with_blocks_of(UNIT) == with_blocks_of(most * UNIT) == b"text"
    for size in (0, UNIT + 1, (most + 1) * UNIT):
        with pytest.raises(ValueError, match="signed, but malformed"):
            with_blocks_of(size)


@pytest.mark.filterwarnings("ignore::fieldwarp.sealed.DamageWarning")
def test_a_stored_set_opens(monkeypatch):
    monkeypatch.undo()
    files = sorted(STORED.iterdir())
    assert sets.read_by_the_specification(files[1:], KEY) == sets.unseal(files[1:])
    assert sealed.check(STORED, signer=SIGNER).state == "whole"
    tensors = sealed.load_file(STORED, signer=SIGNER, key=KEY, framework="numpy")
    assert {name: each.tolist() for name, each in tensors.items()} == {"counts": [*range(5000)]}


def test_a_stored_file_that_is_only_signed_opens(monkeypatch):
    monkeypatch.undo()
    file = STORED.with_name("signed-v1.sealed")
    assert sets.unseal(file, key=None) == sets.read_by_the_specification([file], None) == b"signed"


def test_a_stored_folder_with_tied_tensors_opens(monkeypatch, tmp_path):
    monkeypatch.undo()
    file, keys = STORED.with_name("folder-v1.sealed"), {"signer": SIGNER, "key": KEY}
    sealed.unseal(file, copy := tmp_path / "copy", **keys)
    assert ((copy / "é/notes.txt").read_bytes(), (copy / "empty").is_dir()) == (b"notes", True)
    tensors = sealed.load_file(file, framework="numpy", **keys)
    assert {name: x.tolist() for name, x in tensors.items()} == {"a": [0, 1, 2], "b": [0, 1, 2]}


def test_the_key_may_be_a_file():
    Path("key").write_text(KEY.hex())
    assert sets.read_by_the_specification(sets.seal(b"text", key="key")[:10], KEY) == b"text"
    assert sets.unseal(key=Path("key")) == b"text"


def test_a_later_version_is_refused():
    (file,) = sets.seal(b"text", shards="1+0")
    sets.signed_again(file, lambda manifest: b"\2" + manifest[1:])
    with pytest.raises(ValueError, match="format version 2, and this fieldwarp reads up to 1"):
        sets.unseal()
    file.write_bytes(b"\x89fwseal\n\3\0 and then anything at all")
    with pytest.raises(ValueError, match="format version 3"):
        sealed.check("set", signer=SIGNER)


def test_a_signer_cannot_make_shards_give_different_files():
    files = sets.seal(PLAIN[:20_000], key=None, shards="2+1")
    sets.flip(files[2], sets.HEADER)
    digest = blake3(files[2].read_bytes()[sets.HEADER :][:UNIT]).digest()
    for file in files:
        sets.signed_again(file, lambda manifest: manifest[:-32] + digest)
    with pytest.raises(sealed.Lost, match="do not agree with each other"):
        sets.unseal(files[1:], key=None)


@pytest.mark.filterwarnings("ignore::fieldwarp.sealed.DamageWarning")
def test_fuzzed_frames_and_signed_manifests_give_errors_in_little_memory():
    (file,), chooser = sets.seal(PLAIN[:40_000], shards="1+0"), random.Random(6)
    original, outcomes = file.read_bytes(), set()

    def spoiled(data, places):
        for at in chooser.sample(places, chooser.randint(1, 3)):
            data[at] = chooser.choice([0, 1, 255, chooser.randrange(256)])
        return data[: chooser.choice([None] * 5 + [chooser.randrange(len(data))])]

    tracemalloc.start()
    for turn in range(400):
        frame = [*range(32), *range(-16, 0), *range(-250, 0, 9)]
        file.write_bytes(original if turn % 2 else spoiled(bytearray(original), frame))
        if turn % 2:
            sets.signed_again(file, lambda manifest: spoiled(manifest, range(50)))
        try:
            outcomes.add(sets.unseal() == PLAIN[:40_000])
        except (ValueError, InvalidTag):
            outcomes.add("refused")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert outcomes == {True, "refused"}
    assert peak < 16 << 20


def test_a_file_past_the_limit_is_refused_before_any_work(monkeypatch):
    monkeypatch.setattr(_format, "LONGEST_MANIFEST", 99 + 3 * 64)
    Path("large").write_bytes(PLAIN)
    for source in ("large", io.BytesIO(PLAIN)):
        with pytest.raises(ValueError, match=r"1\+1 shards holds less than 98,304 bytes"):
            sealed.seal(source, "set", signing_key=sets.SIGNING, encrypt=False, shards="1+1")
        assert [*Path().iterdir()] == [Path("large")]
