import base64
import subprocess
from pathlib import Path

import oracles
import pytest

from fieldwarp import ed25519
from fieldwarp.ed25519 import PrivateKeys

SEED = bytes(range(32))
PUBLIC = oracles.public_key(SEED)
FORMATS = pytest.mark.parametrize("format", ["pkcs8", "openssh"])


@pytest.fixture
def run(program, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def output(line, *more, stdin=b""):
        name, *arguments = line.split()
        return subprocess.check_output([program(name), *arguments, *more], input=stdin)

    return output


@pytest.mark.parametrize("password", [None, b"open sesame"])
def test_openssl_reads_ours_and_we_read_its(run, password):
    PrivateKeys.from_seeds(SEED).save("ours", password=password)
    secret = f"pass:{(password or b'').decode()}"
    assert run("openssl pkey -in ours -pubout -passin", secret) == Path("ours.pub").read_bytes()
    assert Path("ours").stat().st_mode & 0o777 == 0o600
    run(
        "openssl genpkey -algorithm ed25519 -out theirs",
        *["-aes256", "-pass", secret] * bool(password),
    )
    theirs = run("openssl pkey -in theirs -pubout -outform DER -passin", secret)[-32:]
    assert (
        PrivateKeys.load(["theirs", Path("ours")], password=password).public_keys()
        == theirs + PUBLIC
    )


def test_openssh_signs_with_ours_and_we_read_its(run):
    PrivateKeys.from_seeds(SEED).save("ours", format="openssh")
    Path("signature").write_bytes(run("ssh-keygen -Y sign -f ours -n file", stdin=b"text"))
    Path("allowed").write_bytes(b"signer " + Path("ours.pub").read_bytes())
    run("ssh-keygen -Y verify -f allowed -I signer -n file -s signature", stdin=b"text")
    run("ssh-keygen -q -t ed25519 -f theirs -C", "a comment", "-N", "")
    assert PrivateKeys.load("theirs").public_keys() == ed25519.load_public_key("theirs.pub")


@FORMATS
@pytest.mark.parametrize(
    "retyped",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "My key\n\n" + text.replace("\n", " \n\n  "),
        str.rstrip,
    ],
)
def test_files_as_people_save_them(run, format, retyped):
    PrivateKeys.from_seeds(SEED).save("key", format=format)
    for path in map(Path, ("key", "key.pub")):
        path.write_bytes(retyped(path.read_text()).encode())
    assert PrivateKeys.load("key").public_keys() == ed25519.load_public_key("key.pub") == PUBLIC


def test_an_openssh_key_with_another_s_seed(run):
    PrivateKeys.from_seeds(SEED).save("key", format="openssh")
    first, *body, last = Path("key").read_text().splitlines()
    forged = base64.encodebytes(base64.b64decode("".join(body)).replace(SEED, SEED[::-1]))
    Path("key").write_text(f"{first}\n{forged.decode()}{last}\n")
    with pytest.raises(ValueError, match=r"not that of its seed|does not match"):
        PrivateKeys.load("key")


def test_the_wrong_file_is_named_for_what_it_is(run):
    PrivateKeys.from_seeds(SEED).save("key", password=b"secret")
    run("openssl genpkey -algorithm x25519 -out other")
    run("openssl pkey -in other -pubout -out other.pub")
    Path("two.pub").write_text(Path("key.pub").read_text() * 2)
    Path("two").write_text(Path("key").read_text() * 2)
    Path("large").write_bytes(bytes(1 << 20))
    for load, name, cause in [
        (PrivateKeys.load, "key", "key: the key cannot be read: Password was not given"),
        (PrivateKeys.load, "key.pub", "not one private key"),
        (PrivateKeys.load, "two", "not one private key"),
        (PrivateKeys.load, "other", "not an Ed25519 key"),
        (PrivateKeys.load, "large", "too large"),
        (ed25519.load_public_key, "key", "a private key, where a public one is wanted"),
        (ed25519.load_public_key, "other.pub", "not a plain Ed25519 key"),
        (ed25519.load_public_key, "two.pub", "not one public key"),
    ]:
        with pytest.raises(ValueError, match=cause):
            load(name)


@pytest.mark.parametrize("existing", ["key", "key.pub"])
def test_neither_file_replaces_one(run, existing):
    Path(existing).write_text("old")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        PrivateKeys.generate(1).save("key")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {existing: "old"}


def test_what_cannot_be_saved(run):
    with pytest.raises(ValueError, match="one key, not 2"):
        PrivateKeys.generate(2).save("key")
    with pytest.raises(ValueError, match="has no seed"):
        PrivateKeys.from_expanded(b"\x40" * 64).save("key")
    with pytest.raises(ValueError, match="unknown format"):
        PrivateKeys.generate(1).save("key", format="der")
    assert not list(Path().iterdir())
