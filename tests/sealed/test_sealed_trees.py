"""Whole folders as the content of a set."""

import io
import json
import os
import stat
import subprocess
import tarfile
from pathlib import Path

import pytest
import sets
from sets import KEY, PLAIN, SIGNER, SIGNING, make_folder, tree

from fieldwarp import sealed
from fieldwarp.sealed import _folders, _sources, _writing
from fieldwarp.sealed._destination import Destination

FILES = {
    "config.json": b"{}",
    "empty": b"",
    "record": PLAIN[:512],
    "deep/er/weights.bin": PLAIN[:150_001],
    "deep/nothing": None,
    "é $(x)\n[*]\\.txt": b"odd",
    os.fsdecode(b"latin \xe9"): b"not UTF-8",
    "long" * 50 + "/" + "name" * 50: b"long",
}


def seal(source="model", path="set", **options):
    return sealed.seal(source, path, **{"signing_key": SIGNING, "key": KEY} | options)


def unseal(target="copy", path="set", **options):
    sealed.unseal(path, target, **{"signer": SIGNER, "key": KEY} | options)


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def test_a_folder_comes_back_from_damaged_shards(device):
    make_folder(FILES)
    seal(shards="3+2", device=device)
    min(Path("set").iterdir()).unlink()
    with pytest.warns(sealed.DamageWarning):
        unseal(device=device)
    assert tree("copy") == tree("model")
    assert sets.names() == ["copy", "model", "set"]


def test_the_content_is_an_archive_that_tar_reads(program, monkeypatch):
    monkeypatch.setattr(_folders, "_LONGEST_COMMENT", 300)
    make_folder(FILES)
    seal(encrypt=False, key=None)
    archive = sets.read_by_the_specification([Path("set")], None)
    assert archive == sets.unseal(key=None)
    Path("theirs").mkdir()
    subprocess.run([program("tar"), "-xC", "theirs"], input=archive, check=True)
    unseal(key=None)
    assert tree("theirs") == tree("copy") == tree("model")


def test_a_sealed_tar_file_comes_back_as_a_file_even_if_it_is_ours():
    make_folder(FILES)
    seal()
    Path("model.tar").write_bytes(archive := sets.unseal())
    seal("model.tar", "again")
    unseal(path="again")
    assert Path("copy").read_bytes() == archive
    sealed.reseal("again", "third", signer=SIGNER, signing_key=SIGNING, key=KEY)
    unseal("other", "third")
    assert Path("other").read_bytes() == archive


def test_links_to_files_are_followed_as_in_the_hugging_face_cache():
    make_folder({"blobs/1a": b"weights", "snapshots/main": None}, "cache")
    Path("cache/snapshots/main/model.bin").symlink_to("../../blobs/1a")
    Path("latest").symlink_to("cache/snapshots/main")
    seal("latest")
    unseal()
    assert tree("copy") == {"model.bin": b"weights"}
    assert not Path("copy/model.bin").is_symlink()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.symlink_to(".."), "link to a folder"),
        (lambda path: path.symlink_to("absent"), "link to no regular file"),
        (os.mkfifo, "neither a file nor a folder"),
        (lambda path: path.write_text(KEY.hex()), "a key that seals the folder lies in it"),
        (SIGNING.save, "a key that seals the folder lies in it"),
    ],
)
def test_what_a_folder_must_not_hold(make, message):
    make(make_folder(FILES) / "deep/x")
    with pytest.raises(ValueError, match=f"model/deep/x: .*{message}"):
        seal(shards="2+1")
    assert sets.names() == ["model"]


def test_other_refusals_of_a_folder(monkeypatch):
    make_folder(FILES), make_folder({"nothing": None}, "hollow")
    seal()
    with pytest.raises(ValueError, match="the output lies in the folder"):
        seal(path=["set2", "model/deep/set"])
    with pytest.raises(ValueError, match="the input is empty"):
        seal("hollow", overwrite=True)
    monkeypatch.setattr(_folders, "MOST_NODES", 5)
    with pytest.raises(ValueError, match="at most 5 files"):
        seal(path="set2")


@pytest.mark.parametrize("content", [b"{", b"{ }"])
def test_a_file_that_changes_meanwhile_is_refused(monkeypatch, content):
    make_folder(FILES)
    index_of = _folders.index_of
    change = Path("model/config.json").write_bytes
    monkeypatch.setattr(_folders, "index_of", lambda nodes: change(content) and index_of(nodes))
    with pytest.raises(ValueError, match=r"config\.json: the file changed its size"):
        seal()
    assert not Path("set").exists()


@pytest.mark.parametrize(
    "entries",
    [
        [["../out", 1]],
        [["/out", 1]],
        [["a", None], ["a/../../out", 1]],
        [["a", None], ["a/..", None]],
        [["a", 1], ["a/b", 1]],
        [["a", 1], ["a", 1]],
        [["./a", 1]],
        [["a\0", 1]],
        [["", 1]],
        [[".", None]],
        [[3, 1]],
        [["a", -1]],
        [["a", 10**9]],
        [["a", 1.0]],
    ],
)
def test_no_signed_name_leads_out_of_the_folder(entries):
    rows = [[name, size, 0o644, 512 * n] for n, (name, size) in enumerate([[".", None], *entries])]
    index = tarfile.TarInfo.create_pax_global_header({"comment": json.dumps(rows)})

    def stream_for(set_id):
        return io.BytesIO(_folders.mark_for(set_id, len(index)) + index + bytes(4096))

    source = _sources.Source(stream_for, 0)
    _writing.seal_to(Destination([Path("set")], None, False), source, SIGNING, KEY, None)
    Path("inner").mkdir()
    with pytest.raises(ValueError, match="signed, but malformed"):
        unseal("inner/copy")
    assert sorted(tree(".")) == ["inner", "set"]


def test_a_folder_appears_whole_or_not_at_all():
    make_folder(FILES), make_folder({"old": b"old"}, "copy")
    seal()
    with pytest.raises(FileExistsError, match="is not empty; --force"):
        unseal()
    whole = Path("set").read_bytes()
    sets.flip(Path("set"), 150_000)
    before = tree(".")
    for target in "new", "copy":
        with pytest.raises(sealed.Lost):
            unseal(target, overwrite=True)
    assert tree(".") == before
    Path("set").write_bytes(whole)
    Path("vacant").mkdir()
    unseal(overwrite=True), unseal("vacant")
    assert tree("copy") == tree("vacant") == tree("model")


def test_the_old_folder_returns_if_the_new_one_cannot_take_its_place(monkeypatch):
    make_folder(FILES), make_folder({"old": b"old"}, "copy")
    seal()
    before, replace = tree("."), os.replace

    def failing(old, new):
        if (Path(old).name, Path(new).name) == ("new", "copy"):
            raise KeyboardInterrupt
        replace(old, new)

    monkeypatch.setattr(os, "replace", failing)
    with pytest.raises(KeyboardInterrupt):
        unseal(overwrite=True)
    assert tree(".") == before


def test_force_replaces_no_folder_that_is_needed():
    make_folder(FILES), make_folder({"in/key": KEY.hex().encode()}, "keys"), Path("file").touch()
    Path("store").mkdir()
    seal(path="store/set")
    before = tree(".")
    for target, message in [
        ("store", "would replace the shard"),
        ("keys", "would replace the key file"),
        ("file", "this is a file"),
    ]:
        with pytest.raises((ValueError, NotADirectoryError), match=message):
            unseal(target, "store/set", overwrite=True)
    with pytest.raises(ValueError, match="the working folder"):
        unseal(".", "store/set")
    assert tree(".") == before


def test_nothing_becomes_more_readable():
    folder = make_folder({"run": b"", "own": b"", "plain": b""})
    for name, bits in {"run": 0o4755, "own": 0o644, "plain": 0o644, ".": 0o755}.items():
        (folder / name).chmod(bits)
    seal(path="open")
    folder.chmod(0o700), seal(path="hidden"), folder.chmod(0o755)
    (folder / "own").chmod(0o600), seal()
    assert (mode("open") & 0o004, mode("hidden") & 0o077, mode("set") & 0o077) == (4, 0, 0)
    unseal("private")
    assert [mode(f"private/{name}") for name in (".", "run", "plain")] == [0o700, 0o700, 0o600]
    Path("set").chmod(0o644), unseal()
    assert [mode(f"copy/{name}") for name in (".", "run", "own")] == [0o755, 0o755, 0o600]
