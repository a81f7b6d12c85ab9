"""Patterns and their odds, against addresses that other code writes. No key is searched for."""

import base64
import hashlib
import math
import random
import socket
import string
from fractions import Fraction

import pytest

from fieldwarp.vanity import Search
from fieldwarp.vanity._kinds import kind_named
from fieldwarp.vanity._patterns import Pattern

KINDS = ["onion", "solana", "ssh", "wireguard", "yggdrasil"]
SSH_FIXED = "AAAAC3NzaC1lZDI1NTE5AAAAI"
RFC_8032_KEY = "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a"


@pytest.fixture(scope="module")
def text_of(package):
    """The part of an address that patterns name."""

    def onion(key):
        check = hashlib.sha3_256(b".onion checksum%b\3" % key).digest()
        return base64.b32encode(b"%b%b\3" % (key, check[:2])).decode().lower()

    def yggdrasil(key):
        zeros, _, rest = "".join(f"{byte:08b}" for byte in key).partition("1")
        tail = int(rest[:112].translate(str.maketrans("01", "10")), 2)
        return socket.inet_ntop(socket.AF_INET6, bytes([2, len(zeros)]) + tail.to_bytes(14))

    encoders = {
        "onion": onion,
        "solana": lambda key: str(package("solders.pubkey").Pubkey(key)),
        "ssh": lambda key: base64.b64encode(b"\0\0\0\13ssh-ed25519\0\0\0 " + key).decode()[25:],
        "wireguard": lambda key: base64.b64encode(key).decode()[:43],
        "yggdrasil": yggdrasil,
    }
    return lambda kind, key: encoders[kind](key)


def random_key(kind, rng):
    key = rng.randbytes(32)
    return key[:31] + bytes([key[31] & 127]) if kind == "wireguard" else key


def awkward_key(kind, rng):
    """With leading zeros, and with runs of ones that become short or zero groups in IPv6."""
    groups = [rng.choice([0xFFFF, 0xFFFF, 0xFFFF ^ rng.getrandbits(9), 0x1234]) for _ in range(7)]
    head = int("1" + "".join(f"{group:016b}" for group in groups), 2) << 143
    number = head >> rng.choice([0, 1, 5, 6, 8, 17, 40]) | rng.getrandbits(100)
    return number.to_bytes(32)[:31] + random_key(kind, rng)[31:]


def chance(kind, prefix=(), **options):
    return Search(kind, prefix=prefix, **options).chance


@pytest.mark.parametrize(
    ("kind", "key", "address"),
    [
        ("onion", RFC_8032_KEY, "25njqamcweflpvkl73j4szahhihoc4xt3ktcgjnpaingr5yhkenl5sid.onion"),
        ("solana", RFC_8032_KEY, "FVen3X669xLzsi6N2V91DoiyzHzg1uAgqiT8jZ9nS96Z"),
        (
            "ssh",
            RFC_8032_KEY,
            f"ssh-ed25519 {SSH_FIXED}NdamAGCsQq31Uv+08lkBzoO4XLz2qYjJa8CGmj3B1Ea",
        ),
        ("yggdrasil", RFC_8032_KEY, "200:514a:cffc:fa9d:ea90:5568:258:6d37"),
        (
            "yggdrasil",
            "00198113989e3f1b42b5114d62990974b216d8294f68b6b83294c88147852630",
            "20b:67ee:c676:1c0e:4bd4:aeeb:29d6:6f68",
        ),
    ],
)
def test_known_addresses(kind, key, address):
    assert kind_named(kind).address(bytes.fromhex(key)) == address


@pytest.mark.parametrize(
    ("kind", "options", "odds"),
    [
        ("onion", {"prefix": "abc"}, 32**3),
        ("onion", {"prefix": "ABC.onion", "ignore_case": True}, 32**3),
        ("onion", {"prefix": "7" * 49}, 32**49),
        ("onion", {"prefix": ["ab", "abc", "AB", "ac"]}, 32**2 // 2),
        ("ssh", {"prefix": "Pq"}, 16 * 64),
        ("ssh", {"prefix": ["Pq", f"{SSH_FIXED}Pq", f"ssh-ed25519 {SSH_FIXED}Pq"]}, 16 * 64),
        ("ssh", {"prefix": "pq1", "ignore_case": True}, 16 * 32 * 64),
        ("ssh", {"prefix": "A", "suffix": "+/abcdefg"}, 16 * 64**9),
        ("ssh", {"prefix": "A" * 40, "suffix": "AAxyz"}, 2**256),
        ("wireguard", {"prefix": "/wg"}, 64**3),
        ("wireguard", {"suffix": "8"}, 16),
        ("wireguard", {"suffix": "w8="}, 32 * 16),
        ("wireguard", {"suffix": "zag", "ignore_case": True}, 32 * 32 * 16),
        ("yggdrasil", {"prefix": "200:"}, 2),
        ("yggdrasil", {"prefix": "20A:CAFE"}, 2**11 * 2**16),
        ("yggdrasil", {"prefix": "200:ab:"}, 2 * 2**16),
        ("yggdrasil", {"prefix": "200:ab"}, Fraction(2 * 2**16, 1 + 16 + 256)),
        ("yggdrasil", {"prefix": "21"}, Fraction(2**32, 2**16 - 1)),
        ("yggdrasil", {"prefix": "200:1:2:3:4:5:6:0"}, 2**113),
        ("solana", {"prefix": "111"}, 256**3),
        ("solana", {"prefix": "1" * 32}, 2**256),
    ],
)
def test_exact_odds(kind, options, odds):
    assert 1 / chance(kind, **options) == odds


def test_solana_odds_depend_on_the_first_character():
    short = Fraction(58**39, 2**256)
    assert chance("solana", "aaaa") == short
    assert chance("solana", "AAAA") == short * 59
    assert round(1 / short / 10**6) == 195
    assert chance("solana", suffix="LADY") * 58**4 == pytest.approx(1, rel=1e-15)
    assert chance("solana", suffix="lol", ignore_case=True) * 58**3 == pytest.approx(1, rel=1e-15)


@pytest.mark.parametrize(
    ("kind", "prefix"),
    [
        *(("solana", prefix) for prefix in ["1", "11", "14", "4", "4u", "J", "JE", "z"]),
        *(("yggdrasil", f"200:{rest}") for rest in ["", "0", "0:", "0:0", ":", "a", "a:0:0:1:"]),
    ],
)
def test_odds_of_all_next_characters_add_up(kind, prefix):
    total = 0
    for char in string.ascii_letters + string.digits if kind == "solana" else "0123456789abcdef:":
        total += 0 if is_refused(kind, prefix + char) else chance(kind, prefix + char)
    whole_address = Fraction(1, 2**113) if prefix == "200::" else 0
    assert total + whole_address == chance(kind, prefix)


def is_refused(kind, prefix):
    try:
        chance(kind, prefix)
    except ValueError:
        return True
    return False


@pytest.mark.parametrize(
    ("kind", "prefixes", "suffix", "ignore_case"),
    [
        ("onion", ["a", "ab", "7"], None, False),
        ("solana", ["2", "J", "z"], None, False),
        ("solana", ["1"], None, False),
        ("solana", ["a", "b", "c", "d", "e", "f", "g", "h"], "y", True),
        ("ssh", ["a", "p"], None, True),
        ("ssh", [], "z", True),
        ("wireguard", [], "aa", True),
        ("wireguard", list("ABCDEFGH"), "0", False),
        ("yggdrasil", ["200:1", "202", "202:f"], None, False),
    ],
)
def test_share_of_random_keys(kind, prefixes, suffix, ignore_case, text_of):
    rng, draws = random.Random(1), 12_000
    pattern = Pattern(kind_named(kind), prefixes, suffix, ignore_case)
    fold = str.lower if ignore_case else str
    keys = [random_key(kind, rng) for _ in range(draws)]
    wanted = {
        key
        for key in keys
        if (text := fold(text_of(kind, key))).startswith(tuple(prefixes) or "")
        and text.endswith(suffix or "")
    }
    mean = draws * pattern.chance
    assert abs(len(wanted) - mean) < 3.5 * math.sqrt(mean)
    key_filter = pattern.key_filter()
    for key in [*wanted, *keys[:500]]:
        assert pattern.matches(key) == key_filter.passes(key) == (key in wanted)


@pytest.mark.parametrize("kind", KINDS)
def test_any_part_of_an_address_finds_its_key(kind, text_of):
    rng = random.Random(2)
    for make in [random_key, awkward_key] * 40:
        key = make(kind, rng)
        text = text_of(kind, key)
        prefix = text[: rng.randint(1, 49)]
        suffix = None if kind in ("onion", "yggdrasil") else text[-rng.randint(1, 12) :]
        pattern = Pattern(kind_named(kind), [prefix], suffix, False)
        assert pattern.matches(key)
        assert pattern.key_filter().passes(key)


def test_solana_suffix_matches_short_and_long_addresses(text_of):
    pattern = Pattern(kind_named("solana"), [], "LADY", False)
    ending = ((19 * 58 + 9) * 58 + 12) * 58 + 31
    for length in (43, 44):
        key = (58 ** (length - 1) * 9 + ending).to_bytes(32)
        assert text_of("solana", key) == "A".ljust(length - 4, "1") + "LADY"
        assert pattern.matches(key)
        assert pattern.key_filter().passes(key)


def test_what_the_filter_cannot_see_is_still_tested():
    pattern = Pattern(kind_named("ssh"), [], "BAAAAAAA", False)
    assert pattern.key_filter().passes(bytes(32))
    assert not pattern.matches(bytes(32))


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        ("onion", {"prefix": ["test25", "test12", "test69"]}, "'test12' has '1'.*a-z and 2-7"),
        ("onion", {"prefix": "a" * 50}, "50 characters; the limit is 49"),
        ("onion", {"suffix": "1"}, "checksum"),
        ("onion", {"prefix": ""}, "selects nothing"),
        ("onion", {"timeout": 1}, "give a prefix or a suffix"),
        ("solana", {"prefix": "Sol"}, "has 'l'.*except 0, O, I and l"),
        ("solana", {"suffix": "0", "ignore_case": True}, "has '0'"),
        ("solana", {"prefix": "ß", "ignore_case": True}, "has 'ß'"),
        ("solana", {"prefix": "K" * 44}, "no 32-byte key"),
        ("solana", {"prefix": "1" * 33}, "no 32-byte key"),
        ("solana", {"suffix": "2" * 33}, "32 characters"),
        ("ssh", {"prefix": ["A", "Zed"]}, "starts with 'Zed'.*A to P"),
        ("ssh", {"prefix": SSH_FIXED}, "selects nothing"),
        ("ssh", {"prefix": "ssh-ed25519 Bo"}, "wrong or incomplete"),
        ("ssh", {"prefix": SSH_FIXED[:20]}, "wrong or incomplete"),
        ("ssh", {"prefix": "A" * 43, "suffix": "B"}, "both starts with"),
        ("ssh", {"suffix": "a" * 17, "ignore_case": True}, "131,072 spellings.*limit is 100,000"),
        ("wireguard", {"suffix": "B="}, "ends with 'B='.*AEIMQUYcgkosw048"),
        ("wireguard", {"suffix": "IA"}, "A-H, Q-X"),
        ("wireguard", {"prefix": "A" * 41 + "I"}, "A-H, Q-X"),
        ("wireguard", {"prefix": "A", "from_seed": True}, "no seed"),
        *(
            ("yggdrasil", {"prefix": prefix}, "200 to 28f.*without leading zeros")
            for prefix in [
                "cafe",
                "300:",
                "20:",
                "200:0abc",
                "200:12345",
                "200::1::",
                "200:0:0:0:0",
            ]
        ),
        ("yggdrasil", {"prefix": "200:g"}, "has 'g'"),
        ("yggdrasil", {"suffix": "x"}, "no suffix"),
        ("yggdrasil", {}, "a prefix, or a timeout"),
        ("bitcoin", {"prefix": "1"}, "unknown kind 'bitcoin'.*onion, solana"),
        ("onion", {"prefix": "a", "count": 0}, "at least 1"),
        ("onion", {"prefix": "a", "timeout": 0}, "positive"),
        ("onion", {"prefix": "a", "timeout": math.nan}, "positive"),
    ],
)
def test_refusal_says_why(kind, options, cause):
    with pytest.raises(ValueError, match=cause):
        Search(kind, **options)


@pytest.mark.parametrize("options", [{"prefix": b"ab"}, {"suffix": ["a"]}, {"count": 1.5}])
def test_wrong_types(options):
    with pytest.raises(TypeError):
        Search("ssh", **{"prefix": "A"} | options)
