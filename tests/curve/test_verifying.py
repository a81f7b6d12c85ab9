import pickle
import random
from collections import defaultdict
from functools import cache
from itertools import cycle, islice, product

import cryptography.exceptions
import edwards
import numpy as np
import pytest
from edwards import BASE, L, P, add, encode, times
from nacl.exceptions import BadSignatureError
from nacl.signing import SigningKey, VerifyKey

from fieldwarp import _backends, ed25519
from fieldwarp._backends.protocols.spans import Spans

SIGNER = SigningKey(bytes(range(32)))
KEY, SIGNATURE = bytes(SIGNER.verify_key), SIGNER.sign(b"text").signature


def is_valid_by_pynacl(key, signature, message):
    try:
        VerifyKey(key).verify(message, signature)
    except BadSignatureError:
        return False
    return True


ORACLES = {"strict": is_valid_by_pynacl, "zip215": edwards.is_valid_by_zip215}


@cache
def edge_cases():
    """By name, lists of a key, a signature and a message."""
    chooser, small = random.Random(215), edwards.small_order_encodings()
    a, r = chooser.randrange(L), chooser.randrange(L)

    def case(key, point, secret=a, nonce=r, extra=0):
        message = chooser.randbytes(chooser.randrange(9))
        s = (nonce + edwards.challenge(point, key, message) * secret) % L + extra
        return key, point + s.to_bytes(32, "little"), message

    keys, points = ([encode(add(times(x, BASE), t)) for t in edwards.torsion()] for x in (a, r))
    odd = [(y | sign << 255).to_bytes(32, "little") for y in range(P, 2**255) for sign in (0, 1)]
    noise = [chooser.randbytes(32) for _ in range(12)]
    return {
        "genuine": [case(keys[0], points[0]) for _ in range(5)],
        "mixed order": [case(key, point) for key, point in product(keys, points)],
        "small A and R": [case(key, point, 0, 0) for key, point in product(small, small)],
        "small A": [case(key, points[0], secret=0) for key in small * 2],
        "small R": [case(key, point, nonce=0) for key in keys[:3] for point in small],
        "S from L on": [case(keys[0], points[0], extra=n * L) for n in (1, 2, 8, 15)],
        "S at its edges": [
            (small[2], small[2] + s.to_bytes(32, "little"), b"") for s in (L - 1, L)
        ],
        "other points": [
            each for x in odd + noise for each in (case(x, points[0]), case(keys[0], x))
        ],
    }


@cache
def judged(rule):
    cases = [case for group in edge_cases().values() for case in group]
    random.Random(0).shuffle(cases)
    return cases, [ORACLES[rule](*case) for case in cases]


def test_the_edge_cases_tell_the_rules_apart():
    def valid(name):
        verdicts = [dict(zip(*judged(rule), strict=True)) for rule in ORACLES]
        return [sum(each[case] for case in edge_cases()[name]) for each in verdicts]

    assert valid("genuine") == [5, 5]
    assert valid("small A and R") == [0, 196]
    assert valid("small A") == [0, 28]
    assert valid("small R") == [0, 42]
    assert valid("S from L on") == [0, 0]
    assert 0 < valid("mixed order")[0] < valid("mixed order")[1] == 64


@pytest.mark.parametrize("rule", ORACLES)
def test_edge_cases_get_their_rule_s_verdict_among_any_neighbours(route, rule):
    cases, expected = judged(rule)
    for part in (slice(None), slice(1), slice(5, 38)):
        keys, signatures, messages = zip(*cases[part], strict=True)
        signatures = route.put(b"".join(signatures)).reshape(-1, 64)
        verdicts = ed25519.verify_each(keys, signatures, messages, rule=rule, device=route.device)
        assert verdicts.tolist() == expected[part]


@pytest.mark.parametrize("rule", ORACLES)
def test_edge_cases_get_the_same_verdict_alone(rule):
    cases, expected = judged(rule)
    assert [ed25519.verify_each(*case, rule=rule).item() for case in cases] == expected


@pytest.mark.parametrize("rule", ORACLES)
def test_edge_cases_get_the_same_verdict_from_a_table_of_their_key(device, rule):
    worker, by_key = _backends.choose_device(device), defaultdict(list)
    for (key, *case), verdict in zip(*judged(rule), strict=True):
        by_key[key].append((*case, verdict))
    groups, count = edge_cases(), (1 << worker.curve.variable_time_bits) + 3
    # These are of prime, mixed and small order, not canonical, and off the curve.
    keys = [groups["mixed order"][8 * multiple][0] for multiple in (0, 1, 4)]
    keys += [encode(edwards.torsion()[1]), (P + 1).to_bytes(32, "little")]
    keys += [next(key for key, *_ in groups["other points"] if not edwards.decode(key))]
    for key in keys:
        signatures, messages, expected = zip(*islice(cycle(by_key[key]), count), strict=True)
        signatures = np.frombuffer(b"".join(signatures), np.uint8).reshape(-1, 64)
        texts = np.frombuffer(b"".join(messages), np.uint8), np.cumsum([0, *map(len, messages)])
        verdicts = worker.empty((count, 1))
        inputs = Spans(worker.upload(signatures)), Spans(*map(worker.upload, texts))
        worker.curve.verify(Spans(verdicts), Spans.uploaded(worker, key), *inputs, rule == "zip215")
        assert worker.download(verdicts).ravel().tolist() == list(expected)


@pytest.mark.parametrize("rule", ORACLES)
def test_many_messages_under_one_key(route, rule, rng):
    count = 3 << _backends.choose_device(route.device).curve.variable_time_bits
    messages = [rng.bytes(20) for _ in range(100)]
    signed = b"".join(map(SIGNER.sign, messages))
    cases = np.resize(np.frombuffer(signed, np.uint8), (count, 84))
    wrong = rng.choice(count, 84, replace=False)
    cases[wrong, range(84)] ^= 4
    cases = route.put(cases)
    verdicts = ed25519.verify_each(
        KEY, cases[:, :64], cases[:, 64:], rule=rule, device=route.device
    )
    assert np.flatnonzero(~route.get(verdicts)).tolist() == sorted(wrong)


@pytest.mark.parametrize("rule", ORACLES)
def test_every_flipped_bit_is_refused_and_spoils_no_other(route, rule):
    whole = np.frombuffer(KEY + SIGNATURE + b"text", np.uint8)
    cases = whole ^ np.packbits(np.eye(1200, 800, -200, dtype=np.uint8), axis=1)
    cases = route.put(cases.reshape(3, 400, -1).swapaxes(0, 1).reshape(1200, -1))
    operands = cases[:, :32], cases[:, 32:96], cases[:, 96:]
    verdicts = ed25519.verify_each(*operands, rule=rule, device=route.device)
    assert verdicts.tolist() == (route.get(cases) == whole).all(axis=1).tolist()


def test_verify_raises_with_the_indices(device):
    ed25519.verify(KEY, SIGNATURE, b"text", device=device)
    with pytest.raises(ed25519.InvalidSignature, match=r"1 is not valid; .* first of 2") as raised:
        ed25519.verify(KEY, SIGNATURE * 4, [b"text", b"", b"text", b"Text"], device=device)
    assert isinstance(raised.value, cryptography.exceptions.InvalidSignature)
    assert pickle.loads(pickle.dumps(raised.value)).indices.tolist() == [1, 3]


def test_an_empty_batch():
    assert ed25519.verify_each(KEY, [], []).tolist() == []


def test_auto_keeps_a_small_batch_on_the_cpu(emulated_gpu, monkeypatch):
    taken = []
    monkeypatch.setattr(emulated_gpu, "in_pieces", lambda *_, **__: taken.append(True))
    ed25519.verify(KEY, SIGNATURE, b"text", device="auto")
    assert not taken
    ed25519.verify_each(KEY, SIGNATURE * 100_000, b"text", device="auto")
    assert taken


@pytest.mark.parametrize(
    ("operands", "message"),
    [
        ((KEY, [], b"text"), "public keys: 1, signatures: 0, messages: 1"),
        (([], [], b"text"), "each message needs a signature and a key"),
        (([], SIGNATURE, b"text"), "public keys: 0, signatures: 1"),
        ((KEY, SIGNATURE, []), "signatures: 1, messages: 0"),
        ((KEY, SIGNATURE, [b"text", b"text"]), "signatures: 1, messages: 2"),
        ((KEY * 3, SIGNATURE * 2, b"text"), "3 public keys, 2 signatures"),
        ((KEY, SIGNATURE + b"short", [b"text"] * 2), "is 64 bytes, and 69 is no multiple"),
        ((KEY, np.zeros((2, 63), np.uint8), b"text"), "this array's rows have 63"),
    ],
)
@pytest.mark.parametrize("call", [ed25519.verify, ed25519.verify_each])
def test_operands_that_do_not_match_never_pass(call, operands, message):
    with pytest.raises(ValueError, match=message):
        call(*operands)


def test_an_unknown_rule():
    with pytest.raises(ValueError, match="use 'strict' or 'zip215'"):
        ed25519.verify(KEY, SIGNATURE, b"text", rule="rfc")
