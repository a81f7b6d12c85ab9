import random
from pathlib import Path

import oracles
import pytest

from fieldwarp.cobblestone import _streams

KEY = bytes(range(0xA0, 0xC0))
PLAIN = random.Random(0).randbytes(50_000)
CIPHER = oracles.cobblestone_encrypt(KEY, PLAIN)


@pytest.fixture(autouse=True)
def _files(cli):
    Path("key").write_text(KEY.hex())
    Path("plain").write_bytes(PLAIN)
    Path("secret").write_bytes(CIPHER)


@pytest.mark.parametrize("size", [0, len(PLAIN)])
def test_it_is_the_default_and_agrees_with_cryptography(cli, device, size):
    options, label = f"--key key --context été --device {device}", "été".encode()
    cli.ok(f"encrypt - -o ours {options}", stdin=PLAIN[:size])
    assert oracles.cobblestone_decrypt(KEY, Path("ours").read_bytes(), label) == PLAIN[:size]
    theirs = oracles.cobblestone_encrypt(KEY, PLAIN[:size], label)
    assert cli.ok(f"decrypt - -o - {options}", stdin=theirs) == PLAIN[:size]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(oracles.cobblestone_encrypt(KEY[::-1], PLAIN), "key or the", id="wrong key"),
        pytest.param(
            CIPHER[:20_000] + b"?" + CIPHER[20_001:], "damaged within bytes 16456", id="damage"
        ),
        pytest.param(CIPHER[: 56 + 16_400], "is truncated:", id="cut between chunks"),
        pytest.param(CIPHER[:-5], "truncated or damaged", id="cut in a chunk"),
        pytest.param(b"", "truncated or not Cobblestone", id="empty"),
    ],
)
def test_a_fault_is_named_and_harms_nothing(cli, content, cause):
    Path("secret").write_bytes(content)
    for output in ("new", "plain --force"):
        message = cli.refused(f"decrypt secret --key key -o {output}")
        assert message.startswith("fieldwarp: secret: ")
        assert cause in message
    assert {path.name for path in Path().iterdir()} == {"key", "plain", "secret"}
    assert Path("plain").read_bytes() == PLAIN


def test_a_pipe_gets_verified_chunks_and_then_a_failure(cli, monkeypatch):
    monkeypatch.setattr(_streams, "_CHUNKS_PER_PIECE", 1)
    status, out, _ = cli.run("decrypt - -o - --key key", stdin=CIPHER[:-1])
    assert (status, out) == (1, PLAIN[: 3 * 16384])


@pytest.mark.parametrize(
    ("text", "part"), [("5:20000", slice(5, 20_000)), (":9", slice(9)), ("49999:", slice(-1, None))]
)
def test_a_range(cli, text, part):
    assert cli.ok(f"decrypt secret -o - --key key --range {text}") == PLAIN[part]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--range 5-9", "such as 100:250, not '5-9'"),
        ("--range 9:5", "the range stops at 5, before its start at 9"),
        ("--range 1:2 --mode ecb", "takes no --range"),
        ("--context other", "the context is wrong"),
    ],
)
def test_mistakes_are_named(cli, options, cause):
    assert cause in cli.refused(f"decrypt secret -o out --key key {options}")


@pytest.mark.parametrize(("mode", "sizes"), [("cobblestone", "16 or 32"), ("xts", "32 or 64")])
def test_a_key_of_the_wrong_size(cli, mode, sizes):
    Path("key").write_text(KEY[:24].hex())
    assert f"{sizes} bytes, not 24" in cli.refused(f"encrypt plain -o out --key key --mode {mode}")
