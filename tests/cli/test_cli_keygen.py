import re
from pathlib import Path

import pytest

from fieldwarp import ed25519


@pytest.mark.parametrize(
    ("option", "digits"), [("", 64), ("--bytes 16", 32), ("--bytes 24", 48), ("--bytes 64", 128)]
)
def test_a_key_is_one_line_of_hex_for_its_owner(cli, option, digits):
    assert cli.ok(f"keygen secret -o key {option}") == b""
    assert re.fullmatch(f"[0-9a-f]{{{digits}}}\n", Path("key").read_text())
    assert Path("key").stat().st_mode & 0o777 == 0o600


def test_only_force_replaces_a_key_and_the_new_one_is_private(cli):
    key = Path("key")
    cli.ok("keygen secret -o key")
    first = key.read_text()
    key.chmod(0o644)
    assert "--force" in cli.refused("keygen secret -o key")
    assert key.read_text() == first
    cli.ok("keygen secret -o key --force")
    assert key.read_text() != first
    assert key.stat().st_mode & 0o777 == 0o600


def test_a_size_in_bits_is_refused(cli):
    assert "16, 24, 32 or 64, not 256" in cli.refused("keygen secret -o key --bytes 256")
    assert not Path("key").exists()


def test_a_new_key_works(cli):
    cli.ok("keygen secret -o key")
    secret = cli.ok("encrypt - -o - --key key --mode ecb", stdin=b"abc")
    assert len(secret) == 16
    assert cli.ok("decrypt - -o - --key key --mode ecb", stdin=secret) == b"abc"


@pytest.mark.parametrize(
    ("options", "start"), [("", "-----BEGIN PUBLIC KEY"), ("--format OpenSSH", "ssh-ed25519 ")]
)
def test_a_signing_pair(cli, options, start):
    for name in "ab":
        cli.ok(f"keygen signing -o {name} {options}")
    first, second = map(ed25519.load_public_key, ("a.pub", "b.pub"))
    assert ed25519.PrivateKeys.load("a").public_keys() == first != second
    assert Path("a.pub").read_text().startswith(start)
    assert Path("a").stat().st_mode & 0o777 == 0o600


def test_a_signing_pair_replaces_neither_file(cli):
    Path("a.pub").write_text("old")
    assert "a.pub: already exists; --force" in cli.refused("keygen signing -o a")
    assert "two files" in cli.refused("keygen signing -o -")
    assert [path.name for path in Path().iterdir()] == ["a.pub"]
