"""Resealing, key services, lists of signers, and keys that age protects."""

import errno
import io
import os
import pty
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import sets
import shell
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from sets import KEY, SIGNER, SIGNING

from fieldwarp import cobblestone, sealed
from fieldwarp._files.outputs import Output

TEXT, NEW_KEY = sets.PLAIN[:150_000], KEY[::-1]
SERVICE = Ed25519PrivateKey.from_private_bytes(bytes(32))
DOCS = Path(__file__).parents[2] / "docs/sealed.md"


def seal(path="old", source=None, **options):
    source = source or io.BytesIO(TEXT)
    return sealed.seal(source, path, **{"signing_key": SIGNING, "key": KEY} | options)


def reseal(path="old", new_path="new", **options):
    keys = {"signer": SIGNER, "signing_key": SIGNING, "key": KEY}
    return sealed.reseal(path, new_path, **keys | options)


def layout(path):
    report = sealed.check(path, signer=SIGNER)
    return report.data_shards, report.parity_shards


def test_a_folder_gets_another_key_signer_and_layout_with_no_plain_text_written(
    device, monkeypatch
):
    seal(source=sets.make_folder({"a": TEXT, "b/c": b"c"}), shards="3+1")
    sets.flip(min(Path("old").iterdir()), sets.HEADER)
    before, written, write = sets.contents("old"), [], Output.write
    monkeypatch.setattr(Output, "write", lambda x, y: written.append(bytes(y)) or write(x, y))
    with pytest.warns(sealed.DamageWarning):
        new_id = reseal("old", ["x", "y"], signing_key=SERVICE, new_key=NEW_KEY, device=device)
    assert TEXT[1000:1032] not in b"".join(written)
    keys = {"signer": SERVICE.public_key(), "set_id": new_id}
    sealed.unseal(["x", "y"], "copy", key=NEW_KEY, **keys)
    assert (sets.tree("copy"), sets.contents("old")) == (sets.tree("model"), before)
    with pytest.raises(cobblestone.WrongKey):
        sets.unseal(["x", "y"], **keys)


def test_what_is_not_named_stays():
    seal(), seal("spread", shards="4+2")
    reseal(), reseal("spread", ["a", "b", "c"]), reseal("spread", ["d", "e"])
    assert (Path("new").is_file(), layout([*"abc"]), layout([*"de"])) == (True, (4, 2), (7, 7))
    reseal("new", "open", encrypt=False)
    reseal("open", "closed", key=None, new_key=KEY, shards="2+1")
    assert sets.unseal("open", key=None) == sets.unseal("closed") == TEXT
    for options in {"new_key": None}, {"path": "open", "key": None}:
        with pytest.raises(ValueError, match="no key to encrypt with"):
            reseal(new_path="other", **options)


@pytest.mark.parametrize("shards", [None, "2+1"])
@pytest.mark.parametrize("new_path", ["old", "new"])
def test_the_old_set_goes_only_if_asked_and_once_the_new_is_whole(monkeypatch, shards, new_path):
    seal(shards=shards)
    before, changes = sets.contents(), {"signing_key": SERVICE, "new_key": NEW_KEY}
    with pytest.raises(FileExistsError, match="remove_old=True replaces it"):
        reseal("old", "old", **changes)

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Output, "sync", full)
        with pytest.raises(OSError, match="No space"):
            reseal("old", new_path, remove_old=True, **changes)
    assert sets.contents() == before
    reseal("old", new_path, remove_old=True, **changes)
    assert sets.unseal(new_path, signer=SERVICE.public_key(), key=NEW_KEY) == TEXT
    assert len(sets.contents()) == len(before)


def test_old_shards_that_could_not_be_removed_are_named():
    seal(["a", "b"], shards="2+2")
    with pytest.warns(sealed.DamageWarning, match="shards 1, 3 were not found"):
        reseal("a", new_key=NEW_KEY, remove_old=True)
    assert (len(sets.names("a")), len(sets.names("b"))) == (0, 2)


def test_a_set_that_does_not_verify_is_neither_resealed_nor_removed():
    seal()
    sets.flip(Path("old"), 140_000)
    with pytest.raises(sealed.Lost):
        reseal(remove_old=True)
    assert sets.names() == ["old"]


def test_only_the_verified_set_is_removed_and_no_key_is_replaced():
    old, other = seal(shards="2+1"), seal("other", shards="2+1")
    shutil.copytree("other", "old", dirs_exist_ok=True)
    Path("key").write_text(KEY.hex())
    with pytest.raises(ValueError, match="would replace the key file"):
        reseal("other", "key", new_key=NEW_KEY, overwrite=True)
    with pytest.raises(FileExistsError, match="holds a sealed set already"):
        reseal("old", "old", set_id=old, remove_old=True)
    reseal(set_id=old, remove_old=True)
    assert (sealed.check("old", signer=SIGNER).set_id, len(sets.names("old"))) == (other, 3)


def test_a_key_service_signs_as_a_key_does():
    own = Ed25519PrivateKey.from_private_bytes(sets.SEED)
    seal(signing_key=SimpleNamespace(sign=own.sign, public_key=own.public_key))
    assert sets.read_by_the_specification([Path("old")], KEY) == TEXT


@pytest.mark.parametrize(
    ("sign", "public_key", "message"),
    [
        (Ed25519PrivateKey.generate().sign, SERVICE.public_key, "does not verify"),
        (lambda data: SERVICE.sign(data)[:63], SERVICE.public_key, "does not verify"),
        (SERVICE.sign, ec.generate_private_key(ec.SECP256R1()).public_key, "is Ed25519's, not"),
    ],
)
def test_a_wrong_signature_replaces_nothing(sign, public_key, message):
    seal()
    before = sets.contents()
    with pytest.raises(ValueError, match=message):
        seal(signing_key=SimpleNamespace(sign=sign, public_key=public_key), overwrite=True)
    assert sets.contents() == before


@pytest.mark.filterwarnings("ignore::fieldwarp.sealed.DamageWarning")
def test_any_of_several_signers_is_trusted():
    SIGNING.save("id"), Path("both").mkdir()
    first, _ = seal("both/a"), seal("both/b", signing_key=SERVICE)
    signers = [SERVICE.public_key(), "id.pub"]
    assert sets.unseal("both/a", signer=signers) == sets.unseal("both/b", signer=signers) == TEXT
    assert sets.unseal("both", signer=signers, set_id=first) == TEXT
    with pytest.raises(ValueError, match="several sets"):
        sets.unseal("both", signer=signers)
    with pytest.raises(sealed.Lost):
        sets.unseal("both/b", signer=[SIGNER, bytes(range(32))])
    with pytest.raises(ValueError, match="the list of signers is empty"):
        sets.unseal("both/a", signer=[])


def recipe(word):
    return next(x for x in re.findall(r"(?s)```sh manual\n(.*?)```", DOCS.read_text()) if word in x)


def test_the_recipe_for_several_recipients(program, tmp_path):
    program("age"), SIGNING.save("id"), sets.make_folder({"a": b"weights"})
    shell.run(recipe("age-keygen"), tmp_path)
    assert sets.tree("copy") == {"a": b"weights"}
    digits = subprocess.check_output(["age", "-d", "-i", "alice.txt", "my.key.age"]).strip()
    assert not any(digits in content for content in sets.contents().values())


def test_the_recipe_for_a_password(program):
    """age asks its terminal for the password: twice to protect the key, and once for each use."""
    program("age")
    terminal, own = pty.openpty()
    command = f'fieldwarp() {{ "{sys.executable}" -m fieldwarp "$@"; }}\n{recipe("--passphrase")}'
    SIGNING.save("id"), sets.make_folder({"a": b"weights"})
    streams = {"stdin": own, "stderr": own, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(["setsid", "-cw", "bash", "-ec", command], **streams) as process:
        os.close(own)
        for _ in range(4):
            shown = b""
            while not re.search(rb"passphrase.*: $", shown):
                shown += os.read(terminal, 1000)
            os.write(terminal, b"correct horse\n")
        assert process.wait(60) == 0
    os.close(terminal)
    assert sets.tree("copy") == {"a": b"weights"}
