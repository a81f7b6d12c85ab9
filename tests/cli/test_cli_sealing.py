import json
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import safetensors.numpy
import sets
from sets import HEADER, KEY, PLAIN, SIGNING

from fieldwarp import sealed
from fieldwarp.sealed import _finding, _unsealing

SEAL, UNSEAL = "seal --signing-key id --key key", "unseal --signer id.pub --key key"


@pytest.fixture(autouse=True)
def _files(cli):
    SIGNING.save("id")
    Path("key").write_text(KEY.hex())
    Path("plain").write_bytes(PLAIN)


def shards(folder="set"):
    return sorted(Path(folder).glob("*.shard"))


def test_a_pipe_through_two_folders_and_back(cli, device):
    set_id = cli.ok(f"{SEAL} - -o a -o b --device {device}", stdin=PLAIN).decode().strip()
    assert (len(shards("a")), len(shards("b"))) == (7, 7)
    assert cli.ok(f"{UNSEAL} b a -o - --set-id {set_id} --device {device}") == PLAIN


def test_check_names_a_mistyped_folder(cli):
    cli.ok(f"{SEAL} plain -o one -o two --shards 3+3")
    status, out, _ = cli.run("check one twp --signer id.pub")
    assert status == 3
    assert "twp: No such file or directory" in out.decode()
    assert "twp does not exist and got no shards" in cli.run("repair one twp --signer id.pub").err


def test_check_tells_whole_repairable_and_lost_apart(cli):
    cli.ok(f"{SEAL} plain -o set --shards 3+2")
    files, check = shards(), "check set --signer id.pub"
    assert cli.ok(check).decode().endswith("whole: every stripe can lose 2 more\n")
    sets.flip(files[1], HEADER)
    files[4].unlink()
    status, out, _ = cli.run(check)
    assert status == 3
    assert out.decode().splitlines()[2:] == [
        f"    1  {files[1]}: bad blocks 0",
        f"    2  {files[2]}: good",
        f"    3  {files[3]}: good",
        "    4  missing",
        "repairable: every stripe can lose 0 more",
    ]
    status, out, err = cli.run(f"{UNSEAL} set -o -")
    assert (status, out) == (0, PLAIN)
    assert err.startswith(f"fieldwarp: restored, but damaged: {files[1]}; missing")
    assert cli.ok("repair set --signer id.pub").decode().split() == [str(files[1]), str(files[4])]
    assert json.loads(cli.ok(f"{check} --json"))["state"] == "whole"
    for file in files[:3]:
        file.write_bytes(b"")
    status, out, _ = cli.run(f"{check} --json")
    assert (status, json.loads(out)["margin"]) == (4, -1)
    assert cli.run("repair set --signer id.pub")[0] == 4
    assert "cannot be restored" in cli.refused(f"{UNSEAL} set -o plain --force")
    assert Path("plain").read_bytes() == PLAIN


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"{SEAL} plain -o set", "holds a sealed set already; --force"),
        (f"{SEAL} plain -o new --shards 10", "such as 10+4"),
        ("seal plain -o new --signing-key id", "no key to encrypt with; give one, or sign"),
        ("seal --each plain -o new --signing-key id", "by --no-encrypt"),
        (f"{SEAL} plain -o new --no-encrypt", "a key does not go with --no-encrypt"),
        (
            f"{SEAL} plain -o new -o b --shards 10+4",
            "use 7+7 or 10+10, or accept that",
        ),
        (f"{SEAL} plain -o new -o b --spare-folders 2", "from 0 to 1, of 2 in all"),
        (f"{SEAL} - -o set --force", "the input is empty, and does not replace"),
        (f"{UNSEAL} set -o id.pub --force", "would replace the key file"),
        (f"{SEAL} plain -o -", "name a folder"),
        (f"{SEAL} absent -o new", "absent: No such file"),
        ("seal plain -o new --signing-key id.pub --no-encrypt", "not one private key"),
        ("unseal set -o new --signer id --key key", "a private key, where a public one is wanted"),
        ("unseal set -o new --signer id.pub", "needs its key"),
        ("unseal set -o new --signer id.pub --key other", "the key is wrong"),
        (f"{UNSEAL} set -o key --force", "would replace the key file"),
        (f"{UNSEAL} set -o plain", "already exists"),
    ],
)
def test_mistakes_are_named(cli, line, cause):
    cli.ok(f"{SEAL} plain -o set")
    Path("other").write_text(KEY[::-1].hex())
    before = sets.contents()
    assert cause in cli.refused(line)
    assert sets.contents() == before
    assert not Path("new").exists()


def test_other_warnings_are_not_called_damage(cli, monkeypatch):
    cli.ok(f"{SEAL} plain -o set")
    warn = partial(warnings.warn, "the cache is read-only", RuntimeWarning)
    monkeypatch.setattr(_unsealing, "warn_of_damage", lambda *_: warn())
    with pytest.warns(RuntimeWarning, match="read-only"):
        assert cli.ok(f"{UNSEAL} set -o -") == PLAIN


def test_force_finds_the_set_once_and_replaces_no_shard(cli, monkeypatch):
    cli.ok(f"{SEAL} plain -o set")
    Path("old").touch()
    monkeypatch.setattr(_finding, "files_in", listing := Mock(wraps=_finding.files_in))
    cli.ok(f"{UNSEAL} set -o old --force")
    assert (Path("old").read_bytes(), listing.call_count) == (PLAIN, 1)
    assert "would replace a shard" in cli.refused(f"{UNSEAL} set -o {shards()[0]} --force")
    cli.ok("check set --signer id.pub")


def test_check_says_how_many_folders_can_go(cli):
    cli.ok(f"{SEAL} plain -o a -o b")
    assert cli.ok("check a b --signer id.pub").endswith(b"can lose any 1 of its folders\n")
    cli.ok("seal plain -o c -o d --signing-key id --no-encrypt --spare-folders 0")
    assert cli.ok("check c d --signer id.pub").endswith(b"can lose none of its folders\n")
    assert json.loads(cli.ok("check c d --signer id.pub --json"))["folder_margin"] == 0


@pytest.mark.parametrize(
    "line",
    [f"{SEAL} plain -o", f"{SEAL} --each plain -o", f"{UNSEAL} set -o", "check --signer id.pub"],
)
def test_an_empty_path_is_not_the_working_folder(cli, line):
    cli.ok(f"{SEAL} plain -o set")
    before = sets.contents()
    assert "a path is empty" in cli.refused(line, "")
    assert sets.contents() == before


def test_a_killed_seal_leaves_the_old_set_alone(cli, spawn):
    cli.ok(f"{SEAL} plain -o set --shards 2+1")
    process = spawn(f"{SEAL} - -o set --force")
    process.stdin.write(bytes(1 << 20))  # More than a pipe holds, so the work has begun.
    process.stdin.flush()
    process.kill()
    process.wait()
    assert cli.ok(f"{UNSEAL} set -o -") == PLAIN
    cli.ok(f"{SEAL} plain -o set --shards 2+1 --force")
    assert len([*Path("set").iterdir()]) == 3


@pytest.mark.parametrize("renames", [0, 1])
def test_a_killed_repair_loses_nothing_and_the_next_one_finishes(cli, renames):
    cli.ok(f"{SEAL} plain -o set --shards 3+2")
    before = sets.contents()
    for file in shards()[:2]:
        sets.flip(file, HEADER)
    dying = f"""
import itertools, os, fieldwarp.cli
replace, calls = os.replace, itertools.count()
os.replace = lambda *paths: os.kill(os.getpid(), 9) if next(calls) == {renames} else replace(*paths)
fieldwarp.cli.main("repair set --signer id.pub".split())
"""
    assert subprocess.run([sys.executable, "-c", dying]).returncode == -9
    assert cli.run(f"{UNSEAL} set -o -")[:2] == (0, PLAIN)
    assert len(cli.ok("repair set --signer id.pub").split()) == 2 - renames
    assert sets.contents() == before


def test_a_folder_through_seal_reseal_and_unseal(cli):
    sets.make_folder({"a/b": PLAIN[:9]})
    cli.ok("keygen signing -o next"), cli.ok("keygen secret -o next.key")
    cli.ok(f"{SEAL} model -o set --shards 2+1")
    line = "reseal set -o set --signer id.pub --key key --signing-key next --new-key next.key"
    assert "--remove-old or remove_old=True replaces it" in cli.refused(line)
    set_id = cli.ok(f"{line} --remove-old").decode().strip()
    cli.ok(f"unseal set -o copy --signer id.pub --signer next.pub --key next.key --set-id {set_id}")
    assert (sets.tree("copy"), len(shards())) == (sets.tree("model"), 3)


def test_list_shows_more_with_each_key(cli):
    weights = safetensors.numpy.save({"w": np.zeros((2, 3), np.float16)})
    sets.make_folder({"m.safetensors": weights, "line\nbreak": b"x"}), Path("place").mkdir()
    set_id = cli.ok(f"{SEAL} model -o place/set --shards 2+1").decode().strip()
    shards("place/set")[0].unlink()
    cli.ok("keygen signing -o other"), cli.ok("keygen secret -o other.key")

    def shown(options=""):
        return cli.ok(f"list place {options}").decode().splitlines()

    assert shown() == [
        f"set {set_id} in place/set",
        "  5,632 bytes, encrypted, 2 of 2+1 shards, signature not checked",
    ]
    assert shown("--signer other.pub --key key")[-1].endswith("NOT signed by this signer")
    assert shown("--signer id.pub")[-1].endswith("signature verified")
    assert [line.split() for line in shown("--signer id.pub --key key")[2:]] == [
        ["1", "line\\nbreak"],
        [str(len(weights)), "m.safetensors"],
        ["w", "F16", "[2,", "3]"],
    ]
    status, out, _ = cli.run("list place --signer id.pub --key other.key")
    assert (status, b"the key is wrong" in out) == (1, True)
    assert "--key needs --signer" in cli.refused("list place --key key")
    assert "absent: No such file" in cli.refused("list absent")

    sealed.seal("model/m.safetensors", "place/open", signing_key="id", encrypt=False)
    first, second = json.loads(cli.ok("list place --signer id.pub --json"))
    assert (first["tensors"], "files" in second) == (
        {"w": {"dtype": "F16", "shape": [2, 3]}},
        False,
    )
