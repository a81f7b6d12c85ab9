"""The commands, with keys from other programs and with passwords."""

import base64
import getpass
import os
import pty
import select
import warnings
from hashlib import sha512
from pathlib import Path

import oracles
import pytest

from fieldwarp.ed25519 import PrivateKeys

SEED, KEY = bytes(range(32)), bytes(range(100, 132))
SEAL = "seal plain -o set --no-encrypt --signing-key locked"
DIGEST = bytearray(sha512(SEED).digest())
DIGEST[0], DIGEST[31] = DIGEST[0] & 248, DIGEST[31] & 127 | 64
PRIVATE_FILES = {
    "DER": bytes.fromhex("302e020100300506032b657004220420") + SEED,
    "Solana": str([*SEED, *oracles.public_key(SEED)]).encode(),
    "Tor": b"== ed25519v1-secret: type0 ==\0\0\0" + DIGEST,
}


@pytest.fixture(autouse=True)
def _files(cli):
    PrivateKeys.from_seeds(SEED).save("locked", password="sésame".encode())
    Path("plain").write_bytes(b"text")


@pytest.mark.parametrize("kind", PRIVATE_FILES)
def test_other_programs_keys_seal_and_are_kept_from_harm(cli, kind):
    Path("folder").mkdir()
    Path("id").write_bytes(PRIVATE_FILES[kind])
    Path("key").write_bytes(base64.encodebytes(KEY))
    cli.ok("seal plain -o set --signing-key id --key key")
    assert cli.ok("unseal set -o - --signer locked.pub --key key") == b"text"
    for name in ("id", "key"):
        assert "key file" in cli.refused(
            f"unseal set -o {name} --signer locked.pub --key key --force"
        )
        Path("folder/copy").write_bytes(Path(name).read_bytes())
        assert "lies in it" in cli.refused("seal folder -o new --signing-key id --key key")


@pytest.mark.parametrize("content", ["sésame".encode(), "sésame\r\nmore".encode("utf-16")])
def test_a_password_from_a_file_or_a_pipe(cli, content):
    Path("word").write_bytes(content)
    cli.ok(f"{SEAL} --password-file word")
    cli.ok(f"{SEAL} --password-file word --each".replace("set", "many"))
    reseal = "reseal set -o new --signer locked.pub --no-encrypt --signing-key locked"
    onto_it = reseal.replace("new", "./word --force --password-file word")
    assert "would replace the password file" in cli.refused(onto_it)
    cli.ok(f"{reseal} --password-file -", stdin=content)
    assert cli.ok("unseal new -o - --signer locked.pub") == b"text"


def test_the_decrypting_of_xts_takes_equal_halves(cli):
    """This is the first vector of IEEE 1619."""
    Path("key").write_bytes(bytes(32))
    data = bytes.fromhex("917cf69ebd68b2ec9b9fe9a3eadda692cd43d2f59598ed858c02c2652fbf922e")
    assert cli.ok("decrypt - -o - --key key --mode xts", stdin=data) == bytes(32)
    assert "must differ" in cli.refused("encrypt - -o out --key key --mode xts", stdin=data)


def test_what_goes_wrong_with_a_password(cli, monkeypatch):
    Path("word").write_text("wrong")
    assert "the password may be wrong" in cli.refused(f"{SEAL} --password-file word")
    assert "sésame" not in cli.refused(f"{SEAL} --password-file sésame")
    assert "only one input" in cli.refused(f"{SEAL} --password-file -".replace("plain", "-"))
    Path("folder").mkdir()
    for name in ("word", "locked"):
        Path(name).rename(f"folder/{name}")
        line = f"{SEAL} --password-file word".replace(f" {name}", f" folder/{name}")
        assert "lies in it" in cli.refused(line.replace("plain", "folder"))
        Path(f"folder/{name}").rename(name)
    monkeypatch.setattr(getpass, "getpass", lambda _: warnings.warn("", getpass.GetPassWarning, 1))
    assert "give --password-file" in cli.refused(SEAL)
    assert not Path("set").exists()


def test_the_terminal_asks_while_the_data_comes_through_a_pipe(cli, spawn):
    ours, theirs = pty.openpty()
    name = os.ttyname(theirs)
    process = spawn(
        SEAL.replace("plain", "-"),
        start_new_session=True,
        preexec_fn=lambda: os.close(os.open(name, os.O_RDWR)),  # It becomes the terminal.
    )
    assert select.select([ours], [], [], 60)[0]
    assert b"Password for locked" in os.read(ours, 100)
    os.write(ours, "sésame\n".encode())
    process.communicate(b"piped")
    assert os.read(ours, 100) == b"\r\n"
    os.close(ours)
    os.close(theirs)
    assert cli.ok("unseal set -o - --signer locked.pub") == b"piped"
