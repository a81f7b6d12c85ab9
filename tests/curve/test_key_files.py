import base64
import subprocess
from contextlib import nullcontext
from pathlib import Path

import oracles
import pytest
from nacl.signing import VerifyKey

from fieldwarp import ed25519, vanity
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
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_files_as_people_save_them(run, format, retyped, encoding):
    PrivateKeys.from_seeds(SEED).save("key", format=format)
    for path in map(Path, ("key", "key.pub")):
        path.write_bytes(retyped(path.read_text()).encode(encoding))
    assert PrivateKeys.load("key").public_keys() == ed25519.load_public_key("key.pub") == PUBLIC


@pytest.mark.parametrize("password", [None, b"sesame"])
def test_der_from_openssl(run, password):
    PrivateKeys.from_seeds(SEED).save("key")
    lock = ["-passout", "pass:sesame"] if password else ["-nocrypt"]
    run("openssl pkcs8 -topk8 -in key -outform DER -out key.der", *lock)
    run("openssl pkey -in key -pubout -outform DER -out pub.der")
    assert PrivateKeys.load("key.der", password=password).public_keys() == PUBLIC
    assert ed25519.load_public_key("pub.der") == PUBLIC


def test_a_password_from_ssh_keygen(run):
    pytest.importorskip("bcrypt")
    run("ssh-keygen -q -t ed25519 -a 1 -f key -N sesame")
    keys = PrivateKeys.load("key", password=b"sesame")
    assert keys.public_keys() == ed25519.load_public_key("key.pub")
    with pytest.raises(ValueError, match="the password may be wrong"):
        PrivateKeys.load("key", password=b"barley")


def test_a_function_is_asked_only_for_a_key_that_has_a_password(run):
    PrivateKeys.from_seeds(SEED).save("open")
    PrivateKeys.from_seeds(SEED).save("locked", password=b"sesame")
    keys = PrivateKeys.load(["open", "locked", "open"], password=[b"sesame"].pop)
    assert keys.public_keys() == PUBLIC * 3


def test_the_files_of_a_search_sign_for_their_addresses(run):
    found = [vanity.Search(kind, prefix="a", device="cpu").run()[0] for kind in ("onion", "solana")]
    onion, solana = (key.save("keys") for key in found)
    paths = [onion / "hs_ed25519_secret_key", solana / "keypair.json"]
    for path, key in zip(paths, found, strict=True):
        VerifyKey(key.public_key).verify(b"text", PrivateKeys.load(path).sign(b"text"))
        with pytest.raises(ValueError, match="a private key, where a public one is wanted"):
            ed25519.load_public_key(path)
    assert PrivateKeys.load(paths).public_keys() == b"".join(key.public_key for key in found)
    assert ed25519.load_public_key(onion / "hs_ed25519_public_key") == found[0].public_key


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (str([*SEED, *PUBLIC[::-1]]).encode(), "not that of its seed"),
        (str([*SEED]).encode(), "list of 64 integers"),
        (str([10] * 63).encode(), "list of 64 integers"),
        (str([256, *SEED[1:], *PUBLIC]).encode(), "list of 64 integers"),
        (b"== ed25519v1-secret: type0 ==\0\0\0" + SEED * 2, "damaged"),
        (b"== ed25519v1-secret: type0 ==\0\0\0" + b"\x40" * 63, "damaged"),
    ],
)
def test_damaged_files_of_solana_and_tor(run, content, cause):
    Path("key").write_bytes(content)
    with pytest.raises(ValueError, match=f"key: .*{cause}"):
        PrivateKeys.load("key")


@pytest.mark.parametrize(
    ("before", "cause"),
    [
        ("me@example.org", None),
        ('sk-me,*@example.org namespaces="git,file"', None),
        ("# ssh-ed25519 AAAAC3 is the old key\nme", None),
        ('no-pty,command="echo \\" ssh-rsa AAAA cert-authority"', None),
        ("me cert-authority", "marked cert-authority"),
        ('me valid-before="20200101"', "marked valid-before"),
        ("@revoked host", "marked @revoked"),
        ("you ssh-ed25519 AAAAC3\nme", "but 2; put each in a file"),
    ],
)
def test_lines_of_allowed_signers_and_authorized_keys(run, before, cause):
    PrivateKeys.from_seeds(SEED).save("key", format="openssh")
    Path("line").write_text(f"{before} {Path('key.pub').read_text().strip()} a comment\n")
    with pytest.raises(ValueError, match=cause) if cause else nullcontext():
        assert ed25519.load_public_key("line") == PUBLIC


@pytest.mark.parametrize("validity", ["20200101:20200102", "always:forever"])
def test_an_openssh_certificate_does_not_count_as_its_key(run, validity):
    PrivateKeys.from_seeds(SEED).save("key", format="openssh")
    PrivateKeys.generate(1).save("authority", format="openssh")
    run(f"ssh-keygen -q -s authority -I me -V {validity} key.pub")
    Path("line").write_text(f"me@example.org {Path('key-cert.pub').read_text()}")
    for name in "key-cert.pub", "line":
        with pytest.raises(ValueError, match=f"{name}: an OpenSSH certificate"):
            ed25519.load_public_key(name)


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
        (PrivateKeys.load, "key", "key: the key has a password, and none was given"),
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
