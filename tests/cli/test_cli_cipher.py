import base64
import io
import random
import subprocess
from pathlib import Path

import oracles
import pytest

from fieldwarp._files.keys import read_secret
from fieldwarp.cli import _raw_modes

KEY = bytes(range(0xA0, 0xC0))
IV = "ff" * 15 + "fd"  # The counter wraps in the fourth block.
MODES = {"ecb": "--mode ecb", "ctr": f"--mode ctr --iv {IV}", "cbc": f"--mode cbc --iv {IV}"}
PLAIN = random.Random(0).randbytes(333)


def unpadded(mode, data):
    iv = [] if mode == "ecb" else [bytes.fromhex(IV)]
    return getattr(oracles, f"aes_{mode}")(KEY, *iv, data)


def encrypted(mode, data):
    missing = 0 if mode == "ctr" else 16 - len(data) % 16
    return unpadded(mode, data + bytes([missing]) * missing)


@pytest.fixture(autouse=True)
def _files(cli):
    Path("key").write_text(KEY.hex())
    Path("plain").write_bytes(PLAIN)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("bits", "size"), [(128, 0), (128, 15), (192, 16), (256, 17), (256, 333)])
def test_files_are_those_of_openssl(cli, program, device, mode, bits, size):
    key = KEY[: bits // 8].hex()
    Path("key").write_text(key)
    Path("plain").write_bytes(PLAIN[:size])
    openssl = [program("openssl"), "enc", f"-aes-{bits}-{mode}", "-K", key]
    openssl += ["-iv", IV] if mode != "ecb" else []
    subprocess.run([*openssl, "-in", "plain", "-out", "theirs"], check=True)

    cli.ok(f"encrypt plain -o ours --key key {MODES[mode]} --device {device}")
    cli.ok(f"decrypt theirs -o back --key key {MODES[mode]} --device {device}")
    assert Path("ours").read_bytes() == Path("theirs").read_bytes()
    assert Path("back").read_bytes() == PLAIN[:size]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("size", [63, 64, 65, 128, 333])
def test_the_size_of_a_piece_does_not_show(cli, monkeypatch, mode, size):
    monkeypatch.setattr(_raw_modes, "_PIECE", 64)
    options = f"- -o - --key key {MODES[mode]}"
    assert cli.ok(f"encrypt {options}", stdin=PLAIN[:size]) == encrypted(mode, PLAIN[:size])
    assert cli.ok(f"decrypt {options}", stdin=encrypted(mode, PLAIN[:size])) == PLAIN[:size]


class Trickle(io.BytesIO):
    def read(self, size):
        return super().read(min(size, 7))


@pytest.mark.parametrize("mode", MODES)
def test_a_short_read_is_not_the_end(cli, mode):
    options = f"- -o - --key key {MODES[mode]}"
    assert cli.ok(f"encrypt {options}", stdin=Trickle(PLAIN)) == encrypted(mode, PLAIN)
    assert cli.ok(f"decrypt {options}", stdin=Trickle(encrypted(mode, PLAIN))) == PLAIN


@pytest.mark.parametrize(
    ("options", "sector", "first"),
    [("", 4096, 0), ("--sector-size 16", 16, 0), (f"--sector-size 100 --iv 07{'0' * 30}", 100, 7)],
)
def test_xts(cli, device, monkeypatch, options, sector, first):
    monkeypatch.setattr(_raw_modes, "_PIECE", 64)
    options, plain = f"- -o - --key key --mode XTS {options} --device {device}", PLAIN[:320]
    expected = oracles.aes_xts(KEY, plain, sector, first)
    assert cli.ok(f"encrypt {options}", stdin=plain) == expected
    assert cli.ok(f"decrypt {options}", stdin=expected) == plain


def test_a_file_can_replace_itself(cli):
    cli.ok("encrypt plain -o plain --key key --mode ecb --force")
    assert Path("plain").read_bytes() == encrypted("ecb", PLAIN)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(b"", "truncated", id="empty"),
        pytest.param(encrypted("ecb", PLAIN)[:-1], "truncated", id="cut in a block"),
        pytest.param(encrypted("ecb", PLAIN)[:-16], "bad padding", id="cut between blocks"),
        pytest.param(unpadded("ecb", bytes(16)), "bad padding", id="padding of 0"),
        pytest.param(unpadded("ecb", b"\x11" * 32), "bad padding", id="padding of 17"),
        pytest.param(unpadded("ecb", bytes(14) + b"\3\3"), "bad padding", id="uneven padding"),
    ],
)
def test_failed_decryption_leaves_nothing_and_harms_nothing(cli, content, cause):
    Path("secret").write_bytes(content)
    for output in ("new", "plain --force"):
        assert cause in cli.refused(f"decrypt secret --key key --mode ecb -o {output}")
    assert {path.name for path in Path().iterdir()} == {"key", "plain", "secret"}
    assert Path("plain").read_bytes() == PLAIN


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("plain --key key --mode ctr", "needs --iv"),
        ("plain --key key --mode ctr --iv 0011", "32 hexadecimal digits, which is 16 bytes, not 4"),
        (f"plain --key key --mode ctr --iv 0x{IV}", "without 0x"),
        (f"plain --key key --mode ecb --iv {IV}", "takes no --iv"),
        ("plain --key key --mode cbc", "needs --iv"),
        (f"plain --key key --iv {IV}", "--mode cobblestone takes no --iv"),
        ("plain --key key --mode ecb --context a", "takes no --context"),
        ("plain --key key --sector-size 512", "takes no --sector-size"),
        ("plain --key key --mode xts --sector-size 0", "16 to 16777216 bytes, not 0"),
        ("plain --key key --mode xts --sector-size 32", "but the last has 13"),
        ("absent --key key --mode ecb", "absent: No such file"),
        (". --key key --mode ecb", ".: Is a directory"),
        ("plain --key absent --mode ecb", "never the key itself: No such file"),
        ("- --key - --mode ecb", "only one input"),
        ("plain --key key --mode ecb --device tpu", "unknown device 'tpu'"),
    ],
)
def test_mistakes_are_named(cli, arguments, cause):
    assert cause in cli.refused(f"encrypt -o out {arguments}")
    assert not Path("out").exists()


@pytest.mark.parametrize("command", ["encrypt", "decrypt"])
def test_the_raw_modes_are_said_to_be_unauthenticated(cli, command):
    help_text = b" ".join(cli.ok(f"{command} --help").split())
    assert b"ecb, cbc, ctr and xts are not authenticated" in help_text


def test_an_absent_device_fails_even_with_nothing_to_do(cli):
    message = cli.refused(f"encrypt - -o out --key key {MODES['ctr']} --device cuda:99")
    assert "cuda" in message.lower()
    assert not Path("out").exists()


@pytest.mark.parametrize("form", ["{}", "{}\n", "{}\r\n", "\ufeff{}\r\n", "  {} \n\n"])
@pytest.mark.parametrize("digits", [KEY.hex(), KEY.hex().upper()], ids=["lower", "upper"])
def test_key_files_as_people_save_them(cli, form, digits):
    Path("key").write_bytes(form.format(digits).encode())
    assert cli.ok("encrypt plain -o - --key key --mode ecb") == encrypted("ecb", PLAIN)


KEY_FORMS = {
    "raw": lambda key: key,
    "xxd -p": lambda key: key.hex("\n", -30).encode() + b"\n",
    "PowerShell": lambda key: f"{key.hex()}\r\n".encode("utf-16"),
    "base64": base64.encodebytes,
    "base64 from Windows": lambda key: base64.b64encode(key) + b"\r\n",
    "base64 for URLs": lambda key: base64.urlsafe_b64encode(key).rstrip(b"=") + b"\n",
}


@pytest.mark.parametrize("form", KEY_FORMS)
def test_keys_as_other_programs_write_them(cli, form, rng):
    for key in [bytes(31) + b"\xff", *(rng.bytes(size) for size in (16, 24, 32, 64) * 25)]:
        Path("key").write_bytes(KEY_FORMS[form](key))
        assert read_secret("key") == key
    Path("key").write_bytes(KEY_FORMS[form](KEY))
    assert cli.ok("encrypt plain -o - --key key --mode ecb") == encrypted("ecb", PLAIN)
    assert "key file" in cli.refused("encrypt plain -o ./key --key key --mode ecb --force")


def test_the_key_can_come_from_a_pipe(cli):
    out = cli.ok("encrypt plain -o - --key - --mode ecb", stdin=KEY.hex().encode())
    assert out == encrypted("ecb", PLAIN)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(b"", "not a key file", id="empty"),
        pytest.param(KEY + b"\n", "not a key file", id="raw, and more"),
        pytest.param(KEY.hex("\n", 16).encode(), "one key of 32 bytes, or one of 16", id="two"),
        pytest.param(KEY_FORMS["base64 for URLs"](KEY) * 2, "32 bytes with more", id="two more"),
        pytest.param(f"{KEY.hex()}\nmy key".encode(), "32 bytes with more", id="a comment"),
        pytest.param(b"Zm9v" * 8, "24 bytes in base64, or 32 raw bytes", id="base64 or raw"),
        pytest.param("open sésame 12\n".encode(), "16 raw bytes, or text", id="a password"),
        pytest.param("芝麻开门吧\n".encode(), "16 raw bytes, or text", id="in Chinese"),
        pytest.param("open sésame 1\r\n".encode("utf-16"), "32 raw bytes, or", id="in UTF-16"),
        pytest.param(b"== ed25519v1-public: type0 ==\0\0\0" + KEY, "or text", id="Tor's public"),
        pytest.param(b"O%s\n" % KEY.hex()[:31].encode(), "not a key file", id="a slip"),
        pytest.param(KEY.hex()[:31].encode() + b"\n", "odd number", id="31 digits"),
        pytest.param(base64.b64encode(KEY)[4:], "not a key file", id="short base64"),
        pytest.param(KEY.hex()[:-1].encode(), "odd number", id="63 digits"),
        pytest.param(KEY[:20].hex().encode(), "16, 24 or 32 bytes, not 20", id="20 bytes"),
        pytest.param(KEY.hex().encode() * 2, "16, 24 or 32 bytes, not 64", id="64 bytes"),
    ],
)
def test_a_bad_key_file_is_refused_and_not_repeated(cli, content, cause):
    Path("key").write_bytes(content)
    message = cli.refused("encrypt plain -o out --key key --mode ecb")
    assert cause in message
    assert "a0" not in message


def test_a_key_on_the_command_line_is_refused_and_not_repeated(cli):
    message = cli.refused(f"encrypt plain -o out --key {KEY.hex()} --mode ecb")
    assert "never the key itself" in message
    assert "a0" not in message


def test_the_output_never_replaces_the_key(cli):
    assert "key file" in cli.refused("encrypt plain -o ./key --key key --mode ecb --force")
    assert Path("key").read_text() == KEY.hex()
