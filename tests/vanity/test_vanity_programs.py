"""The programs that the keys are for accept them. Every command here works offline."""

import base64
import json
import shutil
import subprocess
import time

import pytest
from nacl.signing import SigningKey

from fieldwarp.vanity import Search


@pytest.fixture
def find(tmp_path):
    def key(kind, **options):
        return Search(kind, device="cpu", **options).run(tmp_path / "found")[0]

    return key


@pytest.fixture
def output(program):
    def of(name, *arguments, stdin=b""):
        command = [program(name), *arguments]
        return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout

    return of


@pytest.fixture
def tor_options(tmp_path):
    (empty := tmp_path / "empty").touch()
    (data := tmp_path / "data").mkdir(0o700)
    return ["-f", empty, "--defaults-torrc", empty, "--DataDirectory", data, "--hush"]


def public_key_of_pem(output, path):
    return output("openssl", "pkey", "-in", path, "-pubout", "-outform", "DER")[-32:]


@pytest.mark.parametrize("from_seed", [False, True])
def test_tor_derives_the_public_key(from_seed, find, output, tor_options, tmp_path):
    key = find("onion", prefix="t", from_seed=from_seed)
    (keys := tmp_path / "data/keys").mkdir(0o700)
    shutil.copy(key.path / "hs_ed25519_secret_key", keys / "ed25519_master_id_secret_key")
    output("tor", *tor_options, "--keygen", "--no-passphrase")
    derived = (keys / "ed25519_master_id_public_key").read_bytes()
    assert derived == (key.path / "hs_ed25519_public_key").read_bytes()

    expanded = (key.path / "hs_ed25519_secret_key").read_bytes()[32:]
    assert (len(expanded), expanded[0] & 7, expanded[31] >> 6) == (64, 0, 1)
    assert key.secret_text() == "ED25519-V3:" + base64.b64encode(expanded).decode()
    assert (key.path / "key.pem").exists() == from_seed
    if from_seed:
        assert public_key_of_pem(output, key.path / "key.pem") == derived[32:]


def test_tor_derives_the_hostname(find, program, tor_options, tmp_path):
    key = find("onion", prefix="t")
    (service := tmp_path / "service").mkdir(0o700)
    shutil.copy(key.path / "hs_ed25519_secret_key", service)
    offline = ["--DisableNetwork", "1", "--SocksPort", "0", "--ControlPort", "0"]
    hidden = ["--HiddenServiceDir", service, "--HiddenServicePort", "80 127.0.0.1:9"]
    with subprocess.Popen([program("tor"), *tor_options, *offline, *hidden]) as tor:
        try:
            deadline, hostname = time.monotonic() + 30, service / "hostname"
            while not hostname.exists() and tor.poll() is None and time.monotonic() < deadline:
                time.sleep(0.02)
        finally:
            tor.kill()
    assert hostname.read_text() == (key.path / "hostname").read_text() == f"{key.address}\n"
    assert key.address.startswith("t")


@pytest.mark.parametrize("options", [{"prefix": "201:A"}, {"timeout": 0.05}])
def test_yggdrasil(options, find, output):
    key = find("yggdrasil", **options)
    settings = (key.path / "yggdrasil.conf").read_bytes()
    address = output("yggdrasil", "-useconf", "-address", stdin=settings).decode().strip()
    assert address == key.address
    assert address.startswith(options.get("prefix", "2").lower())
    # The program reads only the public half.
    pair = bytes.fromhex(json.loads(settings)["PrivateKey"])
    assert bytes(SigningKey(pair[:32]).verify_key) == pair[32:] == key.public_key
    assert public_key_of_pem(output, key.path / "key.pem") == key.public_key
    assert key.secret_text() == pair.hex()


def test_ssh_signs_with_the_key(find, output, tmp_path):
    key = find("ssh", prefix="B", suffix="/")
    line = (key.path / "id_ed25519.pub").read_text()
    assert line.startswith("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIB")
    assert line.endswith("/\n")
    allowed, signature, private = tmp_path / "allowed", tmp_path / "sig", key.path / "id_ed25519"
    allowed.write_text(f"t {line}")
    signature.write_bytes(output("ssh-keygen", "-Y", "sign", "-f", private, "-n", "f", stdin=b"m"))
    checks = ["-f", allowed, "-I", "t", "-n", "f", "-s", signature]
    assert b"Good" in output("ssh-keygen", "-Y", "verify", *checks, stdin=b"m")
    assert key.secret_text() + "\n" == private.read_text()


def test_solders(find, package):
    key, pairs = (
        find("solana", prefix="b", suffix="z", ignore_case=True),
        package("solders.keypair"),
    )
    pair = pairs.Keypair.from_json((key.path / "keypair.json").read_text())
    assert str(pairs.Keypair.from_seed(pair.secret()).pubkey()) == key.address == str(pair.pubkey())
    assert (key.address[0] + key.address[-1]).lower() == "bz"
    assert key.secret_text() == str(pair)


def test_wireguard(find, output):
    key = find("wireguard", prefix="/", suffix="0=")
    private = (key.path / "privatekey").read_text()
    public = output("wg", "pubkey", stdin=private.encode()).decode()
    assert public == (key.path / "publickey").read_text() == f"{key.address}\n"
    assert public.startswith("/")
    assert public.endswith("0=\n")
    assert key.secret_text() == private.strip()
